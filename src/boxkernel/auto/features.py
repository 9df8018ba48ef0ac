"""From a Schema's matrix to the features that the kernels see. Each comes from one column.

A number becomes u = asinh((x - median) / width), which is linear in the bulk and tames the tails,
and also some ramps of u between its quantiles, from which a member can learn any shape. A category
becomes an indicator for each level or, if it has very many, the mean target of its level.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from boxkernel.gp.likelihood import Observations
from boxkernel.gp.prior import FeatureLayout
from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Rows

MOST_LEVELS = 128
_RAMPS, _ALL_RAMPS = 8, 1000  # for a column, and for the table
#: In standard deviations. A rare large value would otherwise put its row far from all the others.
_REACH = 4.0
_MOST_MEANS, _MEAN_FOLDS, _MEAN_PRIOR = 8, 5, 4.0


@dataclass(frozen=True, eq=False)
class LevelMeans:
    """Further columns, `table[code]`. The last row of the table is for gaps and unseen levels."""

    column: int
    table: Floats

    def places(self, matrix: Rows) -> Indices:
        """Each row's place in the table."""
        codes = np.nan_to_num(dense(matrix[:, [self.column]])[:, 0], nan=-1).astype(np.intp)
        return np.where((codes >= 0) & (codes < len(self.table)), codes, len(self.table) - 1)


@dataclass(frozen=True, eq=False)
class Features:
    """With x a row from `extend`, and u = asinh((x[numbers] - medians) / widths), or 0 at a gap:

    f = [clip(u[sources], lows, highs), x[categories] == levels, isnan(x[gaps])] * scales + shifts
    """

    means: tuple[LevelMeans, ...]
    numbers: Indices
    medians: Floats
    widths: Floats
    sources: Indices
    lows: Floats
    highs: Floats
    categories: Indices
    levels: Floats
    gaps: Indices
    scales: Floats
    shifts: Floats
    #: For each feature, the Schema's column that it comes from.
    origins: Indices

    @property
    def design(self) -> FeatureLayout:
        """All but the first of the features from one number are its ramps."""
        ramps = np.zeros(len(self.origins), dtype=bool)
        ramps[: len(self.sources)] = np.diff(self.sources, prepend=-1) == 0
        return FeatureLayout(self.origins, ramps)

    def extend(self, matrix: Rows) -> Rows:
        """The Schema's matrix, and after it the columns of each of `means`."""
        return _joined(matrix, [means.table[means.places(matrix)] for means in self.means])

    def __call__(self, rows: Rows, kind: type[np.floating] = np.float64) -> Floats:
        """The features of extended rows."""
        u = _tamed(_columns(rows, self.numbers), self.medians, self.widths).astype(kind)
        ramps = u.take(self.sources, axis=1)
        np.maximum(ramps, self.lows.astype(kind), out=ramps)
        np.minimum(ramps, self.highs.astype(kind), out=ramps)
        flags = _columns(rows, self.categories) == self.levels, np.isnan(_columns(rows, self.gaps))
        features = np.hstack([ramps, *flags], dtype=kind)
        features *= self.scales.astype(kind)
        features += self.shifts.astype(kind)
        return features


def learn_level_means(
    matrix: Rows, categorical: list[int], data: Observations
) -> tuple[tuple[LevelMeans, ...], Rows]:
    """The means for categories of many levels, and the training rows extended by them.

    A training row gets the means of the other folds, or its own target would leak in.
    """
    outputs = np.argsort(-data.mean, kind="stable")[: min(max(len(data.mean) - 1, 1), _MOST_MEANS)]
    weighted = (
        data.weights[:, None]
        * np.c_[(data.targets - data.mean)[:, outputs], np.ones(len(data.weights))]
    )
    folds = (np.arange(len(weighted)) if data.groups is None else data.groups) % _MEAN_FOLDS
    found, columns = [], []
    for column in categorical:
        codes = dense(matrix[:, [column]])[:, 0]
        levels = np.unique(codes[codes >= 0])
        if len(levels) <= MOST_LEVELS:
            continue
        size = int(levels[-1]) + 2
        places = LevelMeans(column, np.empty((size, 0))).places(matrix)
        sums = np.zeros((_MEAN_FOLDS, size, weighted.shape[1]))
        np.add.at(sums, (folds, places), weighted)
        sums[:, -1] = 0.0
        total = sums.sum(axis=0)
        others = (total - sums)[folds, places]
        found.append(LevelMeans(column, total[:, :-1] / (total[:, -1:] + _MEAN_PRIOR)))
        columns.append(others[:, :-1] / (others[:, -1:] + _MEAN_PRIOR))
    return tuple(found), _joined(matrix, columns)


