//! Divides out what a numerator shares with its divisor: `(a*u + b*(2*u - v) + f) / (a + b)` becomes
//! `u + (b*(u - v) + f) / (a + b)`. Solving a damped equation leaves such a quotient.
//!
//! It applies only if no term grows much, so that nothing cancels that did not before.

use gridlift_lang::ir::{Binary, Expr, ExprId, Exprs, Unary};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::cluster::{Assignment, Clusters};
use crate::rewrite::{reciprocal, rewrite, rough, taint, use_counts};
use crate::weight::Weight;

/// Longer sums are not multiplied out.
const MOST_TERMS: usize = 8;

pub(crate) fn cancel(clusters: &mut Clusters) {
    let Clusters { symbols, phases, notes } = clusters;
    for cluster in phases.clusters_mut().filter(|cluster| !cluster.dims.is_empty()) {
        let sums = Sums {
            varying: symbols.varying(cluster),
            uses: use_counts(symbols.exprs(), &cluster.values().collect::<Vec<_>>()),
        };
        let mut cancelled = FxHashMap::default();
        for statement in &cluster.statements {
            let quotient = sums.quotient(symbols.exprs_mut(), statement.value);
            if let Some(value) = quotient.and_then(|quotient| quotient.cancel(symbols.exprs_mut())) {
                cancelled.insert(statement.value, value);
                notes.push(format!("cancel: `{}` loses a product", symbols.name(statement.target.field)));
            }
        }
        for Assignment { value, .. } in cluster.statements.iter_mut().filter(|_| !cancelled.is_empty()) {
            // A statement that uses another's quotient would otherwise compute it again.
            let rough = rough(symbols.exprs(), [*value]);
            let replacement = |id| cancelled.get(&id).filter(|_| !rough.contains(&id)).copied();
            *value = rewrite(symbols.exprs_mut(), *value, |_, id, _| replacement(id));
        }
    }
}

type Sum = Vec<(Weight, ExprId)>;
/// Values, and a number for each.
type Combination = IndexMap<ExprId, f64>;

/// `(Σ divisor[i] * cofactors[i] + rest) / Σ divisor[i]`.
struct Quotient {
    divisor: Sum,
    cofactors: Vec<Combination>,
    rest: Sum,
}

struct Sums {
    varying: FxHashMap<ExprId, bool>,
    uses: FxHashMap<ExprId, usize>,
}

impl Sums {
    /// `root` as weighted terms, looking inside the nodes that `opens` and that nothing else uses.
    fn terms(&self, exprs: &mut Exprs, root: ExprId, opens: impl Fn(ExprId) -> bool) -> Sum {
        let (mut pending, mut terms) = (vec![(Weight::ONE, root)], Vec::new());
        while let Some((weight, id)) = pending.pop() {
            let by = |factor, power| weight.clone().times(&Weight::of(exprs, factor), power);
            let negated = weight.clone().times(&Weight::MINUS_ONE, 1);
            match exprs[id] {
                _ if self.varying.get(&id) != Some(&true) => terms.push((weight, id)),
                Expr::Binary(Binary::Div, a, b) if !self.varying[&a] => {
                    terms.push((by(a, 1), reciprocal(exprs, b)))
                }
                _ if !opens(id) || id != root && self.uses[&id] > 1 => terms.push((weight, id)),
                Expr::Unary(Unary::Neg, a) => pending.push((negated, a)),
                Expr::Binary(Binary::Add, a, b) => pending.extend([(weight.clone(), b), (weight, a)]),
                Expr::Binary(Binary::Sub, a, b) => pending.extend([(negated, b), (weight, a)]),
                Expr::Binary(Binary::Mul, a, b) if !self.varying[&a] => pending.push((by(a, 1), b)),
                Expr::Binary(Binary::Mul, a, b) if !self.varying[&b] => pending.push((by(b, 1), a)),
                Expr::Binary(Binary::Div, a, b) if !self.varying[&b] => pending.push((by(b, -1), a)),
                _ => terms.push((weight, id)),
            }
        }
        terms
    }

    fn short_terms(&self, exprs: &mut Exprs, root: ExprId) -> Sum {
        Some(self.terms(exprs, root, |_| true))
            .filter(|terms| terms.len() <= MOST_TERMS)
            .unwrap_or_else(|| vec![(Weight::ONE, root)])
    }

