"""Sequential minimal optimisation on a small dense block.

    minimise  b.K b / 2 - p.b   subject to  lower <= b <= upper,  and a fixed sum in each group

With g = p - K b, a step raises one variable i and lowers another j of the same group. i has the
largest g of those that can rise, and j promises the largest decrease, (g_i - g_j)^2 over the
curvature along the pair (Fan, Chen and Lin 2005). A step costs two vectorised passes over a row.
"""

import numpy as np

from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.compiler import compiled, inlined
from boxkernel.solvers.argmax import LEAST, POSITION, rank

_FLAT = 1e-300  # stands in for a curvature that is not positive: the step then goes to a bound


@compiled
def take_steps(
    block: Floats,
    b: Floats,
    g: Floats,
    lower: Floats,
    upper: Floats,
    edges: Indices,
    tol: float,
    most: int,
) -> int:
    """Update b and g until no pair differs by more than `tol`, or for `most` steps. Counts them.

    Group k is the variables edges[k] to edges[k + 1].
    """
    size, groups = b.size, edges.size - 1
    diagonal, rising, falling = np.empty(size), np.empty(size), np.empty(size)
    for k in range(size):
        diagonal[k] = block[k, k]
        _mark(k, b, lower, upper, rising, falling)
    steps = idle = group = 0
    while steps < most and idle < groups:
        start, end = edges[group], edges[group + 1]
        group = 0 if group == groups - 1 else group + 1
        idle += 1
        if end - start < 2:
            continue
        i = start + _steepest(g[start:end], rising[start:end])
        top = g[i] + rising[i]
        j, lowest = _partner(
            top,
            diagonal[i],
            block[i][start:end],
            diagonal[start:end],
            g[start:end],
            falling[start:end],
        )
        j, lowest = start + j, start + lowest
        if not top - (g[lowest] + falling[lowest]) > tol:
            continue
        curvature = max(diagonal[i] + diagonal[j] - 2.0 * block[i, j], _FLAT)
        above, below = upper[i] - b[i], b[j] - lower[j]
        step = min((top - g[j]) / curvature, above, below)
        b[i] = upper[i] if step == above else b[i] + step
        b[j] = lower[j] if step == below else b[j] - step
        _mark(i, b, lower, upper, rising, falling)
        _mark(j, b, lower, upper, rising, falling)
        first, second = block[i], block[j]
        for k in range(size):
            g[k] -= step * (first[k] - second[k])
        steps, idle = steps + 1, 0
    return steps


@inlined
def _mark(k: int, b: Floats, lower: Floats, upper: Floats, rising: Floats, falling: Floats) -> None:
    """Offsets to g that rule a variable out of the searches without a branch."""
    rising[k] = 0.0 if b[k] < upper[k] else -np.inf
    falling[k] = 0.0 if b[k] > lower[k] else np.inf


@inlined
def _steepest(g: Floats, rising: Floats) -> int:
    best = LEAST
    for k in range(g.size):
        best = max(best, rank(g[k] + rising[k], k))
    return best & POSITION


@inlined
def _partner(
    top: float, own: float, row: Floats, diagonal: Floats, g: Floats, falling: Floats
) -> tuple[int, int]:
    """The best partner, and the variable with the lowest g, among those that can fall."""
    best = lowest = LEAST
    for k in range(g.size):
        slope = top - (g[k] + falling[k])
        curvature = own + diagonal[k] - 2.0 * row[k]
        best = max(best, rank(slope * abs(slope) / (curvature if curvature > _FLAT else _FLAT), k))
        lowest = max(lowest, rank(slope, k))
    return best & POSITION, lowest & POSITION
