"""A column of categories. Its value is a cell's place among the levels that training saw."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from boxkernel.readers.cells import MISSING, Cells
from boxkernel.readers.spelling import Vocabulary, canonical, is_one_word
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.wording import listed
from boxkernel.table.columns.base import UNSEEN, Column, Feature
from boxkernel.table.operations import NUMPY, Operations


@dataclass(frozen=True)
class Category(Column):
    """Each of the `levels` is in its commonest spelling."""

    levels: list[str]
    #: The level of each other spelling that training saw. That of "" is the level of an empty cell.
    aliases: dict[str, str] = field(default_factory=dict)
    #: Whether some levels differ only in case. Each then also counts under its canonical form.
    is_folded: bool = False
    #: How many levels training saw only once, and did not keep.
    forgotten: int = 0

    def parse(self, cells: Cells) -> Floats | list[float]:
        return cells.mapped(self._place)

    def places_of(self, other: "Category") -> Floats:
        """The place here of each of the other's levels, and last that of an unseen one."""
        places = {level: place for place, level in enumerate(self.levels)}
        places |= {text: places[level] for text, level in self.aliases.items()}
        return np.array([*(places.get(level, UNSEEN) for level in other.levels), UNSEEN])

    def _place(self, text: str) -> float:
        if (place := self._places.get(text)) is not None:
            return place
        if not text or text in MISSING:
            return self._places.get("", math.nan)
        if (found := self._vocabulary.match(text)) is None:
            return UNSEEN
        # Where case tells the levels apart, a new mixture of cases is a new level.
        folds = self._folds[1] if self.is_folded else None
        alike = [] if folds is None else list(compress(self.levels, folds == folds[found]))
        return UNSEEN if len(alike) > 1 and not is_one_word([text, *alike]) else found

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.levels)

    @cached_property
    def _places(self) -> dict[str, float]:
        exact = self._vocabulary.exact
        return {**{text: exact[level] for text, level in self.aliases.items()}, **exact}

    @cached_property
    def _folds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(np.array([*map(canonical, self.levels)], object), return_inverse=True)

    @property
    def features(self) -> list[Feature]:
        folded = [Feature("_any_case", self._folds[0].tolist())] if self.is_folded else []
        return [Feature(levels=self.levels), *folded]

    def expand(self, values: Any, texts: object = None, ops: Operations = NUMPY) -> list[Any]:
        if not self.is_folded:
            return [values]
        return [values, ops.take(np.r_[UNSEEN, self._folds[1]], values + 1)]

    @property
    def categories(self) -> list[str]:
        return self.levels

    def shown(self, value: float, texts: object = None) -> str | None:
        return None if value == UNSEEN else self.levels[int(value)]

    def __str__(self) -> str:
        return f"one of {listed(self.levels, 8)}" if self.levels else "categories of no use"
