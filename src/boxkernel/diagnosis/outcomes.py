"""What the target shows about a column: whether it follows it, or can be read straight off it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from boxkernel.runtime.arrays import Floats, Indices

FEW_LEVELS = 12
_SIGNIFICANT = 3.5  # standard errors
_SAMPLE = 5000  # rows, for what the other columns explain
_ROWS_A_CLASS = 10  # with fewer, a column could match the classes by chance


@dataclass(frozen=True)
class Outcomes:
    """The target of each row, as a class's number or as an amount."""

    values: np.ndarray
    are_classes: bool

    @classmethod
    def of(cls, y: Any, rows: int) -> Self | None:
        """None if y is not one known value for each row. The estimator will refuse such a y."""
        y = np.asarray(y)
        if y.shape not in ((rows,), (rows, 1)) or pd.isna(y).any():
            return None
        codes, distinct = pd.factorize(y.ravel())
        if y.dtype.kind in "iuf" and len(distinct) > min(30, rows / 2):
            return cls(y.ravel().astype(float), False)
        return cls(codes, True)

    def follow(self, column: Floats, *, strongly: bool = False) -> bool:
        """Whether rows that are near in the column have like targets, beyond chance."""
        serial, linear = _trends(self._standardised(np.argsort(column, kind="stable")))
        chance = _SIGNIFICANT / len(column) ** 0.5
        return linear > max(0.3, chance) if strongly else max(serial, linear) > chance

    def follow_given(self, column: Floats, others: list[Floats]) -> bool:
        """As `follow`, also for what some other columns of numbers leave unexplained."""
        rows = np.argsort(column, kind="stable")[:: 1 + len(column) // _SAMPLE]
        y = self._standardised(rows) if self.are_classes else self.values[rows, None]
        X = np.column_stack([rows * 0, *(other[rows] for other in others[: len(rows) // 5]), y])
        X = pd.DataFrame(X.clip(-1e100, 1e100))
        X = ((X - X.mean()) / X.std(ddof=0)).fillna(0).to_numpy()
        X, y = X[:, : -y.shape[1]], X[:, -y.shape[1] :]
        left = y - X @ np.linalg.lstsq(X, y, rcond=None)[0]
        left = left / np.maximum(left.std(axis=0), 1e-6)
        return self.follow(column) or max(_trends(left)) * len(y) ** 0.5 > _SIGNIFICANT

    def differ_without_order(self, column: Floats) -> bool:
        """Whether the targets depend on the column's value, and not on which values are near it."""
        rows = np.flatnonzero(~np.isnan(column))
        places = np.unique(column[rows], return_inverse=True)[1]
        between, beside = neighbourhood(places, self._standardised(rows))
        return between > 0 and beside < between * min(0.5, 2 / np.sqrt(places.max() + 1))

    def ignore(self, values: Floats, rows: Indices) -> bool:
        """Whether there are rows enough to show that the targets do not depend on these values."""
        if len(rows) < 100:
            return False
        y, values = self._standardised(rows), values[:, : len(rows) // 10]
        basis = np.linalg.qr(values - values.mean(axis=0))[0]
        # By chance alone, each of these sums is chi-squared.
        explained, freedoms = np.sum((basis.T @ y) ** 2, axis=0), basis.shape[1]
        return bool(explained.max() <= freedoms + _SIGNIFICANT * np.sqrt(2 * freedoms))

    def _standardised(self, rows: Indices) -> Floats:
        """Some rows' ranks, or indicators of their commonest classes."""
        y = self.values[rows]
        commonest = np.argsort(-np.bincount(y))[:FEW_LEVELS] if self.are_classes else None
        y = (
            scipy.stats.rankdata(y)[:, None]
            if commonest is None
            else (y[:, None] == commonest).astype(float)
        )
        return (y - y.mean(axis=0)) / np.where(y.std(axis=0) > 0, y.std(axis=0), 1.0)

    def are_sorted_by(self, column: Floats) -> bool:
        """Whether the column could have numbered the rows after they were sorted by the target."""
        steps = np.diff(self.values[np.argsort(column, kind="stable")])
        if self.are_classes:
            return bool(np.count_nonzero(steps) <= min(2 * self.values.max() + 1, len(steps) / 3))
        if steps.min() < 0 < steps.max():
            return False
        # A law of nature moves smoothly, where sorted amounts move by fits and starts.
        gaps = np.diff(np.sort(column))
        slopes = steps[gaps > 0] / gaps[gaps > 0]
        return bool(np.abs(np.diff(slopes)).sum() >= 0.6 * np.abs(slopes).sum())

    def giveaways(self, matrix: Floats) -> list[int]:
        """The columns that equal the target, or have one value for each class."""
        if not self.are_classes:
            alike = np.flatnonzero(matrix[0] == self.values[0])
            return [int(j) for j in alike if np.array_equal(matrix[:, j], self.values)]
        firsts = matrix[np.unique(self.values, return_index=True)[1]]
        if len(firsts) < 2 or len(matrix) < _ROWS_A_CLASS * len(firsts):
            return []
        # The first rows rule out nearly every column, which saves a pass over a large table.
        alike = np.flatnonzero((matrix[:100] == firsts[self.values[:100]]).all(axis=0))
        distinct = (int(j) for j in alike if len(set(firsts[:, j])) == len(firsts))
        return [j for j in distinct if np.array_equal(matrix[:, j], firsts[self.values, j])]


def neighbourhood(places: Indices, columns: Floats) -> tuple[float, float]:
    """How much standardised columns differ by place, and how much of that neighbours share.

    Only the columns that differ beyond chance count.
    """
    roots = np.sqrt(np.bincount(places).clip(1))
    # By chance alone these are standard normal, and independent of each other.
    z = np.array([np.bincount(places, x) / roots for x in columns.T]).reshape(-1, len(roots))
    excess = np.sum(z**2, axis=1) - len(roots)
    differ = excess > 6 * np.sqrt(2 * len(roots))
    return excess[differ].sum(), np.sum(z[differ, 1:] * z[differ, :-1])


def _trends(y: Floats) -> tuple[float, float]:
    """The correlation of standardised targets with the next row's, and with a straight line."""
    serial = np.mean(y[1:] * y[:-1], axis=0)
    linear = np.linspace(-(3**0.5), 3**0.5, len(y)) @ y / len(y)
    return serial.max(), np.abs(linear).max()
