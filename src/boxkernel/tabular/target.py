"""The column to predict: which it is, whether it holds classes, and how its labels were typed."""

import logging
import re
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from boxkernel.runtime.limits import MAX_CLASSES, check_limit
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import counted, listed, quoted
from boxkernel.tabular.columns import has_strays
from boxkernel.tabular.numbers import is_plain_number
from boxkernel.tabular.spelling import Vocabulary, canonical, distinct_values
from boxkernel.tabular.table import Table

log = logging.getLogger(__name__)

USUAL_NAMES = ("label", "target", "class", "y")
_MANY_CLASSES = 30  # beyond which whole numbers are more likely to be amounts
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
            return table.numbers(name), []
        texts, codes = table.levels(name)
        vocabulary = Vocabulary(self.labels)
        places = [vocabulary.add(t) if (k := vocabulary.find(t)) is None else k for t in texts]
        _check_classes(vocabulary.known, name)
        return np.array(places)[codes], vocabulary.known


def _check_classes(labels: list[str], name: str) -> None:
    check_limit(len(labels), MAX_CLASSES, owner=f"The target {quoted(name)}", unit="classes")


def find_target(table: Table, name: str | None) -> str:
    if name is not None:
        return table.require(name, "--target")
    usual = [found for usual in USUAL_NAMES if (found := table.find(usual))]
    if len(usual) != 1:
        raise ValueError(
            f"Name the column to predict with --target. The columns of {table.source} are "
            f"{table.overview()}."
        )
    return usual[0]


def labelled_rows(table: Table, name: str) -> np.ndarray:
    """The rows to learn from or to score: those with a label, less any rows of totals."""
    kept = table.levels(name)[1] >= 0
    if not kept.any():
        raise ValueError(f"The target {quoted(name)} is empty in every row of {table.source}.")
    if not kept.all():
        words = sorted(set(compress(table.typed(name), ~kept)) - {""})
        log.info(
            f"Skipped {counted(int(np.sum(~kept)), 'row')} of {table.source} with no label"
            + (f": {listed(words)} is read as missing." if words else ".")
        )
    return _without_totals(table, np.flatnonzero(kept))


def _without_totals(table: Table, rows: np.ndarray) -> np.ndarray:
    """Totals close a table. Only above those is "North Total" taken for a group's subtotal."""
    kept = rows
    while len(kept) > 1 and (name := _names_a_total(table, kept[-1])):
        texts = table.typed(name)
        groups = [row for row in kept[:-1] if not _SUBTOTAL.fullmatch(texts[row])]
        kept = np.array(groups) if len(groups) >= len(kept) / 2 else kept[:-1]
    if len(totals := table.lines[np.setdiff1d(rows, kept)]):
        log.info(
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


def describe_target(table: Table, name: str, task: str | None) -> Target:
    """Text and whole numbers are classes, and other numbers are values, unless `task` says."""
    if task is None:
        task = "regress" if name in table.amounts else _guess_task(table, name)
    if task == "regress":
        if np.isnan(table.parse(name)[0]).all():
            raise ValueError(
                f"A regression needs numbers, but the target {quoted(name)} holds text, such as "
                f"{quoted(table.typed(name)[0])}. See --task and --model."
            )
        return Target(name, [])
    labels = distinct_values(table, name)
    _check_classes(labels, name)
    if len(labels) < 2:
        raise ValueError(f"The target {quoted(name)} has one class only, {quoted(labels[0])}.")
    target = Target(name, labels)
    return replace(target, labels=[labels[k] for k in np.argsort(target.classes)])


def _guess_task(table: Table, name: str) -> str:
    texts = table.levels(name)[0]
    values, words = table.parse(name)
    if name not in table.nominal and has_strays(table, name, values, words):
        table.numbers(name, advice="; or give --task classify if it is a class")
    is_text = name in table.nominal or bool(words.any())
    if not is_text and np.any(np.nan_to_num(values) % 1):
        log.info(f"The target {quoted(name)} holds fractions, so this is regression (--task).")
        return "regress"
    many = f"The target {quoted(name)} holds {len(texts):,} different whole numbers"
    advice = "If they are amounts, give --task regress."
    if not is_text and len(texts) > MAX_CLASSES:
        raise ValueError(f"{many}, and the limit on classes is {MAX_CLASSES:,}. {advice}")
    if not is_text and len(texts) > _MANY_CLASSES:
        warn(f"{many}, each taken for a class. {advice}")
    else:
        kind = "whole numbers" if all(map(is_plain_number, texts)) or not is_text else "text"
        log.info(f"The target {quoted(name)} holds {kind}, so this is classification (--task).")
    return "classify"
