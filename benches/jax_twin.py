"""The acoustic step of order 8 in JAX, without points. `jax_twin.py SIZE STEPS` prints its speed."""

import statistics
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp

WEIGHTS = [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]
RADIUS = len(WEIGHTS) - 1
DT = 0.01


def laplace(u: Any) -> Any:
    """With unit spacing, and zero outside the grid."""
    padded = jnp.pad(u, RADIUS)

    def shifted(axis: int, by: int) -> Any:
        starts = [RADIUS + by * (other == axis) for other in range(3)]
        return jax.lax.slice(padded, starts, [start + length for start, length in zip(starts, u.shape)])

    total = 3 * WEIGHTS[0] * u
    for by in range(1, RADIUS + 1):
        total += WEIGHTS[by] * sum(shifted(axis, by) + shifted(axis, -by) for axis in range(3))
    return total


def propagate(old: Any, now: Any, speed: Any, loss: Any, steps: int) -> Any:
    def step(_: Any, levels: Any) -> Any:
        old, now = levels
        inertia, drag = 1 / (speed * DT) ** 2, loss / DT
        return now, (laplace(now) + inertia * (2 * now - old) + drag * now) / (inertia + drag)

    # Two steps in a pass leave each level in its own buffer, so none is copied.
    return jax.lax.fori_loop(0, steps, step, (old, now), unroll=2)[1]


def main() -> None:
    size, steps = map(int, sys.argv[1:])
    fields = [jnp.full((size,) * 3, 0.5, jnp.float32) for _ in range(4)]
    compiled = jax.jit(propagate, static_argnums=4)
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        compiled(*fields, steps).block_until_ready()
        seconds.append(time.perf_counter() - start)
    speed = size**3 * steps / statistics.median(seconds[1:]) / 1e9
    print(f"{'JAX, order 8':<20}{speed:>8.1f} GPts/s on {jax.devices()[0].device_kind}")


if __name__ == "__main__":
    main()
