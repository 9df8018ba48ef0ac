"""The column to predict: which it is, whether it holds classes, and how its labels were typed."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from boxkernel.runtime.limits import MAX_CLASSES, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import counted, listed, quoted
from boxkernel.table.columns.number import Number, are_padded, duration_unit, has_strays
from boxkernel.table.missing_codes import missing_codes
from boxkernel.table.notes import note
from boxkernel.table.numbers import MISSING, is_number, shared_unit
from boxkernel.table.parsing import parse_numbers, require_numbers
from boxkernel.table.spelling import Vocabulary, canonical, distinct_values
from boxkernel.table.table import USUAL_NAMES, Table
from boxkernel.table.totals import summing_rows

_MANY_CLASSES = 30  # beyond which whole numbers are more likely to be amounts
_TASK = Message(" (", Setting("task"), ").")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_SUBTOTAL = re.compile(r"(.+ |sub-?)(total|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Target:
    """`labels` are the classes as typed, in the order of `classes`. A regression has none."""

    name: str
    labels: list[str]

    @property
    def classify(self) -> bool:
        return bool(self.labels)

    @property
    def classes(self) -> np.ndarray:
        """The labels as a data frame would hold them: whole numbers, truth values or text."""
        keys = [canonical(label) for label in self.labels]
        if len(set(keys)) < len(keys):  # declared apart, as 1 and 01
            return np.array(self.labels, dtype=object)
        if all(re.fullmatch(r"-?[0-9]{1,18}", key) for key in keys):
            return np.array([int(key) for key in keys])
        if set(keys) <= {"false", "true"}:
            return np.array([key == "true" for key in keys])
        return np.array(self.labels, dtype=object)

    def places(self, classes: np.ndarray) -> np.ndarray:
        """The place in `labels` of each of these classes."""
        return np.searchsorted(self.classes, classes)

    def read(self, table: Table) -> tuple[np.ndarray, list[str]]:
        """Each row's value, or else its place in a list of `labels` and then any new ones."""
        name = table.require(self.name, "the target")
        if not self.classify:
            unit = _unit(table, name)
            values = require_numbers(table, name, unit)
            Number(unit).relearnt(table, name).check_percentages(table, name, values)
            return values, []
        texts, codes = table.levels(name)
        vocabulary = Vocabulary(self.labels)
        places = [vocabulary.add(t) if (k := vocabulary.match(t)) is None else k for t in texts]
        _check_classes(vocabulary.known, name)
        return np.array(places)[codes], vocabulary.known


def _unit(table: Table, name: str) -> str:
    """The unit of a column of amounts, such as kg. Durations are counted in seconds."""
    if (unit := duration_unit(table, name)) or not parse_numbers(table, name)[1].any():
        return unit
    return shared_unit(table.levels(name)[0][:1000])


def with_class_na(table: Table, name: str, known: Collection[str] = ()) -> Table:
    """The table, with the target declared as categories if NA is one of its classes.

    It is one if training had it, if the format has another mark for a missing cell, or if the
    other classes are two capitals too, as EU and AS are.
    """
    if not table.has_text(name):
        return table
    texts = table.levels(name, set(MISSING) - {"", "?"})[0]
    words = set(texts).intersection(MISSING)
    if not words or any(map(is_number, texts)):
        return table
    are_regions = len(texts) > 2 and all(re.fullmatch("[A-Z]{2}", text) for text in texts)
    is_class = table.has_nulls or are_regions or words.issubset(known)
    return replace(table, nominal=table.nominal | {name}) if is_class else table


def _check_classes(labels: list[str], name: str) -> None:
    check_limit(len(labels), MAX_CLASSES, owner=f"The target {quoted(name)}", unit="classes")


def find_target(table: Table, name: str | None) -> str:
    """The column that is named, or else the format's own target, or one with a usual name."""
    if name is not None:
        return table.require(name, Setting("target"))
    if table.target is not None:
        choice = f"The target is {quoted(table.target)}, as {table.source} has it ("
        note(Message(choice, Setting("target"), ")."))
        return table.target
    usual = [found for usual in USUAL_NAMES if (found := table.find(usual))]
    if len(usual) != 1:
        columns = f". The columns of {table.source} are {table.overview()}."
        raise ValueError(Message("Name the column to predict with ", Setting("target"), columns))
    return usual[0]


def labelled_rows(table: Table, name: str) -> np.ndarray:
    """The rows to learn from or to score: those with a label, less any rows of totals."""
    kept = table.levels(name)[1] >= 0
    if not kept.any():
        raise ValueError(f"The target {quoted(name)} is empty in every row of {table.source}.")
    if not kept.all():
        words = sorted(set(compress(table.typed(name), ~kept)) - {""})
        note(
            f"Skipped {counted(int(np.sum(~kept)), 'row')} of {table.source} with no label"
            + (f": {listed(words)} is read as missing." if words else ".")
        )
    return _without_totals(table, np.flatnonzero(kept))


