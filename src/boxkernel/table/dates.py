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
_CELL = re.compile(
    r"(?P<day>.*?)"
    r"(?:(?:^|[ T,]+| at )(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>Z|UTC|GMT)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)?",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b")
_MONTH = re.compile(
    r"(jan|feb)r?uary|(mar)ch|(apr)il|(jun)e|(jul)y|(aug)ust|(sep)t(?:ember)?|(oct)ober|(nov|dec)ember"
)
_SEPARATORS = re.compile(
    r"(?<=\d)(?:st|nd|rd|th)\b|[-/.,年月日년월일]|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)"
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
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


def midnights(days: list[str], order: str = "") -> Floats:
    """The seconds from 1970 to the start of each day from `split`, or NaN if it is no day."""
    codes, distinct = pd.factorize(np.array(days, dtype=object))
    found = np.full(len(distinct), np.nan)
    for pattern in (*ORDERS.get(order, ()), *_ANY_ORDER):
        if (unread := np.isnan(found) & (distinct != "") & (distinct != "?")).any():
            found[unread] = by_pattern(distinct[unread].tolist(), pattern)
    return found[codes]


def by_pattern(texts: list[str], pattern: str) -> Floats:
    """Seconds from 1970, by a pattern of strptime. NaN stands for a text that does not fit."""
    times = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True)
    seconds = times.tz_localize(None).to_numpy("datetime64[us]").astype(np.int64) / 1e6
    return np.where((times.year >= _YEARS[0]) & (times.year <= _YEARS[1]), seconds, np.nan)


def in_iso_form(texts: list[str]) -> Floats | None:
    """Seconds from 1970, the quick way, if every cell is in ISO form and has no zone."""
    with suppress(pa.ArrowInvalid):
        times = pa.array(texts, pa.string()).cast(pa.timestamp("ns")).cast(pa.int64()).to_numpy()
        return (times // 1000) / 1e6
    return None


def _split(text: str) -> tuple[str, float, float]:
    cell = _CELL.fullmatch(text) if len(text) <= 60 else None
    if cell is None or cell["hour"] is None:
        return text if cell else "?", np.nan, np.nan
    hour = int(cell["hour"])
    if hour > (12 if cell["half"] else 23):
        return "?", np.nan, np.nan
    if cell["half"]:
        hour = hour % 12 + (12 if cell["half"] in "pP" else 0)
    clock = (
        3600 * hour + 60 * int(cell["minute"]) + float((cell["second"] or "0").replace(",", "."))
    )
    offset = 0.0 if cell["zone"] else np.nan
    if cell["sign"]:
        offset = float(
            f"{cell['sign']}{3600 * int(cell['hours']) + 60 * int(cell['minutes'] or 0)}"
        )
    return cell["day"], clock, offset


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
