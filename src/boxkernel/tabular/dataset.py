"""From a table to a problem that a machine can be given: rows, labels, and what they mean."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boxkernel.runtime.limits import MAX_SPARSE_COLUMNS, check_limit
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import counted, listed
from boxkernel.tabular.columns import Column, choose_columns, examine
from boxkernel.tabular.schema import Doubts, Schema
from boxkernel.tabular.table import Table
from boxkernel.tabular.target import Target, describe_target, find_target, labelled_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    """`y` holds values, or else places in `labels`, which begin with the target's own."""

    source: str
    schema: Schema
    target: Target
    X: Any
    y: np.ndarray
    labels: list[str]

    def features(self, rows: np.ndarray, train: np.ndarray) -> Any:
        """Some rows, for a model of the rows `train`: of a matrix over pairs, their columns."""
        return self.X[np.ix_(rows, train)] if self.schema.form == "pairs" else self.X[rows]

    def answers(self, rows: np.ndarray) -> np.ndarray:
        return self.target.classes[self.y[rows]] if self.target.classify else self.y[rows]

    def held_out(self, table: Table) -> "Dataset":
        """Another table's labelled rows, read in the same way."""
        table = self.schema.align(table)
        table = table.take(labelled_rows(table, table.require(self.target.name, "the target")))
        return _dataset(table, self.schema, self.target)


def make_dataset(
    table: Table,
    *,
    target: str | None = None,
    task: str | None = None,
    form: str = "features",
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> Dataset:
    target = find_target(table, target)
    drop = table.require_all(drop, "--drop")
    keep = table.require_all(keep, "--keep")
    categorical = table.require_all(categorical, "--categorical")
    unused = {target, *drop}
    if clash := [name for name in drop if name == target or name in (*keep, *categorical)]:
        raise ValueError(f"--drop leaves out {listed(clash)}, which another option asks for.")
    if not table.has_header:
        log.info(f"{table.source} has no header, so its columns are named 1, 2, ... (--header).")
    rows = labelled_rows(table, target)
    labelled = table if len(rows) == len(table) else table.take(rows)
    described = describe_target(labelled, target, task)
    plain = [name for name in table.columns if name not in unused]
    plain += [name for name in categorical if name not in (*plain, target)]
    left_out: dict[str, str] = {}
    if form == "pairs":
        names = _pair_names(table, plain, unused)
        columns = [Column(names[row]) for row in rows]
    elif form == "text":
        columns = [_text_to_compare(labelled, plain, [n for n in keep if n != target])]
    else:
        columns, left_out = choose_columns(labelled, plain, keep=keep, categorical=categorical)
        taken = {*unused, *plain}
        columns += [Column(name) for name in _sparse_names(labelled) if name not in taken]
    if not columns:
        raise ValueError(f"{table.source} has no column left to learn from; see --keep and --drop.")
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
        left_out=left_out | dict.fromkeys(drop, "asked"),
    )
    data = _dataset(labelled, schema, described)
    if form == "features" and (copies := _copies_of_target(data)):
        warn(
            f"The classes can be read straight off {listed(copies)}. If that is known only with "
            "the answer, the scores mislead: leave it out with --drop."
        )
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


def _dataset(table: Table, schema: Schema, target: Target) -> Dataset:
    doubts = Doubts()
    data = Dataset(table.source, schema, target, schema.matrix(table, doubts), *target.read(table))
    doubts.note(table.source)
    return data


def _sparse_names(table: Table) -> list[str]:
    """The sparse columns that hold anything but zeros."""
    if table.matrix is None:
        return []
    used = np.unique(table.matrix.indices[table.matrix.data != 0]).tolist()
    check_limit(len(used), MAX_SPARSE_COLUMNS, owner=table.source, unit="columns in use")
    return [str(j) if table.matrix_names is None else table.matrix_names[j] for j in used]


def _pair_names(table: Table, plain: list[str], unused: set[str]) -> list[str]:
    """The column of a precomputed matrix that belongs to each row."""
    n = len(table)
    if table.matrix is not None:
        names = [name for name in table.matrix_positions if name not in unused]
        # LIBSVM numbers the rows in column 0, and gives their similarities in 1 to n.
        names = names or [str(j + 1) for j in range(table.matrix.indices.max(initial=0))]
    elif len(plain) == n + 1 and sorted(table.typed(plain[0])) == sorted(plain[1:]):
        names = table.typed(plain[0])  # rows and columns are named alike, in whatever order
    elif len(plain) == n + 1 and _names_rows(table, plain[0]):
        log.info(f"Left out as the names of the rows: {listed(plain[:1])}.")
        names = plain[1:]
    else:
        names = plain
    if len(names) != n:
        raise ValueError(
            f"A precomputed matrix has a column for each row, beside the target, but "
            f"{table.source} has {counted(n, 'row')} and {counted(len(names), 'such column')}. "
            "Leave out others with --drop, and see --header."
        )
    return names


def _names_rows(table: Table, name: str) -> bool:
    column = examine(table, name)
    return not column.is_numeric or column.flaw in ("an identifier", "a row number")


def _text_to_compare(table: Table, plain: list[str], keep: list[str]) -> Column:
    texts = keep or [name for name in plain if table.parse(name)[1].any()]
    if len(texts) != 1:
        raise ValueError(
            f"A string metric compares one column of text. Name one of {listed(plain)} with --keep."
        )
    if len(plain) > 1:
        log.info(f"The rows are compared by the text in {listed(texts)} alone.")
    return Column(texts[0])
