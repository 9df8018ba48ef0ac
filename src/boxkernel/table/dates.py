"""Dates and clock times as people write them.

A cell is split into a day, a clock time and a zone. Distinct days are few, so pandas tries each
usual spelling on those. A spelling either fits exactly or not at all, and nothing is made up.
"""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from boxkernel.runtime.arrays import Floats

DAY = 86_400.0
#: The spellings that depend on the order of day, month and year. Spaces stand for any separator.
ORDERS = {
    "day first": ("%d %m %Y", "%d %m %y"),
    "month first": ("%m %d %Y", "%m %d %y"),
    "year first": ("%y %m %d",),
}
_ANY_ORDER = (
    *("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"),
    *("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y"),
)
#: Zones that are written by name, in hours east of UTC. CST is taken to be America's.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2}
_ZONES |= {"eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "est": -5, "edt": -4}
_ZONES |= {"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CELL = re.compile(
    r"(?P<day>.*?)"
    r"(?:(?:^|[ T,_]+| at | - |(?<=\d{4}):)(?P<hour>\d\d?)"
    r"(?:[:h](?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?|(?=\s?[ap]\.?m\b))"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>[a-z]{3,4}|Z)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?: \([a-z ]+\)| (?P<year>\d{4}))?)?",
    re.IGNORECASE,
)
_COMPACT_TIME = re.compile(r"((?:19|20)\d{6})[T _](\d\d)(\d\d)(\d\d)?(Z?)")
#: What databases write where there is no date.
NO_DATE = re.compile(r"NaT|(0000-00-00|0001-01-01|9999-12-31|31[./]12[./]9999|12/31/9999)([ T].*)?")
#: By strptime's rule, a year of two digits is at most this one.
LAST_YEAR = 2068
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b")
_MONTH = re.compile(
    r"(jan|feb)r?uary|(mar)ch|(apr)il|(jun)e|(jul)y|(aug)ust|(sep)t(?:ember)?|(oct)ober|(nov|dec)ember"
)
_SEPARATORS = re.compile(
    r"(?<=\d)(?:st|nd|rd|th)\b|[-/.,年月日년월일]|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)"
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:\.0)?")
_QUARTER = re.compile(r"(\d{4}) q ([1-4])|q ([1-4]) (\d{4})")
_SHAPE = re.compile(r"\d{1,4} \d\d? \d{1,4}|\d{4} \d\d|\d\d? \d{4}|(\d+ )?[a-z]{3}( \d+){1,2}")
# The version 1.2.10 and the measure 1234.5 are no dates.
_DOTTED = re.compile(r"\d{4}\. ?\d\d?\. ?\d\d?\.?|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d")
_YEARS = 1678, 2261  # those that pandas can hold at any precision


class Parts(NamedTuple):
    """For each cell: its day as text, its seconds since midnight, and its zone's offset.

    The day is "" where the cell has none, and "?" where it cannot be one. The others are NaN.
    """

    days: list[str]
    clocks: Floats
    offsets: Floats


def split(texts: list[str]) -> Parts:
    """The parts of each cell, with the day in a plain spelling such as "31 jan 2024"."""
    days, clocks, offsets = zip(*map(_split, texts), strict=True) if texts else ((), (), ())
    plain = {day: _plain_day(day) for day in set(days)}
    return Parts([plain[day] for day in days], np.array(clocks), np.array(offsets))


def midnights(days: list[str], order: str = "", last_year: int = LAST_YEAR) -> Floats:
    """The seconds from 1970 to the start of each day from `split`, or NaN if it is no day.

    A year of two digits is `last_year` at the latest.
    """
    codes, distinct = pd.factorize(np.array(days, dtype=object))
    found = np.full(len(distinct), np.nan)
    for pattern in (*ORDERS.get(order, ()), *_ANY_ORDER):
        if (unread := np.isnan(found) & (distinct != "") & (distinct != "?")).any():
            seconds = by_pattern(distinct[unread].tolist(), pattern)
            if "%y" in pattern:
                seconds[_years(seconds) > last_year] -= 36_525 * DAY
            found[unread] = seconds
    return found[codes]


def last_year_of(days: list[str], order: str) -> int:
    """Where the century turns for years of two digits, so that a birthday in 55 is not in 2055."""
    usual = midnights(days, order)
    if not np.any(_years(usual) >= 2050):
        return LAST_YEAR
    years = np.unique(_years(usual[usual > midnights(days, order, 1999)]))
    if not np.any(years >= 2050):
        return LAST_YEAR
    # The century turns in the longest run of years that no cell has.
    years = np.r_[1999, years]
    before = np.diff(years).argmax()
    return int(years[before] + years[before + 1]) // 2


def _years(seconds: Floats) -> np.ndarray:
    return np.nan_to_num(seconds).astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970


def by_pattern(texts: list[str], pattern: str) -> Floats:
    """Seconds from 1970, by a pattern of strptime. NaN stands for a text that does not fit."""
    times = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True)
    seconds = times.tz_localize(None).to_numpy("datetime64[us]").astype(np.int64) / 1e6
    return np.where((times.year >= _YEARS[0]) & (times.year <= _YEARS[1]), seconds, np.nan)


def in_iso_form(texts: list[str]) -> Floats | None:
    """Seconds from 1970, the quick way, if every cell is in ISO form and has no zone."""
    with suppress(pa.ArrowInvalid):
        times = pa.array(texts, pa.string()).cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
        years = _years(times / 1e6)
        return np.where((years >= _YEARS[0]) & (years <= _YEARS[1]), times / 1e6, np.nan)
    return None


def _split(text: str) -> tuple[str, float, float]:
    if compact := _COMPACT_TIME.fullmatch(text):
        text = "{} {}:{}:{}{}".format(*compact.groups("00"))
    cell = _CELL.fullmatch(text) if len(text) <= 80 else None
    if cell is None or cell["hour"] is None:
        return text if cell else "?", np.nan, np.nan
    hour, minute = int(cell["hour"]), int(cell["minute"] or 0)
    ends_day = cell["day"] and (hour, minute) == (24, 0)
    if hour > (12 if cell["half"] else 23) and not ends_day:
        return "?", np.nan, np.nan
    if cell["half"]:
        hour = hour % 12 + (12 if cell["half"] in "pP" else 0)
    clock = 3600 * hour + 60 * minute + float((cell["second"] or "0").replace(",", "."))
    # A zone of an unknown name counts as none. Any other word after a time makes it no time.
    if cell["zone"] and not (cell["zone"].isupper() or cell["zone"].lower() in (*_ZONES, "uhr")):
        return "?", np.nan, np.nan
    offset = 3600 * _ZONES.get((cell["zone"] or "").lower(), np.nan)
    if cell["sign"]:
        offset = float(
            f"{cell['sign']}{3600 * int(cell['hours']) + 60 * int(cell['minutes'] or 0)}"
        )
    return f"{cell['day']} {cell['year']}" if cell["year"] else cell["day"], clock, offset


def _plain_day(text: str) -> str:
    if not text or (re.fullmatch(r"[\d.]*\.[\d.]*", text) and not _DOTTED.fullmatch(text)):
        return text and "?"
    if compact := _COMPACT.fullmatch(text):
        return " ".join(compact.groups())
    text = _MONTH.sub(lambda month: month[0][:3], _WEEKDAY.sub("", text.lower()))
    text = " ".join(_SEPARATORS.sub(" ", text).split())
    if quarter := _QUARTER.fullmatch(text):
        return f"{quarter[1] or quarter[4]} {3 * int(quarter[2] or quarter[3]) - 2:02}"
    return text if _SHAPE.fullmatch(text) else "?"
