"""The member made of boosted oblivious trees: its axes, its folds, and how many trees it gets.

A sequence of trees is grown without each fold, and all stop together when the held-out loss no
longer falls. The member is their mean. Folds of groups or times may be far smaller than the table,
so then one more sequence is grown on all the rows, and is the member.
"""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from boxkernel.ensemble.blend import Part
from boxkernel.ensemble.growing import Growth
from boxkernel.ensemble.member import Fitted, Task
from boxkernel.ensemble.trees import EDGES, Axes, Trees, edges_between
from boxkernel.fitting.folds import Fold
from boxkernel.gp.features import Features, columns_of
from boxkernel.likelihoods import Observations
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.cores import in_parallel

#: Under monotone columns the trees carry most of the model, so each sequence gets more rows.
_FOLDS, _MONOTONE_FOLDS = 4, 8
_ROUND, _MOST_TREES = 10, 500
_LEAST_GAIN = 2e-4  # of the loss
_FAMILIAR = 10.0  # rows, at which a level's mean target counts as much as the table's
_FEWEST_ROWS = 20
_MOST_AXES, _MOST_OUTPUTS = 300, 10


class BoostedTrees:
    """The member for sharp thresholds, which a radial kernel smooths over."""

    name = "boosted trees"

    def suits(self, task: Task) -> bool:
        rows, axes = len(task.distinct.index), len(_columns_used(task.basis.features))
        outputs, plan = task.likelihood.outputs, task.plan
        needed = rows * (16 * axes + 250 * outputs) + 2**20 * outputs
        is_small = 0 < axes <= _MOST_AXES and outputs <= _MOST_OUTPUTS
        # No other member lets a monotone column act together with the rest.
        is_wanted = rows in plan.with_trees or (bool(task.signs) and rows >= _FEWEST_ROWS)
        return is_wanted and is_small and needed < plan.budget.allowed // 2

    def prepared(self, task: Task) -> Self:
        return self

    def fit(self, task: Task) -> Fitted | None:
        if task.plan.clock.is_up:
            return None
        held, likelihood, everyone = task.held, task.likelihood, np.arange(task.count)
        data, rows = task.distinct.observations()[everyone], task.basis.rows[: task.count]
        axes = _axes(rows, task.basis.features, data)
        ranks, basis, unit = axes(rows), likelihood.basis, likelihood.unit(data.targets)
        targets, constant = data.targets / unit, likelihood.constant(data.mean / unit)
        start = np.linalg.pinv(basis.T) @ constant
        given = [(a[a < task.count], b[b < task.count]) for a, b in task.distinct.folds or ()]
        given = [fold for fold in given if len(fold[0]) and np.isin(held.rows, fold[1]).any()]
        even = _even_folds(everyone, _MONOTONE_FOLDS if task.signs else _FOLDS)
        folds: list[Fold] = [*given, (everyone, everyone[:0])] if given else even
        growths = [
            Growth(
                ranks.take(trained, axis=1),
                targets[trained],
                data.weights[trained],
                likelihood,
                start,
                ranks.take(tested, axis=1),
                np.random.default_rng([task.plan.seed, 2**17, k]),
                task.signs_of(axes.columns),
            )
            for k, (trained, tested) in enumerate(folds)
        ]
        weights = np.bincount(held.rows, held.weights, task.count) if given else data.weights

        def assessed() -> tuple[float, Floats]:
            free = np.tile(start, (task.count, 1))
            for (_, tested), growth in zip(folds, growths, strict=True):
                free[tested] = growth.scores
            scores = free @ basis
            return float(weights @ likelihood.loss(scores, targets)), scores

        count, scores, is_whole = _grow_together(growths, assessed, task.plan.clock)
        kept = growths[-1:] if given else growths
        grown = (tree for growth in kept for tree in growth.grown[:count])
        along, cuts, values = map(np.array, zip(*grown, strict=True))
        trees = Trees(axes, along, cuts, values, unit / len(kept) * basis, unit * constant)
        return Fitted(Part(self.name, trees), unit * scores[held.rows], task.count, is_whole)


def _columns_used(features: Features) -> Indices:
    """The columns of numbers and of small categories that vary."""
    return np.unique(np.r_[features.numbers[features.sources], features.categories])


def _grow_together(
    growths: list[Growth], assessed: Callable[[], tuple[float, Floats]], clock: Clock
) -> tuple[int, Floats, bool]:
    """The best number of trees, their held-out scores, and whether the time was enough."""
    least, count, best = math.inf, 0, np.empty(0)
    for size in range(_ROUND, _MOST_TREES + 1, _ROUND):
        in_parallel(lambda growth: growth.grow(_ROUND), growths)
        loss, scores = assessed()
        if loss < least * (1 - _LEAST_GAIN):
            least, count, best = loss, size, scores
        if size >= 1.15 * count + 2 * _ROUND or clock.is_up:
            break
    return count, best, not clock.is_up


def _even_folds(rows: Indices, count: int) -> list[Fold]:
    """The rows are already in random order."""
    return [(rows[rows % count != k], rows[k::count]) for k in range(count)]


def _axes(rows: Rows, features: Features, data: Observations) -> Axes:
    columns = _columns_used(features)
    edges = np.full((len(columns), EDGES + 1), np.inf)
    ranks = np.empty((len(columns), EDGES + 3), np.uint8)
    centred = data.targets - data.mean
    # Levels are put in order along the direction in which the targets vary most.
    leading = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    for j, cells in enumerate(columns_of(rows, columns).T):
        is_category = columns[j] in features.categories
        own = _around(cells) if is_category else edges_between(cells[~np.isnan(cells)])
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
    return np.r_[-0.5, np.unique(cells[cells >= 0])[:EDGES] + 0.5]
