"""Growing Grids, one after another, each on the gradient that the earlier ones leave.

With G and H the sums of the loss's gradient and curvature in a box, a Newton step lowers the loss by
G^2 / (H + ridge). Each cut is the one that makes the sum of that over all boxes largest, on a
sample of the rows and the axes. A grid's values are a small share of its Newton step. This is
gradient boosting (Friedman 2001), with the oblivious partitions of Prokhorenkova and others (2018).
"""

from dataclasses import dataclass, field

import numpy as np

from boxkernel.gp.grids import Ranks, add_values, mark
from boxkernel.gp.likelihood import Observations
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.compiler import compiled, inlined

DEPTHS, RATE, RIDGE, ROWS, AXES, NOISE = (6,), 0.08, 5.0, 0.6, 0.5, 1.0


@dataclass
class Growth:
    """One sequence of grids. It is fitted to the rows of `ranks`, and scores those of `others`."""

    ranks: Ranks
    targets: Floats
    weights: Floats
    start: Floats
    is_softmax: bool
    others: Ranks
    random: np.random.Generator
    grown: list = field(default_factory=list)

    def __post_init__(self) -> None:
        self.own = np.tile(self.start, (len(self.weights), 1))
        self.scores = np.tile(self.start, (self.others.shape[1], 1))
        self.sizes = self.ranks.max(axis=1).astype(np.intp) + 1

    def grow(self, count: int) -> None:
        for _ in range(count):
            depth = DEPTHS[len(self.grown) % len(DEPTHS)]
            slopes = _slopes(self.own, self.targets, self.weights, self.is_softmax)
            rows = np.flatnonzero(self.random.random(len(slopes), np.float32) < ROWS)
            width = len(self.ranks)
            axes = self.random.random((depth, width)).argsort(axis=1)[:, : max(int(np.ceil(AXES * width)), min(width, 2))]
            luck = NOISE * self.random.normal(size=axes.shape)
            along, cuts = _cuts(self.ranks, self.sizes, slopes, rows, np.ascontiguousarray(axes), luck, RIDGE)
            values = _values(self.ranks, slopes, along, cuts, RIDGE, RATE, self.own)
            add_values(self.scores, self.others, along[None], cuts[None], values[None])
            self.grown.append((along, cuts, values))


@compiled
def _slopes(scores: Floats, targets: Floats, weights: Floats, is_softmax: bool) -> Floats:
    """For each row, minus the gradient in each output, and then a curvature that they share."""
    outputs = scores.shape[1]
    out = np.empty((len(scores), outputs + 1), np.float32)
    for i in range(len(scores)):
        if not is_softmax:
            out[i, 0], out[i, 1] = weights[i] * (targets[i, 0] - scores[i, 0]), weights[i]
        elif outputs == 1:
            p = 1 / (1 + np.exp(np.float32(-2 * scores[i, 0])))
            out[i, 0], out[i, 1] = 2 * weights[i] * (targets[i, 0] - p), 4 * weights[i] * p * (1 - p)
        else:
            top, total, sharpest = scores[i].max(), 0.0, 0.0
            for c in range(outputs):
                out[i, c] = np.exp(np.float32(scores[i, c] - top))
                total += out[i, c]
            for c in range(outputs):
                p = out[i, c] / total
                out[i, c], sharpest = weights[i] * (targets[i, c] - p), max(sharpest, p * (1 - p))
            out[i, outputs] = 1.5 * weights[i] * sharpest
    return out


@compiled
def _cuts(ranks, sizes, slopes, rows, axes, luck, ridge):
    depth, width = len(axes), slopes.shape[1]
    along, cuts = np.zeros(depth, np.intp), np.zeros(depth, np.uint8)
    sample, boxes = slopes[rows], np.zeros(len(rows), np.uint8)
    room = np.empty(sizes.max() * width << depth - 1, np.float32)
    unit = np.square(sample[:, :-1]).sum() / (sample[:, -1].sum() + ridge) / np.sqrt(width - 1)
    for k in range(depth):
        best = -np.inf
        for a in range(axes.shape[1]):
            j = axes[k, a]
            sums = room[: sizes[j] * width << k]
            _sum_by_rank(sums, ranks[j], rows, boxes, sample, k)
            gain, cut = _best_cut(sums.reshape(sizes[j], width, 1 << k), np.float32(ridge))
            gain += unit * np.sqrt(2.0 * (1 << k)) * luck[k, a]
            if gain > best:
                best, along[k], cuts[k] = gain, j, cut
        mark(boxes, ranks[along[k]][rows], cuts[k], k)
    return along, cuts


@inlined
def _sum_by_rank(sums, ranks, rows, boxes, sample, level):
    sums[:] = 0
    width, count = np.uintp(sample.shape[1]), np.uintp(1 << level)
    if width == 2:
        for i in range(len(rows)):
            at = np.uintp(ranks[np.uintp(rows[i])]) * (count + count) + np.uintp(boxes[i])
            sums[at] += sample[i, 0]
            sums[at + count] += sample[i, 1]
        return
    for i in range(len(rows)):
        at = np.uintp(ranks[np.uintp(rows[i])]) * width * count + np.uintp(boxes[i])
        for c in range(width):
            sums[at + np.uintp(c) * count] += sample[i, c]


@inlined
def _best_cut(sums, ridge):
    size, width, count = sums.shape
    flat = sums.reshape(size, width * count)
    for r in range(1, size):
        low, high = flat[r - 1], flat[r]
        for b in range(width * count):
            high[b] += low[b]
    best, cut, total = -np.inf, 0, sums[size - 1]
    for r in range(size - 1):
        gain, below = np.float32(0), sums[r]
        for c in range(width - 1):
            for b in range(count):
                g, h = below[c, b], below[width - 1, b]
                rest = total[c, b] - g
                gain += g * g / (h + ridge) + rest * rest / (abs(total[width - 1, b] - h) + ridge)
        if gain > best:
            best, cut = gain, r
    return best, cut


@compiled
def _values(ranks, slopes, along, cuts, ridge, rate, scores):
    boxes, width = np.zeros(len(slopes), np.uint8), slopes.shape[1]
    for k in range(len(along)):
        mark(boxes, ranks[along[k]], cuts[k], k)
    sums = np.zeros((1 << len(along), width))
    for i in range(len(boxes)):
        for c in range(width):
            sums[boxes[i], c] += slopes[i, c]
    values = np.empty((len(sums), width - 1), np.float32)
    for b in range(len(sums)):
        for c in range(width - 1):
            values[b, c] = rate * sums[b, c] / (sums[b, -1] + ridge)
    for i in range(len(boxes)):
        for c in range(width - 1):
            scores[i, c] += values[boxes[i], c]
    return values
