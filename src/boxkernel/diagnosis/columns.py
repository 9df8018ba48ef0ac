"""What training settles about a column of categories, numbers or dates."""

import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from boxkernel.diagnosis.far_values import far_values
from boxkernel.diagnosis.identifiers import may_be_codes
from boxkernel.diagnosis.text import text_column
from boxkernel.readers.cells import MISSING, Cells
from boxkernel.readers.dates import DateFormat, Times
from boxkernel.readers.numbers import Numerals
from boxkernel.readers.numerals import is_number, readings
from boxkernel.readers.spelling import canonical, merged_spellings, truth
from boxkernel.readers.zones import Zone, fitting_zones, named_zone
from boxkernel.runtime.arrays import Floats
from boxkernel.table import calendar
from boxkernel.table.columns.base import Column
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.date import Date
from boxkernel.table.columns.number import VERSION, Exposure, Number


def category_column(cells: Cells, *, is_declared: bool = False) -> Category:
    """NA may be a territory, and N/A an answer that differs from none. As levels, they cost
    nothing if they do mean a missing cell, since a model learns the same from either.
    """
    texts, codes = cells.spellings
    has_words = any(t not in MISSING and truth(t) is None and not is_number(t) for t in texts)
    has_empty = bool((codes < 0).any())
    known = () if not has_words else MISSING - {"?"} if has_empty else {"NA"}
    found = merged_spellings(cells, known, merges_words=False, is_declared=is_declared)
    levels = sorted(set(found.values()))
    aliases = {text: level for text, level in found.items() if text != level}
    if "NA" in levels and not has_empty:
        aliases[""] = "NA"  # pandas reads that word as an empty cell
    return Category(levels, aliases, len(set(map(canonical, levels))) < len(levels))


def number_column(cells: Cells, numerals: Numerals, values: Floats) -> Number:
    if may_be_codes(cells, values):
        texts, codes = cells.levels()
        firsts = np.unique(values, return_index=True, return_counts=True)[1:]
        rows = [row for row, count in zip(*firsts, strict=True) if count > 1 and codes[row] >= 0]
        spelt = (re.sub(r'^="|"$|[.,]0$', "", texts[codes[row]]) for row in rows)
        return Number(numerals, dict(zip(spelt, values[rows].tolist(), strict=True)), True)
    found = with_far(*far_values(values))
    return replace(found, numerals=numerals, levels=found.levels | _versions(cells))


def with_far(far: list[float], usual: tuple[float, ...]) -> Number:
    return Number(levels={f"{value:.10g}": value for value in far}, usual=usual)


def _versions(cells: Cells) -> dict[str, float]:
    """Beside 3.1, the cell 3.10 may be a version. It gets the next value up, and so is the same
    amount and another level.
    """
    sample = set(cells.sample) if cells.matching(pc.match_substring_regex, r"\.\d+0$").any() else ()
    padded = [text for text in sample if VERSION.fullmatch(text) and text.rstrip("0") in sample]
    counts = Counter(cells.texts() if padded else ())
    found = [text for text in sorted(padded) if min(counts[text], counts[text.rstrip("0")]) > 1]
    return {text: math.nextafter(readings(text)[0], math.inf) for text in found}


def date_column(cells: Cells, format: DateFormat, times: Times) -> Date:
    if format.is_clock:
        return Date(format, ("hour", "hour_sin", "hour_cos"))
    known = times.local[~np.isnan(times.local)]
    return Date(format, calendar.supported(known), _zones(cells, times))


def _zones(cells: Cells, times: Times) -> tuple[Zone, ...]:
    """The declared zone, or else those that fit the offsets. Rows from many places have none."""
    if (name := getattr(cells.array.type, "tz", None)) and name[0] not in "+-":
        return (named_zone(name),)
    known = ~np.isnan(times.local + times.offsets)
    if not len(offsets := times.offsets[known]):
        return ()
    fitting = fitting_zones(times.local[known] - offsets, offsets)
    return tuple(fitting[:1]) if np.ptp(offsets) else (Zone((float(offsets[0]),)), *fitting)


def in_order(column: Column) -> Column:
    """A number or a date with one feature, which rises with it. No value is also a level."""
    if isinstance(column, Date):
        return column.in_order()
    return Number(column.numerals) if isinstance(column, Number) else column


def relearnt(column: Column, cells: Cells) -> Column:
    """A column of the same kind, for another training table."""
    if isinstance(column, Date):
        return date_column(cells, column.format, column.format.scan(cells))
    if isinstance(column, Exposure):
        return Exposure(Numerals.of(cells)[0])
    if isinstance(column, Number):
        numerals, (values, _) = Numerals.of(cells)
        return number_column(cells, numerals, values)
    return category_column(cells) if isinstance(column, Category) else text_column(cells)
