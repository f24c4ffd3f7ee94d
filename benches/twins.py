"""The benchmark's programs in Devito. `twins.py NAME ORDER STEPS LENGTH...` prints the seconds of one run."""

import sys
from typing import Any

import devito as dv
import numpy as np

RECEIVERS = 500


class Twin:
    """Each method gives the equations of the program with its name."""

    def __init__(self, shape: list[int], order: int, steps: int) -> None:
        self.grid = dv.Grid(tuple(shape), extent=[length - 1.0 for length in shape])
        self.order, self.steps = order, steps
        self.dt = self.grid.time_dim.spacing

    def constant(self, name: str) -> Any:
        field = dv.Function(name=name, grid=self.grid, space_order=2 * self.order)
        field.data_with_halo[:] = 0.5
        return field

    def stepped(self, name: str, time_order: int, halo: int = 1) -> Any:
        order = (self.order, halo * self.order, halo * self.order)
        field = dv.TimeFunction(name=name, grid=self.grid, space_order=order, time_order=time_order, save=dv.Buffer(2))
        field.data[:] = 0.5
        return field

    def points(self, name: str, count: int) -> Any:
        points = dv.SparseTimeFunction(name=name, grid=self.grid, npoint=count, nt=self.steps)
        points.coordinates.data[:] = 0.3 * np.array(self.grid.extent)
        points.coordinates.data[:, 0] = (np.arange(count) + 0.5) / count * self.grid.extent[0]
        points.data[:] = 0.5
        return points

    def acoustic(self) -> list[Any]:
        u, speed, loss = self.stepped("u", 2), self.constant("speed"), self.constant("loss")
        source, receivers = self.points("source", 1), self.points("receivers", RECEIVERS)
        update = dv.solve(u.dt2 / speed**2 + loss * u.dt - u.laplace, u.forward)
        return [dv.Eq(u.forward, update), source.inject(u.forward, source * (speed * self.dt) ** 2), receivers.interpolate(u)]

    def diffusion(self) -> list[Any]:
        u = self.stepped("u", 1)
        return [dv.Eq(u.forward, u + self.dt * self.constant("conductivity") * u.laplace)]

    def density(self) -> list[Any]:
        u, speed, b = self.stepped("u", 2), self.constant("speed"), self.constant("buoyancy")
        order = self.order
        flow = sum(dv.Derivative(b * dv.Derivative(u, d, fd_order=order), d, fd_order=order) for d in self.grid.dimensions)
        return [dv.Eq(u.forward, dv.solve(u.dt2 - speed**2 / b * flow, u.forward))]

    def reaction(self) -> list[Any]:
        u, v = self.stepped("u", 1), self.stepped("v", 1)
        (x, y), (rows, columns), t = self.grid.dimensions, self.grid.shape, self.grid.stepping_dim
        wraps = [((-1, y), (rows - 1, y)), ((rows, y), (0, y)), ((x, -1), (x, columns - 1)), ((x, columns), (x, 0))]
        return [
            dv.Eq(u.forward, u + self.dt * (0.16 * u.laplace - u * v**2 + 0.035 * (1 - u))),
            dv.Eq(v.forward, v + self.dt * (0.08 * v.laplace + u * v**2 - 0.1 * v)),
            *(dv.Eq(f[(t + 1, *ghost)], f[(t + 1, *source)]) for ghost, source in wraps for f in (u, v)),
        ]

    def chain(self) -> list[Any]:
        u, angle = self.stepped("u", 1), self.constant("angle")
        curvature = dv.Function(name="curvature", grid=self.grid, space_order=self.order)
        energy = dv.Function(name="energy", dimensions=(dv.Dimension("i"),), shape=(1,), space_order=0)
        return [
            dv.Eq(curvature, u.laplace),
            dv.Eq(u.forward, u - self.dt * dv.cos(angle) * curvature.laplace),
            dv.Inc(energy[0], u.forward**2),
        ]


def main() -> None:
    order, steps, *shape = map(int, sys.argv[2:])
    twin = Twin(shape, order, steps)
    equations = getattr(twin, sys.argv[1].split("-")[0])()
    operator = dv.Operator(equations, subs=twin.grid.spacing_map, opt=("advanced", {"blockinner": len(shape) == 2}))
    summary = operator.apply(time_m=0, time_M=steps - 1, dt=0.01, autotune=("basic", "preemptive"))
    print(sum(section.time for section in summary.values()))


if __name__ == "__main__":
    main()
