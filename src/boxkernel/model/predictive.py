"""The predictive distribution of a regression, from which every interval comes.

    target = mean + scale * error

The error is normal, or else is distributed as the model's errors on held-out rows were. In that
case its quantiles are conformal (Lei et al. 2018). If a new error is exchangeable with n held-out
ones, it exceeds the k-th smallest of them with a probability of at most 1 - k / (n + 1).
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import counted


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

    def predictive(self, rows: Rows, mean: Floats) -> "Predictive":
        """The same errors for every row."""
        return Predictive(mean, np.ones_like(mean), self)


@dataclass(frozen=True, eq=False)
class Predictive:
    """The distribution of the targets of some rows. `mean` and `scale` have the shape of y."""

    mean: Floats
    scale: Floats
    errors: Errors

    @property
    def std(self) -> Floats:
        return self.scale * self.errors.std

    def quantile(self, levels: Floats) -> Floats:
        """The result has one more axis than y, which runs over the levels."""
        return self.mean[..., None] + self.scale[..., None] * self.errors.quantile(levels)

    def interval(self, coverage: float) -> Floats:
        """The central interval. Its last axis is (lower, upper)."""
        coverage = check_coverage(coverage)
        return self.quantile(np.array([1 - coverage, 1 + coverage]) / 2)


#: Gives the Predictive of some encoded rows, from those rows and their predictions.
Uncertainty = Callable[[Rows, Floats], Predictive]


def check_coverage(coverage: float) -> float:
    """The share of true values that intervals are to hold."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        rule = f" must be between 0 and 1, such as 0.9, not {coverage!r}."
        raise ValueError(Message(Setting("coverage"), rule))
    return float(coverage)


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
