//! Prints expressions, indices and accesses as they would be written.

use std::fmt::Display;

use rustc_hash::FxHashMap;

use super::{Access, Binary, Equations, Expr, ExprId, IndexId, IndexOp, Reduction, Term, Unary, Var};
use crate::notation::{Level, Phrase};

/// A subexpression that is used twice gets a name if its text is longer than this.
const LONGEST_REPEATED: usize = 48;

impl Equations {
    /// The expression as source text. Long parts that repeat are named: `$0 * $0 where $0 = ...`.
    pub fn show(&self, root: ExprId) -> impl Display + use<> {
        let nodes = self.exprs.reachable([root]);
        let mut uses = FxHashMap::<ExprId, usize>::default();
        for operand in nodes.iter().flat_map(|&id| self.exprs[id].operands()) {
            *uses.entry(operand).or_default() += 1;
        }
        let mut phrases = FxHashMap::default();
        let mut named = Vec::new();
        for id in nodes {
            let mut phrase = self.phrase(id, |operand| match uses[&operand] {
                1 => phrases.remove(&operand).expect("operands come first"),
                _ => Phrase::clone(&phrases[&operand]),
            });
            if uses.get(&id) > Some(&1) && phrase.text.len() > LONGEST_REPEATED {
                let name = format!("${}", named.len());
                named.push(format!("{name} = {}", phrase.text));
                phrase = Phrase::atom(name);
            }
            phrases.insert(id, phrase);
        }
        let text = &phrases[&root].text;
        if named.is_empty() { text.clone() } else { format!("{text} where {}", named.join(", ")) }
    }

    /// The index as source text, such as `x + 1`. A counter that a reduction binds is `x'`.
    pub fn show_index(&self, index: IndexId) -> impl Display + use<> {
        self.index_phrase(index).text
    }

    /// The access as source text, such as `u[t+1, x-1]`. Axes that are not shifted are left out.
    pub fn show_access(&self, access: &Access) -> impl Display + use<> {
        let field = &self[access.field];
        let level = access.level.and_then(|level| self.pick("t", self.exprs[level].as_step_offset(), level));
        let places = field.axes.iter().zip(&access.at).filter_map(|(along, &index)| {
            let shift = self.exprs[index].as_shift().filter(|(var, _)| var.axis == along.axis);
            let var = shift.map_or(Var::free(along.axis), |(var, _)| var);
            self.pick(&self.var_name(var), shift.map(|(_, distance)| distance), index)
        });
        let picks: Vec<_> = level.into_iter().chain(places).collect();
        if picks.is_empty() { field.name.clone() } else { format!("{}[{}]", field.name, picks.join(", ")) }
    }

    fn pick(&self, counter: &str, shift: Option<i64>, index: IndexId) -> Option<String> {
        match shift {
            Some(0) => counter.ends_with('\'').then(|| counter.to_owned()),
            Some(distance) => Some(format!("{counter}{distance:+}")),
            None => Some(format!("{counter} = {}", self.show_index(index))),
        }
    }

    fn var_name(&self, var: Var) -> String {
        format!("{}{}", self[var.axis].name, "'".repeat(var.depth as usize))
    }

    fn phrase(&self, id: ExprId, mut operand: impl FnMut(ExprId) -> Phrase) -> Phrase {
        match &self.exprs[id] {
            Expr::Const(value) => Phrase::number(value.get()),
            Expr::Dt => Phrase::atom("dt"),
            Expr::Spacing(axis) => Phrase::atom(format!("{}.h", self[*axis].name)),
            Expr::Origin(axis) => Phrase::atom(format!("{}.origin", self[*axis].name)),
            Expr::Index(index) => self.index_phrase(*index),
            Expr::Read(access) => Phrase::atom(self.show_access(access).to_string()),
            Expr::Unary(Unary::Neg, a) => operand(*a).prefixed("-"),
            Expr::Unary(op, a) => Phrase::call(&format!("{op:?}").to_lowercase(), [operand(*a)]),
            Expr::Binary(op, a, b) => {
                let [a, b] = [*a, *b].map(operand);
                match symbol(*op) {
                    Some((symbol, level)) => a.infix(symbol, level, b),
                    None => Phrase::call(&format!("{op:?}").to_lowercase(), [a, b]),
                }
            }
            Expr::Select(a, b, c) => Phrase::call("select", [*a, *b, *c].map(operand)),
            Expr::Reduce(op, vars, a) => {
                let name = match op {
                    Reduction::Sum => "sum",
                    Reduction::Minimum => "minimum",
                    Reduction::Maximum => "maximum",
                };
                let vars = vars.iter().map(|var| Phrase::atom(self.var_name(*var)));
                Phrase::call(name, [operand(*a)].into_iter().chain(vars))
            }
        }
    }

    fn index_phrase(&self, index: IndexId) -> Phrase {
        let index = &self.exprs[index];
        let count = |n: i64| Phrase::atom(n.unsigned_abs().to_string());
        let terms = index.terms.iter().map(|(term, factor)| match factor {
            1 | -1 => (*factor < 0, self.term_phrase(term)),
            _ => (*factor < 0, count(*factor).infix("*", Level::Product, self.term_phrase(term))),
        });
        let constant = (index.constant != 0).then(|| (index.constant < 0, count(index.constant)));
        let sum = terms.chain(constant).fold(None, |sum: Option<Phrase>, (negative, part)| match sum {
            Some(sum) => Some(sum.infix(if negative { "-" } else { "+" }, Level::Sum, part)),
            None => Some(if negative { part.prefixed("-") } else { part }),
        });
        sum.unwrap_or_else(|| count(0))
    }

    fn term_phrase(&self, term: &Term) -> Phrase {
        match term {
            Term::Var(var) => Phrase::atom(self.var_name(*var)),
            Term::Len(axis) => Phrase::atom(format!("{}.len", self[*axis].name)),
            Term::Step => Phrase::atom("t"),
            Term::Scalar(field) => Phrase::atom(&self[*field].name),
            Term::Table(access) => Phrase::atom(self.show_access(access).to_string()),
            Term::Op(op, a, b) => {
                let [a, b] = [*a, *b].map(|index| self.index_phrase(index));
                match op {
                    IndexOp::Mul => a.infix("*", Level::Product, b),
                    IndexOp::Div => a.infix("/", Level::Product, b),
                    IndexOp::Rem => a.infix("%", Level::Product, b),
                    IndexOp::Min => Phrase::call("min", [a, b]),
                    IndexOp::Max => Phrase::call("max", [a, b]),
                }
            }
        }
    }
}

fn symbol(op: Binary) -> Option<(&'static str, Level)> {
    Some(match op {
        Binary::Add => ("+", Level::Sum),
        Binary::Sub => ("-", Level::Sum),
        Binary::Mul => ("*", Level::Product),
        Binary::Div => ("/", Level::Product),
        Binary::Rem => ("%", Level::Product),
        Binary::Pow => ("^", Level::Power),
        Binary::Less => ("<", Level::Comparison),
        Binary::LessEqual => ("<=", Level::Comparison),
        Binary::Equal => ("==", Level::Comparison),
        Binary::NotEqual => ("!=", Level::Comparison),
        Binary::Accumulate | Binary::Atan2 | Binary::Min | Binary::Max => return None,
    })
}
