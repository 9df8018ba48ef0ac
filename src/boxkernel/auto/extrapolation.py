"""Learning what is new to a Blend: its columns' ranges, their levels, and any clear trends."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from boxkernel.ensemble.blend import Blend
from boxkernel.ensemble.held_out import HeldOut
from boxkernel.ensemble.importance import encoded_importances
from boxkernel.ensemble.novelty import Novelty
from boxkernel.features.effects import codes_of
from boxkernel.features.scaling import fences
from boxkernel.gp.features import columns_of, squashed
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.table.schema import Schema

#: A column that seems idle may still matter where training has not been. Such columns share this.
_IDLE_SHARE = 0.02
#: The variance at one range beyond a column's range, over the variance that the column explains.
_GROWTH = 4.0
#: From about this many missing or single cells in a column, training has learnt what they mean.
_FAMILIAR = 3
#: A number with this share of the importance has a reach of one range.
_LEADING = 0.1
#: The most that an idle number adds, however far out it lies.
_IDLE_VARIANCE = 0.004
_MOST_TRENDS, _GRID, _PROBES = 6, 9, 16
_STRAIGHT = 0.06  # the most that a clear trend strays from its line, as a share of its rise


def learn_novelty(blend: Blend, rows: Rows, schema: Schema, importances: Floats) -> Novelty:
    """`importances` are the shares of the table's columns. The Novelty has no trends yet."""
    features = blend.features
    # A column's first feature shows whether its cell is missing, and how far out it lies.
    firsts = np.unique(schema.origins, return_index=True)[1]
    if sparse.issparse(rows):  # most columns of a wide matrix may be empty
        firsts = firsts[np.isin(firsts, [*features.origins, *schema.categorical])]
    categories_of = schema.categories
    shares = importances + _IDLE_SHARE / max(len(firsts), 1)
    numbers = np.intersect1d(features.numbers[features.sources], firsts)
    # A new code is a new level, however far its number lies from the others.
    coded = [k for k, name in enumerate(schema.names) if name in categories_of]
    numbers = numbers[~np.isin(schema.origins[numbers], coded)]
    numbers = np.array([j for j in numbers if not schema.features[j].role], dtype=np.intp)
    lows, highs = np.reshape([_range(_column(rows, j)) for j in numbers], (-1, 2)).T.copy()
    missing = np.array([np.isnan(_column(rows, j)).sum() for j in firsts])
    categories = np.array(schema.categorical, dtype=np.intp)
    owners, places = np.unique(schema.origins[categories], return_index=True)
    categories = categories[places[np.isin(owners, coded)]]
    of_distance = _GROWTH * shares[schema.origins[numbers]]
    levels = [_of_levels(rows, int(j), shares[schema.origins[j]]) for j in categories]
    return Novelty(
        numbers,
        lows,
        highs,
        of_distance=of_distance,
        trends=np.zeros((2, len(numbers))),
        watched=firsts,
        of_missing=shares[schema.origins[firsts]] * _unfamiliar(missing),
        categories=categories,
        starts=np.cumsum([0, *map(len, levels)]),
        of_levels=np.concatenate([[], *levels]),
        reaches=reaches_of(blend, numbers, of_distance),
    )


def reaches_of(blend: Blend, numbers: Indices, of_distance: Floats) -> Floats:
    """A number far beyond its range changes an answer only as far as it matters.

    Otherwise an idle date or order number would overrule every other column within months.
    """
    shares = encoded_importances(blend)[numbers]
    return np.maximum((shares / _LEADING) ** 2, np.sqrt(_IDLE_VARIANCE / of_distance))


