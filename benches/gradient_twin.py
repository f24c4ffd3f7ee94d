"""The hand-written pair of the `gradient` benchmark in Devito. Prints the least seconds of its operators."""

import devito as dv
from twins import RECEIVERS, Twin


def pair_seconds(shape: list[int], steps: int) -> float:
    twin = Twin(shape, 8, steps + 2)
    u = dv.TimeFunction(name="u", grid=twin.grid, space_order=8, time_order=2, save=steps + 2)
    v = dv.TimeFunction(name="v", grid=twin.grid, space_order=8, time_order=2)
    vp, damp, slope = (twin.constant(name) for name in ("vp", "damp", "slope"))
    src, rec, m = twin.points("src", 1), twin.points("rec", RECEIVERS), 1 / vp**2
    forward = [
        dv.Eq(u.forward, dv.solve(m * u.dt2 + damp * u.dt - u.laplace, u.forward)),
        src.inject(u.forward, src * twin.dt**2 / m),
        rec.interpolate(u),
    ]
    backward = [
        dv.Eq(v.backward, dv.solve(m * v.dt2 + damp * v.dt.T - v.laplace, v.backward)),
        rec.inject(v.backward, rec * twin.dt**2 / m),
        dv.Eq(slope, slope - u * v.dt2),
    ]
    seconds = 0.0
    for equations in (forward, backward):
        operator = dv.Operator(equations, subs=twin.grid.spacing_map)
        runs = (operator.apply(time_m=1, time_M=steps, dt=0.1, autotune=("basic", "runtime")) for _ in range(4))
        seconds += min(sum(section.time for section in summary.values()) for summary in runs)
    return seconds


if __name__ == "__main__":
    for grid, count in (([1681, 481], 500), ([160] * 3, 100)):
        print(f"{grid}, {count} steps, all stored: {pair_seconds(grid, count):.3f} s")
