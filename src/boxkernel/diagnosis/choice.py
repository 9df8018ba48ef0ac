"""The Schema of a training table: which columns it uses, and which it leaves out."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from boxkernel.diagnosis.columns import (
    category_column,
    in_order,
    relearnt,
    with_far,
)
from boxkernel.diagnosis.far_values import SMALLEST, far_values, looks_like_a_code
from boxkernel.diagnosis.identifiers import names_an_identifier, numbering
from boxkernel.diagnosis.kinds import recognise, recognise_times
from boxkernel.diagnosis.outcomes import Outcomes
from boxkernel.diagnosis.text import text_column
from boxkernel.readers.cells import Cells
from boxkernel.readers.notes import TableWarning, note
from boxkernel.readers.numbers import Numerals
from boxkernel.readers.table import Table
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.limits import MAX_CATEGORIES, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import listed, quoted
from boxkernel.table.columns.base import Column
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.date import Date
from boxkernel.table.columns.number import Exposure, Number
from boxkernel.table.columns.text import Text
from boxkernel.table.schema import Schema, TypedTable

_MOST_OTHERS = 30  # columns, that may hide what a counter does


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user says about columns, by their names in the table."""

    drop: Collection[str] = ()
    keep: Collection[str] = ()
    categorical: Collection[str] = ()
    text: Collection[str] = ()
    #: The column that orders the rows, if those to predict come later.
    time: Collection[str] = ()
    #: The columns in which the answer is monotone, and the one to which it is proportional.
    monotonic_cst: Collection[str] = ()
    exposure: Collection[str] = ()

    @property
    def wanted(self) -> set[str]:
        """The columns that are asked for as features."""
        return {*self.keep, *self.categorical, *self.text, *self.monotonic_cst, *self.exposure}

    def check(self, *also_wanted: str) -> None:
        wanted = self.wanted.union(also_wanted)
        if clash := [name for name in self.drop if name in wanted]:
            problem = f" leaves out {listed(clash)}, which is also asked for."
            raise ValueError(Message(Setting("drop"), problem))
        worded = {*self.categorical, *self.text}
        for option, others in {
            "text": self.categorical,
            "time": worded,
            "monotonic_cst": worded,
            "exposure": {*worded, *self.time, *self.monotonic_cst},
        }.items():
            if clash := [name for name in getattr(self, option) if name in others]:
                problem = f" names {listed(clash)}, which another option asks to read differently."
                raise ValueError(Message(Setting(option), problem))


def make_schema(
    table: Table, names: list[str], choices: Choices, y: Any, plain: Collection[str] = ()
) -> Schema:
    """A Schema of the useful columns among `names`. The `plain` ones are numbers, and all used.

    The target y, which may be None, helps to tell an identifier from a measurement.
    """
    wanted = choices.wanted.union(choices.time)
    flaws = {name: why for name, why in table.declared.flaws.items() if name not in wanted}
    rich = [name for name in names if name not in plain and name not in flaws]
    outcomes = Outcomes.of(y, len(table)) if rich else None
    columns = {name: _column(table[name], choices, outcomes) for name in rich}
    flaws |= {name: _flaw(table, name, columns, outcomes) for name in rich if name not in wanted}
    if [flaws.get(name) for name in names] == ["a row number"]:
        flaws = {}  # in a table of x and y alone, x may well run 1, 2, 3
    left_out = {name: flaws[name] for name in names if flaws.get(name)}
    _note_left_out(left_out)
    used = [name for name in names if name not in left_out]
    if not used:
        problem = f"{table.source}, with {table.size}, has no column left to learn from; see "
        raise ValueError(Message(problem, Setting("keep"), " and ", Setting("drop"), "."))
    columns = {name: c for name, c in columns.items() if name not in left_out}
    columns |= _with_far_values(table, [n for n in used if n in plain and n not in wanted])
    for name, column in columns.items():
        count = len(column.categories or ())
        check_limit(count, MAX_CATEGORIES, owner=f"The column {quoted(name)}", unit="categories")
    time = next((name for name in choices.time if name in used), "")
    return Schema.of(table, used, columns=columns, left_out=left_out, time=time)


def relearnt_schema(schema: Schema, table: Table) -> Schema:
    """The same columns, with the levels or the sparse indices of another aligned table."""
    if table.is_indexed and schema.form == "features":
        indices = sorted({*table.indices_used().tolist(), *map(int, schema.columns)})
        schema = replace(schema, names=list(map(str, indices)))
    found = dict(zip(schema.names, table.find_all(schema.names), strict=True))
    columns = {name: relearnt(own, table[found[name]]) for name, own in schema.columns.items()}
    columns |= {name: in_order(columns[name]) for name in schema.monotone if name in columns}
    return replace(schema, columns=columns)


