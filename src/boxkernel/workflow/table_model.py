"""The model that the command line makes: a machine with its columns and their preparation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from boxkernel.diagnosis.choice import relearnt_schema
from boxkernel.distributed import is_dask
from boxkernel.estimators import intervals
from boxkernel.estimators.display import notebook_methods, overview
from boxkernel.export.registration import Convertible
from boxkernel.fitting.background import background_of
from boxkernel.fitting.fitted import Model
from boxkernel.fitting.wrappers import model_of
from boxkernel.readers.frames import as_rows, as_table
from boxkernel.readers.notes import notes_as_warnings
from boxkernel.table.doubts import Doubts
from boxkernel.workflow.table_fit import TableFit
from boxkernel.workflow.target import check_threshold


def _machine_has(method: str) -> Callable[["TableModel"], bool]:
    return lambda model: hasattr(model.machine, method)


def _has_intervals(model: "TableModel") -> bool:
    return model.errors is not None or hasattr(model.machine, "predict_interval")


@dataclass(kw_only=True, repr=False, eq=False)
class TableModel(TableFit, BaseEstimator, metaclass=Convertible):
    """Predicts from a table with the training file's columns, as raw as that file was.

    X is a data frame, a dict or a list of dicts, whose columns are matched by name. An array or a
    sparse matrix is read as a file without a header. A cell that has to be guessed at gives a
    `TableWarning`.

    Of two classes, ``classes_[event]`` is the one to be caught. With a `threshold`, it is predicted
    from that probability up. `errors` are the sizes of held-out errors, for `predict_interval`.
    `lines` says where in the training file each of the machine's rows stood. `background` holds
    the values of some training rows, from which reasons are measured.

    A clone keeps the choice of columns and the machine's parameters, tuned ones included. As with
    a Pipeline's steps, `fit` puts what it learns in the place of the parts that it was given.
    """

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"TableModel(target={self.target.name!r}, machine={self.machine!r})"

    def _overview(self) -> str | None:
        is_fitted = hasattr(self.machine, "n_features_in_")
        return (
            overview(self.machine, self.schema)
            if is_fitted and self.schema.form == "features"
            else None
        )

    _repr_html_, _repr_mimebundle_ = notebook_methods(_overview)

    @property
    def machine(self) -> Any:
        """The last estimator. Unless it is an automatic one, it takes prepared rows."""
        return self.pipeline[-1]

    @property
    def classes_(self) -> np.ndarray:
        return self.machine.classes_

    @property
    def n_features_in_(self) -> int:
        return len(self.schema.names)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn everything anew from the same columns of another table. Others are ignored."""
        rows, schema = as_rows(X, [self.schema.time]), self.schema
        if schema.form == "pairs" and rows.shape[0] == rows.shape[1]:
            table = as_table(rows, [str(j + 1) for j in range(rows.shape[1])])
            names, named = table.names, table.has_header
            schema = replace(schema, names=names, file_columns=names, has_header=named, target="")
        table, doubts = schema.table_of(rows), Doubts()
        with notes_as_warnings():
            parsed = relearnt_schema(schema, table).parse_training(table, doubts)
            doubts.note("X")
        weights = {} if sample_weight is None else {"machine__sample_weight": sample_weight}
        pipeline = clone(self.pipeline).fit(parsed.as_input(), y, **weights)
        parsed = parsed.under(getattr(pipeline[-1], "schema_", parsed.schema))
        labels = list(map(str, getattr(pipeline, "classes_", ())))
        target = replace(self.target, labels=labels)
        check_threshold(self.threshold, target)
        self.schema, self.target, self.pipeline = parsed.schema, target, pipeline
        self.n_rows, self.errors, self.lines = rows.shape[0], None, None
        self.background = background_of(parsed, sample_weight)
        return self

    def predict(self, X: Any, **options: Any) -> Any:
        """Classes or values. `options` are the machine's own, such as `return_std`."""
        if self.threshold is None:
            return self._ask("predict", X, **options)
        if not (model := self.__model__()).has_probabilities:
            raise ValueError("A threshold needs a machine that was fitted with probability=True.")
        if is_dask(X):
            return self._lazily(self.predict, X, "predict")
        return model.answers(X, model.coding.predict)

    @available_if(_machine_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._ask("predict_proba", X)

    @available_if(_machine_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._ask("decision_function", X)

    predict_interval = available_if(_has_intervals)(intervals.predict_interval)
    predict_quantiles = available_if(_has_intervals)(intervals.predict_quantiles)

    @available_if(_machine_has("forecast"))
    def forecast(self, *arguments: Any, **options: Any) -> Any:
        """As `AutoKernelForecaster.forecast`."""
        return self.machine.forecast(*arguments, **options)

    @available_if(_machine_has("sample"))
    def sample(self, X: Any, n: int) -> np.ndarray:
        """As `AutoKernelForecaster.sample`."""
        return self.machine.sample(self._read(X), n)

    @available_if(_machine_has("update"))
    def update(self, X: Any, y: Any) -> Self:
        """As `AutoKernelForecaster.update`."""
        self.schema = self.machine.update(X, y).schema_
        return self

    def _ask(self, method: str, X: Any, **options: Any) -> Any:
        check_is_fitted(self)
        if is_dask(X) and not options:
            return self._lazily(partial(self._ask, method), X, method)
        rows = self._read(X)
        for _, step in self.pipeline.steps[:-1]:
            rows = step.transform(rows)
        return getattr(self.machine, method)(rows, **options)

    def _lazily(self, answer: Callable[[Any], Any], X: Any, method: str) -> Any:
        from boxkernel.distributed.chunks import lazily

        model, names = self.__model__(), {"predict_proba": "probabilities", "predict": "predict"}
        read = getattr(model.coding, names.get(method, "decision"))
        return lazily(answer, X, read(np.empty((0, model.coding.machines))))

    def __model__(self) -> Model:
        return self._around(model_of(self.pipeline))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, or R² for a regression."""
        if self.schema.targets[1:]:  # of which a row may lack some
            return self.machine.score(self._read(X), y, sample_weight)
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
        given = replace(tags.input_tags, allow_nan=self.schema.allows_missing, string=True)
        return replace(tags, input_tags=given)
