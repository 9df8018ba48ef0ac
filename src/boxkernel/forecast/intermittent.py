"""Intermittent series, which are mostly 0 at times that no season foretells.

A normal error suits them badly. Their forecast is the distribution of their own past values, in
which the latest count most.
"""

import numpy as np

from boxkernel.forecast.windows import Windows
from boxkernel.runtime.arrays import Floats

_ZEROS = 0.3, 0.6  # the shares of zeros, between which a series comes to count as intermittent
_FORETOLD = 0.4  # the correlation of the zeros with those a season earlier
_MEMORY = 3  # the events, such as sales, after which a value counts about a third as much


def with_rare_values(
    quantiles: Floats, windows: Windows, periods: tuple[float, ...], levels: Floats
) -> Floats:
    """`quantiles` are series by steps by levels. Those of an intermittent series are replaced."""
    zeros = np.count_nonzero(windows.values == 0, axis=1) / (windows.counts + 1)
    if not len(rows := np.flatnonzero((zeros > _ZEROS[0]) & (zeros < 1))):
        return quantiles
    values, zeros = windows.values[rows], zeros[rows, None]
    shares = np.interp(zeros[:, 0], _ZEROS, (0.0, 1.0))
    centred = np.where(np.isnan(values), 0.0, (values == 0) - zeros)
    # Zeros that come in one long run are a launch or an end, and foretell each other at lag 1.
    for lag in (1, *map(round, periods)):
        agreement = np.sum(centred[:, lag:] * centred[:, :-lag], axis=1)
        # One or two coincidences are no season.
        shares[agreement > 1.5 + _FORETOLD * np.sum(centred[:, lag:] ** 2, axis=1)] = 0.0
    memory = np.maximum(_MEMORY / (1 - zeros), (windows.counts[rows, None] + 1) / 2)
    weights = np.where(np.isnan(values), 0.0, np.exp(-np.arange(values.shape[1]) / memory))
    order = np.argsort(values, axis=1)
    ends = np.take_along_axis(weights, order, 1).cumsum(axis=1) / weights.sum(axis=1, keepdims=True)
    places = np.count_nonzero(ends[..., None] < levels, axis=1)
    own = np.take_along_axis(np.take_along_axis(values, order, 1), places, 1)
    quantiles[rows] += shares[:, None, None] * (own[:, None] - quantiles[rows])
    return quantiles
