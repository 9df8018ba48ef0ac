"""A column of dates, of dates with times, or of clock times."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import quoted
from boxkernel.table import calendar, dates
from boxkernel.table.columns.base import Column, Feature, Values
from boxkernel.table.columns.number import duration_unit, has_strays, stray_advice
from boxkernel.table.dates import DAY
from boxkernel.table.doubts import Doubts
from boxkernel.table.parsing import parse_numbers
from boxkernel.table.table import Table

_SAMPLE = 200  # distinct cells, which show whether a column is worth reading as dates
_DATE_NAME = re.compile(
    r"(?i:day|dob|(.*[\W_])?(date|datum|datetime|timestamp)([\W_].*)?|.*[\W_](at|on))"
    r"|.*[a-z](Date|Timestamp|At)"
)
#: Dates that are stored as numbers, each with its range: 1925 to 2079 as a spreadsheet counts days,
#: 1900 to 2100 written as 20240131, and 1990 to 2096 in seconds or milliseconds from 1970.
_COUNTS = {
    "spreadsheet days": (9133, 65_746),
    "digits": (19_000_101, 21_001_231),
    "seconds": (6.3e8, 4e9),
    "milliseconds": (6.3e11, 4e12),
}
_SPREADSHEET_1970 = 25_569


@dataclass(frozen=True)
class Date(Column):
    """A value is the seconds from 1970 or, for a clock time, from midnight.

    A spelling that can mean only one date, such as 2024-01-31, is understood in any column.
    """

    #: "clock"; an order of day and month; a way to count; a pattern of strptime; or "".
    spelling: str = ""
    #: The commonest zone in training, in seconds east of UTC. Times of day are those of that zone.
    #: If training had no zones it is None, and every time counts as it is written.
    offset: float | None = None
    #: The names of its features in `calendar`.
    parts: tuple[str, ...] = ("trend",)
    #: The region whose summer time the zone keeps, if any. `offset` is then that of the winter.
    summer_time: str = ""
    #: The latest year that two digits can stand for.
    last_year: int = dates.LAST_YEAR

    @classmethod
    def recognise(cls, table: Table, name: str) -> Self | None:
        """A few words among dates are an error, as they are among numbers."""
        if (found := cls.likeliest(table, name)) is None:
            return None
        values, words = found.read(table, name)
        if words.any() and not (
            has_strays(table, name, values, words) and found._is_sure(table, name)
        ):
            return None
        table.refuse_words(name, words, found._noun, stray_advice(table, in_first_row=words[0]))
        return found.relearnt(table, name)

    @classmethod
    def likeliest(cls, table: Table, name: str) -> Self | None:
        """The spelling that fits the most cells, if any fits some."""
        if name in table.date_formats:
            return cls(table.date_formats[name])
        if duration_unit(table, name):
            return None
        values, words = parse_numbers(table, name)
        if np.isfinite(values).sum() > words.sum():
            return cls._counted(name, values[np.isfinite(values)])
        texts = table.levels(name)[0]
        if not any(day != "?" for day in dates.split(texts[:: 1 + len(texts) // _SAMPLE]).days):
            return None
        if dates.in_iso_form(texts) is not None:
            return cls()
        days, clocks, offsets = dates.split(texts)
        if days.count("") > sum(day not in ("", "?") for day in days):
            return cls("clock")
        order = _order(table, name, texts, days)
        last_year = dates.last_year_of(days, order)
        if np.isnan(offsets).all():
            return cls(order, last_year=last_year)
        offset, region = _zone(dates.midnights(days, order, last_year) + clocks, offsets)
        return cls(order, offset, summer_time=region, last_year=last_year)

    @classmethod
    def _counted(cls, name: str, numbers: Floats) -> Self | None:
        """Numbers are dates only if both their name and their range say so."""
        for spelling, (low, high) in _COUNTS.items():
            if _DATE_NAME.fullmatch(name) and low <= numbers.min() and numbers.max() <= high:
                return cls(spelling)
        return None

    def flaw(self, table: Table, name: str) -> str:
        values = self.read(table, name)[0]
        return "constant" if np.nanmin(values) == np.nanmax(values) else ""

    def parse(self, table: Table, name: str, doubts: Doubts) -> Values:
        values, words = self.read(table, name)
        table.refuse_words(name, words, self._noun)
        return Values(values)

    def read(self, table: Table, name: str) -> tuple[Floats, np.ndarray]:
        """Each row's value, and which rows hold something else."""
        texts, codes = table.levels(name)
        seconds = np.r_[self._seconds(texts, table.date_formats.get(name)), np.nan][codes]
        if self.spelling in _COUNTS:
            numbers = parse_numbers(table, name)[0]
            low, high = _COUNTS[self.spelling]
            is_counted = (low <= numbers) & (numbers <= high) & (self.spelling != "digits")
            seconds = np.where(is_counted, self._from_count(numbers), seconds)
        unread = np.isnan(seconds) & (codes >= 0)
        if unread.any():
            no_dates = [k for k in np.unique(codes[unread]) if dates.NO_DATE.fullmatch(texts[k])]
            unread &= ~np.isin(codes, no_dates)
        return seconds, unread

    def local(self, seconds: Any, ops: calendar.Operations = calendar.NUMPY) -> Any:
        """Values as the clocks of the training zone show them."""
        standard = seconds + (self.offset or 0.0)
        if not self.summer_time:
            return standard
        return standard + calendar.summer_shift(standard, self.summer_time, ops)

    def _moments(self, local: Floats) -> Floats:
        """The reverse of `local`."""
        shift = calendar.summer_shift(local - 3600, self.summer_time) if self.summer_time else 0.0
        return local - shift - (self.offset or 0.0)

    def relearnt(self, table: Table, name: str) -> Self:
        if self.spelling == "clock":
            return replace(self, parts=("hour", "hour_sin", "hour_cos"))
        values = self.read(table, name)[0]
        known = self.local(values[~np.isnan(values)])
        return replace(self, parts=calendar.supported(known)) if len(known) else self

    @property
    def features(self) -> list[Feature]:
        return [calendar.FEATURES[part] for part in self.parts]

    @property
    def has_trend(self) -> bool:
        return "trend" in self.parts

    def expand(self, values: Values) -> Floats:
        return np.column_stack(calendar.features_of(self.local(values.numbers), self.parts))

    def values_of(self, first: Floats) -> Floats:
        return self._moments(first * (dates.DAY if self.has_trend else 3600))

    def shown(self, value: float, texts: object = None) -> str:
        moment = np.datetime64(round(float(self.local(np.float64(value)))), "s")
        text = str(moment).replace("T", " ")
        return text[11:] if self.spelling == "clock" else text.removesuffix(" 00:00:00")

    def __str__(self) -> str:
        if self.spelling == "clock":
            return "time of day"
        return f"date, {self.spelling}" if self.spelling in dates.ORDERS else "date"

    @property
    def _noun(self) -> str:
        """What a cell has to be."""
        if self.spelling in dates.ORDERS:
            return f"a date with the {self.spelling}"
        return "a time of day" if self.spelling == "clock" else "a date"

    def _seconds(self, texts: list[str], declared: str | None) -> Floats:
        """The values of distinct cells. NaN stands for one that is not of this kind."""
        if self.spelling != "clock" and (quick := dates.in_iso_form(texts)) is not None:
            return self._moments(quick)
        days, clocks, offsets = dates.split(texts)
        if self.spelling == "clock":
            return np.where(np.array(days, dtype=object) == "", clocks, np.nan)
        seconds = dates.midnights(days, self.spelling, self.last_year) + np.nan_to_num(clocks)
        if self.offset is not None:
            seconds = np.where(np.isnan(offsets), self._moments(seconds), seconds - offsets)
        if "%" in (pattern := declared or self.spelling):
            fitted = dates.by_pattern(texts, pattern)
            seconds = np.where(np.isnan(fitted), seconds, fitted)
        return seconds

    def _from_count(self, numbers: Floats) -> Floats:
        if self.spelling == "spreadsheet days":
            return np.round((numbers - _SPREADSHEET_1970) * DAY, 3)
        return numbers / 1000 if self.spelling == "milliseconds" else numbers

    def _is_sure(self, table: Table, name: str) -> bool:
        """Whether the unread cells are slips, unlike the season 2012-13 or the lap 45:12."""
        texts, _ = table.levels(name)
        unread = np.array(texts, dtype=object)[np.isnan(self._seconds(texts, None))]
        return not any(re.fullmatch(r"\d{4}[-/]\d\d|\d+:\d\d(:\d\d)?", text) for text in unread)


