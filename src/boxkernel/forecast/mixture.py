"""The mixture of Gaussian processes that all the series share.

A component is a kernel on one of the scales. Each series weighs the components by its own evidence,
and has its own variance, which is integrated out. The prior weights are learnt from all the series,
which is how a short one borrows from the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax, stdtrit

from boxkernel.forecast.intermittent import with_rare_values
from boxkernel.forecast.process import Process
from boxkernel.forecast.variograms import dimensions, parameters_of, variogram
from boxkernel.forecast.windows import POWERS, Windows, powered, tamed, unpowered
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.caches import WithCaches
from boxkernel.runtime.cores import in_parallel

#: The levels of the quantiles that describe a forecast.
LEVELS = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
MEDIAN = len(LEVELS) // 2
_DRAWS = 16  # components, from each series' posterior
_FIRST, _BRED, _GENERATIONS, _KEPT = 192, 64, 2, 96  # kernels, and then components
_IMAGINARY = 20  # series, that are spread evenly over the components
_TEMPER = 0.7
_USUAL_CHANGE = 0.3  # of a series' size, where no series has two values
_TELLING = 8  # changes
_NONE = 1e-18  # a variance that stands for 0


class Posterior(NamedTuple):
    """For each series, `_DRAWS` components and its variance under each."""

    components: Indices
    variances: Floats
    freedoms: Floats


@dataclass(frozen=True, eq=False)
class Mixture(WithCaches):
    """Component c is the kernel `parameters[kernels[c]]` on the scale `POWERS[scales[c]]`."""

    periods: tuple[float, ...]
    context: int
    parameters: Floats
    kernels: Indices
    scales: Indices
    weights: Floats
    #: The usual variance of a series under each component, which very short series lean on.
    variances: Floats

    @cached_property
    def _processes(self) -> list[Process]:
        return [Process(own, self.periods, self.context) for own in self.parameters]

    def process(self, component: int) -> Process:
        return self._processes[self.kernels[component]]

    def misfits(self, windows: Windows) -> tuple[Floats, Floats]:
        """Components by series: the innovations' sum of squares, and the log determinant."""
        scaled, counts = windows.scaled, windows.counts

        def of_component(c: int) -> Floats:
            process, (suits, _, changes, _) = self.process(c), scaled[self.scales[c]]
            if not suits.any():
                return np.zeros((2, len(counts)))
            return np.array(
                [process.innovations(changes, counts)[1], process.log_determinants[counts]]
            )

        squares, determinants = np.stack(in_parallel(of_component, range(len(self.scales))), 1)
        return squares, determinants

    def evidence(self, windows: Windows, misfits: tuple[Floats, Floats]) -> tuple[Floats, ...]:
        """Components by series: the tempered log evidence and the variance. Then the freedoms."""
        squares, determinants = misfits
        borrowed = 2 * np.exp(-windows.counts / 4)
        freedoms = windows.counts + borrowed
        variances = (squares + borrowed * self.variances[:, None]) / freedoms + _NONE
        logs = borrowed * np.log(self.variances[:, None]) - freedoms * np.log(variances)
        suits, jacobians = (
            np.array([own[k] for own in windows.scaled])[self.scales] for k in (0, 3)
        )
        # No kernel is quite right, and a long series would otherwise trust one of them wholly.
        temper = _TEMPER * np.sqrt(60 / np.maximum(windows.counts, 60))
        logs = temper * ((logs - determinants) / 2 + jacobians)
        return np.where(suits, logs, -np.inf), variances, freedoms

    def posterior(self, windows: Windows) -> Posterior:
        """The draws are spread evenly over each series' posterior, so nothing here is random."""
        logs, variances, freedoms = self.evidence(windows, self.misfits(windows))
        ends = softmax(logs + np.log(self.weights)[:, None], axis=0).cumsum(axis=0)
        shares = (np.arange(_DRAWS) + 0.5) / _DRAWS
        components = np.array([np.argmax(ends > share, axis=0) for share in shares])
        return Posterior(components.T, np.take_along_axis(variances, components, 0).T, freedoms)

    def quantiles(self, windows: Windows, posterior: Posterior, steps: Indices) -> Floats:
        """Series by steps by `LEVELS`: the middle of the drawn components' Student quantiles.

        A context says little about a trend over a longer time, so past that the last cycle repeats.
        """
        cycle = round(max(self.periods, default=1))
        steps = steps - np.maximum(-((self.context - steps) // cycle), 0) * cycle
        found = np.empty((_DRAWS, len(windows), len(steps), len(LEVELS)), np.float32)
        freedoms, places = np.unique(posterior.freedoms.clip(3), return_inverse=True)
        errors = stdtrit(freedoms[:, None], LEVELS).astype(np.float32)[places, None]
        scaled, counts = windows.scaled, windows.counts
        # Past a series' largest value, no forecast grows faster than a line.
        tops = np.nanmax(windows.values, axis=1) / windows.units

        def fill(c: int) -> None:
            series, draws = np.nonzero(posterior.components == c)
            rows, firsts, places = np.unique(series, return_index=True, return_inverse=True)
            process, own = self.process(c), scaled[self.scales[c]]
            innovations = process.innovations(own.changes[rows], counts[rows])[0]
            means, variances = process.predict(innovations, counts[rows], steps)
            sizes = np.sqrt(variances * posterior.variances[rows, draws[firsts], None])
            centres = (own.last[rows, None] + means).astype(np.float32)
            values = centres[..., None] + sizes.astype(np.float32)[..., None] * errors[rows]
            found[draws, series] = tamed(values, POWERS[self.scales[c]], tops[rows, None, None])[
                places
            ]

        in_parallel(fill, np.unique(posterior.components).tolist())
        middle = (1 + _middle(found)) * windows.units[:, None, None]
        return with_rare_values(middle, windows, self.periods, LEVELS)

    def bridged(self, windows: Windows, posterior: Posterior) -> Windows:
        """The windows with each gap at its expected value, under the likeliest component."""
        if windows.is_gap is None:
            return windows
        values = windows.values.copy()
        for i in np.flatnonzero(windows.is_gap.any(axis=1)):
            c, gaps = (
                np.bincount(posterior.components[i]).argmax(),
                np.flatnonzero(windows.is_gap[i]),
            )
            power, changes = POWERS[self.scales[c]], windows.scaled[self.scales[c]].changes[i]
            shifts = self.process(int(c)).bridge(changes, windows.counts[i], gaps)
            unit = windows.units[i]
            found = unit * unpowered(powered(values[i, gaps] / unit, power) + shifts, power)
            values[i, gaps] = found.clip(np.nanmin(values[i]), np.nanmax(values[i]))
        return Windows(values)


def _middle(draws: NDArray) -> Floats:
    """The mean of the middle half. One component on the log scale could blow up a plain mean."""
    draws.sort(axis=0)
    return draws[_DRAWS // 4 : -_DRAWS // 4].mean(axis=0, dtype=float)


def learn_mixture(
    windows: Windows,
    periods: tuple[float, ...],
    random: np.random.Generator,
    proceed: Callable[[], bool],
) -> Mixture:
    """Kernels are drawn from the prior, and then bred from those that the series favour.

    `proceed` may end the breeding.
    """
    context = windows.values.shape[1] - 1
    points = random.random((_FIRST, dimensions(periods)))
    misfits = _every_scale(points, periods, context).misfits(windows)
    # Each further season brings more parameters to search.
    last = _GENERATIONS + 3 * max(len(periods) - 1, 0)
    for generation in range(last + 1):
        mixture = _weighed(_every_scale(points, periods, context), windows, misfits)
        if generation == last or not proceed():
            break
        parents = points[random.choice(mixture.kernels, _BRED, p=mixture.weights)]
        children = _mutated(parents, random)
        more = _every_scale(children, periods, context).misfits(windows)
        points = np.vstack([points, children])
        misfits = np.vstack([misfits[0], more[0]]), np.vstack([misfits[1], more[1]])
    return _heaviest(mixture)


def _every_scale(points: Floats, periods: tuple[float, ...], context: int) -> Mixture:
    kernels, scales = np.divmod(np.arange(len(points) * len(POWERS)), len(POWERS))
    ones = np.ones(len(kernels))
    return Mixture(periods, context, parameters_of(points, periods), kernels, scales, ones, ones)


def _mutated(points: Floats, random: np.random.Generator) -> Floats:
    moved = (points + random.normal(0, 0.08, points.shape)).clip(0, 1)
    return np.where(random.random(points.shape) < 0.1, random.random(points.shape), moved)


def _weighed(mixture: Mixture, windows: Windows, misfits: tuple[Floats, Floats]) -> Mixture:
    """The mixture with its usual variances, and with prior weights by expectation maximisation."""
    own = np.where(misfits[0] > 0, misfits[0] / np.maximum(windows.counts, 1), np.nan)
    firsts = np.array([variogram(p, mixture.periods, np.ones(1))[0] for p in mixture.parameters])
    guess = _USUAL_CHANGE**2 / (2 * firsts[mixture.kernels])
    # The guess counts as one more series, unless some series is long enough to do without it.
    is_known = ~np.isnan(own[:, :256]).all(axis=1) & (windows.counts.max() >= _TELLING)
    variances = np.nanmedian(np.c_[own[:, :256], np.where(is_known, np.nan, guess)], axis=1)
    mixture = replace(mixture, variances=variances)
    likelihoods = softmax(mixture.evidence(windows, misfits)[0], axis=0)
    weights = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(20):
        counts = weights * (likelihoods @ (1 / (weights @ likelihoods)))
        weights = (counts + _IMAGINARY / len(counts)) / (len(windows) + _IMAGINARY)
    return replace(mixture, weights=weights)


def _heaviest(mixture: Mixture) -> Mixture:
    """Some of those on the plain scale stay in any case, since only they suit every series."""
    order = np.argsort(-mixture.weights, kind="stable")
    kept = np.union1d(order[:_KEPT], order[mixture.scales[order] == 0][: _KEPT // 6])
    used, kernels = np.unique(mixture.kernels[kept], return_inverse=True)
    parts = mixture.scales[kept], mixture.weights[kept], mixture.variances[kept]
    return Mixture(mixture.periods, mixture.context, mixture.parameters[used], kernels, *parts)
