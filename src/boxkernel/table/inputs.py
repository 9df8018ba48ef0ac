"""Rows as a Python caller holds them: a frame, an array, a sparse matrix, a dict or dicts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from boxkernel.table.frames import from_frame
from boxkernel.table.table import Table


def as_rows(X: Any) -> Any:
    """A data frame, a two-dimensional array, or a CSR matrix. A lazy frame is computed."""
    if type(X).__name__ == "LazyFrame":
        X = X.collect()
    elif hasattr(type(X), "__dask_graph__"):
        X = X.compute()
    if sparse.issparse(X):
        rows = check_array(X, "csr", dtype=float, ensure_all_finite="allow-nan", input_name="X")
        return sparse.csr_matrix(rows)
    if isinstance(X, Mapping):
        is_one_row = all(np.ndim(value) == 0 for value in X.values())
        X = pd.DataFrame([X] if is_one_row else dict(X))
    elif isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        X = pd.DataFrame(list(X))
    if hasattr(X, "columns"):
        if 0 in X.shape:
            raise ValueError(f"X needs at least one row and one column, but has shape {X.shape}.")
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "SU":
        X = np.array(X, dtype=object)  # or else the numbers beside the text would become text
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def one_row(X: Any) -> Mapping[Any, Any] | None:
    """The cells by their columns' names, if X is one row of a pandas frame, or one dict."""
    if isinstance(X, list) and len(X) == 1:
        X = X[0]
    if isinstance(X, Mapping):
        return X if all(value is None or np.isscalar(value) for value in X.values()) else None
    if isinstance(X, pd.DataFrame) and len(X) == 1 and X.columns.is_unique:
        return dict(zip(X.columns.tolist(), X.iloc[0].tolist(), strict=True))
    return None


def has_names(rows: Any) -> bool:
    """Whether the columns have labels of any type, other than their positions."""
    return hasattr(rows, "columns") and (names := names_of(rows)) != list(range(len(names)))


def by_label(rows: Any, names: Sequence[str] | None) -> Any:
    """A frame labelled 0, 1, 2 in any order, made to match the training frame.

    `names` are those that training had, or None if its columns went by position.
    """
    if not isinstance(rows, pd.DataFrame) or rows.columns.dtype.kind != "i":
        return rows
    if names is None:
        return rows.sort_index(axis=1) if set(rows) == set(range(rows.shape[1])) else rows
    return rows.rename(columns=str) if set(names) <= set(map(str, rows)) else rows


def names_of(frame: Any) -> list[Any]:
    return list(getattr(frame, "column_names", frame.columns))  # Arrow's columns are its arrays


def as_table(rows: Any, sparse_names: list[str] | None = None) -> Table:
    """A Table of rows from `as_rows`. Sparse columns go by index, unless they are given names."""
    if not sparse.issparse(rows):
        return from_frame(rows)
    lines = np.arange(rows.shape[0])
    return Table("X", {}, lines, line_word="row", matrix=rows, matrix_names=sparse_names)


def renamed(table: Table, names: list[str]) -> Table:
    """The same columns under other names, in order."""
    new = dict(zip(table.columns, names, strict=True))
    return replace(
        table,
        columns={new[name]: cells for name, cells in table.columns.items()},
        nominal=frozenset(new[name] for name in table.nominal),
    )
