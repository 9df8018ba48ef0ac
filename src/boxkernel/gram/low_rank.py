"""The Gram of rank r: K is replaced by L S L.T, and L is held in blocks of rows.

Solvers see it through sums over the blocks, none larger than r by r, and through a few rows that
they ask for by key. Each block stores a share of its part of L, and computes the rest when read.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from boxkernel.gram.blocks import Blocks, add
from boxkernel.gram.nystrom import Basis
from boxkernel.gram.sample import Block, Keys, among
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices, even_spans, spans
from boxkernel.runtime.cores import checkpoint

#: The rows of L that are computed or multiplied at a time.
STRIP = 512
#: Turns the targets of some rows into each machine's targets: machines by rows.
MachineTargets = Callable[[NDArray], Floats]


@dataclass(frozen=True)
class Factor:
    """A block's part of L. Its first rows are `stored`, and it forgets X if all of them are."""

    block: Block
    basis: Basis
    stored: Floats

    @classmethod
    def of(cls, block: Block, basis: Basis, share: float) -> "Factor":
        """Compute that share of the rows of L."""
        rows, rank = len(block.index), len(basis.signs)
        stored = np.empty((rows if share >= 1 else int(share * rows) // STRIP * STRIP, rank))
        for part in spans(len(stored), STRIP):
            checkpoint()
            basis.of(block, part, stored[part])
        return cls(replace(block, X=None) if share >= 1 else block, basis, stored)

    def take(self, which: Indices) -> Floats:
        """L[which], for places in ascending order."""
        kept, rest = np.split(which, [np.searchsorted(which, len(self.stored))])
        out = np.empty((len(which), len(self.basis.signs)))
        np.take(self.stored, kept, axis=0, out=out[: len(kept)], mode="clip")
        for part in spans(len(rest), STRIP):
            checkpoint()
            self.basis.of(self.block, rest[part], out[len(kept) :][part])
        return out

    def scratch(self) -> Floats:
        """A buffer for one strip. It is reused, since new arrays are slow on Dask's workers."""
        return np.empty((min(STRIP, len(self.block.index)), len(self.basis.signs)))

    def strips(self) -> Iterator[tuple[slice, Floats]]:
        """Each strip's place in the block and its rows of L, which the next may overwrite."""
        block, room = self.block, self.scratch()
        for part in spans(len(block.index), STRIP):
            checkpoint()
            if part.stop <= len(self.stored):
                yield part, self.stored[part]
            else:
                yield part, self.basis.of(block, part, room[: part.stop - part.start])

    def scores(self, coef: Floats) -> Floats:
        """coef @ L.T"""
        out = np.empty((*coef.shape[:-1], len(self.block.index)))
        out[..., : len(self.stored)] = coef @ self.stored.T
        on_landmarks = coef @ self.basis.transform
        for part, values in self._unstored():
            out[..., part] = on_landmarks @ values.T
        return out

    def sum_of(self, coef: Floats) -> Floats:
        """coef @ L"""
        total = np.zeros((*coef.shape[:-1], len(self.basis.landmarks)))
        for part, values in self._unstored():
            total += coef[..., part] @ values
        return total @ self.basis.transform.T + coef[..., : len(self.stored)] @ self.stored

    def _unstored(self) -> Iterator[tuple[slice, Floats]]:
        """The kernel values of the rows that are not stored, a strip at a time.

        They are not turned into rows of L. Callers transform their vector instead, which is
        cheaper.
        """
        block, first = self.block, len(self.stored)
        room = np.empty((min(STRIP, len(block.index) - first), len(self.basis.landmarks)))
        for part in spans(len(block.index), STRIP)[-(-first // STRIP) :]:
            checkpoint()
            yield part, self.basis.values(block, part, room[: part.stop - part.start])

    def __sizeof__(self) -> int:
        """A cluster weighs this before it moves a block."""
        return self.stored.nbytes + self.block.__sizeof__()


@dataclass(frozen=True)
class Moments:
    """Weighted sums over all rows. T holds the targets, with a column for each machine."""

    weight: float
    #: L.T W L, L.T W T and L.T w
    normal: Floats
    correlations: Floats
    feature_sums: Floats
    #: w T and w T^2
    target_sums: Floats
    target_squares: Floats
    #: The range of each machine's targets, over the rows that have weight.
    lowest: Floats
    highest: Floats

    @cached_property
    def root(self) -> Floats:
        """A lower triangular R with R R.T = L.T W L."""
        return root_of(self.normal)


@dataclass(frozen=True)
class LowRankGram:
    """`landmarks` are places in the sample that the basis was learnt from."""

    factors: Blocks
    weights: Blocks
    basis: Basis
    landmarks: Indices
    encode: MachineTargets
    #: About how many distinct rows there are.
    size: int
    #: The share of L that there is memory for, beyond what the factors store.
    share: float = 0.0
    #: The bytes that rows from `take` may fill.
    room: int = 0

    @classmethod
    def of(
        cls, blocks: Blocks, basis: Basis, landmarks: Indices, encode: MachineTargets, size: int
    ) -> "LowRankGram":
        """A Gram that stores nothing yet."""
        factors = replace(blocks, threads=basis.tiler.measure.thread_safe).map(Factor.of, basis, 0)
        return cls(factors, factors.map(_weights_without, None), basis, landmarks, encode, size)

    def storing(self) -> "LowRankGram":
        """The same Gram, after computing and storing its `share` of L."""
        if not self.share:
            return self
        factors = self.factors.map(_stored, self.share)
        factors = replace(factors, threads=factors.threads or self.share >= 1)
        return replace(self, factors=factors, share=0.0)

    def take(self, keys: Keys) -> tuple[Blocks, Blocks]:
        """The factors and weights of the rows with these sorted keys, in order, in this process."""
        pieces = self.factors.reduce(_take, self.weights, keys, combine=list.__add__)
        rows = np.empty((len(keys), len(self.basis.signs)))
        weights, targets = np.zeros(len(keys)), np.empty(len(keys), dtype=np.intp)
        while pieces:
            places, values, labels, w = pieces.pop()
            rows[places], targets[places] = values, labels
            weights += np.bincount(places, w, len(keys))  # a row may be in several blocks
        return self.in_blocks(rows, targets, weights)

    def in_blocks(self, rows: Floats, targets: NDArray, weights: Floats) -> tuple[Blocks, Blocks]:
        """The factors and weights of some rows of L that are in this process."""
        index, keys = np.arange(len(rows)), np.zeros(len(rows), dtype=np.uint64)
        most = max(8 * rows.shape[1], 2 * STRIP)
        parts = even_spans(len(rows), most) if len(rows) > STRIP else spans(len(rows), STRIP)
        blocks = [Block(None, index[p], index[p], targets[p], weights[p], keys[p]) for p in parts]
        factors = [Factor(b, self.basis, rows[p]) for b, p in zip(blocks, parts, strict=True)]
        return Blocks(factors), Blocks([block.weights for block in blocks])

    def without(self, held_out: Keys, numbers: Indices | None = None) -> "LowRankGram":
        """The same approximation, with no weight on those rows, nor on any outside `numbers`."""
        return replace(self, weights=self.factors.map(_weights_without, held_out, numbers))

    @cached_property
    def moments(self) -> Moments:
        """The sums over all rows. They take one pass, and every machine and setting shares them."""
        sums, lowest, highest = self.factors.reduce(
            _moments, self.weights, self.encode, combine=_join_moments
        )
        weight, lower, products, target_sums, squares = sums
        normal, correlations, feature_sums = symmetric(lower), products[:, :-1], products[:, -1]
        return Moments(
            weight, normal, correlations, feature_sums, target_sums, squares, lowest, highest
        )

    def export(self, coef: NDArray) -> Floats:
        """Coefficients on the columns of L (machines by r), as coefficients on the landmarks."""
        return coef @ self.basis.transform


def symmetric(lower: Floats) -> Floats:
    """The whole matrix, from a lower triangle with zeros above it."""
    return lower + np.tril(lower, -1).T


def root_of(matrix: Floats) -> Floats:
    """Cholesky's factor, after the least rise in the diagonal that makes up for rounding."""
    diagonal = matrix.diagonal()
    sizes = diagonal + 1e-30 * (diagonal.max() or 1.0)
    for jitter in 10.0 ** np.arange(-15, 1):
        root = matrix + np.diag(jitter * sizes)
        if blas.cholesky(root) and np.isfinite(root.diagonal()).all():
            return np.tril(root)
    raise ValueError("The kernel overflows on these rows. Scale the features and the weights.")


def _stored(factor: Factor, share: float) -> Factor:
    return Factor.of(factor.block, factor.basis, share)


def _take(factor: Factor, weights: Floats, keys: Keys) -> list[tuple]:
    block = factor.block
    which = np.flatnonzero(among(block.keys, keys))
    places = np.searchsorted(keys, block.keys[which])
    return [(places, factor.take(which), block.targets[which], weights[which])]


def _weights_without(factor: Factor, keys: Keys | None, numbers: Indices | None = None) -> Floats:
    block = factor.block
    weights = block.weights if keys is None else block.weights * ~among(block.keys, np.sort(keys))
    return weights if numbers is None else weights * np.isin(block.numbers, numbers)


def _moments(factor: Factor, weights: Floats, encode: MachineTargets) -> tuple:
    rank, machines = len(factor.basis.signs), len(encode(factor.block.targets[:0]))
    normal, products = np.zeros((rank, rank)), np.zeros((rank, machines + 1))
    sums, squares = np.zeros(machines), np.zeros(machines)
    lowest, highest = np.full(machines, np.inf), np.full(machines, -np.inf)
    scaled = factor.scratch()
    for part, rows in factor.strips():
        targets, w = encode(factor.block.targets[part]), weights[part]
        blas.add_square(normal, np.multiply(rows, np.sqrt(w)[:, None], out=scaled[: len(w)]).T)
        products += rows.T @ np.vstack([targets * w, w]).T
        sums += targets @ w
        squares += targets**2 @ w
        lowest = np.minimum(lowest, targets.min(axis=1, where=w > 0, initial=np.inf))
        highest = np.maximum(highest, targets.max(axis=1, where=w > 0, initial=-np.inf))
    return (weights.sum(), normal, products, sums, squares), lowest, highest


def _join_moments(a: tuple, b: tuple) -> tuple:
    return add(a[0], b[0]), np.minimum(a[1], b[1]), np.maximum(a[2], b[2])
