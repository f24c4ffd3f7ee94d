//! Multiplies by each weight once: `w*a + w*b` becomes `w*(a + b)`, and `(w*a + v*b) / h` becomes
//! `(w/h)*a + (v/h)*b`, whose weights are the same at every point and so leave the loop. `a / (1/b)` becomes `a*b`.
//!
//! What feeds a comparison, `floor` or `%` stays as written: there a last bit can decide the result.

use gridlift_lang::ir::{Binary, Expr, ExprId, Exprs, Real, Unary};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::cluster::{Cluster, Clusters, Symbols};
use crate::rewrite::smooth_operands;
use crate::weight::{Scale, Weight};

pub(crate) fn factorize(clusters: &mut Clusters) {
    let Clusters { symbols, phases, .. } = clusters;
    for cluster in phases.clusters_mut() {
        cluster.producers.iter_mut().for_each(|producer| factorize_nest(symbols, producer));
        factorize_nest(symbols, cluster);
    }
}

fn factorize_nest(symbols: &mut Symbols, cluster: &mut Cluster) {
    if cluster.dims.is_empty() {
        return;
    }
    let varying = symbols.varying(cluster);
    let exprs = symbols.exprs_mut();
    let mut uses: FxHashMap<ExprId, usize> = FxHashMap::default();
    cluster.values().for_each(|root| *uses.entry(root).or_default() += 1);
    let mut nodes = exprs.reachable(cluster.values());
    for id in nodes.iter().rev() {
        if uses.contains_key(id) && varying[id] {
            smooth_operands(&exprs[*id])
                .into_iter()
                .for_each(|operand| *uses.entry(operand).or_default() += 1);
        }
    }
    nodes.retain(|id| uses.contains_key(id));

    let mut algebra = Algebra { exprs, sums: FxHashMap::default(), uses };
    for id in nodes {
        let mut sum = if varying[&id] { algebra.expand(id) } else { vec![Term::uniform(algebra.exprs, id)] };
        if algebra.uses[&id] > 1 && sum.len() > 1 {
            // Spreading a shared sum into its users would compute it once for each.
            sum = vec![algebra.collapse(sum)];
        }
        algebra.sums.insert(id, sum);
    }
    for statement in &mut cluster.statements {
        statement.value = algebra.finish(statement.value);
    }
}

/// `weight * value`, or the weight alone.
#[derive(Clone)]
struct Term {
    weight: Weight,
    value: Option<ExprId>,
}

impl Term {
    fn plain(value: ExprId) -> Self {
        Self { weight: Weight::ONE, value: Some(value) }
    }

    fn uniform(exprs: &Exprs, id: ExprId) -> Self {
        Self { weight: Weight::of(exprs, id), value: None }
    }
}

/// Values with one weight up to its sign, and whether each is subtracted.
type Groups = IndexMap<(Real, Scale), Vec<(ExprId, bool)>, FxBuildHasher>;

struct Algebra<'a> {
    exprs: &'a mut Exprs,
    sums: FxHashMap<ExprId, Vec<Term>>,
    uses: FxHashMap<ExprId, usize>,
}

