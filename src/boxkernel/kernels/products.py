"""Inner products and Euclidean distances of feature rows, as matrix products.

|x - y|^2 = |x|^2 + |y|^2 - 2 x.y cancels when both rows are far from the origin, so rows are first
centred on the median of each column. The median shrugs off outliers, and it turns standardised
one-hot columns back into mostly zeros. Whether the product is dense or sparse depends on those
centred values and not on the container they came in, so both containers give one answer.

Centring cannot help two rows that are far closer to each other than to the centre. Where the kernel
would feel their rounding, such pairs are measured again, by differences.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from boxkernel.kernels.measure import Measure, Picked, Points
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.compiler import compiled, inlined

#: Sparse rows with more columns than this are never made dense, even a tile at a time.
WIDE = 4096
#: Below this share of the rows' squared norms, a squared distance is that of equal rows.
ROUNDING = 4e-15
_SPARSE_SHARE = 0.15
_SAMPLE = 128
_FEW = 16
# The share of |x|^2 + |y|^2 below which a squared distance has fewer than twelve digits.
_CLOSE = 1e-4


@dataclass(frozen=True, slots=True)
class _Dense:
    values: Floats
    norms: Floats

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, which: slice | Indices) -> "_Dense":
        return _Dense(self.values[which], self.norms[which])


def with_columns(matrix: Rows, columns: list[int], values: Floats | float) -> Rows:
    """A copy of a dense or sparse matrix, with other values in some columns."""
    changed = matrix.tolil() if sparse.issparse(matrix) else matrix.copy()
    if columns:
        changed[:, columns] = values
    return changed.tocsr() if sparse.issparse(changed) else changed


def dense(rows: Rows) -> Floats:
    """Feature rows as a contiguous float64 array."""
    return np.ascontiguousarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=float)


def is_wide(X: Rows) -> bool:
    """Whether X is too wide and sparse to be made dense."""
    return sparse.issparse(X) and X.shape[1] > WIDE


def medians(X: Rows, index: Indices) -> Floats:
    """Each column's median, in an even sample of the rows X[index]."""
    sample, centre = X[index[:: 1 + len(index) // _SAMPLE]], np.zeros(X.shape[1])
    common: Indices | slice = slice(None)
    if is_wide(X):
        columns, counts = np.unique(sample.indices, return_counts=True)
        if not len(common := columns[2 * counts >= sample.shape[0]]):
            return centre
    centre[common] = np.sort(dense(sample[:, common]), axis=0)[sample.shape[0] // 2]
    return centre


def centred(rows: Rows, centre: Floats) -> sparse.csr_array:
    """Sparse rows less their `medians`, which about doubles their entries at most."""
    rows = sparse.csr_array(rows, dtype=float)
    if not len(common := np.flatnonzero(centre)):
        return rows
    starts = len(common) * np.arange((count := rows.shape[0]) + 1)
    entries = np.tile(centre[common], count), np.tile(common, count), starts
    return rows - sparse.csr_array(entries, shape=rows.shape)


class Products(Measure):
    """x.y, or |x - y|^2 if `distances`, in the form that suits the rows X[index]."""

    #: Whether close pairs are measured again.
    careful = False

    def __init__(self, X: Rows, index: Indices, *, distances: bool) -> None:
        self.distances = distances
        self.centre = medians(X, index) if distances and len(index) else np.zeros(X.shape[1])
        self.shifts = bool(self.centre.any())
        self.depth = X.shape[1]
        self.sparse = is_wide(X)
        if len(index) and 32 <= self.depth <= WIDE:
            sample = dense(X[index[:: 1 + len(index) // _SAMPLE]])
            self.sparse = bool(np.mean(sample != self.centre) < _SPARSE_SHARE)

    def prepare(self, X: Rows, index: Indices, numbers: Indices | None = None) -> Points:
        if not self.sparse:
            values = dense(X[index])
            values -= self.centre
            return _Dense(values, np.einsum("ij,ij->i", values, values))
        if sparse.issparse(X) and not self.shifts:
            rows = sparse.csr_array(_take(X, index), dtype=float)
        elif is_wide(X):
            rows = centred(_take(X, index), self.centre)
        else:
            parts = [
                _compress(dense(_take(X, index[part])) - self.centre)
                for part in spans(len(index), max(1, 2**20 // self.depth))
            ]
            rows = parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")
        rows.sort_indices()
        rows.indices, rows.indptr = rows.indices.astype(np.intp), rows.indptr.astype(np.intp)
        everyone = np.arange(len(index))
        with np.errstate(over="ignore"):
            squares = np.bincount(everyone.repeat(np.diff(rows.indptr)), rows.data**2, len(index))
        return Picked(rows, everyone, squares.astype(float))

    def norms(self, points: Points) -> Floats:
        """Each row's squared distance from the centre."""
        return points.notes[points.index] if self.sparse else points.norms

    def multiply(self, a: Points, b: Points, out: Floats) -> None:
        """The inner products of the centred rows."""
        if not self.sparse:
            # BLAS skips its packing for a few features laid out so. The copy also keeps NumPy
            # from its route for a matrix times its own transpose, which is slower on tiles.
            right = b.values.T
            copied = (self.depth <= _FEW and len(a) > _FEW) or a.values.shape == b.values.shape
            np.matmul(a.values, right.copy() if copied else right, out=out)
        elif self.depth > WIDE:
            (a.source[a.index] @ b.source[b.index].T).toarray(out=out)
        else:
            _sparse_products(*_parts(a), *_parts(b), self.depth, out)

    def fill(self, a: Points, b: Points, out: Floats) -> None:
        self.multiply(a, b, out)
        if self.distances:
            _to_distances(out, *(norms := (self.norms(a), self.norms(b))))
            if self.careful and self.sparse:
                _remeasure_sparse(out, *norms, *_parts(a), *_parts(b))
            elif self.careful:
                _remeasure(out, *norms, a.values, b.values)


def _take(X: Rows, index: Indices) -> Rows:
    """X[index]. For a single query, SciPy's indexing would take longer than the prediction."""
    return X if X.shape[0] == len(index) == 1 else X[index]


def _compress(values: Floats) -> sparse.csr_array:
    rows, columns = np.nonzero(values)
    starts = np.searchsorted(rows, np.arange(len(values) + 1))
    return sparse.csr_array((values[rows, columns], columns.copy(), starts), shape=values.shape)


def _parts(points: Picked) -> tuple[Indices, Indices, Floats, Indices]:
    return points.source.indptr, points.source.indices, points.source.data, points.index


@compiled
def _to_distances(products: Floats, a_norms: Floats, b_norms: Floats) -> None:
    for i in range(a_norms.size):
        row, norm = products[i], a_norms[i]
        for j in range(b_norms.size):
            norms = norm + b_norms[j]
            d2 = norms - 2.0 * row[j]
            row[j] = 0.0 if d2 < ROUNDING * norms else d2


@inlined
def _any_close(d2: Floats, norm: float, b_norms: Floats) -> bool:
    """Whether any distance is small enough to have lost digits. With no branch, it vectorises."""
    count = 0
    for j in range(b_norms.size):
        count += d2[j] < _CLOSE * (norm + b_norms[j])
    return count > 0


@compiled
def _remeasure(d2: Floats, a_norms: Floats, b_norms: Floats, a: Floats, b: Floats) -> None:
    for i in range(a_norms.size):
        if _any_close(d2[i], a_norms[i], b_norms):
            for j in range(b_norms.size):
                if d2[i, j] < _CLOSE * (a_norms[i] + b_norms[j]):
                    total = 0.0
                    for k in range(a.shape[1]):
                        total += (a[i, k] - b[j, k]) ** 2
                    d2[i, j] = total


@compiled
def _remeasure_sparse(d2: Floats, a_norms: Floats, b_norms: Floats, *parts: NDArray) -> None:
    """Walks through two rows at once, by their sorted columns."""
    a_starts, a_columns, a_values, a_rows, b_starts, b_columns, b_values, b_rows = parts
    for i in range(a_norms.size):
        for j in range(b_norms.size if _any_close(d2[i], a_norms[i], b_norms) else 0):
            if d2[i, j] < _CLOSE * (a_norms[i] + b_norms[j]):
                p, p_end = a_starts[a_rows[i]], a_starts[a_rows[i] + 1]
                q, q_end = b_starts[b_rows[j]], b_starts[b_rows[j] + 1]
                total = 0.0
                while p < p_end or q < q_end:
                    in_a = q == q_end or (p < p_end and a_columns[p] <= b_columns[q])
                    in_b = p == p_end or (q < q_end and b_columns[q] <= a_columns[p])
                    total += ((a_values[p] if in_a else 0.0) - (b_values[q] if in_b else 0.0)) ** 2
                    p, q = p + in_a, q + in_b
                d2[i, j] = total


@compiled
def add_rows(out: Floats, matrix: Floats, rows: Indices, weights: Floats) -> None:
    """out += weights @ matrix[rows, : out.size], four rows a pass to spare the stores."""
    whole = rows.size - rows.size % 4
    for k in range(0, whole, 4):
        r0, r1, r2, r3 = (
            matrix[rows[k]],
            matrix[rows[k + 1]],
            matrix[rows[k + 2]],
            matrix[rows[k + 3]],
        )
        w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(out.size):
            out[j] += w0 * r0[j] + w1 * r1[j] + w2 * r2[j] + w3 * r3[j]
    for k in range(whole, rows.size):
        r0, w0 = matrix[rows[k]], weights[k]
        for j in range(out.size):
            out[j] += w0 * r0[j]


@compiled
def _sparse_products(
    a_starts: Indices,
    a_columns: Indices,
    a_values: Floats,
    a_rows: Indices,
    b_starts: Indices,
    b_columns: Indices,
    b_values: Floats,
    b_rows: Indices,
    depth: int,
    out: Floats,
) -> None:
    """Lays strips of b out densely, so that each entry of a makes one vector operation."""
    width = 256
    strip = np.zeros((depth, width))
    for first in range(0, b_rows.size, width):
        rows = b_rows[first : first + width]
        for j in range(rows.size):
            for k in range(b_starts[rows[j]], b_starts[rows[j] + 1]):
                strip[b_columns[k], j] = b_values[k]
        for i in range(a_rows.size):
            start, end = a_starts[a_rows[i]], a_starts[a_rows[i] + 1]
            part = out[i][first : first + width]
            part[:] = 0.0
            add_rows(part, strip, a_columns[start:end], a_values[start:end])
        for j in range(rows.size):
            for k in range(b_starts[rows[j]], b_starts[rows[j] + 1]):
                strip[b_columns[k], j] = 0.0
