"""Groups of rows that share one coefficient, for the box machine at low rank.

Where labels are noisy and the features are few, a large share of the rows rest on the far side of
the box, so no small set of rows holds the optimum. But neighbours mostly rest on the same side. The
rows of a group, all of one label, are therefore given the same x. The group then acts as one row,
which is their mean and has their total weight.

After a solve, each group is split into its rows with g > 0 and the others. The objective can only
fall, and when no group needs a split the point is optimal for all rows (Park and Klabjan 2016).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from boxkernel.gram.blocks import Blocks
from boxkernel.gram.low_rank import STRIP, Factor, LowRankGram
from boxkernel.runtime.arrays import Floats, Indices, spans
from boxkernel.runtime.compiler import compiled
from boxkernel.solvers.barrier.interior_point import Iterate, Reduced, Start, follow_path

#: The groups that have least to gain are left whole, up to this share of the gain of all splits.
_NEGLECTED = 0.02
#: With room for fewer groups than this many times the rank, they are not worth starting.
_FEWEST = 6


class Halves(NamedTuple):
    """Group k has the halves 2k, where g <= 0, and 2k + 1. `of_rows` stays with the blocks."""

    of_rows: Blocks
    #: Groups by halves: sum(w), and sum(w |g|).
    weights: Floats
    sizes: Floats

    @property
    def hinge(self) -> float:
        """sum(w max(g, 0)) over all rows."""
        return float(self.sizes[:, 1].sum())


@dataclass(frozen=True)
class Groups:
    """One machine's groups."""

    gram: LowRankGram
    problem: Reduced
    #: The group of each row.
    of_rows: Blocks
    #: For each group: its label of -1 or +1, its weight, and the weighted sum of its rows of L.
    labels: Floats
    weights: Floats
    sums: Floats
    #: The last optimum, with an x for each group.
    start: Start | None = None

    @classmethod
    def of(cls, gram: LowRankGram, problem: Reduced) -> "Groups":
        """The first groups: the rows of one label that stand out most in the same column of L."""
        scales = 1 / np.sqrt(gram.moments.normal.diagonal() + 1e-300)
        of_rows, totals = gram.factors.map_reduce(_first_groups, gram.weights, problem, scales)
        return cls(gram, problem, of_rows, np.tile([-1.0, 1.0], len(scales)), *totals)

    def path(self) -> Iterator[Iterate]:
        """The way to the optimum among the points at which each group shares one x."""
        used = np.flatnonzero(self.weights)
        means = self.sums[used] / self.weights[used, None]
        labelled = replace(self.problem, encode=np.atleast_2d, machine=0)
        blocks = self.gram.in_blocks(means, self.labels[used], self.weights[used])
        start = self.start and self.start._replace(x=self.start.x[used])
        return follow_path(labelled, *blocks, start)

    def halves(self, y: Floats) -> Halves:
        """Price all rows at y."""
        prices = self.problem.lift @ y / self.problem.margin
        of_rows, totals = self.gram.factors.map_reduce(
            _halves, self.gram.weights, self.of_rows, self.labels, prices
        )
        return Halves(of_rows, *(total.reshape(-1, 2) for total in totals))

    def split(self, halves: Halves, point: Iterate) -> "Groups":
        """The lighter half of a group becomes a new group, so only its rows of L are needed.

        Both halves start from the group's x at that `point` of its path.
        """
        gains, count = halves.sizes.min(axis=1), len(self.labels)
        order = np.argsort(gains, kind="stable")
        parents = np.sort(order[np.cumsum(gains[order]) > _NEGLECTED * gains.sum()])
        sides = halves.weights[parents].argmin(axis=1)
        owners = np.arange(count).repeat(2)
        owners[2 * parents + sides] = count + np.arange(len(parents))
        of_rows, pieces = self.gram.factors.map_reduce(
            _moved, self.gram.weights, halves.of_rows, owners, combine=list.__add__
        )
        sums = np.pad(self.sums, ((0, len(parents)), (0, 0)))
        for groups, added in pieces:
            sums[groups] += added
        sums[parents] -= sums[count:]
        weights = np.bincount(owners, halves.weights.ravel()).astype(float)
        labels = np.r_[self.labels, self.labels[parents]]
        x = np.zeros(count)
        x[self.weights > 0] = point.x
        # With a gap of 0, the next path would start on a bound, where it cannot take a step.
        gap = self.problem.at_least_rounding(point.objective - point.floor + gains.sum())
        start = Start(np.r_[x, x[parents]], point.y, min(gap / (2 * weights.sum()), 1.0))
        return Groups(self.gram, self.problem, of_rows, labels, weights, sums, start)


def most_groups(gram: LowRankGram) -> int:
    """How many groups are still quicker than all rows, and fit in memory. It may be none."""
    rank = len(gram.basis.signs)
    # Each block may add to each group, and the path needs a few copies of their rows.
    most = min(gram.size // 2, gram.room // (8 * rank * (len(gram.factors.items) + 6)))
    return most if most >= _FEWEST * rank else 0


def _first_groups(
    factor: Factor, weights: Floats, problem: Reduced, scales: Floats
) -> tuple[Indices, tuple]:
    groups = (problem.encode(factor.block.targets)[problem.machine] > 0).astype(np.intp)
    sums = np.zeros((2 * len(scales), len(scales)))
    for strip, rows in factor.strips():
        groups[strip] += 2 * (rows * scales).argmax(axis=1)
        _add_rows(sums, groups[strip], weights[strip], rows)
    return groups, (np.bincount(groups, weights, len(sums)), sums)


def _halves(
    factor: Factor, weights: Floats, groups: Indices, labels: Floats, prices: Floats
) -> tuple[Indices, tuple]:
    g = labels[groups] * factor.scores(prices)
    halves, count = 2 * groups + (g > 0), 2 * len(labels)
    return halves, (
        np.bincount(halves, weights, count),
        np.bincount(halves, weights * abs(g), count),
    )


def _moved(
    factor: Factor, weights: Floats, halves: Indices, owners: Indices
) -> tuple[Indices, list[tuple[Indices, Floats]]]:
    """Each row's group; and the new groups that this block adds to, with what it adds."""
    groups = owners[halves]
    moved = np.flatnonzero(groups != halves // 2)
    found, places = np.unique(groups[moved], return_inverse=True)
    sums = np.zeros((len(found), len(factor.basis.signs)))
    for part in spans(len(moved), STRIP):
        _add_rows(sums, places[part], weights[moved[part]], factor.take(moved[part]))
    return groups, [(found, sums)]


@compiled
def _add_rows(sums: Floats, groups: Indices, weights: Floats, rows: Floats) -> None:
    for j in range(len(groups)):
        total, row, weight = sums[groups[j]], rows[j], weights[j]
        for k in range(len(row)):
            total[k] += weight * row[k]
