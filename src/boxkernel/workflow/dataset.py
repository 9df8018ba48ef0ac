"""From a table to a problem that a machine can be given: rows, labels, and what they mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from boxkernel.diagnosis.choice import Choices, make_schema, warn_of_giveaways
from boxkernel.diagnosis.outcomes import Outcomes
from boxkernel.readers.notes import note
from boxkernel.readers.numbers import Numerals
from boxkernel.readers.table import Table
from boxkernel.runtime.limits import MAX_SPARSE_COLUMNS, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import listed
from boxkernel.table.doubts import Doubts
from boxkernel.table.schema import THE_TARGET, Schema, TypedTable
from boxkernel.workflow.pairs import pair_names
from boxkernel.workflow.roles import Roles, suggest_group
from boxkernel.workflow.target import (
    Target,
    describe_target,
    find_targets,
    labelled_rows,
    with_class_na,
)

_DROP, _KEEP = Setting("drop"), Setting("keep")


@dataclass(frozen=True, kw_only=True)
class Answered:
    """The true answers of some rows.

    `y` holds values, or else places in `labels`. Those begin with the labels of the `target`.
    """

    target: Target
    y: np.ndarray
    labels: list[str]
    weights: np.ndarray | None = None

    def answers(self, rows: np.ndarray) -> np.ndarray:
        return self.target.classes[self.y[rows]] if self.target.classify else self.y[rows]


@dataclass(frozen=True, kw_only=True)
class Dataset(Answered):
    """The labelled rows of a table."""

    source: str
    X: TypedTable
    #: The rows' places in the table, which may also have rows with no label.
    rows: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    #: The column for each of "group", "time" and "weight" that has one.
    roles: dict[str, str]
    #: The columns that tell series apart, if the user has declared the rows to be regular series.
    series: list[str] | None = None

    @property
    def schema(self) -> Schema:
        return self.X.schema

    @property
    def exposures(self) -> np.ndarray | None:
        return self.X.values(self.schema.exposure) if self.schema.exposure else None

    def answers(self, rows: np.ndarray) -> Any:
        """Several targets are a frame, with NaN where a row lacks one."""
        found = super().answers(rows)
        return found if found.ndim == 1 else pd.DataFrame(found, columns=self.schema.targets)

    def by_target(self) -> list["Dataset"]:
        """For each target, the rows that have it."""
        return [self] if self.y.ndim == 1 else list(map(self._of_target, self.schema.targets))

    def _of_target(self, name: str) -> "Dataset":
        schema = self.schema
        y = self.y[:, schema.targets.index(name)]
        known = np.flatnonzero(~np.isnan(y))
        reasons = {n: why for n, why in schema.left_out.items() if n != name}
        reasons |= {other: THE_TARGET for other in schema.targets if other != name}
        X = replace(self.X[known], schema=replace(schema, target=name, left_out=reasons))
        roles = {role: getattr(self, role) for role in ("rows", "weights", "groups", "times")}
        by_row = {role: own[known] for role, own in roles.items() if own is not None}
        return replace(self, X=X, y=y[known], target=Target(name, []), **by_row)

    def features(self, rows: np.ndarray, train: np.ndarray) -> TypedTable:
        """Some rows of X. A matrix over pairs is also cut to the columns of the `train` rows."""
        if self.schema.form == "pairs":
            return self.X.with_values(self.X.matrix[np.ix_(rows, train)])
        return self.X[rows]

    def held_out(self, table: Table) -> "Dataset":
        """Another table's labelled rows, read in the same way."""
        table = self.schema.align(table)
        name = table.require(self.target.name, "the target")
        table = with_class_na(table, name, self.target.labels)
        rows = labelled_rows(table, name, are_series=self.series is not None)
        roles = Roles.of_test_table(table, self.schema.left_out)
        table, doubts = table.take(rows), Doubts()
        X = self.schema.parse(table, doubts)
        return _dataset(table, rows, X, self.target, roles, doubts)


