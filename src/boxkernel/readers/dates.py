"""A column as dates or clock times, and the notation in which its text is written."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boxkernel.readers import counts
from boxkernel.readers.cells import Cells
from boxkernel.readers.days import MONTHS, ORDERS, Day, split
from boxkernel.readers.numbers import Numerals
from boxkernel.readers.zones import DAY, named_zone
from boxkernel.runtime.arrays import Floats, Mask
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import quoted

#: By strptime's rule, a year of two digits is at most this one.
LAST_YEAR = 2068
#: The latest median of a column's years. Only the name can tell 1940 from 2040.
_LATEST_MEDIAN, _LATEST_BIRTHS = 2045, 2027
_BIRTHS = re.compile("birth|born|dob|geb", re.IGNORECASE)
_FIRST, _END = ((date(year, 1, 1) - date(1970, 1, 1)).days * DAY for year in (1678, 2262))
_NO_DATE = re.compile(r"NaT|0|(0000-00-00|00[./]00[./]0000)([ T].*)?")
_OFFSET = r"(Z|[-+]\d\d:\d\d)$"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Times(NamedTuple):
    """For each row: its seconds as its own clock shows them, and that clock's offset from UTC.

    Each is NaN where it is not given. `words` are the rows that hold something else.
    """

    local: Floats
    offsets: Floats
    words: Mask


@dataclass(frozen=True)
class DateFormat:
    """How training wrote its dates. A cell that can mean only one date is read in any column."""

    #: Whether the cells are times of day, which are counted from midnight and not from 1970.
    is_clock: bool = False
    #: Those of `ORDERS` that the column has shown.
    orders: tuple[str, ...] = ()
    #: The latest year that two digits can stand for.
    last_year: int = LAST_YEAR
    #: One of `COUNTS`, if the dates were numbers.
    count: str = ""
    #: A pattern of strptime, if the file declared one.
    pattern: str = ""

    def __post_init__(self) -> None:
        if not (set(self.orders) <= ORDERS.keys() and self.count in ("", *counts.COUNTS)):
            raise ValueError("a column's dates have an unknown format")

    @classmethod
    def of(cls, cells: Cells) -> Self | None:
        """The format of a training column of stored times or of text, if any fits some cells."""
        if isinstance(cells.declared, cls):
            return cells.declared
        if not cells.is_text:
            is_time = pa.types.is_temporal(kind := cells.array.type)
            return (
                cls(pa.types.is_time(kind)) if is_time and not pa.types.is_duration(kind) else None
            )
        written = [split(text)[0] for text in cells.sample[:: 1 + len(cells.sample) // 200]]
        days = [Day.of(text) for text in written if text]
        dated = sum(bool(day.fields(ORDERS)) for day in days)
        if written.count("") > dated:
            return cls(is_clock=True)
        if not dated or _in_iso_form(cells) is not None:
            return cls() if dated else None
        parts = {split(text)[0]: text for text in cells.levels()[0]}
        shown = {Day.of(day): text for day, text in parts.items()}
        orders = _orders(cells, shown)
        latest = _LATEST_BIRTHS if _BIRTHS.search(cells.name) else _LATEST_MEDIAN
        return cls(orders=orders, last_year=_last_year([d.fields(orders) for d in shown], latest))

    @classmethod
    def of_numbers(cls, numbers: Floats) -> Self | None:
        """The way to count that fits all these numbers."""
        numbers = numbers[~np.isnan(numbers) & ~np.isin(numbers, counts.NO_DATES)]
        for count, (low, high) in counts.COUNTS.items() if len(numbers) else ():
            if (
                low <= numbers.min()
                and numbers.max() <= high
                and counts.are_counts(numbers, count).all()
            ):
                return cls(count=count)
        return None

    @property
    def noun(self) -> str:
        """What a cell has to be."""
        if self.orders and self.orders[0].endswith("first"):
            return f"a date with the {self.orders[0]}"
        return "a time of day" if self.is_clock else "a date such as 2024-01-31"

    def scan(self, cells: Cells) -> Times:
        if isinstance(cells.declared, DateFormat):
            self = replace(self, pattern=cells.declared.pattern)
        found = self._of_counts(cells) or self._stored(cells)
        local, offsets, words = found or self._spelt(cells)
        if (beyond := (local < _FIRST) | (local >= _END)).any():
            # Databases mark "never" by the first or the last day of a far year, or of their range.
            days = local[beyond].astype("datetime64[s]")
            ends = [(days + np.timedelta64(k, "D")).astype("datetime64[Y]") for k in (-2, 2)]
            words[beyond] = (ends[0] == ends[1]) & (np.abs(local[beyond]) // DAY != 106_751)
            local = np.where(beyond, np.nan, local)
        return Times(local, offsets, words)

    def _of_counts(self, cells: Cells) -> Times | None:
        if not self.count or pa.types.is_temporal(cells.array.type):
            return None
        numbers = Numerals().scan(cells).values
        is_count = counts.are_counts(numbers, self.count)
        is_settled = is_count | np.isin(numbers, counts.NO_DATES)
        unread = np.full(len(cells), np.nan)
        local, offsets, words = (
            (unread, unread, ~is_count) if is_settled.all() else self._spelt(cells)
        )
        local = local.copy()
        local[is_count] = counts.seconds_of(numbers[is_count], self.count)
        return Times(local, offsets, words & ~is_settled)

    def _stored(self, cells: Cells) -> Times | None:
        """Dates of a type of their own, or in ISO form, which Arrow reads at once."""
        array, none = cells.array, np.full(len(cells), np.nan)
        found = None
        if pa.types.is_date(array.type):
            array = array.cast(pa.timestamp("ms"))
        if pa.types.is_time(array.type) and self.is_clock:
            found = _seconds(array.cast(pa.time64("ns"))), none
        elif pa.types.is_timestamp(array.type) and not self.is_clock:
            moments = _seconds(array)
            offsets = named_zone(array.type.tz).offset_at(moments) if array.type.tz else none
            found = moments + np.nan_to_num(offsets), offsets
        elif cells.is_text and not (self.is_clock or self.pattern):
            found = _in_iso_form(cells)
        return found and Times(*found, np.zeros(len(cells), bool))

    def _spelt(self, cells: Cells) -> Times:
        texts, codes = cells.levels()
        days, *numbers = zip(*map(split, texts), ("?", np.nan, np.nan), strict=True)
        clocks, offsets = np.array(numbers)
        if self.is_clock:
            local, offsets = np.where([not day for day in days], clocks, np.nan), offsets * np.nan
        else:
            starts = {day: Day.of(day).midnight(self.orders, self.last_year) for day in set(days)}
            local = np.array([starts[day] for day in days]) + np.nan_to_num(clocks)
        if self.pattern:
            fitted = np.r_[_by_pattern(texts, self.pattern), np.nan]
            local, offsets = np.where(np.isnan(fitted), [local, offsets], [fitted, fitted * np.nan])
        words = np.isnan(local) & (np.arange(len(local)) < len(texts))
        words[words] = [not _NO_DATE.fullmatch(texts[k]) for k in np.flatnonzero(words)]
        return Times(local[codes], offsets[codes], words[codes])


def _seconds(array: pa.Array) -> Floats:
    ticks, per_second = array.cast(pa.int64()), _PER_SECOND[array.type.unit]
    if per_second == 10**9:  # which a double could not hold
        ticks, per_second = pc.divide(ticks, 1000), 10**6
    return ticks.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) / per_second


def _in_iso_form(cells: Cells) -> tuple[Floats, Floats] | None:
    """The local times and their offsets, if every cell is in ISO form."""
    with suppress(pa.ArrowInvalid):
        return _seconds(cells.filled.cast(pa.timestamp("us"))), np.full(len(cells), np.nan)
    with suppress(pa.ArrowInvalid):
        moments = _seconds(cells.filled.cast(pa.timestamp("us", "UTC")))
        local = pc.replace_substring_regex(cells.filled, _OFFSET, "").cast(pa.timestamp("us"))
        return _seconds(local), np.round(_seconds(local) - moments)
    return None


def _by_pattern(texts: list[str], pattern: str) -> Floats:
    """Names become numbers first, because strptime would look for the locale's own."""

    def numbered(word: re.Match[str]) -> str:
        return f"{MONTHS[word[0].lower()]:02}" if word[0].lower() in MONTHS else word[0]

    texts = [re.sub("[A-Za-z]{3,}", numbered, text) for text in texts]
    times = pd.to_datetime(texts, format=re.sub("%[bB]", "%m", pattern), errors="coerce", utc=True)
    return _seconds(pa.array(times))


