"""From a typed table to the numbers that a machine takes, as learnt from training rows alone.

scikit-learn's imputer, encoder and column transformer keep private state that changes between
releases. This transformer keeps a few public arrays, which a model file can hold for good.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.table.scaling import medians, scaling
from boxkernel.table.schema import Schema, TypedTable

MISSING_CATEGORY = -2.0
_MOST_DENSE_INDICATORS = 1000


class Preparation(TransformerMixin, BaseEstimator):
    """Fills in missing numbers, scales the numbers, and gives each category an indicator.

    A missing number becomes its column's median. "standard" scales numbers to mean 0 and variance
    1, and "range" to [-1, 1]. Sparse rows are stretched alike but not shifted, which keeps them
    sparse and changes no distance. The indicators come after the numbers. A missing category has
    one too, and a category that training did not see has 0 in all.
    """

    def __init__(self, *, scale: str = "standard") -> None:
        self.scale = scale

    def fit(self, X: TypedTable, y: Any = None) -> Self:
        self.categorical_ = tuple(X.schema.categorical)
        numbers, codes = self._split(X.features())
        self.fill_ = medians(numbers)
        self.offset_, self.scale_ = scaling(_filled(numbers, self.fill_), self.scale)
        self.seen_ = [np.unique(column) for column in codes.T]
        return self

    def transform(self, X: TypedTable) -> Rows:
        numbers, codes = self._split(X.features())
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

    def sources(self) -> Indices:
        """For each column of the output, the feature that it comes from."""
        categorical = np.array(self.categorical_, dtype=int)
        numeric = np.delete(np.arange(len(self.fill_) + len(categorical)), categorical)
        return np.r_[numeric, categorical.repeat([len(seen) for seen in self.seen_])]

    def describe(self, schema: Schema) -> list[tuple[str, str]]:
        """For each column of the output, its column in the table and a suffix for its name."""
        codes = np.concatenate([np.zeros(len(self.fill_)), *self.seen_]).astype(int)
        described = []
        for source, code in zip(self.sources(), codes, strict=True):
            suffix, levels = schema.features[source]
            if levels is not None:
                suffix += f"_{levels[code] if code >= 0 else 'nan'}"
            described.append((schema.names[schema.origins[source]], suffix))
        return described

    def _split(self, features: Rows) -> tuple[Rows, Floats]:
        """A copy of the numbers, and the codes of the categories."""
        if not self.categorical_:
            return features.astype(float, copy=True), np.empty((features.shape[0], 0))
        categorical = list(self.categorical_)
        numbers = features[:, np.delete(np.arange(features.shape[1]), categorical)]
        return numbers, np.nan_to_num(dense(features[:, categorical]), nan=MISSING_CATEGORY)


def _filled(numbers: Rows, fill: Floats) -> Rows:
    if sparse.issparse(numbers):
        missing = np.isnan(numbers.data)
        numbers.data[missing] = fill[numbers.indices[missing]]
    else:
        np.copyto(numbers, fill, where=np.isnan(numbers))
    return numbers


def _indicators(codes: Floats, seen: Floats) -> sparse.csr_matrix:
    places = np.searchsorted(seen, codes).clip(max=len(seen) - 1)
    rows = np.flatnonzero(seen[places] == codes)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, places[rows])), (len(codes), len(seen)))
