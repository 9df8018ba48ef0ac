"""The Nystrom approximation: k(x, y) is near l(x) S l(y), with l(x) = k(x, landmarks) T.

T is an inverse square root of the landmarks' own matrix, and the diagonal S holds the signs of its
eigenvalues. Everything here is learnt from a sample, at a cost that does not depend on n.
"""

from dataclasses import dataclass, replace

import numpy as np

from boxkernel.gram.binding import bind
from boxkernel.gram.landmarks import pivoted_cholesky, spread_out
from boxkernel.gram.sample import Block
from boxkernel.gram.streamed import StreamedGram
from boxkernel.kernels import Kernel
from boxkernel.kernels.measure import Points
from boxkernel.kernels.tiles import Tiler
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.cores import interruptible

_TILE = 2**15
_NOISE = 1e-11  # of the largest eigenvalue


def count_candidates(rank: int) -> int:
    """How many rows the landmarks are chosen from."""
    return max(10 * rank, 2000)


def count_probes(rank: int) -> int:
    """How many other rows the error is measured on."""
    return int(np.clip(rank, 256, 512))


def sample_size(rank: int) -> int:
    """The rows to sample: candidates for landmarks, and probes of the error.

    In a table with fewer rows than this, the two overlap.
    """
    return count_candidates(rank) + count_probes(rank)


@dataclass(frozen=True)
class Basis:
    """`transform` is T.T, which is lower triangular if it comes from a Cholesky factor."""

    tiler: Tiler
    landmarks: Points
    transform: Floats
    signs: Floats
    triangular: bool

    def _points(self, block: Block, which: Indices | slice) -> Points:
        return self.tiler.measure.prepare(block.X, block.index[which], block.numbers[which])

    def values(self, block: Block, which: Indices | slice, out: Floats) -> Floats:
        """k(x, landmarks) for some rows of a block, into `out`."""
        return self.tiler.fill(self._points(block, which), self.landmarks, out)

    def of(self, block: Block, which: Indices | slice, out: Floats | None = None) -> Floats:
        """l(x) for some rows of a block, in `out` or a new array."""
        rows = len(block.index[which])
        out = np.empty((rows, len(self.signs))) if out is None else out
        if not self.triangular:
            values = self.values(block, which, np.empty((rows, len(self.landmarks))))
            return np.matmul(values, self.transform.T, out=out)
        blas.multiply_by_triangle(self.values(block, which, out), self.transform, transpose=True)
        return out

    def scores(self, block: Block, which: Indices, coef: Floats) -> Floats:
        """k(x, landmarks) @ coef for some rows of a block."""
        return self.tiler.matmul(self._points(block, which), self.landmarks, coef)


def approximate(
    kernel: Kernel,
    sample: Block,
    rows: int,
    rank: int,
    random: np.random.Generator,
) -> tuple[Basis, Indices, float]:
    """The basis, its landmarks' places in the sample of `rows` rows, and its estimated error."""
    everyone = np.arange(len(sample.index))
    probes, pool = everyone[-count_probes(rank) :], everyone[: count_candidates(rank)]
    weights = sample.weights[probes]
    kernel, probed = bind(
        kernel,
        sample.X,
        sample.index[probes],
        weights,
        memory=2**40,
        needs_symmetry=True,
        numbers=sample.numbers[probes],
    )
    exact = probed.columns(np.arange(len(probes)))
    measure, points = kernel.bind(sample.X, sample.index, sample.numbers)
    tiler = Tiler(kernel, measure, _TILE)
    gram, found = StreamedGram(tiler, points[: len(pool)], True, 0), None
    if kernel.definite or _looks_definite(exact):
        found = pivoted_cholesky(gram, sample.weights[pool], rank, random)
    if triangular := found is not None and len(found[0]) > 0:
        picked, transform = found[0], np.tril(found[1][found[0]])
        blas.invert_triangle(transform)
        signs = np.ones(len(picked))
    else:
        picked = spread_out(gram, sample.weights[pool], rank, random)
        transform, signs = _inverse_root(gram.block(picked, picked))
    landmarks = measure.prepare(sample.X, sample.index[picked], sample.numbers[picked])
    basis = Basis(tiler, landmarks, transform, signs, triangular)
    features = basis.of(sample, probes)
    if not triangular:
        count = _stable_terms(exact, features, signs)
        basis = replace(basis, transform=transform[:count], signs=signs[:count])
        features = features[:, :count]
    return basis, picked, _error(exact, (features * basis.signs) @ features.T, weights, rows)


def _looks_definite(matrix: Floats) -> bool:
    values = np.linalg.eigvalsh(matrix)
    return bool(values[0] >= -_NOISE * values[-1])


def _inverse_root(matrix: Floats) -> tuple[Floats, Floats]:
    """T.T and the signs, from the largest eigenvalue in size down to rounding."""
    values, vectors = interruptible(lambda: np.linalg.eigh(matrix))
    sizes = np.abs(values)
    kept = np.argsort(-sizes)[: np.count_nonzero(sizes > _NOISE * sizes.max())]
    if not len(kept):
        return np.zeros((1, len(matrix))), np.ones(1)
    return vectors.T[kept] / np.sqrt(sizes[kept, None]), np.sign(values[kept])


def _stable_terms(exact: Floats, features: Floats, signs: Floats) -> int:
    """How many terms to keep of an indefinite approximation.

    An eigenvalue may fall near 0 by chance, and its inverse then swamps the rest (Nakatsukasa and
    Park 2023). So the sum ends where it is nearest to the kernel on the probes.
    """
    overlaps = (features.T @ features) ** 2 * signs * signs[:, None]
    gains = 2 * signs * np.einsum("ik,ik->k", features, exact @ features)
    total = np.vdot(exact, exact)
    errors = total + np.cumsum(2 * np.tril(overlaps).sum(axis=1) - overlaps.diagonal() - gains)
    return 1 + int(np.flatnonzero(errors <= abs(errors.min()) + 1e-13 * total)[-1])


def _error(exact: Floats, approximation: Floats, weights: Floats, rows: int) -> float:
    """The relative error in the Frobenius norm, estimated from a sample.

    The diagonal is a larger part of a sample than of the whole matrix, so it gets less weight.
    """
    pairs = np.outer(weights, weights) / weights.max() ** 2
    pairs[np.diag_indices(len(weights))] *= max(len(weights) - 1, 1) / max(rows - 1, 1)
    size = np.vdot(pairs, exact**2)
    return float(np.sqrt(np.vdot(pairs, (exact - approximation) ** 2) / size)) if size else 0.0
