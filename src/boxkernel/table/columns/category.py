"""A column of categories. Its value is a cell's place among the levels that training saw."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.wording import listed
from boxkernel.table.columns.base import Column, Feature, Values
from boxkernel.table.doubts import Doubts
from boxkernel.table.identifiers import names_an_identifier
from boxkernel.table.spelling import Vocabulary, distinct_values
from boxkernel.table.table import Table

#: The value of a level that training did not see.
UNSEEN = -1.0


@dataclass(frozen=True)
class Category(Column):
    """Each of the `levels` is in its commonest spelling."""

    levels: list[str]
    #: The other spellings that training saw. ONNX can match only those that it is told.
    spellings: list[str] = field(default_factory=list)

    @classmethod
    def recognise(cls, table: Table, name: str) -> Self:
        """Any column can be read as categories."""
        levels = distinct_values(table, name)
        return cls(levels, sorted(set(table.levels(name)[0]).difference(levels)))

    def flaw(self, table: Table, name: str) -> str:
        _, codes = table.levels(name)
        counts = np.bincount(codes[codes >= 0])
        if not self.levels:
            return "empty"
        if len(self.levels) == 1 and counts.sum() == len(table):
            return "constant"
        if name in table.nominal and not names_an_identifier(name):
            return ""
        is_single = counts.sum() >= 5 and counts[counts > 1].sum() <= 0.02 * counts.sum()
        return "an identifier" if is_single else ""

    def parse(self, table: Table, name: str, doubts: Doubts) -> Values:
        texts, rows = table.levels(name, self.vocabulary)
        places = map(self.vocabulary.match, texts)
        values = np.array([*(UNSEEN if k is None else k for k in places), np.nan])[rows]
        if unseen := np.count_nonzero(values == UNSEEN):
            doubts.unseen[name] += int(unseen)
        return Values(values)

    def plain_value(self, cell: Any) -> float | None:
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e6:
            cell = int(cell)
        return self.vocabulary.exact.get(str(cell)) if isinstance(cell, str | int) else None

    def plain_values(self, cells: pd.Series) -> Floats | None:
        if isinstance(cells.dtype, pd.CategoricalDtype):
            coded = cells.values
        elif isinstance(cells.dtype, pd.StringDtype) or cells.dtype in (np.int64, np.float64, bool):
            coded = pd.Categorical(cells)
        else:  # such as objects, among which 1 and True would count as one value
            return None
        if len(coded.categories) > len(self.levels):
            return None
        places = map(self.plain_value, coded.categories.tolist())
        values = np.array([*(UNSEEN if k is None else k for k in places), np.nan])[coded.codes]
        return None if (values == UNSEEN).any() else values

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.levels)

    @property
    def features(self) -> list[Feature]:
        return [Feature(levels=self.levels)]

    def shown(self, value: float, texts: object = None) -> str | None:
        return None if value == UNSEEN else self.levels[int(value)]

    def relearnt(self, table: Table, name: str) -> Self:
        return self.recognise(table, name)

    def __str__(self) -> str:
        return f"one of {listed(self.levels, 8)}"
