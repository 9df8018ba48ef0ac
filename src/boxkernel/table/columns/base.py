"""The Column: how one kind of cell is recognised, parsed and turned into features."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import pandas as pd

from boxkernel.runtime.arrays import Floats
from boxkernel.table.doubts import Doubts
from boxkernel.table.table import Table
from boxkernel.table.words import Texts


class Feature(NamedTuple):
    """One feature of a column. It is a number, or else a place among its `levels`."""

    #: What follows the column's name in the feature's name.
    suffix: str = ""
    levels: list[str] | None = None
    #: Only the automatic models can tell whether these two kinds matter, so no other sees them. A
    #: "minor" number seldom does. A "code" is a whole number that stands for one of many levels.
    role: str = ""


class Values(NamedTuple):
    """One number for each row. In a column of text, that is the cell's place among the `texts`."""

    numbers: Floats
    texts: Texts | None = None


class Column(ABC):
    """What training settled about a column. It holds for every later cell.

    A cell is parsed to one value, which is NaN if the cell is missing. The value then gives any
    number of features. So a column can be shuffled or explained as a whole.
    """

    @classmethod
    @abstractmethod
    def recognise(cls, table: Table, name: str) -> Self | None:
        """The column, if its cells are of this kind."""

    @abstractmethod
    def flaw(self, table: Table, name: str) -> str:
        """Why the training column is of no use as a feature, or "" if it is of use."""

    @abstractmethod
    def parse(self, table: Table, name: str, doubts: Doubts) -> Values:
        """One value for each row. Cells that have to be guessed at are counted in `doubts`."""

    def plain_value(self, cell: Any) -> float | None:
        """What `parse` gives for one Python value, where that is plain to see. Otherwise None."""
        return None

    def plain_values(self, cells: pd.Series) -> Floats | None:
        """As `plain_value`, for a whole column of a frame. A missing cell is NaN."""
        return None

    @property
    def features(self) -> list[Feature]:
        """What each column of `expand` is."""
        return [Feature()]

    @property
    def has_trend(self) -> bool:
        """Whether the first feature is a time that runs on, as a date does and a clock does not."""
        return False

    def expand(self, values: Values) -> Floats:
        """Rows by features."""
        return values.numbers[:, None]

    def values_of(self, first: Floats) -> Floats:
        """The values that gave this first column of `expand`, or NaN if it does not tell them."""
        return first

    def shown(self, value: float, texts: Texts | None = None) -> Any:
        """A value that is not missing, as the user would know it."""
        return value

    def relearnt(self, table: Table, name: str) -> Self:
        """A column of the same kind, for another training table."""
        return self
