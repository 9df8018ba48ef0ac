"""The rows that a forecaster makes for itself: the next steps, with what is known of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boxkernel.forecast.model import Forecast, Located
from boxkernel.forecast.roles import NAMELESS, described, refuse_twins
from boxkernel.readers.table import Table
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import listed
from boxkernel.table.columns.date import Date
from boxkernel.table.schema import Schema, TypedTable


@dataclass(frozen=True)
class Future:
    """`keys` are the columns that name a series, and `known` are those that are known ahead."""

    forecast: Forecast
    schema: Schema
    keys: list[str]
    known: list[str]

    def next_rows(self, order: Indices, horizon: int) -> tuple[TypedTable, Indices]:
        """The next steps of the series in that `order`, and each row's series."""
        series, names = order.repeat(horizon), self.schema.names
        matrix = np.full((len(series), len(names)), np.nan)
        ahead = np.tile(np.arange(1, horizon + 1), len(order))
        matrix[:, names.index(self.schema.time)] = self.moments(series, ahead)
        return self.named(matrix, series), series

    def named(self, matrix: Floats, series: Indices) -> TypedTable:
        """A table of those values, with the keys of those series filled in."""
        keys, columns = self.forecast.roles.names[series], map(self.schema.names.index, self.keys)
        matrix[:, list(columns)] = np.where(keys == NAMELESS, np.nan, keys)
        return TypedTable(self.schema, matrix)

    def moments(self, series: Indices, ahead: Indices | int) -> Floats:
        """The time column's value, that many steps after the end of each series."""
        ends, step = self.forecast.history.ends, self.forecast.roles.step
        column = self.schema.column(self.schema.time)
        distinct, places = np.unique(ends[series] + ahead, return_inverse=True)
        times = step.times(distinct)[places]
        if not (isinstance(column, Date) and column.zones):
            return times
        if step.is_fine and step.cycle == 1:  # time itself runs on when the clocks change
            return column.zones[0].moments(step.times(ends))[series] + ahead * step.size
        return column.zones[0].moments(times)

    def ahead(self, table: TypedTable, advice: str) -> Located:
        """Where the rows lie. One that is not after the end of its series is refused."""
        located = self.forecast.locate(table.features())
        if len(past := np.flatnonzero(located.ahead < 1)):
            if np.isnan(table.values(table.schema.time)[past[0]]):
                raise ValueError(f"Row {past[0]}, counted from 0, has no {table.schema.time!r}.")
            what = described(table, self.keys, int(past[0]))
            raise ValueError(f"The row for {what} is not after the end of its series. {advice}")
        return located

    def table_of(self, X: Any) -> Table:
        """A caller's rows, which must have the columns that are known ahead."""
        table = None if X is None else self.schema.table_of(X)
        absent = [name for name in self.known if table is None or not table.find(name)]
        if absent or table is None:
            problem = (
                f"The forecast needs {listed(absent)} for each time to come. Give that table as "
            )
            advice = ", or fit again with ", Setting("drop"), " if it is not known ahead."
            raise ValueError(Message(problem, Setting("future"), *advice))
        return table

    def filled(self, rows: TypedTable, series: Indices, given: Any) -> tuple[TypedTable, Indices]:
        """The rows with their known columns from the `given` table.

        A series that ended before the others, and that the table does not name, has closed.
        """
        table, ends = self.schema.read_table(self.table_of(given)), self.forecast.history.ends
        rows = asked_rows = replace(table, matrix=rows.matrix)
        offered, asked = (self.forecast.locate(own.features()) for own in (table, rows))
        old = np.flatnonzero(offered.series >= 0)
        refuse_twins(
            table[old], self.keys, offered.series[old], table.values(self.schema.time)[old]
        )
        places = {pair: place for place, pair in enumerate(_pairs(offered))}
        is_open = (ends[series] == ends.max()) | np.isin(series, offered.series)
        rows, found = rows[is_open], np.array([places.get(p, -1) for p in _pairs(asked)])[is_open]
        if found.min() < 0:
            problem = (
                f" has no row for {described(rows, self.keys, int(found.argmin()))}. It needs "
                f"{listed(self.known)} for each step of the horizon, which counts from each "
                "series' own last value. To forecast just the rows that you have, use predict."
            )
            raise ValueError(Message(Setting("future"), problem))
        if len(closed := np.flatnonzero(~is_open)):
            first = described(asked_rows, self.keys, int(closed[0]))
            problem = f"The forecast leaves out {len(np.unique(series[closed])):,} of the series, "
            cause = f" has no rows for them. The first would have been for {first}."
            warn(Message(problem, "which ended early, since ", Setting("future"), cause))
        columns = [self.schema.names.index(name) for name in self.known]
        rows.matrix[:, columns] = table.matrix[found][:, columns]
        return rows, series[is_open]


def _pairs(located: Located) -> Iterator[tuple[int, int]]:
    return zip(located.series.tolist(), located.index.tolist(), strict=True)