def _without_totals(table: Table, rows: np.ndarray) -> np.ndarray:
    """Totals close a table. Only above those is "North Total" taken for a group's subtotal.

    Their numbers show them in any language. A word such as Average shows those that are no sums.
    """
    kept = rows
    while len(kept) > 1 and (name := _names_a_total(table, kept[-1])):
        texts = table.typed(name)
        groups = [row for row in kept[:-1] if not _SUBTOTAL.fullmatch(texts[row])]
        kept = np.array(groups) if len(groups) >= len(kept) / 2 else kept[:-1]
    kept = kept[~np.isin(kept, summing_rows(table))]
    if len(kept) < len(rows):
        totals = table.lines[np.setdiff1d(rows, kept)]
        note(
            f"Skipped {counted(len(totals), 'row')} of totals in {table.source}, from "
            f"{table.line_word} {totals[0]}."
        )
    return kept


def _names_a_total(table: Table, row: int) -> str | None:
    """The column of a row's first filled cell, if that is a word such as Total and no category."""
    for name, cells in table.columns.items():
        if (first := cells[row].as_py()) not in (None, ""):
            is_total = _TOTAL.fullmatch(str(first)) and table.typed(name).count(first) == 1
            return name if is_total else None
    return None


def describe_target(
    table: Table, name: str, task: str | None, *, can_regress: bool = True
) -> Target:
    """Classes or values, as `task` says, or else as the file declares or the cells suggest.

    Without `can_regress`, whole numbers are classes however many they are.
    """
    if (task or _guess_task(table, name, can_regress)) == "regress":
        values = parse_numbers(table, name, _unit(table, name))[0]
        if np.isnan(values).all():
            problem = (
                f"A regression needs numbers, but the target {quoted(name)} holds text, such as "
                f"{quoted(table.typed(name)[0])}. See "
            )
            raise ValueError(Message(problem, Setting("task"), " and ", Setting("model"), "."))
        for code in missing_codes(values):
            rows = counted(int(np.sum(values == code)), "row")
            problem = (
                f"The target {quoted(name)} is {code:.10g} in {rows}, "
                "far from all its other values. If that stands for a missing value, give "
            )
            note(Message(problem, Setting("missing", f"{code:.10g}"), "."))
        return Target(name, [])
    labels = distinct_values(table, name)
    _check_classes(labels, name)
    if len(labels) < 2:
        raise ValueError(f"The target {quoted(name)} has one class only, {quoted(labels[0])}.")
    target = Target(name, labels)
    return replace(target, labels=[labels[k] for k in np.argsort(target.classes)])


def _guess_task(table: Table, name: str, can_regress: bool) -> str:
    def decided(task: str, evidence: str) -> str:
        kind = "regression" if task == "regress" else "classification"
        note(Message(f"The target {quoted(name)} {evidence}, so this is {kind}", _TASK))
        return task

    if name in table.nominal or name in table.texts:
        return decided("classify", "is declared as text or categories")
    if (unit := _unit(table, name)) == "s":
        return decided("regress", "holds durations, counted in seconds")
    if unit and can_regress and len(table.levels(name)[0]) > _MANY_CLASSES:
        return decided("regress", f"holds amounts in {unit}")
    if name in table.amounts and can_regress:
        return decided("regress", "is declared as an amount")
    values, words = parse_numbers(table, name)
    if has_strays(table, name, values, words):
        advice = Message("; or give ", Setting("task", "classify"), " if it is a class")
        require_numbers(table, name, advice=advice)
    if words.any():
        return decided("classify", "holds text")
    if are_padded(table, name, values):
        return decided("classify", "holds codes with leading zeros")
    if np.any(np.nan_to_num(values) % 1):
        return decided("regress", "holds fractions")
    distinct, counts = np.unique(values, return_counts=True)
    many = f"holds {len(distinct):,} different whole numbers"
    if can_regress and _are_amounts(distinct, counts):
        return decided("regress", many)
    if len(distinct) <= _MANY_CLASSES:
        return decided("classify", "holds whole numbers")
    advice = Message("If they are amounts, give ", Setting("task", "regress"), ".")
    if len(distinct) > MAX_CLASSES:
        limit = f"and the limit on classes is {MAX_CLASSES:,}"
        raise ValueError(Message(f"The target {quoted(name)} {many}, {limit}. ", advice))
    warn(Message(f"The target {quoted(name)} {many}, each taken for a class. ", advice))
    return "classify"


def _are_amounts(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether whole numbers are amounts, and not classes.

    Many different numbers are still classes if they count from 0 or 1 and each has several rows.
    """
    if len(distinct) <= _MANY_CLASSES:
        return len(distinct) > max(5, counts.sum() / 2)
    are_numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] + 1 == len(distinct)
    return not (are_numbered and counts.min() >= 3 and len(distinct) <= MAX_CLASSES)
