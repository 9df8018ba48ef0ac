"""A column as numbers, and the notation in which its text is written."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boxkernel.readers.arrays import cast_to_floats
from boxkernel.readers.cells import Cells
from boxkernel.readers.notes import TableWarning
from boxkernel.readers.numerals import (
    CURRENCY_SIGNS,
    DURATION,
    ONES,
    SECONDS,
    is_number,
    point_lead,
    readings,
    size_in,
    unit_in,
)
from boxkernel.runtime.arrays import Floats, Mask
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import quoted

#: A column with larger numbers than this does not hold percentages as fractions.
_LARGEST_SHARE = 3
#: These may be units, or shorten large numbers.
_SHORT = "K", "M", "B"
_TRUTHS = {"true": 1.0, "false": 0.0}


class Reading(NamedTuple):
    """A value for each row, or NaN, and the rows that hold a word in place of one."""

    values: Floats
    words: Mask


@dataclass(frozen=True)
class Numerals:
    """How training wrote its numbers. The defaults are those of a plain column of an array."""

    unit: str = ""
    #: The decimal mark, which decides a cell such as 1,234. It is "" if training showed none.
    decimal: str = ""
    percent: bool = False
    #: The size of the largest value. It shows whether 12 or 0.12 would be written for 12%.
    largest: float = 0.0
    #: The numbers that stand for a missing value.
    missing: tuple[float, ...] = ()
    #: Whether a period of pandas counts as its ordinal.
    ordinals: bool = False
    #: The currency sign, if the cells had one.
    currency: str = ""

    @classmethod
    def of(cls, cells: Cells) -> tuple[Self, Reading]:
        """The notation that fits a training column best, and the column as it reads it."""
        found = cls("s" if pa.types.is_duration(cells.array.type) else "")
        if cells.plain_numbers is not None:
            found = cls(decimal=_shown_mark(cells, ""))
        elif cells.is_text:
            unit = _shared_unit(cells.sample)
            signs = (sign for sign in "".join(cells.sample) if sign in CURRENCY_SIGNS)
            found = cls(unit, _shown_mark(cells, unit), currency=next(signs, ""))
        values, words = found.scan(cells, is_strict=True)
        is_percent = cells.matching(pc.ends_with, "%") & ~words
        sizes = np.abs(values[is_percent] if is_percent.any() else values[~words])
        largest = float(np.fmax.reduce(sizes, initial=0.0))
        return replace(found, percent=bool(is_percent.any()), largest=largest), Reading(
            values, words
        )

    def read(self, cells: Cells) -> Floats | list[float]:
        """The values. A word is refused, and so is a number that may be on another scale."""
        is_as_stored = not (
            self.percent or self.missing or cells.origin.missing or self.unit in _SHORT
        )
        if is_as_stored and (stored := cells.stored_numbers()) is not None:
            return stored
        values, words = self.scan(cells)
        if words.any() and self.largest <= 1:
            # A word such as N or no may mean something else among numbers.
            truths = np.asarray(cells.mapped(lambda text: _TRUTHS.get(text.lower(), np.nan)))
            values, words = np.where(words, truths, values), words & np.isnan(truths)
        cells.refuse_words(words, "a finite number")
        self._check_percentages(cells, values)
        if self.unit in _SHORT:
            self._check_bare(cells, np.abs(values) > 10 * self.largest)
        if self.currency and cells.is_text:
            others = f"[{CURRENCY_SIGNS.replace(self.currency, '')}]"
            problem = f"is in another currency than {self.currency}. Convert it."
            cells.refuse(cells.matching(pc.match_substring_regex, others), problem)
        return values

    def scan(self, cells: Cells, *, is_strict: bool = False) -> Reading:
        """Unless it `is_strict`, a cell that can be read in one way only needs no decimal mark."""
        kind, words = cells.array.type, np.zeros(len(cells), bool)
        if self.ordinals and getattr(cells.stored.type, "extension_name", "") == "pandas.period":
            values = _floats(cells.stored.storage)
        elif pa.types.is_duration(kind):
            values = _floats(cells.array.cast(pa.int64())) / self._ticks(cells)
        elif not (cells.is_text or pa.types.is_temporal(kind)):
            values = _floats(cells.array)
        elif (plain := _cast(cells, *self._mark(cells, 0))) is not None:
            values = plain
        else:
            values, words = self._spelt(cells, is_strict)
        if missing := [*self.missing, *(readings(word)[0] for word in cells.origin.missing)]:
            values = np.where(np.isin(values, missing), np.nan, values)
        return Reading(values, words | np.isinf(values))

    def _ticks(self, cells: Cells) -> float:
        """How many ticks of a stored duration make the unit."""
        tick = cells.array.type.unit
        if self.unit in SECONDS:
            return float(SECONDS[self.unit] / SECONDS[tick])
        problem = f"The column {quoted(cells.name)} of {cells.origin.source} holds durations"
        if self.largest:
            raise ValueError(f"{problem}. Convert them to numbers in the unit that training had.")
        warn(f"{problem}. They are counted in {tick}, as training's may not be.", TableWarning)
        return 1.0

    def _mark(self, cells: Cells, lead: int) -> tuple[str, str]:
        """The decimal mark, and the marks that leave a cell such as 1.234 in doubt all the same.

        A file speaks for itself, by the `lead` of this column or else by all its cells. One cell
        may be a slip, so it takes two. Where the file is silent, training's mark holds.
        """
        shown, usual = cells.origin.decimal
        if not cells.origin.is_file:
            mark = self.decimal or "."
            return mark, ".," if abs(lead) > 1 and _mark_of(lead) != mark else ""
        if math.isinf(shown):
            return _mark_of(shown), ""
        speaks = abs(lead) > 1 or (lead and _mark_of(lead) == self.decimal)
        if mark := _mark_of(lead if speaks else shown if abs(shown) > 1 else 0):
            # Alone among commas that part the cells, 1.234 would have a decimal point.
            return mark, "." if (mark, usual) == (",", ".") and self.decimal != "," else ""
        if self.decimal:
            return self.decimal, "." if (self.decimal, usual) == (",", ".") else ""
        return ".", ".," if usual == "," else ","

    def _spelt(self, cells: Cells, is_strict: bool) -> Reading:
        texts, codes = cells.levels()
        pairs = [readings(text, self.unit) for text in texts]
        mark, doubted = self._mark(cells, point_lead(pairs))
        point, comma = np.array([*pairs, (np.nan, np.nan)])[codes].T
        values, others = (comma, point) if mark == "," else (point, comma)
        if not is_strict:
            values = np.where(np.isnan(values), others, values)
        words = np.isnan(values) & (codes >= 0)
        is_doubted = np.array([*(any(sign in text for sign in doubted) for text in texts), False])
        unsure = is_doubted[codes] & (np.abs(point - comma) > 0)
        if doubted == "." and self.decimal == ",":
            # The separator speaks for a point. So does a size that training never came near.
            is_point = unsure & (np.abs(comma) > 10 * self.largest)
            values, unsure = np.where(is_point, point, values), unsure & ~is_point
        if unsure.any() and not words.any():
            marks = Setting("decimal", "."), " or ", Setting("decimal", ",")
            advice = Message("Give the decimal mark: ", *marks, ".")
            if not cells.origin.is_file:
                advice = Message("Write the column as training had it, or convert it to numbers.")
            row = unsure.argmax()
            cells.refuse(unsure, f"may be {point[row]:.15g} or {comma[row]:.15g}. ", advice)
        return Reading(values, words)

    def _check_percentages(self, cells: Cells, values: Floats) -> None:
        """Refuse a cell that would be read as 100 times too large or too small."""
        if not self.percent and cells.plain_numbers is not None:
            return
        is_percent = cells.matching(pc.ends_with, "%")
        if self.percent:
            # A workbook stores 12% as 0.12, so a bare number of that size is right.
            most = min(max(self.largest, 1), 10 * self.largest or 1)
            problem = "has no % sign, in a column of percentages. Write 12% as 12% or as 0.12."
            cells.refuse(~is_percent & (np.abs(values) > most), problem)
        elif self.largest > _LARGEST_SHARE:
            problem = f"has a % sign, but training had plain numbers up to {self.largest:g}."
            cells.refuse(is_percent, problem, " Remove it.")

    def check_units(self, cells: Cells, values: Floats) -> None:
        """Refuse a training column whose numbers do not all seem to be in one unit."""
        if self.unit not in ("", ONES, "s"):
            has_unit = np.asarray(cells.mapped(lambda text: bool(unit_in(text))), bool)
            largest = np.fmax.reduce(np.abs(values[has_unit]), initial=0)
            self._check_bare(cells, np.abs(values) > (0 if self.unit in _SHORT else 10 * largest))

    def _check_bare(self, cells: Cells, doubted: Mask) -> None:
        is_bare = np.asarray(cells.mapped(lambda text: not unit_in(text)), bool)
        problem = f"has no unit, and may not be in {self.unit} as the others are. Write its unit."
        cells.refuse(is_bare & doubted, problem)


def numbers_in(cells: Cells, advice: str = "") -> Floats:
    """The values of a column that has to hold numbers, read as a training column is."""
    numerals, (values, words) = Numerals.of(cells)
    cells.refuse_words(words, "a finite number", advice)
    numerals.check_units(cells, values)
    return np.asarray(numerals.read(cells), float)


def share_of_numbers(cells: Cells) -> float:
    """About what share of a column's distinct cells are numbers, without reading them all."""
    kind = cells.array.type
    if not cells.is_text or cells.plain_numbers is not None:
        return float(pa.types.is_duration(kind) or not pa.types.is_temporal(kind))
    unit = _shared_unit(texts := cells.sample)
    return sum(is_number(text, unit) for text in texts) / len(texts)


