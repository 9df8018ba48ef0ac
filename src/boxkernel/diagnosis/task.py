"""Whether a target holds classes or amounts, where the user has not said."""

from contextlib import suppress

import numpy as np

from boxkernel.diagnosis.identifiers import is_padded
from boxkernel.diagnosis.kinds import has_strays
from boxkernel.diagnosis.outcomes import neighbourhood
from boxkernel.readers.notes import note
from boxkernel.readers.numbers import Numerals
from boxkernel.readers.table import WORDS, Table
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.limits import MAX_CLASSES
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import quoted

_FEW_CLASSES, _MANY_CLASSES = 10, 30
_UNEVEN = 5  # the commonest value's rows, over the rarest's
_ROWS, _COLUMNS = 20_000, 100  # that show whether the values have an order


def guess_task(table: Table, name: str, can_regress: bool) -> str:
    """Without `can_regress`, whole numbers are classes however many they are."""
    task, evidence = _guess(table, name, can_regress)
    if evidence:
        kind = "regression" if task == "regress" else "classification"
        told = f"The target {quoted(name)} {evidence}, so this is {kind} ("
        note(Message(told, Setting("task"), ")."))
    return task


def _guess(table: Table, name: str, can_regress: bool) -> tuple[str, str]:
    cells = table[name]
    if cells.is_category or cells.declared == WORDS:
        return "classify", "is declared as text or categories"
    numerals, (values, words) = Numerals.of(cells)
    if numerals.unit == "s":
        return "regress", "holds durations, counted in seconds"
    if numerals.unit and can_regress and len(cells.levels()[0]) > _MANY_CLASSES:
        return "regress", f"holds amounts in {numerals.unit}"
    if isinstance(cells.declared, Numerals) and can_regress:
        return "regress", "is declared as an amount"
    if not numerals.unit and has_strays(cells, values, words):
        advice = Message("; or give ", Setting("task", "classify"), " if it is a class")
        cells.refuse_words(words, "a finite number", advice)
    if words.any() or numerals.unit:
        return "classify", "holds text"
    if np.any(np.nan_to_num(values) % 1):
        return "regress", "holds fractions"
    if is_padded(cells):
        return "classify", "holds codes with leading zeros"
    count = len(np.unique(values))
    many = f"holds {count:,} different whole numbers"
    if can_regress and _are_amounts(table, name, values):
        return "regress", many
    if count <= _MANY_CLASSES:
        return "classify", "holds whole numbers"
    advice = Message("If they are amounts, give ", Setting("task", "regress"), ".")
    if count > MAX_CLASSES:
        limit = f"and the limit on classes is {MAX_CLASSES:,}"
        raise ValueError(Message(f"The target {quoted(name)} {many}, {limit}. ", advice))
    warn(Message(f"The target {quoted(name)} {many}, each taken for a class. ", advice))
    return "classify", ""


def _are_amounts(table: Table, name: str, values: Floats) -> bool:
    """Whole numbers that may be either are amounts if the rows show that they have an order."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= 5 or len(distinct) > min(len(values) / 2, MAX_CLASSES):
        return len(distinct) > 5
    are_numbered = distinct[0] in (0, 1) and np.ptp(distinct) + 1 == len(distinct)
    are_even = counts.max() <= _UNEVEN * counts.min()
    if len(distinct) > _MANY_CLASSES and not (are_numbered and counts.min() >= 3):
        return True
    if len(distinct) <= _FEW_CLASSES and (are_even or distinct[0] not in (0, 1)):
        return False  # digits or grades, and not counts with a tail
    if (ordered := _have_order(table, name, places)) is not None:
        return ordered
    # Where the other columns are silent, amounts have smooth counts, gaps, or run up to 100.
    logs = np.log(counts) - np.log(counts).mean()
    is_smooth = not are_even and logs[1:] @ logs[:-1] > 0.4 * logs @ logs
    return bool(is_smooth or len(distinct) == 101 or not are_numbered)


def _have_order(table: Table, name: str, places: Indices) -> bool | None:
    """Whether rows of neighbouring values are alike. None if no number tells the values apart."""
    rows = np.arange(len(places))[:: 1 + len(places) // _ROWS]
    sample, columns = table.take(rows), []
    for other in [other for other in table.columns if other != name][:_COLUMNS]:
        with suppress(ValueError):  # whoever uses the column will refuse it
            x = Numerals().scan(sample[other]).values.clip(-1e100, 1e100)
            if np.isfinite(x).any() and np.nanstd(x) > 0:
                columns.append(np.nan_to_num((x - np.nanmean(x)) / np.nanstd(x)))
    between, beside = neighbourhood(places[rows], np.reshape(columns, (-1, len(rows))).T)
    return beside > 0.4 * between if between else None
