"""The predictive distribution of a regression, from which every interval comes.

    target = mean + scale * error

The error is normal, or else is distributed as the model's errors on held-out rows were. In that
case its quantiles are conformal (Lei et al. 2018). If a new error is exchangeable with n held-out
ones, it exceeds the k-th smallest of them with a probability of at most 1 - k / (n + 1).
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Protocol

import numpy as np
import scipy
from scipy.special import ndtr, ndtri, stdtrit

from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import counted

_FREEDOMS = 7  # of the t that stands in for unseen tails, which on real tables are heavy


class Errors(Protocol):
    """The distribution of an error whose scale is 1."""

    @property
    def std(self) -> Floats | float: ...

    def quantile(self, levels: Floats) -> Floats:
        """The last axis runs over the levels."""


class NormalErrors:
    """The standard normal distribution."""

    std = 1.0

    def quantile(self, levels: Floats) -> Floats:
        return ndtri(levels)


@dataclass(frozen=True, eq=False)
class SymmetricErrors:
    """Held-out errors, with either sign equally likely. `sizes` come from `ranked_errors`."""

    sizes: Floats

    @property
    def std(self) -> Floats:
        return np.sqrt(np.mean(self.sizes**2, axis=0))

    def quantile(self, levels: Floats) -> Floats:
        count, coverages = len(self.sizes), np.abs(2 * levels - 1)
        ranks = np.ceil((count + 1) * coverages - 1e-9).astype(int).clip(1)
        if ranks.max() > count:
            cause = (
                f"The intervals are infinite, since {counted(count, 'held-out row')} cannot show "
            )
            asked = Setting("coverage", float(coverages.max()))
            warn(Message(cause, asked, ". Fit more rows, or ask for less."))
        sizes = np.concatenate([self.sizes, np.full((1, *self.sizes.shape[1:]), np.inf)])
        return np.where(
            levels == 0.5, 0.0, np.copysign(sizes[ranks.clip(max=count + 1) - 1].T, levels - 0.5)
        )

    def at(self, scale: Floats) -> "SymmetricErrors":
        return self

    def predictive(self, rows: Rows, mean: Floats) -> "Predictive":
        """The same errors for every row."""
        return Predictive(mean, np.ones_like(mean), self)


@dataclass(frozen=True, eq=False)
class TabulatedErrors:
    """Signed errors of any shape. `values` are their quantiles at the normal scores in `SCORES`.

    With `cuts`, they have a row for each stratum of scales between those.
    """

    SCORES: ClassVar[Floats] = np.linspace(-3.5, 3.5, 57)
    values: Floats
    cuts: Floats | None = None

    def at(self, scale: Floats) -> Errors:
        """The errors of rows that have these scales."""
        return self if self.cuts is None else _InStrata(self, self.cuts.searchsorted(scale))

    @classmethod
    def of(cls, errors: Floats, weights: Floats) -> "TabulatedErrors":
        """From held-out errors, each of which stands for `weights` draws.

        Where too few of them lie beyond a quantile to place it, Student's t does so.
        """
        order, levels = np.argsort(errors), ndtr(cls.SCORES)
        count = min(weights.sum(), len(errors))
        shares = weights[order] / weights.sum()
        ranks = (count * (np.cumsum(shares) - shares / 2) + 0.5) / (count + 1)
        observed = np.interp(levels, ranks, errors[order])
        freedoms = np.clip(count - 1, 1, _FREEDOMS)
        # A few huge errors say nothing about the quantiles that lie short of them.
        sizes = np.minimum(np.abs(errors[order]), 10 * np.quantile(np.abs(errors), 0.95))
        spread = np.sqrt(shares @ sizes**2 * (1 - 2 / _FREEDOMS))
        smooth = spread * stdtrit(freedoms, levels)
        beyond = count * np.minimum(levels, 1 - levels)
        values = (beyond * observed + smooth) / (beyond + 1)
        # Past the most extreme error, a tail is never shorter than that error shows.
        values = np.where(levels > ranks[-1], np.maximum(values, observed), values)
        return cls(np.sort(np.where(levels < ranks[0], np.minimum(values, observed), values)))

    @property
    def std(self) -> Floats:
        """The root mean square about 0, where the mean is taken to be."""
        return np.sqrt(np.average(self.values**2, -1, np.exp(-(self.SCORES**2) / 2)))

    def quantile(self, levels: Floats) -> Floats:
        return scipy.interpolate.make_interp_spline(self.SCORES, self.values, k=1, axis=-1)(
            ndtri(levels)
        )


@dataclass(frozen=True, eq=False)
class _InStrata:
    """The errors of some rows, each from its own stratum."""

    errors: TabulatedErrors
    strata: Indices

    @property
    def std(self) -> Floats:
        return self.errors.std[self.strata]

    def quantile(self, levels: Floats) -> Floats:
        return self.errors.quantile(levels)[self.strata]


@dataclass(frozen=True, eq=False)
class Predictive:
    """The distribution of the targets of some rows. `mean` and `scale` have the shape of y."""

    mean: Floats
    scale: Floats
    errors: Errors
    #: No quantile lies below this.
    floor: float = -np.inf
    #: The errors are measured from the mean less this.
    excess: Floats | float = 0.0
    ceiling: float = np.inf

    @classmethod
    def of(cls, mean: Floats, targets: Errors) -> "Predictive":
        """From the distribution of the targets themselves, whose whole numbers then stay whole."""
        return cls(mean, np.ones_like(mean), targets, excess=mean)

    @property
    def std(self) -> Floats:
        return self.scale * self.errors.std

    def quantile(self, levels: Floats) -> Floats:
        """The result has one more axis than y, which runs over the levels."""
        errors = self.scale[..., None] * self.errors.quantile(levels)
        return ((self.mean - self.excess)[..., None] + errors).clip(self.floor, self.ceiling)

    def interval(self, coverage: float) -> Floats:
        """The central interval. Its last axis is (lower, upper)."""
        return self.quantile(central(coverage))


#: Gives the Predictive of some encoded rows, from those rows and their predictions.
Uncertainty = Callable[[Rows, Floats], Predictive]


def central(coverage: float) -> Floats:
    """The two levels whose quantiles hold that share of the values between them."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        rule = f" must be between 0 and 1, such as 0.9, not {coverage!r}."
        raise ValueError(Message(Setting("coverage"), rule))
    return np.array([1 - float(coverage), 1 + float(coverage)]) / 2


