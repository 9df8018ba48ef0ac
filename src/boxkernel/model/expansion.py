"""The Expansion: a sum of kernels around training rows, by which every machine scores.

    score_m(x) = sum_j coef[m, j] k(x, centre_j) + intercept[m]

Queries go through in strips, each against tiles of the centres, so that memory does not grow with
their number beyond the output.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from boxkernel.kernels import Kernel
from boxkernel.kernels.duplicates import distinct_rows
from boxkernel.kernels.measure import Points
from boxkernel.kernels.products import add_rows, dense
from boxkernel.kernels.tiles import Tiler
from boxkernel.model.scorer import Scorer, Terms
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.compiler import compiled
from boxkernel.runtime.cores import checkpoint, own_cores

_SMALL = 2**15  # kernel values: too few for BLAS to start threads
_FEW = 8  # rows: too few to fill the vector registers
_WIDTH = 384  # centres in a tile of sparse coefficients


def is_sparse(coef: Rows) -> bool:
    """Whether the machines use so few of the centres that their zeros are worth skipping."""
    used = coef.nnz if sparse.issparse(coef) else np.count_nonzero(coef)
    return coef.shape[0] > 8 and 8 * used < coef.shape[0] * coef.shape[1]


class Expansion(Scorer):
    """`centres` are the training rows numbered `numbers`; `coef` is machines by centres.

    `coef` may be a sparse matrix: one-against-one machines each use few of the centres.
    """

    def __init__(
        self, kernel: Kernel, centres: Rows, numbers: Indices, coef: Rows, intercept: Floats
    ) -> None:
        self.kernel, self.centres, self.numbers, self.coef = kernel, centres, numbers, coef
        index = np.arange(len(numbers))
        if len(index) and not kernel.comparison.precomputed and centres.ndim == 2:
            index, groups = distinct_rows(centres, index)
            ones = (np.ones(len(groups)), groups, np.arange(len(groups) + 1))
            coef = coef[:, index] if len(index) == len(groups) else coef @ sparse.csr_array(ones)
        measure, self.points = kernel.bind(centres, index, numbers[index])
        self.tiler, self.intercept, self.size = Tiler(kernel, measure), intercept, len(index)
        self.sparse = is_sparse(coef)
        self._merged: Rows = (
            sparse.csr_array(coef) if self.sparse else np.ascontiguousarray(dense(coef).T)
        )

    def scores(self, rows: Rows) -> Floats:
        return self.apply(rows, np.asarray)

    def terms(self, row: Rows, direction: Floats) -> Terms:
        coef = self.coef.T @ direction
        if not len(used := np.flatnonzero(coef)):
            return super().terms(row, direction)
        numbers = self.numbers[used].astype(np.intp)
        with own_cores():
            measure, centres = self.kernel.bind(self.centres, used, numbers)
            (values,) = Tiler(self.kernel, measure).block(
                measure.prepare(row, np.arange(1)), centres
            )
        return Terms(numbers, values, values * coef[used])

    def apply(self, X: Rows, then: Callable[[Floats], NDArray]) -> NDArray:
        """then(scores), where the scores (rows by machines) arrive a strip at a time."""
        rows, machines = X.shape[0], len(self.intercept)
        if rows * (self.size + machines) < _SMALL:
            return then(self._scores(X, slice(0, rows)))
        empty = then(np.empty((0, machines)))
        out = np.empty((rows, *empty.shape[1:]), dtype=empty.dtype)

        def strip(part: slice) -> None:
            out[part] = then(self._scores(X, part))

        widest = max(min(self.size, 512), min(self.tiler.measure.depth, 512), machines)
        with own_cores():
            self.tiler.each(strip, rows, max(self.tiler.entries // widest, 1))
        return out

    def _scores(self, X: Rows, part: slice) -> Floats:
        queries = self.tiler.measure.prepare(X, np.arange(part.start, part.stop))
        if self.sparse and (len(queries) <= _FEW or not self.tiler.kernel.comparison.euclidean):
            return (self._merged @ self.tiler.tile(queries, self.points).T).T + self.intercept
        if self.sparse:
            return self._sparse_scores(queries) + self.intercept
        return self.tiler.strip_matmul(queries, self.points, self._merged) + self.intercept

    @cached_property
    def _sparse_tiles(self) -> list[tuple[Points, Indices, Indices, Floats]]:
        tiles = []
        for part in spans(self.size, _WIDTH):
            coef = self._merged[:, part]
            starts, columns = coef.indptr.astype(np.intp), coef.indices.astype(np.intp)
            tiles.append((self.points[part], starts, columns, coef.data))
        return tiles

    def _sparse_scores(self, queries: Points) -> Floats:
        total = np.zeros((len(self.intercept), len(queries)))
        for centres, *coef in self._sparse_tiles:
            checkpoint()
            _add_sparse_product(total, *coef, self.tiler.tile(centres, queries))
        return total.T


@compiled
def _add_sparse_product(
    out: Floats, starts: Indices, columns: Indices, values: Floats, tile: Floats
) -> None:
    for i in range(len(out)):
        add_rows(
            out[i], tile, columns[starts[i] : starts[i + 1]], values[starts[i] : starts[i + 1]]
        )
