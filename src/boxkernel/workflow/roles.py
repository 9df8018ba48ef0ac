"""Columns that describe the rows: their groups, times and weights. Only a time is a feature."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from boxkernel.diagnosis.identifiers import names_an_identifier
from boxkernel.diagnosis.kinds import recognise_times
from boxkernel.diagnosis.outcomes import FEW_LEVELS
from boxkernel.readers.notes import note
from boxkernel.readers.numbers import Numerals
from boxkernel.readers.spelling import merged_spellings
from boxkernel.readers.table import Table
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import quoted

_INDIVIDUAL = re.compile(
    r"(subject|patient|participant|person|customer|user)[\W_]?(#|no|nr|name)?|name", re.I
)


@dataclass(frozen=True)
class Roles:
    """The column for each of "group", "time" and "weight" that has one."""

    columns: dict[str, str]

    @classmethod
    def named(
        cls, table: Table, target: str, features: Collection[str], **names: str | None
    ) -> Self:
        """`features` are the columns that the user has asked to learn from."""
        given = {role: name for role, name in names.items() if name is not None}
        columns = {role: table.require(name, Setting(role)) for role, name in given.items()}
        for role, name in columns.items():
            if name == target or (name in features and role != "time"):
                problem = f" sets {quoted(name)} aside, so it cannot be the target or a feature."
                raise ValueError(Message(Setting(role), problem))
        return cls(columns)

    @classmethod
    def of_test_table(cls, table: Table, left_out: Mapping[str, str]) -> Self:
        """The roles in a test table. Its rows are not split into folds, so only weights apply."""
        name = next((name for name, why in left_out.items() if why == "the weights"), None)
        return cls({"weight": found} if name and (found := table.find(name)) else {})

    @property
    def reasons(self) -> dict[str, str]:
        """Why each column but the time is left out."""
        return {name: f"the {role}s" for role, name in self.columns.items() if role != "time"}

    def read(self, table: Table) -> dict[str, Any]:
        """The rows' `groups`, `times` and `weights`, as far as they have them."""
        found: dict[str, Any] = {"weights": table.weights}
        for role, name in self.columns.items():
            table[name].require_filled(table[name].levels()[1] < 0, Setting(role))
            values = found[f"{role}s"] = _READERS[role](table, name)
            if role == "group" and values.min() == values.max():
                problem = f"The column {quoted(name)} is the same in every row, so "
                raise ValueError(Message(problem, Setting(role), " cannot part the rows by it."))
        if found["weights"] is not None and not found["weights"].any():
            raise ValueError(f"Every row of {table.source} has the weight 0.")
        return found


def groups_in(table: Table, name: str) -> np.ndarray:
    """A number for each row's value. A row whose cell is missing is a group by itself."""
    cells = table[name]
    (texts, codes), usual = cells.levels(), merged_spellings(cells, merges_words=True)
    groups = np.unique(np.array([usual[t] for t in texts], object), return_inverse=True)[1][codes]
    return np.where(codes < 0, len(texts) + np.arange(len(codes)), groups)


def _times(table: Table, name: str) -> np.ndarray:
    return np.asarray(recognise_times(table[name]).parse(table[name]))


def _weights(table: Table, name: str) -> np.ndarray:
    """The weights in a column, times any that the file itself gives its rows."""
    weights, words = Numerals.of(table[name])[1]
    problem = "is no weight. ", Setting("weight"), " needs finite numbers from 0 up."
    table[name].refuse(words | ~(weights >= 0), *problem)
    return weights if table.weights is None else weights * table.weights


_READERS = {"group": groups_in, "time": _times, "weight": _weights}


def repeating_identifier(table: Table, names: list[str], left_out: Mapping[str, str]) -> str | None:
    """The first of these columns that seems to name individuals who have several rows."""
    for name in names:
        is_identifier = names_an_identifier(name) or _INDIVIDUAL.fullmatch(name)
        if not is_identifier and not left_out.get(name, "").startswith("an identifier"):
            continue
        texts, codes = table[name].levels()
        repeats = np.sum(codes >= 0) - len(texts)
        is_kind = len(texts) <= FEW_LEVELS and name not in left_out and repeats > 20 * len(texts)
        if len(texts) > 1 and repeats >= max(2, len(table) / 20) and not is_kind:
            return name
    return None


def shared_values(table: Table, test: Table, name: str) -> set[str]:
    """The values of a column that both tables have."""
    in_test = test.find(name)
    return set(table[name].levels()[0]) & set(test[in_test].levels()[0]) if in_test else set()


def suggest_group(table: Table, names: list[str], left_out: Mapping[str, str]) -> None:
    """Note an identifier that repeats, since a model of known individuals may not suit new ones."""
    if (name := repeating_identifier(table, names, left_out)) is not None:
        count = len(table[name].levels()[0])
        problem = (
            f"The identifier {quoted(name)} has {count:,} values in {len(table):,} rows. "
            "To make the model for values that it has not seen, give "
        )
        note(Message(problem, Setting("group", name), "."))
