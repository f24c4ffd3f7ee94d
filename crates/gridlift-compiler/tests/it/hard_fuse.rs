//! Loops over different sets that only add to a field run as one.

use gridlift_compiler::Pass::HardFuse;
use gridlift_compiler::{Indirect, Pattern, Seat, weave};
use gridlift_kernel::{Kernel, Op};
use insta::assert_snapshot;

use crate::{compile_at, notes};

const FIELDS: &str = "
    axis node, cell, link, k, j; conn: Index(axes = [cell, k]); ends: Index(axes = [link, j]);
    p, q, res: Function(axes = [node]); w: Function(axes = [link]); n: Scalar;";

const EDGES_AND_CELLS: &str = "
    on j in 0..2 { res[node = ends] += p[node = ends[j = 1 - j]]; }
    res[node = conn] += sum(p[node = conn], k);";

#[test]
fn the_loop_with_more_corners_hosts_the_other() {
    assert_snapshot!(compile_at(3, &format!("{FIELDS} {EDGES_AND_CELLS}"), &[HardFuse]), @r"
    before:
        for cell in 0..3:
            res[node = conn[k = 0]] += accumulate(accumulate(p[node = conn[k = 0]], p[node = conn[k = 1]]), p[node = conn[k = 2]])
            res[node = conn[k = 1]] += accumulate(accumulate(p[node = conn[k = 0]], p[node = conn[k = 1]]), p[node = conn[k = 2]])
            res[node = conn[k = 2]] += accumulate(accumulate(p[node = conn[k = 0]], p[node = conn[k = 1]]), p[node = conn[k = 2]])
            and its share of: for link in 0..3:
                res[node = ends[j = 0]] += p[node = ends[j = 1]]
                res[node = ends[j = 1]] += p[node = ends[j = 0]]
    note: hard-fuse: the loop over `cell` joins `link`
    ");
}

#[test]
fn a_seated_edge_gathers_and_scatters_nothing() {
    let plan = compile_at(3, &format!("{FIELDS} {EDGES_AND_CELLS}"), &[HardFuse]).plan;
    let [cells, edges] = [&plan.routines[0].kernel, &plan.routines[0].guests[0].0];
    let seats = [[0, 1], [2, 1]].map(|[a, b]| Seat { guest: 1, corners: [a, b, 0, 0, 0, 0, 0] });
    let loops = [cells, edges].map(|kernel| Indirect::new(kernel).unwrap());
    let woven = weave(&loops, &Pattern { host: 0, seats: seats.into_iter().collect() }, 99);
    let loads_and_additions = |kernel: &Kernel| {
        let count = |is_counted: fn(&&Op) -> bool| kernel.ops.iter().filter(is_counted).count();
        [count(|op| matches!(op, Op::Load(_))), count(|op| matches!(op, Op::AddTo(..)))]
    };
    assert_eq!([cells, edges, &woven].map(loads_and_additions), [[6, 3], [4, 2], [6, 3]]);
}

#[test]
fn only_additions_that_nothing_looks_at_are_fused() {
    let programs = [
        "res[node = conn[k = 0]] += 1; w = p[node = ends[j = 1]]; res[node = ends[j = 0]] += w;",
        "res[node = conn[k = 0]] += 1; res[node = ends[j = 0]] += res[node = ends[j = 1]];",
        "res[node = conn[k = 0]] += p[node = conn[k = 1]]; p = 0; res[node = ends[j = 0]] += 1;",
        "res[node = conn[k = 0]] += 1; res = q; res[node = ends[j = 0]] += 1;",
        "res[node = conn[k = 0]] += 1; res[node = ends] += 1;",
        "for t { res[node = conn[k = 0]] += 1; res[node = ends[j = t % 2]] += 1; }",
        "on link in 0..n { res[node = conn[k = 0]] += 1; res[node = ends[j = 0]] += 1; }",
        "res[node = conn[k = 0]] += 1; q[node = ends[j = 0]] += 1;",
    ];
    assert_snapshot!(notes(FIELDS, &programs, &[HardFuse]), @r"
    res[node = conn[k = 0]] += 1; w = p[node = ends[j = 1]]; res[node = ends[j = 0]] += w;
        hard-fuse: the loop over `link` joins `cell`
    res[node = conn[k = 0]] += 1; res[node = ends[j = 0]] += res[node = ends[j = 1]];
        hard-fuse: the loop over `link` does not join `cell`: `res[node = ends[j = 1]]` is read once the first is done
    res[node = conn[k = 0]] += p[node = conn[k = 1]]; p = 0; res[node = ends[j = 0]] += 1;
        hard-fuse: the loop over `link` does not join `cell`: the first must read `p[node = conn[k = 1]]` unchanged
    res[node = conn[k = 0]] += 1; res = q; res[node = ends[j = 0]] += 1;
        hard-fuse: the loop over `link` does not join `cell`: `res[node = conn[k = 0]]` is written between them
    res[node = conn[k = 0]] += 1; res[node = ends] += 1;
        hard-fuse: the loop over `link, j` does not join `cell`: `link, j` is not one loop
    for t { res[node = conn[k = 0]] += 1; res[node = ends[j = t % 2]] += 1; }
        hard-fuse: the loop over `link` does not join `cell`: `res[node = ends[j = t % 2]]` moves as the program runs
    on link in 0..n { res[node = conn[k = 0]] += 1; res[node = ends[j = 0]] += 1; }
        domains: a range of `link` is not merged: only the run knows it
        hard-fuse: the loop over `link` does not join `cell`: only the run knows the range of `link`
    res[node = conn[k = 0]] += 1; q[node = ends[j = 0]] += 1;
    ");
}
