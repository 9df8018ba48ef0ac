"""A column of numbers. Where they may stand for something else, the model gets both readings."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from boxkernel.readers.cells import Cells
from boxkernel.readers.numbers import Numerals
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Setting
from boxkernel.table.columns.base import UNSEEN, Column, Feature
from boxkernel.table.operations import NUMPY, Operations

VERSION = re.compile(r"\d+\.[1-9]\d*0")


@dataclass(frozen=True)
class Number(Column):
    """The defaults are those of a plain column of an array."""

    numerals: Numerals = field(default_factory=Numerals)
    #: The values that also count as levels, by their spellings: codes, versions, or far values.
    levels: dict[str, float] = field(default_factory=dict)
    #: Whether each value may be a code, such as a shop's.
    is_code: bool = False
    #: The range of the values but the far ones, if there are any. A second feature is clipped to
    #: it, so that a -9999 for "missing" does not set the scale, and a price of 999 stays a price.
    usual: tuple[float, ...] = ()

    def parse(self, cells: Cells) -> Floats | list[float]:
        if self.is_code and cells.stored_numbers() is None:
            numbers, words = self.numerals.scan(cells)
            return np.where(words, np.nan, numbers)  # a new code may have letters
        values = self.numerals.read(cells)
        if self.levels and self.respelt and cells.is_text:
            own = np.asarray(cells.mapped(lambda text: self.respelt.get(text, np.nan)))
            return np.where(np.isnan(own), values, own)
        return values

    @cached_property
    def respelt(self) -> dict[str, float]:
        versions = filter(VERSION.fullmatch, self.levels)
        return {text: self.levels[text] for text in versions if self.levels[text] != float(text)}

    @property
    def features(self) -> list[Feature]:
        found = [Feature(), Feature("_usual")] if self.usual else [Feature()]
        return [*found, Feature(levels=list(self.levels))] if self.levels else found

    def expand(self, values: Any, texts: object = None, ops: Operations = NUMPY) -> list[Any]:
        found = [values, ops.clip(values, *self.usual)] if self.usual else [values]
        return [*found, ops.find(self._places, values, UNSEEN)] if self.levels else found

    @cached_property
    def _places(self) -> dict[float, int]:
        """A value is found in single precision too, where 999.9 is not what it is in double."""
        exact = {value: place for place, value in enumerate(self.levels.values())}
        singles = {np.float32(x): k for x, k in exact.items() if self.usual and abs(x) < 3e38}
        return {float(form(x)): k for x, k in singles.items() for form in (float, str)} | exact

    @property
    def categories(self) -> list[str] | None:
        return list(self.levels) if self.is_code else None

    def shown(self, value: float, texts: object = None) -> float | str:
        return next((text for text, own in self.respelt.items() if own == value), value)

    def __str__(self) -> str:
        if self.is_code:
            return "number and code"
        return f"number, in {self.numerals.unit}" if self.numerals.unit else "number"


@dataclass(frozen=True)
class Exposure(Number):
    """The amount to which the target is proportional, such as the years that a policy ran."""

    def parse(self, cells: Cells) -> Floats:
        values, option = np.asarray(super().parse(cells)), Setting("exposure")
        cells.require_filled(np.isnan(values), option)
        cells.refuse(values <= 0, "is no exposure. ", option, " needs a number above 0.")
        return values

    def __str__(self) -> str:
        return "exposure"
