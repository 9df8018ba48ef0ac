"""A Model with the rows to explain, as a matrix that has one column for each of the caller's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from boxkernel.distributed import computed
from boxkernel.fitting.fitted import Encoder, Model
from boxkernel.kernels.products import dense
from boxkernel.model.expansion import Expansion
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.warning import redirected
from boxkernel.table.schema import TypedTable

_FEW = 10  # rows: too few to stand for the usual ones


@dataclass(frozen=True)
class Subject:
    """The columns of `matrix` can be shuffled, and `rows_of` turns the result into model input.

    Where only a foreign encoder understands the cells, the matrix holds row numbers instead.
    """

    model: Model
    matrix: Rows
    rows_of: Callable[[Rows], Any]
    #: The columns that can be explained. Items and matrices over pairs of rows have none.
    names: list[str]
    #: A row's values as the caller knows them.
    cells: Callable[[int], list[Any]]
    holds_numbers: bool = True

    @classmethod
    def of(cls, model: Model, X: Any) -> "Subject":
        """For any rows that the model takes."""
        if (schema := model.encoder.schema) is None:
            return cls._of_plain_rows(model, *computed(X))
        if schema.form != "features" or _is_pairwise(model):
            return cls._of_whole_rows(model, schema.read(X))
        table = X if isinstance(X, TypedTable) else model.encoder.read(X)
        return cls(model, table.matrix, table.with_values, schema.names, table.cells)

    @classmethod
    def _of_whole_rows(cls, model: Model, items: Any) -> "Subject":
        """For rows that have no columns to explain."""
        numbers = np.arange(items.shape[0] if hasattr(items, "shape") else len(items))[:, None]
        return cls(model, numbers, partial(_items, items), [], lambda row: [], False)

    @classmethod
    def _of_plain_rows(cls, model: Model, X: Any) -> "Subject":
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        X = sparse.csr_matrix(X, dtype=float) if sparse.issparse(X) else X
        with redirected(lambda warning: None):
            model.scores(X[:1])  # its own refusals name the cause best
        is_frame, width = isinstance(X, pd.DataFrame), model.encoder.width or 0
        if _is_pairwise(model) or not (is_frame or width):
            return cls._of_whole_rows(model, X)
        names = list(map(str, X.columns)) if is_frame else [f"x{j}" for j in range(width)]
        # A step with a way back takes only numbers, so it will not miss a frame's own types.
        is_numeric = not is_frame or all(hasattr(s, "inverse_transform") for s in _steps(model))
        if sparse.issparse(X) or (is_numeric and _has_only_numbers(X)):
            matrix = X if sparse.issparse(X) else dense(X)
            rows_of: Any = partial(pd.DataFrame, columns=X.columns) if is_frame else lambda m: m
            return cls(model, matrix, rows_of, names, lambda i: dense(matrix[[i]])[0].tolist())
        frame = X if is_frame else pd.DataFrame(np.asarray(X, dtype=object))
        numbers = np.tile(np.arange(len(frame), dtype=float)[:, None], len(names))
        rows_of = partial(_cells, frame, as_array=not is_frame)
        return cls(model, numbers, rows_of, names, lambda i: frame.iloc[i].tolist(), False)

    def scores(self, matrix: Rows) -> Floats:
        return self.model.scores(self.rows_of(matrix))

    def background(self) -> tuple[Rows, str]:
        """The rows to set a row against, and what they are."""
        schema, is_sparse = self.model.encoder.schema, sparse.issparse(self.matrix)
        is_few, shape = self.matrix.shape[0] < _FEW, (1, len(self.names))
        if is_few and schema and schema.allows_missing:
            if is_sparse:
                return sparse.csr_matrix(shape), "a row of zeros"
            return np.full(shape, np.nan), "a row with every cell missing"
        if is_few and self.holds_numbers and (rows := self._support_vectors()) is not None:
            return sparse.csr_matrix(rows) if is_sparse else dense(rows), "the support vectors"
        return self.matrix, "the rows given"

    def _support_vectors(self) -> Rows | None:
        """The support vectors in the caller's units, if every step has a true way back."""
        if not isinstance(self.model.scorer, Expansion):
            return None
        with suppress(AttributeError, ValueError), redirected(lambda warning: None):
            rows = vectors = self.model.scorer.centres
            for step in _steps(self.model)[::-1]:
                rows = step.inverse_transform(rows)
            some = dense(self.model.encoder.transform(self.rows_of(dense(rows[:_FEW]))))
            return rows if len(some) and np.allclose(some, dense(vectors[:_FEW])) else None
        return None


def _steps(model: Model) -> list[Any]:
    return [step for step in model.encoder.steps if not isinstance(step, Encoder)]


def _is_pairwise(model: Model) -> bool:
    scorer = model.scorer
    return (
        isinstance(scorer, Expansion) and scorer.kernel.comparison.precomputed and not _steps(model)
    )


def _has_only_numbers(X: Any) -> bool:
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [np.asarray(X).dtype]
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)


def _cells(frame: pd.DataFrame, numbers: Floats, *, as_array: bool = False) -> Any:
    parts = [
        frame.iloc[rows, j].reset_index(drop=True) for j, rows in enumerate(numbers.astype(int).T)
    ]
    picked = pd.concat(parts, axis=1)
    return picked.to_numpy() if as_array else picked


def _items(items: Any, numbers: Floats) -> Any:
    return _safe_indexing(items, numbers[:, 0].astype(int))
