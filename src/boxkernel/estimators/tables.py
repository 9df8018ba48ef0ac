"""The one way in for the estimators that take a raw table."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boxkernel.distributed import is_dask
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import listed
from boxkernel.table.doubts import Doubts
from boxkernel.table.giveaways import warn_of_giveaways
from boxkernel.table.identifiers import Outcomes
from boxkernel.table.inputs import as_rows, as_table, has_names, names_of, renamed
from boxkernel.table.notes import notes_as_warnings
from boxkernel.table.recognition import Choices, make_schema
from boxkernel.table.schema import TypedTable
from boxkernel.table.table import Table

Columns = Sequence[str | int] | str


def read_training(estimator: Any, X: Any, y: Any, *, tells_missing: bool = True) -> TypedTable:
    """Decide what each column is, as the estimator's parameters ask, and record that on it.

    A TypedTable, which the command line gives, has had its columns decided already.
    """
    vars(estimator).pop("feature_names_in_", None)
    if isinstance(X, TypedTable):
        estimator.schema_, estimator.n_features_in_ = X.schema, X.shape[1]
        return X
    if is_dask(X) and is_dask(y):
        raise ValueError(
            "X and y are Dask collections, whose rows may fall out of step if they are computed "
            "apart. Compute them together first: X, y = dask.compute(X, y)."
        )
    rows, doubts = as_rows(X), Doubts()
    table = _named_table(rows)
    if target := _column_of_target(rows, table, y):
        table = replace(table, flaws={**table.flaws, target: "the target"})
    choices = Choices(
        **{
            name: _resolve(table, getattr(estimator, name, ()), Setting(name))
            for name in Choices.__dataclass_fields__
        }
    )
    choices.check()
    if len(choices.time) > 1 or set(choices.time) & set(choices.drop):
        raise ValueError(Message(Setting("time"), " must name one column, which is not dropped."))
    names = [name for name in table.names if name not in choices.drop]
    only_numbers = not hasattr(rows, "columns") and rows.dtype.kind in "iuf"
    plain = (
        set(names).difference(choices.categorical, choices.text, choices.time)
        if only_numbers
        else ()
    )
    with notes_as_warnings():
        schema = make_schema(table, names, choices, y, plain)
        left_out = schema.left_out | dict.fromkeys(choices.drop, "asked")
        schema = replace(schema, left_out=left_out, has_header=has_names(rows))
        typed = schema.parse_training(table, doubts)
        if tells_missing:
            doubts.note("X")
    warn_of_giveaways(typed, Outcomes.of(y, len(typed)))
    estimator.schema_, estimator.n_features_in_ = typed.schema, rows.shape[1]
    # scikit-learn records names only if all of them are text.
    if has_names(rows) and all(isinstance(name, str) for name in names_of(rows)):
        estimator.feature_names_in_ = np.array(names_of(rows), object)
    return typed


def read_rows(estimator: Any, X: Any) -> TypedTable:
    """New rows, for an estimator that `read_training` has served."""
    check_is_fitted(estimator, "schema_")
    if isinstance(X, TypedTable):
        return X
    if (row := estimator.schema_.read_plain_row(X)) is not None:
        return row
    rows, schema, width = as_rows(X), estimator.schema_, estimator.n_features_in_
    if not (has_names(rows) and schema.has_header) and rows.shape[1] != width:
        raise ValueError(
            f"X has {rows.shape[1]} features, but {type(estimator).__name__} is expecting {width} "
            "features as input."
        )
    return schema.read_batch(rows)


def taking_tables(tags: Tags) -> Tags:
    """scikit-learn's tags, for an estimator that takes cells of any kind."""
    given = tags.input_tags
    given.allow_nan = given.categorical = given.string = given.sparse = True
    return tags


def _column_of_target(rows: Any, table: Table, y: Any) -> str | None:
    """The column of X that y was taken from, as in `fit(frame, frame["price"])`.

    The name is not enough: `frame["sales"].shift(-1)` has it too, and is another column.
    """
    name = getattr(y, "name", None)
    if not (isinstance(name, str) and has_names(rows) and names_of(rows).count(name) == 1):
        return None
    cells, answers = (pd.Series(np.asarray(column), dtype=object) for column in (rows[name], y))
    return table.names[names_of(rows).index(name)] if cells.equals(answers) else None


def _named_table(rows: Any) -> Table:
    """Columns without names are called x0, x1, ... as in scikit-learn."""
    if has_names(rows):
        return as_table(rows)
    names = [f"x{j}" for j in range(rows.shape[1])]
    table = as_table(rows, names)
    return table if table.matrix is not None else replace(renamed(table, names), has_header=True)


def _resolve(table: Table, given: Any, setting: Setting) -> list[str]:
    """The columns that a parameter lists, by name, by position, or as a mask."""
    names = table.names
    given = [] if given is None else [given] if np.isscalar(given) else list(given)
    if len(given) == len(names) and all(isinstance(item, bool | np.bool_) for item in given):
        given = np.flatnonzero(given).tolist()
    found = []
    for item in given:
        is_position = isinstance(item, Integral) and -len(names) <= int(item) < len(names)
        name = names[item] if is_position else table.find(str(item))
        if not name:
            raise ValueError(
                Message(f"X has no column {item!r} (", setting, f"). It has {listed(names, 20)}.")
            )
        found.append(name)
    return found