def learn_features(
    sample: Rows,
    copies: Floats,
    columns: Indices,
    categorical: list[int],
    means: tuple[LevelMeans, ...],
) -> Features:
    """From some extended rows, each seen `copies` times. Only the Schema's `columns` are used."""
    added = [own.column for own in means for _ in range(own.table.shape[1])]
    origins = np.r_[np.arange(sample.shape[1] - len(added)), added].astype(np.intp)
    numbers = np.r_[np.setdiff1d(columns, categorical), len(origins) - len(added) : len(origins)]
    values = _columns(sample, numbers)
    medians, widths = np.reshape([_centre(column) for column in values.T], (-1, 2)).T
    u = _tamed(values, medians, widths)
    count = min(_RAMPS, _ALL_RAMPS // max(int(u.any(axis=0).sum()), 1))
    pieces = [(j, *piece) for j in range(len(numbers)) for piece in _pieces(u[:, j], count)]
    levels = [
        (column, level)
        for column in sorted({*categorical} & {*columns.tolist()} - {*added})
        for level in _levels(_columns(sample, np.array([column]))[:, 0], copies)
    ]
    gaps = columns[np.isnan(_columns(sample, columns)).any(axis=0)]
    if not (pieces or levels or len(gaps)):
        gaps = columns[:1]  # no column varies, and kernels need some feature
    sources, lows, highs, scales = np.reshape(pieces, (-1, 4)).T.copy()
    categories, codes = np.reshape(levels, (-1, 2)).T.astype(np.intp)
    sources = sources.astype(np.intp)
    features = Features(
        means,
        numbers,
        medians.copy(),
        widths.copy(),
        sources,
        lows,
        highs,
        categories.copy(),
        codes.astype(float),
        gaps,
        scales=np.r_[scales, np.ones(len(codes) + len(gaps))],
        shifts=np.zeros(len(sources) + len(codes) + len(gaps)),
        origins=origins[np.r_[numbers[sources], categories, gaps]],
    )
    features.shifts[:] = -features(sample[:1000]).mean(axis=0)
    return features


def _centre(column: Floats) -> tuple[float, float]:
    """The median, and about three standard deviations of the bulk."""
    known = column[~np.isnan(column)]
    if not len(known):
        return 0.0, 1.0
    low, median, high = np.quantile(known, [0.05, 0.5, 0.95])
    return median, (high - low) / 1.1 or np.abs(known - median).max() / 3 or 1.0


def _pieces(u: Floats, count: int) -> list[tuple[float, float, float]]:
    """(low, high, scale) for the number itself, and then for up to `count` ramps."""
    values, counts = np.unique(u, return_counts=True)
    if len(values) < 2:
        return []
    unit = max(u.std(), np.abs(u - u.mean()).max() / _REACH)
    pieces = [(values[0] - unit, values[-1] + unit, 1 / unit)]
    if count < 3:
        return pieces
    counts = np.minimum(counts, len(u) / count)  # a common value, such as 0, takes one knot only
    ranks = np.cumsum(counts) - counts / 2
    wanted = np.linspace(ranks[0], ranks[-1], count + 1)
    knots = values[np.unique(np.abs(ranks[:, None] - wanted).argmin(axis=0))]
    knots = knots[np.diff(knots, prepend=-np.inf) > 1e-4 * unit]  # within float32's reach
    ramps = [(low, high, 1 / (high - low)) for low, high in pairwise(knots)]
    return pieces + ramps * (len(ramps) > 1)


def _levels(codes: Floats, copies: Floats) -> Indices:
    """Those seen more than once. A lone row's indicator could not be told from its noise."""
    known = codes >= 0
    return np.flatnonzero(np.bincount(codes[known].astype(np.intp), copies[known]) > 1)


def _tamed(values: Floats, medians: Floats, widths: Floats) -> Floats:
    with np.errstate(over="ignore"):
        u = np.arcsinh(((values - medians) / widths).clip(-1e30, 1e30))
    u[np.isnan(u)] = 0.0
    return u


def _columns(rows: Rows, columns: Indices) -> Floats:
    return dense(rows[:, columns]) if sparse.issparse(rows) else rows.take(columns, axis=1)


def _joined(matrix: Rows, columns: list[Floats]) -> Rows:
    if not columns:
        return matrix
    if sparse.issparse(matrix):
        return sparse.hstack([matrix, *map(sparse.csr_matrix, columns)], format="csr")
    return np.hstack([matrix, *columns])