def with_trends(
    blend: Blend, novelty: Novelty, held: HeldOut, predicted: Floats
) -> tuple[Blend, Novelty]:
    """Continue each leading column along its line, if the scores clearly follow one at that end.

    The features of such a column then stop at the end of its range, where the trend takes over.
    The `held` cases, with their `predicted` values, show the noise and each column's overall slope.
    """
    leading = np.argsort(-novelty.of_distance, kind="stable")[:_MOST_TRENDS]
    trends, features = np.zeros_like(novelty.trends), blend.features
    noise = np.sqrt(np.average((held.targets - predicted) ** 2, weights=held.weights))
    bounds = features.lows.copy(), features.highs.copy()
    for k in leading:
        column, ends = novelty.numbers[k], np.array([novelty.lows[k], novelty.highs[k]])
        if len(np.unique(_column(blend.rows[:1000], column))) < 4:
            continue
        trends[:, k] = _rises(
            _partial_dependence(blend, column, np.linspace(ends[0], ends[1], _GRID)), noise
        )
        # Columns that move together can have steep slopes that cancel. One must not go on alone.
        if np.abs(trends[:, k]).max() > min(
            2 * np.ptp(held.targets),
            4 * _overall_rise(_column(blend.rows, column)[held.rows], predicted, ends) + 2 * noise,
        ):
            trends[:, k] = 0.0
        (number,) = np.flatnonzero(features.numbers == column)
        edges = squashed(ends[:, None], features.medians[[number]], features.widths[[number]])[:, 0]
        for side in np.flatnonzero(trends[:, k]):
            bounds[side][np.searchsorted(features.sources, number)] = edges[side]
    stopped = replace(features, lows=bounds[0], highs=bounds[1])
    return replace(blend, features=stopped), replace(novelty, trends=trends)


def _overall_rise(values: Floats, predicted: Floats, ends: Floats) -> float:
    """How far the predictions' line moves over a column's range, with no other held still."""
    known = ~np.isnan(values)
    along = (values[known] - ends[0]) / (ends[1] - ends[0])
    along -= along.mean() if known.any() else 0.0
    return abs(along @ predicted[known]) / (along @ along or 1.0)


def _partial_dependence(blend: Blend, column: int, grid: Floats) -> Floats:
    probes = blend.rows[np.tile(np.arange(blend.rows.shape[0])[:_PROBES], len(grid))]
    probes = probes.tolil() if sparse.issparse(probes) else probes
    probes[:, [column]] = grid.repeat(probes.shape[0] // len(grid))[:, None]
    scores = blend.scores(probes.tocsr() if sparse.issparse(probes) else probes)
    return scores.reshape(len(grid), -1).mean(axis=1)


def _rises(curve: Floats, noise: float) -> Floats:
    """The rise over one range with which to go on at each end, or 0 without a clear line."""
    along, half = np.linspace(0, 1, len(curve)), len(curve) // 2
    rise, start = np.polyfit(along, curve, 1)
    if abs(rise) <= noise or np.std(curve - rise * along - start) > _STRAIGHT * abs(rise):
        return np.zeros(2)
    ends = np.array(
        [
            np.polyfit(along[part], curve[part], 1)[0]
            for part in (slice(half + 1), slice(half, None))
        ]
    )
    return np.where(ends / rise > 0.5, ends, 0.0)


def _of_levels(rows: Rows, column: int, share: float) -> Floats:
    codes = codes_of(rows, column)
    counts = np.r_[np.bincount(codes[codes >= 0]), 0]
    rare = np.sum(counts == 1) + np.sum(_column(rows, column) < 0)
    return share * _unfamiliar(rare) * (counts == 0)


def _unfamiliar(count: Indices) -> Floats:
    return np.where(count < 10 * _FAMILIAR, 1 / (1 + (count / _FAMILIAR) ** 2), 0.0)


def _column(rows: Rows, column: int) -> Floats:
    return columns_of(rows, np.array([column]))[:, 0]


def _range(values: Floats) -> tuple[float, float]:
    low, high = np.clip([np.nanmin(values), np.nanmax(values)], *fences(values))
    return low, high if high > low else low + 1.0
