"""The column to predict: which it is, whether it holds classes, and how its labels were typed."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from boxkernel.diagnosis.far_values import coded_targets
from boxkernel.diagnosis.task import guess_task
from boxkernel.readers.cells import MISSING, Cells
from boxkernel.readers.notes import note
from boxkernel.readers.numbers import Numerals, numbers_in
from boxkernel.readers.numerals import is_number
from boxkernel.readers.spelling import Vocabulary, canonical, merged_spellings, truth
from boxkernel.readers.table import USUAL_NAMES, Table
from boxkernel.readers.totals import summing_rows
from boxkernel.runtime.limits import MAX_CLASSES, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed, quoted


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
        cells = table[table.require(self.name, "the target")]
        if not self.classify:
            return numbers_in(cells), []
        texts, codes = cells.levels()
        vocabulary = Vocabulary(self.labels)
        places = [vocabulary.add(t) if (k := vocabulary.match(t)) is None else k for t in texts]
        _check_classes(vocabulary.known, cells.name)
        return np.array(places)[codes], vocabulary.known


def with_class_na(table: Table, name: str, known: Collection[str] = ()) -> Table:
    """The table, with the target declared as categories if NA is one of its classes.

    It is one if training had it, if the format has another mark for a missing cell, or if the
    other classes are short capitals too, as EU and APAC are.
    """
    cells = table[name]
    if not cells.is_text or cells.is_category:
        return table
    texts = cells.levels(MISSING - {"?"})[0]
    if not (words := MISSING.intersection(texts)) or any(map(is_number, texts)):
        return table
    are_regions = len(texts) > 2 and all(
        re.fullmatch("[A-Z]{2,5}", text) and truth(text) is None for text in texts
    )
    if not (table.declared.has_nulls or are_regions or words.issubset(known)):
        return table
    return replace(table, columns=table.columns | {name: cells.array.dictionary_encode()})


def _check_classes(labels: list[str], name: str) -> None:
    check_limit(len(labels), MAX_CLASSES, owner=f"The target {quoted(name)}", unit="classes")


def find_targets(table: Table, names: str | None) -> list[str]:
    """The columns that are named, or else the format's own target, or one with a usual name."""
    if names is not None:
        return table.require_all([names], Setting("target"))
    if table.declared.target is not None:
        choice = f"The target is {quoted(table.declared.target)}, as {table.source} has it ("
        note(Message(choice, Setting("target"), ")."))
        return [table.declared.target]
    usual = [found for usual in USUAL_NAMES if (found := table.find(usual))]
    if len(usual) != 1:
        columns = f". The columns of {table.source} are {table.overview()}."
        raise ValueError(Message("Name the column to predict with ", Setting("target"), columns))
    return usual


def labelled_rows(table: Table, name: str, *others: str, are_series: bool = False) -> np.ndarray:
    """The rows to learn from or to score: those with any label, less any rows of totals."""
    kept = np.zeros(len(table), dtype=bool)
    for own in (name, *others):
        if not (filled := table[own].levels()[1] >= 0).any():
            raise ValueError(f"The target {quoted(own)} is empty in every row of {table.source}.")
        kept |= filled
    if not kept.all():
        words = sorted(set(compress(table[name].texts(), ~kept)) - {""})
        rows = f"{counted(int(np.sum(~kept)), 'row')} of {table.source}"
        fate = f"Skipped {rows} with no label"
        if are_series:
            fate = f"Took {rows} with no {quoted(name)} as gaps or as times to come"
        note(fate + (f": {listed(words)} is read as missing." if words else "."))
    totals = summing_rows(table)
    if len(totals := totals[kept[totals]]):
        note(
            f"Skipped {counted(len(totals), 'row')} of totals in {table.source}, from "
            f"{table.line_word} {table.lines[totals[0]]}."
        )
    kept[totals] = False
    return np.flatnonzero(kept)


def describe_target(
    table: Table, name: str, task: str | None, *, can_regress: bool = True
) -> Target:
    """Classes or values, as `task` says, or else as the file declares or the cells suggest.

    Without `can_regress`, whole numbers are classes however many they are.
    """
    cells = table[name]
    if (task or guess_task(table, name, can_regress)) == "regress":
        _check_amounts(cells)
        return Target(name, [])
    labels = sorted(set(merged_spellings(cells, merges_words=True).values()))
    _check_classes(labels, name)
    if len(labels) < 2:
        raise ValueError(f"The target {quoted(name)} has one class only, {quoted(labels[0])}.")
    target = Target(name, labels)
    return replace(target, labels=[labels[k] for k in np.argsort(target.classes)])


def _check_amounts(cells: Cells) -> None:
    values, name = Numerals.of(cells)[1].values, quoted(cells.name)
    if np.isnan(values).all():
        problem = (
            f"A regression needs numbers, but the target {name} holds text, such as "
            f"{quoted(cells.texts()[0])}. See "
        )
        raise ValueError(Message(problem, Setting("task"), " and ", Setting("model"), "."))
    for code, where in coded_targets(values).items():
        note(Message(f"The target {name} {where}give ", Setting("missing", code), "."))


def check_threshold(threshold: float | None, target: Target) -> None:
    if threshold is None:
        return
    if not 0 <= threshold <= 1:
        raise ValueError(Message(Setting("threshold"), f" must be from 0 to 1, not {threshold}."))
    check_two_classes(Setting("threshold"), target)


def check_two_classes(setting: Setting, target: Target) -> None:
    if len(target.labels) != 2:
        name = f"the target {quoted(target.name)}" if target.name else "this model"
        has = f"has {counted(len(target.labels), 'class')}" if target.classify else "is an amount"
        raise ValueError(Message(setting, f" needs two classes, but {name} {has}."))


def named_event(label: str, target: Target) -> int:
    """The place of the class that the user names as the event."""
    check_two_classes(Setting("event"), target)
    if (place := Vocabulary(target.labels).find(label.strip())) is None:
        names = f" names {quoted(label)}, but the classes are {listed(target.labels)}."
        raise ValueError(Message(Setting("event"), names))
    return place
