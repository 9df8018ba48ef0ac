"""The Expansion: a fitted model, and the one path by which every machine predicts.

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
from boxkernel.kernels.products import add_rows
from boxkernel.kernels.tiles import Tiler
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.compiler import compiled
from boxkernel.runtime.cores import checkpoint, own_cores

_SMALL = 2**15  # kernel values: too few for BLAS to start threads
_FEW = 8  # rows: too few to fill the vector registers
_WIDTH = 384  # centres in a tile of sparse coefficients


class Expansion:
    """`centres` are the training rows numbered `numbers`; `coef` is machines by centres."""

    def __init__(
        self, kernel: Kernel, centres: Rows, numbers: Indices, coef: Floats, intercept: Floats
    ) -> None:
        index = np.arange(len(numbers))
        if len(index) and not kernel.precomputed and centres.ndim == 2:
            index, groups = distinct_rows(centres, index)
            ones = (np.ones(len(groups)), groups, np.arange(len(groups) + 1))
            coef = coef[:, index] if len(index) == len(groups) else coef @ sparse.csr_array(ones)
        measure, self.points = kernel.bind(centres, index, numbers[index])
        self.tiler = Tiler(kernel, measure)
        self.coef, self.intercept = np.ascontiguousarray(coef.T), intercept
        # One-against-one machines each use few of the centres.
        self.sparse = kernel.built_in and len(coef) > 8 and 8 * np.count_nonzero(coef) < coef.size

    def apply(self, X: Rows, then: Callable[[Floats], NDArray]) -> NDArray:
        """then(scores), where the scores (rows by machines) arrive a strip at a time."""
        rows, machines = X.shape[0], len(self.intercept)
        if rows * (len(self.coef) + machines) < _SMALL:
            return then(self._scores(X, slice(0, rows)))
        empty = then(np.empty((0, machines)))
        out = np.empty((rows, *empty.shape[1:]), dtype=empty.dtype)

        def strip(part: slice) -> None:
            out[part] = then(self._scores(X, part))

        widest = max(
            min(len(self.coef), 512), min(self.tiler.measure.depth, 512), min(machines, 512)
        )
        with own_cores():
            self.tiler.each(strip, rows, self.tiler.entries // widest)
        return out

    def _scores(self, X: Rows, part: slice) -> Floats:
        queries = self.tiler.measure.prepare(X, np.arange(part.start, part.stop))
        if self.sparse and len(queries) <= _FEW:
            return (self._sparse_coef @ self.tiler.tile(queries, self.points).T).T + self.intercept
        if self.sparse:
            return self._sparse_scores(queries) + self.intercept
        return self.tiler.strip_matmul(queries, self.points, self.coef) + self.intercept

    @cached_property
    def _sparse_coef(self) -> sparse.csr_array:
        return sparse.csr_array(self.coef.T)

    @cached_property
    def _sparse_tiles(self) -> list[tuple[Points, Indices, Indices, Floats]]:
        tiles = []
        for part in spans(len(self.coef), _WIDTH):
            coef = self._sparse_coef[:, part]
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
