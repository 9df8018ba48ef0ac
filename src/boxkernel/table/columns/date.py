"""A column of dates, of dates with times, or of clock times."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boxkernel.readers.cells import Cells
from boxkernel.readers.dates import DateFormat
from boxkernel.readers.zones import DAY, HOUR, Zone
from boxkernel.runtime.arrays import Floats
from boxkernel.table import calendar
from boxkernel.table.columns.base import Column, Feature
from boxkernel.table.operations import NUMPY, Operations

_FEATURES = {
    "trend": Feature(),
    "moment": Feature(),
    "weekday": Feature("_weekday", calendar.WEEKDAYS),
    "day": Feature("_day", role="minor"),
} | {p: Feature(f"_{p}", role="code") for p in ("hour_of_week", "anniversary", "weekday_of_month")}


@dataclass(frozen=True)
class Date(Column):
    """A value is the seconds from 1970 or, for a clock time, from midnight."""

    format: DateFormat
    #: The names of its features in `calendar`.
    parts: tuple[str, ...]
    #: The first is the zone of training's clocks. Without one, every time counts as it is written.
    #: If training showed only one offset, the others are the zones that it may have come from.
    zones: tuple[Zone, ...] = ()

    def parse(self, cells: Cells) -> Floats:
        local, offsets, words = self.format.scan(cells)
        cells.refuse_words(words, self.format.noun)
        if not self.zones:
            return local
        moments, is_local = local - offsets, np.isnan(offsets)
        for zone in self.zones[1:]:
            is_local |= zone.offset_at(moments) == offsets
        return np.where(is_local, self.zones[0].moments(local), moments)

    def local(self, values: Any, ops: Operations = NUMPY) -> Any:
        """Values as the clocks of the training zone show them."""
        return values + ops.offset(self.zones[0], values) if self.zones else values

    @property
    def features(self) -> list[Feature]:
        return [_FEATURES.get(part) or Feature(f"_{part}") for part in self.parts]

    @property
    def has_trend(self) -> bool:
        return self.parts[0] in ("trend", "moment")

    def in_order(self) -> "Date":
        """With only a feature that rises as time does. A zone's clocks go back once a year."""
        return replace(self, parts=("hour",) if self.format.is_clock else ("moment",))

    @property
    def expands(self) -> bool:
        return True

    def expand(self, values: Any, texts: object = None, ops: Operations = NUMPY) -> list[Any]:
        if self.parts == ("moment",):
            return [values / DAY]
        return calendar.features_of(self.local(values, ops), self.parts, ops)

    def values_of(self, first: Floats) -> Floats:
        local = first * (DAY if self.has_trend else HOUR)
        return self.zones[0].moments(local) if self.zones and "moment" not in self.parts else local

    def shown(self, value: float, texts: object = None) -> str:
        moment = np.datetime64(round(float(self.local(np.float64(value)))), "s")
        text = str(moment).replace("T", " ")
        return text[11:] if self.format.is_clock else text.removesuffix(" 00:00:00")

    def __str__(self) -> str:
        if self.format.is_clock:
            return "time of day"
        return ", ".join(["date", *(o for o in self.format.orders if o.endswith("first"))])
