"""The kernel matrix as the design matrix of a weighted least squares problem."""

from dataclasses import dataclass

import numpy as np

from boxkernel.gram import Gram
from boxkernel.kernels.measure import gather, mirror
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices, spans
from boxkernel.runtime.cores import checkpoint, in_parallel
from boxkernel.solvers.least_squares.panel import Panel

_CHUNK = 384  # rows of K in one product
_SHARES = 4  # partial sums: a fixed number, so that rounding does not depend on the cores


@dataclass(frozen=True)
class Design:
    """K and the row weights W. `centred` takes an unpenalised intercept out of the problem."""

    gram: Gram
    weights: Floats
    centred: bool = False
    #: All of K.T W K, where several machines make it worth computing once.
    normal: Floats | None = None
    #: All of its columns, split, where several machines or fits make that worth doing once.
    panel: Panel | None = None
    #: The share of the Gram's spare memory that one machine may use.
    share: float = 1.0
    #: Whether there is room for each machine to keep its products until its next fit.
    roomy: bool = False
    #: Whether it has one machine, whose products cost nothing to keep in case of a next fit.
    lone: bool = False

    def centre(self, vector: Floats) -> Floats:
        """What is left of a vector after the intercept, if there is one."""
        return vector - np.average(vector, weights=self.weights) if self.centred else vector

    def fitted(self, coef: Floats, index: Indices) -> Floats:
        """K[:, index] @ coef"""
        used = coef != 0
        if not used.any():
            return np.zeros(len(self.weights))
        return self.centre(self.gram.matmul(coef[used], index[used]))

    def correlations(self, residual: Floats, index: Indices | None = None) -> Floats:
        """K[:, index].T W residual: the direction of steepest descent."""
        return self.gram.rmatmul(self.weights * residual, index)

    def products(self, index: Indices, known: int) -> Floats:
        """Rows `known:` of K[:, index].T W K[:, index]."""
        if self.normal is not None:
            out = np.empty((len(index) - known, len(index)))
            gather(self.normal, index[known:], index, out)
            return out
        root = np.sqrt(self.weights)
        room = self.share * self.gram.spare / max(len(index), 1)
        chunks = spans(self.gram.size, int(np.clip(room / 256, 32, _CHUNK)))
        means = self.correlations(np.ones_like(root), index) if self.centred else None

        def partial_sum(share: list[slice]) -> Floats:
            total = np.zeros((len(index) - known, len(index)))
            for rows in share:
                checkpoint()
                block = self.gram.columns(index, rows)
                if means is not None:
                    block -= means[:, None] / self.weights.sum()
                if (root[rows] != 1).any():
                    block *= root[rows]
                blas.add_product(total[:, :known], block[known:], block[:known].T)
                blas.add_square(total[:, known:], block[known:])
            return total

        count = min(len(chunks), _SHARES if len(index) - known < min(room / 256, 1000) else 2)
        total, *others = in_parallel(partial_sum, [chunks[k::count] for k in range(count)])
        for other in others:
            total += other
        mirror(total, known)
        return total
