"""Filling gaps, scaling and coding categories, learnt from training rows alone.

scikit-learn's imputer, encoder and column transformer keep private state that changes between
releases. This transformer keeps four public arrays, which a model file can hold for good.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler

SCALES = ("standard", "range", "none")
MISSING_CATEGORY = -2.0
_MOST_DENSE_INDICATORS = 1000


class Preparation(TransformerMixin, BaseEstimator):
    """Takes a matrix from `Schema.matrix`, whose columns `categorical` hold category codes.

    A missing number becomes its column's median. "standard" scales numbers to mean 0 and variance
    1, and "range" to [-1, 1]. Sparse rows are stretched alike but not shifted, which keeps them
    sparse and changes no distance. Each category, a gap among them, gets a column of 0 and 1
    after the numbers; a category that training did not see has 0 in all.
    """

    def __init__(self, *, scale: str = "standard", categorical: tuple[int, ...] = ()) -> None:
        self.scale = scale
        self.categorical = categorical

    def fit(self, X: Any, y: Any = None) -> Self:
        numbers, codes = self._split(X)
        self.fill_ = _medians(numbers)
        self.offset_, self.scale_ = _scaling(_filled(numbers, self.fill_), self.scale)
        self.seen_ = [np.unique(column) for column in codes.T]
        return self

    def transform(self, X: Any) -> Any:
        numbers, codes = self._split(X)
        numbers = _filled(numbers, self.fill_)
        with np.errstate(over="ignore"):
            if sparse.issparse(numbers):
                numbers.data /= self.scale_[numbers.indices]
            else:
                numbers -= self.offset_
                numbers /= self.scale_
        if not self.seen_:
            return numbers
        indicators = sparse.hstack(list(map(_indicators, codes.T, self.seen_)))
        if sparse.issparse(numbers) or indicators.shape[1] > _MOST_DENSE_INDICATORS:
            return sparse.hstack([sparse.csr_matrix(numbers), indicators], format="csr")
        return np.hstack([numbers, indicators.toarray()])

    def origins(self) -> np.ndarray:
        """For each column of the output, the column of the input that it comes from."""
        categorical = np.array(self.categorical, dtype=int)
        numeric = np.delete(np.arange(len(self.fill_) + len(categorical)), categorical)
        return np.r_[numeric, categorical.repeat([len(seen) for seen in self.seen_])]

    def _split(self, X: Any) -> tuple[Any, np.ndarray]:
        """A copy of the numeric columns, and the category codes."""
        if not self.categorical:
            return X.astype(float, copy=True), np.empty((X.shape[0], 0))
        categorical = list(self.categorical)
        codes = X[:, categorical].toarray() if sparse.issparse(X) else X[:, categorical]
        numbers = X[:, np.delete(np.arange(X.shape[1]), categorical)]
        return numbers, np.nan_to_num(codes, nan=MISSING_CATEGORY)


def usual_scale(X: Any) -> str:
    """The scaling that suits a matrix of numbers: "standard", unless it is wide and mostly zeros.

    Standardising stretches a column by its rarity, so among word counts or indicators the rarest
    would decide every distance. Such columns stay as they are if they share a unit.
    """
    n_rows, width = X.shape
    filled = np.count_nonzero(X.data if sparse.issparse(X) else X) / (n_rows * width)
    if width < 50 or filled > 0.3:
        return "standard"
    peaks = abs(sparse.csr_matrix(X)).nanmax(axis=0).toarray().ravel()
    peaks = peaks[peaks > 0]
    if not len(peaks) or peaks.max() <= 30 * np.median(peaks):
        return "none"
    return "range" if filled < 0.05 else "standard"


def _medians(numbers: Any) -> np.ndarray:
    """Of the known values in each column, or 0 where there are none."""
    medians = np.zeros(numbers.shape[1])
    if sparse.issparse(numbers):
        # Only a column that is at least half filled can have a median other than 0.
        numbers = numbers.tocsc()
        columns = np.flatnonzero(numbers.getnnz(axis=0) >= numbers.shape[0] / 2)
        numbers = numbers[:, columns].toarray()
    else:
        columns = np.arange(numbers.shape[1])
    for j, values in zip(columns, numbers.T, strict=True):
        known = values[~np.isnan(values)]
        medians[j] = np.median(known) if len(known) else 0.0
    return medians


def _filled(numbers: Any, fill: np.ndarray) -> Any:
    if sparse.issparse(numbers):
        gaps = np.isnan(numbers.data)
        numbers.data[gaps] = fill[numbers.indices[gaps]]
    else:
        np.copyto(numbers, fill, where=np.isnan(numbers))
    return numbers


def _scaling(numbers: Any, scale: str) -> tuple[np.ndarray, np.ndarray]:
    """What to subtract from each column, and what to divide it by."""
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}.")
    width, is_sparse = numbers.shape[1], sparse.issparse(numbers)
    if scale == "none" or width == 0:
        return np.zeros(width), np.ones(width)
    low, high = (
        end.toarray().ravel() if is_sparse else end for end in (numbers.min(0), numbers.max(0))
    )
    if max(-low.min(), high.max()) > 1e150:
        raise ValueError("A column holds numbers beyond 1e150, whose squares overflow.")
    if scale == "range":
        offset, divisor = (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)
    else:
        moments = StandardScaler(with_mean=False).fit(numbers)
        offset, divisor = moments.mean_, moments.scale_
    return np.zeros(width) if is_sparse else offset, divisor


def _indicators(codes: np.ndarray, seen: np.ndarray) -> sparse.csr_matrix:
    places = np.searchsorted(seen, codes).clip(max=len(seen) - 1)
    rows = np.flatnonzero(seen[places] == codes)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, places[rows])), (len(codes), len(seen)))
