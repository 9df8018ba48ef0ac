"""The Gram of a problem with several variables for each row, as in support vector regression."""

import numpy as np

from boxkernel.gram.base import ALL, Gram
from boxkernel.runtime.arrays import Floats, Indices


class RepeatedGram(Gram):
    """source[np.ix_(index, index)], where `index` repeats rows. No product computes one twice."""

    def __init__(self, source: Gram, index: Indices) -> None:
        self.source, self.index = source, index
        self.size, self.symmetric, self.spare = len(index), source.symmetric, source.spare

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return self.source.block(self.index[rows], self.index[columns])

    def columns(self, index: Indices, rows: slice = ALL, out: Floats | None = None) -> Floats:
        return np.take(self.source.columns(self.index[index]), self.index[rows], axis=1, out=out)

    def matmul(
        self, coef: Floats, columns: Indices | None = None, rows: Indices | None = None
    ) -> Floats:
        distinct, places = np.unique(self._rows(columns), return_inverse=True)
        summed = np.zeros((len(distinct), *coef.shape[1:]))
        np.add.at(summed, places, coef)
        if rows is None:
            return self.source.matmul(summed, distinct)[self.index]
        wanted, places = np.unique(self.index[rows], return_inverse=True)
        return self.source.matmul(summed, distinct, wanted)[places]

    def rmatmul(self, vector: Floats, columns: Indices | None = None) -> Floats:
        summed = np.zeros((self.source.size, *vector.shape[1:]))
        np.add.at(summed, self.index, vector)
        return self.source.rmatmul(summed, self._rows(columns))

    def subset(self, index: Indices) -> Gram:
        distinct, places = np.unique(self.index[index], return_inverse=True)
        return RepeatedGram(self.source.subset(distinct), places)

    def within(self, spare: int) -> Gram:
        return RepeatedGram(self.source.within(spare), self.index)

    def diagonal(self) -> Floats:
        return self.source.diagonal()[self.index]

    def _rows(self, index: Indices | None) -> Indices:
        return self.index if index is None else self.index[index]
