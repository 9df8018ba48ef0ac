"""A forecast as a graph. What the series' own past gives is held as a table, up to a horizon."""

from typing import NamedTuple

import numpy as np

from boxkernel.export.blend import feature_values
from boxkernel.export.columns import last_below, local_times, taken
from boxkernel.export.graph import Tensor, beside, picked, where
from boxkernel.forecast.model import Forecast, Located
from boxkernel.forecast.quantiles import mean_of
from boxkernel.forecast.roles import NAMELESS
from boxkernel.forecast.scorer import Forecasted
from boxkernel.forecast.snapping import Snapping
from boxkernel.forecast.steps import YEAR
from boxkernel.readers.zones import DAY
from boxkernel.runtime.arrays import Floats
from boxkernel.table.columns.date import Date
from boxkernel.table.schema import Schema

_FEWEST_STEPS, _MOST_STEPS, _MOST_CELLS = 48, 8784, 2**21


def horizon_of(forecast: Forecast) -> int:
    """The steps that a graph holds: a year or more, as far as its table stays small."""
    step = forecast.roles.step
    year = YEAR / step.size if step.unit == "second" else 0
    wanted = np.clip(np.ceil(year) + 1, _FEWEST_STEPS, _MOST_STEPS)
    return int(max(forecast.horizon, min(wanted, _MOST_CELLS // len(forecast.history))))


class _Periods(NamedTuple):
    """The periods from the earliest end of a series to just past the last that a graph holds."""

    forecast: Forecast

    @property
    def numbers(self) -> np.ndarray:
        ends = self.forecast.history.ends
        return np.arange(ends.min(), ends.max() + horizon_of(self.forecast) + 2)

    def places(self, times: Tensor) -> Tensor:
        """An earlier or a missing time counts as the first, and a later one as the last."""
        step = self.forecast.roles.step
        slack = 1e-6 * (1 if step.unit == "month" else step.size)
        starts = step.starts(self.numbers) - slack
        return last_below(starts, times.filled(starts[0]))


def snapped(snapping: Snapping, schema: Schema, values: Tensor) -> Tensor:
    """`Snapping.transform`."""
    periods, j = _Periods(snapping.forecast), schema.names.index(schema.time)
    column, given = schema.column(schema.time), values.columns([j])
    times = snapping.forecast.roles.step.times(periods.numbers)
    if isinstance(column, Date) and column.zones:
        times = column.zones[0].moments(times)
    places = periods.places(local_times(column, given))
    is_inside = (places > 0).then("And", places < len(times) - 1)
    order = np.where(
        np.arange(len(schema.names)) == j, len(schema.names), np.arange(len(schema.names))
    )
    return beside([values, where(is_inside, taken(times, places), given)]).columns(order)


def forecast_scores(scorer: Forecasted, X: Tensor, table: Tensor | None) -> Tensor:
    """`table` holds the table model's scores. A row past the horizon gets NaN."""
    forecast, steps = scorer.forecast, horizon_of(scorer.forecast)
    roles, ends, periods = forecast.roles, forecast.history.ends, _Periods(forecast)
    series, times = _series(forecast, X), X.columns([roles.time])
    index = periods.places(times if roles.step.unit == "number" else times * DAY) + ends.min()
    ahead = (index - taken(np.r_[ends, ends.max()].astype(float), series)).at_least(0)
    cells = series * (steps + 2) + ahead.at_most(steps + 1)
    located, means, calendar = _tables(forecast, steps)
    total = taken(means, cells)
    if (effects := forecast.effects) is not None:
        effect = taken(calendar, cells)
        if effects.features is not None:
            f = feature_values(effects.features, X)
            effect += f @ effects.coef[:, None]
            if len(effects.leading):
                own = picked(effects.slopes, series.at_most(len(effects.slopes) - 1).cast(np.int64))
                effect += (f.columns(effects.leading) * own).reduce("Sum")
        units = taken(effects.units, series)
        total = (
            (total + units) * effect.then("Exp") - units
            if effects.is_log
            else total + units * effect
        )
    total = where(total < forecast.floor, forecast.floor, total)
    if scorer.table is None or table is None:
        return total
    share = scorer.table.share
    weights = taken(share.at(located), cells)
    own = where(weights < 1, (1 - weights) * total, 0)
    return where(ahead > steps, np.nan, own + weights * taken(share.scales, series) * table)


def _series(forecast: Forecast, X: Tensor) -> Tensor:
    """The number of each row's series. A new one comes last."""
    names, keys = forecast.roles.names, forecast.roles.keys
    X.graph.widest = max(X.graph.widest, len(names))
    matches = X.zeros() + np.ones(len(names))
    for key, own in zip(keys, names.T, strict=True):
        matches *= X.columns([key]).filled(NAMELESS).equals(own).cast()
    return matches @ (np.arange(len(names))[:, None] - len(names)) + len(names)


def _tables(forecast: Forecast, steps: int) -> tuple[Located, Floats, Floats]:
    """For each series and each step from 0 to one too many: the plain mean, and the calendar."""
    ends = forecast.history.ends
    series = np.r_[np.arange(len(ends)), -1].repeat(steps + 2)
    ahead = np.tile(np.arange(steps + 2), len(ends) + 1)
    located = Located(series, np.r_[ends, ends.max()][series] + ahead, ahead)
    means, calendar = np.full(len(series), np.nan), np.zeros(len(series))
    inside = np.flatnonzero((ahead > 0) & (ahead <= steps))
    means[inside] = mean_of(forecast.plain(series[inside], ahead[inside]), forecast.plain_floor)
    if forecast.effects is not None:
        calendar = forecast.effects.of_calendar(forecast.roles.step, series, located.index)
    return located, means, calendar
