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
from boxkernel.runtime.compiler import compiled, inlined

Ranks = NDArray[np.uint8]
Singles = NDArray[np.float32]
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
    """Bit k of a row's box in grid g is whether its rank on `along[g, k]` exceeds `cuts[g, k]`."""

    axes: Axes
    along: Indices
    cuts: Ranks
    #: Grids by boxes by outputs. Two classes share one output, which speaks for the second.
    values: Singles
    #: The scores are `factor` times the sum of the values, plus the `offsets`.
    factor: float
    offsets: Floats
    #: Its weight in a Blend.
    weight: float = 1.0

    def scores(self, rows: Rows) -> Floats:
        return self.scores_at(self.axes(rows))

    def scores_at(self, ranks: Ranks) -> Floats:
        total = np.zeros((ranks.shape[1], self.values.shape[2]))
        add_values(total, ranks, self.along, self.cuts, self.values)
        return total * self.factors + self.offsets

    @property
    def factors(self) -> Floats:
        """The `factor` for each score, with its sign."""
        is_shared = self.values.shape[2] < len(self.offsets)
        return self.factor * np.array([-1.0, 1.0] if is_shared else [1.0])

    def times(self, factor: float, shift: Floats) -> "Grids":
        """The same grids with their scores multiplied by `factor`, and then shifted."""
        return replace(self, factor=factor * self.factor, offsets=factor * self.offsets + shift)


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
def add_values(total: Floats, ranks: Ranks, along: Indices, cuts: Ranks, values: Singles) -> None:
    """Add to each row of `total` the values of its boxes."""
    for start in range(0, len(total), _BLOCK):
        part = total[start : start + _BLOCK]
        boxes = np.empty(len(part), np.uint8)
        for g in range(len(along)):
            for i in range(len(boxes)):
                boxes[i] = 0
            for k in range(along.shape[1]):
                mark(boxes, ranks, along[g, k], start, cuts[g, k], k)
            for c in range(values.shape[2]):
                for i in range(len(boxes)):
                    part[i, c] += values[g, boxes[i], c]


@inlined
def mark(boxes: Ranks, ranks: Ranks, axis: int, start: int, cut: int, bit: int) -> None:
    """Set that bit for the rows above the cut. The first box is that of the row `start`."""
    value, level, j = np.uint8(1 << bit), np.uint8(cut), np.uintp(axis)
    for i in range(len(boxes)):
        boxes[i] |= value if ranks[j, np.uintp(start + i)] > level else np.uint8(0)
