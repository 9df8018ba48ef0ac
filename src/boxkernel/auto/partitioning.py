"""The member made of Grids: its axes, its folds, and how many grids it gets.

A sequence of grids is grown without each fold, and all stop together when the held-out loss no
longer falls. The member is their mean. Folds of groups or times may be far smaller than the table,
so then one more sequence is grown on all the rows, and is the member.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from boxkernel.auto.distinct import DistinctRows
from boxkernel.auto.held_out import HeldOut
from boxkernel.fitting.folds import Fold
from boxkernel.gp.features import Features, columns_of
from boxkernel.gp.grids import Axes, Grids
from boxkernel.gp.growing import Growth
from boxkernel.gp.likelihood import Observations
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.cores import in_parallel

_FOLDS = 4
_EDGES = 128  # on an axis
_ROUND, _MOST_GRIDS = 10, 500
_LEAST_GAIN = 2e-4  # of the loss
_FAMILIAR = 10.0  # rows, at which a level's mean target counts as much as the table's


class Grown(NamedTuple):
    grids: Grids
    #: The held cases by outputs.
    held_out: Floats
    is_cut_short: bool


def axes_used(features: Features) -> Indices:
    """The columns of numbers and of small categories that vary."""
    return np.unique(np.r_[features.numbers[features.sources], features.categories])


def grow_grids(
    rows: Rows,
    features: Features,
    distinct: DistinctRows,
    held: HeldOut,
    seed: int,
    deadline: float,
) -> Grown:
    """For all the distinct rows, encoded."""
    data, everyone = distinct.observations(), np.arange(rows.shape[0])
    axes = _axes(rows, features, data)
    ranks, (targets, start, unit) = axes(rows), _standardised(data, distinct.classes)
    given = [fold for fold in distinct.folds or () if np.isin(held.rows, fold[1]).any()]
    folds: list[Fold] = [*given, (everyone, everyone[:0])] if given else _even_folds(everyone)
    growths = [
        Growth(
            ranks.take(trained, axis=1),
            targets[trained],
            data.weights[trained],
            distinct.classes > 0,
            start,
            ranks.take(tested, axis=1),
            np.random.default_rng([seed, 2**17, k]),
        )
        for k, (trained, tested) in enumerate(folds)
    ]
    weights = np.bincount(held.rows, held.weights, len(everyone)) if given else data.weights

    def assessed() -> tuple[float, Floats]:
        scores = np.tile(start, (len(everyone), 1))
        for (_, tested), growth in zip(folds, growths, strict=True):
            scores[tested] = growth.scores
        return float(weights @ _losses(scores, targets, distinct.classes)), scores

    count, best, is_cut_short = _grow_together(growths, assessed, deadline)
    kept = growths[-1:] if given else growths
    along, cuts, values = map(
        np.array, zip(*(g for k in kept for g in k.grown[:count]), strict=True)
    )
    grids = Grids(axes, along, cuts, values, unit / len(kept), data.mean)
    signs = grids.factors / grids.factor
    grids = replace(grids, offsets=signs * start if distinct.classes else data.mean)
    return Grown(grids, unit * signs * (best[held.rows] - start) + grids.offsets, is_cut_short)


def _grow_together(
    growths: list[Growth], assessed: Callable[[], tuple[float, Floats]], deadline: float
) -> tuple[int, Floats, bool]:
    """The best number of grids, their held-out scores, and whether time ran out first."""
    least, count, best = math.inf, 0, np.empty(0)
    for size in range(_ROUND, _MOST_GRIDS + 1, _ROUND):
        in_parallel(lambda growth: growth.grow(_ROUND), growths)
        loss, scores = assessed()
        if loss < least * (1 - _LEAST_GAIN):
            least, count, best = loss, size, scores
        is_cut_short = time.monotonic() > deadline
        if size >= 1.15 * count + 2 * _ROUND or is_cut_short:
            break
    return count, best, is_cut_short


def _even_folds(rows: Indices) -> list[Fold]:
    """The rows are already in random order."""
    return [(rows[rows % _FOLDS != k], rows[k::_FOLDS]) for k in range(_FOLDS)]


def _standardised(data: Observations, classes: int) -> tuple[Floats, Floats, float]:
    """The targets that grids are grown on, the scores that they start from, and their unit."""
    if not classes:
        unit = float(np.std(data.targets)) or 1.0
        return (data.targets - data.mean) / unit, np.zeros(1), unit
    logs = np.log(data.mean + 1e-6)
    outputs = slice(1 if classes == 2 else 0, None)
    return np.ascontiguousarray(data.targets[:, outputs]), (logs - logs.mean())[outputs], 1.0


def _losses(scores: Floats, targets: Floats, classes: int) -> Floats:
    if not classes:
        return (scores - targets)[:, 0] ** 2
    if classes == 2:
        return (np.logaddexp(0, 2 * scores) - 2 * scores * targets)[:, 0]
    return -(targets * log_softmax(scores, axis=1)).sum(axis=1)


def _axes(rows: Rows, features: Features, data: Observations) -> Axes:
    columns = axes_used(features)
    edges = np.full((len(columns), _EDGES + 1), np.inf)
    ranks = np.empty((len(columns), _EDGES + 3), np.uint8)
    centred = data.targets - data.mean
    # Levels are put in order along the direction in which the targets vary most.
    leading = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    for j, cells in enumerate(columns_of(rows, columns).T):
        is_category = columns[j] in features.categories
        own = _around(cells) if is_category else _between(cells[~np.isnan(cells)])
        edges[j, : len(own)] = own
        places = np.where(np.isnan(cells), 0, 1 + np.searchsorted(own, cells))
        totals = np.bincount(places, data.weights, ranks.shape[1])
        if is_category:
            means = np.bincount(places, data.weights * leading, len(totals)) / (totals + _FAMILIAR)
            ranks[j] = np.unique(means, return_inverse=True)[1]
        else:
            ranks[j] = np.arange(len(totals))
            if not totals[0]:  # a missing number then counts as a typical one, as in the features
                ranks[j, 0] = np.median(places)
    return Axes(columns, edges, ranks)


def _around(cells: Floats) -> Floats:
    """Edges that set each level apart, and the unseen ones, whose code is below 0."""
    return np.r_[-0.5, np.unique(cells[cells >= 0])[:_EDGES] + 0.5]


def _between(values: Floats) -> Floats:
    """Edges between neighbouring values: at quantiles of the rows, and of the distinct values."""
    distinct = np.unique(values)
    # Values that differ only by rounding, as two sines may, are not set apart.
    lower = np.flatnonzero(np.diff(distinct) > 1e-12 * np.median(np.abs(np.r_[distinct, 0])))
    if len(lower) > _EDGES:
        shares = np.linspace(0, 1, 3 * _EDGES // 4)
        of_rows = np.searchsorted(distinct, np.quantile(values, shares, method="lower"))
        lower = np.intersect1d(lower, np.r_[of_rows, lower[:: 1 + 4 * len(lower) // _EDGES]])
    # Not quite half way, where a new cell may well lie and rounding would decide its side.
    return 0.5001 * distinct[lower] + 0.4999 * distinct[lower + 1]