    fn quotient(&self, exprs: &mut Exprs, id: ExprId) -> Option<Quotient> {
        let Expr::Binary(Binary::Div, numerator, divisor) = exprs[id] else { return None };
        let divisor = Some(self.short_terms(exprs, divisor)).filter(|terms| terms.len() > 1)?;
        let core = |&(_, id): &(Weight, ExprId)| {
            if let Expr::Binary(Binary::Div, _, b) = exprs[id] { b } else { id }
        };
        let is_related =
            taint(exprs, [numerator], |node| divisor.iter().any(|term| exprs[core(term)] == *node));
        let (mut cofactors, mut rest) = (vec![Combination::new(); divisor.len()], Vec::new());
        for (weight, term) in self.terms(exprs, numerator, |id| is_related[&id]) {
            let factorings = match exprs[term] {
                Expr::Binary(Binary::Mul, a, b) => vec![(a, b), (b, a)],
                Expr::Binary(Binary::Div, a, b) => vec![(reciprocal(exprs, b), a)],
                _ => Vec::new(),
            };
            // Multiplies out `factors * values`, if each factor is a multiple of a term of the divisor.
            let multiply = |(factors, values)| {
                let (values, mut products) = (self.short_terms(exprs, values), Vec::new());
                for (own, factor) in self.short_terms(exprs, factors) {
                    let position = divisor.iter().position(|&(_, it)| it == factor)?;
                    let ratio = own.times(&weight, 1).times(&divisor[position].0, -1);
                    for (own, value) in &values {
                        let ratio = Some(ratio.clone().times(own, 1)).filter(|it| it.scale.is_empty())?;
                        products.push((position, *value, ratio.number));
                    }
                }
                Some(products)
            };
            match factorings.into_iter().find_map(multiply) {
                Some(products) => {
                    for (position, value, number) in products {
                        *cofactors[position].entry(value).or_default() += number;
                    }
                }
                None => rest.push((weight, term)),
            }
        }
        Some(Quotient { divisor, cofactors, rest })
    }
}

impl Quotient {
    fn cancel(self, exprs: &mut Exprs) -> Option<ExprId> {
        let Self { divisor, cofactors, mut rest } = self;
        let is_within = |small: &Combination, large: &Combination| {
            small.iter().all(|(value, number)| large.get(value).is_some_and(|it| number.abs() <= it.abs()))
        };
        let is_whole =
            |it: &&Combination| !it.is_empty() && cofactors.iter().all(|other| is_within(it, other));
        let whole = cofactors.iter().find(is_whole)?;

        let mut remainder = Sum::new();
        for ((weight, factor), cofactor) in divisor.iter().zip(&cofactors).filter(|&(_, it)| it != whole) {
            let less_whole = |(&value, number)| (value, number - whole.get(&value).unwrap_or(&0.0));
            let cofactor = combine(exprs, cofactor.iter().map(less_whole))?;
            remainder.push((weight.clone(), exprs.binary(Binary::Mul, *factor, cofactor)));
        }
        // A power of `dt` that divides both leaves both, which frees one term in each of its weight.
        let is_power_of_dt = |weight: &&Weight| {
            weight.number.is_normal()
                && weight.scale.iter().all(|&(it, power)| exprs[it] == Expr::Dt && power < 0)
        };
        let common = remainder.iter().map(|(weight, _)| weight).find(is_power_of_dt);
        let common = common.cloned().unwrap_or(Weight::ONE);
        remainder.append(&mut rest);
        let [remainder, divisor] = [remainder, divisor].map(|sum| {
            add_up(exprs, sum.into_iter().map(|(weight, value)| (weight.times(&common, -1), value)))
        });
        let fraction = exprs.binary(Binary::Div, remainder?, divisor?);
        let whole = combine(exprs, whole.clone().into_iter())?;
        Some(exprs.binary(Binary::Add, whole, fraction))
    }
}

fn combine(exprs: &mut Exprs, terms: impl Iterator<Item = (ExprId, f64)>) -> Option<ExprId> {
    let terms = terms.filter(|&(_, number)| number != 0.0);
    add_up(exprs, terms.map(|(value, number)| (Weight { number, ..Weight::ONE }, value)))
}

fn add_up(exprs: &mut Exprs, terms: impl Iterator<Item = (Weight, ExprId)>) -> Option<ExprId> {
    terms.fold(None, |sum, (weight, value)| {
        let weight = weight.emit(exprs);
        let term = exprs.binary(Binary::Mul, weight, value);
        Some(sum.map_or(term, |sum| exprs.binary(Binary::Add, sum, term)))
    })
}
