"""The fitted automatic model, as plain data:

    scores = intercept + sum over members of weight * (kernel expansions + linear part + offset)

For a regression the one score is the prediction, and for classes their softmax is the probability.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from boxkernel.auto.features import Features
from boxkernel.gp.covariance import Term
from boxkernel.gp.posterior import Posterior
from boxkernel.kernels import Kernel
from boxkernel.model.expansion import Expansion
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.cores import in_parallel, own_cores

_STRIP = 2**20  # features of queries at a time
_MOST_KEPT = 2**24  # features of centres that stay ready between predictions
_PROBES, _PROBED_CELLS = 256, 16


@dataclass(frozen=True, eq=False)
class Member:
    """One kernel machine. Its terms share the Posterior's centres and coefficients."""

    name: str
    weight: float
    terms: tuple[Term, ...]
    posterior: Posterior


@dataclass(frozen=True, eq=False)
class Blend:
    """`rows` are the training rows that centres refer to, already extended by `features`."""

    features: Features
    rows: Rows
    members: tuple[Member, ...]
    intercept: Floats

    def scores(self, matrix: Rows) -> Floats:
        """Rows by outputs, for a Schema's matrix."""
        queries = self.features.extend(matrix)
        total = np.tile(self.intercept, (queries.shape[0], 1))
        with own_cores():
            for member in self.members:
                total += member.weight * self.scores_of(member, queries)
        return total

    def scores_of(self, member: Member, queries: Rows) -> Floats:
        """One member's scores for extended rows."""
        posterior = member.posterior
        scores = np.empty((queries.shape[0], posterior.coef.shape[1]))

        def score_cell(job: tuple[int, Indices]) -> None:
            cell, rows = job
            expansions = self._expansions(member, cell)
            for part, features in self.strips(queries, rows):
                own = features @ posterior.linear[cell] + posterior.offsets[cell]
                for term, expansion in zip(member.terms, expansions, strict=True):
                    own += expansion.apply(term.embed(features), np.asarray)
                scores[part] = own

        cells = self.cells_of(member, queries)
        order = np.argsort(cells, kind="stable")
        used, firsts = np.unique(cells[order], return_index=True)
        in_parallel(score_cell, list(zip(used, np.split(order, firsts[1:]), strict=False)))
        return scores

    def cells_of(self, member: Member, queries: Rows) -> Indices:
        """The member's cell for each extended row."""
        cuts, cells = member.posterior.cuts, np.zeros(queries.shape[0], dtype=np.intp)
        if len(cuts.levels):
            for part, features in self.strips(queries, np.arange(len(cells))):
                cells[part] = cuts.cells_of(member.terms[0].embed(features))
        return cells

    def strips(self, queries: Rows, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        """Some of `rows` at a time, with their features."""
        for part in spans(len(rows), 1 + _STRIP // len(self.features.scales)):
            yield rows[part], self.features(queries[rows[part]])

    def importances(self, columns: int, random: np.random.Generator) -> Floats:
        """Each column's share of the change in the scores, were it taken from another row.

        The change is to first order, from the gradient at some training rows.
        """
        total = np.zeros(columns)
        for member in self.members:
            cells = random.permutation(len(member.posterior.offsets))[:_PROBED_CELLS]
            for cell in cells:
                probes = _PROBES // len(cells)
                changes = self._changes(member, cell, probes, columns, random)
                total += member.weight * np.abs(changes).mean(axis=0) / len(cells)
        total = (total / (total.max() or 1.0)) ** 2
        return total / total.sum() if total.any() else np.full(columns, 1 / columns)

    def _changes(
        self, member: Member, cell: int, count: int, columns: int, random: np.random.Generator
    ) -> Floats:
        posterior, part = member.posterior, member.posterior.part(cell)
        centres = self.features(self.rows[posterior.centres[part]], np.float32)
        probes = centres[-count:]  # the cell's own rows come last, and in random order
        others = self.features(self.rows[random.integers(self.rows.shape[0], size=len(probes))])
        # One random mix of the outputs for each row costs as little as a single output.
        mixes = random.choice([-1.0, 1.0], (len(probes), posterior.coef.shape[1]))
        pulls, slopes = mixes @ posterior.coef[part].T, mixes @ posterior.linear[cell].T
        for term in member.terms:
            z = term.embed(centres)
            forces = term.block(z[-count:], z, slopes=True)[1] * pulls
            by_z = 2 * (forces @ z - forces.sum(axis=1, keepdims=True) * z[-count:])
            slopes[:, term.inputs] += term.pull_back(by_z) * term.scales
        changes = np.zeros((columns, len(probes)))
        np.add.at(changes, self.features.origins, (slopes * (others - probes)).T)
        return changes.T

    @cached_property
    def _ready(self) -> dict[tuple[str, int], list[Expansion]]:
        return {}

    def _expansions(self, member: Member, cell: int) -> list[Expansion]:
        if (ready := self._ready.get((member.name, cell))) is not None:
            return ready
        posterior, part = member.posterior, member.posterior.part(cell)
        centres, coef = posterior.centres[part], posterior.coef[part].T
        features, zeros = self.features(self.rows[centres]), np.zeros(len(coef))
        ready = [
            Expansion(Kernel(t.kernel, 1.0), t.embed(features), centres, t.amplitude * coef, zeros)
            for t in member.terms
        ]
        if len(posterior.centres) * features.shape[1] <= _MOST_KEPT and member in self.members:
            self._ready[member.name, cell] = ready
        return ready

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_ready"}
