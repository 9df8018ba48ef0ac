"""The one way in for the estimators that take a raw table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from boxkernel.diagnosis.choice import Choices, make_schema, warn_of_giveaways
from boxkernel.diagnosis.outcomes import Outcomes
from boxkernel.distributed import is_dask
from boxkernel.readers.frames import as_rows, as_table, has_names
from boxkernel.readers.notes import notes_as_warnings
from boxkernel.readers.table import Declarations, Table
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed
from boxkernel.table.doubts import Doubts
from boxkernel.table.schema import THE_TARGET, Schema, TypedTable

Columns = Sequence[str | int] | str
Directions = Mapping[Any, int] | Sequence[int] | None


def read_training(estimator: Any, X: Any, y: Any, *, tells_missing: bool = True) -> TypedTable:
    """Decide what each column is, as the estimator's parameters ask, and record that on it.

    A TypedTable, which the command line gives, has had its columns decided already.
    """
    vars(estimator).pop("feature_names_in_", None)
    if isinstance(X, TypedTable):
        X = _with_directions(X, estimator)
        estimator.schema_, estimator.n_features_in_ = X.schema, X.shape[1]
        return X
    if is_dask(X) and is_dask(y):
        raise ValueError(
            "X and y are Dask collections, whose rows may fall out of step if they are computed "
            "apart. Compute them together first: X, y = dask.compute(X, y)."
        )
    rows, doubts = as_rows(X, [getattr(estimator, "time", None)]), Doubts()
    table = _named_table(rows)
    answers = target_columns(y)
    if targets := [name for own in answers if (name := _column_of_target(rows, table, own))]:
        table = replace(table, declared=Declarations(flaws=dict.fromkeys(targets, THE_TARGET)))
    given = {name: getattr(estimator, name, ()) for name in Choices.__dataclass_fields__}
    given["monotonic_cst"] = list(_directions(given["monotonic_cst"], len(table.names)))
    choices = Choices(**{name: _resolve(table, own, Setting(name)) for name, own in given.items()})
    series = _resolve(table, getattr(estimator, "series", ()), Setting("series"))
    choices = replace(choices, categorical=[*choices.categorical, *series])
    choices.check()
    if len(choices.time) > 1 or set(choices.time) & set(choices.drop):
        raise ValueError(Message(Setting("time"), " must name one column, which is not dropped."))
    names = [name for name in table.names if name not in choices.drop]
    only_numbers = not hasattr(rows, "columns") and rows.dtype.kind in "iuf"
    plain = (
        set(names).difference(choices.categorical, choices.text, choices.time, choices.exposure)
        if only_numbers
        else ()
    )
    with notes_as_warnings():
        schema = make_schema(table, names, choices, y if len(answers) == 1 else None, plain)
        left_out = schema.left_out | dict.fromkeys(choices.drop, "asked")
        schema = replace(schema, left_out=left_out, has_header=has_names(rows))
        typed = schema.parse_training(table, doubts)
        if tells_missing:
            doubts.note("X")
    # A series that never changes can be read off its name, and is no leak.
    for own in () if series else answers:
        warn_of_giveaways(typed, Outcomes.of(own, len(typed)))
    typed = _with_directions(typed, estimator)
    estimator.schema_, estimator.n_features_in_ = typed.schema, rows.shape[1]
    # scikit-learn records names only if all of them are text.
    if has_names(rows) and all(isinstance(name, str) for name in list(rows.columns)):
        estimator.feature_names_in_ = np.array(list(rows.columns), object)
    return typed


def target_columns(y: Any) -> list[Any]:
    """Each column of a y that has several, under its name if it has one. Any other y is one."""
    given = y.to_pandas() if hasattr(y, "to_pandas") and np.ndim(y) == 2 else y
    if isinstance(given, pd.DataFrame):
        return [column for _, column in given.items()] if given.shape[1] > 1 else [y]
    given = np.asarray(given, None if hasattr(given, "dtype") else object)
    return list(given.T) if given.ndim == 2 and given.shape[1] > 1 else [y]


def _directions(given: Any, width: int) -> dict[Any, int]:
    """The constrained columns of `monotonic_cst`, which is a dict or has an entry for each."""
    if given is None or isinstance(given, Mapping):
        return {column: int(sign) for column, sign in (given or {}).items() if sign}
    if len(given) not in (0, width):
        problem = f" has {len(given)} entries, but X has {counted(width, 'column')}."
        raise ValueError(Message(Setting("monotonic_cst"), problem))
    return _directions(dict(enumerate(given)), width)


def _with_directions(table: TypedTable, estimator: Any) -> TypedTable:
    schema = table.schema
    given = _directions(getattr(estimator, "monotonic_cst", None), len(schema.file_columns))
    if not (given or schema.monotone):
        return table
    names = resolved(schema, list(given), Setting("monotonic_cst"))
    if len(set(names)) < len(names):
        raise ValueError(Message(Setting("monotonic_cst"), " names a column twice."))
    monotone = dict(zip(names, given.values(), strict=True))
    return replace(table, schema=replace(schema, monotone=monotone))


def taking_tables(tags: Tags) -> Tags:
    """scikit-learn's tags, for an estimator that takes cells of any kind."""
    given = tags.input_tags
    given.allow_nan = given.categorical = given.string = given.sparse = True
    return tags


