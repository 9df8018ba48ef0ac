"""The pooled correction: one kernel regression, for all series, of the mixture's past errors.

A case is a forecast that the mixture made from some earlier origin, for some step ahead. Its inputs
say how simple rules, such as the last value, differ from that forecast. They and the errors are
measured in the forecast's own spread, so series of any size can be pooled. Each quantile is fitted
under its pinball loss, by ADMM with one factorisation for all.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from boxkernel.forecast.mixture import LEVELS, MEDIAN
from boxkernel.forecast.windows import Windows
from boxkernel.runtime.arrays import Floats, Indices, spans
from boxkernel.runtime.cores import in_parallel

_LANDMARKS, _RIDGE = 384, 10.0
_STEPS, _PACE = 60, 0.5  # of ADMM
_STRIP = 4096  # cases


def spreads_of(quantiles: Floats, units: Floats) -> Floats:
    """About a standard deviation, and never quite 0. Rare values show only in the outer range."""
    inner, outer = (quantiles[..., -1 - k] - quantiles[..., k] for k in (2, 0))
    return np.maximum(inner / 2.56, outer / 5) + 1e-9 * units[:, None]


def inputs_of(
    windows: Windows, quantiles: Floats, steps: Indices, periods: tuple[float, ...]
) -> Floats:
    """Series by steps by inputs. `steps` has a row for each series, or one row for all."""
    median, spread = quantiles[..., MEDIAN], spreads_of(quantiles, windows.units)
    lags, m = list(map(round, periods)), round(min(periods, default=4))
    rules = _levels(windows, steps, m)
    rules += [rule for lag in lags for rule in _seasons(windows, steps, m, lag)]
    recent = np.arange(2 * m)
    changes = np.abs(windows.back(recent) - windows.back(recent + 1))
    sizes = [changes[:, :2], changes[:, :m], changes]
    sizes += [np.abs(windows.back(recent[:m]) - windows.back(recent[:m] + lag)) for lag in lags]
    is_zero, counts = windows.values == 0, windows.counts[:, None] + 1
    parts = [
        *(np.arcsinh((rule - median) / spread) for rule in rules),
        *(np.arcsinh(2 * own.mean(axis=1, keepdims=True) / spread) for own in sizes),
        np.arcsinh(median / spread) / 2,
        (quantiles[..., -3] + quantiles[..., 2] - 2 * median) / spread,
        np.log(counts) / 2,
        np.log(steps) / 2,
        3 * is_zero.sum(axis=1, keepdims=True) / counts,
        3 * is_zero[:, : 2 * m].mean(axis=1, keepdims=True),
        np.log1p(np.argmin(is_zero, axis=1, keepdims=True)) / 2,
    ]
    return np.stack(np.broadcast_arrays(*parts), axis=-1).astype(np.float32)


def _levels(windows: Windows, steps: Indices, m: int) -> list[Floats]:
    """Forecasts by the last value, by means and a median of the latest, and by their drift."""
    sums, last = np.nancumsum(windows.values, axis=1), windows.values[:, :1]
    counts = np.minimum([1, 2, m, 2 * m, 4 * m, sums.shape[1]], windows.counts[:, None] + 1)
    means = np.take_along_axis(sums, counts - 1, 1) / counts
    median = np.median(windows.back(np.arange(2 * m)), axis=1, keepdims=True)
    return [*means.T[..., None], median, last + steps * (last - windows.back(np.array([m]))) / m]


def _seasons(windows: Windows, steps: Indices, m: int, lag: int) -> list[Floats]:
    """Forecasts by the same phase of earlier cycles, with and without the growth since."""
    first, recent = -steps % lag, np.arange(m)
    earlier = first + lag * np.arange(7)[:, None, None]
    earlier = np.where(earlier <= windows.counts[:, None], earlier, first)
    cycles = np.array([windows.back(own) for own in earlier])
    growths = windows.back(recent) - windows.back(recent + lag)
    grown = (
        -(-steps // lag) * own.mean(axis=1, keepdims=True) for own in (growths[:, :1], growths)
    )
    means = [cycles[:3].mean(axis=0), np.median(cycles, axis=0)]
    return [*cycles[:2], *means, *(cycles[0] + own for own in grown)]


@dataclass(frozen=True, eq=False)
class Correction:
    """Each quantile moves by spread * [cauchy(x / width, landmarks), x, 1] @ coef."""

    landmarks: Floats
    width: float
    #: The range of the inputs in training, to which new ones are held.
    limits: NDArray
    coef: NDArray

    def features(self, inputs: Floats) -> Floats:
        inputs = inputs.clip(*self.limits)
        z = inputs / np.float32(self.width)
        squares = np.square(z).sum(axis=1)[:, None] + np.square(self.landmarks).sum(axis=1)
        kernel = 1 / (1 + np.abs(squares - 2 * z @ self.landmarks.T))
        return np.hstack([kernel, inputs, np.ones((len(z), 1), np.float32)])

    def __call__(self, inputs: Floats) -> Floats:
        flat = inputs.reshape(-1, inputs.shape[-1])
        found = in_parallel(lambda s: self.features(flat[s]) @ self.coef, spans(len(flat), _STRIP))
        return np.vstack(found).reshape(*inputs.shape[:-1], -1)


def fit_correction(
    inputs: Floats, errors: Floats, weights: Floats, targets: int, random: np.random.Generator
) -> Correction:
    """`errors` are cases by `LEVELS`: the truth less each quantile, over the spread.

    The cases forecast only that many different `targets`, and are no more evidence than those.
    """
    limits = np.quantile(inputs[:: 1 + len(inputs) // 5000], [0.001, 0.999], axis=0).astype(
        np.float32
    )
    inputs = inputs.clip(*limits)
    width = float(np.sqrt(inputs.var(axis=0).sum())) or 1.0
    chosen = random.choice(len(inputs), min(_LANDMARKS, targets // 20), replace=False)
    empty = Correction(inputs[chosen] / np.float32(width), width, limits, np.empty(0))
    strips = spans(len(inputs), _STRIP)
    parts = in_parallel(lambda strip: empty.features(inputs[strip]), strips)
    normal = np.sum(in_parallel(lambda f: (g := f.astype(float)).T @ g, parts), axis=0)
    penalty = np.eye(len(normal))
    own = empty.features(inputs[chosen])[:, : len(chosen)]
    penalty[: len(chosen), : len(chosen)] = own + 1e-3 * np.eye(len(chosen))
    factor = cho_factor(normal + _PACE * _RIDGE * len(inputs) / targets * penalty)
    errors = errors.astype(np.float32)
    highs = (_PACE * weights[:, None] * LEVELS).astype(np.float32)
    lows = (_PACE * weights[:, None] * (LEVELS - 1)).astype(np.float32)
    duals, coef = np.zeros_like(errors), np.zeros((len(normal), len(LEVELS)), np.float32)

    def step(k: int) -> Floats:
        rows, fitted = strips[k], parts[k] @ coef
        new = (errors[rows] - fitted + duals[rows]).clip(lows[rows], highs[rows])
        target, duals[rows] = fitted + 2 * new - duals[rows], new
        return parts[k].T @ target

    for _ in range(_STEPS):
        right = np.sum(in_parallel(step, range(len(strips))), axis=0, dtype=float)
        coef = cho_solve(factor, right).astype(np.float32)
    return replace(empty, coef=coef)


def pinball(errors: Floats) -> Floats:
    """The mean loss of each case, from its truth less its quantiles."""
    return np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=-1)
