"""A column of free text or of dirty categories, such as reviews, job titles or product names."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

import numpy as np

from boxkernel.readers.cells import Cells
from boxkernel.readers.spelling import canonical
from boxkernel.runtime.arrays import Floats
from boxkernel.table.columns.base import UNSEEN, Column, Feature
from boxkernel.table.texts import Texts


def digest(phrase: str) -> str:
    return blake2b(phrase.encode(errors="replace"), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Text(Column):
    """A value is the cell's place among the `Texts` of its table, whose words a model reads.

    A whole cell that recurs, such as a job title, is also a category.
    """

    #: The cells that recurred in training, in canonical form. Free text has none.
    phrases: list[str]
    #: Whether only the `digest` of each is kept.
    are_hashed: bool = False

    def parse(self, cells: Cells) -> Floats:
        """The places are those of the sorted texts, and so do not depend on the rows' order."""
        texts, codes = cells.levels()
        return np.r_[np.argsort(np.argsort(np.array(texts, dtype=object))), np.nan][codes]

    def texts(self, cells: Cells) -> Texts:
        return Texts(np.array(sorted(cells.levels()[0]), dtype=object))

    @property
    def expands(self) -> bool:
        return True

    @property
    def features(self) -> list[Feature]:
        phrase = [Feature("", self.phrases)] if self.phrases else []
        return [Feature("_length", role="minor"), *phrase]

    def expand(
        self, values: Floats, texts: Texts | None = None, ops: object = None
    ) -> list[Floats]:
        assert texts is not None
        strings, rows = texts.used(values)
        found = [np.log1p([len(text) for text in strings])]
        if self.phrases:
            keys = map(canonical, strings)
            keys = map(digest, keys) if self.are_hashed else keys
            found.append(np.array([self._places.get(key, UNSEEN) for key in keys]))
        return [np.r_[feature, np.nan][rows] for feature in found]

    def values_of(self, first: Floats) -> Floats:
        return np.full(len(first), np.nan)

    def shown(self, value: float, texts: Texts | None = None) -> str:
        assert texts is not None
        return texts.strings[int(value)]

    def __str__(self) -> str:
        return "text"

    @cached_property
    def _places(self) -> dict[str, int]:
        return {phrase: place for place, phrase in enumerate(self.phrases)}