def check_levels(quantiles: Any) -> Floats:
    """The levels of the quantiles that a caller asks for. One number stands for a list of one."""
    levels = np.atleast_1d(quantiles)
    is_list = levels.ndim == 1 and len(levels) > 0 and levels.dtype.kind == "f"
    if not is_list or not np.all((levels > 0) & (levels < 1)):
        rule = f" must be numbers between 0 and 1, such as [0.1, 0.5, 0.9], not {quantiles!r:.60}."
        raise ValueError(Message(Setting("quantiles"), rule))
    return levels.astype(float)


def ranked_errors(residuals: Floats, weights: Floats | None = None) -> Floats:
    """The sizes of the residuals in rising order, with a column for each target if they have one.

    Weighted rows give evenly spaced quantiles instead, as many as Kish's effective number of rows.
    """
    errors = np.where(np.isnan(residuals), np.inf, np.abs(residuals))
    if weights is None or not len(weights):
        return np.sort(errors, axis=0)
    shares = weights / weights.sum()
    count = round(1 / float(shares @ shares))
    levels = (np.arange(1, count + 1) - 1e-6) / count  # clear of the steps of equal weights
    order = np.argsort(errors, axis=0)
    places = np.apply_along_axis(np.searchsorted, 0, shares[order].cumsum(axis=0), levels)
    return np.take_along_axis(np.sort(errors, axis=0), places.clip(max=len(errors) - 1), axis=0)
