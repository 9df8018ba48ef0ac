"""A table's column as numbers, and the decimal mark that it is read with."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import quoted
from boxkernel.table.cells import is_text
from boxkernel.table.numbers import SECONDS, point_lead, readings, shown_mark
from boxkernel.table.table import Table

_DECIMAL_MARKS = Message(Setting("decimal", "."), " or ", Setting("decimal", ","))


def parse_numbers(
    table: Table, name: str, unit: str = "", settled: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A column's values, NaN where there is none, and which rows hold a word instead.

    In training the column's cells decide its decimal mark. For later rows `settled` is the
    mark that training found, or "" if it had plain numbers.
    """
    mark = table.decimal if settled is None else _later_mark(table, settled)
    values = _remembered(table, _parse_plain, name, unit, mark)
    words = np.zeros(len(table), bool)
    if values is None:
        values, words = _remembered(table, _parse_typed, name, unit, mark, settled is None)
    if table.missing:
        values = np.where(
            np.isin(values, [readings(word)[0] for word in table.missing]), np.nan, values
        )
    return values, words | np.isinf(values)


def _remembered(table: Table, parse: Any, name: str, *options: Any) -> Any:
    """Each kind of column asks in turn, so the last column's answers are kept.

    In a wide table the calls cost more than the cells, so there every answer is kept.
    """
    if name not in table.parsed and len(table.columns) <= len(table):
        table.parsed.clear()
    answers = table.parsed.setdefault(name, {})
    if options not in answers:
        answers[options] = parse(table, name, *options)
    return answers[options]


def _later_mark(table: Table, settled: str) -> str | None:
    """None stands for doubt: the file says otherwise than training, or neither of them says.

    One cell with another mark may be a slip, so it takes two to speak for a file.
    """
    shown = shown_mark(table.point_lead) if abs(table.point_lead) > 1 else None
    if math.isinf(table.point_lead):
        return shown
    if settled:
        return settled if shown in (None, settled) else None
    if shown == table.separator == ",":  # alone in such a file, 1.234 would have a decimal point
        return None
    return shown or ("." if table.decimal == "." else None)


def settled_mark(table: Table, name: str, unit: str) -> str:
    """The decimal mark of a training column, or "" if it has plain numbers alone."""
    if not table.has_text(name):
        return ""
    has_commas = table.matching(name, pc.match_substring, ",").any()
    is_usual = table.decimal == "." and table.separator != ";"
    if not has_commas and (is_usual or not table.matching(name, pc.match_substring, ".").any()):
        return ""
    if _remembered(table, _parse_plain, name, unit, table.decimal) is not None:
        return table.decimal or ""
    lead = point_lead(readings(text, unit) for text in table.levels(name)[0])
    return shown_mark(lead) or table.decimal or ""


def require_numbers(table: Table, name: str, unit: str = "", advice: str = "") -> np.ndarray:
    """A column's values. A word among them is an error that names its line."""
    values, words = parse_numbers(table, name, unit)
    table.refuse_words(name, words, "a finite number", advice)
    return values


def _parse_plain(table: Table, name: str, unit: str, mark: str | None) -> np.ndarray | None:
    """The quick way, for columns that are typed or hold nothing but plain numbers."""
    cells = table.cells(name)
    if pa.types.is_duration(cells.type):
        return _durations(table, name, unit)
    if not is_text(cells):
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if mark != "." and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    missing = pc.is_in(cells, table.missing_words).to_numpy(zero_copy_only=False)
    # Not if_else, which garbles a slice of strings in older releases of Arrow.
    if missing.any():
        cells = cells.take(pa.array(np.arange(len(cells)), mask=missing))
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _durations(table: Table, name: str, unit: str) -> np.ndarray:
    """Durations in `unit`, however finely they are stored. With no unit, as stored."""
    cells = table.cells(name)
    ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return ticks / float(SECONDS[unit] / SECONDS[cells.type.unit]) if unit in SECONDS else ticks


def _parse_typed(
    table: Table, name: str, unit: str, mark: str | None, is_training: bool
) -> tuple[np.ndarray, np.ndarray]:
    texts, codes = table.levels(name)
    pairs = [readings(text, unit) for text in texts]
    lead = point_lead(pairs)
    if is_training:
        mark = shown_mark(lead) or mark
    elif abs(lead) > 1 and shown_mark(lead) != mark and math.isfinite(table.point_lead):
        mark = None
    point, comma = np.array([*pairs, (np.nan, np.nan)])[codes].T
    values, others = (comma, point) if mark == "," else (point, comma)
    if not is_training:  # a cell that can be read in one way only needs no mark
        values = np.where(np.isnan(values), others, values)
    words = np.isnan(values) & (codes >= 0)
    unsure = np.isfinite(point) & np.isfinite(comma) & (point != comma)
    if mark is None and unsure.any() and not words.any():
        row = int(unsure.argmax())
        doubt = f"{quoted(texts[codes[row]])} may be {point[row]:.15g} or {comma[row]:.15g}"
        advice = Message("Give the decimal mark: ", _DECIMAL_MARKS, ".")
        if not table.is_file:
            advice = Message("Write the column as training had it, or convert it to numbers.")
        raise ValueError(Message(f"{table.where(row, name)}: {doubt}. ", advice))
    return values, words