def _orders(cells: Cells, days: dict[Day, str]) -> tuple[str, ...]:
    """One order holds for the whole column. `days` gives a cell for each written day."""
    days = {day: text for day, text in days.items() if day.fields(ORDERS) and not day.fields(())}
    read = {order: np.array([day.midnight([order], LAST_YEAR) for day in days]) for order in ORDERS}
    fits = {order: np.isfinite(seconds) for order, seconds in read.items()}
    if not (most := max(map(np.count_nonzero, fits.values()))):
        return ()
    fitting = [order for order in ORDERS if fits[order].sum() == most]
    known = [day for day, is_fit in zip(days, fits[fitting[0]], strict=True) if is_fit]
    first, second = np.array([day.numbers[:2] for day in known], dtype=int).T
    if fitting == ["month and year"]:
        # Nov 07 may be a day with no year. As a month, it would be one of a run of months.
        steps = np.diff(np.sort(12 * second + first))
        is_run = len(steps) > 1 and steps.max() <= 6 and np.ptp(second) < 27
        is_run &= np.ptp(second) > 0 or "-" in days[known[0]]  # as a spreadsheet writes months
        if second.max() > 31 or second.min() == 0 or is_run:
            return tuple(fitting)
        _refuse(cells, days[known[0]], "has a day or a year after its month")
    monthly = [order for order in fitting if _are_months(read[order][fits[order]])]
    if len(monthly) == 1:
        return tuple(monthly)
    spans = {order: np.nanmax(read[order]) - np.nanmin(read[order]) for order in fitting}
    # 24-01-31 may be the 24th of January 2031, but then the days of a month would span decades.
    if "year first" in spans and all(3 * spans["year first"] < spans[o] for o in fitting[:-1]):
        return ("year first",)
    if fitting[:2] != ["day first", "month first"]:
        return (fitting[0],)
    if (differ := fits["day first"] != fits["month first"]).any():
        # Some cells show each order. The first of them decides, and the others are astray.
        return ("day first" if fits["day first"][differ][0] else "month first",)
    if not all(re.match(r"\D*\d+\.", days[day]) for day in known):  # dots put the day first
        _refuse(cells, days[known[np.argmax(first != second)]], "has its day or its month first")
    return ("day first",)


