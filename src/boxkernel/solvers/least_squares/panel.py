"""Columns of the design in a quarter of the memory, whose products take a quarter of the time.

Kernel columns are so alike that 16 bits would round away what tells them apart. So each column k
(times the root of the row weights) is split as k = Q c + r, where Q is an orthonormal basis for a
few columns drawn at random. The short c holds what is large and common, and stays in floating
point; the long r is small, and is rounded to 16-bit integers:

    k.k' = c.c' + r.r'

These are the exact products of slightly different columns, so they cannot be indefinite. They steer
the steps only. Estimates of the gradient come with a bound on their error, for the certificate.
"""

import math
from itertools import pairwise

import numpy as np
from scipy.linalg import qr

from boxkernel.gram import Gram
from boxkernel.gram.stored import pieces
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices, Rows, even_spans
from boxkernel.runtime.compiler import compiled
from boxkernel.runtime.cores import in_parallel
from boxkernel.solvers.least_squares.integers import add_products, empty_rows, round_rows

_RANK = 24
_BATCH = 32  # columns split at once
_CHUNK = 512  # rows in a product so small that BLAS does not copy it, which halves the time
_PIECE = 2**20  # entries of the long parts for one thread at a time, or more in a product
_ROUNDING = 1e-9  # added to each r.r, to part equal columns
_SINGLE = 1e-5  # the most that splitting in single precision moves a column, for its length
_LEAST_ROWS = 800  # on fewer, the split costs more than it saves


def capacity_within(rows: int, memory: float, entry: int) -> int:
    """The most columns that leave `entry` bytes for each product, or 0 if too few are worth it."""
    memory -= 8 * rows * (3 * _RANK + 8 * _BATCH)  # the basis, and scratch for four threads
    if rows < _LEAST_ROWS or memory <= 0:
        return 0
    column = bytes_for(rows) / rows
    capacity = int((math.sqrt(column**2 + 4 * entry * memory) - column) / (2 * entry))
    return min(capacity, rows) if capacity >= _LEAST_ROWS // 2 else 0


def bytes_for(rows: int) -> int:
    """The memory of a complete panel."""
    return rows * (2 * rows + 8 * _RANK + 96)