impl Algebra<'_> {
    fn take(&mut self, id: ExprId) -> Vec<Term> {
        if self.uses[&id] == 1 { self.sums.remove(&id).expect("one use") } else { self.sums[&id].clone() }
    }

    fn finish(&mut self, id: ExprId) -> ExprId {
        let sum = self.take(id);
        self.emit(sum)
    }

    /// A varying node as a sum of terms.
    fn expand(&mut self, id: ExprId) -> Vec<Term> {
        match self.exprs[id].clone() {
            Expr::Unary(Unary::Neg, a) => scaled(self.take(a), &Weight::MINUS_ONE, 1),
            Expr::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                let (mut sum, more) = (self.take(a), self.take(b));
                sum.extend(if op == Binary::Sub { scaled(more, &Weight::MINUS_ONE, 1) } else { more });
                sum
            }
            Expr::Binary(op @ (Binary::Mul | Binary::Div), a, b) => {
                let (a, b) = (self.take(a), self.take(b));
                self.product(op, a, b)
            }
            Expr::Select(condition, a, b) => {
                let node = Expr::Select(condition, self.finish(a), self.finish(b));
                vec![Term::plain(self.exprs.add(node))]
            }
            Expr::Binary(Binary::Pow, base, exponent) => {
                let base = self.finish(base);
                vec![Term::plain(self.exprs.binary(Binary::Pow, base, exponent))]
            }
            node if smooth_operands(&node).is_empty() => vec![Term::plain(id)],
            node => {
                let node = node.map_operands(|operand| self.finish(operand));
                vec![Term::plain(self.exprs.add(node))]
            }
        }
    }

    fn product(&mut self, op: Binary, a: Vec<Term>, b: Vec<Term>) -> Vec<Term> {
        let power = if op == Binary::Mul { 1 } else { -1 };
        match (&a[..], &b[..]) {
            (_, [Term { weight, value: None }]) => return scaled(a, weight, power),
            ([Term { weight, value: None }], _) if op == Binary::Mul => return scaled(b, weight, 1),
            _ => {}
        }
        let (a, b) = (self.collapse(a), self.collapse(b));
        let [left, right] = [a.value, b.value].map(|value| value.unwrap_or_else(|| self.exprs.constant(1.0)));
        let value = match self.exprs[right] {
            Expr::Binary(Binary::Div, one, divisor)
                if op == Binary::Div && self.exprs.as_constant(one) == Some(1.0) =>
            {
                self.exprs.binary(Binary::Mul, left, divisor)
            }
            _ => self.exprs.binary(op, left, right),
        };
        vec![Term { weight: a.weight.times(&b.weight, power), value: Some(value) }]
    }

    /// A sum as one term. If its terms have one scale, the commonest weight comes out in front.
    fn collapse(&mut self, mut sum: Vec<Term>) -> Term {
        if sum.len() == 1 {
            return sum.remove(0);
        }
        let groups = self.group(&sum);
        let has_one_scale =
            sum.iter().all(|term| term.value.is_some() && term.weight.scale == sum[0].weight.scale);
        let commonest = groups.iter().rev().max_by_key(|(_, values)| values.len()).filter(|_| has_one_scale);
        let weight = match commonest {
            Some(((number, scale), _)) if number.get().is_normal() => {
                Weight { number: number.get(), scale: scale.clone() }
            }
            _ => Weight::ONE,
        };
        Term { value: Some(self.emit(scaled(sum, &weight, -1))), weight }
    }

    fn group(&self, sum: &[Term]) -> Groups {
        // Only terms of one scale merge. `u + c*(.. - 2*u)` must not become `(1 - 2*c)*u + ..`,
        // whose rounded weight would make a slow process drift.
        let mut merged = IndexMap::<_, f64, FxBuildHasher>::default();
        for term in sum {
            if let Some(value) = term.value {
                let is_plain = term.weight.scale.is_empty() && term.weight.number.fract() == 0.0;
                *merged.entry((value, &term.weight.scale, is_plain)).or_default() += term.weight.number;
            }
        }
        let mut groups = Groups::default();
        for ((value, scale, _), number) in merged {
            groups.entry((Real::new(number.abs()), scale.clone())).or_default().push((value, number < 0.0));
        }
        groups
    }

    fn emit(&mut self, sum: Vec<Term>) -> ExprId {
        let mut groups = self.group(&sum);
        let unweighted = groups.shift_remove(&(Real::new(1.0), Scale::new())).unwrap_or_default();
        let mut parts = Vec::new();
        for ((number, scale), values) in groups {
            let (value, negated) = self.add_up(values);
            let weight = Weight { number: number.get(), scale }.emit(self.exprs);
            parts.push((self.exprs.binary(Binary::Mul, weight, value), negated));
        }
        let uniform = sum.iter().filter(|term| term.value.is_none());
        let uniform: Vec<_> = uniform.map(|term| (term.weight.emit(self.exprs), false)).collect();
        if !uniform.is_empty() {
            parts.insert(0, self.add_up(uniform));
        }
        // Small weighted changes meet each other before they meet the large value that they change.
        parts.extend(unweighted);
        let (total, negated) = self.add_up(parts);
        if negated { self.exprs.unary(Unary::Neg, total) } else { total }
    }

    /// The sum of `values`, and whether it is still to be negated.
    fn add_up(&mut self, values: Vec<(ExprId, bool)>) -> (ExprId, bool) {
        let total = values.into_iter().reduce(|(a, minus_a), (b, minus_b)| match (minus_a, minus_b) {
            (false, true) => (self.exprs.binary(Binary::Sub, a, b), false),
            (true, false) => (self.exprs.binary(Binary::Sub, b, a), false),
            _ => (self.exprs.binary(Binary::Add, a, b), minus_a),
        });
        total.expect("a sum has a term")
    }
}

fn scaled(sum: Vec<Term>, weight: &Weight, power: i32) -> Vec<Term> {
    sum.into_iter().map(|term| Term { weight: term.weight.times(weight, power), ..term }).collect()
}
