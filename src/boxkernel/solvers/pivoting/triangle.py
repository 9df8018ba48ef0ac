"""Symmetric matrices that gain and lose variables in place. Only the lower triangle counts."""

import numpy as np

from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.compiler import compiled

_GROWTH = 1.6


class Triangle:
    """`matrix` is the top left corner of `store`, which has room to grow, up to `most` rows."""

    def __init__(self, most: int = 0) -> None:
        self.store, self.size, self.most = np.empty((0, 0)), 0, most

    @property
    def matrix(self) -> Floats:
        return self.store[: self.size, : self.size]

    def keep(self, kept: Indices) -> None:
        """Make variable kept[i] the i-th. The order must be that of `in_place`."""
        _move(self.store, kept)
        self.size = len(kept)

    def grow(self, size: int) -> Floats:
        """Add rows up to `size`, and return them to be filled."""
        known, self.size = self.size, size
        if size > len(self.store):
            room = max(size, min(int(_GROWTH * size), self.most)) | 1  # odd, to spread the cache
            old, self.store = self.store, np.zeros((room, room))
            self.store[:known, :known] = old[:known, :known]
        return self.matrix[known:]


def in_place(kept: Indices) -> Indices:
    """These positions, ordered so that as many as possible stay where they are."""
    order = np.arange(len(kept))
    order[np.delete(order, kept[kept < len(kept)])] = kept[kept >= len(kept)]
    return order


def times(lower: Floats, vector: Floats) -> Floats:
    """The symmetric matrix times a vector."""
    out = np.zeros(len(vector))
    blas.add_symmetric_vector(out, lower, vector)
    return out


@compiled
def read_rows(lower: Floats, rows: Indices, out: Floats) -> None:
    """Whole rows of the symmetric matrix."""
    for j in range(out.shape[1]):
        for k in range(rows.size):
            out[k, j] = lower[max(rows[k], j), min(rows[k], j)]


@compiled
def write_rows(lower: Floats, rows: Indices, values: Floats) -> None:
    """Set whole rows, and so their mirror images."""
    for j in range(values.shape[1]):
        for k in range(rows.size):
            lower[max(rows[k], j), min(rows[k], j)] = values[k, j]


@compiled
def _move(lower: Floats, kept: Indices) -> None:
    moved, count = np.empty_like(kept), 0
    for i in range(kept.size):
        if kept[i] == i:
            for k in range(count):
                lower[i, moved[k]] = lower[kept[moved[k]], i]
        else:
            for j in range(i + 1):
                lower[i, j] = lower[max(kept[i], kept[j]), min(kept[i], kept[j])]
            moved[count], count = i, count + 1
