"""The Blend: the automatic model's Scorer, which is a weighted sum of expansions in cells.

For a regression its one score is the prediction. For classes it gives a logit for each.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boxkernel.gp.expansion import CellExpansion
from boxkernel.gp.features import Features
from boxkernel.gp.grids import Grids
from boxkernel.gp.link import Link
from boxkernel.gp.serving import Centres
from boxkernel.gp.warp import Warp
from boxkernel.kernels import Kernel
from boxkernel.model.scorer import Scorer, Terms
from boxkernel.runtime.arrays import Floats, Indices, Rows, even_spans, spans
from boxkernel.runtime.caches import WithCaches
from boxkernel.runtime.cores import in_parallel, own_cores

_STRIP = 2**19  # features of queries at a time
_FEW_ROWS = 128  # too few to share among threads
_MOST_KEPT = 2**25  # coordinates of one member's centres that stay ready between predictions


@dataclass(frozen=True, eq=False)
class Member:
    """One Gaussian process in a Blend, or the box machine that is a whole Blend."""

    name: str
    weight: float
    expansion: CellExpansion
    #: The way from its expansion's scores to its results, if those differ.
    warp: Warp | Link | None = None

    def slope(self, scores: Floats) -> Floats:
        """How fast its result rises with its expansion's scores."""
        return np.ones_like(scores) if self.warp is None else self.warp.slope(scores)


@dataclass(frozen=True, eq=False)
class Blend(Scorer, WithCaches):
    """`rows` are the encoded training rows, and `numbers` are their places in the caller's X."""

    features: Features
    rows: Rows
    numbers: Indices
    members: tuple[Member, ...]
    intercept: Floats
    #: One more member, of another kind. It comes last among the weights and the results.
    grids: Grids | None = None

    @property
    def weights(self) -> dict[str, float]:
        """By the members' names."""
        weights = {member.name: member.weight for member in self.members}
        return weights | {"grids": self.grids.weight} if self.grids else weights

    def scores(self, rows: Rows) -> Floats:
        total = np.empty((rows.shape[0], len(self.intercept)))

        def fill(strip: slice) -> None:
            total[strip] = self.combined(self.results(rows[strip], self.features(rows[strip])))

        with own_cores():
            in_parallel(fill, self.strips(rows.shape[0]))
        return total

    def results(self, rows: Rows, features: Floats) -> list[Floats]:
        """Each member's scores on the target's own scale, before its weight."""
        found = [(member.warp, self.scores_of(member, features)) for member in self.members]
        results = [scores if warp is None else warp.mean(scores) for warp, scores in found]
        return [*results, self.grids.scores(rows)] if self.grids else results

    def combined(self, results: list[Floats]) -> Floats:
        parts = zip(self.weights.values(), results, strict=True)
        return sum((weight * scores for weight, scores in parts), self.intercept)

    def strips(self, count: int) -> list[slice]:
        """Parts of that many rows, small enough to hold their features."""
        most = 1 + _STRIP // len(self.features.scales)
        return spans(count, most) if count < _FEW_ROWS else even_spans(count, most)

    def scores_of(self, member: Member, features: Floats) -> Floats:
        """The scores of one member's expansion."""
        fit = member.expansion
        scores = fit.offsets[:1].repeat(len(features), axis=0)
        if fit.linear[0].any():
            scores += features @ fit.linear[0]
        embedded = [term.embed(features) for term in fit.terms]
        landmarks = self._centres(member, None)
        for cell, rows in by_cell(fit.cuts.cells_of(embedded[0])):
            total = scores[rows]
            for z, shared, own in zip(
                embedded, landmarks, self._centres(member, cell), strict=True
            ):
                queries = z[rows]
                if len(fit.landmarks):
                    shared.add_scores(total, queries, fit.landmark_coef[cell])
                own.add_scores(total, queries, fit.coef[fit.part(cell)])
            scores[rows] = total
        return scores

    def terms(self, row: Rows, direction: Floats) -> Terms:
        """A row's similarity is the mean over the members that use it, each in its own metric.

        The terms of a member with a warp or a link are to first order.
        """
        features = self.features(row)
        weights, similarities, sums = np.zeros((3, self.rows.shape[0]))
        for member in self.members:
            terms = member.expansion.terms
            centres, coef = member.expansion.cell(member.expansion.cells_of(features)[0])
            theirs = self.features(self.rows[centres])
            values = member.weight * sum(
                term.amplitude
                * Kernel(term.kernel, 1.0)(term.embed(features), term.embed(theirs))[0]
                for term in terms
            )
            slope = member.slope(self.scores_of(member, features))[0]
            np.add.at(sums, centres, values * (coef @ (slope * direction)))
            similarities[centres] += values / sum(term.amplitude for term in terms)
            weights[centres] += member.weight
        used = np.flatnonzero(weights)
        return Terms(self.numbers[used], similarities[used] / weights[used], sums[used])

    @cached_property
    def _ready(self) -> dict[tuple[Member, int | None], list[Centres]]:
        return {}

    def _centres(self, member: Member, cell: int | None) -> list[Centres]:
        """For each term: a cell's own centres, or with no cell the landmarks that all share."""
        if (ready := self._ready.get((member, cell))) is None:
            fit = member.expansion
            rows = fit.landmarks if cell is None else fit.centres[fit.part(cell)]
            features = self.features(self.rows[rows])
            ready = [Centres.of(term, features) for term in fit.terms]
            if (cell or 0) * sum(centres.points.size for centres in ready) <= _MOST_KEPT:
                self._ready[member, cell] = ready
        return ready


def by_cell(cells: Indices) -> list[tuple[int, Indices | slice]]:
    """Each cell that occurs, with its rows."""
    if len(cells) and cells.min() == cells.max():
        return [(int(cells[0]), slice(None))]
    order = np.argsort(cells, kind="stable")
    used, firsts = np.unique(cells[order], return_index=True)
    return list(zip(used.tolist(), np.split(order, firsts[1:]), strict=False))
