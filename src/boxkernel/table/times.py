"""A column of times, as numbers that are in the same order."""

import re
import warnings

import numpy as np
import pandas as pd

from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import quoted
from boxkernel.table.columns.number import duration_unit
from boxkernel.table.table import Table

_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d\d|\d{4})\b")
_HAS_YEAR = re.compile(r"\d{4}|\d\d?[-/. ]\w+[-/. ]\d\d|[A-Za-z]{3}-\d\d$|^\d\d?:\d\d")


def read_times(table: Table, name: str) -> np.ndarray:
    """Numbers as they stand, and dates as seconds from 1970. The column has no gaps."""
    texts, codes = table.levels(name)
    if name in table.date_formats:
        times = _seconds(texts, format=table.date_formats[name])[codes]
    else:
        values, words = table.parse(name, duration_unit(table, name))
        if words.sum() <= len(table) / 2:
            times = np.where(words, np.nan, values)
        else:
            times = np.where(words, _dates(table, name, texts)[codes], np.nan)
    if np.isnan(times).any():
        row = int(np.isnan(times).argmax())
        problem = f"{table.where(row, name)}: {quoted(texts[codes[row]])} is not read as a time. "
        advice = " needs numbers throughout, or dates such as 2024-01-31 or 2024-01-31 09:30."
        raise ValueError(Message(problem, Setting("time"), advice))
    return times


def _dates(table: Table, name: str, texts: list[str]) -> np.ndarray:
    """One order of day and month holds for the whole column, as a number above 12 shows it."""
    times = _seconds(texts, format="ISO8601")
    if not np.isnan(times).any():
        return times
    # The lenient parser would make up a year for "3 May", and so misplace the turn of a year.
    times = _seconds([text if _HAS_YEAR.search(text) else "" for text in texts], format="mixed")
    matches = {k: match for k, text in enumerate(texts) if (match := _DAY_AND_MONTH.match(text))}
    if not matches:
        return times
    places, by_day = list(matches), times.copy()
    by_day[places] = _seconds([texts[k] for k in places], format="mixed", dayfirst=True)
    first, second = np.array([(int(match[1]), int(match[3])) for match in matches.values()]).T
    if second.max() > 12:
        times[np.array(places)[first > 12]] = np.nan
        return times
    is_day_first = first.max() > 12 or all(match[2] == "." for match in matches.values())
    if is_day_first or np.array_equal(times.argsort(), by_day.argsort()):
        return by_day
    example = texts[places[int(np.argmax(first != second))]]
    raise ValueError(
        f"The column {quoted(name)} of {table.source} does not show whether {quoted(example)} has "
        "its day or its month first. Write the dates as 2024-01-31."
    )


def _seconds(texts: list[str], **options: object) -> np.ndarray:
    """NaN for a text that is no time."""
    with warnings.catch_warnings(action="ignore"):  # of the order, which the caller settles
        times = pd.to_datetime(texts, errors="coerce", utc=True, **options)
    return ((times - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(seconds=1)).to_numpy(
        copy=True
    )
