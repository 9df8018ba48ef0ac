"""A Model with the rows to explain, as a matrix that has one column for each of the caller's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boxkernel.distributed import computed
from boxkernel.fitting.fitted import TRAINING_ROWS, Encoder, Model
from boxkernel.forecast.scorer import Forecasted
from boxkernel.kernels.products import dense, with_columns
from boxkernel.model.bounds import unbounded
from boxkernel.model.expansion import Expansion
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.warning import redirected
from boxkernel.table.columns.text import Text
from boxkernel.table.schema import Schema, TypedTable
from boxkernel.table.texts import Texts

_GIVEN = "the background rows"


@dataclass(frozen=True)
class Subject:
    """The columns of `matrix` can be shuffled, and `rows_of` turns the result into model input.

    Where only a foreign encoder understands the cells, the matrix holds row numbers in `frame`.
    """

    model: Model
    matrix: Rows
    rows_of: Callable[[Rows], Any]
    #: The columns that can be explained. Items and matrices over pairs of rows have none.
    names: list[str]
    #: A row's values as the caller knows them.
    cells: Callable[[int], list[Any]]
    #: The rows that a row is set against, in the form of `matrix`, and what they are in words.
    background: Rows | None = None
    background_name: str = ""
    frame: pd.DataFrame | None = None

    @classmethod
    def of(cls, model: Model, X: Any, background: Any = None) -> "Subject":
        """For any rows that the model takes. The default background is the model's own."""
        if (schema := model.encoder.schema) is None:
            return cls._of_plain_rows(model, *computed(X, background))
        if schema.form != "features" or _is_pairwise(model):
            return cls._of_whole_rows(model, schema.read(X))
        table = _read(model, X)
        if isinstance(unbounded(model.scorer), Forecasted):
            model = _for_any_time(model, table)
        if background is None:
            rows, what = _usual_rows(model, table)
        else:
            (table, rows), what = _with_texts_of(table, _read(model, background)), _GIVEN
        return cls(model, table.matrix, table.with_values, schema.names, table.cells, rows, what)

    @classmethod
    def _of_whole_rows(cls, model: Model, items: Any) -> "Subject":
        """For rows that have no columns to explain."""
        numbers = np.arange(items.shape[0] if hasattr(items, "shape") else len(items))[:, None]
        return cls(model, numbers, partial(_items, items), [], lambda row: [])

    @classmethod
    def _of_plain_rows(cls, model: Model, X: Any, background: Any) -> "Subject":
        X = _checked(model, X)
        is_frame, width = isinstance(X, pd.DataFrame), model.encoder.width or 0
        if _is_pairwise(model) or not (is_frame or width):
            return cls._of_whole_rows(model, X)
        names = list(map(str, X.columns)) if is_frame else [f"x{j}" for j in range(width)]
        if background is None:
            others, what = _kept_rows(model)
        else:
            others, what = _checked(model, background), _GIVEN
        if is_frame and isinstance(others, pd.DataFrame):
            others = others.reindex(columns=X.columns)
        # A step with a way back takes only numbers, so it will not miss a frame's own types.
        is_numeric = not is_frame or all(hasattr(s, "inverse_transform") for s in _steps(model))
        if not (sparse.issparse(X) or (is_numeric and _has_only_numbers(X))):
            return cls._of_cells(model, X, names, others, what)
        matrix = X if sparse.issparse(X) else dense(X)
        rows_of: Any = partial(pd.DataFrame, columns=X.columns) if is_frame else lambda m: m
        rows = None if others is None else _like(matrix, others)
        return cls(model, matrix, rows_of, names, partial(_numbers, matrix), rows, what)

    @classmethod
    def _of_cells(cls, model: Model, X: Any, names: list[str], others: Any, what: str) -> "Subject":
        """For cells of any type. The background's rows follow the caller's in one frame."""
        frame = given = _as_frame(X)
        count = len(frame)
        if others is not None:
            others = _as_frame(others).set_axis(frame.columns, axis=1)
            frame = pd.concat([frame, others], ignore_index=True)
        numbers = np.tile(np.arange(len(frame), dtype=float)[:, None], len(names))
        rows_of = partial(_cells, frame, as_array=not isinstance(X, pd.DataFrame))
        rows = None if others is None else numbers[count:]
        return cls(
            model,
            numbers[:count],
            rows_of,
            names,
            lambda i: given.iloc[i].tolist(),
            rows,
            what,
            frame,
        )

    @property
    def references(self) -> list[int]:
        """The columns whose values only say where to find a cell, such as a free text."""
        if self.frame is not None:
            return list(range(len(self.names)))
        schema = self.model.schema if self.model.encoder.schema else None
        return [
            j for j, n in enumerate(self.names) if schema and isinstance(schema.column(n), Text)
        ]

    def scores(self, matrix: Rows) -> Floats:
        return self.model.scores(self.rows_of(matrix))


