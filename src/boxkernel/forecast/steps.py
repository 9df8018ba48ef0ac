"""The Step of a regular series: how its times are numbered, and which seasons follow from that.

A time is a number, or the seconds from 1970 on the local clock. Seasons follow that clock.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from boxkernel.readers.zones import DAY, HOUR
from boxkernel.runtime.arrays import Floats, Indices

WEEK, YEAR = 7 * DAY, 365.2425 * DAY
_MONDAY = 4 * DAY
#: The days of a month that pandas has names for. Any other is given by its number.
_MONTH_DAYS = ("MS", "ME", "BMS", "BME")
_NAMES = {WEEK: "week", DAY: "day", HOUR: "hour", 60.0: "minute", 1.0: "second"}


@dataclass(frozen=True)
class Step:
    """Period 0 begins at `origin`, and each lasts `size`. The `unit` is number, second or month."""

    unit: str
    size: float
    origin: float
    #: How far into its period a row's time lies.
    shift: float = 0.0
    #: For months: the day that names one, and the time of day.
    day: str = ""
    clock: float = 0.0
    #: Where some periods of each `cycle` are always closed, such as weekends, the open ones.
    cycle: int = 1
    slots: tuple[int, ...] = (0,)
    #: The seasons, in open periods, shortest first.
    periods: tuple[float, ...] = ()

    @property
    def is_fine(self) -> bool:
        """Whether the hour that comes twice when summer time ends is one period with two rows."""
        return self.unit == "second" and self.size <= HOUR

    def index(self, times: Floats) -> Indices:
        """The period that holds each time. A closed time belongs to the last open period."""
        counted = _months(times) if self.unit == "month" else times
        whole = np.floor((counted - self.origin) / self.size + 1e-6).clip(-1e15, 1e15)
        cycles, places = np.divmod(whole.astype(np.intp), self.cycle)
        return cycles * len(self.slots) + np.searchsorted(self.slots, places, "right") - 1

    def starts(self, index: Indices) -> Floats:
        """The first time of each period."""
        counted = self._counted(index)
        return _first_days(counted) if self.unit == "month" else counted

    def times(self, index: Indices) -> Floats:
        """The time that training would have written for each period."""
        counted = self._counted(index) + self.shift
        if self.unit != "month":
            return counted
        firsts = _first_days(counted)
        if self.day in _MONTH_DAYS:
            days = pd.to_datetime(firsts, unit="s") + 0 * pd.tseries.frequencies.to_offset(self.day)
            return days.to_numpy("datetime64[s]").astype(float) + self.clock
        lasts = _first_days(counted + 1) - DAY
        return np.minimum(firsts + (int(self.day) - 1) * DAY, lasts) + self.clock

    def _counted(self, index: Indices) -> Floats:
        cycles, places = np.divmod(index, len(self.slots))
        return self.origin + self.size * (cycles * self.cycle + np.array(self.slots)[places])

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.size:g}"
        count, name = self.size, "month"
        if self.unit == "second":
            length = next((n for n in _NAMES if self.size % n == 0), 1.0)
            count, name = self.size / length, _NAMES[length]
        elif self.size % 12 == 0:
            count, name = self.size / 12, "year"
        return f"{count:g} {name}" + "s" * (count != 1) + ", when open" * (self.cycle > 1)


def step_of(series: Indices, times: Floats, *, are_dates: bool) -> Step | None:
    """The Step of rows that are sorted by series and time, or None if they have no regular one."""
    changes = np.diff(times)[np.diff(series) == 0]
    distinct = np.unique(times)
    changes = changes[changes > 0] if changes.any() else np.diff(distinct)
    changes = _rounded(changes[:: 1 + len(changes) // 100_000])
    if not len(changes):
        return None
    values, counts = np.unique(changes, return_counts=True)
    usual = float(values[counts.argmax()])
    is_fixed = _divides(usual, changes) and len(changes) > 3 and usual % WEEK == 0
    if are_dates and usual >= 27 * DAY and not is_fixed:
        steps = [_monthly(distinct, changes)]
    else:
        whole = are_dates or not np.any(values % 1)
        common = float(np.gcd.reduce(values.astype(np.int64))) if whole else float(values[0])
        sizes = [size for size in (usual, common) if size and _divides(size, changes)]
        steps = [_fixed(size, distinct, are_dates=are_dates) for size in sizes]
    return next((step for step in steps if _is_filled(step, series, times)), None)


def _rounded(values: Floats) -> Floats:
    """To nine figures or so, since 0.3 - 0.2 is not quite 0.1."""
    units = 10.0 ** (np.floor(np.log10(values)) - 8)
    return np.where(values % 1 == 0, values, np.rint(values / units) * units)


def _divides(size: float, changes: Floats) -> bool:
    """Nearly all, since summer time shifts the clock."""
    counts = changes / size
    return bool(np.mean(np.abs(counts - np.rint(counts)) < 2e-3) >= 0.95)


def _is_filled(step: Step, series: Indices, times: Floats) -> bool:
    """Whether most rows follow at once on another, and gaps do not swamp the values."""
    changes = np.diff(step.index(times))[np.diff(series) == 0]
    return not len(changes) or bool(np.median(changes) <= 2 and changes.mean() <= 20)


def _fixed(size: float, times: Floats, *, are_dates: bool) -> Step:
    phases = (times - times[-1] + size / 2) % size - size / 2
    origin = float(times[-1] + phases.min())
    step = Step("second" if are_dates else "number", size, origin, float(times[-1]) - origin)
    if not are_dates:
        return step
    if DAY % size:
        seasons = (DAY, WEEK) if size < DAY else (YEAR,)
        return replace(step, periods=tuple(n / size for n in seasons if n >= 2 * size))
    return _with_open_hours(replace(step, origin=_MONDAY + (origin - _MONDAY) % size), times)


def _with_open_hours(step: Step, times: Floats) -> Step:
    """A time of day, or a weekday, is closed if it never occurs in enough days or weeks."""
    per_day = round(DAY / step.size)
    days, places = np.divmod(step.index(times), per_day)
    hours = np.unique(places) if np.ptp(days) >= 3 else np.arange(per_day)
    weekdays = np.unique(days % 7) if np.ptp(days) >= 14 else np.arange(7)
    slots = (per_day * weekdays[:, None] + hours).ravel().tolist()
    periods = tuple(float(n) for n in sorted({len(hours), len(slots)}) if n > 1)
    if len(slots) == 7 * per_day:
        return replace(step, periods=periods)
    return replace(step, cycle=7 * per_day, slots=tuple(slots), periods=periods)


def _monthly(times: Floats, changes: Floats) -> Step:
    """A month's end names the months up to it, and its start those from it on."""
    size = int(np.gcd.reduce(np.rint(changes * 12 / YEAR).astype(np.int64))) or 1
    days, last = pd.to_datetime(times[-2000:], unit="s"), float(_months(times[-1:])[0])
    offsets = map(pd.tseries.frequencies.to_offset, _MONTH_DAYS)
    named = (
        name
        for name, own in zip(_MONTH_DAYS, offsets, strict=True)
        if (days + 0 * own == days).all()
    )
    day = next(named, str(int(np.median(days.day))))
    number = int(np.median(days.day))
    shift = 0.0 if number < 8 else size - 1.0 if number > 24 else last % size
    periods = (12 / size,) if size <= 6 else ()
    return Step("month", size, last - shift, shift, day, float(times[-1] % DAY), periods=periods)


def _months(times: Floats) -> Floats:
    return np.floor(times).astype("datetime64[s]").astype("datetime64[M]").astype(float)


def _first_days(months: Floats) -> Floats:
    return months.astype(np.int64).astype("datetime64[M]").astype("datetime64[s]").astype(float)
