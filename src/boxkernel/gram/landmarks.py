"""Which rows stand for all the others in a Nystrom approximation.

A definite kernel gets randomly pivoted Cholesky: each landmark is drawn with odds by the part of a
row that the earlier ones leave unexplained. Draws come in batches and are thinned by rejection,
which keeps that law and does the work in matrix products (Epperly, Tropp and Webber 2024).

An indefinite kernel has no such remainder, and gets the seeding of k-means++: odds by the squared
distance to the nearest landmark (Oglic and Gartner 2019).
"""

import numpy as np

from boxkernel.gram.base import Gram
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices, spans
from boxkernel.runtime.cores import checkpoint, in_parallel

BATCH = 96
# Shares of a row's own kernel value: a remainder that is rounding, and one that cannot be.
_EXPLAINED, _NEGATIVE = 1e-10, -1e-6


def pivoted_cholesky(
    gram: Gram, weights: Floats, rank: int, random: np.random.Generator
) -> tuple[Indices, Floats] | None:
    """At most `rank` pivots and L, with K near L @ L.T. None if K proves to be indefinite.

    L[pivots] is lower triangular. There are fewer pivots if they already explain every row.
    """
    diagonal, everyone = gram.diagonal(), np.arange(gram.size)
    left, factor = diagonal.copy(), np.empty((gram.size, min(rank, gram.size)))
    pivots = everyone[:0]
    while (left >= _NEGATIVE * np.abs(diagonal)).all():
        checkpoint()
        odds = np.where(left > _EXPLAINED * diagonal, weights * left, 0.0)
        known = factor[:, : len(pivots)]
        if len(pivots) == factor.shape[1] or not odds.any():
            return pivots, known
        drawn = random.choice(gram.size, min(BATCH, factor.shape[1]), p=odds / odds.sum())
        remainder = gram.block(drawn, drawn) - known[drawn] @ known[drawn].T
        bars = np.maximum(random.random(len(drawn)) * left[drawn], _EXPLAINED * diagonal[drawn])
        left[drawn] = remainder.diagonal()  # so that rounding cannot draw a row for ever
        kept, corner = _thin(remainder, bars, factor.shape[1] - len(pivots))
        if len(kept):
            new = factor[:, len(pivots) : len(pivots) + len(kept)]
            for part in spans(gram.size, 8192):
                new[part] = gram.block(everyone[part], drawn[kept])
            _eliminate(new, known, known[drawn[kept]], corner)
            left -= np.einsum("ij,ij->i", new, new)
            pivots = np.concatenate([pivots, drawn[kept]])
            left[pivots] = 0.0
    return None


def _thin(remainder: Floats, bars: Floats, most: int) -> tuple[Indices, Floats]:
    """Accept or reject a batch of draws in turn, and give the Cholesky factor of those kept.

    A draw is kept if what the earlier ones leave unexplained of it exceeds its bar.
    """
    kept: list[int] = []
    lower = np.zeros(remainder.shape)
    for j in range(len(bars)):
        column = remainder[j:, j] - lower[j:, :j] @ lower[j, :j]
        if column[0] > bars[j] and len(kept) < most:
            lower[j:, j] = column / np.sqrt(column[0])
            kept.append(j)
    return np.array(kept, dtype=np.intp), lower[np.ix_(kept, kept)]


def _eliminate(new: Floats, known: Floats, pivot_rows: Floats, corner: Floats) -> None:
    """Turn columns of K into columns of L, in place."""

    def strip(part: slice) -> None:
        if known.shape[1]:
            blas.add_product(new[part], known[part], pivot_rows.T, -1.0)
        blas.divide_by_triangle(new[part], corner, transpose=True)

    in_parallel(strip, spans(len(new), 1024))


def spread_out(gram: Gram, weights: Floats, rank: int, random: np.random.Generator) -> Indices:
    """At most `rank` rows, far apart in the distance |k(x, x) + k(y, y) - 2 k(x, y)|."""
    diagonal, nearest = gram.diagonal(), np.full(gram.size, np.inf)
    odds = weights
    picked: list[int] = []
    while len(picked) < rank and odds.any():
        checkpoint()
        picked.append(row := random.choice(gram.size, p=odds / odds.sum()))
        distances = np.abs(diagonal + diagonal[row] - 2 * gram.columns(np.array([row]))[0])
        # Under an indefinite kernel, rows at no distance may yet differ.
        nearest = np.minimum(nearest, distances + np.finfo(float).tiny ** 0.5)
        nearest[row] = 0.0
        odds = weights * nearest
    return np.array(picked, dtype=np.intp)
