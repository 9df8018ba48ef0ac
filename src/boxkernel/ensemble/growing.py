"""Growing oblivious trees, one after another, each on the gradient that the earlier ones leave.

With G and H the sums of the loss's gradient and curvature in a leaf, a Newton step there gains
G^2 / (H + ridge). Each cut is the one that makes the sum of that over all leaves largest, on a
sample of the rows and the axes. A tree's values are a small share of its Newton step. This is
gradient boosting (Friedman 2001), with the oblivious trees of Prokhorenkova and others (2018).
"""

from dataclasses import dataclass, field

import numpy as np

from boxkernel.ensemble.isotonic import put_in_order
from boxkernel.ensemble.trees import Ranks, Singles, add_values, mark
from boxkernel.likelihoods import Likelihood
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.compiler import compiled, inlined
from boxkernel.runtime.cores import checkpoint

_DEPTH = 6
_RIDGE = 5.0  # in rows, for numbers of variance 1
_SHARE_OF_ROWS, _SHARE_OF_AXES = 0.6, 0.5
_MOST_ROWS = 12_000  # on which a cut is chosen
_RATE = 0.125  # the share of a Newton step


@dataclass
class Growth:
    """One sequence of trees. It is fitted to the rows of `ranks`, and scores those of `others`."""

    ranks: Ranks
    targets: Floats
    weights: Floats
    likelihood: Likelihood
    #: The free scores before the first tree.
    start: Floats
    others: Ranks
    random: np.random.Generator
    #: For each axis, the direction in which the one free score must be monotone, or 0.
    signs: Floats
    #: The axes, cuts and values of each tree so far.
    grown: list[tuple[Indices, Ranks, Singles]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._fitted = np.tile(self.start, (self.ranks.shape[1], 1))
        self.scores = np.tile(self.start, (self.others.shape[1], 1))
        self._sizes = self.ranks.max(axis=1).astype(np.intp) + 1

    def grow(self, count: int) -> None:
        """Add that many trees."""
        width = len(self.ranks)
        # A monotone tree cannot be undone by a later one, so each of its cuts must be the best.
        tried = width if self.signs.any() else max(round(_SHARE_OF_AXES * width), min(width, 2))
        share = min(_SHARE_OF_ROWS, _MOST_ROWS / self.ranks.shape[1])
        for _ in range(count):
            checkpoint()
            descent, curvature, _ = self.likelihood.slopes(self._fitted, self.targets)
            slopes = _weighted(descent, curvature, self.weights)
            rows = np.flatnonzero(self.random.random(len(slopes), np.float32) < share)
            axes = self.random.random((_DEPTH, width)).argsort(axis=1)[:, :tried].copy()
            along, cuts = _best_cuts(self.ranks, self._sizes, self.signs, slopes, rows, axes)
            # The lowest rank is for a missing cell, which has no place in the order.
            signs = self.signs[along] * (cuts > 0)
            values = _step(self._fitted, self.ranks, slopes, along, cuts, signs)
            add_values(self.scores, self.others, along[None], cuts[None], values[None])
            self.grown.append((along, cuts, values))


@compiled
def _weighted(descent: Floats, curvature: Floats, weights: Floats) -> Floats:
    """For each row, minus the gradient in each free score, and then their curvature."""
    out = np.empty((len(weights), descent.shape[1] + 1), np.float32)
    for i in range(len(out)):
        for c in range(descent.shape[1]):
            out[i, c] = weights[i] * descent[i, c]
        out[i, -1] = weights[i] * curvature[i]
    return out


@compiled
def _best_cuts(
    ranks: Ranks, sizes: Indices, signs: Floats, slopes: Floats, rows: Indices, axes: Indices
) -> tuple[Indices, Ranks]:
    """A tree's axes and cuts, judged on those `rows`. Cut k is along one of `axes[k]`."""
    along, cuts = np.zeros(len(axes), np.intp), np.zeros(len(axes), np.uint8)
    sample, leaves = (
        np.empty((len(rows), slopes.shape[1]), np.float32),
        np.zeros(len(rows), np.uint8),
    )
    chosen = np.empty((1, len(rows)), np.uint8)
    for i in range(len(rows)):
        for c in range(slopes.shape[1]):
            sample[i, c] = slopes[rows[i], c]
    for k in range(len(axes)):
        best = -1.0
        for j in axes[k]:
            sums = np.zeros((sizes[j], slopes.shape[1], 1 << k), np.float32)
            _sum_by_rank(sums, ranks[j], rows, leaves, sample)
            gain, cut = _best_cut(sums, signs[j])
            if gain > best:
                best, along[k], cuts[k] = gain, j, cut
        for i in range(len(rows)):
            chosen[0, i] = ranks[along[k], rows[i]]
        mark(leaves, chosen, 0, 0, cuts[k], k)
    return along, cuts


@inlined
def _sum_by_rank(sums: Floats, ranks: Ranks, rows: Indices, leaves: Ranks, sample: Floats) -> None:
    """`sums` is ranks by slopes by leaves. Unsigned indices spare the check for a negative one."""
    if sample.shape[1] == 2:  # the usual case, which is twice as fast without the inner loop
        for i in range(len(rows)):
            rank, leaf = ranks[np.uintp(rows[i])], leaves[i]
            sums[rank, 0, leaf] += sample[i, 0]
            sums[rank, 1, leaf] += sample[i, 1]
        return
    for i in range(len(rows)):
        for c in range(sample.shape[1]):
            sums[ranks[np.uintp(rows[i])], c, leaves[i]] += sample[i, c]


@inlined
def _best_cut(sums: Floats, sign: float) -> tuple[float, int]:
    """The largest gain along one axis, and its cut. The sums become cumulative."""
    size, width, count = sums.shape
    for r in range(1, size):
        for c in range(width):
            for b in range(count):
                sums[r, c, b] += sums[r - 1, c, b]
    best, cut, ridge = -1.0, 0, np.float32(_RIDGE)
    for r in range(size - 1):
        gain = np.float32(0)
        for c in range(width - 1):
            for b in range(count):
                g, h = sums[r, c, b], sums[r, width - 1, b]
                other_g, other_h = sums[size - 1, c, b] - g, sums[size - 1, width - 1, b] - h
                gain += g * g / (h + ridge) + other_g * other_g / (other_h + ridge)
        if sign and r:
            gain -= _forgone(sums, r, sign)
        if gain > best:
            best, cut = np.float64(gain), r
    return best, cut


@inlined
def _forgone(sums: Floats, cut: int, sign: float) -> float:
    """The gain in the leaves whose two halves are in the wrong order, and so must stay equal."""
    lost, ridge, direction = np.float32(0), np.float32(_RIDGE), np.float32(sign)
    for b in range(sums.shape[2]):
        g, h = sums[cut, 0, b], sums[cut, 1, b]
        other_g, other_h = sums[-1, 0, b] - g, sums[-1, 1, b] - h + ridge
        h += ridge
        fall = max(direction * (g * other_h - other_g * h), np.float32(0))
        lost += fall / (h * other_h) * fall / (h + other_h)
    return lost  # type: ignore[return-value]


@compiled
def _step(
    scores: Floats, ranks: Ranks, slopes: Floats, along: Indices, cuts: Ranks, signs: Floats
) -> Singles:
    """The value of each leaf, from all the rows. It is also added to their `scores`."""
    leaves, outputs = np.zeros(len(slopes), np.uint8), scores.shape[1]
    for k in range(len(along)):
        mark(leaves, ranks, along[k], 0, cuts[k], k)
    sums = np.zeros((1 << len(along), outputs + 1))
    for i in range(len(leaves)):
        for c in range(outputs + 1):
            sums[leaves[i], c] += slopes[i, c]
    values = np.empty((len(sums), outputs), np.float32)
    for b in range(len(sums)):
        for c in range(outputs):
            values[b, c] = _RATE * sums[b, c] / (sums[b, outputs] + _RIDGE)
    if signs.any():
        put_in_order(values[:, 0], sums[:, outputs] + _RIDGE, signs)
    for i in range(len(leaves)):
        for c in range(outputs):
            scores[i, c] += values[leaves[i], c]
    return values
