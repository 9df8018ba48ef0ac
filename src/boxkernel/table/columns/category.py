"""A column of categories. Its value is a cell's place among the levels that training saw."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.wording import listed
from boxkernel.table.columns.base import Column, Feature
from boxkernel.table.doubts import Doubts
from boxkernel.table.identifiers import names_an_identifier
from boxkernel.table.spelling import Vocabulary, distinct_values
from boxkernel.table.table import Table

#: The value of a level that training did not see.
UNSEEN = -1.0
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4})"
    r"([ T].*)?"
)


@dataclass(frozen=True)
class Category(Column):
    """Each of the `levels` is in its commonest spelling."""

    levels: list[str]

    @classmethod
    def recognise(cls, table: Table, name: str) -> Self:
        """Any column can be read as categories."""
        return cls(distinct_values(table, name))

    def flaw(self, table: Table, name: str) -> str:
        texts, codes = table.levels(name)
        count, filled = len(self.levels), int(np.sum(codes >= 0))
        if not count:
            return "empty"
        if count == 1 and filled == len(table):
            return "constant"
        if name in table.nominal:
            return "an identifier" if names_an_identifier(name) and count > filled / 2 else ""
        if all(_DATE.fullmatch(text) for text in texts[:100]):
            return "dates"
        most = filled / 2 if names_an_identifier(name) else max(20, min(filled / 2, 1000))
        return "an identifier or free text" if count > most or count == filled >= 5 else ""

    def parse(self, table: Table, name: str, doubts: Doubts) -> Floats:
        texts, rows = table.levels(name, self.vocabulary)
        places = map(self.vocabulary.find, texts)
        values = np.array([*(UNSEEN if k is None else k for k in places), np.nan])[rows]
        if unseen := np.count_nonzero(values == UNSEEN):
            doubts.unseen[name] += int(unseen)
        return values

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.levels)

    @property
    def features(self) -> list[Feature]:
        return [Feature(levels=self.levels)]

    def shown(self, value: float) -> str | None:
        return None if value == UNSEEN else self.levels[int(value)]

    def relearnt(self, table: Table, name: str) -> Self:
        return self.recognise(table, name)

    def __str__(self) -> str:
        return f"one of {listed(self.levels, 8)}"
