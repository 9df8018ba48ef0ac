"""The Panel: many series of different lengths, one after another in one vector."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from boxkernel.forecast.windows import Windows
from boxkernel.runtime.arrays import Floats, Indices, Mask
from boxkernel.runtime.caches import WithCaches

_FREAK = 10.0  # usual changes
_SEARCHED = 1000  # latest values of a series, in which a season is looked for


@dataclass(frozen=True, eq=False)
class Panel(WithCaches):
    """Series i is `values[starts[i] : starts[i + 1]]`, and ends in the period `ends[i]`.

    A gap is NaN. No series begins or ends with one.
    """

    values: Floats
    starts: Indices
    ends: Indices

    @classmethod
    def of(cls, series: Indices, index: Indices, y: Floats) -> "Panel":
        """From rows in any order. Each series from 0 up has some. Twins are averaged."""
        count = series.max() + 1
        firsts, ends = np.full(count, index.max()), np.full(count, index.min())
        np.minimum.at(firsts, series, index)
        np.maximum.at(ends, series, index)
        starts = np.r_[0, np.cumsum(ends - firsts + 1)]
        places = starts[series] + index - firsts[series]
        counts = np.bincount(places)
        return cls(np.bincount(places, y) / np.where(counts, counts, np.nan), starts, ends)

    def joined(self, others: list["Panel"]) -> "Panel":
        """With the series that follow as many as these in each of the others."""
        count = len(self)
        values = np.concatenate([self.values, *(own.values[own.starts[count] :] for own in others)])
        lengths = np.concatenate([[0], self.lengths, *(own.lengths[count:] for own in others)])
        ends = np.concatenate([self.ends, *(own.ends[count:] for own in others)])
        return Panel(values, lengths.cumsum(), ends)

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def lengths(self) -> Indices:
        return np.diff(self.starts)

    @property
    def cells(self) -> tuple[Indices, Indices]:
        """The series and the period of each value."""
        series = np.arange(len(self)).repeat(self.lengths)
        return series, np.arange(len(series)) - (self.starts[1:] - 1 - self.ends)[series]

    def rows(self, latest: int = 2**62) -> tuple[Indices, Indices, Floats]:
        """The series, period and value of the known cells among the `latest` of each series."""
        series, index = self.cells
        kept = ~np.isnan(self.values) & (self.ends[series] - index < latest)
        return series[kept], index[kept], self.values[kept]

    def at(self, series: Indices, index: Indices) -> Floats:
        """NaN where there is no value."""
        back = self.ends[series] - index
        inside = (back >= 0) & (back < self.lengths[series])
        return np.where(
            inside, self.values[np.where(inside, self.starts[series + 1] - 1 - back, 0)], np.nan
        )

    def means(self, values: Floats) -> Floats:
        """The mean by series of one value for each cell, without NaN. It is 0 where all are."""
        known = ~np.isnan(values)
        sums = np.add.reduceat(np.where(known, values, 0.0), self.starts[:-1])
        return sums / np.maximum(np.add.reduceat(known.astype(np.intp), self.starts[:-1]), 1)

    def scales(self, lag: int) -> Floats:
        """Each series' mean absolute change over that lag, by which MASE divides."""
        series, index = self.cells
        return self.means(np.abs(self.values - self.at(series, index - lag)))

    @cached_property
    def sizes(self) -> Floats:
        """Each series' mean absolute value, or 1 if that is 0."""
        sizes = self.means(np.abs(self.values))
        return np.where(sizes > 0, sizes, 1.0)

    def filled(self, period: int) -> "Panel":
        """Each gap has the value of a period or two earlier, or else one between its neighbours."""
        if not len(gaps := np.flatnonzero(np.isnan(self.values))):
            return self
        series, index = (part[gaps] for part in self.cells)
        values, known = self.values.copy(), np.flatnonzero(~np.isnan(self.values))
        values[gaps] = np.interp(gaps, known, values[known])
        for lag in (2 * period, period) if period > 1 else ():
            earlier = self.at(series, index - lag)
            values[gaps] = np.where(np.isnan(earlier), values[gaps], earlier)
        return replace(self, values=values)

    def mended(self, periods: tuple[float, ...]) -> "Panel":
        """As `filled`, with each freak value taken for a gap."""
        is_freak = self._freaks(periods)
        period, values = round(min(periods, default=1)), np.where(is_freak, np.nan, self.values)
        series = np.flatnonzero(is_freak[self.starts[1:] - 1])
        # No series may end in a gap, so a last value carries on as it did a season before.
        now, then, before = (
            self.at(series, self.ends[series] - k) for k in (1, period, period + 1)
        )
        values[self.starts[series + 1] - 1] = now + np.nan_to_num(then - before) * (period > 1)
        return (replace(self, values=values) if is_freak.any() else self).filled(period)

    def _freaks(self, periods: tuple[float, ...]) -> Mask:
        """The values that lie far from both neighbours, and from the same phase of each season.

        A series that often repeats its value, as one of rare sales does, has none.
        """
        changes = np.abs(np.diff(self.values, prepend=np.nan))
        changes[self.starts[:-1]] = np.nan
        usual = self.means(changes)
        for _ in range(3):  # a freak must not set the scale that it is measured by
            usual = self.means(np.minimum(changes, 3 * usual.repeat(self.lengths)))
        is_restless = self.means(np.where(np.isnan(changes), np.nan, changes == 0)) < 0.3
        bars = np.where(is_restless & (self.lengths > 12), _FREAK * usual, np.inf).repeat(
            self.lengths
        )
        is_freak = np.fmin(changes, np.r_[changes[1:], np.nan]) > bars
        is_freak &= ~np.isnan(changes)
        places = np.flatnonzero(is_freak)
        series, index = (part[places] for part in self.cells)
        values, bars = self.values[places], bars[places]
        after = self.at(series, index + 1)
        is_peak = ~((values - self.values[places - 1]) * (values - after) <= 0)
        for period in periods:
            lags = {math.floor(period), math.ceil(period)}
            others = np.array([self.at(series, index + k * lag) for lag in lags for k in (-1, 1)])
            far = np.isnan(others) | (
                np.abs(others - values) > np.maximum(bars, changes[places] / 1.5)
            )
            is_peak &= far.all(axis=0) & ~np.isnan(others).all(axis=0)
        is_freak[places] = is_peak
        return is_freak

    def windows(self, filled: "Panel", series: Indices, origins: Indices, context: int) -> Windows:
        """The values of some series up to their `origins`, from this Panel once it is `filled`."""
        back = (self.ends[series] - origins)[:, None] + np.arange(context + 1)
        lengths = self.lengths[series, None]
        places = self.starts[series + 1, None] - 1 - np.minimum(back, lengths - 1)
        values = np.where(back < lengths, filled.values[places], np.nan)
        if filled is self:
            return Windows(values)
        is_gap = np.isnan(self.values[places])
        is_gap[:, [0, -1]] = False  # a bridge needs two ends
        return Windows(values, is_gap)

    def apparent_periods(self, longest: int) -> tuple[float, ...]:
        """The seasons of series whose times are plain numbers, from their autocorrelation."""
        series = np.arange(len(self))[:: 1 + len(self) // 200]
        context = int(min(self.lengths.max(), _SEARCHED)) - 1
        filled = self.filled(1)
        values = filled.windows(filled, series, self.ends[series], context).values
        found = (_periods(own, longest) for own in (np.diff(values), values))
        return next(filter(None, found), ())


def _periods(values: Floats, longest: int) -> tuple[float, ...]:
    """The first lag that is nearly the best, and any multiple of it that is clearly better."""
    count = np.count_nonzero(~np.isnan(values), axis=1)
    if count.max() < 8:
        return ()
    values = values[count >= 8]
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-300
    spectrum = np.abs(np.fft.rfft(centred, 2 * values.shape[1])) ** 2
    correlations = np.fft.irfft(spectrum.mean(axis=0))[: min(longest, count.max() // 2) + 2]
    least = 0.1 + 2.5 / np.sqrt(count.sum())
    lags, found = scipy.signal.find_peaks(correlations, height=least, prominence=least)
    if not len(lags):
        return ()
    heights = found["peak_heights"]
    first = np.argmax(found["prominences"] > 0.7 * found["prominences"].max())
    best = heights.argmax()
    is_second = lags[best] > lags[first] and heights[best] > heights[first] + 0.02
    return tuple(map(float, lags[[first, best] if is_second else [first]]))
