"""From a typed table to the numbers that a machine takes, as learnt from training rows alone.

scikit-learn's imputer, encoder and column transformer keep private state that changes between
releases. This transformer keeps a few public arrays, which a model file can hold for good.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from boxkernel.diagnosis.outcomes import Outcomes
from boxkernel.features.effects import beside
from boxkernel.features.scaling import limits, medians, scaling
from boxkernel.features.words import TextMap, count_terms, leading_directions
from boxkernel.kernels.products import dense
from boxkernel.model.linear_map import within
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.table.schema import Schema, TypedTable

MISSING_CATEGORY = -2.0
_NO_LEVEL = {-2: "nan", -1: "other"}
_MOST_DENSE_INDICATORS = 1000
#: A text gives this many numbers, with this variance in all: as much as that many columns have.
_DIRECTIONS, _TEXT_VARIANCE = 64, 4.0
_MOST_TEXTS = 4000  # from which the directions are learnt


class Preparation(TransformerMixin, BaseEstimator):
    """Fills in missing numbers, scales the numbers, and gives each category an indicator.

    A missing number becomes its column's median. A column that had a typo in training is clipped a
    little beyond its other values. A time is clipped to the training period, since a local kernel
    knows nothing of a row that is far from all the others.

    "standard" scales numbers to mean 0 and variance 1, and "range" to [-1, 1]. Sparse rows are
    stretched alike but not shifted, which keeps them sparse and changes no distance. The indicators
    come after the numbers. A missing category has one too, and a category that training did not see
    has 0 in all. The numbers of texts come last.
    """

    def __init__(self, *, scale: str = "standard") -> None:
        self.scale = scale

    def fit(self, X: TypedTable, y: Any = None) -> Self:
        self.categorical_ = tuple(X.schema.categorical)
        self.skipped_ = tuple(j for j, feature in enumerate(X.schema.features) if feature.role)
        self.texts_ = tuple(_text_map(X, name, y) for name in X.texts)
        numbers, codes = self._split(X.features())
        self.fill_ = medians(numbers)
        self.limits_ = None if self.scale == "none" else self._limits(numbers, X.schema)
        numbers = within(_filled(numbers, self.fill_), self.limits_)
        self.offset_, self.scale_ = scaling(numbers, self.scale)
        self.seen_ = [np.unique(column) for column in codes.T]
        return self

    def transform(self, X: TypedTable) -> Rows:
        return beside(self._of_features(X.features()), [text.apply(X) for text in self.texts_])

    def _of_features(self, features: Rows) -> Rows:
        numbers, codes = self._split(features)
        numbers = within(_filled(numbers, self.fill_), self.limits_)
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
        """For each column of the output before those of the texts, the feature that it is of."""
        categorical = np.array(self.categorical_, dtype=int)
        return np.r_[
            self._numeric(len(self.fill_) + len(categorical) + len(self.skipped_)),
            categorical.repeat([len(seen) for seen in self.seen_]),
        ]

    def describe(self, schema: Schema) -> list[tuple[str, str]]:
        """For each column of the output, its column in the table and a suffix for its name."""
        codes = np.concatenate([np.zeros(len(self.fill_)), *self.seen_]).astype(int)
        described = []
        for source, code in zip(self.sources(), codes, strict=True):
            suffix, levels, _ = schema.features[source]
            if levels is not None:
                suffix += f"_{levels[code] if code >= 0 else _NO_LEVEL[code]}"
            described.append((schema.names[schema.origins[source]], suffix))
        return described + [
            (t.column, f"_{k}") for t in self.texts_ for k in range(t.coef.shape[1])
        ]

    def _limits(self, numbers: Rows, schema: Schema) -> Floats | None:
        found = limits(numbers)
        for j in np.flatnonzero(np.isin(self._numeric(len(schema.features)), schema.trends)):
            if found is None:
                found = np.full((2, numbers.shape[1]), [[-np.inf], [np.inf]])
            times = within(_filled(dense(numbers[:, [j]]), self.fill_[[j]]), found[:, [j]])
            found[:, j] = times.min(), times.max()
        return found

    def _numeric(self, features: int) -> Indices:
        return np.delete(
            np.arange(features), np.array(self.categorical_ + self.skipped_, dtype=int)
        )

    def _split(self, features: Rows) -> tuple[Rows, Floats]:
        """A copy of the numbers, and the codes of the categories."""
        if not self.categorical_ + self.skipped_:
            return features.astype(float, copy=True), np.empty((features.shape[0], 0))
        categorical = list(self.categorical_)
        numbers = features[:, self._numeric(features.shape[1])]
        return numbers, np.nan_to_num(dense(features[:, categorical]), nan=MISSING_CATEGORY)


def _text_map(table: TypedTable, name: str, y: Any) -> TextMap:
    """The text's leading directions. If y shows that the text says nothing, they are all 0."""
    rows = np.arange(len(table))[:: 1 + len(table) // _MOST_TEXTS]
    strings, places = table.texts[name].used(table.values(name)[rows])
    counts = count_terms(np.r_[strings, np.array([""], dtype=object)])
    found = leading_directions(name, counts, _DIRECTIONS)
    values = (found.terms.weigh(counts) @ found.coef)[places]
    variance = values.var(axis=0).sum()
    factor = np.sqrt(_TEXT_VARIANCE / variance) if variance > 1e-9 else 0.0
    outcomes = Outcomes.of(y, len(table))
    if outcomes and len(table.schema.names) > 1 and outcomes.ignore(values, rows):
        factor = 0.0
    return replace(found, coef=found.coef * np.float32(factor))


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
