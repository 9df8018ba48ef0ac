"""The rows as a solver sees them, and the way back to the caller's rows.

Zero weights are dropped, equal (row, target) pairs are merged, and the rest are put in a canonical
order. Weighted, repeated and shuffled data then pose the very same problem, and give the same model
to rounding, which no solver's tolerance could ensure.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boxkernel.kernels.duplicates import distinct_rows
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.messages import Message, Setting

NO_WEIGHT = Message(Setting("class_weight"), " and sample_weight leave every row with zero weight.")


@dataclass(frozen=True)
class TrainingSet:
    """`index`, `targets` and `weights` describe the merged rows; the rest, the caller's."""

    X: Rows
    y: NDArray
    #: For each of the caller's rows, its merged row (-1 if dropped) and its share of that weight.
    members: Indices
    shares: Floats
    #: For each merged row, one of the caller's rows that it stands for.
    index: Indices
    targets: NDArray
    weights: Floats

    @classmethod
    def of(
        cls, X: Rows, y: NDArray, weights: Floats, factors: Floats | None, *, merge: bool
    ) -> "TrainingSet":
        """Drop rows of no weight, and with `merge` join equal ones. `factors` are class weights."""
        kept = np.flatnonzero(weights if factors is None else weights * factors)
        if not len(kept):
            raise ValueError(NO_WEIGHT)
        if merge:
            first, groups = distinct_rows(X, kept, y[kept])
        else:
            first = np.argsort(y[kept], kind="stable") if y.ndim == 1 else np.arange(len(kept))
            groups = np.argsort(first)
        index, totals = kept[first], np.bincount(groups, weights[kept]).astype(float)
        members, shares = np.full(len(y), -1), np.zeros(len(y))
        members[kept], shares[kept] = groups, weights[kept] / totals[groups]
        # Class weights come last, so that sums of whole sample weights stay exact.
        merged = totals if factors is None else totals * factors[index]
        return cls(X, y, members, shares, index, y[index], merged)

    def spread(self, coef: Rows, support: Indices) -> tuple[Rows, Indices]:
        """Share coefficients on merged rows among the caller's rows, in proportion to weight."""
        column = np.full(len(self.index) + 1, -1)  # the last entry is for dropped rows
        column[support] = np.arange(len(support))
        rows = np.flatnonzero(column[self.members] >= 0)
        return coef[:, column[self.members[rows]]] * self.shares[rows], rows

    def collect(self, coef: Floats, rows: Indices) -> Floats:
        """The reverse of `spread`, for one machine: coefficients on all merged rows."""
        return np.bincount(self.members[rows] + 1, coef, len(self.index) + 1)[1:].astype(float)

    def part(self, rows: Indices) -> tuple[Indices, Floats]:
        """The merged rows that hold these rows of the caller's, and their weight in each."""
        weights = self.collect(self.shares[rows], rows) * self.weights
        return np.flatnonzero(weights), weights[weights > 0]
