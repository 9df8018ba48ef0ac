"""What kind a training column is: what is declared, or else what its cells suggest."""

import re

import numpy as np

from boxkernel.diagnosis.columns import (
    category_column,
    date_column,
    number_column,
)
from boxkernel.diagnosis.identifiers import names_an_identifier
from boxkernel.diagnosis.outcomes import FEW_LEVELS
from boxkernel.diagnosis.text import likely_text
from boxkernel.readers.cells import Cells
from boxkernel.readers.dates import DateFormat
from boxkernel.readers.notes import note
from boxkernel.readers.numbers import Numerals, Reading, share_of_numbers
from boxkernel.readers.spelling import are_truth_values
from boxkernel.readers.table import WORDS
from boxkernel.runtime.arrays import Floats, Mask
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import quoted
from boxkernel.table.columns.base import Column
from boxkernel.table.columns.date import Date
from boxkernel.table.columns.number import Number

_DATE_NAME = re.compile(
    r"(?i:day|dob|(.*[\W_])?(date|datum|datetime|timestamp)([\W_].*)?|.*[\W_](?P<weak>at|on))"
    r"|.*[a-z](Date|Timestamp|(?P<weaker>At))"
)
_FIRST_DAY, _LAST_DAY = 33_000, 52_000  # in 1990 and 2042, as a spreadsheet counts


def recognise(cells: Cells, *, is_time: bool = False) -> Column:
    """A few words among numbers or dates are an error, since they are most likely slips.

    A column that `is_time` orders the rows, so its numbers are dates if they can be.
    """
    if cells.is_category and not is_time:
        return category_column(cells)
    share = 0 if cells.declared == WORDS else share_of_numbers(cells)
    format = (
        DateFormat.of(cells) if share <= 0.5 or isinstance(cells.declared, DateFormat) else None
    )
    if format and (date := _date(cells, format, is_time)):
        return date
    if share or is_time or isinstance(cells.declared, Numerals):
        numerals, reading = Numerals.of(cells)
        is_plain = share > 0.5 and not (numerals.unit or numerals.percent)
        format = _counted(cells.name, reading.values, is_time) if is_plain else None
        if format and (date := _date(cells, format, is_time)):
            return date
        if is_time:
            _refuse_as_times(cells, reading.words)
        if number := _number(cells, numerals, reading):
            return number
    return likely_text(cells) or category_column(cells)


def _counted(name: str, numbers: Floats, is_time: bool) -> DateFormat | None:
    """Any amount may look like a spreadsheet's days, so those need a name that says date."""
    named = _DATE_NAME.fullmatch(name)
    if not (is_time or named):
        return None
    found = DateFormat.of_numbers(numbers)
    if not found or found.count != "spreadsheet days":
        return found
    if is_time:  # which may just count steps, unless its name or its years say otherwise
        return found if named or _FIRST_DAY <= np.nanmedian(numbers) <= _LAST_DAY else None
    is_weak = not named or named["weak"] or named["weaker"] or re.search(r"(?i)\w.?to.?date", name)
    is_late = np.any((numbers > _LAST_DAY) & (numbers < 10**6))
    return None if is_weak or is_late else found


def _date(cells: Cells, format: DateFormat, is_time: bool) -> Date | None:
    times = format.scan(cells)
    if is_time:
        _refuse_as_times(cells, times.words)
    if times.words.any():
        # The season 2012-13 is no slip, and shows that 2011-12 is no month.
        unread = (text for text, is_word in zip(cells.texts(), times.words, strict=True) if is_word)
        is_season = any(re.fullmatch(r"\d{4}[-/]\d\d|\d+:\d\d(:\d\d)?", text) for text in unread)
        if is_season or not has_strays(cells, times.local, times.words):
            return None
        cells.refuse_words(times.words, format.noun, _stray_advice(cells, times.words))
    return date_column(cells, format, times)


def _number(cells: Cells, numerals: Numerals, reading: Reading) -> Number | None:
    values, words = reading
    if not words.any():
        numerals.check_units(cells, values)
        # Doubles cannot tell long codes apart.
        is_long = names_an_identifier(cells.name) and np.any(np.abs(values) > 2**53)
        return None if is_long else number_column(cells, numerals, values)
    is_declared = isinstance(cells.declared, Numerals)
    if not is_declared and are_truth_values(cells.levels()[0]):
        return None
    if (is_declared or has_strays(cells, values, words)) and not names_an_identifier(cells.name):
        cells.refuse_words(words, "a finite number", _stray_advice(cells, words))
    if np.isfinite(values).sum() > 0.1 * words.sum():
        row = int(words.argmax())
        problem = (
            f"{cells.where(row)}: {quoted(cells.texts()[row])} is one of many cells that are not "
            "numbers, so the column is read as text or categories"
        )
        is_file = cells.origin.is_file
        note(Message(problem, " (", Setting("missing"), ").") if is_file else f"{problem}.")
    return None


def has_strays(cells: Cells, values: Floats, words: Mask) -> bool:
    """Whether a column of values and words is a column of values with some words astray."""
    n_words, n_values = words.sum(), np.isfinite(values).sum()
    if n_words == 0 or n_values == 0:
        return False
    texts, codes = cells.levels()
    if len(texts) <= FEW_LEVELS:
        # In levels such as 2, 3, 4 and 5more, the word is as common as each number.
        return bool(n_words <= n_values and (n_words < 3 or n_words < 0.05 * n_values))
    return bool(n_words <= 0.1 * (n_words + n_values) or len(np.unique(codes[words])) <= 3)


def _stray_advice(cells: Cells, words: Mask) -> Message:
    """The ways to settle a stray word, other than correcting it."""
    advice = Message("; or use ", Setting("categorical"), " or ", Setting("drop"), " on the column")
    if words[0] and cells.origin.is_file and not cells.origin.has_header:
        header = Setting("header", True)
        return Message(advice, "; or give ", header, " if this row names the columns")
    return advice


def _refuse_as_times(cells: Cells, words: Mask) -> None:
    advice = " needs numbers throughout, or dates such as 2024-01-31 or 2024-01-31 09:30."
    cells.refuse(words, "is not read as a time. ", Setting("time"), advice)


def recognise_times(cells: Cells) -> Column:
    """A column that orders the rows: numbers or dates, with a value in each row."""
    column, option = recognise(cells, is_time=True), Setting("time")
    values = np.asarray(column.parse(cells))
    cells.require_filled(np.isnan(values), option)
    if values.min() == values.max():
        problem = f"The column {quoted(cells.name)} is the same in every row, so "
        raise ValueError(Message(problem, option, " cannot part the rows by it."))
    return Number(column.numerals) if isinstance(column, Number) else column
