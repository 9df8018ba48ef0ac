"""Choosing the features that the kernels see.

A number gives its squashed value, and some ramps between its quantiles, from which a member can
learn any shape. A category gives an indicator for each level.
"""

from itertools import pairwise

import numpy as np

from boxkernel.features.scaling import bulk, deviations, limits
from boxkernel.gp.features import Features, columns_of, squashed
from boxkernel.model.linear_map import within
from boxkernel.runtime.arrays import Floats, Indices, Rows

_RAMPS, _ALL_RAMPS = 8, 1000  # for a column, and for the table
_FINE_RAMPS = 300  # for the table, up to which a column may get more than the usual
_REACH = 4.0  # standard deviations


def learn_features(
    sample: Rows, copies: Floats, numbers: Indices, categories: Indices, codes: Indices, ramps: int
) -> Features:
    """From some encoded rows, each of which was seen `copies` times.

    `numbers` and `categories` say which of their columns are used as what. Those, and the `codes`,
    also get an indicator of their missing cells if they have any. A number gets up to that many
    `ramps`.
    """
    values = columns_of(sample, numbers)
    values = within(values, limits(values))
    medians, widths = np.reshape([bulk(column) for column in values.T], (-1, 2)).T.copy()
    u = squashed(values, medians, widths)
    varying = max(int(u.any(axis=0).sum()), 1)
    count = min(max(min(ramps, _FINE_RAMPS // varying), _RAMPS), _ALL_RAMPS // varying)
    pieces = [(j, *piece) for j in range(len(numbers)) for piece in _pieces(u[:, j], count)]
    by_column = zip(categories, columns_of(sample, categories).T, strict=True)
    levels = [(column, level) for column, cells in by_column for level in _recurring(cells, copies)]
    columns = np.sort(np.r_[numbers, categories, codes])
    incomplete = columns[np.isnan(columns_of(sample, columns)).any(axis=0)]
    if not (pieces or levels or len(incomplete)):
        incomplete = np.zeros(1, np.intp)  # no column varies, and kernels need some feature
    sources, lows, highs, scales = np.reshape(pieces, (-1, 4)).T.copy()
    sources = sources.astype(np.intp)
    owners, places = np.reshape(levels, (-1, 2)).T.astype(np.intp).copy()
    scales = np.r_[scales, np.ones(len(places) + len(incomplete))]
    origins = np.r_[numbers[sources], owners, incomplete]
    clips, indicators = (sources, lows, highs), (owners, places.astype(float), incomplete)
    features = Features(numbers, medians, widths, *clips, *indicators, scales, 0 * scales, origins)
    features.shifts[:] = -features(sample[:1000]).mean(axis=0)
    return features


def _pieces(u: Floats, count: int) -> list[tuple[float, float, float]]:
    """(low, high, scale) for the number itself, and then for up to `count` ramps."""
    values, counts = np.unique(u, return_counts=True)
    if len(values) < 2:
        return []
    unit = float(deviations(u, _REACH))
    pieces = [(values[0] - unit, values[-1] + unit, 1 / unit)]
    if count < 3:
        return pieces
    counts = np.minimum(counts, len(u) / count)  # a common value, such as 0, takes one knot only
    ranks = np.cumsum(counts) - counts / 2
    wanted = np.linspace(ranks[0], ranks[-1], count + 1)
    knots = values[np.unique(np.abs(ranks[:, None] - wanted).argmin(axis=0))]
    knots = knots[np.diff(knots, prepend=-np.inf) > 1e-4 * unit]  # float32 can tell these apart
    ramps = [(low, high, 1 / (high - low)) for low, high in pairwise(knots)]
    return pieces + ramps if len(ramps) > 1 else pieces


def _recurring(codes: Floats, copies: Floats) -> Indices:
    """The levels seen more than once. A lone row's indicator could not be told from its noise."""
    known = codes >= 0
    return np.flatnonzero(np.bincount(codes[known].astype(np.intp), copies[known]) > 1)
