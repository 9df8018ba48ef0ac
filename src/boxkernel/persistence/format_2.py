"""Opening files of format 2.

The rules by which 0.3.0 read its columns become data, and its members become parts of a Blend.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np

from boxkernel.persistence.records import RECORDS, Values
from boxkernel.readers.counts import COUNTS
from boxkernel.readers.dates import LAST_YEAR, DateFormat
from boxkernel.readers.days import ORDERS
from boxkernel.readers.numbers import Numerals
from boxkernel.readers.spelling import Vocabulary
from boxkernel.readers.zones import DAY, HOUR, Zone

#: The Sundays on which summer time began and ended: each is the first from this month and day on.
_SUMMER_TIMES = {
    "Europe": ((3, 25), (10, 25)),
    "North America": ((3, 8), (11, 1)),
    "Australia": ((10, 1), (4, 1)),
    "New Zealand": ((9, 24), (4, 1)),
}
_INTERVAL = re.compile(r"\{'left': (.+), 'right': (.+)\}")


def from_format_2(name: str, fields: Values, state: Values) -> tuple[str, Values]:
    """Today's record and its fields. One with no name is finished by the migration of its owner."""
    if "spread_" in state:
        state["forecast_"] = state["table_share_"] = state["bounds_"] = state["estimators_"] = None
    if "blend_" in state:
        state.setdefault("support_targets_", None)  # which 0.2.0 did not keep
    if state.get("novelty_") is not None:
        _limit_reaches(state)
    return _RENAMED.get(name, name), _CHANGED.get(name, dict)(**fields)


def _limit_reaches(state: Values) -> None:
    """An idle column far beyond its range used to overrule the others. That fault is mended."""
    from boxkernel.auto.extrapolation import reaches_of  # which other models have no need of

    old = state["novelty_"]
    reaches = reaches_of(state["blend_"], old.numbers, old.of_distance)
    state["novelty_"] = replace(old, reaches=reaches)


def _member(expansion: Any, warp: Any = None, **named: Any) -> Values:
    return {"function": expansion, "link": warp, **named}


def _grids(factor: float, weight: float = 1.0, **fields: Any) -> Values:
    """The trees were a part by themselves. Two classes had one output, for the second."""
    outputs = len(fields["offsets"])
    basis = np.eye(outputs) if fields["values"].shape[2] == outputs else np.array([[-1.0, 1.0]])
    trees = RECORDS["Trees"].kind(**fields, loadings=factor * basis)
    return {"name": "boosted trees", "function": trees, "weight": weight}


def _blend(members: tuple[Any, ...], grids: Any = None, **fields: Any) -> Values:
    return {"parts": (*members, grids) if grids else members, **fields}


def _novelty(levels: tuple[Values, ...], **fields: Any) -> Values:
    """The reaches wait until the estimator is read."""
    tables = [each["variance"] * ~each["known"] for each in levels]
    return fields | {
        "categories": np.array([each["column"] for each in levels], dtype=np.intp),
        "starts": np.cumsum([0, *map(len, tables)]),
        "of_levels": np.concatenate([[], *tables]),
        "reaches": None,
    }


def _spread(widening: Values | None = None, **fields: Any) -> Values:
    """The widening held a copy of the estimator's Novelty."""
    if widening is None:
        return fields
    kept = {name: widening[name] for name in ("usual", "signal", "horizon")}
    return fields | kept | {"variance": widening["remoteness"]}


def _number(codes: tuple[float, ...] = (), **written: Any) -> Values:
    """A code was missing in single precision too, and a period counted as its ordinal."""
    singles = [np.float32(code) for code in codes if abs(code) < 3e38]
    missing = sorted({*codes, *map(float, singles), *map(float, map(str, singles))})
    return {"numerals": Numerals(**written, missing=tuple(missing), ordinals=True)}


def _category(levels: list[str], spellings: tuple[str, ...] = ()) -> Values:
    """An interval was spelt as Arrow stores it, which does not say at which end it is closed."""
    match = Vocabulary(levels).match
    aliases = {text: levels[place] for text in spellings if (place := match(text)) is not None}
    for ends in filter(None, map(_INTERVAL.fullmatch, levels)):
        aliases |= {f"{a}{ends[1]}, {ends[2]}{b}": ends[0] for a in "([" for b in ")]"}
    return {"levels": levels, "aliases": aliases}


def _date(
    spelling: str = "",
    offset: float | None = None,
    parts: tuple[str, ...] = ("trend",),
    summer_time: str = "",
    last_year: int = LAST_YEAR,
) -> Values:
    """Any column took Nov 07 for a month."""
    format = DateFormat(
        is_clock=spelling == "clock",
        orders=(*({spelling} & ORDERS.keys()), "month and year"),
        last_year=last_year,
        count=spelling if spelling in COUNTS else "",
        pattern=spelling if "%" in spelling else "",
    )
    zones = () if offset is None else (_zone(offset, summer_time),)
    return {"format": format, "parts": parts, "zones": zones}


def _zone(winter: float, region: str) -> Zone:
    """Today's summer time held in every year, and clocks changed at two in standard time."""
    if not region:
        return Zone((winter,))
    changes = []
    for year in range(1901, 2100):
        for (month, day), offset in zip(
            _SUMMER_TIMES[region], (winter + HOUR, winter), strict=True
        ):
            first = date(year, month, day)
            sunday = first + timedelta(6 - first.weekday())
            changes.append(((sunday - date(1970, 1, 1)).days * DAY + 2 * HOUR - winter, offset))
    moments, offsets = zip(*sorted(changes), strict=True)
    return Zone((offsets[1], *offsets), moments)


_RENAMED = {
    "Member": "Part",
    "Grids": "Part",
    "CellExpansion": "BlockExpansion",
    "Remoteness": "PredictiveVariance",
    "UnseenLevels": "",
    "Widening": "",
}
_CHANGED: dict[str, Callable[..., Values]] = {
    "Number": _number,
    "Category": _category,
    "Date": _date,
    "Member": _member,
    "Grids": _grids,
    "Blend": _blend,
    "Novelty": _novelty,
    "Spread": _spread,
    "TextMap": lambda **fields: fields | {"symbols": ""},
}
