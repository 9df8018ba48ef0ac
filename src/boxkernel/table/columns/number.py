"""A column of numbers, typed or written as text such as "$1,200" or "12 kg"."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from boxkernel.runtime.arrays import Floats, Mask
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import quoted
from boxkernel.table.columns.base import Column, Values
from boxkernel.table.doubts import Doubts
from boxkernel.table.identifiers import FEW_LEVELS, are_codes, names_an_identifier
from boxkernel.table.notes import note
from boxkernel.table.numbers import shared_unit
from boxkernel.table.table import Table


@dataclass(frozen=True)
class Number(Column):
    """`unit` is the text that follows the numbers, if any does."""

    unit: str = ""

    @classmethod
    def recognise(cls, table: Table, name: str) -> Self | None:
        """A few words among numbers are an error, since they are most likely slips."""
        if unit := duration_unit(table, name):
            return cls(unit)
        values, words = table.parse(name)
        if words.any() and (unit := shared_unit(table.levels(name)[0][:1000])):
            values, words = table.parse(name, unit)
        if not words.any():
            return None if are_codes(name, values) else cls(unit)
        is_astray = name in table.amounts or has_strays(table, name, values, words)
        if is_astray and not names_an_identifier(name):
            table.numbers(name, unit, stray_advice(table, in_first_row=words[0]))
        if np.isfinite(values).sum() > 0.1 * words.sum():
            _note_mixture(table, name, int(words.argmax()))
        return None

    def flaw(self, table: Table, name: str) -> str:
        values = table.numbers(name, self.unit)
        known = values[~np.isnan(values)]
        if not len(known):
            return "empty"
        return "constant" if known.min() == known.max() else ""

    def parse(self, table: Table, name: str, doubts: Doubts) -> Values:
        return Values(table.numbers(name, self.unit))

    def __str__(self) -> str:
        return f"number, in {self.unit}" if self.unit else "number"


def duration_unit(table: Table, name: str) -> str:
    """Durations are counted in seconds, however finely a file or a frame stores them."""
    return "s" if pa.types.is_duration(table.cells(name).type) else ""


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
        "are not numbers, so the column is read as text"
    )
    note(Message(problem, " (", Setting("missing"), ").") if table.is_file else f"{problem}.")
