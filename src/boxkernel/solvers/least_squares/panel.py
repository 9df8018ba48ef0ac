"""The products of the working set's columns, at twice the speed, through single precision.

Kernel columns are so alike that float32 would round away what tells them apart. So each column k
(times the root of the row weights) is split as k = Q c + r, where Q is an orthonormal basis for a
few columns drawn at random. The short c holds what is large and common, and stays in float64; the
long r is small, and is kept in float32:

    k.k' = c.c' + r.r'

The result steers the steps only. Gradients, and so the certificate, never pass through it.
"""

import math
from itertools import product

import numpy as np
from scipy.linalg import qr

from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices, even_spans, spans
from boxkernel.runtime.cores import in_parallel
from boxkernel.solvers.least_squares.design import Design

_RANK = 24
_BATCH = 80  # columns split at once
_STRIP = 700  # columns of a product for one thread at a time
_ROUNDING = 1e-6  # added to each r.r, so that rounding cannot make the products indefinite
_LEAST_ROWS = 800  # on fewer, the split costs more than it saves


class Panel:
    """Room for the split columns of `capacity` variables, in the order of the working set."""

    @classmethod
    def within(cls, design: Design, memory: float, entry: int) -> "Panel | None":
        """The largest that leaves `entry` bytes for each product, or None if none is worth it."""
        n = design.gram.size
        memory -= 8 * n * (3 * _RANK + 2 * _BATCH)
        if n < _LEAST_ROWS or design.normal is not None or memory <= 0:
            return None
        column = 4 * n
        capacity = int((math.sqrt(column**2 + 4 * entry * memory) - column) / (2 * entry))
        return cls(design, min(capacity, n)) if capacity >= _LEAST_ROWS // 2 else None

    def __init__(self, design: Design, capacity: int) -> None:
        self.gram, self.root, self.capacity = design.gram, np.sqrt(design.weights), capacity
        n = self.gram.size
        sample = self.gram.columns(np.random.default_rng(0).choice(n, _RANK - 1, replace=False))
        common = np.vstack([np.ones(n), sample]) * self.root
        self.basis = np.ascontiguousarray(qr(common.T, mode="economic", check_finite=False)[0].T)
        # The first direction is the constant, which is what an intercept takes out.
        self.first = int(design.centred)
        self.halves = even_spans(n, n)
        self.short = np.empty((capacity, _RANK))
        self.long = np.empty((capacity, n), dtype=np.float32)
        self.weighted = (self.root != 1).any()

    def keep(self, kept: Indices) -> None:
        """Move the columns at these positions to the front. None moves to the slot of another."""
        moved = np.flatnonzero(kept != np.arange(len(kept)))
        self.short[moved] = self.short[kept[moved]]
        for slot in moved:  # one at a time, which needs no copy in between
            self.long[slot] = self.long[kept[slot]]

    @np.errstate(all="ignore")
    def products(self, index: Indices, known: int) -> Floats:
        """As `Design.products`, for an index whose first `known` columns are held already."""
        size = len(index)
        new = [slice(known + p.start, known + p.stop) for p in even_spans(size - known, _BATCH)]
        in_parallel(lambda part: self._split(index[part], part), new)

        sums = np.empty((2, size - known, size), dtype=np.float32)

        @np.errstate(all="ignore")  # the caller looks for overflow
        def multiply(piece: tuple[slice, int]) -> None:
            strip, half = piece
            block = self.long[:size, self.halves[half]]
            np.matmul(block[known:], block[strip].T, out=sums[half, :, strip])

        in_parallel(multiply, list(product(spans(size, _STRIP), range(2))))
        total = sums.sum(axis=0, dtype=float)
        own = total[:, known:]
        own[:] = (own + own.T) / 2
        own[np.diag_indices(len(own))] *= 1 + _ROUNDING
        short = self.short[:size, self.first :]
        total += short[known:] @ short.T
        return total

    @np.errstate(all="ignore")
    def _split(self, index: Indices, slots: slice) -> None:
        columns = self.gram.columns(index)
        if self.weighted:
            columns *= self.root
        self.short[slots] = columns @ self.basis.T
        blas.add_product(columns, self.short[slots], self.basis, -1.0)
        self.long[slots] = columns
