"""Blocks of neighbouring rows, of equal size, made by halving along the direction of most spread.

The blocks are numbered from one end. Cut j lies between block j and block j + 1, and the cut that
halves the blocks from `first` up to `stop` is number (first + stop) // 2 - 1.
"""

import math
from dataclasses import dataclass

import numpy as np

from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.compiler import compiled
from boxkernel.runtime.cores import checkpoint

_SAMPLE = 512


@dataclass(frozen=True, eq=False)
class Cuts:
    """Hyperplanes between blocks. A point z lies above cut j if z @ normals[j] > levels[j]."""

    normals: Floats
    levels: Floats

    def blocks_of(self, points: Floats) -> Indices:
        """The block that each point falls in."""
        if not len(self.levels):
            return np.zeros(len(points), dtype=np.intp)
        return _descend(
            *(np.ascontiguousarray(a, float) for a in (points, self.normals, self.levels))
        )


@compiled
def _descend(points: Floats, normals: Floats, levels: Floats) -> Indices:
    blocks = np.empty(len(points), np.intp)
    for i in range(len(points)):
        first, stop = 0, len(levels) + 1
        while stop - first > 1:
            middle, along = (first + stop) // 2, 0.0
            for k in range(points.shape[1]):
                along += points[i, k] * normals[middle - 1, k]
            first, stop = (middle, stop) if along > levels[middle - 1] else (first, middle)
        blocks[i] = first
    return blocks


def by_block(blocks: Indices) -> list[tuple[int, Indices]]:
    """Each block that occurs, with its rows."""
    if len(blocks) and blocks.min() == blocks.max():
        return [(int(blocks[0]), np.arange(len(blocks)))]
    counts = np.bincount(blocks)
    # NumPy sorts the smaller types by radix.
    order = np.argsort(blocks.astype(np.min_scalar_type(len(counts))), kind="stable")
    ends = counts.cumsum()
    return [(k, order[ends[k] - counts[k] : ends[k]]) for k in np.flatnonzero(counts).tolist()]


def divide(points: Floats, count: int, random: np.random.Generator) -> tuple[Cuts, list[Indices]]:
    """The cuts for `count` blocks, and the points in each."""
    cuts = Cuts(np.zeros((count - 1, points.shape[1])), np.zeros(count - 1))

    def halve(rows: Indices, first: int, stop: int) -> list[Indices]:
        if stop - first == 1:
            return [rows]
        checkpoint()
        middle = (first + stop) // 2
        inside = points[rows]
        normal = _long_direction(inside[:: 1 + len(inside) // _SAMPLE], random)
        along = inside @ normal
        below = len(rows) * (middle - first) // (stop - first)
        order = np.argpartition(along, (below - 1, below))
        # A little above the middle, so that rounding does not decide the side of tied points.
        level = along[order[below - 1 : below + 1]].mean() + 1e-5 * np.abs(along).max()
        cuts.normals[middle - 1], cuts.levels[middle - 1] = normal, level
        del inside
        lower, upper = np.sort(rows[order[:below]]), np.sort(rows[order[below:]])
        return halve(lower, first, middle) + halve(upper, middle, stop)

    return cuts, halve(np.arange(len(points)), 0, count)


def with_borders(points: Floats, cuts: Cuts, share: float) -> list[Indices]:
    """For each block: its own points, and that `share` more from those just across its cuts."""

    def halve(rows: Indices, squares: Floats, first: int, stop: int) -> list[Indices]:
        """`squares` are the rows' squared distances from these blocks, and 0 for those inside."""
        most = math.ceil((1 + share) * np.count_nonzero(squares == 0))
        if most < len(rows):
            nearest = np.sort(np.argpartition(squares, most)[:most])
            rows, squares = rows[nearest], squares[nearest]
        if stop - first == 1:
            return [rows]
        checkpoint()
        middle = (first + stop) // 2
        above = (
            points[rows] @ cuts.normals[middle - 1].astype(points.dtype) - cuts.levels[middle - 1]
        )
        lower = halve(rows, squares + np.maximum(above, 0) ** 2, first, middle)
        return lower + halve(rows, squares + np.minimum(above, 0) ** 2, middle, stop)

    return halve(np.arange(len(points)), np.zeros(len(points)), 0, len(cuts.levels) + 1)


def _long_direction(sample: Floats, random: np.random.Generator) -> Floats:
    """One step of the power method from a random row, so that no two divisions share borders."""
    centred = sample - sample.mean(axis=0)
    direction = centred.T @ (centred @ centred[random.integers(len(centred))])
    return direction / (np.linalg.norm(direction) or 1.0)