def _for_any_time(model: Model, rows: TypedTable) -> Model:
    """A forecaster that no longer refuses past times, once it has accepted these rows.

    Reasons mix the cells of rows, so one series may get a time at which only another has ended.
    """
    model.encoder.transform(rows)
    steps = tuple(part for part in model.encoder.parts() if not isinstance(part, Schema))
    return replace(model, encoder=replace(model.encoder, read=model.schema.read, steps=steps))


def _read(model: Model, X: Any) -> TypedTable:
    return X.under(model.schema) if isinstance(X, TypedTable) else model.encoder.read(X)


def _usual_rows(model: Model, table: TypedTable) -> tuple[Rows | None, str]:
    """The model's own background. A model from an earlier release keeps no sample."""
    if model.encoder.background is not None:
        return _like(table.matrix, model.encoder.background), TRAINING_ROWS
    shape = (1, table.shape[1])
    if not table.schema.allows_missing:  # a model of plain numbers, which has been given a Schema
        rows, what = _kept_rows(model)
        return None if rows is None else _like(table.matrix, rows), what
    if sparse.issparse(table.matrix):
        return sparse.csr_matrix(shape), "a row of zeros"
    return np.full(shape, np.nan), "a row with every cell missing"


def _kept_rows(model: Model) -> tuple[Any, str]:
    from boxkernel.explanation.inversion import kept_rows  # which loads scikit-learn

    return kept_rows(model) or (None, "")


def _with_texts_of(table: TypedTable, other: TypedTable) -> tuple[TypedTable, Rows]:
    """The table with the other's texts after its own, and the other's values to match."""
    texts, rows = {}, other.matrix
    for name, own in table.texts.items():
        texts[name] = Texts(np.concatenate([own.strings, other.texts[name].strings]))
        places = other.values(name)[:, None] + len(own.strings)
        rows = with_columns(rows, [table.schema.names.index(name)], places)
    return replace(table, texts=texts), rows


def _checked(model: Model, X: Any) -> Any:
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    X = sparse.csr_matrix(X, dtype=float) if sparse.issparse(X) else X
    with redirected(lambda warning: None):
        model.scores(X[:1])  # its own refusals name the cause best
    return X


def _like(matrix: Rows, rows: Any) -> Rows:
    """The rows, as dense or as sparse as the matrix is."""
    rows = rows if sparse.issparse(rows) else dense(rows)
    return sparse.csr_matrix(rows) if sparse.issparse(matrix) else dense(rows)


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


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    return pd.DataFrame(np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=object))


def _numbers(matrix: Rows, row: int) -> list[float]:
    return dense(matrix[[row]])[0].tolist()


def _cells(frame: pd.DataFrame, numbers: Floats, *, as_array: bool = False) -> Any:
    parts = [
        frame.iloc[rows, j].reset_index(drop=True) for j, rows in enumerate(numbers.astype(int).T)
    ]
    picked = pd.concat(parts, axis=1)
    return picked.to_numpy() if as_array else picked


def _items(items: Any, numbers: Floats) -> Any:
    from sklearn.utils import _safe_indexing

    return _safe_indexing(items, numbers[:, 0].astype(int))
