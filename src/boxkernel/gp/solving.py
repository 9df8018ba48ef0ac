"""The ridge fit under a learnt Covariance, with each row's leave-one-out score.

Few rows are solved exactly. Many are divided into blocks of neighbours: in a block the kernel is
exact, and between blocks it has low rank, through landmarks and the linear part (the partially
independent conditional of Snelson and Ghahramani, 2007). With F those features and B the rest of
the covariance, which is block diagonal,

    b = inv(I + F.T inv(B) F) F.T inv(B) t,      a = inv(B) (t - F b).

That is two passes over the blocks, so time and memory are linear in the rows. A new row is scored
by the landmarks and the rows of its own block. Some of b may be held to a sign.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxkernel.gp.blocks import Cuts, divide
from boxkernel.gp.covariance import Covariance, invert_factor
from boxkernel.gp.expansion import BlockExpansion
from boxkernel.gp.signs import signed_solution
from boxkernel.gp.sites import Sites
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices, spans
from boxkernel.runtime.cores import checkpoint, in_parallel

#: Gives the features of some rows, in some precision.
Source = Callable[[Indices, type[np.floating]], Floats]
#: Partial sums are kept for fixed shares of the blocks, so that the cores do not change rounding.
SHARES = 8
#: Blocks are cut in this many leading directions of the metric.
DIRECTIONS = 24
_STRIP = 2048


class Sizes(NamedTuple):
    """Up to `exact` rows are solved exactly. More get blocks of that size, and `rank` landmarks."""

    exact: int
    block: int
    rank: int
    #: The bytes for which the first pass may keep its work for the second.
    spare: int = 0


class LeftOut(NamedTuple):
    """What a solve says about each of its rows."""

    #: Its scores from all the other rows.
    scores: Floats
    #: Its target's share in its fitted scores.
    leverages: Floats
    #: The scores that the ridge was fitted to, and how far they move with the row's target.
    targets: Floats
    gains: Floats


class _Solved(NamedTuple):
    """A block's a and diag(P), and its coefficients on the landmarks and on the regressors."""

    rows: Indices
    dual: Floats
    diagonal: Floats
    on_landmarks: Floats
    slopes: Floats


def solve(
    covariance: Covariance,
    sites: Sites,
    source: Source,
    rows: Indices,
    sizes: Sizes,
    random: np.random.Generator,
    poll: Callable[[], None] = checkpoint,
) -> tuple[BlockExpansion, LeftOut]:
    """Fit to some of the rows of the sites, given in rising order. `poll` may raise to give up."""
    if len(rows) <= sizes.exact and covariance.signs is not None:
        sizes = sizes._replace(exact=0, block=len(rows), rank=1)  # one block is exact too
    if len(rows) <= sizes.exact:
        width = covariance.terms[0].embed(source(rows[:1], np.float64)).shape[1]
        cuts, dtype = Cuts(np.empty((0, width)), np.empty(0)), covariance.precision(len(rows))
        landmarks = rows[:0]
        system: _Exact | _Blocks = _Exact(covariance, sites, source, rows)
    else:
        cuts, blocks = _divide(covariance, source, rows, sizes.block, random)
        landmarks = np.sort(random.choice(rows, min(sizes.rank, len(rows)), replace=False))
        dtype = covariance.precision(sizes.block + sizes.rank)
        system = _Blocks(covariance, sites, source, blocks, landmarks, sizes.spare, poll)
    noise, unit = covariance.noise, sites.unit(covariance.noise)
    for _ in range(sites.sweeps(rows)):
        poll()
        try:
            parts = system.solve(dtype)
        except np.linalg.LinAlgError:
            try:
                parts = system.solve(dtype := np.float64)
            except np.linalg.LinAlgError:
                return solve(covariance.noisier(), sites, source, rows, sizes, random, poll)
        order = np.argsort(np.concatenate([part.rows for part in parts]))
        dual = np.concatenate([part.dual for part in parts])[order]
        diagonal = np.concatenate([part.diagonal for part in parts])[order]
        targets, variances = sites.ridge(rows, noise)
        gains = sites.gains(rows)
        sites.update(rows, noise, dual, diagonal)
    slopes = np.array([part.slopes for part in parts], dtype=float)
    linear = np.zeros((len(parts), source(rows[:1], dtype).shape[1], dual.shape[1]))
    linear[:, covariance.linear_inputs] = covariance.linear[:, None] * slopes[:, :-1]
    expansion = BlockExpansion(
        covariance.terms,
        cuts,
        landmarks,
        landmark_coef=np.array([part.on_landmarks for part in parts], dtype=float),
        starts=np.cumsum([0, *(len(part.rows) for part in parts)]),
        centres=np.concatenate([part.rows for part in parts]),
        coef=np.concatenate([part.dual for part in parts], dtype=float),
        linear=linear,
        offsets=slopes[:, -1],
    )
    targets = unit * targets + sites.offset
    scores = targets - unit * dual / diagonal[:, None]
    left_out = LeftOut(scores, 1 - variances * diagonal, targets, gains)
    return expansion.times(unit, sites.offset), left_out


@dataclass
class _Exact:
    covariance: Covariance
    sites: Sites
    source: Source
    rows: Indices

    def solve(self, dtype: type[np.floating]) -> list[_Solved]:
        covariance, rows = self.covariance, self.rows
        features = self.source(rows, dtype)
        embedded, regressors = covariance.embed(features), covariance.regressors(features)
        matrix = covariance.radial(embedded, embedded)
        blas.add_square(matrix, regressors)
        dual, diagonal = _divide_by(matrix, covariance, self.sites, rows)
        return [_Solved(rows, dual, diagonal, dual[:0], regressors.T @ dual)]


