"""Grids: a sum of step functions, each constant on the boxes of an axis-aligned partition.

A grid cuts the whole table at a few thresholds, so that d cuts give 2^d boxes. Two rows are similar
under it if they share a box. A sum of such kernels can have the sharp edges that a radial kernel
smooths over. Its expansion is kept as one value for each box.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from boxkernel.gp.features import columns_of
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.compiler import compiled

Ranks = NDArray[np.uint8]
_BLOCK = 512  # rows, whose boxes stay in the cache


@dataclass(frozen=True, eq=False)
class Axes:
    """The axes that grids cut. Axis j gives the cell x in `columns[j]` the rank

    ranks[j, 0 if x is missing else 1 + the number of edges[j] below x].
    """

    columns: Indices
    #: Each row rises, and is padded with infinity.
    edges: Floats
    ranks: Ranks

    def __call__(self, rows: Rows) -> Ranks:
        """Axes by rows."""
        return _ranked(np.ascontiguousarray(columns_of(rows, self.columns)), self.edges, self.ranks)


@dataclass(frozen=True, eq=False)
class Grids:
    """Bit k of a row's box in grid g says whether its rank on `along[g, k]` is over `cuts[g, k]`."""

    axes: Axes
    along: Indices
    cuts: Ranks
    #: Grids by boxes by outputs. Two classes share one output, which speaks for the second.
    values: NDArray[np.float32]
    offsets: Floats
    #: Its weight in a Blend.
    weight: float = 1.0

    def scores(self, rows: Rows) -> Floats:
        total = np.zeros((rows.shape[0], self.values.shape[2]))
        add_values(total, self.axes(rows), self.along, self.cuts, self.values)
        return (total if total.shape[1] == len(self.offsets) else total * [-1, 1]) + self.offsets

    def times(self, factor: float, shift: Floats) -> "Grids":
        """The same with the scores multiplied, and then shifted."""
        values = (factor * self.values).astype(np.float32)
        return replace(self, values=values, offsets=factor * self.offsets + shift)


@compiled
def _ranked(values: Floats, edges: Floats, ranks: Ranks) -> Ranks:
    out = np.empty((values.shape[1], len(values)), np.uint8)
    for j in range(values.shape[1]):
        for i in range(len(values)):
            x, below, left = values[i, j], 0, edges.shape[1]
            while left > 1:  # a search without branches
                half = left // 2
                below += half * (edges[j, below + half - 1] < x)
                left -= half
            out[j, i] = ranks[j, 0 if np.isnan(x) else 1 + below + (edges[j, below] < x)]
    return out


@compiled
def add_values(total: Floats, ranks: Ranks, along: Indices, cuts: Ranks, values: Floats) -> None:
    """Add to each row of `total` the values of its boxes."""
    room = np.empty(_BLOCK, np.uint8)
    for start in range(0, len(total), _BLOCK):
        part = total[start : start + _BLOCK]
        boxes, flat = room[: len(part)], part.reshape(-1)
        for g in range(len(along)):
            boxes[:] = 0
            for k in range(along.shape[1]):
                mark(boxes, ranks[along[g, k], start : start + _BLOCK], cuts[g, k], k)
            own, outputs = values[g].reshape(-1), values.shape[2]
            if outputs == 1:
                for i in range(len(boxes)):
                    flat[i] += own[boxes[i]]
                continue
            for i in range(len(boxes)):
                for c in range(outputs):
                    flat[i * outputs + c] += own[boxes[i] * outputs + c]


@compiled
def mark(boxes: Ranks, ranks: Ranks, cut: int, bit: int) -> None:
    """Set that bit for the rows above the cut."""
    value, level = np.uint8(1 << bit), np.uint8(cut)
    for i in range(len(boxes)):
        boxes[i] |= value if ranks[i] > level else np.uint8(0)
