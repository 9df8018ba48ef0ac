"""What kind each column of a training table is, and which columns are left out."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from boxkernel.runtime.limits import MAX_CATEGORIES, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import listed, quoted
from boxkernel.table.columns.base import Column
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.number import Number
from boxkernel.table.notes import note
from boxkernel.table.schema import Schema
from boxkernel.table.table import Table


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user says about columns, by their names in the table."""

    drop: Collection[str] = ()
    keep: Collection[str] = ()
    categorical: Collection[str] = ()

    @property
    def wanted(self) -> set[str]:
        """The columns that are asked for as features."""
        return {*self.keep, *self.categorical}

    def check(self, *also_wanted: str) -> None:
        wanted = self.wanted.union(also_wanted)
        if clash := [name for name in self.drop if name in wanted]:
            problem = f" leaves out {listed(clash)}, which is also asked for."
            raise ValueError(Message(Setting("drop"), problem))


def recognise(table: Table, name: str, choices: Choices) -> Column:
    """What the user or the file declares the column to be, or else what its cells suggest."""
    is_text = name in choices.categorical or name in table.nominal or name in table.texts
    number = None if is_text else Number.recognise(table, name)
    return number or Category.recognise(table, name)


def make_schema(
    table: Table, names: list[str], choices: Choices, plain: Collection[str] = ()
) -> Schema:
    """A Schema of the useful columns among `names`. The `plain` ones are numbers, and all used."""
    columns = {name: recognise(table, name, choices) for name in names if name not in plain}
    flaws = {name: table.flaws.get(name) or c.flaw(table, name) for name, c in columns.items()}
    if list(flaws.values()) == ["a row number"] and len(names) == 1:
        flaws = {}  # in a table of x and y alone, x may well run 1, 2, 3
    left_out = {name: flaw for name, flaw in flaws.items() if flaw and name not in choices.wanted}
    _note_left_out(left_out)
    used = [name for name in names if name not in left_out]
    if not used:
        problem = f"{table.source}, with {table.size}, has no column left to learn from; see "
        raise ValueError(Message(problem, Setting("keep"), " and ", Setting("drop"), "."))
    columns = {name: c for name, c in columns.items() if name not in left_out and c != Number()}
    for name, column in columns.items():
        if isinstance(column, Category):
            owner = f"The column {quoted(name)}"
            check_limit(len(column.levels), MAX_CATEGORIES, owner=owner, unit="categories")
    return Schema.of(table, used, columns=columns, left_out=left_out)


def _note_left_out(left_out: dict[str, str]) -> None:
    by_flaw = defaultdict(list)
    for name, flaw in left_out.items():
        by_flaw[flaw].append(name)
    for flaw, names in by_flaw.items():
        note(Message(f"Left out as {flaw}: {listed(names)} (", Setting("keep"), ")."))
