"""What every solver may ask of the kernel matrix K, where K[i, j] = k(row i, row j)."""

import copy
from abc import ABC, abstractmethod

import numpy as np

from boxkernel.runtime.arrays import Floats, Indices

ALL = slice(None)


class Gram(ABC):
    """The n by n kernel matrix of the training rows. An index of None stands for all rows."""

    size: int
    symmetric: bool
    #: The bytes of the memory limit that are left for the solver.
    spare: int

    @abstractmethod
    def block(self, rows: Indices, columns: Indices) -> Floats:
        """K[np.ix_(rows, columns)], as a new array."""

    @abstractmethod
    def columns(self, index: Indices, rows: slice = ALL, out: Floats | None = None) -> Floats:
        """K[rows, index].T: each column as a contiguous row, in `out` or a new array."""

    @abstractmethod
    def matmul(
        self, coef: Floats, columns: Indices | None = None, rows: Indices | None = None
    ) -> Floats:
        """K[np.ix_(rows, columns)] @ coef, for a vector or a matrix with a row for each column."""

    @abstractmethod
    def rmatmul(self, vector: Floats, columns: Indices | None = None) -> Floats:
        """K[:, columns].T @ vector"""

    @abstractmethod
    def subset(self, index: Indices) -> "Gram":
        """The Gram of some of the rows. It copies no kernel values."""

    def within(self, spare: int) -> "Gram":
        """The same matrix, for a solver that may use only that many bytes."""
        gram = copy.copy(self)
        gram.spare = spare
        return gram

    def diagonal(self) -> Floats:
        """k(row i, row i) for each row."""
        parts = np.array_split(np.arange(self.size), 1 + self.size // 128)
        return np.concatenate([self.block(part, part).diagonal() for part in parts])

    def for_reuse(self) -> "Gram":
        """The form that suits a solver that reads every entry many times."""
        return self

    def export(self, coef: Floats, support: Indices) -> tuple[Floats, Indices]:
        """Coefficients on some columns of this matrix, as coefficients on the kernel itself."""
        return coef, support
