"""The kernels of a series, as variograms: γ(τ) is half the variance of a change over τ steps.

A variogram needs no level, and may grow without end. Each is a sum of these parts:

    noise                 1
    a random walk         τ / 2
    a passing deviation   1 - exp(-τ / l)
    a fading trend        l² (τ / l - 1 + exp(-τ / l))
    a drift               τ² / 2
    seasons               1 - s(τ) fade(τ), where s has the period and is 1 at 0

No kernel is optimised. They are drawn from a prior, as points of the unit cube.
"""

import numpy as np

from boxkernel.runtime.arrays import Floats

_PLAIN, _SEASONAL = 7, 5  # parameters of the parts without a period, and of a season
_SEASONS_A_PERIOD = 2  # one may last, while the other changes from cycle to cycle
_LEAST_NOISE = 1e-4


def dimensions(periods: tuple[float, ...]) -> int:
    return _PLAIN + _SEASONAL * _SEASONS_A_PERIOD * len(periods)


def parameters_of(points: Floats, periods: tuple[float, ...]) -> Floats:
    """Kernels by parameters. A part that is absent has the size 0."""
    m, columns = min(periods, default=1.0), iter(points.T)

    def drawn(low: float, high: float, chance: float = 1.0) -> Floats:
        share = (next(columns) - 1) / chance + 1
        return np.where(share >= 0, low * (high / low) ** share, 0.0)

    found = [
        drawn(0.01, 1, 0.85),
        drawn(0.001 / m, 1, 0.85),
        *(drawn(0.03, 3, 0.5), drawn(1, 4 * m + 4)),
        *(drawn(0.001 / m**2, 0.5 / m**0.5, 0.5), drawn(1.5, 8 * m + 8)),
        drawn(0.01 / m**2, 2 / m, 0.75),
    ]
    for period in periods:
        for size, cycles in ((0.02, 100, 0.8), (3, 1000)), ((0.01, 10, 0.3), (0.3, 10)):
            widths = drawn(min(0.1, 2 / period), 1.5)
            found += [drawn(*size), period * drawn(*cycles), widths, next(columns), next(columns)]
    return np.column_stack(found)


def variogram(parameters: Floats, periods: tuple[float, ...], lags: Floats) -> Floats:
    """One kernel's γ at lags from 0 up."""
    noise, walk, deviation, passing, trend, fading, drift = parameters[:_PLAIN]
    total = noise + _LEAST_NOISE + walk * lags / 2 + drift * lags**2 / 2
    total -= deviation * np.expm1(-lags / passing)
    total += trend * fading**2 * (lags / fading + np.expm1(-lags / fading))
    seasons = parameters[_PLAIN:].reshape(-1, _SEASONAL)
    for k, (size, life, width, roughness, inertia) in enumerate(seasons):
        if size:
            number = k // _SEASONS_A_PERIOD
            shape = _season(periods[number], width, roughness, lags)
            if number and width > 0.5:  # a long season may also swell and shrink the short one
                shape = shape * _season(periods[0], seasons[0, 2], seasons[0, 3], lags)
            # A season that has inertia goes on changing in the same direction.
            ages = lags / life
            fade = np.exp(-ages) if inertia < 0.7 else (1 + 8 * ages) * np.exp(-8 * ages)
            total += size * (1 - shape * fade)
    return np.where(lags > 0, total, 0.0)


def _season(period: float, width: float, roughness: float, lags: Floats) -> Floats:
    """A periodic correlation whose mean over a period is 0."""

    def bump(lags: Floats) -> Floats:
        distances = np.abs(np.sin(np.pi * lags / period)) / width
        return np.exp(-2 * (distances if roughness > 0.5 else distances**2))

    mean = bump(np.arange(2048) * period / 2048).mean()
    return (bump(lags) - mean) / (1 - mean)