def _zone(local: Floats, offsets: Floats) -> tuple[float, str]:
    """The commonest offset; or the winter's and a region, if its summer time explains them."""
    zones, counts = np.unique(offsets[~np.isnan(offsets)], return_counts=True)
    if len(zones) == 2 and zones[1] - zones[0] == 3600:
        known = ~np.isnan(local + offsets)
        shifts = offsets[known] - zones[0]
        misses = {
            region: np.sum(calendar.summer_shift(local[known] - shifts, region) != shifts)
            for region in calendar.SUMMER_TIMES
        }
        if min(misses.values()) < counts.min() / 4:
            return float(zones[0]), min(misses, key=misses.__getitem__)
    return float(zones[counts.argmax()]), ""


def _order(table: Table, name: str, texts: list[str], days: list[str]) -> str:
    """One order of day and month holds for the whole column. It is "" if no cell needs one."""
    needs_order = np.isnan(dates.midnights(days))
    read = {order: dates.midnights(days, order)[needs_order] for order in dates.ORDERS}
    counts = {order: np.isfinite(seconds).sum() for order, seconds in read.items()}
    if not (most := max(counts.values())):
        return ""
    fitting = [order for order in read if counts[order] == most]
    spans = {order: np.nanmax(read[order]) - np.nanmin(read[order]) for order in fitting}
    # 24-01-31 may be the 24th of January 2031, but then the days of a month would span decades.
    if "year first" in spans and all(3 * spans["year first"] < spans[o] for o in fitting[:-1]):
        return "year first"
    if fitting[:2] != ["day first", "month first"]:
        return fitting[0]
    if (differ := np.isnan(read["day first"]) != np.isnan(read["month first"])).any():
        # Some cells show each order. The first of them decides, and the others are astray.
        return "month first" if np.isnan(read["day first"][differ][0]) else "day first"
    cells = np.array(texts, dtype=object)[needs_order][np.isfinite(read["day first"])]
    first, second, years = np.array([re.findall(r"\d+", cell)[:3] for cell in cells], dtype=int).T
    is_monthly = np.ptp(years) > 0 and (first == 1).all() != (second == 1).all()
    if is_monthly:
        return "day first" if (first == 1).all() else "month first"
    if all(re.match(r"\D*\d+\.", cell) for cell in cells):  # nobody writes the month first so
        return "day first"
    example = quoted(cells[np.argmax(first != second)])
    problem = (
        f"The column {quoted(name)} of {table.source} does not show whether {example} has its day "
        "or its month first. Write the dates as 2024-01-31, or leave them out with "
    )
    raise ValueError(Message(problem, Setting("drop"), "."))
