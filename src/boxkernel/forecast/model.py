"""The Forecast: all that is needed to carry some series on, from the features of later rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import ndtri

from boxkernel.forecast.correction import Correction, inputs_of, spreads_of
from boxkernel.forecast.effects import KnownEffects, units_of
from boxkernel.forecast.mixture import LEVELS, Mixture, Posterior
from boxkernel.forecast.panel import Panel
from boxkernel.forecast.quantiles import mean_of
from boxkernel.forecast.roles import Roles
from boxkernel.forecast.windows import Windows
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.caches import WithCaches
from boxkernel.runtime.cores import in_parallel, own_cores

#: Forecasts are made in fixed tiles, so that none depends on which others are asked for.
_SERIES, _STEPS = 256, 64
_KEPT_TILES = 64


@dataclass(frozen=True)
class Located:
    """For each row: its series or -1, its period, and how many steps that lies past the end."""

    series: Indices
    index: Indices
    ahead: Indices

    def take(self, rows: Indices) -> "Located":
        return Located(self.series[rows], self.index[rows], self.ahead[rows])


@dataclass(frozen=True, eq=False)
class Forecast(WithCaches):
    """`history` holds the latest values of each series, without the known effects."""

    roles: Roles
    history: Panel
    effects: KnownEffects | None
    mixture: Mixture
    correction: Correction | None
    #: The steps ahead for which it was backtested.
    horizon: int
    #: No forecast is below this.
    floor: float
    #: The correlation between the errors of two series.
    coupling: float

    def locate(self, rows: Rows) -> Located:
        """A new series counts its steps from the latest end. A missing time is never ahead."""
        series, times, ends = self.roles.series(rows), self.roles.times(rows), self.history.ends
        index = self.roles.step.index(np.nan_to_num(times))
        ahead = np.where(series < 0, np.maximum(index - ends.max(), 1), index - ends[series])
        return Located(series, index, np.where(np.isnan(times), 0, ahead))

    def predict(self, rows: Rows, located: Located) -> tuple[Floats, Floats]:
        """The mean, and rows by `LEVELS`, for rows that lie ahead."""
        quantiles = self.plain(located.series, located.ahead)
        found = np.c_[mean_of(quantiles, self.plain_floor), quantiles]
        if self.effects is not None:
            effects = self.effects(self.roles.step, located.series, located.index, rows)
            found = self.effects.added(found, effects, located.series)
        return np.maximum(found[:, 0], self.floor), np.maximum(found[:, 1:], self.floor)

    @property
    def plain_floor(self) -> float:
        """The floor before the effects are put back."""
        return self.floor if self.effects is None or self.effects.is_log else -np.inf

    def plain(self, series: Indices, ahead: Indices) -> Floats:
        """Rows by `LEVELS`, without the known effects."""
        found, width = np.empty((len(series), len(LEVELS))), min(self.horizon, _STEPS)
        (parts, places), (blocks, steps) = np.divmod(series, _SERIES), np.divmod(ahead - 1, width)
        order = np.lexsort((blocks, parts))
        is_first = (np.diff(parts[order]) != 0) | (np.diff(blocks[order]) != 0)

        def fill(rows: Indices) -> None:
            tile = self._tile(int(parts[rows[0]]), int(blocks[rows[0]]))
            found[rows] = tile[np.where(series[rows] < 0, 0, places[rows]), steps[rows]]

        with own_cores():
            in_parallel(fill, np.split(order, 1 + np.flatnonzero(is_first)) if len(order) else [])
        return found

    def updated(self, rows: Rows, y: Floats) -> "Forecast":
        """The Forecast after some later rows, which may be of new series."""
        roles, effects = self.roles.extended(rows), self.effects
        series, index = roles.series(rows), roles.step.index(roles.times(rows))
        if effects is not None:
            if len(new := np.flatnonzero(series >= len(self.history))):
                panel = Panel.of(series[new] - len(self.history), index[new], y[new])
                units = units_of(panel, is_log=effects.is_log)
                effects = replace(effects, units=np.insert(effects.units, -1, units))
            y = effects.added(y[:, None], -effects(roles.step, series, index, rows), series)[:, 0]
        old = self.history.rows()
        joined = Panel.of(np.r_[old[0], series], np.r_[old[1], index], np.r_[old[2], y])
        history = Panel.of(*joined.rows(self.mixture.context + 1))
        return replace(self, roles=roles, history=history, effects=effects)

    def joined(self, others: list["Forecast"], names: Floats) -> "Forecast":
        """With the series that each of the others has added to these, which have those `names`."""
        count, effects = len(self.history), self.effects
        history = self.history.joined([own.history for own in others])
        if effects is not None:
            added = (own.effects.units[count:-1] for own in others if own.effects)
            units = np.concatenate([effects.units[:-1], *added, effects.units[-1:]])
            effects = replace(effects, units=units)
        roles = replace(self.roles, names=np.vstack([self.roles.names, names]))
        floor = min(own.floor for own in others)
        return replace(self, roles=roles, history=history, effects=effects, floor=floor)

    def state(self, series: int) -> tuple[Windows, Posterior]:
        """The window and the posterior of one series."""
        part, place = divmod(series, _SERIES)
        windows, posterior = self._states(part)
        return windows[place : place + 1], Posterior._make(
            own[place : place + 1] for own in posterior
        )

    def check(self) -> None:
        starts, history = self.history.starts, self.history
        agree = len(self.roles.names) == len(history) == len(starts) - 1 and self.horizon > 0
        if not (
            agree
            and starts[0] == 0
            and starts[-1] == len(history.values)
            and history.lengths.min() > 0
        ):
            raise ValueError("the sizes of its series do not agree")

    @cached_property
    def _filled(self) -> Panel:
        return self.history.mended(self.mixture.periods)

    def _state(self, series: Indices) -> tuple[Windows, Posterior]:
        history, mixture = self.history, self.mixture
        windows = history.windows(self._filled, series, history.ends[series], mixture.context)
        posterior = mixture.posterior(windows)
        return mixture.bridged(windows, posterior), posterior

    def _members(self, part: int) -> Indices:
        """Part -1 is a sample of all the series, from which a new one borrows."""
        count = len(self.history)
        if part < 0:
            return np.arange(0, count, 1 + count // _SERIES)
        return np.arange(part * _SERIES, min((part + 1) * _SERIES, count))

    @cached_property
    def _states(self) -> Callable[[int], tuple[Windows, Posterior]]:
        return lru_cache(_KEPT_TILES)(lambda part: self._state(self._members(part)))

    @cached_property
    def _tile(self) -> Callable[[int, int], Floats]:
        width = min(self.horizon, _STEPS)

        def tile(part: int, block: int) -> Floats:
            (windows, posterior), steps = self._states(part), 1 + block * width + np.arange(width)
            found = self.mixture.quantiles(windows, posterior, steps)
            if self.correction is not None:
                inputs = inputs_of(windows, found, steps[None], self.mixture.periods)
                found += spreads_of(found, windows.units)[..., None] * self.correction(inputs)
            # A last value that was taken for a freak may be a new level, so the tail reaches it.
            jumps = self.history.values[self.history.starts[1:][self._members(part)] - 1]
            jumps = (jumps - windows.values[:, 0])[:, None, None]
            found[..., :2] += np.minimum(jumps, 0)
            found[..., -2:] += np.maximum(jumps, 0).clip(max=windows.units[:, None, None])
            found = np.maximum(np.sort(found, axis=-1), self.plain_floor)
            return _of_new_series(found) if part < 0 else found

        return lru_cache(_KEPT_TILES)(tile)


def _of_new_series(quantiles: Floats) -> Floats:
    """It may be like any of these series. The fewer they are, the further from all it may lie."""
    pooled = np.quantile(
        quantiles.transpose(1, 0, 2).reshape(quantiles.shape[1], -1), LEVELS, axis=1
    ).T
    doubt = np.abs(pooled).mean(axis=1, keepdims=True) / np.sqrt(len(quantiles))
    return (pooled + doubt * ndtri(LEVELS) / 2)[None]
