"""What each column of a training table is: a number, a category, or something to leave out."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from boxkernel.runtime.limits import MAX_CATEGORIES, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import listed, quoted
from boxkernel.table.notes import note
from boxkernel.table.numbers import shared_unit
from boxkernel.table.spelling import distinct_values
from boxkernel.table.table import Table

FEW_LEVELS = 12
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|row\W?(names?|number)?|no\.?|nr\.?|#)"
    r"|.*[a-z](Id|ID)|Unnamed: \d+(\.\d+)?|__index_level_\d+__|level_0"
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4})"
    r"([ T].*)?"
)
_DATE_NAME = re.compile(r"(?i:day|dob|(.*[\W_])?(date|datum)([\W_].*)?)|.*[a-z]Date")
# The years 1925 to 2079 as a spreadsheet counts days, and 1900 to 2100 written as 20240131.
_DATE_NUMBERS = ((9133, 65_746), (19_000_101, 21_001_231))


@dataclass(frozen=True)
class Column:
    """A column of numbers, perhaps with a unit, unless it has categories."""

    name: str
    categories: list[str] = field(default_factory=list)
    unit: str = ""
    flaw: str = ""  # why it is of no use as a feature

    @property
    def is_numeric(self) -> bool:
        return not self.categories


def choose_columns(
    table: Table, names: list[str], *, keep: Collection[str], categorical: Collection[str]
) -> tuple[list[Column], dict[str, str]]:
    """The useful columns among `names`, and the reason for leaving out each of the others."""
    columns = [examine(table, name, as_text=name in categorical) for name in names]
    wanted = {*keep, *categorical}
    if [column.flaw for column in columns] == ["a row number"]:
        wanted.add(names[0])  # in a table of x and y alone, x may well run 1, 2, 3
    left_out = {c.name: c.flaw for c in columns if c.flaw and c.name not in wanted}
    by_flaw = defaultdict(list)
    for name, flaw in left_out.items():
        by_flaw[flaw].append(name)
    for flaw, flawed in by_flaw.items():
        note(Message(f"Left out as {flaw}: {listed(flawed)} (", Setting("keep"), ")."))
    chosen = [column for column in columns if column.name not in left_out]
    for column in chosen:
        owner = f"The column {quoted(column.name)}"
        check_limit(len(column.categories), MAX_CATEGORIES, owner=owner, unit="categories")
    return chosen, left_out


def examine(table: Table, name: str, *, as_text: bool = False) -> Column:
    """What the file declares the column to be, or else what its cells suggest."""
    is_text = as_text or name in table.nominal or name in table.texts
    column = _text_column(table, name) if is_text else _likeliest_column(table, name)
    return replace(column, flaw=table.flaws[name]) if name in table.flaws else column


def own_unit(table: Table, name: str) -> str:
    """Durations are counted in seconds, however finely a file or a frame stores them."""
    return "s" if pa.types.is_duration(table.cells(name).type) else ""


def names_an_identifier(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


def _likeliest_column(table: Table, name: str) -> Column:
    if unit := own_unit(table, name):
        return Column(name, unit=unit, flaw=_flaw_of_any(table.numbers(name, unit)))
    values, words = table.parse(name)
    unit = shared_unit(table.levels(name)[0][:1000]) if words.any() else ""
    if unit:
        values, words = table.parse(name, unit)
    if not words.any():
        return Column(name, unit=unit, flaw=_flaw_of_numbers(table, name, values))
    is_astray = name in table.amounts or has_strays(table, name, values, words)
    if is_astray and not names_an_identifier(name):
        advice: list[str | Setting] = [
            "; or use ",
            Setting("categorical"),
            " or ",
            Setting("drop"),
            " on the column",
        ]
        if words[0] and table.is_file and not table.has_header:
            advice += ["; or give ", Setting("header", True), " if this row names the columns"]
        table.numbers(name, unit, Message(*advice))
    column = _text_column(table, name)
    if np.isfinite(values).sum() > 0.1 * words.sum():
        row = int(words.argmax())
        problem = (
            f"{table.where(row, name)}: {quoted(table.typed(name)[row])} is one of many cells that "
            "are not numbers, so the column is read as text"
        )
        note(Message(problem, " (", Setting("missing"), ").") if table.is_file else f"{problem}.")
    return column


def has_strays(table: Table, name: str, values: np.ndarray, words: np.ndarray) -> bool:
    """Whether a column of numbers and words is a column of numbers with some words astray."""
    n_words, n_numbers = words.sum(), np.isfinite(values).sum()
    if n_words == 0 or n_numbers == 0:
        return False
    texts, codes = table.levels(name)
    is_rare = n_words <= 0.1 * (n_words + n_numbers)
    if len(texts) <= FEW_LEVELS:
        # Levels such as 2, 3, 4 and 5more, where the word is as common as the numbers are.
        return bool(n_words <= n_numbers and (n_words < 3 or n_words < 0.05 * n_numbers))
    return bool(is_rare or len(np.unique(codes[words])) <= 3)


def _flaw_of_any(values: np.ndarray) -> str:
    known = values[~np.isnan(values)]
    return "empty" if len(known) == 0 else "constant" if known.min() == known.max() else ""


def _flaw_of_numbers(table: Table, name: str, values: np.ndarray) -> str:
    if flaw := _flaw_of_any(values):
        return flaw
    known = values[~np.isnan(values)]
    if _DATE_NAME.fullmatch(name) and any(
        first <= known.min() and known.max() <= last for first, last in _DATE_NUMBERS
    ):
        return "dates"
    if np.any(known != np.rint(known)) or np.abs(known).max() > 1e100:
        return ""
    distinct = len(np.unique(known))
    is_first = name == next(iter(table.columns))
    if names_an_identifier(name) and (distinct > len(known) / 2 or name.startswith("Unnamed: 0")):
        return "an identifier"
    is_run = distinct == len(values) == known.max() - known.min() + 1
    if is_run and distinct >= 20 and (known.min() in (0, 1) or (is_first and known.min() > 9999)):
        return "a row number"
    # With no name to go by: UCI's files open with serial numbers of five digits and more.
    if is_first and not table.has_header and distinct >= max(20, 0.9 * len(known)):
        return "an identifier" if np.median(known) > 9999 else ""
    return ""


def _text_column(table: Table, name: str) -> Column:
    texts, codes = table.levels(name)
    categories = distinct_values(table, name)
    filled = int(np.sum(codes >= 0))
    if not categories:
        return Column(name, flaw="empty")
    if len(categories) == 1 and filled == len(table):
        return Column(name, categories, flaw="constant")
    if name in table.nominal:
        is_identifier = names_an_identifier(name) and len(categories) > filled / 2
        return Column(name, categories, flaw="an identifier" if is_identifier else "")
    if all(_DATE.fullmatch(text) for text in texts[:100]):
        return Column(name, categories, flaw="dates")
    most = filled / 2 if names_an_identifier(name) else max(20, min(filled / 2, 1000))
    is_free = len(categories) > most or len(categories) == filled >= 5
    return Column(name, categories, flaw="an identifier or free text" if is_free else "")
