"""The Gram that stores nothing, and computes each tile when it is needed."""

from dataclasses import dataclass, replace

import numpy as np

from boxkernel.gram.base import ALL, Gram
from boxkernel.gram.stored import STORED_SHARE, StoredGram
from boxkernel.kernels.measure import Points
from boxkernel.kernels.products import Products
from boxkernel.kernels.tiles import Tiler
from boxkernel.runtime.arrays import Floats, Indices

_DEEP = 48  # features, from which an entry costs more to compute than to mirror


@dataclass(eq=False)
class StreamedGram(Gram):
    """Memory is linear in the number of rows."""

    tiler: Tiler
    points: Points
    symmetric: bool
    spare: int

    def __post_init__(self) -> None:
        self.size = len(self.points)

    def _pick(self, index: Indices | None) -> Points:
        return self.points if index is None else self.points[index]

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return self.tiler.block(self.points[rows], self.points[columns])

    def columns(self, index: Indices, rows: slice = ALL, out: Floats | None = None) -> Floats:
        picked, along = self.points[index], self.points[rows]
        if self.symmetric:
            return self.tiler.block(picked, along, out)
        block = np.empty((len(picked), len(along))) if out is None else out

        def strip(part: slice) -> None:
            block[part] = self.tiler.tile(along, picked[part]).T

        self.tiler.each(strip, len(index), self.tiler.height(self.size))
        return block

    def matmul(
        self, coef: Floats, columns: Indices | None = None, rows: Indices | None = None
    ) -> Floats:
        if self.symmetric and columns is None and rows is None:
            return self.tiler.symmetric_matmul(self.points, coef)
        return self.tiler.matmul(self._pick(rows), self._pick(columns), coef)

    def rmatmul(self, vector: Floats, columns: Indices | None = None) -> Floats:
        if self.symmetric:
            return self.matmul(vector, rows=columns)
        picked = self._pick(columns)
        out = np.empty((len(picked), *vector.shape[1:]))

        def strip(part: slice) -> None:
            out[part] = self.tiler.tile(self.points, picked[part]).T @ vector

        self.tiler.each(strip, len(picked), self.tiler.height(self.size))
        return out

    def subset(self, index: Indices) -> "StreamedGram":
        return replace(self, points=self.points[index])

    def for_reuse(self) -> Gram:
        needed = 8 * self.size**2
        if needed > STORED_SHARE * self.spare:
            return self
        if self.symmetric and self.tiler.measure.depth >= _DEEP:
            transposed = self.tiler.symmetric_block(self.points)
        else:
            transposed = self.columns(np.arange(self.size))
        return StoredGram(transposed, symmetric=self.symmetric, spare=self.spare - needed)

    def diagonal(self) -> Floats:
        kernel, measure = self.tiler.kernel, self.tiler.measure
        if not isinstance(measure, Products):
            return super().diagonal()
        radial = kernel.formula.radial
        return kernel.finish(np.zeros(self.size) if radial else measure.norms(self.points).copy())
