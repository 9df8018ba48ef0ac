"""Counts and costs: their mean is an exposure times a rate, and most of them may be 0.

Both are sums of events whose number is Poisson, at a rate that is itself unsure. With m the mean,

    variance = (severity + linear) m + quadratic m^2,

where the severity is the mean size of an event. A count is then negative binomial. A cost is 0 if
there is no event, and is otherwise taken to be gamma, with the mean and variance that are left.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy.special import gammaincinv, gammaln, xlogy

from boxkernel.ensemble.blend import Blend
from boxkernel.ensemble.novelty import Novelty
from boxkernel.gp.features import columns_of
from boxkernel.likelihoods import Poisson
from boxkernel.model.predictive import Predictive
from boxkernel.model.scorer import Scorer, Terms
from boxkernel.runtime.arrays import Floats, Rows

_SMALL = 20  # whole numbers that are mostly below this are counts
_HUGE = 1e9  # a mean, past which a count is as good as continuous


@dataclass(frozen=True, eq=False)
class Exposed(Scorer):
    """The expected count: the exposure in that `column`, times the rate whose log a Blend gives."""

    blend: Blend
    column: int

    def scores(self, rows: Rows) -> Floats:
        return columns_of(rows, np.array([self.column])) * Poisson().mean(self.blend.scores(rows))

    def terms(self, row: Rows, direction: Floats) -> Terms:
        """To first order."""
        return self.blend.terms(row, direction * self.scores(row)[0])


@dataclass(frozen=True, eq=False)
class Dispersion:
    """How the targets vary about their means. Counts have no `severity`, as each event is 1."""

    linear: float
    quadratic: Floats | float
    severity: float | None = None
    #: The variance of the rates' logs, in which a Novelty is measured.
    signal: float = 0.0

    def predictive(self, novelty: Novelty, rows: Rows, mean: Floats) -> Predictive:
        doubt = self.signal * novelty.variance(rows)
        return Predictive.of(mean, _Targets(replace(self, quadratic=self.quadratic + doubt), mean))

    def variance(self, mean: Floats) -> Floats:
        return ((self.severity or 1.0) + self.linear + self.quadratic * mean) * mean

    def times(self, factor: float) -> "Dispersion":
        """With that many times the variance."""
        linear = factor * self.linear + (factor - 1) * (self.severity or 1.0)
        return replace(self, linear=float(linear), quadratic=float(factor) * self.quadratic)

    def negative_binomial(self, mean: Floats) -> tuple[Floats, Floats]:
        """The number of successes, and the probability of one."""
        excess = self.linear + self.quadratic * mean
        return mean / excess, 1 / (1 + excess)

    def zero_or_gamma(self, mean: Floats) -> tuple[Floats, Floats, Floats]:
        """The log of the probability of 0, and the shape and the scale of any other value."""
        assert self.severity is not None
        of_zero = -np.log1p(self.quadratic * mean / self.severity) / self.quadratic
        positive = mean / -np.expm1(of_zero)
        scale = np.maximum(self.variance(mean) / mean + mean - positive, 1e-12 * positive)
        return of_zero, positive / scale, scale

    def log_likelihood(self, mean: Floats, y: Floats) -> Floats:
        if self.severity is None:
            n, p = self.negative_binomial(mean)
            return gammaln(y + n) - gammaln(n) - gammaln(y + 1) + n * np.log(p) + xlogy(y, 1 - p)
        of_zero, shape, scale = self.zero_or_gamma(mean)
        ratios = np.where(y > 0, y / scale, 1.0)
        gamma = (shape - 1) * np.log(ratios) - ratios - gammaln(shape) - np.log(scale)
        return np.where(y > 0, gamma + np.log(-np.expm1(of_zero)), of_zero)


@dataclass(frozen=True, eq=False)
class _Targets:
    """The distribution of the targets that have these means."""

    dispersion: Dispersion
    mean: Floats

    @property
    def std(self) -> Floats:
        return np.sqrt(self.dispersion.variance(self.mean))

    def quantile(self, levels: Floats) -> Floats:
        dispersion, levels = self.dispersion, levels[:, None]
        if dispersion.severity is None:
            counts = scipy.stats.nbinom.ppf(
                levels, *dispersion.negative_binomial(self.mean.clip(max=_HUGE))
            )
            return (counts * np.maximum(self.mean / _HUGE, 1)).T
        of_zero, shape, scale = dispersion.zero_or_gamma(self.mean)
        among_positive = np.maximum(1 - (1 - levels) / -np.expm1(of_zero), 0)
        return (gammaincinv(shape, among_positive) * scale).T


def learn_dispersion(mean: Floats, y: Floats, weights: Floats, *, is_whole: bool) -> Dispersion:
    """By maximum likelihood, from held-out means. Whole numbers may still be costs."""
    unit = float(np.median(y[y > 0])) if y.any() else 1.0
    weights = weights / weights.sum()

    def fitted(unit: float, is_count: bool) -> tuple[float, Dispersion]:
        def of(logs: Floats) -> Dispersion:
            linear, quadratic, severity = np.exp(logs) * [unit, 1, unit]
            return Dispersion(
                float(linear), float(quadratic), None if is_count else float(severity)
            )

        start = [-1.0, -2.0, 0.0 if y.min() == 0 else -8.0]
        best = scipy.optimize.minimize(
            lambda logs: -weights @ of(logs).log_likelihood(mean, y), start, bounds=[(-12, 12)] * 3
        )
        return best.fun, of(best.x)

    fits = [fitted(1.0, True)] if is_whole else []
    if not is_whole or unit >= _SMALL:
        fits.append(fitted(unit, False))
    return min(fits, key=lambda fit: fit[0])[1]
