"""The Column: how one kind of cell is recognised, parsed and turned into features."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

from boxkernel.runtime.arrays import Floats
from boxkernel.table.doubts import Doubts
from boxkernel.table.table import Table


class Feature(NamedTuple):
    """One feature of a column. It is a number, or else a place among its `levels`."""

    #: What follows the column's name in the feature's name.
    suffix: str = ""
    levels: list[str] | None = None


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
    def parse(self, table: Table, name: str, doubts: Doubts) -> Floats:
        """One value for each row. Cells that have to be guessed at are counted in `doubts`."""

    @property
    def features(self) -> list[Feature]:
        """What each column of `expand` is."""
        return [Feature()]

    def expand(self, values: Floats) -> Floats:
        """Rows by features."""
        return values[:, None]

    def shown(self, value: float) -> Any:
        """A value that is not missing, as the user would know it."""
        return value

    def relearnt(self, table: Table, name: str) -> Self:
        """A column of the same kind, for another training table."""
        return self