def _column(cells: Cells, choices: Choices, outcomes: Outcomes | None) -> Column:
    if cells.name in choices.exposure:
        return Exposure(Numerals.of(cells)[0])
    if cells.name in choices.monotonic_cst:
        return _monotone_column(cells, is_time=cells.name in choices.time)
    if cells.name in choices.time:
        return recognise_times(cells)
    if cells.name in choices.text:
        return text_column(cells)
    if cells.name in choices.categorical:
        return category_column(cells, is_declared=True)
    if not isinstance(column := recognise(cells), Number):
        return column
    if outcomes and (column.is_code or column.respelt):
        values = np.asarray(column.parse(cells))
        if not column.is_code:  # of versions, only those that are one number are in doubt
            pairs = [x for text, own in column.respelt.items() for x in (own, float(text))]
            values = np.where(np.isin(values, pairs), values, np.nan)
        # If the target shows that the order means nothing, no level may pass for its neighbour.
        if outcomes.differ_without_order(values):
            return category_column(cells)
    return Number(column.numerals) if column.usual and cells.name in choices.keep else column


def _monotone_column(cells: Cells, *, is_time: bool) -> Column:
    column = recognise_times(cells) if is_time else recognise(cells)
    if not isinstance(column, Number | Date):
        problem = f" needs a column of numbers or dates, but {quoted(cells.name)} is {column}. "
        advice = "If its values have an order, write them as numbers."
        raise ValueError(Message(Setting("monotonic_cst"), problem, advice))
    return in_order(column)


def _flaw(table: Table, name: str, columns: dict[str, Column], outcomes: Outcomes | None) -> str:
    """Why a column is of no use as a feature, or "" if it is of use."""
    cells, column = table[name], columns[name]
    if isinstance(column, Text):
        return ""
    values = np.asarray(column.parse(cells))
    if not len(known := values[~np.isnan(values)]):
        return "empty"
    if isinstance(column, Category):
        counts = np.bincount(known.astype(np.intp))
        if len(counts) == 1 and len(known) == len(values):
            return "constant"
        is_single = len(known) >= 5 and counts[counts > 1].sum() <= 0.02 * len(known)
        is_declared = cells.is_category and not names_an_identifier(name)
        return "an identifier" if is_single and not is_declared else ""
    if known.min() == known.max():
        return "constant"
    if not isinstance(column, Number) or column.numerals.unit:
        return ""

    def others() -> list[Floats]:
        numbers = (n for n, other in columns.items() if isinstance(other, Number) and n != name)
        return [np.asarray(columns[n].parse(table[n])) for n in islice(numbers, _MOST_OTHERS)]

    return numbering(cells, values, name == next(iter(table.columns), None), outcomes, others)


def _with_far_values(table: Table, plain: list[str]) -> dict[str, Column]:
    """Those of the plain columns that have far values."""
    if table.matrix is not None and plain:
        # A sparse table may have millions of columns, so only those with a likely code are read.
        data = table.matrix.data
        codes = list(filter(looks_like_a_code, np.unique(data[np.abs(data) >= SMALLEST])))
        places = set(table.matrix.indices[np.isin(data, codes)].tolist())
        plain = [name for name in plain if table.matrix_position(name) in places] if places else []
    found = {name: far_values(np.asarray(Number().parse(table[name]))) for name in plain}
    return {name: with_far(*far) for name, far in found.items() if far[0]}


def _note_left_out(left_out: dict[str, str]) -> None:
    by_flaw = defaultdict(list)
    for name, flaw in left_out.items():
        by_flaw[flaw].append(name)
    for flaw, names in by_flaw.items():
        note(Message(f"Left out as {flaw}: {listed(names)} (", Setting("keep"), ")."))


def warn_of_giveaways(X: TypedTable, outcomes: Outcomes | None) -> None:
    """Such a column stays in, because only the user can say when its cells become known."""
    if outcomes and not X.schema.sparse and (found := outcomes.giveaways(X.matrix)):
        problem = (
            f"The target can be read straight off {listed([X.schema.names[j] for j in found])}. If "
            "that is known only with the answer, the scores mislead: leave it out with "
        )
        warn(Message(problem, Setting("drop"), "."), TableWarning)
