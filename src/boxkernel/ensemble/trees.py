"""Oblivious trees: a sum of step functions, each constant on the leaves of its own partition.

Every node at one depth of such a tree makes the same cut, so that d cuts give 2^d leaves, and a
row finds its leaf without a branch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boxkernel.gp.features import columns_of
from boxkernel.gp.serving import Basis
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.compiler import compiled, inlined

Ranks = NDArray[np.uint8]
Singles = NDArray[np.float32]
_STRIP = 512  # rows, whose leaves stay in the cache
_PROBES = 256
EDGES = 128  # on an axis


@dataclass(frozen=True, eq=False)
class Axes:
    """The axes that trees cut. Axis j gives the cell x in `columns[j]` the rank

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
class Trees:
    """Bit k of a row's leaf in tree g is whether its rank on `along[g, k]` exceeds `cuts[g, k]`."""

    axes: Axes
    along: Indices
    cuts: Ranks
    #: Trees by leaves by free scores.
    values: Singles
    #: The scores are the sum of the values times this matrix, plus the `offsets`.
    loadings: Floats
    offsets: Floats

    def scores(self, basis: Basis, rows: Rows, features: Floats) -> Floats:
        return self.scores_at(self.axes(rows))

    def scores_at(self, ranks: Ranks) -> Floats:
        total = np.zeros((ranks.shape[1], self.values.shape[2]))
        add_values(total, ranks, self.along, self.cuts, self.values)
        return total @ self.loadings + self.offsets

    def changes(
        self, basis: Basis, mix: Callable[[Floats], Floats], random: np.random.Generator
    ) -> tuple[Indices, Floats]:
        count, width = basis.rows.shape[0], len(self.axes.columns)
        own, others = (self.axes(basis.rows[random.integers(count, size=_PROBES)]) for _ in "ab")
        swapped = np.where(np.eye(width, dtype=bool)[..., None], others[:, None], own[:, None])
        before = self.scores_at(own)
        after = self.scores_at(swapped.reshape(width, -1)).reshape(width, _PROBES, -1)
        return self.axes.columns, ((after - before) * mix(before)).sum(axis=2)

    def check(self, basis: Basis, outputs: int) -> None:
        axes, (count, depth), width = self.axes, self.along.shape, len(self.axes.columns)
        agree = self.cuts.shape == (count, depth) and self.values.shape[:2] == (count, 2**depth)
        agree &= len(axes.edges) == width and axes.ranks.shape == (width, axes.edges.shape[1] + 2)
        if not (agree and axes.edges.size and self.along.min() >= 0 and self.along.max() < width):
            raise ValueError("the sizes of its trees and their axes do not agree")


def edges_between(values: Floats) -> Floats:
    """Edges between neighbouring values: at quantiles of the rows, and of the distinct values."""
    distinct = np.unique(values)
    # Values that differ only by rounding, as two sines may, are not set apart.
    lower = np.flatnonzero(np.diff(distinct) > 1e-12 * np.median(np.abs(np.r_[distinct, 0])))
    if len(lower) > EDGES:
        shares = np.linspace(0, 1, 3 * EDGES // 4)
        of_rows = np.searchsorted(distinct, np.quantile(values, shares, method="lower"))
        lower = np.intersect1d(lower, np.r_[of_rows, lower[:: 1 + 4 * len(lower) // EDGES]])
    # Not quite half way, where a new cell may well lie and rounding would decide its side.
    return 0.5001 * distinct[lower] + 0.4999 * distinct[lower + 1]


@compiled
def _ranked(values: Floats, edges: Floats, ranks: Ranks) -> Ranks:
    """A search without branches, whose steps for many rows overlap."""
    out = np.empty((values.shape[1], len(values)), np.uint8)
    cells, below = np.empty(_STRIP), np.empty(_STRIP, np.uintp)
    for start in range(0, len(values), _STRIP):
        count = min(len(values) - start, _STRIP)
        for j in range(values.shape[1]):
            own, left = edges[j], edges.shape[1]
            while left > 1 and own[left // 2] == np.inf:
                left //= 2
            for i in range(count):
                cells[i], below[i] = values[start + i, j], 0
            while left > 1:
                half = np.uintp(left // 2)
                for i in range(count):
                    below[i] += half * np.uintp(own[below[i] + half - np.uintp(1)] < cells[i])
                left -= left // 2
            for i in range(count):
                rank = np.uintp(1) + below[i] + np.uintp(own[below[i]] < cells[i])
                out[j, start + i] = ranks[j, np.uintp(0) if np.isnan(cells[i]) else rank]
    return out


@compiled
def add_values(total: Floats, ranks: Ranks, along: Indices, cuts: Ranks, values: Singles) -> None:
    """Add to each row of `total` the values of its leaves."""
    for start in range(0, len(total), _STRIP):
        part = total[start : start + _STRIP]
        leaves = np.empty(len(part), np.uint8)
        for g in range(len(along)):
            for i in range(len(leaves)):
                leaves[i] = 0
            for k in range(along.shape[1]):
                mark(leaves, ranks, along[g, k], start, cuts[g, k], k)
            for c in range(values.shape[2]):
                for i in range(len(leaves)):
                    part[i, c] += values[g, leaves[i], c]


@inlined
def mark(leaves: Ranks, ranks: Ranks, axis: int, start: int, cut: int, bit: int) -> None:
    """Set that bit for the rows above the cut. The first leaf is that of the row `start`."""
    value, level, j = np.uint8(1 << bit), np.uint8(cut), np.uintp(axis)
    for i in range(len(leaves)):
        leaves[i] |= value if ranks[j, np.uintp(start + i)] > level else np.uint8(0)
