"""The regular series that the rows of a Dataset form, and the simple rule that forecasts them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from boxkernel.forecast.calendar import LONGEST_PERIOD
from boxkernel.forecast.panel import Panel
from boxkernel.forecast.roles import Roles, apparent_series, declared_roles
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.table.schema import TypedTable
from boxkernel.workflow.dataset import Dataset


@dataclass(frozen=True, eq=False)
class RegularSeries:
    """The series of a Dataset. The columns `keys` tell them apart."""

    data: Dataset
    keys: list[str]
    roles: Roles

    def locate(self, table: TypedTable) -> tuple[Indices, Indices]:
        """Each row's series, which is -1 for a new one, and its period."""
        rows = table.features()
        return self.roles.series(rows), self.roles.step.index(self.roles.times(rows))

    @cached_property
    def cells(self) -> tuple[Indices, Indices]:
        """The series and the period of each row of the Dataset."""
        return self.locate(self.data.X)

    @cached_property
    def panel(self) -> Panel:
        return Panel.of(*self.cells, self.data.y)

    @cached_property
    def season(self) -> int:
        """The number of steps in the shortest season, or 1 if there is none."""
        step = self.roles.step
        is_plain = step.unit == "number"
        periods = self.panel.apparent_periods(LONGEST_PERIOD) if is_plain else step.periods
        return round(min(periods, default=1))

    def name(self, series: int) -> str:
        """The cells that name a series. One that is alone is named after the target."""
        table = self.data.X
        row = table.cells(int(np.argmax(self.cells[0] == series)))
        cells = dict(zip(table.schema.names, row, strict=True))
        return ", ".join(str(cells[key]) for key in self.keys) or self.data.target.name


def series_of(data: Dataset) -> RegularSeries | None:
    """The series that the user declared, or else any that a regression over time appears to have.

    Under groups the tested series are new, so they have no past to be judged against.
    """
    if data.series is not None:
        roles = declared_roles(data.X, data.X.features(), data.series)
        return RegularSeries(data, data.series, roles)
    if data.target.classify or data.groups is not None or not data.schema.time:
        return None
    found = apparent_series(data.X, data.X.features())
    return None if found is None else RegularSeries(data, *found)


class Naive(NamedTuple):
    """For each row: the seasonal naive forecast, its standard deviation, and MASE's divisor."""

    mean: Floats
    std: Floats
    scale: Floats


def seasonal_naive(past: Panel, season: int, series: Indices, index: Indices) -> Naive:
    """Each later period gets the latest value of its season, however far back that lies.

    A series with no two values a season apart gets its last value. The errors are taken to be a
    random walk, with steps as large as the rule's own errors in the past.
    """
    owners, periods = past.cells
    has_season = past.means(~np.isnan(past.values - past.at(owners, periods - season)) * 1.0) > 0
    lags = np.where(has_season, season, 1)
    errors = past.values - past.at(owners, periods - lags[owners])
    seasons_ahead = -((past.ends[series] - index) // lags[series])
    return Naive(
        past.filled(season).at(series, index - seasons_ahead * lags[series]),
        np.sqrt(past.means(errors**2)[series] * seasons_ahead),
        past.means(np.abs(errors))[series],
    )
