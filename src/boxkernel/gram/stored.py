"""The Gram that holds the whole matrix."""

import numpy as np
from numpy.typing import NDArray

from boxkernel.gram.base import ALL, Gram
from boxkernel.kernels.measure import gather
from boxkernel.kernels.products import add_rows
from boxkernel.runtime.arrays import Floats, Indices, even_spans, spans
from boxkernel.runtime.compiler import compiled
from boxkernel.runtime.cores import in_parallel

#: The share of the memory that a stored matrix may take. The rest is for the solver.
STORED_SHARE = 0.6
# Entries for one thread at a time: enough to outweigh handing the work over.
_PIECE = 2**19
# A pass over most rows of a symmetric matrix this large waits on memory, so it reads one triangle.
_LARGE, _MOST = 1400, 0.7
_BANDS = 8


class StoredGram(Gram):
    """8 n^2 bytes. `transposed` is K.T, so that columns are contiguous; `index` picks a subset."""

    def __init__(
        self, transposed: Floats, *, symmetric: bool, spare: int, index: Indices | None = None
    ) -> None:
        self.transposed, self.symmetric, self.spare = transposed, symmetric, spare
        everyone = np.arange(len(transposed))
        self.index = everyone if index is None else index
        self.size, self.whole = len(self.index), np.array_equal(self.index, everyone)

    def _stored(self, index: Indices | None) -> Indices:
        return self.index if index is None else self.index[index]

    def _gather(self, first: Indices, second: Indices, out: Floats | None = None) -> Floats:
        block = np.empty((len(first), len(second))) if out is None else out
        in_parallel(
            lambda part: gather(self.transposed, first[part], second, block[part]),
            spans(len(first), max(_PIECE // 4 // max(len(second), 1), 1)),
        )
        return block

    def block(self, rows: Indices, columns: Indices) -> Floats:
        if self.symmetric:
            return self._gather(self.index[rows], self.index[columns])
        return np.ascontiguousarray(self._gather(self.index[columns], self.index[rows]).T)

    def columns(self, index: Indices, rows: slice = ALL, out: Floats | None = None) -> Floats:
        if self.whole and rows == ALL:
            return np.take(self.transposed, index, axis=0, out=out, mode="wrap")  # unbuffered
        return self._gather(self.index[index], self.index[rows], out)

    def matmul(
        self, coef: Floats, columns: Indices | None = None, rows: Indices | None = None
    ) -> Floats:
        return combine_rows(self.transposed, self._stored(columns), coef)[self._stored(rows)]

    def rmatmul(self, vector: Floats, columns: Indices | None = None) -> Floats:
        picked = self._stored(columns)
        padded = np.zeros((len(self.transposed), *vector.shape[1:]))
        padded[self.index] = vector
        if self.symmetric and vector.ndim == 1 and len(picked) > max(_MOST * len(padded), _LARGE):
            return _symmetric_product(self.transposed, padded)[picked]
        out = np.empty((len(picked), *vector.shape[1:]))

        def piece(part: slice) -> None:
            if vector.ndim > 1:
                out[part] = self.transposed[picked[part]] @ padded
            else:
                _row_products(self.transposed, picked[part], padded, out[part])

        in_parallel(piece, pieces(self.transposed, len(picked)))
        return out

    def subset(self, index: Indices) -> "StoredGram":
        return StoredGram(
            self.transposed, symmetric=self.symmetric, spare=self.spare, index=self.index[index]
        )

    def diagonal(self) -> Floats:
        return self.transposed[self.index, self.index]


def pieces(matrix: NDArray, count: int) -> list[slice]:
    """Spans of that many of its rows, each for one thread."""
    most = max(8 * _PIECE // matrix.itemsize // matrix.shape[1], 16)
    return even_spans(count, 2 * most) if count > most else spans(count, most)


def combine_rows(matrix: Floats, rows: Indices, coef: Floats) -> Floats:
    """matrix[rows].T @ coef"""
    shape = (matrix.shape[1], *coef.shape[1:])

    def partial_sum(part: slice) -> Floats:
        if coef.ndim > 1:
            return matrix[rows[part]].T @ coef[part]
        total = np.zeros(shape)
        add_rows(total, matrix, rows[part], np.ascontiguousarray(coef[part]))
        return total

    return sum(in_parallel(partial_sum, pieces(matrix, len(rows))), np.zeros(shape))


def _symmetric_product(matrix: Floats, vector: Floats) -> Floats:
    """matrix @ vector from the lower triangle, in bands of rows that are equal in area."""
    edges = (len(vector) * np.sqrt(np.linspace(0, 1, _BANDS + 1))).astype(int)
    sums = np.zeros((_BANDS, len(vector)))
    in_parallel(lambda k: _add_band(matrix, edges[k], edges[k + 1], vector, sums[k]), range(_BANDS))
    return sums.sum(axis=0)


@compiled
def _add_band(matrix: Floats, start: int, stop: int, vector: Floats, out: Floats) -> None:
    """Add what rows start:stop of the triangle and their mirror image give, four rows a pass."""
    for i in range(start, stop, 4):
        count, done = min(4, stop - i), 0
        if count == 4:
            a, b, c, d = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
            va, vb, vc, vd = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
            sa = sb = sc = sd = 0.0
            for j in range(i):
                sa += a[j] * vector[j]
                sb += b[j] * vector[j]
                sc += c[j] * vector[j]
                sd += d[j] * vector[j]
                out[j] += a[j] * va + b[j] * vb + c[j] * vc + d[j] * vd
            for k, total in enumerate((sa, sb, sc, sd)):
                out[i + k] += total
            done = i
        for k in range(i, i + count):
            out[k] += matrix[k, k] * vector[k]
            for j in range(done, k):
                out[k] += matrix[k, j] * vector[j]
                out[j] += matrix[k, j] * vector[k]


@compiled
def _row_products(matrix: Floats, rows: Indices, vector: Floats, out: Floats) -> None:
    """out = matrix[rows] @ vector, without copying the rows."""
    last = rows.size - 1
    for i in range(0, rows.size, 4):  # four at once keep the memory busy
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = matrix[rows[i]], matrix[rows[j]], matrix[rows[k]], matrix[rows[m]]
        sa = sb = sc = sd = 0.0
        for p in range(vector.size):
            sa += a[p] * vector[p]
            sb += b[p] * vector[p]
            sc += c[p] * vector[p]
            sd += d[p] * vector[p]
        out[i], out[j], out[k], out[m] = sa, sb, sc, sd
