"""A column of numbers, typed or written as text such as "$1,200" or "12 kg"."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boxkernel.runtime.arrays import Floats, Mask
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import quoted
from boxkernel.table.columns.base import Column, Values
from boxkernel.table.doubts import Doubts
from boxkernel.table.identifiers import FEW_LEVELS, are_codes, names_an_identifier
from boxkernel.table.missing_codes import missing_codes
from boxkernel.table.notes import TableWarning, note
from boxkernel.table.numbers import SECONDS, shared_unit
from boxkernel.table.parsing import parse_numbers, require_numbers, settled_mark
from boxkernel.table.spelling import are_truth_values
from boxkernel.table.table import Table

#: A column with larger numbers than this does not hold percentages as fractions.
_LARGEST_SHARE = 3
_TYPED = np.typecodes["AllInteger"] + "fd"
_TRUTHS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Number(Column):
    """How training wrote the numbers. The defaults are those of a plain column of an array."""

    #: The text that follows the numbers, if any does.
    unit: str = ""
    #: The decimal mark, which decides a cell such as 1,234. It is "" if training had plain numbers.
    decimal: str = ""
    #: Whether the cells were percentages.
    percent: bool = False
    #: The size of the largest value. It shows whether 12 or 0.12 would be written for 12%.
    largest: float = 0.0
    #: The numbers that stand for a missing value, such as -9999.
    codes: tuple[float, ...] = ()

    @classmethod
    def recognise(cls, table: Table, name: str) -> Self | None:
        """A few words among numbers are an error, since they are most likely slips."""
        if unit := duration_unit(table, name):
            return cls(unit).relearnt(table, name)
        values, words = parse_numbers(table, name)
        if words.any() and (unit := shared_unit(table.levels(name)[0][:1000])):
            values, words = parse_numbers(table, name, unit)
        if not unit and are_padded(table, name, values):
            return None
        if not words.any():
            return None if are_codes(name, values) else cls(unit).relearnt(table, name)
        if name not in table.amounts and are_truth_values(table.levels(name)[0]):
            return None
        is_astray = name in table.amounts or has_strays(table, name, values, words)
        if is_astray and not names_an_identifier(name):
            require_numbers(table, name, unit, stray_advice(table, in_first_row=words[0]))
        if np.isfinite(values).sum() > 0.1 * words.sum():
            _note_mixture(table, name, int(words.argmax()))
        return None

    def flaw(self, table: Table, name: str) -> str:
        values = require_numbers(table, name, self.unit)
        known = values[~np.isnan(values)]
        if not len(known):
            return "empty"
        return "constant" if known.min() == known.max() else ""

    def relearnt(self, table: Table, name: str) -> Self:
        values = parse_numbers(table, name, self.unit)[0]
        codes = missing_codes(values)
        sizes = np.abs(np.where(np.isin(values, codes), np.nan, values) if codes else values)
        signed = table.matching(name, pc.ends_with, "%")
        largest = float(np.fmax.reduce(sizes[signed] if signed.any() else sizes, initial=0.0))
        decimal = settled_mark(table, name, self.unit)
        return replace(
            self, decimal=decimal, percent=bool(signed.any()), largest=largest, codes=codes
        )

    def parse(self, table: Table, name: str, doubts: Doubts) -> Values:
        if self.unit not in SECONDS and name in table.columns and duration_unit(table, name):
            self._doubt_durations(table, name)
        values, words = parse_numbers(table, name, self.unit, self.decimal)
        if words.any():
            if self.largest <= 1:
                values, words = _with_truth_values(table, name, values, words)
            table.refuse_words(name, words, "a finite number")
        values = self._without_codes(values)
        self.check_percentages(table, name, values)
        return Values(values)

    def plain_value(self, cell: Any) -> float | None:
        is_number = isinstance(cell, int | float) and not isinstance(cell, bool)
        if self.percent or not (is_number and abs(cell) < 1e15):
            return None
        return None if self.codes and cell in self.missing_values else float(cell)

    def plain_values(self, cells: pd.Series) -> Floats | None:
        if self.percent or not (isinstance(cells.dtype, np.dtype) and cells.dtype.char in _TYPED):
            return None
        values = cells.values.astype(float)
        return None if np.isinf(values).any() else self._without_codes(values)

    def _without_codes(self, values: Floats) -> Floats:
        if not self.codes:
            return values
        return np.where(np.isin(values, self.missing_values), np.nan, values)

    def _doubt_durations(self, table: Table, name: str) -> None:
        """A model that has no record of its training cells may have had durations too."""
        problem = f"The column {quoted(name)} of {table.source} holds durations, not plain numbers."
        if self.largest:
            raise ValueError(f"{problem} Convert them to numbers in the unit that training had.")
        unit = table.cells(name).type.unit
        warn(
            f"{problem} They are counted in {unit}, which training may not have been.", TableWarning
        )

    @property
    def missing_values(self) -> list[float]:
        """The codes in single precision too, where 999.9 is not quite what it is in double."""
        singles = [np.float32(code) for code in self.codes if abs(code) < 3e38]
        return sorted({*self.codes, *map(float, singles), *map(float, map(str, singles))})

    def check_percentages(self, table: Table, name: str, values: Floats) -> None:
        """Refuse a cell that would be read as 100 times too large or too small."""
        if self.percent:
            # A workbook stores 12% as 0.12, so a bare number of that size is right.
            most = min(max(self.largest, 1), 10 * self.largest or 1)
            wrong = ~table.matching(name, pc.ends_with, "%") & (np.abs(values) > most)
            problem = "has no % sign, in a column of percentages. Write 12% as 12% or as 0.12"
        elif self.largest > _LARGEST_SHARE and table.has_text(name):
            wrong = table.matching(name, pc.ends_with, "%")
            problem = (
                f"has a % sign, but training had plain numbers up to {self.largest:g}. Remove it"
            )
        else:
            return
        if wrong.any():
            row = int(wrong.argmax())
            raise ValueError(
                f"{table.where(row, name)}: {quoted(table.typed(name)[row])} {problem}."
            )

    def __str__(self) -> str:
        return f"number, in {self.unit}" if self.unit else "number"


def duration_unit(table: Table, name: str) -> str:
    """Durations are counted in seconds, however finely a file or a frame stores them."""
    return "s" if pa.types.is_duration(table.cells(name).type) else ""


def are_padded(table: Table, name: str, values: Floats) -> bool:
    """Whether whole numbers are written with leading zeros, as codes are and amounts are not."""
    if name in table.amounts or not table.has_text(name):
        return False
    known = values[np.isfinite(values)]
    if not len(known) or known.min() < 0 or np.any(known != np.rint(known)):
        return False
    # Exports write ="01234" to keep a spreadsheet from dropping the zero.
    padded = table.matching(name, pc.match_substring_regex, r'^(=")?0[0-9]+"?$')
    return bool(np.any(padded & (values >= 1)))


def _with_truth_values(table: Table, name: str, values: Floats, words: Mask) -> tuple[Floats, Mask]:
    """True is 1, and False is 0. A word such as N or no may mean something else among numbers."""
    texts, codes = table.levels(name)
    truths = np.array([*(_TRUTHS.get(text.lower(), np.nan) for text in texts), np.nan])[codes]
    return np.where(words, truths, values), words & np.isnan(truths)


def has_strays(table: Table, name: str, values: Floats, words: Mask) -> bool:
    """Whether a column of values and words is a column of values with some words astray."""
    n_words, n_values = words.sum(), np.isfinite(values).sum()
    if n_words == 0 or n_values == 0:
        return False
    texts, codes = table.levels(name)
    if len(texts) <= FEW_LEVELS:
        # In levels such as 2, 3, 4 and 5more, the word is as common as each number.
        return bool(n_words <= n_values and (n_words < 3 or n_words < 0.05 * n_values))
    is_rare = n_words <= 0.1 * (n_words + n_values)
    return bool(is_rare or len(np.unique(codes[words])) <= 3)


def stray_advice(table: Table, *, in_first_row: bool) -> Message:
    """The ways to settle a stray word, other than correcting it."""
    advice = Message("; or use ", Setting("categorical"), " or ", Setting("drop"), " on the column")
    if in_first_row and table.is_file and not table.has_header:
        header = Setting("header", True)
        return Message(advice, "; or give ", header, " if this row names the columns")
    return advice


def _note_mixture(table: Table, name: str, row: int) -> None:
    problem = (
        f"{table.where(row, name)}: {quoted(table.typed(name)[row])} is one of many cells that "
        "are not numbers, so the column is read as text or categories"
    )
    note(Message(problem, " (", Setting("missing"), ").") if table.is_file else f"{problem}.")
