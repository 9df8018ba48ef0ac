"""An estimator as a machine, and the steps of a Pipeline that come before it, if there are any."""

import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from boxkernel.estimators.access import settings_of
from boxkernel.fitting.settings import Settings
from boxkernel.kernels.measure import Lookup, Picked
from boxkernel.runtime.arrays import Floats, Indices


def last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of the last step's parameters, and that step, in any kind of Pipeline."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, last = estimator.steps[-1]
    prefix, machine = last_step(last)
    return f"{name}__{prefix}", machine


def machine_in(estimator: Any) -> tuple[str, Any]:
    """As `last_step`, but a subclass of Pipeline stays whole, since it may fit in another way."""
    step = estimator
    while type(step) is Pipeline:
        step = step.steps[-1][1]
    return ("", estimator) if isinstance(step, Pipeline) else last_step(estimator)


def settings_in(estimator: Any) -> Settings | None:
    """The settings of `machine_in(estimator)`, or None if that is not a valid machine of ours."""
    return settings_of(machine_in(estimator)[1])


def with_machine(estimator: Any, machine: Any) -> Any:
    """The estimator with `machine` in place of `machine_in(estimator)`."""
    return _with_last(estimator, machine) if machine_in(estimator)[0] else machine


def _with_last(estimator: Any, step: Any) -> Any:
    if not isinstance(estimator, Pipeline):
        return step
    name, last = estimator.steps[-1]
    estimator = copy.copy(estimator)
    estimator.steps = [*estimator.steps[:-1], (name, _with_last(last, step))]
    return estimator


def transformers(estimator: Any) -> list[Any]:
    """The steps that X goes through on its way to the machine."""
    if not machine_in(estimator)[0]:
        return []
    *front, last = (step for _, step in estimator.steps)
    return [step for step in front if step not in (None, "passthrough")] + transformers(last)


def transformed(X: Any, steps: list[Any]) -> Any:
    """X after each of these fitted steps."""
    for step in steps:
        X = step.transform(X)
    return X


def count_rows(rows: Any) -> int:
    """The number of rows of an array, a sparse matrix, a frame or a sequence."""
    return rows.shape[0] if hasattr(rows, "shape") else len(rows)


def names_folds(name: str) -> bool:
    return name.rpartition("__")[2] == "folds"


def _within(folds: Any, rows: Indices, total: int) -> Any:
    """Calibration folds, restricted to `rows` and renumbered by position in `rows`."""
    places = np.full(total, -1)
    places[rows] = np.arange(len(rows))
    cut = [tuple(places[part][places[part] >= 0] for part in fold) for fold in folds or ()]
    return [fold for fold in cut if all(map(len, fold))] or None


@dataclass(frozen=True)
class Data:
    """The arguments of a fit. `params` are those that go to one step, such as `step__name`."""

    X: Any
    y: Any
    weights: Floats | None
    params: dict[str, Any]
    #: Under metadata routing, the arguments that each scorer has asked for.
    score_params: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return count_rows(self.X)

    def part(self, estimator: Any, rows: Indices, train: Indices) -> "Data":
        """Some rows, as an estimator that is fitted on the rows `train` takes them."""

        def take(value: Any) -> Any:
            by_row = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
            return (
                _safe_indexing(value, rows) if by_row and count_rows(value) == len(self) else value
            )

        if get_tags(estimator).input_tags.pairwise:
            matrix = self.X.toarray() if sparse.issparse(self.X) else np.asarray(self.X)
            if matrix.shape != (len(self), len(self)):
                raise ValueError(
                    "A precomputed training matrix must be square, of shape "
                    f"{(len(self), len(self))}, got {matrix.shape}."
                )
            # Unlike matrix[np.ix_(rows, train)], this releases the GIL.
            X = Lookup().block(Picked(matrix, rows), Picked(matrix, train))
        else:
            X = _safe_indexing(self.X, rows)
        params = {
            name: _within(value, rows, len(self)) if names_folds(name) else take(value)
            for name, value in self.params.items()
        }
        scoring = {
            k: {n: take(v) for n, v in each.items()} for k, each in self.score_params.items()
        }
        return Data(X, take(self.y), take(self.weights), params, scoring)


class _Tap(BaseEstimator):
    """Stands in for a Pipeline's last step, and keeps what that would have been fitted on."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        self.given_ = X, y, params
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.step)


@dataclass(frozen=True)
class Prepared:
    """An estimator with its earlier steps fitted, and the training rows as they leave those."""

    estimator: Any
    X: Any
    y: Any
    #: The further arguments of the machine's `fit`.
    params: dict[str, Any]

    @classmethod
    def of(cls, estimator: Any, data: Data) -> "Prepared":
        """Fit the steps before `machine_in(estimator)`, in place or as copies."""
        prefix, machine = last_step(estimator)
        if machine is machine_in(estimator)[1]:
            return cls.for_last_step(estimator, data)
        weights = {} if data.weights is None else {f"{prefix}sample_weight": data.weights}
        return cls(estimator, data.X, data.y, weights | data.params)

    @classmethod
    def for_last_step(cls, estimator: Any, data: Data) -> "Prepared":
        """Fit the steps before `last_step(estimator)`. A sampler among them may change the rows."""
        tap = _Tap(machine := last_step(estimator)[1])
        fitted = _with_last(estimator, tap).fit(data.X, data.y, **data.params)
        X, y, params = tap.given_
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        return cls(_with_last(fitted, machine), X, y, weights | params)

    def transform(self, X: Any) -> Any:
        """Other rows, as they reach the machine."""
        return transformed(X, transformers(self.estimator))