class Panel:
    """Holds up to `capacity` split columns. Once it is complete, threads may share it."""

    def __init__(self, gram: Gram, weights: Floats, centred: bool, capacity: int) -> None:
        self.gram, self.root, self.capacity = gram, np.sqrt(weights), capacity
        n = gram.size
        sample = gram.columns(np.random.default_rng(0).choice(n, _RANK - 1, replace=False))
        common = np.vstack([np.ones(n), sample]) * self.root
        basis = qr(common.T, mode="economic", check_finite=False)[0]
        self.basis: Rows = _chunks(_padded(basis.T)).copy()
        # The first direction is the constant, which is what an intercept takes out.
        self.first = int(centred)
        self.short, self.long = np.empty((capacity, _RANK)), empty_rows(capacity, n)
        #: For each slot, the value of 1 in its long part and the length of its column.
        self.steps, self.lengths = np.empty((2, capacity))
        #: The slot of each column and the column in each slot, or -1.
        self.slots, self.owners = np.full(n, -1), np.full(capacity, -1)
        #: Room to split a batch. Fresh memory for each would cost as much as the work.
        self.scratch: list[tuple[Floats, Floats, Floats]] = []

    @property
    def complete(self) -> bool:
        """Whether it holds every column."""
        return bool(self.slots.min() >= 0)

    def hold(self, index: Indices) -> None:
        """Split those of these columns that are not held, in place of others if it is full."""
        if not len(missing := index[self.slots[index] < 0]):
            return
        slots = np.flatnonzero(self.owners < 0)[: len(missing)]
        if len(slots) < len(missing):
            idle = np.flatnonzero((self.owners >= 0) & ~np.isin(self.owners, index))
            self.slots[self.owners[idle := idle[: len(missing) - len(slots)]]] = -1
            slots = np.r_[slots, idle]
        in_parallel(lambda p: self._split(missing[p], slots[p]), even_spans(len(slots), _BATCH))
        self.slots[missing], self.owners[slots] = slots, missing

    def products(self, index: Indices, out: Floats) -> None:
        """As `Design.products`, into the last rows `out` of the lower triangle."""
        self.hold(index)
        slots, known = self.slots[index], len(index) - len(out)
        steps, short = self.steps[slots], self.short[slots, self.first :]

        @np.errstate(all="ignore")  # the caller looks for overflow
        def multiply(strip: slice) -> None:
            first = max(strip.start, known)
            sums, lead = np.zeros((len(index) - first, len(slots[strip]))), first - strip.start
            add_products(self.long, slots[first:], self.long, slots[strip], lead, sums)
            sums *= steps[first:, None]
            sums *= steps[strip]
            np.einsum("ii->i", sums[: max(sums.shape[1] - lead, 0), lead:])[:] *= 1 + _ROUNDING
            blas.add_product(sums, short[first:], short[strip].T)
            out[first - known :, strip] = sums

        count = len(even_spans(len(index), max(2 * _PIECE // self.gram.size, 320)))
        in_parallel(multiply, _strips(len(index), len(out), count))

    @np.errstate(all="ignore")
    def correlations(self, residual: Floats, index: Indices) -> tuple[Floats, Floats]:
        """As `Design.correlations`, for columns that are held, and bounds on the errors."""
        u, slots = self.root * residual, self.slots[index]
        length = np.linalg.norm(u) or 1.0
        # Two rows of integers hold u to more digits than single precision does.
        digits, places, left = empty_rows(2, len(u)), np.empty(2), u / length
        for k in range(2):
            round_rows(left[None].astype(np.float32), np.array([k]), digits, places[k:])
            left -= places[k] * digits[k, : len(u)]

        def multiply(part: slice) -> Floats:
            sums = np.zeros((2, len(slots[part])))
            add_products(digits, np.arange(2), self.long, slots[part], len(slots), sums)
            return places @ sums

        long = np.concatenate(in_parallel(multiply, pieces(self.long, len(slots))))
        common = self.short[slots] @ self._project(_padded(u[None] / length))[0]
        steps = self.steps[slots]
        errors = 0.51 * np.abs(u).sum() * steps + _SINGLE * length * self.lengths[slots]
        return length * (common + steps * long), errors

    def _project(self, columns: Floats) -> Floats:
        return (_chunks(columns) @ self.basis.swapaxes(1, 2)).sum(axis=0)

    @np.errstate(all="ignore")
    def _split(self, index: Indices, slots: Indices) -> None:
        lengths, steps = np.empty((2, len(index)))
        try:
            room = self.scratch.pop()
        except IndexError:
            exact = np.zeros((_BATCH, len(self.root)))
            room = exact, _padded(exact), _padded(exact)
        exact, columns, common = (part[: len(index)] for part in room)
        _normalise(self.gram.columns(index, out=exact), self.root, columns, lengths)
        np.matmul(short := self._project(columns), self.basis, out=_chunks(common))
        np.subtract(columns, common, out=common)
        round_rows(common, slots, self.long, steps)
        self.short[slots], self.steps[slots] = short * lengths[:, None], steps * lengths
        self.lengths[slots] = lengths
        self.scratch.append(room)


def _strips(columns: int, rows: int, count: int) -> list[slice]:
    """Spans of columns with equal shares of the last `rows` of a lower triangle."""
    area = np.cumsum(np.minimum(rows, np.arange(columns, 0, -1)))
    edges = np.unique(np.searchsorted(area, np.linspace(0, area[-1], count + 1), side="right"))
    return [slice(*pair) for pair in pairwise(edges.tolist())]


def _padded(columns: Floats) -> Floats:
    """In single precision, with zeros up to a whole number of chunks."""
    padded = np.zeros((len(columns), -(-columns.shape[1] // _CHUNK) * _CHUNK), dtype=np.float32)
    padded[:, : columns.shape[1]] = columns
    return padded


def _chunks(padded: Floats) -> Floats:
    """A view as a stack of matrices, one for each chunk."""
    return padded.reshape(len(padded), -1, _CHUNK).swapaxes(0, 1)


@compiled
def _normalise(columns: Floats, root: Floats, out: Floats, lengths: Floats) -> None:
    """Weighted columns of length 1, with no value so small as to be slow in single precision."""
    for i in range(lengths.size):
        column, target, squares = columns[i], out[i], 1e-300
        for j in range(root.size):
            squares += (column[j] * root[j]) ** 2
        lengths[i] = np.sqrt(squares)
        factor = 1.0 / lengths[i]
        for j in range(root.size):
            value = column[j] * root[j] * factor
            target[j] = value if abs(value) > 1e-15 else 0.0
