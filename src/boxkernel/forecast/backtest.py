"""Backtests: the mixture's forecasts from earlier origins, beside what then happened."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boxkernel.forecast.correction import Correction, fit_correction, inputs_of, pinball, spreads_of
from boxkernel.forecast.mixture import MEDIAN, Mixture
from boxkernel.forecast.panel import Panel
from boxkernel.runtime.arrays import Floats, Indices, Mask, spans
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.cores import in_parallel

_STRIP = 512  # windows
_MOST_STEPS = 64  # ahead, at which origins are tested
_CASES_A_WINDOW = 7
_FEWEST_TARGETS = 300  # from which a correction is learnt
_SHARES = np.linspace(0, 1, 9)


class Cases(NamedTuple):
    """Each is a forecast from one origin, for one step ahead."""

    series: Indices
    origins: Indices
    steps: Indices
    inputs: Floats
    #: The truth less each quantile, over the spread.
    errors: Floats
    #: The spread over the series' usual change, so that each series counts alike.
    weights: Floats

    def take(self, rows: Mask) -> "Cases":
        return Cases._make(part[rows] for part in self)

    @property
    def targets(self) -> int:
        """How many different values they forecast."""
        index = self.origins + self.steps
        return len(np.unique(self.series * (np.ptp(index) + 1) + index)) if len(index) else 0


def backtest(
    panel: Panel,
    mixture: Mixture,
    horizon: int,
    most: int,
    random: np.random.Generator,
    clock: Clock,
) -> Cases | None:
    """From at most that many origins, each with half of its series' context or more."""
    series, origins = _origins(panel, mixture.context, most, random)
    period = round(min(mixture.periods, default=1))
    filled, scales = panel.mended(mixture.periods), panel.scales(period)
    steps = np.unique(np.rint(np.linspace(1, horizon, min(horizon, _MOST_STEPS))).astype(np.intp))
    count = min(len(steps), max(_CASES_A_WINDOW * 12_000 // max(len(series), 1), _CASES_A_WINDOW))
    chosen = np.argsort(random.random((len(series), len(steps))), axis=1)[:, :count]

    def cases(strip: slice) -> Cases | None:
        if clock.is_up:
            return None
        own, starts, ahead = series[strip, None], origins[strip, None], steps[chosen[strip]]
        windows = panel.windows(filled, series[strip], origins[strip], mixture.context)
        found = mixture.quantiles(windows, mixture.posterior(windows), steps)
        found = np.take_along_axis(found, chosen[strip, :, None], 1)
        truth, spreads = panel.at(own, starts + ahead), spreads_of(found, windows.units)
        known = ~np.isnan(truth) & (spreads > 1e-6 * windows.units[:, None]) & (scales[own] > 0)
        own, starts = (np.broadcast_to(part, known.shape)[known] for part in (own, starts))
        errors = ((truth[..., None] - found) / spreads[..., None])[known]
        inputs = inputs_of(windows, found, ahead, mixture.periods)[known]
        return Cases(own, starts, ahead[known], inputs, errors, spreads[known] / scales[own])

    parts = list(filter(None, in_parallel(cases, spans(len(series), _STRIP))))
    return Cases(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _origins(
    panel: Panel, context: int, most: int, random: np.random.Generator
) -> tuple[Indices, Indices]:
    lengths = panel.lengths
    counts = np.maximum(lengths - np.maximum(np.minimum(lengths, context) // 2, 6), 0)
    ends = np.cumsum(counts)
    drawn = random.choice(ends[-1], min(most, ends[-1]), replace=False)
    series = ends.searchsorted(drawn, "right")
    origins = panel.ends[series] - (ends[series] - drawn)
    known = ~np.isnan(panel.at(series, origins))
    return series[known], origins[known]


def checked_correction(
    cases: Cases, ends: Indices, horizon: int, random: np.random.Generator
) -> Correction | None:
    """The correction, at the share that did best on the latest cases when it had not seen them."""
    if cases.targets < _FEWEST_TARGETS:
        return None
    weights = np.minimum(cases.weights / np.median(cases.weights), 4)
    cases = cases._replace(weights=weights / weights.mean())

    def fitted(some: Cases) -> Correction:
        return fit_correction(some.inputs, some.errors, some.weights, some.targets, random)

    ages = ends[cases.series] - cases.origins - cases.steps
    is_late = ages <= min(max(horizon - 1, np.quantile(ages, 0.2)), np.quantile(ages, 0.5))
    earlier, later = cases.take(~is_late), cases.take(is_late)
    share = 0.5
    if earlier.targets >= _FEWEST_TARGETS / 3:
        moves = fitted(earlier)(later.inputs)
        losses = np.array([pinball(later.errors - s * moves) @ later.weights for s in _SHARES])
        # One period is a noisy judge, so the shares that did nearly as well count too.
        chances = np.exp((1 - losses / losses.min()) / 0.002)
        share = float(_SHARES @ chances / chances.sum())
    correction = fitted(cases)
    return replace(correction, coef=np.float32(share) * correction.coef)


def coupling_of(cases: Cases) -> float:
    """The correlation between the errors of two series, from one origin and for one step."""
    errors = cases.errors[:, MEDIAN].clip(-3, 3)
    if len(errors) < 2 or not errors.std():
        return 0.0
    errors = (errors - errors.mean()) / errors.std()
    keys = cases.origins * (cases.steps.max() + 1) + cases.steps
    groups = np.unique(keys, return_inverse=True)[1]
    counts = np.bincount(groups)
    products = np.sum(np.bincount(groups, errors) ** 2) - errors @ errors
    return float(np.clip(products / (counts @ (counts - 1) + 30), 0, 0.95))
