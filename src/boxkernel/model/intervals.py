"""Prediction intervals from held-out errors, by the conformal rank (Lei et al. 2018).

If a new row's error is exchangeable with n held-out ones, it exceeds the k-th smallest of them with
a probability of at most 1 - k / (n + 1), whatever their distribution.
"""

import math
from numbers import Real

import numpy as np

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import counted


def check_coverage(coverage: float) -> float:
    """The share of true values that intervals are to hold."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        rule = f" must be between 0 and 1, such as 0.9, not {coverage!r}."
        raise ValueError(Message(Setting("coverage"), rule))
    return float(coverage)


def ranked_errors(residuals: Floats, weights: Floats | None = None) -> Floats:
    """The sizes of the residuals (rows, or rows by targets), each target's in rising order.

    Weighted rows give evenly spaced quantiles instead, as many as their effective number (Kish).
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


def half_width(errors: Floats, coverage: float) -> Floats:
    """For each target, what a new error stays within. `errors` are as `ranked_errors` gives."""
    rank = max(math.ceil((len(errors) + 1) * check_coverage(coverage) - 1e-9), 1)
    if rank <= len(errors):
        return errors[rank - 1]
    cause = f"The intervals are infinite, since {counted(len(errors), 'held-out row')} cannot show "
    warn(Message(cause, Setting("coverage", float(coverage)), ". Fit more rows, or ask for less."))
    return np.full(errors.shape[1:], np.inf)


def around(predictions: Floats, half_widths: Floats) -> Floats:
    """The predictions with one more axis: (lower, upper)."""
    return np.stack([predictions - half_widths, predictions + half_widths], axis=-1)