class _Factored(NamedTuple):
    """A block's F, inv(B) F, inv(B) t and diag(inv(B))."""

    features: Floats
    divided: Floats
    dual: Floats
    diagonal: Floats


@dataclass
class _Blocks:
    covariance: Covariance
    sites: Sites
    source: Source
    blocks: list[Indices]
    landmarks: Indices
    spare: int
    poll: Callable[[], None]

    def solve(self, dtype: type[np.floating]) -> list[_Solved]:
        covariance, rank = self.covariance, len(self.landmarks)
        anchors = covariance.embed(self.source(self.landmarks, dtype))
        root = covariance.radial(anchors, anchors).astype(float)
        root.flat[:: rank + 1] += 0.03 * covariance.noise  # what this leaves out stays in B
        invert_factor(root)
        root = np.tril(root).astype(dtype)
        width = rank + len(covariance.linear) + 1
        room = self.spare // (2 * root.itemsize * width * len(self.blocks[0]))
        kept: dict[int, _Factored] = {}

        def gather(share: range) -> Iterator[tuple[Floats, Floats]]:
            for block in share:
                solved, normal = self._factored(self.blocks[block], anchors, root, with_normal=True)
                if block < room:
                    kept[block] = solved
                yield normal, solved.features.T @ solved.dual

        shares = [range(first, len(self.blocks), SHARES) for first in range(SHARES)]
        normal, right = _total(iter(in_parallel(lambda s: _total(gather(s)), shares)))
        normal.flat[:: width + 1] += 1 + 4 * np.finfo(dtype).eps * normal.diagonal()
        signs = None if covariance.signs is None else np.r_[np.zeros(rank), covariance.signs, 0]
        weights, factor = signed_solution(normal, right, signs)
        factor = factor.astype(dtype)

        def finish(block: int) -> _Solved:
            self.poll()
            rows = self.blocks[block]
            solved = (
                kept.pop(block, None) or self._factored(rows, anchors, root, with_normal=False)[0]
            )
            dual = solved.dual - solved.divided @ weights.astype(dtype)
            blas.multiply_by_triangle(solved.divided, factor, transpose=True)
            explained = np.einsum("ij,ij->i", solved.divided, solved.divided)
            diagonal = np.maximum(solved.diagonal - explained, 1e-4 * solved.diagonal)
            # The block's rows carry the whole kernel, so their part of low rank is taken off.
            on_landmarks = root.T @ (weights[:rank] - solved.features[:, :rank].T @ dual)
            return _Solved(rows, dual, diagonal, on_landmarks, weights[rank:])

        return in_parallel(finish, range(len(self.blocks)))

    def _factored(
        self, rows: Indices, anchors: list[Floats], root: Floats, *, with_normal: bool
    ) -> tuple[_Factored, Floats]:
        self.poll()
        covariance, given = self.covariance, self.source(rows, root.dtype.type)
        embedded = covariance.embed(given)
        features = np.hstack([covariance.radial(embedded, anchors), covariance.regressors(given)])
        blas.multiply_by_triangle(features[:, : len(root)], root, transpose=True)
        matrix = covariance.radial(embedded, embedded)
        blas.add_square(matrix, features[:, : len(root)], -1.0)
        dual, diagonal = _divide_by(matrix, covariance, self.sites, rows)
        divided = features.copy()
        normal = np.zeros((features.shape[1] if with_normal else 0,) * 2, root.dtype)
        blas.premultiply_by_triangle(divided, matrix)
        if with_normal:
            blas.add_square(normal, divided.T)
        blas.premultiply_by_triangle(divided, matrix, transpose=True)
        return _Factored(features, divided, dual, diagonal), normal


def _total(pairs: Iterator[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Sums in float64."""
    first = second = np.zeros(())
    for a, b in pairs:
        first, second = np.add(first, a, dtype=float), np.add(second, b, dtype=float)
    return first, second


def _divide_by(
    matrix: Floats, covariance: Covariance, sites: Sites, rows: Indices
) -> tuple[Floats, Floats]:
    """Add the noise to `matrix`, and return inv(matrix) t and the diagonal of inv(matrix).

    The matrix is overwritten with the inverse of its Cholesky factor.
    """
    targets, variances = sites.ridge(rows, covariance.noise)
    covariance.add_noise(matrix, variances, sites.data.groups_of(rows))
    invert_factor(matrix)
    dual, diagonal = np.array(targets, matrix.dtype, order="C"), np.zeros(len(rows))
    blas.premultiply_by_triangle(dual, matrix)
    blas.premultiply_by_triangle(dual, matrix, transpose=True)
    for part in spans(len(rows), 128):
        corner = np.tril(matrix[part, part])
        diagonal[part] += np.einsum("ij,ij->j", corner, corner)
        before = matrix[part, : part.start]
        diagonal[: part.start] += np.einsum("ij,ij->j", before, before)
    return dual, diagonal


def _divide(
    covariance: Covariance, source: Source, rows: Indices, size: int, random: np.random.Generator
) -> tuple[Cuts, list[Indices]]:
    """Blocks of at most `size` rows. Only their leading directions are held for all the rows."""
    embed = covariance.terms[0].embed
    sample = embed(source(rows[:: 1 + len(rows) // size], np.float64))
    axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][:DIRECTIONS]
    points: NDArray = np.empty((len(rows), len(axes)), np.float32)
    onto = axes.T.astype(np.float32)
    in_parallel(
        lambda part: np.matmul(embed(source(rows[part], np.float32)), onto, out=points[part]),
        spans(len(rows), min(_STRIP, 2 * size)),
    )
    cuts, blocks = divide(points, -(-len(rows) // size), random)
    return replace(cuts, normals=cuts.normals @ axes), [rows[block] for block in blocks]
