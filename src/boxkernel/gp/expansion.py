"""An expansion in blocks: the fitted function of one Gaussian process."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from boxkernel.gp.blocks import Cuts, by_block
from boxkernel.gp.covariance import Term
from boxkernel.gp.serving import Basis, Weighted
from boxkernel.runtime.arrays import Floats, Indices, Rows

_PROBES, _PROBED_BLOCKS = 256, 16
_MOST_KEPT = 2**25  # coordinates of centres that stay ready between predictions


@dataclass(frozen=True, eq=False)
class BlockExpansion:
    """With k the sum of the `terms`, a row with the features f in block c has the scores

        k(f, landmarks) @ landmark_coef[c] + k(f, centres[part]) @ coef[part]
            + f @ linear[c] + offsets[c],          where part = starts[c] : starts[c + 1].

    Landmarks and centres are numbers of training rows. An exact fit has one block and no landmarks.
    All blocks have the same `linear`.
    """

    terms: tuple[Term, ...]
    #: They lie in the embedding of the first term.
    cuts: Cuts
    landmarks: Indices
    landmark_coef: Floats
    starts: Indices
    centres: Indices
    coef: Floats
    linear: Floats
    offsets: Floats

    @classmethod
    def of_blocks(
        cls, term: Term, cuts: Cuts, centres: list[Indices], coef: list[Floats], offsets: Floats
    ) -> "BlockExpansion":
        """One kernel around each block's own centres, with no landmarks and no linear part."""
        count, outputs = offsets.shape
        return cls(
            (term,),
            cuts,
            landmarks=np.empty(0, dtype=np.intp),
            landmark_coef=np.empty((count, 0, outputs)),
            starts=np.cumsum([0, *map(len, centres)]),
            centres=np.concatenate(centres),
            coef=np.vstack(coef),
            linear=np.zeros((1, len(term.inputs), outputs)),
            offsets=offsets,
        )

    def part(self, number: int) -> slice:
        """Where a block's own rows lie among the centres."""
        return slice(self.starts[number], self.starts[number + 1])

    def block(self, number: int) -> tuple[Indices, Floats]:
        """The training rows that score a block's rows, landmarks first, and their coefficients."""
        part = self.part(number)
        coef = np.vstack([self.landmark_coef[number], self.coef[part]])
        return np.r_[self.landmarks, self.centres[part]], coef

    def blocks_of(self, features: Floats) -> Indices:
        """The block of each row."""
        if len(self.offsets) == 1:
            return np.zeros(len(features), dtype=np.intp)
        return self.cuts.blocks_of(self.terms[0].embed(features))

    def scores(self, basis: Basis, rows: Rows | None, features: Floats) -> Floats:
        embedded = [np.ascontiguousarray(term.embed(features), float) for term in self.terms]
        blocks = self.cuts.blocks_of(embedded[0])
        scores = self.offsets[blocks].astype(float, copy=False)
        if self.linear[0].any():
            scores += features @ self.linear[0]
        for block, some in by_block(blocks):
            for z, parts in zip(embedded, self._weighted(basis, block), strict=True):
                for part in parts:
                    part.add_scores(scores, z, some)
        return scores

    def _weighted(self, basis: Basis, block: int) -> list[tuple[Weighted, Weighted]]:
        """For each term, a block's landmarks and its own rows. The first blocks stay ready."""

        def make() -> list[tuple[Weighted, Weighted]]:
            shared = basis.kept(self, lambda: basis.centres(self.terms, self.landmarks))
            own = basis.centres(self.terms, self.centres[part := self.part(block)])
            return [
                (landmarks.weighted(self.landmark_coef[block]), rows.weighted(self.coef[part]))
                for landmarks, rows in zip(shared, own, strict=True)
            ]

        is_kept = self.starts[block] * len(self.terms) * self.cuts.normals.shape[1] <= _MOST_KEPT
        return basis.kept((self, block), make) if is_kept else make()

    def gradient(self, basis: Basis, block: int, probes: Floats, mixes: Floats) -> Floats:
        """Rows by features: at each of a block's `probes`, the gradient of its mix of outputs."""
        numbers, coef = self.block(block)
        centres = basis.features_of(numbers, np.float32)
        total = mixes @ self.linear[0].T
        for term in self.terms:
            at, z = term.embed(probes.astype(np.float32)), term.embed(centres)
            weights = term.block(at, z, slopes=True)[1] * (mixes @ coef.T)
            by_z = 2 * (weights @ z - weights.sum(axis=1, keepdims=True) * at)
            total[:, term.inputs] += term.pull_back(by_z) * term.scales
        return total

    def changes(
        self, basis: Basis, mix: Callable[[Floats], Floats], random: np.random.Generator
    ) -> tuple[Indices, Floats]:
        """To first order: the gradient at some rows of some blocks, times the step to another."""
        blocks, found = random.permutation(len(self.offsets))[:_PROBED_BLOCKS], []
        for block in blocks:
            # The block's own rows come last, and in random order.
            probes = basis.features_of(self.block(block)[0][-(_PROBES // len(blocks)) :])
            others = basis.features_of(random.integers(basis.rows.shape[0], size=len(probes)))
            mixes = mix(self.scores(basis, None, probes))
            found.append(self.gradient(basis, block, probes, mixes) * (others - probes))
        return basis.features.origins, np.vstack(found).T

    def check(self, basis: Basis, outputs: int) -> None:
        first = self.terms[0]
        depth = len(first.inputs) if first.mixing is None else first.mixing.shape[1]
        agree = self.coef.shape == (len(self.centres), outputs)
        agree &= len(self.offsets) == len(self.starts) - 1 == len(self.cuts.levels) + 1
        agree &= self.cuts.normals.shape == (len(self.cuts.levels), depth)
        if not agree or max([*self.landmarks, self.centres.max()]) >= basis.rows.shape[0]:
            raise ValueError("the sizes of its coefficients and training rows do not agree")

    def times(self, factor: float, shift: Floats) -> "BlockExpansion":
        """The same expansion with its scores multiplied by `factor`, and then shifted."""
        return replace(
            self,
            landmark_coef=factor * self.landmark_coef,
            coef=factor * self.coef,
            linear=factor * self.linear,
            offsets=factor * self.offsets + shift,
        )
