"""The model that the command line makes: a machine with its columns and their preparation."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from boxkernel.model.intervals import around, half_width
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, quoted
from boxkernel.selection.pipelines import unwrap
from boxkernel.table.inputs import as_rows, as_table
from boxkernel.table.notes import notes_as_warnings, notes_withheld
from boxkernel.table.schema import Schema
from boxkernel.workflow.target import Target


def _machine_has(method: str) -> Callable[["TableModel"], bool]:
    return lambda model: hasattr(model.machine, method)


@dataclass(kw_only=True, repr=False, eq=False)
class TableModel(BaseEstimator):
    """Predicts from a table with the training file's columns, as raw as that file was.

    X is a data frame, a dict or a list of dicts, whose columns are matched by name; or an array or
    a sparse matrix, which is read as a file without a header. A cell that has to be guessed at
    gives a `TableWarning`. With a `threshold`, the second of two classes is predicted from that
    probability up. `errors` are held-out absolute errors, in order, for `predict_interval`.
    `lines` says where in the training file each of the machine's rows stood.

    A clone keeps the choice of columns and the machine's parameters, tuned ones included. As with
    a Pipeline's steps, `fit` puts what it learns in the place of the parts that it was given.
    """

    schema: Schema
    target: Target
    pipeline: Pipeline
    n_rows: int = 0
    tuned: dict[str, Any] = field(default_factory=dict)
    threshold: float | None = None
    errors: np.ndarray | None = None
    lines: np.ndarray | None = None

    @classmethod
    def around(cls, estimator: Any) -> "TableModel":
        """Any fitted model as a table model. Without an encoder, its columns are plain numbers."""
        if isinstance(estimator, TableModel):
            return estimator
        if not hasattr(estimator, "n_features_in_") or not hasattr(estimator, "predict"):
            raise ValueError("This model does not predict from a table. Load it in Python.")
        target = Target("", list(map(str, getattr(estimator, "classes_", ()))))
        transformers, machine = unwrap(estimator)
        steps = [(f"step{k}", step) for k, step in enumerate(transformers)] + [("machine", machine)]
        schema = getattr(steps[0][1], "schema_", None)
        if schema is None:
            has_header = hasattr(estimator, "feature_names_in_")
            numbers = range(1, estimator.n_features_in_ + 1)
            names = list(map(str, estimator.feature_names_in_ if has_header else numbers))
            schema = Schema(
                names=names, allows_gaps=False, file_columns=names, has_header=has_header, target=""
            )
        if schema.has_header or schema.allows_gaps:
            steps.insert(0, ("naming", FunctionTransformer(schema.frame)))
        return cls(schema=schema, target=target, pipeline=Pipeline(steps))

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"TableModel(target={self.target.name!r}, machine={self.machine!r})"

    @property
    def machine(self) -> Any:
        """The estimator, which takes prepared rows."""
        return self.pipeline[-1]

    @property
    def classes_(self) -> np.ndarray:
        return self.machine.classes_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.schema.names, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.schema.names)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn everything anew from the same columns of another table. Others are ignored."""
        rows, schema = as_rows(X), self.schema
        if schema.form == "pairs" and rows.shape[0] == rows.shape[1]:
            table = as_table(rows, [str(j + 1) for j in range(rows.shape[1])])
            names, named = table.names, table.has_header
            schema = replace(schema, names=names, file_columns=names, has_header=named, target="")
        with notes_as_warnings():
            schema = schema.relearnt(schema.table_of(rows))
        pipeline = clone(self.pipeline)
        placed = [name for name in pipeline.get_params() if name.endswith("__categorical")]
        pipeline.set_params(**dict.fromkeys(placed, tuple(schema.categorical)))
        weights = {} if sample_weight is None else {"machine__sample_weight": sample_weight}
        matrix = schema.read(rows)
        with notes_withheld():
            pipeline.fit(matrix, y, **weights)
        labels = list(map(str, getattr(pipeline, "classes_", ())))
        target = replace(self.target, labels=labels)
        check_threshold(self.threshold, target)
        self.schema, self.target, self.pipeline = schema, target, pipeline
        self.n_rows, self.errors, self.lines = rows.shape[0], None, None
        return self

    def predict(self, X: Any, **options: Any) -> Any:
        """Classes or values. `options` are the machine's own, such as `return_std`."""
        if self.threshold is None:
            return self._ask("predict", X, **options)
        check_threshold(self.threshold, self.target)
        return self.classes_[(self.predict_proba(X)[:, 1] >= self.threshold).astype(int)]

    @available_if(_machine_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._ask("predict_proba", X)

    @available_if(_machine_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._ask("decision_function", X)

    @available_if(lambda model: model.errors is not None or model.machine.predict_interval)
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Rows by (lower, upper), which hold the true value with the probability `coverage`."""
        if self.errors is None:
            return self._ask("predict_interval", X, coverage=coverage)
        return around(self.predict(X), half_width(self.errors, coverage))

    def of_matrices(self) -> "TableModel":
        """The same model, for rows that `schema` has already read."""
        return _OfMatrices(**self.get_params(deep=False))

    def _ask(self, method: str, X: Any, **options: Any) -> Any:
        check_is_fitted(self)
        rows = self._read(X)
        with notes_withheld():
            for _, step in self.pipeline.steps[:-1]:
                rows = step.transform(rows)
            return getattr(self.machine, method)(rows, **options)

    def _read(self, X: Any) -> Any:
        return self.schema.read(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, or R² for a regression."""
        score = accuracy_score if self.target.classify else r2_score
        return float(score(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        try:
            check_is_fitted(self.machine)
        except NotFittedError:
            return False
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = get_tags(self.machine)
        given = replace(tags.input_tags, allow_nan=self.schema.allows_gaps, string=True)
        return replace(tags, input_tags=given)


class _OfMatrices(TableModel):
    def _read(self, X: Any) -> Any:
        return X


def support_size(machine: Any) -> int | None:
    return len(machine.support_) if hasattr(machine, "support_") else None


def check_threshold(threshold: float | None, target: Target) -> None:
    if threshold is None:
        return
    if not 0 <= threshold <= 1:
        raise ValueError(Message(Setting("threshold"), f" must be from 0 to 1, not {threshold}."))
    if len(target.labels) != 2:
        name = f"the target {quoted(target.name)}" if target.name else "this model"
        has = f"has {counted(len(target.labels), 'class')}" if target.classify else "is an amount"
        raise ValueError(Message(Setting("threshold"), f" needs two classes, but {name} {has}."))