def make_dataset(
    table: Table,
    *,
    target: str | None = None,
    task: str | None = None,
    form: str = "features",
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    text: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    series: Sequence[str] | None = None,
    monotone: Sequence[str] = (),
    exposure: str | None = None,
    can_regress: bool = True,
) -> Dataset:
    """The columns `group`, `time` and `weight` describe the rows. The time is a feature too.

    With `series`, even an empty one, the rows are regular series that those columns tell apart.
    The `target` may list several columns of numbers.
    """
    target, *others = find_targets(table, target)
    if others and (task == "classify" or not can_regress or series is not None):
        problem = " may name several columns only to predict numbers with "
        raise ValueError(Message(Setting("target"), problem, Setting("model", "auto"), "."))
    task = "regress" if others else task
    table = with_class_na(table, target)
    given = {"drop": drop, "keep": keep, "categorical": categorical, "text": text}
    given |= {"monotonic_cst": monotone, "exposure": [] if exposure is None else [exposure]}
    choices = Choices(**{name: table.require_all(v, Setting(name)) for name, v in given.items()})
    roles = Roles.named(table, target, choices.wanted, group=group, time=time, weight=weight)
    if time is not None:
        choices = replace(choices, time=[roles.columns["time"]])
    keys = None if series is None else _series_columns(table, series, target, roles)
    choices = replace(choices, categorical=[*choices.categorical, *(keys or ())])
    choices.check(target, *others)
    _check_targets([target, *others], choices, roles)
    if not table.has_header:
        unnamed = f"{table.source} has no header, so its columns are named 1, 2, ... ("
        note(Message(unnamed, Setting("header", True), ")."))
    rows = labelled_rows(table, target, *others, are_series=keys is not None)
    labelled = table if len(rows) == len(table) else table.take(rows)
    described = [
        describe_target(labelled, n, task, can_regress=can_regress) for n in (target, *others)
    ]
    y = [own.read(labelled)[0] for own in described]
    unused = {target, *others, *choices.drop, *roles.reasons}
    schema = _schema(table, labelled, rows, form, choices, unused, None if others else y[0])
    left_out, doubts = schema.left_out, Doubts()
    reasons = left_out | dict.fromkeys(choices.drop, "asked") | roles.reasons
    reasons |= dict.fromkeys(others, THE_TARGET)
    X = replace(schema, target=target, left_out=reasons).parse_training(labelled, doubts)
    data = _dataset(labelled, rows, X, described[0], roles, doubts)
    if others:
        data = replace(data, y=np.column_stack(y), target=Target(",".join(X.schema.targets), []))
    if keys is not None:  # a series' name repeats, and may well give its size away
        return replace(data, series=keys)
    if group is None:
        candidates = [
            name for name in table.columns if name not in (target, *roles.columns.values())
        ]
        suggest_group(labelled, candidates, left_out)
    for own in data.by_target() if form == "features" else ():
        warn_of_giveaways(own.X, Outcomes(own.y, bool(own.labels)))
    return data


def _check_targets(targets: list[str], choices: Choices, roles: Roles) -> None:
    taken = {*choices.monotonic_cst, *choices.exposure, *roles.columns.values()}
    if clash := [name for name in targets if name in taken]:
        problem = f" names {listed(clash)}, which another option uses to predict from."
        raise ValueError(Message(Setting("target"), problem))


def _series_columns(table: Table, names: Sequence[str], target: str, roles: Roles) -> list[str]:
    keys = list(dict.fromkeys(table.require_all(names, Setting("series"))))
    if clash := [name for name in keys if name in (target, *roles.columns.values())]:
        problem = f" names {listed(clash)}, which is the target or the time."
        raise ValueError(Message(Setting("series"), problem))
    return keys


def _schema(
    table: Table,
    labelled: Table,
    rows: np.ndarray,
    form: str,
    choices: Choices,
    unused: set[str],
    y: np.ndarray | None,
) -> Schema:
    """The columns that are not `unused`, in that form. `labelled` holds those `rows`."""
    names = [
        name
        for name in dict.fromkeys(
            [*table.columns, *choices.categorical, *choices.time, *choices.exposure]
        )
        if name not in unused
    ]
    if form != "features":
        unused = unused.union(choices.time)
        names = [name for name in names if name not in unused]
    if form == "pairs":
        by_row = pair_names(table, names, unused)
        return Schema.of(table, [by_row[row] for row in rows], form)
    if form == "text":
        kept = [name for name in choices.keep if name not in unused]
        return Schema.of(table, [_text_to_compare(labelled, names, kept)], form)
    taken = {*unused, *names}
    plain = dict.fromkeys(name for name in _sparse_names(labelled) if name not in taken)
    return make_schema(labelled, [*names, *plain], choices, y, plain)


def _dataset(
    table: Table,
    rows: np.ndarray,
    X: TypedTable,
    target: Target,
    roles: Roles,
    doubts: Doubts,
) -> Dataset:
    (y, labels), by_role = target.read(table), roles.read(table)
    data = Dataset(
        source=table.source,
        X=X,
        target=target,
        y=y,
        labels=labels,
        rows=rows,
        roles=roles.columns,
        **by_role,
    )
    doubts.note(table.source)
    return data


def _sparse_names(table: Table) -> list[str]:
    """The sparse columns that hold anything but zeros."""
    if table.matrix is None:
        return []
    used = table.indices_used().tolist()
    check_limit(len(used), MAX_SPARSE_COLUMNS, owner=table.source, unit="columns in use")
    return [str(j) if table.matrix_names is None else table.matrix_names[j] for j in used]


def _text_to_compare(table: Table, plain: list[str], keep: list[str]) -> str:
    texts = keep or [name for name in plain if Numerals().scan(table[name]).words.any()]
    if len(texts) != 1:
        problem = f"A string metric compares one column of text. Name one of {listed(plain)} with "
        raise ValueError(Message(problem, _KEEP, "."))
    if len(plain) > 1:
        note(f"The rows are compared by the text in {listed(texts)} alone.")
    return texts[0]