def _floats(array: pa.Array) -> Floats:
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _cast(cells: Cells, mark: str, doubted: str = "") -> Floats | None:
    """The quick way, for text that is nothing but plain numbers with that decimal mark."""
    if not cells.is_text:
        return None
    if (mark == "," or "." in doubted) and cells.matching(pc.match_substring, ".").any():
        return None
    if mark == ",":
        return cast_to_floats(pc.replace_substring(cells.filled, ",", "."))
    return cells.plain_numbers


def _mark_of(lead: float) -> str:
    return "" if lead == 0 else "." if lead > 0 else ","


def _shown_mark(cells: Cells, unit: str) -> str:
    """The decimal mark of a training column, or "" if it has plain numbers alone."""
    shown, usual = cells.origin.decimal
    marks = ".," if usual == "," or shown < 0 else ","
    if not any(cells.matching(pc.match_substring, mark).any() for mark in marks):
        return ""
    own = point_lead(readings(text, unit) for text in cells.sample) if math.isfinite(shown) else 0
    return _mark_of(own or shown) or ("" if cells.origin.is_file else ".")


def _shared_unit(texts: list[str]) -> str:
    """The unit, such as kg, in which nine tenths of these distinct cells can be read."""
    if not any(map(str.isalpha, set("".join(texts)))) and ":" not in "".join(texts):
        return ""
    if all(parts := [DURATION.fullmatch(text) for text in texts]):
        # What has days, or counts past 24:00, is no time of day.
        return (
            "s"
            if any(
                p
                and p[3]
                and (p[1] or (int(p[2] or p[3]), int(p[3] if p[2] else p[4][:2])) > (24, 0))
                for p in parts
            )
            else ""
        )
    units = Counter(map(unit_in, texts))
    bare = [abs(readings(text)[0]) for text in texts if is_number(text)]
    if len(texts) < 3 or not (others := [unit for unit, _ in units.most_common() if unit]):
        return ""
    unit = others[0]
    is_money = any(sign in texts[0] for sign in CURRENCY_SIGNS)
    if (is_money or others != ["m"]) and all(size_in(each, ONES) for each in others):
        # K alone may be kelvins, unless 850 stands beside 1.2K, or they are sums of money.
        least = min(abs(readings(text, unit_in(text))[0]) for text in texts if unit_in(text))
        if len(others) > 1 or unit == "k" or is_money or max(bare, default=0) > 10 * least:
            unit = ONES
    is_usual = unit == ONES or units[""] < len(texts) / 2
    fitting = sum(is_number(text, unit) for text in texts)
    return unit if is_usual and fitting >= 0.9 * len(texts) else ""
