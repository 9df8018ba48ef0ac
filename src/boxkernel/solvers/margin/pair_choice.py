"""Which variables of an SMO problem want to move, and which of them make the next working set.

These run once a round on all the variables. As single compiled calls they leave the GIL to the
other fits of a search.
"""

import numpy as np

from boxkernel.runtime.arrays import Floats, Indices, Mask
from boxkernel.runtime.compiler import compiled, inlined


@compiled
def violations(
    b: Floats, g: Floats, lower: Floats, upper: Floats, edges: Indices
) -> tuple[Floats, Floats, float]:
    """How much each variable wants to rise and to fall, and the largest violation.

    Both are measured from the middle of the group's most violating pair.
    """
    rise, fall, violation = np.empty(b.size), np.empty(b.size), 0.0
    for group in range(edges.size - 1):
        top = bottom = -np.inf
        for k in range(edges[group], edges[group + 1]):
            rise[k] = g[k] if b[k] < upper[k] else -np.inf
            fall[k] = -g[k] if b[k] > lower[k] else -np.inf
            top, bottom = max(top, rise[k]), max(bottom, fall[k])
            if not abs(g[k]) < np.inf:
                return rise, fall, np.nan
        middle, stuck = (top - bottom) / 2, top + bottom == -np.inf
        for k in range(edges[group], edges[group + 1]):
            rise[k] = -np.inf if stuck else rise[k] - middle
            fall[k] = -np.inf if stuck else fall[k] + middle
        violation = max(violation, top + bottom)
    return rise, fall, violation


@compiled
def choose(rise: Floats, fall: Floats, edges: Indices, last: Indices, size: int) -> Mask:
    """The more violating half of the last working set, and the worst others in each direction."""
    chosen, priority = np.empty(rise.size, dtype=np.bool_), np.empty(rise.size)
    for k in range(rise.size):
        chosen[k], priority[k] = False, -np.inf
    for k in last:
        priority[k] = max(rise[k], fall[k])
    each = (size - _mark_largest(priority, size // 2, chosen)) // (2 * (edges.size - 1))
    for group in range(edges.size - 1):
        start, end = edges[group], edges[group + 1]
        _mark_largest(rise[start:end], each, chosen[start:end])
        _mark_largest(fall[start:end], each, chosen[start:end])
    return chosen


@inlined
def _mark_largest(values: Floats, most: int, marked: Mask) -> int:
    """Mark the largest values above -inf that are not marked yet, and count them."""
    heap, places = np.empty(most), np.empty(most, dtype=np.intp)  # with the least at the root
    for node in range(most):
        heap[node] = -np.inf
    for k in range(values.size if most else 0):
        if values[k] > heap[0] and not marked[k]:
            node, child = 0, 1
            while child < most:
                child += child + 1 < most and heap[child + 1] < heap[child]
                if heap[child] >= values[k]:
                    break
                heap[node], places[node] = heap[child], places[child]
                node, child = child, 2 * child + 1
            heap[node], places[node] = values[k], k
    count = 0
    for node in range(most):
        if heap[node] > -np.inf:
            marked[places[node]] = True
            count += 1
    return count
