"""Boosted trees that imitate how a model's columns act together, and their exact Shapley values.

They are a control variate. Walks need only measure what the trees leave of the model, so a poor
imitation costs walks, and biases nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import beta

from boxkernel.ensemble.growing import Growth
from boxkernel.ensemble.trees import Axes, Ranks, Trees, edges_between
from boxkernel.explanation.walks import Game
from boxkernel.likelihoods import Gaussian
from boxkernel.runtime.arrays import Floats, Indices, Rows

_MIXES, _TREES = 16_000, 160
_MOST_COLUMNS, _MOST_OUTPUTS = 300, 32


@dataclass(frozen=True, eq=False)
class Surrogate:
    """`table` is trees by leaves by cuts by outputs: what each cut adds to its column's effect."""

    trees: Trees
    table: Floats

    @classmethod
    def of(
        cls,
        game: Game,
        background: Floats,
        main_effects: Floats,
        columns: Indices,
        random: np.random.Generator,
    ) -> Self | None:
        """Trees on those `columns`, fitted to mixes of background rows. None if they cannot help.

        The `main_effects` are those of the background's cells, which the trees need not learn.
        """
        count, width = background.shape
        columns = columns[main_effects[:, columns].any(axis=(0, 2))]
        if len(columns) < 2 or width > _MOST_COLUMNS or game.outputs > _MOST_OUTPUTS:
            return None
        takes_first = random.random((_MIXES, width), np.float32) < random.random((_MIXES, 1))
        first, second = random.integers(count, size=(2, _MIXES, 1))
        sources = np.where(takes_first, first, second)
        scores = game(mixes := background[sources, np.arange(width)])
        rest = scores - sum(main_effects[rows, j] for j, rows in enumerate(sources.T))
        unit = np.sqrt(rest.var(axis=0).mean())
        if not unit > 1e-9 * np.abs(scores).max():  # the model is a sum over its columns
            return None
        targets = (rest - rest.mean(axis=0)) / unit
        trees = _boosted(_axes(background, columns), mixes, targets, unit, random)
        return cls(trees, unit * _shapley_table(trees, _leaves(trees, background)))

    def scores(self, rows: Rows) -> Floats:
        return self.trees.scores_at(self.trees.axes(rows))

    def effects(self, rows: Floats) -> Floats:
        """Rows by columns by outputs."""
        columns = self.trees.axes.columns[self.trees.along].ravel()
        owners = sparse.eye_array(rows.shape[1], format="csr")[columns].T
        found = self.table[np.arange(len(self.table))[:, None], _leaves(self.trees, rows)]
        by_column = owners @ found.swapaxes(1, 2).reshape(len(columns), -1)
        return by_column.reshape(rows.shape[1], len(rows), -1).swapaxes(0, 1)


def _axes(background: Floats, columns: Indices) -> Axes:
    found = [edges_between(cells[np.isfinite(cells)]) for cells in background[:, columns].T]
    edges = np.full((len(found), 1 + max(map(len, found))), np.inf)
    for row, own in zip(edges, found, strict=True):
        row[: len(own)] = own
    ranks = np.arange(edges.shape[1] + 2, dtype=np.uint8)
    return Axes(columns, edges, np.tile(ranks, (len(edges), 1)))


def _boosted(
    axes: Axes, rows: Floats, targets: Floats, unit: float, random: np.random.Generator
) -> Trees:
    ranks, zeros, free = axes(rows), np.zeros(targets.shape[1]), np.zeros(len(axes.columns))
    weights, others = np.ones(len(targets)), ranks[:, :1].copy()
    growth = Growth(ranks, targets, weights, Gaussian(), zeros, others, random, free)
    growth.grow(_TREES)
    along, cuts, values = map(np.array, zip(*growth.grown, strict=True))
    return Trees(axes, along, cuts, values, unit * np.eye(len(zeros)), zeros)


def _leaves(trees: Trees, rows: Floats) -> Ranks:
    """Trees by rows."""
    above = trees.axes(rows)[trees.along] > trees.cuts[..., None]
    return np.packbits(above, axis=1, bitorder="little")[:, 0]


def _shapley_table(trees: Trees, leaves: Ranks) -> Floats:
    """`leaves` are the background's. A coalition is the set of cuts that the row itself decides."""
    count, depth = trees.along.shape
    shape = (count, *[2] * depth, -1)
    shares = np.array([np.bincount(own, minlength=2**depth) for own in leaves]) / leaves.shape[1]
    shares, values = shares.reshape(shape), trees.values.reshape(shape)
    worth = np.empty((count, 2**depth, *values.shape[1:]))
    for coalition in range(2**depth):
        own = tuple(depth - k for k in range(depth) if coalition >> k & 1)
        others = tuple(set(range(1, depth + 1)) - set(own))
        worth[:, coalition] = (values * shares.sum(own, keepdims=True)).sum(others, keepdims=True)
    by_cut = _shapley_weights(trees.along) @ worth.reshape(count, 2**depth, -1)
    return by_cut.reshape(count, depth, 2**depth, -1).swapaxes(1, 2).copy()


def _shapley_weights(along: Indices) -> Floats:
    """Trees by cuts by coalitions. The cuts on one column act as one player, and share its pay."""
    depth = along.shape[1]
    inside = np.arange(2**depth) >> np.arange(depth)[:, None] & 1
    together = along[:, :, None] == along[:, None]
    shares = 1 / together.sum(axis=2)[..., None]
    is_split = (together[..., None] & (inside[:, None] != inside)).any(axis=(1, 2))[:, None]
    players, members = shares.sum(axis=1, keepdims=True), (shares * inside).sum(1, keepdims=True)
    others = np.rint(members - inside).clip(0, players - 1)
    return ~is_split * shares * (2 * inside - 1) * beta(others + 1, np.rint(players) - others)
