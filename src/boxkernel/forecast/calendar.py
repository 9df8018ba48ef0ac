"""The calendar as sparse designs: recurring days, and seasons too long for a kernel."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse

from boxkernel.forecast.steps import WEEK, YEAR, Step
from boxkernel.readers.zones import DAY
from boxkernel.runtime.arrays import Floats, Indices, Mask
from boxkernel.table.calendar import features_of

#: A kernel's context must hold a season about one and a half times.
LONGEST_PERIOD = 340
_EASTER = range(-48, 61)  # days, from Carnival to Corpus Christi
_DATES = (1, 1), (2, 14), (5, 1), (7, 4), (10, 31), (11, 11), (12, 24), (12, 25), (12, 26), (12, 31)
#: The fourth Thursday of November, the last Monday of May and the first Monday of September.
_WEEKDAYS = [
    ((month - 1) * 5 + week) * 7 + day for month, week, day in ((11, 3, 3), (5, 4, 0), (9, 0, 0))
]
_THANKSGIVING = _WEEKDAYS[0]


def patterns_of(step: Step, index: Indices) -> tuple[str, ...]:
    """The designs that rows in these periods can support."""
    if step.unit != "second" or step.size > 2 * WEEK:
        return ()
    span, is_daily = np.ptp(step.starts(np.array([index.min(), index.max()]))), step.size <= DAY
    wanted = {
        "holidays": span >= 400 * DAY,
        # Nothing says whether a week is named by its first day or by its last.
        "holidays before": span >= 400 * DAY and not is_daily,
        "day of the month": is_daily and span >= 180 * DAY,
        "year": is_daily and span >= 1.8 * YEAR,
        "long season": any(LONGEST_PERIOD < p <= np.ptp(index) / 2 for p in step.periods),
    }
    return tuple(name for name, is_wanted in wanted.items() if is_wanted)


def design(pattern: str, step: Step, index: Indices) -> sparse.csr_matrix:
    """A row for each of these periods."""
    distinct, places = np.unique(index, return_inverse=True)
    times = step.times(distinct)
    if pattern == "year":
        found = hats(times / YEAR * 24, 24)
    elif pattern == "long season":
        knots = 96 if len(step.periods) == 1 or step.periods[0] > LONGEST_PERIOD else 168
        longest = min(p for p in step.periods if p > LONGEST_PERIOD)
        found = hats(distinct / longest * knots, knots)
    elif pattern == "day of the month":
        found = indicators(features_of(times, ("day",))[0].astype(np.intp) - 1, 31)
    else:
        days = np.arange(max(round(step.size / DAY), 1)) * (-DAY if "before" in pattern else DAY)
        found = sum((_holidays(times + day) for day in days[1:]), _holidays(times))
    return found[places]


def _holidays(times: Floats) -> sparse.csr_matrix:
    """Columns for each date, for days such as May's last Monday, for days around Easter, and for
    the day after Thanksgiving.
    """
    dates, weekdays = (
        c.astype(np.intp) for c in features_of(times, ("anniversary", "weekday_of_month"))
    )
    days, easters = (times // DAY).astype(np.intp), _easters()
    latest = easters[(easters.searchsorted(days - _EASTER.start, "right") - 1).clip(0)]
    after = features_of(times - DAY, ("weekday_of_month",))[0] == _THANKSGIVING
    parts = (dates, 372), (weekdays, 420), (days - latest - _EASTER.start, len(_EASTER))
    return sparse.hstack([indicators(*part) for part in (*parts, (after - 1, 1))], "csr")


@cache
def well_known() -> Mask:
    """The columns of the holidays that many places keep.

    In a few years of weekly totals, many days coincide with a holiday. These are believed first.
    """
    dates = [31 * (month - 1) + day - 1 for month, day in _DATES]
    weekdays = [372 + code for code in _WEEKDAYS]
    easter = [792 + day - _EASTER.start for day in (-2, 0, 1, 39, 50)]
    count = 792 + len(_EASTER) + 1
    return np.isin(np.arange(count), [*dates, *weekdays, *easter, count - 1])


@cache
def _easters() -> Indices:
    """In days from 1970."""
    found = [pd.Timestamp(year, 1, 1) + pd.offsets.Easter() for year in range(1900, 2200)]
    return pd.DatetimeIndex(found).to_numpy("datetime64[D]").astype(np.intp)


def indicators(codes: Indices, count: int) -> sparse.csr_matrix:
    """A code that is not from 0 to count - 1 gets an empty row."""
    rows = np.flatnonzero((codes >= 0) & (codes < count))
    entries = np.ones(len(rows), np.float32), (rows, codes[rows])
    return sparse.csr_matrix(entries, (len(codes), count))


def hats(places: Floats, count: int) -> sparse.csr_matrix:
    """Linear interpolation between knots at the whole numbers, around a circle of `count`."""
    below = np.floor(places).astype(np.intp)
    shares = np.c_[1 - (places - below), places - below].astype(np.float32).ravel()
    columns = (np.c_[below, below + 1] % count).ravel()
    return sparse.csr_matrix(
        (shares, columns, 2 * np.arange(len(places) + 1)), (len(places), count)
    )


def by_series(design: sparse.csr_matrix, series: Indices, count: int) -> sparse.csr_matrix:
    """The design with a set of columns of its own for each of `count` series."""
    width = design.shape[1]
    columns = design.indices + width * series.repeat(np.diff(design.indptr))
    return sparse.csr_matrix((design.data, columns, design.indptr), (len(series), count * width))
