"""The Roles of a table's features in a forecast: which is the time, and which name the series."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from boxkernel.forecast.steps import Step, step_of
from boxkernel.gp.features import columns_of
from boxkernel.readers.zones import DAY
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.caches import WithCaches
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import quoted
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.date import Date
from boxkernel.table.columns.number import Number
from boxkernel.table.schema import TypedTable

#: Stands for a missing cell in a series' name, which would not equal itself.
NAMELESS = -1e30
_MOST_TRIED, _MOST_KEYS = 12, 3  # columns that may name a series
_ROWS_A_TWIN = 50
_FEWEST_VALUES = 4  # in a typical series that nobody has declared


@dataclass(frozen=True, eq=False)
class Roles(WithCaches):
    """`time` and `keys` are places among the features. `names` holds the keys of each series."""

    step: Step
    time: int
    keys: Indices
    names: Floats

    def times(self, rows: Rows) -> Floats:
        """A date's first feature counts days."""
        values = columns_of(rows, np.array([self.time]))[:, 0]
        return values if self.step.unit == "number" else np.round(values * DAY, 3)

    def keys_of(self, rows: Rows) -> Floats:
        return np.nan_to_num(columns_of(rows, self.keys), nan=NAMELESS)

    def series(self, rows: Rows) -> Indices:
        """The number of each row's series, or -1 for a new one."""
        names, places = _distinct(self.keys_of(rows))
        return np.array(
            [self._numbers.get(name, -1) for name in map(tuple, names.tolist())], np.intp
        )[places]

    @cached_property
    def _numbers(self) -> dict[tuple[float, ...], int]:
        return {tuple(name): k for k, name in enumerate(self.names.tolist())}

    def extended(self, rows: Rows) -> "Roles":
        """The Roles with any new series of these rows, after the known ones."""
        new = _distinct(self.keys_of(rows)[self.series(rows) < 0])[0]
        return replace(self, names=np.vstack([self.names, new]))


def _distinct(keys: Floats) -> tuple[Floats, Indices]:
    """The distinct rows in order, and the place of each row among them."""
    places = np.zeros(len(keys), dtype=np.intp)
    for column in keys.T:
        values, codes = np.unique(column, return_inverse=True)
        places = places * len(values) + codes
        places = (
            np.unique(places, return_inverse=True)[1]
            if places.any() and keys.shape[1] > 1
            else places
        )
    found = np.empty((places.max(initial=-1) + 1, keys.shape[1]))
    found[places] = keys
    return found, places


def declared_roles(table: TypedTable, rows: Rows, series: list[str], twins: int = 0) -> Roles:
    """The Roles of a table whose features are `rows`. A ValueError says why it has none.

    Up to that many rows may be `twins` of another, for the same series and time.
    """
    schema, column = table.schema, table.schema.column(table.schema.time)
    firsts = schema.origins.searchsorted([schema.names.index(n) for n in (schema.time, *series)])
    are_dates = isinstance(column, Date) and column.has_trend
    roles = Roles(
        Step("second" if are_dates else "number", 1, 0), int(firsts[0]), firsts[1:], np.empty(0)
    )
    (names, numbers), times = _distinct(roles.keys_of(rows)), roles.times(rows)
    order = np.lexsort((times, numbers))
    moments = table.values(schema.time)
    refuse_twins(table, series, numbers, moments, twins)
    if (step := step_of(numbers[order], times[order], are_dates=are_dates)) is None:
        raise ValueError(
            f"The times in {quoted(schema.time)} have no regular step, so the rows are not series. "
            "Add them up by day, week or month, with a row of 0 where nothing happened. For single "
            "events, such as house sales, use the automatic regressor with a time instead."
        )
    refuse_twins(table, series, numbers, moments if step.is_fine else step.index(times), twins)
    return replace(roles, step=step, names=names)


def refuse_twins(
    table: TypedTable,
    series: list[str],
    numbers: Indices,
    times: Floats | Indices,
    allowed: int = 0,
) -> None:
    order = np.lexsort((times, numbers))
    twins = np.flatnonzero((np.diff(numbers[order]) == 0) & (np.diff(times[order]) == 0))
    if len(twins) <= allowed:
        return
    first = int(order[twins[0]])
    problem = f"Two rows are for {described(table, series, first)}. Add such rows up, or name in "
    raise ValueError(Message(problem, Setting("series"), " each column that tells them apart."))


def described(table: TypedTable, series: list[str], row: int) -> str:
    """A row's series and time, such as "shop 'A' at 2024-01-01"."""
    cells = dict(zip(table.schema.names, table.cells(row), strict=True))
    time = cells[table.schema.time]
    when = time if isinstance(time, str) else f"{time:.12g}"
    names = ", ".join(f"{name} {quoted(_named(cells[name]))}" for name in series)
    return f"{names} at {when}" if names else f"the time {when}"


def _named(cell: object) -> str:
    """A missing cell is NaN, and an unseen one None."""
    return cell if isinstance(cell, str) else ""


def apparent_series(table: TypedTable, rows: Rows) -> tuple[list[str], Roles] | None:
    """The fewest columns by which the rows form regular series, if any do."""
    schema = table.schema
    if not schema.time or schema.sparse:
        return None
    times = np.unique(table.values(schema.time), return_inverse=True)[1]
    # A record that was entered twice must not turn the series into events.
    crowd, twins = np.median(np.bincount(times)), 1 + len(times) // _ROWS_A_TWIN
    sizes = {n: size for n in schema.names if n != schema.time and (size := _levels(table, n))}
    likely = sorted(sizes, key=lambda n: not isinstance(schema.column(n), Category))[:_MOST_TRIED]
    for count in range(_MOST_KEYS + 1):
        for names in map(list, combinations(likely, count)):
            if np.prod([sizes[name] for name in names]) < crowd:
                continue
            try:
                roles = declared_roles(table, rows, names, twins)
            except ValueError:
                continue
            lengths = np.bincount(roles.series(rows))
            if np.median(lengths) >= _FEWEST_VALUES:
                return names, roles
    return None


def _levels(table: TypedTable, name: str) -> int:
    """How many values a column has, if it could name series, and otherwise 0."""
    column, values = table.schema.column(name), table.values(name)
    if not isinstance(column, Category | Number) or np.any(np.nan_to_num(values) % 1):
        return 0
    count = len(np.unique(values))
    return count if 1 < count <= len(values) / _FEWEST_VALUES + 1 else 0
