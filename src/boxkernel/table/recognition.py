"""What kind each column of a training table is, and which columns are left out."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boxkernel.runtime.limits import MAX_CATEGORIES, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import listed, quoted
from boxkernel.table.columns.base import Column
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.date import Date
from boxkernel.table.columns.number import Number, duration_unit
from boxkernel.table.columns.text import Text
from boxkernel.table.identifiers import Outcomes, names_an_identifier, numbering
from boxkernel.table.missing_codes import SMALLEST_CODE, is_usual_code, missing_codes
from boxkernel.table.notes import note
from boxkernel.table.parsing import parse_numbers, require_numbers, settled_mark
from boxkernel.table.schema import Schema
from boxkernel.table.table import Table


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user says about columns, by their names in the table."""

    drop: Collection[str] = ()
    keep: Collection[str] = ()
    categorical: Collection[str] = ()
    text: Collection[str] = ()
    #: The column that orders the rows, if those to predict come later.
    time: Collection[str] = ()

    @property
    def wanted(self) -> set[str]:
        """The columns that are asked for as features."""
        return {*self.keep, *self.categorical, *self.text}

    def check(self, *also_wanted: str) -> None:
        wanted = self.wanted.union(also_wanted)
        if clash := [name for name in self.drop if name in wanted]:
            problem = f" leaves out {listed(clash)}, which is also asked for."
            raise ValueError(Message(Setting("drop"), problem))
        for option, names in {"text": self.text, "time": self.time}.items():
            others = self.categorical if option == "text" else {*self.categorical, *self.text}
            if clash := [name for name in names if name in others]:
                problem = f" names {listed(clash)}, which another option asks to read differently."
                raise ValueError(Message(Setting(option), problem))


def recognise(table: Table, name: str, choices: Choices) -> Column:
    """What the user or the file declares the column to be, or else what its cells suggest."""
    if name in choices.time:
        return recognise_times(table, name)
    if name in choices.text:
        return Text.of(table, name)
    kinds: tuple[type[Column], ...] = Date, Number, Text
    if name in choices.categorical or name in table.nominal:
        kinds = ()
    elif name in table.texts:
        kinds = Date, Text
    found = (kind.recognise(table, name) for kind in kinds)
    column = next(filter(None, found), None) or Category.recognise(table, name)
    return (
        replace(column, codes=()) if isinstance(column, Number) and name in choices.keep else column
    )


def recognise_times(table: Table, name: str) -> Column:
    """A column that orders the rows: numbers or dates, with a value in each row."""
    column: Column
    if date := Date.likeliest(table, name):
        column, (values, words) = date.relearnt(table, name), date.read(table, name)
    else:
        unit = duration_unit(table, name)
        column = Number(unit, settled_mark(table, name, unit))
        values, words = parse_numbers(table, name, unit)
    option = Setting("time")
    if words.any():
        row = int(words.argmax())
        problem = (
            f"{table.where(row, name)}: {quoted(table.typed(name)[row])} is not read as a time. "
        )
        advice = " needs numbers throughout, or dates such as 2024-01-31 or 2024-01-31 09:30."
        raise ValueError(Message(problem, option, advice))
    table.require_filled(name, np.isnan(values), option)
    if values.min() == values.max():
        problem = f"The column {quoted(name)} is the same in every row, so "
        raise ValueError(Message(problem, option, " cannot part the rows by it."))
    return column


def make_schema(
    table: Table, names: list[str], choices: Choices, y: Any, plain: Collection[str] = ()
) -> Schema:
    """A Schema of the useful columns among `names`. The `plain` ones are numbers, and all used.

    The target y, which may be None, helps to tell an identifier from a measurement.
    """
    wanted = choices.wanted.union(choices.time)
    flaws = {
        name: table.flaws[name] for name in names if name in table.flaws and name not in wanted
    }
    outcomes = Outcomes.of(y, len(table)) if len(plain) < len(names) else None
    columns: dict[str, Column] = {}
    for name in names:
        if name not in plain and name not in flaws:
            columns[name] = recognise(table, name, choices)
            flaws[name] = _flaw(table, name, columns[name], outcomes)
    if list(flaws.values()) == ["a row number"] and len(names) == 1:
        flaws = {}  # in a table of x and y alone, x may well run 1, 2, 3
    left_out = {name: flaws[name] for name in names if flaws.get(name) and name not in wanted}
    _note_left_out(left_out)
    used = [name for name in names if name not in left_out]
    if not used:
        problem = f"{table.source}, with {table.size}, has no column left to learn from; see "
        raise ValueError(Message(problem, Setting("keep"), " and ", Setting("drop"), "."))
    columns = {name: c for name, c in columns.items() if name not in left_out}
    columns |= _with_codes(table, [name for name in used if name in plain and name not in wanted])
    _note_codes(columns)
    for name, column in columns.items():
        if isinstance(column, Category):
            owner = f"The column {quoted(name)}"
            check_limit(len(column.levels), MAX_CATEGORIES, owner=owner, unit="categories")
    time = next((name for name in choices.time if name in used), "")
    return Schema.of(table, used, columns=columns, left_out=left_out, time=time)


def _flaw(table: Table, name: str, column: Column, outcomes: Outcomes | None) -> str:
    flaw = column.flaw(table, name)
    if flaw or not isinstance(column, Number) or column.unit:
        return flaw
    values = require_numbers(table, name)
    flaw = numbering(table, name, values, outcomes)
    if not flaw and names_an_identifier(name) and numbering(table, name, values):
        used = f"{quoted(name)} is named like an identifier, but is used as a measurement ("
        note(Message(used, Setting("drop"), ")."))
    return flaw


def _with_codes(table: Table, plain: list[str]) -> dict[str, Column]:
    """Those of the plain columns that hold a code for a missing value."""
    if table.matrix is not None and plain:
        # A sparse table may have millions of columns, so only those with a usual code are read.
        data = table.matrix.data
        usual = [x for x in np.unique(data[np.abs(data) >= SMALLEST_CODE]) if is_usual_code(x)]
        places = set(table.matrix.indices[np.isin(data, usual)].tolist())
        plain = [name for name in plain if table.matrix_position(name) in places] if places else []
    codes = {name: missing_codes(parse_numbers(table, name)[0]) for name in plain}
    return {name: Number(codes=found) for name, found in codes.items() if found}


def _note_codes(columns: dict[str, Column]) -> None:
    by_code = defaultdict(list)
    for name, column in columns.items():
        for code in column.codes if isinstance(column, Number) else ():
            by_code[code].append(name)
    for code, names in by_code.items():
        told = f"Read {code:.10g} as missing in {listed(names)}, "
        note(Message(told, "where it is far from all other values (", Setting("keep"), ")."))


def _note_left_out(left_out: dict[str, str]) -> None:
    by_flaw = defaultdict(list)
    for name, flaw in left_out.items():
        by_flaw[flaw].append(name)
    for flaw, names in by_flaw.items():
        note(Message(f"Left out as {flaw}: {listed(names)} (", Setting("keep"), ")."))
