use insta::assert_snapshot;

use crate::{refusals, try_equations};

const FIELDS: &str = "grid x, y; axis k; f, vp: Function; u: TimeFunction; a: Scalar;
    table: Index(axes = [k]); p, q: SparseTimeFunction;";

#[test]
fn a_message_underlines_the_token() {
    assert_snapshot!(try_equations("grid x;\r\nf, vp: Function;\r\nf = 1 / vpp^2;\r\n").unwrap_err(), @r"
    error: `vpp` is not declared; did you mean `vp`?
     --> test.stencil:3:9
      |
    3 | f = 1 / vpp^2;
      |         ^^^
    ");
}

#[test]
fn a_huge_line_is_cut_around_the_mistake() {
    let padding = "/* é密 */ ".repeat(5_000);
    let message =
        try_equations(&format!("{padding} a: Scalar; a = wrong; {padding}")).unwrap_err().to_string();
    assert!(
        message.len() < 1_000 && message.contains("a = wrong;") && message.contains("^^^^^"),
        "{message}"
    );
}

#[test]
fn syntax() {
    assert_snapshot!(refusals(FIELDS, &[
        "f = 1 f = 2;",
        "f = 2f32;",
        "f = 1.;",
        "f = .5;",
        "f = 1e999;",
        "f = vp ** 2;",
        "f = 0 < vp < 1;",
        "f = (1 +",
        "# note",
        "/* open",
        "sovle f: f = 1;",
        "for t in 0..9 { }",
        "on x in 0..=3 { }",
        "on interior { f = 1;",
    ]), @r"
    1: expected `;`, found `f`
        help: add `;` after this
    2f32: `2f32` is not a number
        help: numbers are decimal, without suffixes, with digits on both sides of a point: `2`, `0.5`, `1e-3`
    1.: `1.` is not a number
        help: numbers are decimal, without suffixes, with digits on both sides of a point: `2`, `0.5`, `1e-3`
    .: expected an expression, found `.`
        help: write a digit before the point: `0.5`
    1e999: this number is too large for an f64
    **: expected `;`, found `**`
        help: a power is written `a^b`
    <: comparisons cannot be chained
        help: write `a < b && b < c`
    +: expected an expression, found the end
    #: the character `#` is not part of the language
        help: a comment starts with `//`
    /*: this comment never ends
    sovle: no statement starts with `sovle`; did you mean `solve`?
    in: expected `{`, found `in`
        help: write `for t { }`: the caller gives the range of steps
    ..=: expected `..`, found `..=`
        help: ranges are half-open: write `a..b + 1`
    {: this block is never closed
        help: add `}`
    ");
}

#[test]
fn declarations() {
    assert_snapshot!(refusals(FIELDS, &[
        "vp: Scalar;",
        "dt: Scalar;",
        "grid z;",
        "g: Funtion;",
        "g: Function(stagered = [x]);",
        "g: Function(axes = [x], staggered = [y]);",
        "g: TimeFunction(every = 2);",
        "g: TimeFunction(save, every = 0);",
        "g: SparseTimeFunction(interpolation = sinc(11));",
        "const space_order = 13;",
        "const n = a;",
        "const m = n; const n = m;",
        "let unused(b) = b + unused(b);",
        "let unused = vpp;",
        "let min(b, c) = b;",
        "boundary f: periodc;",
        "boundary f: k = edge;",
        "boundary f: x = edge, x = odd;",
        "region r = x in 0..t; g: Function(region = r);",
        "region r = x in 0..3; g: Function(region = r); boundary g: edge;",
        "region r = r; on r { }",
    ]), @r"
    vp: `vp` is declared twice
        help: remove or rename one of the declarations
    dt: the name `dt` is taken
        help: `t`, `dt` and `pi` are built in; choose another
    z: the grid is declared twice
        help: list all its axes in one `grid`, and declare others with `axis`
    Funtion: `Funtion` is not a type; did you mean `Function`?
        help: use `Scalar`, `Function`, `TimeFunction`, `SparseTimeFunction`, `Index`, `VectorFunction`, `VectorTimeFunction`, `TensorFunction` or `TensorTimeFunction`
    stagered: `stagered` is not an option of `Function`; did you mean `staggered`?
        help: use `axes`, `staggered`, `local` or `region`
    g: `g` is staggered along `y`, which it lacks
        help: add the axis to `axes`, or leave it out of `staggered = [..]`
    2: `every` thins the levels that `save` keeps
        help: write `TimeFunction(save, every = ...)`
    0: `every` must be a whole number from 1 to 2147483647, but is 0
    11: the radius of `sinc` must be a whole number from 2 to 10, but is 11
    13: `space_order` must be even, from 2 to 32, but is 13
    a: `n` must be known at compile time
        help: use only numbers and `const`s here
    n: `m` is defined by itself: m -> n -> m
        help: rules and consts cannot be recursive; to iterate, use `repeat`
    unused(b): `unused` is defined by itself: unused -> unused
        help: rules and consts cannot be recursive; to iterate, use `repeat`
    vpp: `vpp` is not declared; did you mean `vp`?
    min: `min` is a built-in function
        help: choose another name for the rule
    periodc: `periodc` is not a boundary rule; did you mean `periodic`?
        help: use `zero`, `edge`, `periodic`, `even` or `odd`
    k: a boundary rule needs a grid axis, but `k` is declared with `axis`
    odd: `f` already has the rule `edge` there
        help: keep one of the two
    r: `g` cannot be stored on `r`, which may move
        help: a field's region may use only numbers, `const`s and lengths
    edge: `g` is stored on a part of `x`, and is zero beyond it
        help: name the other axes in the rule, as in `y = periodic`
    r: the region `r` is defined by itself
    ");
    assert_snapshot!(refusals("", &["grid x, x2;", "grid a, b, c, d, e;", "a: Scalar; a = a.laplace;"]), @r"
    x2: `x` and `x2` cannot both be axes: `.dx2` would mean two things
        help: rename this axis
    e: a grid has at most 4 axes, but this one has 5
        help: declare the others with `axis`
    laplace: `laplace` needs a grid
        help: declare one: `grid x, y;`
    ");
}

#[test]
fn expressions() {
    assert_snapshot!(refusals(FIELDS, &[
        "f = sqr(vp);",
        "f = max(vp);",
        "f = vp(x + 1);",
        "f = vp.dz;",
        "f = vp.dk;",
        "f = vp.dx(order = 3);",
        "f = vp.dx(side = left, half);",
        "f = vp.dx(weights = [1, a]);",
        "f = vp.dx(half);",
        "f = vp[x + y];",
        "f = vp[x+1, x-1];",
        "f = vp[x + 0.5];",
        "f = vp[x = vp];",
        "f = vp[x = x / 0];",
        "f = vp[x = 4611686018427387904 * 2];",
    ]), @r"
    sqr: `sqr` is not declared; did you mean `sqrt`?
    max(vp): `max` takes 2 arguments, but is given 1
        help: over a whole field, use `maximum`
    vp: `vp` is not a function
        help: an entry of a field is `vp[x+1]`, and a product needs `*`
    dz: this has no `.dz`
        help: an expression has `dx`, `dx2`, `dy`, `dy2`, `dt`, `dt2`, `laplace`; an axis has `len`, `h` and `coord`
    dk: a derivative needs a grid axis, but `k` is declared with `axis`
    3: a centred derivative has an even order, not 3
        help: use 4, or add `side = left` or `side = right`
    half: `half` cannot be combined with `side`
    a: a weight must be known at compile time
        help: use only numbers and `const`s here
    vp: `vp` sits on the nodes along `x`, but is read between the nodes
        help: average it with `mean(vp)`, differentiate it with `vp.dx`, or pick an entry with `vp[x]`
    x + y: this index names 2 axes, not exactly one
        help: say which axis it is for: `[x = ...]`
    x-1: this bracket replaces `x` twice
    0.5: an index, range or count is a 64-bit integer, but this is 0.5
        help: for a value between entries, use `mean` or `.dx(half)`
    vp: `vp` holds real numbers, so it cannot be an index
        help: declare a table of integers with `Index`
    x / 0: this index divides by zero
    4611686018427387904 * 2: this index overflows 64 bits
    ");
}

#[test]
fn statements() {
    assert_snapshot!(refusals(FIELDS, &[
        "a = 2 * vp;",
        "f = p;",
        "2 * f = 1;",
        "table = 1;",
        "f[t+1] = 1;",
        "f[x = table] = 1;",
        "if vp > 0 { }",
        "repeat x { }",
        "on left { }",
        "for x in 0..2 { for x in 0..2 { } }",
        "for t { } for t { }",
        "inject f += 1;",
        "inject f += p * q;",
        "inject f[x+1] += p;",
        "sample f = vp;",
        "for x in 0..2 { sample p = f; }",
    ]), @r"
    vp: this varies along `x`, but the left side does not
        help: fix the index, as in `e[x = 0]`, or reduce it, as in `sum(e, x)`
    p: this has a value for each point, but the left side does not
        help: reduce it, as in `sum(e)`, or put it on the grid with `inject`
    2 * f: this cannot be assigned
        help: the left side is a field or a `Scalar`, perhaps with brackets; for an equation, use `solve`
    table: `table` is an `Index`, which is read-only
        help: supply its entries as data
    f[t+1]: `f` has no time levels
        help: declare it as a `TimeFunction`, or drop `t` from the bracket
    f[x = table]: `f` is assigned through an `Index`, whose targets may collide
        help: use `+=` or `-=`, which accumulate
    vp: this varies along `x`, but a condition is one number
        help: reduce it, as in `maximum(e) > 0`, or choose at each point with `select(c, a, b)`
    x: this varies along `x`, but a bound or a count is one number
        help: fix the index, as in `e[x = 0]`, or reduce it, as in `sum(e, x)`
    left: `left` is not a region
        help: write a range, as in `x in 1..x.len`, or declare it: `region left = x in 0..10;`
    x: an outer sweep has already fixed `x`
    for t: a program has at most one time loop, outside all other blocks
        help: merge the loops, or make each a program of its own
    1: this holds no `SparseTimeFunction`, so there are no points to inject at
        help: to add to every entry, drop `inject`
    p * q: `p` and `q` are both in this injection, which takes its points from one
        help: combine them in a third sparse function first, or inject each by itself
    f[x+1]: `f` cannot be injected into like this
        help: the target is a field, not shifted along the grid, with any other axis fixed: `u[t+1, k = 0]`
    f: `f` has no points to sample at
        help: declare it as a `SparseTimeFunction`
    sample p = f: `sample` cannot be inside a sweep along `x`
        help: move it out; to mask its entries, use `on`
    ");
}

#[test]
fn time_levels_and_solve() {
    assert_snapshot!(refusals(FIELDS, &[
        "for t { u[t+1] = u[t+2]; }",
        "for t { u[t+1] = u[t = 0]; }",
        "for t { u[t+1] = 1; } f = u[t+1];",
        "for t.rev() { u[t+1] = u; }",
        "s: TimeFunction(save); f = s[t = x];",
        "for t { solve u[t+1]: u.dt = u[t+1]^2; }",
        "for t { solve u[t+1]: u.dt = u[t+1].dx; }",
        "for t { solve u[t+1]: u = 1; }",
        "for t { solve u[t+1]: u[t+1] = u[t+1] + 1; }",
    ]), @r"
    u: `u` is read at `t+2`, but a step only reaches `t+1`
        help: to keep every level, declare it as `TimeFunction(save)`
    u: `u` is a circular buffer, so its level must be `t` plus a constant
        help: to keep every level, declare it as `TimeFunction(save)`
    u: `u` is read at `t+1` outside the time loop, where its newest level is `t`
        help: move this inside `for t { }`, or name level `t` or an older one
    u[t+1]: `u` is a circular `TimeFunction`, but no time loop writes `u[t-1]`
        help: write `u[t-1]` in the loop, or declare it as a `Function` or a `TimeFunction(save)`
    s: `s` is named at a time level that varies along `x`
        help: take one level at a time, in a sweep: `for x in 0..x.len { }`
    u.dt = u[t+1]^2: `u` is not linear in this equation, so it cannot be solved for
        help: take all but one of its factors from a known level
    u: `u` is read at other entries of the level that is being solved for
        help: `solve` is explicit: read the neighbours from a known level, or iterate with `repeat`
    u = 1: `u` is not in this equation at the entry that is being solved for
        help: `.dt` and `.dt2` bring in level `t+1`; `.dt(side = left)` and `.dt2` bring in `t-1`
    u[t+1] = u[t+1] + 1: `u` cancels out of this equation
        help: check the signs of its terms
    ");
}
