"""Costly distances and kernels, measured once for all the candidates that share them."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from boxkernel.estimators.base import unfitted
from boxkernel.fitting.inputs import check_rows, check_weights
from boxkernel.kernels import Kernel
from boxkernel.kernels.scales import fit_metric
from boxkernel.kernels.table import Pairs, asymmetry, tabulate
from boxkernel.runtime.arrays import Indices, Rows
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.memory import Budget
from boxkernel.selection.pipelines import Data, Prepared, machine_in, settings_in, transformers

# With fewer features, a Euclidean distance is computed in less time than it is read from a table.
_MANY_FEATURES = 256
# The share of the memory that a table may take. A fit needs its own matrix, and room to work.
_COSTLY_SHARE, _EUCLIDEAN_SHARE = 0.35, 0.12


def kernel_in(estimator: Any) -> Kernel:
    """The kernel of a machine, alone or in a Pipeline, whose parameters have been checked."""
    settings = settings_in(estimator)
    assert settings is not None
    return settings.kernel


@dataclass(frozen=True)
class FoldPairs:
    """A table, and where a fold's rows lie in it. `prepared` is set if the table is the fold's."""

    prepared: Prepared | None
    pairs: Pairs
    train: Indices
    test: Indices


@dataclass
class PairCache:
    """The tables of one search. A `key` stands for a metric and the steps that come before it."""

    data: Data
    n_jobs: int | None
    verbose: bool
    kept: dict[Hashable, tuple[Prepared, Pairs]] = field(default_factory=dict)

    @property
    def held(self) -> int:
        """The bytes of the tables that are kept."""
        return sum(pairs.values.nbytes for _, pairs in self.kept.values())

    def wanted(self, estimator: Any) -> bool:
        """Whether a table would save time, and would fit in the machine's memory limit."""
        settings = settings_in(estimator)
        if settings is None or settings.rank or (kernel := settings.kernel).comparison.precomputed:
            return False
        if kernel.comparison.learnt and settings.class_weight:
            return False  # the metric then depends on more than the rows
        if kernel.comparison.euclidean and not self._has_many_features(estimator, kernel):
            return False
        share = _EUCLIDEAN_SHARE if kernel.comparison.euclidean else _COSTLY_SHARE
        tables = 1 if self.shared(estimator) else 2
        return tables * 8 * len(self.data) ** 2 <= share * Budget.of(settings.memory_limit).allowed

    def _has_many_features(self, estimator: Any, kernel: Kernel) -> bool:
        X = self.data.X
        plain = (
            not transformers(estimator) and not sparse.issparse(X) and getattr(X, "ndim", 0) == 2
        )
        return kernel.formula.radial and plain and X.shape[1] >= _MANY_FEATURES

    @staticmethod
    def shared(estimator: Any) -> bool:
        """Whether the distance between two rows is the same in every fold."""
        return not (kernel_in(estimator).comparison.learnt or transformers(estimator))

    def whole(self, key: Hashable, estimator: Any) -> tuple[Prepared, Pairs]:
        """All the rows, and their table. It is kept for as long as there is room."""
        if key not in self.kept:
            settings = settings_in(estimator)
            allowed = _COSTLY_SHARE * Budget.of(settings and settings.memory_limit).allowed
            if self.held + 8 * len(self.data) ** 2 > allowed:
                self.kept.clear()
            prepared = Prepared.of(clone(estimator), self.data)
            self.kept[key] = prepared, self._measure(prepared, np.arange(len(self.data)))
        return self.kept[key]

    def fold(self, key: Hashable, estimator: Any, train: Indices, test: Indices) -> FoldPairs:
        """The table that serves one fold."""
        if self.shared(estimator):
            return FoldPairs(None, self.whole(key, estimator)[1], train, test)
        prepared = Prepared.of(clone(estimator), self.data.part(estimator, train, train))
        others = prepared.transform(self.data.part(estimator, test, train).X)
        pairs = self._measure(prepared, np.concatenate([train, test]), others)
        return FoldPairs(prepared, pairs, np.arange(len(train)), len(train) + np.arange(len(test)))

    def _measure(self, prepared: Prepared, numbers: Indices, others: Any = None) -> Pairs:
        """Measure all pairs of the training rows and any `others`.

        `numbers` are their rows in X.
        """
        machine = unfitted(machine_in(prepared.estimator)[1])
        kernel, everyone = replace(kernel_in(machine), sigma=None), np.arange(len(numbers))
        X = check_rows(machine, prepared.X, kernel, fitting=True)
        weights = check_weights(prepared.params.get("sample_weight"), X.shape[0])
        kernel = fit_metric(kernel, X, np.flatnonzero(weights), weights[weights > 0])
        if others is not None:
            parts = [X, check_rows(machine, others, kernel, fitting=False)]
            X = sparse.vstack(parts, format="csr") if sparse.issparse(X) else _join(parts)
        with own_cores():
            measure, points = kernel.bind(X, everyone, numbers)
            values = tabulate(measure, points, n_jobs=self.n_jobs, verbose=self.verbose)
        return Pairs(values, everyone, kernel.metric_params, asymmetry(values))


def _join(parts: list[Rows]) -> Rows:
    """Join two parts. They become items if their series differ in length."""
    if parts[0].shape[1:] == parts[1].shape[1:]:
        return np.concatenate(parts)
    return np.fromiter((item for part in parts for item in part), dtype=object)