def _are_months(seconds: Floats) -> bool:
    """Whether days over more than a year all begin their month, or all end it."""
    days = (seconds // DAY).astype("datetime64[D]")
    begin = (np.all(each == each.astype("datetime64[M]")) for each in (days, days + 1))
    return bool(np.ptp(seconds) > 366 * DAY and any(begin))


def _refuse(cells: Cells, example: str, doubt: str) -> None:
    problem = (
        f"The column {quoted(cells.name)} of {cells.origin.source} does not show whether "
        f"{quoted(example)} {doubt}. Write the dates as 2024-01-31, or name the column in "
    )
    raise ValueError(Message(problem, Setting("categorical"), " or ", Setting("drop"), "."))


def _last_year(days: list[dict[str, str]], latest: int) -> int:
    """The century turns amid the longest run of years that no cell has, so that 58 can be 1958."""
    short = [int(day["y"]) for day in days if len(day.get("y", "")) == 2]
    if not short:
        return LAST_YEAR
    years = np.unique(short)
    gaps = np.diff(years, append=years[0] + 100)
    k = np.argmax(gaps - np.abs(years - 25) / 100)  # of equal runs, the one that follows today's
    turn = int(years[k] + gaps[k] // 2)
    median = np.median([turn - (turn - year) % 100 for year in short])
    turn += 100 * int((latest - median) // 100)
    # Later rows may come up to the present, where that takes no year from the column.
    return max(turn, min(latest, turn + (int(gaps[k]) - 1) // 2))
