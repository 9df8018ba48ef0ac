"""Which rows train and which are tested: the folds of one table, or a second table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from boxkernel.fitting.folds import Fold
from boxkernel.model.coding import rare_class
from boxkernel.readers.notes import note
from boxkernel.readers.table import Table
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed, quoted
from boxkernel.workflow.dataset import Dataset
from boxkernel.workflow.scorers import event_of
from boxkernel.workflow.series import RegularSeries, series_of
from boxkernel.workflow.training import can_learn_from, folds_of

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class ValidationPlan:
    """Folds of rows from `train` and `test`. In cross-validation those are the same dataset."""

    train: Dataset
    test: Dataset
    folds: list[Fold]
    repeats: int = 1
    #: The label of the class that the user names as the event.
    event_label: str | None = None
    #: The identifier whose tested values are kept from training, if it is not named as the group.
    unseen: str = ""
    #: The number of steps that each fold tests, if the folds are rolling origins.
    horizon: int | None = None

    @cached_property
    def series(self) -> RegularSeries | None:
        return series_of(self.train)

    @property
    def has_test_file(self) -> bool:
        return self.test is not self.train

    @property
    def n_folds(self) -> int:
        return len(self.folds) // self.repeats

    @property
    def n_tested(self) -> int:
        """The rows that some fold tests. A forecast never tests the earliest ones."""
        return len(np.unique(np.concatenate([tested for _, tested in self.folds])))

    @cached_property
    def periods(self) -> list[list[str]] | None:
        """In a forecast, the first and the last time that each fold tests."""
        schema = self.train.schema
        if not schema.time or self.has_test_file:
            return None
        times, column = self.train.X.values(schema.time), schema.column(schema.time)
        ends = ((times[tested].min(), times[tested].max()) for _, tested in self.folds)
        return [[str(column.shown(float(end))).removesuffix(".0") for end in pair] for pair in ends]

    @property
    def event(self) -> int | None:
        """The index of the class to be caught, if there are two classes."""
        return event_of(self.train, self.event_label) if len(self.test.labels) == 2 else None

    @property
    def rare(self) -> int | None:
        data = self.train
        return rare_class(np.bincount(data.y, data.weights)) if data.target.classify else None

    @property
    def sought(self) -> int | None:
        """The class whose catches are counted: the event, or among more classes a rare one."""
        return self.rare if self.event is None else self.event

    @property
    def test_share(self) -> float:
        """The ratio of test rows to training rows, which sets how correlated the folds are."""
        if self.has_test_file:
            return 0.0
        tested, trained = (sum(len(fold[side]) for fold in self.folds) for side in (1, 0))
        return tested / trained

    @property
    def figures(self) -> dict[str, Any]:
        return {
            "data": self.train.source,
            "target": self.train.target.name,
            "task": "classify" if self.train.target.classify else "regress",
            "n_rows": len(self.train.y),
            "n_features": len(self.train.schema.names),
            "test": self.test.source if self.has_test_file else None,
            "n_test_rows": self.n_tested,
            "periods": self.periods,
            "folds": None if self.has_test_file else self.n_folds,
            "repeats": self.repeats,
            "horizon": self.horizon,
            **{role: self.train.roles.get(role) for role in ("group", "time", "weight")},
        }

    def __str__(self) -> str:
        size = f"{self.train.source} ({counted(len(self.train.y), 'row')})"
        if self.has_test_file:
            return f"{size}, tested on {self.test.source} ({counted(len(self.test.y), 'row')})"
        if self.horizon is not None:
            ahead = f"{counted(self.horizon, 'step')} ahead"
            return f"{size}, {ahead} from {counted(self.n_folds, 'origin')}"
        times = f"{self.repeats} times " if self.repeats > 1 else ""
        by = " and ".join(filter(None, map(self.train.roles.get, ("group", "time"))))
        return f"{size}, {times}{self.n_folds}-fold cross-validation" + (by and f" by {by}")


def cross_validation(
    data: Dataset, n_folds: int = DEFAULT_FOLDS, repeats: int = 1, seed: int = 0
) -> ValidationPlan:
    if data.times is not None and repeats > 1:
        cause = Message("Folds by ", Setting("time"), " are always the same, so ")
        raise ValueError(Message(cause, Setting("repeats"), " does not apply."))
    _check_enough(data, n_folds)
    rows = np.arange(len(data.y))
    folds = [fold for k in range(repeats) for fold in folds_of(data, rows, n_folds, seed + k)]
    if data.times is not None:
        folds = _with_a_past(data, folds)
    for train, _ in folds:
        if not can_learn_from(data, train):
            raise ValueError(_one_class(data, train))
    sizes = zip(data.labels, np.bincount(data.y) if data.labels else (), strict=True)
    if small := [label for label, size in sizes if size < n_folds]:
        note(f"With fewer rows than folds, {listed(small)} can be scored only roughly.")
    return ValidationPlan(data, data, folds, repeats)


def _check_enough(data: Dataset, n_folds: int) -> None:
    """Refuse more folds than the times or the groups allow."""
    if data.times is not None:
        role = "time"
        count = len(np.unique(data.times))
        most = count - 1  # the earliest time is never tested
    elif data.groups is not None:
        role = "group"
        most = count = len(np.unique(data.groups))
    else:
        return
    if most < n_folds:
        advice = Message(" Give ", Setting("cv", most), ".") if most >= 2 else ""
        found = f" names {counted(count, role)}, too few for {n_folds} folds."
        raise ValueError(Message(Setting(role), found, advice))


def _with_a_past(data: Dataset, folds: list[Fold]) -> list[Fold]:
    usable = [fold for fold in folds if can_learn_from(data, fold[0])]
    lack = "rows of two classes" if data.target.classify else "rows"
    if data.groups is not None:
        lack += " in other groups"
    if len(usable) < 2:
        cause = f", fewer than two folds have earlier {lack} to learn from."
        raise ValueError(Message("Under ", Setting("time"), cause))
    if len(usable) < len(folds):
        note(f"Skipped {counted(len(folds) - len(usable), 'fold')} with no earlier {lack}.")
    return usable


def _one_class(data: Dataset, train: np.ndarray) -> str:
    if not data.target.classify:
        return "Outside one fold, every row has the weight 0."
    label = data.labels[np.bincount(data.y[train]).argmax()]
    return (
        f"Outside one fold, every row is of the class {quoted(label)}. Cross-validation needs at "
        f"least two {'rows' if data.groups is None else 'groups'} in each of two classes."
    )


def on_test_table(data: Dataset, table: Table) -> ValidationPlan:
    test = data.held_out(table)
    if new := test.labels[len(data.labels) :]:
        note(f"Training has no rows of {listed(new)}, so those test rows count as errors.")
    tested = np.arange(len(test.y)) if test.weights is None else np.flatnonzero(test.weights)
    return ValidationPlan(data, test, [(np.arange(len(data.y)), tested)])
