"""An estimator as a machine, and the steps of a Pipeline that come before it, if there are any."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from boxkernel.kernels.measure import Lookup, Picked
from boxkernel.runtime.arrays import Floats, Indices


def machine_in(estimator: Any) -> tuple[str, Any]:
    """The prefix of the last step's parameters, and that step."""
    # A subclass may fit its steps in another way, so it is left whole.
    if type(estimator) is not Pipeline:
        return "", estimator
    name, last = estimator.steps[-1]
    prefix, machine = machine_in(last)
    return f"{name}__{prefix}", machine


def with_machine(estimator: Any, machine: Any) -> Any:
    """The same steps before another machine."""
    if type(estimator) is not Pipeline:
        return machine
    name, last = estimator.steps[-1]
    estimator = copy.copy(estimator)
    estimator.steps = [*estimator.steps[:-1], (name, with_machine(last, machine))]
    return estimator


def transformers(estimator: Any) -> list[Any]:
    """The steps that X goes through on its way to the machine."""
    if type(estimator) is not Pipeline:
        return []
    *front, last = (step for _, step in estimator.steps)
    return [step for step in front if step not in (None, "passthrough")] + transformers(last)


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The transformers and the machine inside any nesting of fitted searches and Pipelines."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return [], model
    steps, machine = unwrap(model[-1])
    return [step for _, step in model.steps[:-1] if hasattr(step, "transform")] + steps, machine


def submatrix(matrix: Floats, rows: Indices, columns: Indices) -> Floats:
    """matrix[np.ix_(rows, columns)], for the most part without the GIL."""
    return Lookup().block(Picked(matrix, rows), Picked(matrix, columns))


def _count(rows: Any) -> int:
    return rows.shape[0] if hasattr(rows, "shape") else len(rows)


def _names_folds(name: str) -> bool:
    return name.rpartition("__")[2] == "folds"


def _within(folds: Any, rows: Indices, total: int) -> Any:
    """Folds for calibration, cut down to some rows and numbered as those are."""
    places = np.full(total, -1)
    places[rows] = np.arange(len(rows))
    return folds and [tuple(places[part][places[part] >= 0] for part in fold) for fold in folds]


@dataclass(frozen=True)
class Data:
    """The arguments of a fit. `params` are those that go to one step, such as `step__name`."""

    X: Any
    y: Any
    weights: Floats | None
    params: dict[str, Any]

    def __len__(self) -> int:
        return _count(self.X)

    def part(self, estimator: Any, rows: Indices, train: Indices) -> "Data":
        """Some rows, as an estimator that is fitted on the rows `train` takes them."""

        def take(value: Any) -> Any:
            by_row = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
            return _safe_indexing(value, rows) if by_row and _count(value) == len(self) else value

        if get_tags(estimator).input_tags.pairwise:
            matrix = self.X.toarray() if sparse.issparse(self.X) else np.asarray(self.X)
            if matrix.shape != (len(self), len(self)):
                raise ValueError(
                    "A precomputed training matrix must be square, of shape "
                    f"{(len(self), len(self))}, got {matrix.shape}."
                )
            X = submatrix(matrix, rows, train)
        else:
            X = _safe_indexing(self.X, rows)
        params = {
            name: _within(value, rows, len(self)) if _names_folds(name) else take(value)
            for name, value in self.params.items()
        }
        return Data(X, take(self.y), take(self.weights), params)


@dataclass(frozen=True)
class Prepared:
    """A fitted front, and the training rows as they reach the machine behind it."""

    estimator: Any
    X: Any
    y: Any
    #: The further arguments of the machine's `fit`.
    params: dict[str, Any]

    @classmethod
    def of(cls, estimator: Any, data: Data) -> "Prepared":
        """Fits, in place, every step of the estimator but the machine."""
        X, params, step = data.X, data.params, estimator
        while type(step) is Pipeline:
            prefix = f"{step.steps[-1][0]}__"
            earlier = {name: v for name, v in params.items() if not name.startswith(prefix)}
            if len(step) > 1:
                front = step[:-1]
                X = front.fit_transform(X, data.y, **earlier)
                step.steps[:-1] = front.steps  # with `memory`, copies were fitted
            elif earlier:
                raise ValueError(f"No step of the Pipeline takes {', '.join(earlier)}.")
            params = {n.removeprefix(prefix): v for n, v in params.items() if n not in earlier}
            step = step.steps[-1][1]
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        return cls(estimator, X, data.y, weights | params)

    def transform(self, X: Any) -> Any:
        """Other rows, as they reach the machine."""
        for step in transformers(self.estimator):
            X = step.transform(X)
        return X
