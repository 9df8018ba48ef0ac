"""The Column: how one kind of cell is recognised, parsed and turned into features."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from boxkernel.readers.cells import Cells
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.caches import WithCaches
from boxkernel.table.operations import NUMPY, Operations
from boxkernel.table.texts import Texts

#: The place of a level that training did not see.
UNSEEN = -1.0


class Feature(NamedTuple):
    """One feature of a column. It is a number, or else a place among its `levels`."""

    #: What follows the column's name in the feature's name.
    suffix: str = ""
    levels: list[str] | None = None
    #: Only the automatic models can tell whether these two kinds matter, so no other sees them. A
    #: "minor" number seldom does. A "code" is a whole number that stands for one of many levels.
    role: str = ""


class Column(ABC, WithCaches):
    """What training settled about a column. It holds for every later cell.

    A cell is parsed to one value, which is NaN if the cell is missing. The value then gives any
    number of features. So a column can be shuffled or explained as a whole.
    """

    @abstractmethod
    def parse(self, cells: Cells) -> Floats | list[float]:
        """One value for each row."""

    @property
    def features(self) -> list[Feature]:
        """What each column of `expand` is."""
        return [Feature()]

    @property
    def categories(self) -> list[str] | None:
        """The levels, if the column is read as categories."""
        return None

    @property
    def has_trend(self) -> bool:
        """Whether the first feature is a time that runs on, as a date does and a clock does not."""
        return False

    @property
    def expands(self) -> bool:
        """Whether the features are anything but the value itself."""
        return len(self.features) > 1

    def expand(self, values: Any, texts: Texts | None = None, ops: Operations = NUMPY) -> list[Any]:
        """A vector for each of the features."""
        return [values]

    def values_of(self, first: Floats) -> Floats:
        """The values that gave this first feature, or NaN if it does not tell them."""
        return first

    def shown(self, value: float, texts: Texts | None = None) -> Any:
        """A value that is not missing, as the user would know it."""
        return value
