"""How much each column moves one row's score: its Shapley value, against a background of rows.

A walk starts at a background row and takes on the row's own cells one at a time, in random order.
Each column is credited with the change at its step (Strumbelj and Kononenko 2014). The credits of
a walk add up to its whole change, so however few walks there are, their means add up to the score
less the background's. Each order is also walked backwards, which makes pairwise effects exact.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Rows

_STEPS = 20_000  # rows to score, over all walks
_LEAST_STARTS, _MOST_STARTS = 4, 1000
_BATCH = 2**21  # cells scored at a time


def shapley_values(
    score: Callable[[Rows], Floats], row: Rows, background: Rows, random: np.random.Generator
) -> tuple[Floats, float]:
    """Each column's effect, and the mean score of the background rows that the walks began at."""
    count, width = background.shape
    steps = 1 + (row.nnz + background.nnz // count if sparse.issparse(row) else width)
    walks = int(np.clip(_STEPS // (2 * steps), _LEAST_STARTS, _MOST_STARTS))
    starts = random.permutation(count)[:walks].repeat(max(walks // count, 1))
    effects, total = np.zeros(width), 0.0
    for batch in np.array_split(starts, min(1 + 2 * len(starts) * steps**2 // _BATCH, len(starts))):
        orders, paths = zip(
            *(w for k in batch for w in _walks(row, background[[k]], random)), strict=True
        )
        scores = score(sparse.vstack(paths, "csr") if sparse.issparse(row) else np.vstack(paths))
        ends = np.cumsum([len(order) + 1 for order in orders])
        for order, along in zip(orders, np.split(scores, ends[:-1]), strict=True):
            effects[order] += np.diff(along)
            total += along[0]
    return effects / (2 * len(starts)), total / (2 * len(starts))


def _walks(row: Rows, start: Rows, random: np.random.Generator) -> list[tuple[Indices, Rows]]:
    """An order of the columns that differ with the rows along it, and the same for its reverse."""
    goal, origin = dense(row)[0], dense(start)[0]
    differ = (goal != origin) & ~(np.isnan(goal) & np.isnan(origin))
    kept = np.flatnonzero((goal != 0) | (origin != 0) | (not sparse.issparse(row)))
    forward, walks = random.permutation(np.flatnonzero(differ)), []
    for order in (forward, forward[::-1]):
        turn = np.zeros(len(goal), dtype=int)
        turn[order] = np.arange(1, len(order) + 1)
        path: Rows = np.where(
            turn[kept] <= np.arange(len(order) + 1)[:, None], goal[kept], origin[kept]
        )
        if sparse.issparse(row):
            at = np.nonzero(path)
            path = sparse.csr_matrix((path[at], (at[0], kept[at[1]])), (len(path), len(goal)))
        walks.append((order, path))
    return walks
