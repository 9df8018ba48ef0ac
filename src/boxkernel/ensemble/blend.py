"""The Blend: the automatic model's Scorer, which is a weighted sum of fitted functions.

For a regression its one score is the prediction. For classes it gives a logit for each.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from boxkernel.gp.expansion import BlockExpansion
from boxkernel.gp.features import Features
from boxkernel.gp.link import Link
from boxkernel.gp.serving import Basis
from boxkernel.gp.warp import Warp
from boxkernel.kernels import Kernel
from boxkernel.model.scorer import Scorer, Terms
from boxkernel.runtime.arrays import Floats, Indices, Rows, even_spans, spans
from boxkernel.runtime.caches import WithCaches
from boxkernel.runtime.cores import in_parallel, own_cores

_STRIP = 2**20  # features of queries at a time
_FEW_ROWS = 128  # too few to share among threads


class Function(Protocol):
    """A fitted function of encoded rows, as a model file holds it."""

    def scores(self, basis: Basis, rows: Rows, features: Floats) -> Floats:
        """Rows by outputs. `features` are those of the rows."""

    def changes(
        self, basis: Basis, mix: Callable[[Floats], Floats], random: np.random.Generator
    ) -> tuple[Indices, Floats]:
        """Encoded columns, and by some training rows the change if that one is another row's.

        The outputs' changes are summed with the weights that `mix` gives for the rows' scores.
        """

    def check(self, basis: Basis, outputs: int) -> None:
        """Raise a ValueError unless its arrays agree, as compiled code trusts them to."""


@dataclass(frozen=True, eq=False)
class Part:
    """One member's function in a Blend. Its result is `factor` times the linked scores."""

    name: str
    function: Function
    link: Warp | Link | None = None
    weight: float = 1.0
    factor: float = 1.0

    def result(self, scores: Floats) -> Floats:
        linked = scores if self.link is None else self.link.mean(scores)
        return linked if self.factor == 1 else self.factor * linked

    def slope(self, scores: Floats) -> Floats:
        """The derivative of `result`."""
        return self.factor * (
            np.ones_like(scores) if self.link is None else self.link.slope(scores)
        )


@dataclass(frozen=True, eq=False)
class Blend(Scorer, WithCaches):
    """`rows` are the encoded training rows, and `numbers` are their places in the caller's X."""

    features: Features
    rows: Rows
    numbers: Indices
    parts: tuple[Part, ...]
    intercept: Floats

    @property
    def basis(self) -> Basis:
        return self._basis

    @cached_property
    def _basis(self) -> Basis:
        return Basis(self.features, self.rows)

    @property
    def weights(self) -> dict[str, float]:
        """Each part's weight, by its name."""
        return {part.name: part.weight for part in self.parts}

    @property
    def kernels(self) -> list[tuple[Part, BlockExpansion]]:
        """The parts that are expansions around training rows."""
        return [(p, p.function) for p in self.parts if isinstance(p.function, BlockExpansion)]

    def scores(self, rows: Rows) -> Floats:
        total = np.empty((rows.shape[0], len(self.intercept)))

        def fill(strip: slice) -> None:
            total[strip] = self.combined(self.results(rows[strip], self.features(rows[strip])))

        with own_cores():
            in_parallel(fill, self.strips(rows.shape[0]))
        return total

    def results(self, rows: Rows, features: Floats) -> list[Floats]:
        """Each part's result, before its weight."""
        return [p.result(p.function.scores(self._basis, rows, features)) for p in self.parts]

    def combined(self, results: list[Floats]) -> Floats:
        pairs = zip(self.parts, results, strict=True)
        return sum((part.weight * result for part, result in pairs), self.intercept)

    def strips(self, count: int) -> list[slice]:
        """Strips of that many rows, each small enough to hold its features."""
        most = 1 + _STRIP // len(self.features.scales)
        return spans(count, most) if count < _FEW_ROWS else even_spans(count, most)

    def terms(self, row: Rows, direction: Floats) -> Terms:
        """A row's similarity is the mean over the kernels that use it, each in its own metric.

        The terms of a part with a link are to first order.
        """
        features = self.features(row)
        weights, similarities, sums = np.zeros((3, self.rows.shape[0]))
        for part, fit in self.kernels:
            centres, coef = fit.block(fit.blocks_of(features)[0])
            theirs = self._basis.features_of(centres)
            values = part.weight * sum(
                term.amplitude
                * Kernel(term.kernel, 1.0)(term.embed(features), term.embed(theirs))[0]
                for term in fit.terms
            )
            slope = part.slope(fit.scores(self._basis, row, features))[0]
            np.add.at(sums, centres, values * (coef @ (slope * direction)))
            similarities[centres] += values / sum(term.amplitude for term in fit.terms)
            weights[centres] += part.weight
        used = np.flatnonzero(weights)
        return Terms(self.numbers[used], similarities[used] / weights[used], sums[used])

    def check(self) -> None:
        for part in self.parts:
            part.function.check(self._basis, len(self.intercept))
