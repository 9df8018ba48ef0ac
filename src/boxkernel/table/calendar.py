"""The features of a moment in time: its trend, time of day, weekday, season and recurring day."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from boxkernel.readers.zones import DAY
from boxkernel.runtime.arrays import Floats
from boxkernel.table.operations import NUMPY, Operations

_YEAR = 365.2425  # days
# From 1901 to 2099, dates fall on the same weekdays again after 28 years.
_CYCLE = 28 * 365 + 7
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def supported(seconds: Floats) -> tuple[str, ...]:
    """The features that these local times vary in, and span enough to learn."""
    if not len(days := np.unique(seconds // DAY)):
        return ("trend",)
    span, has_clock = days[-1] - days[0], np.ptp(seconds % DAY) > 0
    is_daily = len(days) > 1 and np.diff(days).min() < 28 and np.ptp(days % 7) > 0
    wanted = {
        ("trend",): True,
        ("hour", "hour_sin", "hour_cos"): has_clock,
        ("weekday",): is_daily and span >= 7,
        ("day",): is_daily and span >= 90,
        ("season_sin", "season_cos"): span >= 400,
        ("hour_of_week",): has_clock and is_daily and span >= 21,
        ("anniversary", "weekday_of_month"): is_daily and span >= 400,
    }
    return tuple(name for names, is_wanted in wanted.items() if is_wanted for name in names)


def features_of(seconds: Any, names: tuple[str, ...], ops: Operations = NUMPY) -> list[Any]:
    """The named features of local times, given as seconds from 1970."""
    clock = seconds % DAY
    days, hours, tables = (seconds - clock) / DAY, clock / 3600, _tables()

    def of_day(name: str) -> Any:
        return ops.take(tables[name], days % _CYCLE)

    formulas: dict[str, Callable[[], Any]] = {
        "trend": lambda: seconds / DAY,
        "hour": lambda: hours,
        "hour_sin": lambda: ops.sin(hours * (np.pi / 12)),
        "hour_cos": lambda: ops.sin((hours + 6) * (np.pi / 12)),
        "season_sin": lambda: ops.sin(days % _YEAR * (2 * np.pi / _YEAR)),
        "season_cos": lambda: ops.sin(days % _YEAR * (2 * np.pi / _YEAR) + np.pi / 2),
        "hour_of_week": lambda: of_day("weekday") * 24 + (clock - clock % 3600) / 3600,
    }
    return [of_day(name) if name in tables else formulas[name]() for name in names]


@cache
def _tables() -> dict[str, Floats]:
    """For each day of the cycle that begins with 1970."""
    days = pd.date_range("1970-01-01", periods=_CYCLE)
    month, day, weekday = (
        np.asarray(part, float) for part in (days.month, days.day, days.day_of_week)
    )
    # Holidays fall on days such as the fourth Thursday of November, or the last Monday of May.
    is_last = (day + 7 > np.asarray(days.days_in_month)) & (month != 11)
    week = np.where(is_last, 4, (day - 1) // 7)
    return {
        "weekday": weekday,
        "day": day,
        "anniversary": (month - 1) * 31 + day - 1,
        "weekday_of_month": ((month - 1) * 5 + week) * 7 + weekday,
    }
