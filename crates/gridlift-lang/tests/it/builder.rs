use gridlift_lang::builder::{Builder, End, Region, Rule, Scheme, Side, Type};
use gridlift_lang::ir::StatementKind;
use insta::assert_snapshot;

fn checked_text(builder: &Builder) -> String {
    let program = builder.build().unwrap();
    program.discretize(&[]).map_err(|diagnostic| program.error(diagnostic)).unwrap();
    program.sources()[0].text.clone()
}

#[test]
fn waves() {
    let b = Builder::new("waves");
    let [x, z] = b.grid(["x", "z"]);
    let n = b.constant("n", 4);
    let left = b.region("left", &x.within(0, n));
    let v = b.declare("v", Type::VECTOR_TIME_FUNCTION);
    let [p, q] = b.declare_all(["p", "q"], Type::TIME_FUNCTION);
    let psi = b.declare("psi", Type::FUNCTION.staggered([x]).region(&left).local());
    let movie = b.declare("movie", Type::TIME_FUNCTION.save_every(2 * n));
    let src = b.declare("src", Type::SPARSE_TIME_FUNCTION.sinc(n));
    b.boundary(v, Rule::Edge);
    b.boundary_along(p, x, Rule::Periodic);
    b.boundary_at(p, z, End::Low, Rule::Odd);
    let upwind = b.rule("upwind", Scheme::new().side(Side::Left).order(1).d(q, z));
    b.time_loop(|| {
        b.solve(v.next(), v.dt(), -Scheme::new().order_from(n).grad(p) + b.vector([psi, b.number(0.0)]));
        b.assign(psi, Scheme::new().weights([-1.0, 1.0]).d(p, x) * v.component(x));
        b.on(&Region::interior(), || b.sub_assign(p.next(), b.dt() * v.next().divergence()));
        b.assign(q.next(), (2 * q - q.previous()).d2(x) / (1.5 - upwind).pow(-2));
        b.inject([p.next(), q.next()], src * z.coord().sin());
        b.sample(src, p.at([b.t() + 1, x - 1]));
        b.assign(movie, p);
    });
    assert_snapshot!(checked_text(&b), @r"
    grid x, z;
    const n = 4;
    region left = x in 0..n;
    v: VectorTimeFunction;
    p, q: TimeFunction;
    psi: Function(staggered = [x], region = left, local);
    movie: TimeFunction(save, every = 2 * n);
    src: SparseTimeFunction(interpolation = sinc(n));
    boundary v: edge;
    boundary p: x = periodic;
    boundary p: z.low = odd;
    let upwind = q.dz(order = 1, side = left);
    for t {
        solve v[t+1]: v.dt = -grad(p, order = n) + ([psi, 0]);
        psi = p.dx(weights = [-1, 1]) * v.x;
        on interior {
            p[t+1] -= dt * div(v[t+1]);
        }
        q[t+1] = (2 * q - q[t-1]).dx2 / (1.5 - upwind)^-2;
        inject p[t+1], q[t+1] += src * sin(z.coord);
        sample src = p[t + 1, x - 1];
        movie = p;
    }
    ");
}

#[test]
fn control_flow() {
    let b = Builder::new("solver");
    let [i, k] = ["i", "k"].map(|name| b.axis(name));
    let table = b.declare("table", Type::INDEX.axes([k]));
    let f = b.declare("f", Type::FUNCTION.axes([i]));
    let s = b.declare("s", Type::SCALAR);
    b.repeat_until(9, f.abs().maximum().lt(1e-6).or(!s), || {
        b.sweep(i, 1, i.len(), || b.add_assign(f, f.at([i - 1])));
        b.sweep_rev(i, 0, i.len() - 1, || b.mul_assign(f, f.gt(0).select(s, 2)));
        b.if_else(s.eq(0), || b.add_assign(f.with([(i, table)]), 1), || b.assign(s, f.sum_over([i, k])));
    });
    assert_snapshot!(checked_text(&b), @r"
    axis i;
    axis k;
    table: Index(axes = [k]);
    f: Function(axes = [i]);
    s: Scalar;
    repeat 9 {
        for i in 1..i.len {
            f += f[i - 1];
        }
        for i in (0..i.len - 1).rev() {
            f *= select(f > 0, s, 2);
        }
        if s == 0 {
            f[i = table] += 1;
        }
        else {
            s = sum(f, i, k);
        }
    } until maximum(abs(f)) < 1e-6 || !s;
    ");
}

#[test]
fn tensors_and_reversed_time() {
    let b = Builder::new("flow");
    let [x, y] = b.grid(["x", "y"]);
    let v = b.declare("v", Type::VECTOR_FUNCTION.on_faces());
    let _ = (b.declare("rate", Type::TENSOR_FUNCTION), b.declare("stress", Type::TENSOR_TIME_FUNCTION));
    let s = b.declare("s", Type::SCALAR);
    b.time_loop_rev(|| b.assign(s, v.minimum_over([x]).maximum_over([y])));
    assert_snapshot!(checked_text(&b), @r"
    grid x, y;
    v: VectorFunction(staggered = faces);
    rate: TensorFunction;
    stress: TensorTimeFunction;
    s: Scalar;
    for t.rev() {
        s = maximum(minimum(v, x), y);
    }
    ");
}

#[test]
fn numbers_keep_their_bits() {
    for value in [0.1 + 0.2, -0.0, 5e-324, f64::MAX, -9007199254740994.0, f64::NEG_INFINITY] {
        let b = Builder::new("number");
        b.assign(b.declare("s", Type::SCALAR), value);
        let equations = b.build().unwrap().discretize(&[]).unwrap();
        let StatementKind::Assign { value: id, .. } = equations.before[0].kind else {
            panic!("not an assignment")
        };
        assert_eq!(equations.exprs.as_constant(id).map(f64::to_bits), Some(value.to_bits()));
    }
}

#[test]
fn a_reused_part_is_written_once() {
    let b = Builder::new("squares");
    let s = b.declare("s", Type::SCALAR);
    b.assign(s, (0..300).fold(s, |e, _| e * (e + 1)));
    assert!(checked_text(&b).len() < 50_000);
}

#[test]
fn mistakes_are_reported() {
    let b = Builder::new("built");
    let [x] = b.grid(["x"]);
    b.assign(b.declare("s", Type::SCALAR), 2 * x);
    let program = b.build().unwrap();
    assert_snapshot!(program.error(program.discretize(&[]).unwrap_err()), @r"
    error: this varies along `x`, but the left side does not
     --> built:3:5
      |
    3 | s = 2 * x;
      |     ^^^^^
      |
      = help: fix the index, as in `e[x = 0]`, or reduce it, as in `sum(e, x)`
    ");

    let other = Builder::new("other");
    other.assign(other.declare("s", Type::SCALAR), x);
    assert_eq!(
        other.build().unwrap_err().diagnostic.message,
        "an expression belongs to the builder of `built`"
    );

    let _ = b.declare("a, b", Type::SCALAR);
    assert_eq!(b.build().unwrap_err().diagnostic.message, "\"a, b\" is not a name");
}
