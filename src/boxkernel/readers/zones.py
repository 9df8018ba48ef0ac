"""Time zones as tables of transitions, which Python, a model file and ONNX all read alike."""

import zoneinfo
from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, cached_property

import numpy as np
import pandas as pd

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.caches import WithCaches

HOUR, DAY = 3600.0, 86_400.0
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WEEKS = range(-2_208_988_800, 4_133_980_800, 604_800)  # from 1900 to 2100
_PROBES = 24  # of the moments on either side of a change, and of the rest


@dataclass(frozen=True)
class Zone(WithCaches):
    """Offsets are in seconds east of UTC. Each after the first holds from one of the `changes`."""

    offsets: tuple[float, ...]
    #: In seconds from 1970.
    changes: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if len(self.offsets) != len(self.changes) + 1:
            raise ValueError("the sizes of a time zone's parts do not agree")

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats]:
        return np.array(self.offsets), np.array(self.changes)

    def offset_at(self, moments: Floats) -> Floats:
        offsets, changes = self._arrays
        return offsets[changes.searchsorted(moments, "right")]

    def moments(self, local: Floats) -> Floats:
        """When the zone's clocks show these times. Of a time that comes twice, the first."""
        offsets, changes = self._arrays
        turns = changes + np.maximum(offsets[:-1], offsets[1:])
        return local - offsets[turns.searchsorted(local, "right")]


@cache
def named_zone(name: str) -> Zone:
    """The zone of a name such as Europe/Berlin, UTC or +01:00."""
    zone = pd.Timestamp(0, tz=name).tzinfo if name[0] in "+-" else zoneinfo.ZoneInfo(name)
    assert zone is not None
    weekly = [_offset(zone, moment) for moment in _WEEKS]
    offsets, changes = weekly[:1], []
    for k in np.flatnonzero(np.diff(weekly)).tolist():
        week = range(_WEEKS[k], _WEEKS[k + 1] + 1)
        changes.append(_first_change(zone, week))
        offsets.append(weekly[k + 1])
    return Zone(tuple(offsets), tuple(map(float, changes)))


def _first_change(zone: tzinfo, moments: range) -> int:
    before = _offset(zone, moments[0])
    return moments[bisect(moments, False, key=lambda moment: _offset(zone, moment) != before)]


def fitting_zones(moments: Floats, offsets: Floats) -> list[Zone]:
    """The zones that have these offsets at these moments and keep summer time in the next year.

    Zones that agree throughout that year count as one, and the commonest comes first.
    """
    order = np.argsort(moments)
    turns = np.flatnonzero(np.diff(offsets[order]))[-_PROBES:]
    probes = order[np.r_[turns, turns + 1, np.linspace(0, len(order) - 1, _PROBES).astype(int)]]
    seen = list(zip(moments[probes].tolist(), offsets[probes].tolist(), strict=True))
    year = (moments.max() + np.arange(53) * 7 * DAY).tolist()
    alike = defaultdict(list)
    for zone in _all_zones():
        if all(_offset(zone, moment) == offset for moment, offset in seen):
            alike[tuple(_offset(zone, moment) for moment in year)].append(zone.key)
    # A summer lasts for months. A shorter change would only make UTC pass for local time.
    seasonal = [names for ahead, names in alike.items() if np.ptp(np.percentile(ahead, [25, 75]))]
    if len(turns):  # the rows show a change, which may have been the zone's last
        seasonal = seasonal or list(alike.values())
    zones = (named_zone(names[0]) for names in sorted(seasonal, key=len, reverse=True))
    return [zone for zone in zones if np.array_equal(zone.offset_at(moments), offsets)]


@cache
def _all_zones() -> list[zoneinfo.ZoneInfo]:
    return [zoneinfo.ZoneInfo(name) for name in sorted(zoneinfo.available_timezones())]


def _offset(zone: tzinfo, moment: float) -> float:
    offset = (_EPOCH + timedelta(seconds=moment)).astimezone(zone).utcoffset()
    return offset.total_seconds() if offset else 0.0
