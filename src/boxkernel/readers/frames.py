"""Tables from rows that a Python caller holds: a frame, an array, a sparse matrix or dicts."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from boxkernel.readers.table import Table, distinct_names

_FIRST_ROW = np.arange(1)


def as_rows(X: Any, wanted: Collection[Any] = ()) -> Any:
    """A data frame, a two-dimensional array, or a CSR matrix. A lazy frame is computed.

    A level of a pandas index becomes a last column, if it is `wanted` and no column has its name.
    """
    if hasattr(type(X), "__dask_graph__"):
        X = X.compute()
    if sparse.issparse(X):
        rows = _checked(X, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan")
        return sparse.csr_matrix(rows)
    if isinstance(X, Mapping):
        X = pd.DataFrame([X] if all(np.ndim(value) == 0 for value in X.values()) else dict(X))
    elif isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        X = pd.DataFrame(list(X))
    if isinstance(X, pd.DataFrame):
        for name in X.index.names:
            if isinstance(name, str) and name in wanted and name not in X.columns:
                X = X.assign(**{name: X.index.get_level_values(name)})
    elif isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame | nw.LazyFrame):
        X = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    else:
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "SU":
            X = np.array(X, dtype=object)  # or else the numbers beside the text would become text
        return _checked(X, dtype=None, ensure_all_finite=False)
    if 0 in X.shape:
        raise ValueError(f"X needs at least one row and one column, but has shape {X.shape}.")
    return X


def _checked(X: Any, **options: Any) -> Any:
    from sklearn.utils import check_array  # which files never need, and is slow to load

    return check_array(X, input_name="X", **options)


def has_names(rows: Any) -> bool:
    """Whether the columns have labels of any type, other than their positions."""
    return hasattr(rows, "columns") and list(rows.columns) != list(range(rows.shape[1]))


def by_label(rows: Any, names: Sequence[str] | None) -> Any:
    """A frame labelled 0, 1, 2 in any order, made to match the training frame.

    `names` are those that training had, or None if its columns went by position.
    """
    if not isinstance(rows, pd.DataFrame) or rows.columns.dtype.kind != "i":
        return rows
    if names is None:
        return rows.sort_index(axis=1) if set(rows) == set(range(rows.shape[1])) else rows
    return rows.rename(columns=str) if set(names) <= set(map(str, rows)) else rows


def as_table(rows: Any, sparse_names: list[str] | None = None, source: str = "X") -> Table:
    """A Table of rows from `as_rows`. Unnamed columns are named 1, 2, and so on.

    Sparse columns go by index, unless they are given names.
    """
    lines = np.arange(rows.shape[0])
    if sparse.issparse(rows):
        return Table(source=source, lines=lines, matrix=rows, matrix_names=sparse_names)
    if isinstance(rows, nw.DataFrame):
        given = list(map(_exported, rows.iter_columns()))
    else:
        given = list(rows.T) if isinstance(rows, np.ndarray) else [c for _, c in rows.items()]
    has_header = has_names(rows)
    labels = rows.columns if has_header else range(1, len(given) + 1)
    columns = dict(zip(distinct_names(list(map(str, labels)), source), given, strict=True))
    return Table(source=source, lines=lines, columns=columns, has_header=has_header)


def _exported(column: Any) -> Any:
    """Arrow has no type for objects, or for integers of 128 bits."""
    return (
        column.to_list()
        if column.dtype in (nw.Object, nw.Int128, nw.UInt128)
        else column.to_arrow()
    )


def row_table(X: Any) -> Table | None:
    """A Table of X, if that is a dict of single cells, or one named row of a pandas frame."""
    if isinstance(X, list) and len(X) == 1:
        X = X[0]
    if isinstance(X, Mapping) and X and all(map(pd.api.types.is_scalar, X.values())):
        labels, values = tuple(X), list(X.values())
    elif isinstance(X, pd.DataFrame) and len(X) == 1 and not any(X.index.names):
        labels, row = tuple(X.columns.tolist()), X.iloc[0].to_numpy()
        # Beside fractions, pandas makes floats of whole numbers, and long ones would lose digits.
        kind = row.dtype.char
        values = row.tolist() if kind in "dO" else list(row)
        if kind in "mM" or (kind == "d" and max(0, *map(abs, values)) > 2**53):
            return None
    else:
        return None
    if (names := _names(labels)) is None:
        return None
    columns = {name: [value] for name, value in zip(names, values, strict=True)}
    return Table(source="X", lines=_FIRST_ROW, columns=columns)


@lru_cache(16)
def _names(labels: tuple[Any, ...]) -> list[str] | None:
    are_names = labels and all(isinstance(label, str) for label in labels)
    return distinct_names(labels, "X") if are_names else None
