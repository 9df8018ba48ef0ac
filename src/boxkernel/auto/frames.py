"""A forecast's series and times, in the types in which the caller gave them."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boxkernel.readers.frames import as_rows, has_names
from boxkernel.readers.spelling import canonical
from boxkernel.runtime.arrays import Indices
from boxkernel.table.columns.base import UNSEEN
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.date import Date
from boxkernel.table.schema import Schema, TypedTable


@dataclass(frozen=True, eq=False)
class Labels:
    """`series` holds, by column, the cell of each series."""

    series: dict[str, NDArray]
    #: The frequency if the times were periods, and the zone if they had a named one.
    period: str = ""
    zone: str = ""

    def of(self, series: Indices) -> dict[str, Any]:
        return {name: cells[series] for name, cells in self.series.items()}

    def order(self, count: int) -> Indices:
        """That many series, sorted by their cells. Numbers sort as numbers."""
        keys = [own if own.dtype != object else own.astype(str) for own in self.series.values()]
        return np.lexsort([np.arange(count), *reversed(keys)])

    def extended(self, X: Any, table: TypedTable, used: Indices, series: Indices) -> "Labels":
        """With the series of the rows of X that are `used`, if they have later numbers."""
        numbers, firsts = np.unique(series, return_index=True)
        found = {}
        for name, cells in self.series.items():
            new = _cells(X, table, used, name, firsts[numbers >= len(cells)])
            found[name] = _plain([*cells.tolist(), *new.tolist()])
        return replace(self, series=found)

    def joined(self, others: list["Labels"]) -> "Labels":
        """With the series that each of the others has added to these."""
        found = {}
        for name, cells in self.series.items():
            added = (cell for own in others for cell in own.series[name][len(cells) :].tolist())
            found[name] = _plain([*cells.tolist(), *added])
        return replace(self, series=found)


def labels_of(X: Any, table: TypedTable, used: Indices, keys: list[str], series: Indices) -> Labels:
    """`table` holds the rows of X that are `used`, and `series` numbers them."""
    dtype = getattr(_column(X, table.schema, table.schema.time), "dtype", None)
    period = dtype.name[len("period[") : -1] if isinstance(dtype, pd.PeriodDtype) else ""
    zone = getattr(getattr(dtype, "tz", None), "key", None) or getattr(
        getattr(dtype, "tz", None), "zone", ""
    )
    empty = Labels({name: np.empty(0, object) for name in keys}, period, zone or "")
    return empty.extended(X, table, used, series)


def _column(X: Any, schema: Schema, name: str) -> pd.Series | None:
    if X is None or isinstance(X, TypedTable):
        return None
    rows = as_rows(X, [schema.time])
    if not has_names(rows):
        return pd.Series(rows[:, schema.file_columns.index(name)])
    label = next((label for label in rows.columns if str(label) == name), None)
    found = None if label is None else rows[label]
    return found if found is None or isinstance(found, pd.Series) else found.to_pandas()


def _cells(X: Any, table: TypedTable, used: Indices, name: str, rows: Indices) -> NDArray:
    """Text is in its level's spelling, and any other cell as it was given."""
    column, given = table.schema.column(name), _column(X, table.schema, name)
    levels = [None if np.isnan(v) else column.shown(v) for v in table.values(name)[rows]]
    cells = levels if given is None else given.iloc[used[rows]].tolist()
    pairs = zip(levels, cells, strict=True)
    return _plain([level if isinstance(cell, str) else cell for level, cell in pairs])


def _plain(cells: list[Any]) -> NDArray:
    """As an array that a model file can hold."""
    if cells and all(isinstance(cell, int | float) for cell in cells):
        return np.array(cells)
    return np.array(
        [None if pd.isna(c) else c if isinstance(c, int | float) else str(c) for c in cells], object
    )


def time_column(labels: Labels, table: TypedTable) -> Any:
    column, values = table.schema.column(table.schema.time), table.values(table.schema.time)
    if not (isinstance(column, Date) and column.has_trend):
        numbers = values if np.any(values % 1) else values.astype(np.int64)
        return _periods(numbers, labels.period) if labels.period else numbers
    is_zoned = bool(labels.zone) or (len(column.zones) > 0 and not column.zones[0].changes)
    seconds = values if is_zoned else column.local(values)
    times = pd.DatetimeIndex(np.rint(seconds * 1e3).astype("datetime64[ms]")).as_unit("us")
    if labels.period:
        # A period is read by its name, so the fiscal 2020Q1 has been the calendar's first quarter.
        is_quarter = "Q" in labels.period
        return (
            _periods(times.to_period("Q"), labels.period)
            if is_quarter
            else times.to_period(labels.period)
        )
    if is_zoned:
        return times.tz_localize("UTC").tz_convert(
            labels.zone or timezone(timedelta(seconds=column.zones[0].offsets[0]))
        )
    return times


def _periods(names: Any, frequency: str) -> pd.PeriodIndex:
    codes, distinct = pd.factorize(names)
    return pd.PeriodIndex(list(map(str, distinct)), freq=frequency)[codes]


def with_one_spelling(table: TypedTable, keys: list[str]) -> TypedTable:
    """The table with the names that differ only in case as one, in the commonest spelling."""
    columns = dict(table.schema.columns)
    for name in keys:
        if isinstance(old := columns[name], Category) and old.is_folded:
            codes = table.values(name)
            counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(old.levels))
            usual = {
                canonical(old.levels[k]): old.levels[k] for k in np.argsort(counts, kind="stable")
            }
            spellings = {level: level for level in old.levels} | old.aliases
            aliases = {text: usual[canonical(level)] for text, level in spellings.items()}
            columns[name] = Category(
                sorted(usual.values()), {a: b for a, b in aliases.items() if a != b}
            )
    return (
        table
        if columns == table.schema.columns
        else table.under(replace(table.schema, columns=columns))
    )


def with_new_levels(schema: Schema, keys: list[str], X: Any) -> tuple[Schema, Schema]:
    """The Schema with the levels that X adds to these categories, after the known ones.

    In the first, new names that differ only in case are one level. In the second they stay apart.
    """
    table, merged, apart = schema.table_of(X), dict(schema.columns), dict(schema.columns)
    for name, found in zip(keys, table.find_all(keys), strict=True):
        if isinstance(column := apart[name], Category):
            cells = table[found]
            texts = np.array(cells.texts(), dtype=object)[np.asarray(column.parse(cells)) == UNSEEN]
            new = [text for text, _ in Counter(texts).most_common()]
            usual = {canonical(text): text for text in reversed(new)}
            aliases = {text: own for text in new if (own := usual[canonical(text)]) != text}
            apart[name] = replace(column, levels=[*column.levels, *sorted(new)])
            levels = [*column.levels, *sorted(usual.values())]
            merged[name] = replace(column, levels=levels, aliases=column.aliases | aliases)
    whole = replace(schema, columns=apart)
    return whole if merged == apart else replace(schema, columns=merged), whole
