"""From a table to a problem that a machine can be given: rows, labels, and what they mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boxkernel.runtime.limits import MAX_SPARSE_COLUMNS, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import listed
from boxkernel.table.columns import Column, choose_columns
from boxkernel.table.notes import note
from boxkernel.table.schema import Doubts, Schema
from boxkernel.table.table import Table
from boxkernel.workflow.pairs import pair_names
from boxkernel.workflow.roles import Roles, suggest_group
from boxkernel.workflow.target import Target, describe_target, find_target, labelled_rows

_DROP, _KEEP = Setting("drop"), Setting("keep")


@dataclass(frozen=True)
class Dataset:
    """`y` holds values, or else places in `labels`, which begin with the target's own."""

    source: str
    schema: Schema
    target: Target
    X: Any
    y: np.ndarray
    labels: list[str]
    rows: np.ndarray | None = None  # of the table, less those with no label
    groups: np.ndarray | None = None  # each row's, as a number
    times: np.ndarray | None = None  # numbers in the order of the rows' times
    weights: np.ndarray | None = None

    def features(self, rows: np.ndarray, train: np.ndarray) -> Any:
        """Some rows, for a model of the rows `train`: of a matrix over pairs, their columns."""
        return self.X[np.ix_(rows, train)] if self.schema.form == "pairs" else self.X[rows]

    def answers(self, rows: np.ndarray) -> np.ndarray:
        return self.target.classes[self.y[rows]] if self.target.classify else self.y[rows]

    def held_out(self, table: Table) -> "Dataset":
        """Another table's labelled rows, read in the same way."""
        table = self.schema.align(table)
        rows = labelled_rows(table, table.require(self.target.name, "the target"))
        roles = Roles.of_test_table(table, self.schema.left_out)
        return _dataset(table.take(rows), rows, self.schema, self.target, roles)


def make_dataset(
    table: Table,
    *,
    target: str | None = None,
    task: str | None = None,
    form: str = "features",
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    can_regress: bool = True,
) -> Dataset:
    """The columns `group`, `time` and `weight` describe the rows, and are never features."""
    target = find_target(table, target)
    drop = table.require_all(drop, _DROP)
    keep = table.require_all(keep, _KEEP)
    categorical = table.require_all(categorical, Setting("categorical"))
    asked_for = {target, *keep, *categorical}
    if clash := [name for name in drop if name in asked_for]:
        problem = f" leaves out {listed(clash)}, which another option asks for."
        raise ValueError(Message(_DROP, problem))
    roles = Roles.named(table, asked_for, group=group, time=time, weight=weight)
    if not table.has_header:
        unnamed = f"{table.source} has no header, so its columns are named 1, 2, ... ("
        note(Message(unnamed, Setting("header", True), ")."))
    rows = labelled_rows(table, target)
    labelled = table if len(rows) == len(table) else table.take(rows)
    described = describe_target(labelled, target, task, can_regress=can_regress)
    unused = {target, *drop, *roles.reasons}
    plain = [name for name in dict.fromkeys([*table.columns, *categorical]) if name not in unused]
    left_out: dict[str, str] = {}
    if form == "pairs":
        names = pair_names(table, plain, unused)
        columns = [Column(names[row]) for row in rows]
    elif form == "text":
        columns = [_text_to_compare(labelled, plain, [n for n in keep if n != target])]
    else:
        columns, left_out = choose_columns(labelled, plain, keep=keep, categorical=categorical)
        taken = {*unused, *plain}
        columns += [Column(name) for name in _sparse_names(labelled) if name not in taken]
    if not columns:
        problem = f"{table.source} has no column left to learn from; see "
        raise ValueError(Message(problem, _KEEP, " and ", _DROP, "."))
    schema = Schema(
        names=[column.name for column in columns],
        form=form,
        categories={column.name: column.categories for column in columns if column.categories},
        units={column.name: column.unit for column in columns if column.unit},
        missing=table.missing,
        sparse=table.matrix is not None and form == "features",
        allows_gaps=form != "pairs",
        file_columns=table.names,
        has_header=table.has_header,
        target=target,
        left_out=left_out | dict.fromkeys(drop, "asked") | roles.reasons,
    )
    data = _dataset(labelled, rows, schema, described, roles)
    if group is None:
        candidates = [name for name in table.columns if name not in (target, *roles.reasons)]
        suggest_group(labelled, candidates, left_out)
    if form == "features" and (copies := _copies_of_target(data)):
        problem = (
            f"The classes can be read straight off {listed(copies)}. If that is known only with "
            "the answer, the scores mislead: leave it out with "
        )
        warn(Message(problem, _DROP, "."))
    return data


def _copies_of_target(data: Dataset) -> list[str]:
    """The columns that have one value for each class, in too many rows for that to be chance."""
    if not data.labels or data.schema.sparse or len(data.y) < 10 * len(data.labels):
        return []
    samples = data.X[np.unique(data.y, return_index=True)[1]]
    return [
        name
        for name, values, own in zip(data.schema.names, data.X.T, samples.T, strict=True)
        if np.array_equal(values, own[data.y]) and len(set(own)) == len(own)
    ]


def _dataset(
    table: Table, rows: np.ndarray, schema: Schema, target: Target, roles: Roles
) -> Dataset:
    doubts = Doubts()
    X, (y, labels) = schema.matrix(table, doubts), target.read(table)
    data = Dataset(table.source, schema, target, X, y, labels, rows, **roles.read(table))
    doubts.note(table.source)
    return data


def _sparse_names(table: Table) -> list[str]:
    """The sparse columns that hold anything but zeros."""
    if table.matrix is None:
        return []
    used = np.unique(table.matrix.indices[table.matrix.data != 0]).tolist()
    check_limit(len(used), MAX_SPARSE_COLUMNS, owner=table.source, unit="columns in use")
    return [str(j) if table.matrix_names is None else table.matrix_names[j] for j in used]


def _text_to_compare(table: Table, plain: list[str], keep: list[str]) -> Column:
    texts = keep or [name for name in plain if table.parse(name)[1].any()]
    if len(texts) != 1:
        problem = f"A string metric compares one column of text. Name one of {listed(plain)} with "
        raise ValueError(Message(problem, _KEEP, "."))
    if len(plain) > 1:
        note(f"The rows are compared by the text in {listed(texts)} alone.")
    return Column(texts[0])
