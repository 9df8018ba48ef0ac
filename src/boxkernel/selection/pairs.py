"""Costly distances and kernels, measured once for all the candidates that share them.

A machine is fitted to slices of the table as to a precomputed matrix. `Table.restore` then makes
it an ordinary model of the user's own metric, which predicts from raw items.
"""

import copy
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from boxkernel.estimators.base import KernelMachine
from boxkernel.estimators.parameters import check_parameters, kernel_of
from boxkernel.fitting.inputs import check_rows, check_weights
from boxkernel.kernels import RADIAL, Kernel
from boxkernel.kernels.scales import LEARNT_METRICS, with_metric_params
from boxkernel.kernels.table import tabulate
from boxkernel.runtime import memory
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.cores import own_cores
from boxkernel.selection.pipelines import Data, Prepared, machine_in, transformers

# With fewer features, a Euclidean distance is computed in less time than it is read from a table.
_MANY_FEATURES = 256
# The share of the memory that a table may take. A fit needs a slice of it, and room to work.
_COSTLY_SHARE, _EUCLIDEAN_SHARE = 0.35, 0.12


def kernel_in(machine: Any) -> Kernel | None:
    """None for another kind of estimator, and for parameters that its fit will refuse."""
    if not isinstance(machine, KernelMachine):
        return None
    try:
        check_parameters(machine)
        return kernel_of(machine)
    except ValueError:
        return None


def rows_for(machine: Any, X: Any) -> Rows:
    """X as the machine's kernel reads it. The machine is left as it was."""
    return check_rows(copy.copy(machine), X, kernel_of(machine), fitting=True)


@dataclass(frozen=True)
class Table:
    """The distances, or a callable kernel's values, between all pairs of some rows."""

    values: Floats
    metric_params: dict[str, Floats]

    @staticmethod
    def reader(machine: Any, X: Any) -> Any:
        """The machine that solves the same problem from the table's slice for the rows X."""
        role = "kernel" if callable(machine.kernel) else "metric"
        reader = copy.copy(machine).set_params(**{role: "precomputed"})
        reader._stands_for = rows_for(machine, X)
        return reader

    def restore(self, fitted: Any, machine: Any, X: Any) -> Any:
        """From a fitted reader, the model that `machine.fit(X, y)` would have made."""
        model = copy.copy(fitted).set_params(kernel=machine.kernel, metric=machine.metric)
        for name in ("n_features_in_", "_expansion", "_stands_for"):
            vars(model).pop(name, None)
        kernel = replace(kernel_of(model), sigma=fitted.sigma_, metric_params=self.metric_params)
        model._kernel = kernel
        model.support_vectors_ = check_rows(model, X, kernel, fitting=True)[model.support_]
        return model


@dataclass(frozen=True)
class Measured:
    """A fold's training rows, a table, and where the training and the test rows lie in it."""

    prepared: Prepared | None
    table: Table
    train: Indices
    test: Indices


@dataclass
class Pairs:
    """The tables of one search. A `key` stands for a metric and the steps that come before it."""

    data: Data
    n_jobs: int | None
    verbose: bool
    kept: dict[Hashable, tuple[Prepared, Table]] = field(default_factory=dict)

    @property
    def held(self) -> int:
        """The bytes of the tables that are kept."""
        return sum(table.values.nbytes for _, table in self.kept.values())

    def wanted(self, estimator: Any) -> bool:
        """Whether a table would save time, and would fit in the machine's memory limit."""
        machine = machine_in(estimator)[1]
        kernel = kernel_in(machine)
        if kernel is None or kernel.precomputed or getattr(machine, "rank", None):
            return False
        if kernel.metric in LEARNT_METRICS and getattr(machine, "class_weight", None):
            return False  # the metric then depends on more than the rows
        if kernel.built_in and not self._deep(estimator, kernel):
            return False
        share = _EUCLIDEAN_SHARE if kernel.built_in else _COSTLY_SHARE
        tables = 1 if self.shared(estimator) else 2
        return tables * 8 * len(self.data) ** 2 <= share * memory.budget(machine.memory_limit)

    def _deep(self, estimator: Any, kernel: Kernel) -> bool:
        """`spectrum` would repair a table, but knows that it can leave a built-in kernel be."""
        machine, X = machine_in(estimator)[1], self.data.X
        return (
            kernel.name in RADIAL
            and not transformers(estimator)
            and not sparse.issparse(X)
            and getattr(X, "ndim", 0) == 2
            and X.shape[1] >= _MANY_FEATURES
            and not getattr(machine, "spectrum", None)
        )

    @staticmethod
    def shared(estimator: Any) -> bool:
        """Whether the distance between two rows is the same in every fold."""
        learnt = kernel_of(machine_in(estimator)[1]).metric in LEARNT_METRICS
        return not (learnt or transformers(estimator))

    def whole(self, key: Hashable, estimator: Any) -> tuple[Prepared, Table]:
        """All the rows, and their table. It is kept for as long as there is room."""
        if key not in self.kept:
            allowed = _COSTLY_SHARE * memory.budget(machine_in(estimator)[1].memory_limit)
            if self.held + 8 * len(self.data) ** 2 > allowed:
                self.kept.clear()
            prepared = Prepared.of(clone(estimator), self.data)
            self.kept[key] = prepared, self._measure(prepared, np.arange(len(self.data)))
        return self.kept[key]

    def fold(self, key: Hashable, estimator: Any, train: Indices, test: Indices) -> Measured:
        """The table that serves one fold."""
        if self.shared(estimator):
            return Measured(None, self.whole(key, estimator)[1], train, test)
        prepared = Prepared.of(clone(estimator), self.data.part(estimator, train, train))
        others = prepared.transform(self.data.part(estimator, test, train).X)
        table = self._measure(prepared, np.concatenate([train, test]), others)
        return Measured(prepared, table, np.arange(len(train)), len(train) + np.arange(len(test)))

    def _measure(self, prepared: Prepared, numbers: Indices, others: Any = None) -> Table:
        """`numbers` are the caller's, for the training rows and then the `others`."""
        machine = copy.copy(machine_in(prepared.estimator)[1])
        kernel = replace(kernel_of(machine), sigma=None)
        X = check_rows(machine, prepared.X, kernel, fitting=True)
        weights = check_weights(prepared.params.get("sample_weight"), X.shape[0])
        kernel = with_metric_params(kernel, X, np.flatnonzero(weights), weights[weights > 0])
        if others is not None:
            parts = [X, check_rows(machine, others, kernel, fitting=False)]
            X = sparse.vstack(parts, format="csr") if sparse.issparse(X) else _join(parts)
        with own_cores():
            measure, points = kernel.bind(X, np.arange(len(numbers)), numbers)
            values = tabulate(measure, points, n_jobs=self.n_jobs, verbose=self.verbose)
        if not callable(kernel.name):
            np.sqrt(values, out=values)
        return Table(values, kernel.metric_params)


def _join(parts: list[Rows]) -> Rows:
    """Series can be of one length in one part, and so a matrix, but not in both."""
    if parts[0].shape[1:] == parts[1].shape[1:]:
        return np.concatenate(parts)
    return np.fromiter((item for part in parts for item in part), dtype=object)
