"""What a Blend does with cells of a kind that training never saw.

Its features stop changing a little way past the training range, and a missing or unseen cell counts
as a typical one. So the Blend cannot tell by itself how strange such a row is. Novelty measures
that. A regression goes on along any clear trend, and a classifier falls back on the class shares.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from boxkernel.ensemble.blend import Blend
from boxkernel.gp.features import columns_of
from boxkernel.model.scorer import Scorer, Terms
from boxkernel.runtime.arrays import Floats, Indices, Mask, Rows, spans
from boxkernel.runtime.compiler import compiled

#: A trend goes on for this many times its column's range. A cell further out is more likely a slip.
FARTHEST = 10.0
_STRIP = 2**22  # cells


@dataclass(frozen=True, eq=False)
class Novelty:
    """Variances are shares of the variance of the scores."""

    #: The columns of numbers, with their ranges in training.
    numbers: Indices
    lows: Floats
    highs: Floats
    #: The variance that each adds at one whole range beyond its range.
    of_distance: Floats
    #: The change in a regression's score at that distance: below the range, and above it.
    trends: Floats
    #: The columns whose missing cells training had few or none of, and the variance of each.
    watched: Indices
    of_missing: Floats
    #: The columns of categories. The variances of the levels of number j are
    #: of_levels[starts[j] : starts[j + 1]], and the last of those is for a new level.
    categories: Indices
    starts: Indices
    of_levels: Floats
    #: The distance past which each number adds no more variance. It is short for an idle one.
    reaches: Floats

    def distances(self, rows: Rows) -> Floats:
        """How far each number lies below or above its range, in ranges."""
        values = columns_of(rows, self.numbers)
        with np.errstate(over="ignore"):
            beyond = (values - values.clip(self.lows, self.highs)) / (self.highs - self.lows)
        return np.where(np.isnan(beyond), 0.0, beyond).clip(-1e6, 1e6)

    def trend(self, rows: Rows) -> Floats:
        distances = self.distances(rows).clip(-FARTHEST, FARTHEST)
        return np.minimum(distances, 0) @ self.trends[0] + np.maximum(distances, 0) @ self.trends[1]

    def variance(self, rows: Rows) -> Floats:
        total = np.isnan(columns_of(rows, self.watched)) @ self.of_missing
        beyond = np.flatnonzero(_is_beyond(columns_of(rows, self.numbers), self.lows, self.highs))
        if len(beyond):
            distances = np.minimum(np.abs(self.distances(rows[beyond])), self.reaches)
            total[beyond] += distances**2 @ self.of_distance
        _add_levels(total, columns_of(rows, self.categories), self.starts, self.of_levels)
        return total

    def ignoring(self, columns: Collection[int]) -> "Novelty":
        """The same, but these numbers add no variance beyond their range."""
        if not columns:
            return self
        return replace(self, reaches=np.where(np.isin(self.numbers, [*columns]), 0, self.reaches))

    def check(self) -> None:
        """Compiled code trusts that each category has an entry for a new level."""
        ends = [0, len(self.of_levels)]
        agree = len(self.starts) == len(self.categories) + 1 and [*self.starts[[0, -1]]] == ends
        if not (agree and (np.diff(self.starts) > 0).all()):
            raise ValueError("the sizes of its categories do not agree")

    def strips(self, count: int) -> list[slice]:
        return spans(count, 1 + _STRIP // (1 + len(self.numbers) + len(self.watched)))


@compiled
def _is_beyond(values: Floats, lows: Floats, highs: Floats) -> Mask:
    found = np.zeros(len(values), np.bool_)
    for i in range(len(values)):
        for j in range(min(values.shape[1], len(lows), len(highs))):
            found[i] |= (values[i, j] < lows[j]) | (values[i, j] > highs[j])
    return found


@compiled
def _add_levels(total: Floats, codes: Floats, starts: Indices, variances: Floats) -> None:
    for i in range(len(total)):
        for j in range(codes.shape[1]):
            if 0 <= codes[i, j] < starts[j + 1] - starts[j]:
                total[i] += variances[starts[j] + int(codes[i, j])]
            elif not np.isnan(codes[i, j]):
                total[i] += variances[starts[j + 1] - 1]


@dataclass(frozen=True, eq=False)
class Continued(Scorer):
    """A regression's Blend, with its trends continued. No score is below the `floor`."""

    blend: Blend
    novelty: Novelty
    floor: float

    def scores(self, rows: Rows) -> Floats:
        scores = self.blend.scores(rows)
        for strip in self.novelty.strips(len(scores)) if self.novelty.trends.any() else ():
            scores[strip, 0] += self.novelty.trend(rows[strip])
        return np.maximum(scores, self.floor)

    def terms(self, row: Rows, direction: Floats) -> Terms:
        return self.blend.terms(row, direction)


@dataclass(frozen=True, eq=False)
class Hedged(Scorer):
    """A classifier's Blend, whose probabilities p become (p + v shares) / (1 + v).

    v is the Novelty's variance.
    """

    blend: Blend
    novelty: Novelty
    shares: Floats

    def scores(self, rows: Rows) -> Floats:
        logits = self.blend.scores(rows)
        for strip in self.novelty.strips(len(logits)):
            variance = self.novelty.variance(rows[strip])
            if len(novel := np.flatnonzero(variance)):
                given, variance = logits[strip][novel], variance[novel, None]
                total = np.logaddexp.reduce(given, axis=1, keepdims=True)
                fallback = total + np.log(variance * self.shares + 1e-300)
                logits[strip][novel] = np.logaddexp(given, fallback) - np.log1p(variance)
        return logits

    def terms(self, row: Rows, direction: Floats) -> Terms:
        return self.blend.terms(row, direction)
