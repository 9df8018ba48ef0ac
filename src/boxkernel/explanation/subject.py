"""Any model with its rows in one form: a TableModel, and a matrix with the caller's own columns."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import check_is_fitted

from boxkernel.distributed import computed
from boxkernel.estimators.encoder import read_columns
from boxkernel.explanation.terms import KINDS
from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.warning import redirected, warn
from boxkernel.selection.pipelines import unwrap
from boxkernel.table.notes import notes_withheld
from boxkernel.table.schema import Schema
from boxkernel.workflow.table_model import TableModel
from boxkernel.workflow.target import Target

_FEW = 10  # rows: too few to stand for the usual ones


@dataclass(frozen=True)
class Subject:
    """`model` predicts from `matrix`. Where `source` is set, a cell names a row of that instead.

    So a frame for a foreign encoder can be shuffled by column, and still keep its own types.
    """

    model: TableModel
    matrix: Any
    source: Any = None

    @classmethod
    def of(cls, model: Any, X: Any) -> "Subject":
        """For a Python caller's rows."""
        steps, machine = unwrap(check_model(model))
        if isinstance(machine, TableModel):
            return cls(machine.of_matrices(), machine.schema.read(X))
        if hasattr(first := [*steps, machine][0], "schema_"):
            return cls(TableModel.around(model).of_matrices(), read_columns(first, X))
        (X,) = computed(X)
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        X = sparse.csr_matrix(X, dtype=float) if sparse.issparse(X) else X
        with redirected(lambda warning: None):
            model.predict(X[:1])  # for its own refusals, which name the cause
        is_frame, width = isinstance(X, pd.DataFrame), getattr(first, "n_features_in_", 0)
        names = list(map(str, X.columns)) if is_frame else [f"x{j}" for j in range(width)]
        if width and not is_frame and (sparse.issparse(X) or _is_numeric(X)):
            return cls(_table_model(names, steps, machine), X if sparse.issparse(X) else dense(X))
        if is_frame and _is_numeric(X) and all(hasattr(s, "inverse_transform") for s in steps):
            naming = FunctionTransformer(partial(pd.DataFrame, columns=X.columns))
            return cls(_table_model(names, [naming, *steps], machine), dense(X))
        if is_frame or width:
            X = X if is_frame else pd.DataFrame(np.asarray(X, dtype=object))
            take = partial(_cells, X, as_array=not is_frame)
        else:  # items, each taken whole
            take = partial(_items, X)
        numbers = np.tile(np.arange(len(X), dtype=float)[:, None], max(len(names), 1))
        return cls(_table_model(names, [FunctionTransformer(take), *steps], machine), numbers, X)

    @property
    def names(self) -> list[str]:
        """The columns that can be explained. A matrix over pairs of rows has none."""
        is_plain = self.model.schema.form == "features"
        pairwise = get_tags(self.model.machine).input_tags.pairwise and len(self.steps) <= 1
        return self.model.schema.names if is_plain and not pairwise else []

    @property
    def steps(self) -> list[Any]:
        return unwrap(self.model.pipeline)[0]

    def prepared(self, matrix: Any) -> Any:
        """Rows as the machine takes them."""
        with notes_withheld():
            for step in self.steps:
                matrix = step.transform(matrix)
        return matrix

    def cells(self, row: int) -> list[Any]:
        """A row's values, with None for a category that training did not see, and NaN for a gap."""
        if self.source is not None:
            return self.source.iloc[row].tolist()
        schema, values = self.model.schema, dense(self.matrix[[row]])[0].tolist()
        for j in schema.categorical:
            if not np.isnan(values[j]):
                values[j] = [*schema.categories[schema.names[j]], None][int(values[j])]
        return values

    def background(self) -> tuple[Any, str]:
        """The rows to set a row against, and what they are."""
        schema, is_sparse = self.model.schema, sparse.issparse(self.matrix)
        is_few, shape = self.matrix.shape[0] < _FEW, (1, len(schema.names))
        if is_few and schema.allows_gaps and is_sparse:
            return sparse.csr_matrix(shape), "a row of zeros"
        if is_few and schema.allows_gaps:
            return np.full(shape, np.nan), "a row with every cell missing"
        if is_few and self.source is None and (rows := self._support_vectors()) is not None:
            return sparse.csr_matrix(rows) if is_sparse else dense(rows), "the support vectors"
        return self.matrix, "the rows given"

    def _support_vectors(self) -> Any:
        """In the caller's own units, if every step has a true way back."""
        with suppress(AttributeError, ValueError), redirected(lambda warning: None):
            rows = vectors = self.model.machine.support_vectors_
            for step in self.steps[::-1]:
                rows = step.inverse_transform(rows)
            some = dense(self.prepared(rows[:_FEW]))
            return rows if len(some) and np.allclose(some, dense(vectors[:_FEW])) else None
        return None


def check_model(model: Any) -> Any:
    """The model, unless it is unfitted or ends in no machine of ours."""
    machine = unwrap(model)[1]
    machine = machine.machine if isinstance(machine, TableModel) else machine
    if hasattr(machine, "fit"):
        check_is_fitted(machine)
    if not isinstance(machine, KINDS):
        raise ValueError(
            f"Only a model that ends in one of boxkernel's fitted machines can be explained, and "
            f"this one ends in a {type(machine).__name__}."
        )
    if any(hasattr(part, "fit_resample") for part in model.get_params().values()):
        warn("The model resamples its rows, so training rows go by their place in that sample.")
    return model


def _table_model(names: list[str], steps: list[Any], machine: Any) -> TableModel:
    schema = Schema(names=names, allows_gaps=False, file_columns=names, has_header=False, target="")
    target = Target("", list(map(str, getattr(machine, "classes_", ()))))
    pipeline = Pipeline([(f"step{k}", step) for k, step in enumerate([*steps, machine])])
    return TableModel(schema=schema, target=target, pipeline=pipeline).of_matrices()


def _is_numeric(X: Any) -> bool:
    kinds = X.dtypes if isinstance(X, pd.DataFrame) else [np.asarray(X).dtype]
    return all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)


def _cells(frame: pd.DataFrame, numbers: Floats, *, as_array: bool = False) -> Any:
    parts = [
        frame.iloc[rows, j].reset_index(drop=True) for j, rows in enumerate(numbers.astype(int).T)
    ]
    picked = pd.concat(parts, axis=1)
    return picked.to_numpy() if as_array else picked


def _items(items: Any, numbers: Floats) -> Any:
    return _safe_indexing(items, numbers[:, 0].astype(int))
