"""Dates that are written as numbers, such as 20240131 or a spreadsheet's 45322."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boxkernel.readers.zones import DAY, HOUR
from boxkernel.runtime.arrays import Floats, Mask

#: Each way to count, with its range: 1900 to 2100 in digits, 1925 to 2079 as a spreadsheet counts
#: days, and 1990 to 2096 in seconds or milliseconds from 1970. The first that fits is taken.
COUNTS = {
    "yyyymm": (190_001, 210_012),
    "yyyyww": (190_001, 210_053),
    "yyyymmdd": (19_000_101, 21_001_231),
    "yyyymmddhh": (1_900_010_100, 2_100_123_124),
    "yyyymmddhhmm": (190_001_010_000, 210_012_312_400),
    "yyyymmddhhmmss": (19_000_101_000_000, 21_001_231_240_000),
    "spreadsheet days": (9133, 65_746),
    "seconds": (6.3e8, 4e9),
    "milliseconds": (6.3e11, 4e12),
}
#: What databases write where there is no date: 0, or the last day of 9999.
NO_DATES = 0, 99_991_231, 2_958_465
SPREADSHEET_1970 = 25_569
_MONTHS = np.arange("1900-01", "2110-01", dtype="datetime64[M]").astype("datetime64[D]")
_MONTH_STARTS = _MONTHS.astype(float)
# Week 1 begins with the Monday that is nearest to the first of January.
_FIRST_MONDAYS = np.busday_offset(_MONTHS[::12] + 3, 0, "backward", "Mon").astype(float)


def bounds(count: str) -> tuple[float, float]:
    """The later numbers that are read. Days go on past the range that shows them to be days."""
    return (1, 200_000) if count == "spreadsheet days" else COUNTS[count]


def seconds_of(numbers: Any, count: str, take: Callable[[Floats, Any], Any] | None = None) -> Any:
    """The seconds from 1970 of numbers within `bounds`, in arithmetic that ONNX can do too."""
    take = take or (lambda table, places: table[places.astype(np.intp)])
    if count == "spreadsheet days":
        milliseconds = (numbers - SPREADSHEET_1970) * (1000 * DAY) + 0.5
        return (milliseconds - milliseconds % 1) / 1000
    if not count.startswith("y"):
        return numbers / 1000 if count == "milliseconds" else numbers
    year, month, day, hour, minute, second = _digits(numbers, count)
    if count == "yyyyww":
        return (take(_FIRST_MONDAYS, year - 1900) + 7 * (month - 1)) * DAY
    days = take(_MONTH_STARTS, 12 * (year - 1900) + month - 1) + day - 1
    return days * DAY + hour * HOUR + minute * 60 + second


def are_counts(numbers: Floats, count: str) -> Mask:
    """Which numbers are within `bounds` and, if in digits, name a time that exists."""
    low, high = bounds(count)
    found = (low <= numbers) & (numbers <= high)
    if not count.startswith("y"):
        return found
    year, month, day, hour, minute, second = _digits(np.where(found, numbers, low), count)
    lengths = np.diff(_MONTH_STARTS)[(12 * (year - 1900) + month.clip(1, 12) - 1).astype(np.intp)]
    found &= (numbers % 1 == 0) & (month >= 1) & (month <= (53 if count == "yyyyww" else 12))
    return found & (day >= 1) & (day <= lengths) & (hour <= 24) & (minute < 60) & (second < 60)


def _digits(numbers: Any, count: str) -> list[Any]:
    """The year, and five pairs of digits. Those that the count lacks are at their first value."""
    pairs: list[Any] = []
    for _ in range(len(count) // 2 - 2):
        pairs.insert(0, numbers % 100)
        numbers = (numbers - pairs[0]) / 100
    return [numbers, *pairs, *(0 * numbers + first for first in (1, 1, 0, 0, 0)[len(pairs) :])]
