//! Divides once by what several quotients share: `a/d + b/d` becomes `a*r + b*r`, where `r` is `1/d`.

use gridlift_lang::ir::{Binary, Expr, ExprId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::{Cluster, Clusters, Symbols};
use crate::rewrite::{reciprocal, rewrite, rough};

pub(crate) fn invert(clusters: &mut Clusters) {
    let Clusters { symbols, phases, .. } = clusters;
    for cluster in phases.clusters_mut().filter(|cluster| !cluster.dims.is_empty()) {
        cluster.producers.iter_mut().for_each(|producer| invert_nest(symbols, producer));
        invert_nest(symbols, cluster);
    }
}

fn invert_nest(symbols: &mut Symbols, cluster: &mut Cluster) {
    let varying = symbols.varying(cluster);
    let exprs = symbols.exprs_mut();
    let rough = rough(exprs, cluster.values());
    let mut quotients = FxHashMap::<ExprId, Vec<ExprId>>::default();
    for id in exprs.reachable(cluster.values()).into_iter().filter(|id| !rough.contains(id)) {
        if let Expr::Binary(Binary::Div, _, divisor) = exprs[id]
            && varying[&divisor]
        {
            quotients.entry(divisor).or_default().push(id);
        }
    }
    let shared: FxHashSet<_> = quotients.into_values().filter(|ids| ids.len() > 1).flatten().collect();
    for statement in cluster.statements.iter_mut().filter(|_| !shared.is_empty()) {
        statement.value = rewrite(exprs, statement.value, |exprs, id, node| match *node {
            Expr::Binary(Binary::Div, numerator, divisor) if shared.contains(&id) => {
                let inverse = reciprocal(exprs, divisor);
                Some(exprs.binary(Binary::Mul, numerator, inverse))
            }
            _ => None,
        });
    }
}