def _column_of_target(rows: Any, table: Table, y: Any) -> str | None:
    """The column of X that y was made from, as in `fit(frame, np.log(frame["price"]))`.

    It has y's name, and alone decides y. `frame["sales"].shift(-1)` has the name too, but holds the
    column's values in other rows. In a table of one column, y can only be learnt from that one.
    """
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    name, labels = getattr(y, "name", None), list(getattr(rows, "columns", ()))
    is_named = isinstance(name, str) and labels.count(name) == 1 and len(labels) > 1
    if not (is_named and np.shape(y) == (len(table),)):
        return None
    x, y = pd.Series(np.asarray(rows[name])), pd.Series(np.asarray(y))
    return table.names[labels.index(name)] if _decides(x[x.notna()], y[x.notna()]) else None


def _decides(x: pd.Series, y: pd.Series) -> bool:
    """Whether y is x itself, a new name for each of its levels, or a rising or falling function."""
    if x.nunique() < len(x) / 2:
        return len(pd.DataFrame({"x": x, "y": y}).drop_duplicates()) == x.nunique()
    if (x.astype(object) == y.astype(object)).mean() > 0.5:
        return True
    if x.dtype.kind not in "iufmM" or (y.nunique() > len(y) / 2 and y.isin(x).mean() > 0.5):
        return False
    ordered = y.iloc[np.argsort(x.to_numpy())]
    ordered = ordered if y.dtype.kind in "biuf" else pd.Series(pd.factorize(ordered)[0])
    return ordered.is_monotonic_increasing or ordered.is_monotonic_decreasing


def _named_table(rows: Any) -> Table:
    """Columns without names are called x0, x1, ... as in scikit-learn."""
    if has_names(rows):
        return as_table(rows)
    names = [f"x{j}" for j in range(rows.shape[1])]
    table = as_table(rows, names)
    return table if table.matrix is not None else replace(table.renamed(names), has_header=True)


def resolved(schema: Schema, given: Any, setting: Setting) -> list[str]:
    """The columns that a parameter lists, by the names that they have in the Schema."""
    row = pd.DataFrame(np.zeros((1, len(schema.file_columns))), columns=schema.file_columns)
    return _resolve(as_table(row), given, setting)


def positions(rows: Any, given: Any, setting: Setting) -> list[int]:
    """The same as places in a frame or an array."""
    table = _named_table(rows)
    return [table.names.index(name) for name in _resolve(table, given, setting)]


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
