"""Kernel ridge regression, and with an intercept the least squares SVM.

    minimise  sum_i w_i (t_i - (K a)_i - b)^2 / 2  +  alpha a.K a / 2

The optimum solves  A a + b = t  with  A = K + alpha / W,  and  sum(a) = 0  if there is an
intercept b, which is not penalised. With e the residual of that system, the duality gap is
sum_i w_i e_i^2 / 2. Under an indefinite kernel the solution is a stationary point.

One Cholesky factorisation, n^3 / 3 operations, serves all targets. Leaving row i out changes its
residual in closed form (Rifkin and Lippert 2007; Cawley and Talbot 2004), through the diagonal of
inv(A), which costs as much again.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import cho_solve

from boxkernel.gram import Gram
from boxkernel.gram.spectrum import EIGEN_BYTES, DecomposedGram, decompose
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, spans
from boxkernel.runtime.cores import in_parallel
from boxkernel.runtime.messages import Message, Setting
from boxkernel.solvers.solution import Solution, Status

_BLOCK = 256
_TRUSTED = 1e-6  # the gap beyond which a direct solve has been spoilt by rounding
_ADVICE = Message("Change alpha or C, or use ", Setting("spectrum", "clip"), ' or "flip".')


def singular(alpha: float) -> ValueError:
    """The refusal of a ridge that an eigenvalue cancels."""
    cause = f"The kernel is indefinite, and its eigenvalue {-alpha:.6g} cancels the ridge"
    return ValueError(Message(cause, ", so the system is singular. ", _ADVICE))


@dataclass(frozen=True, kw_only=True)
class Direct(Solution):
    """A Solution by factorisation, which tells whether it is a saddle point and no minimum."""

    saddle: bool


class Inverse(Protocol):
    """inv(A), in factors."""

    def solve(self, right: Floats) -> Floats:
        """inv(A) @ right"""

    def diagonal(self) -> Floats:
        """The diagonal of inv(A)."""


def direct_memory(rows: int) -> int:
    """The bytes that a Cholesky factorisation takes."""
    return 8 * rows * (rows + 3 * min(rows, _BLOCK))


def invert(gram: Gram, weights: Floats, alpha: float) -> Inverse | None:
    """Cholesky's factor, or failing that the eigenvectors; None if there is no room."""
    if isinstance(gram, DecomposedGram):
        return _Spectral(gram.values, gram.vectors, weights, alpha)
    if direct_memory(gram.size) > gram.spare:
        return None
    if (factor := _cholesky(gram, alpha / weights)) is not None:
        return _Triangular(factor)
    if EIGEN_BYTES * gram.size**2 > gram.spare:
        return None
    return _Spectral(*decompose(gram, weights, "An indefinite system"), weights, alpha)


def _cholesky(gram: Gram, ridge: Floats) -> Floats | None:
    """The Cholesky factor, or None if there is none. Blocks let all cores and Ctrl-C in."""
    n = gram.size
    matrix, parts = np.zeros((n, n)), spans(n, _BLOCK)

    def fill(part: slice) -> None:
        matrix[part, : part.stop] = gram.columns(np.arange(n)[part], slice(0, part.stop))

    in_parallel(fill, spans(n, _BLOCK // 4)[::-1])
    matrix.reshape(-1)[:: n + 1] += ridge
    for part in parts:
        corner, below = matrix[part, part], matrix[part.stop :, part]
        if not blas.cholesky(corner):
            return None
        in_parallel(
            lambda rows: blas.divide_by_triangle(below[rows], corner, transpose=True),  # noqa: B023
            spans(len(below), 2 * _BLOCK),
        )
        blas.add_to_triangle(matrix[part.stop :, part.stop :], below, below.T, -1.0)
    return matrix


class _Triangular:
    def __init__(self, lower: Floats) -> None:
        self.lower = lower

    def solve(self, right: Floats) -> Floats:
        return cho_solve((self.lower.T, False), right, check_finite=False)

    def diagonal(self) -> Floats:
        """The squared lengths of the columns of inv(L), each block of them by substitution."""
        n = len(self.lower)

        def lengths(part: slice) -> Floats:
            tail = self.lower[part.start :, part.start :]
            columns = np.eye(part.stop - part.start, len(tail))
            blas.divide_by_triangle(columns, tail, transpose=True)
            return np.einsum("ij,ij->i", columns, columns)

        return np.concatenate(in_parallel(lengths, spans(n, _BLOCK // 2)))


class _Spectral:
    def __init__(self, values: Floats, vectors: Floats, weights: Floats, alpha: float) -> None:
        shifted = values + alpha
        noise = len(values) * np.finfo(float).eps * np.abs(values).max()
        if (np.abs(shifted) <= 10 * noise)[values < -10 * noise].any():
            raise singular(alpha)
        # Directions that rounding has swamped get the least ridge that can be told from it.
        self.inverse = 1 / np.where(np.abs(shifted) > noise, shifted, noise)
        self.vectors, self.root = vectors, np.sqrt(weights)

    def solve(self, right: Floats) -> Floats:
        root = self.root[:, None]
        return root * (self.vectors @ (self.inverse[:, None] * (self.vectors.T @ (root * right))))

    def diagonal(self) -> Floats:
        return self.root**2 * np.einsum("ij,j,ij->i", self.vectors, self.inverse, self.vectors)


def solve_ridge(
    gram: Gram, targets: Floats, weights: Floats, alpha: float, *, intercept: bool
) -> list[Solution] | None:
    """A machine for each row of `targets`, by a direct solve, if there is room for one."""
    if (inverse := invert(gram, weights, alpha)) is None:
        return None
    coef, offsets, _ = _coefficients(inverse, targets, weights, intercept)
    saddle = isinstance(inverse, _Spectral) and inverse.inverse.min() < 0
    del inverse  # its memory is needed for the certificate
    objectives, gaps = certify(
        gram.matmul(coef), coef, targets.T - offsets, weights, alpha, gram.diagonal()
    )
    return [
        Direct(a, objective, gap, 1, direct_status(gap), b, saddle=saddle)
        for a, b, objective, gap in zip(coef.T, offsets, objectives, gaps, strict=True)
    ]


def direct_status(gap: float) -> Status:
    """The status of a direct solve. It can take no more steps, so `tol` does not apply."""
    return Status.OPTIMAL if gap <= _TRUSTED else Status.STALLED


def certify(
    fitted: Floats, coef: Floats, targets: Floats, weights: Floats, alpha: float, diagonal: Floats
) -> tuple[Floats, Floats]:
    """Objectives and relative gaps, from K @ coef and the targets less their intercepts.

    K's `diagonal` bounds its entries, and so the rounding in that product.
    """
    sizes = np.sqrt(np.abs(diagonal))[:, None]
    noise = np.finfo(float).eps * sizes * np.linalg.norm(sizes * coef, axis=0)
    residual = targets - fitted
    objectives = 0.5 * (weights @ residual**2 + alpha * np.sum(coef * fitted, axis=0))
    gaps = 0.5 * weights @ (np.abs(residual - alpha * coef / weights[:, None]) + noise) ** 2
    squares = np.average(targets**2, axis=0, weights=weights)
    return objectives, relative_gaps(gaps, objectives, squares)


def relative_gaps(gaps: Floats, objectives: Floats, mean_squares: Floats) -> Floats:
    """Gaps over objectives. A tiny objective is raised to a share of its targets' mean square."""
    return gaps / np.maximum(np.abs(objectives), 1e-3 * mean_squares + np.finfo(float).tiny)


def weighted_means(targets: Floats, weights: Floats) -> Floats:
    """Each machine's mean target. It is taken about the first, so a constant one is exact."""
    return targets[:, 0] + np.average(targets - targets[:, :1], axis=1, weights=weights)


def _coefficients(
    inverse: Inverse, targets: Floats, weights: Floats, intercept: bool
) -> tuple[Floats, Floats, Floats]:
    """Coefficients (rows by machines), intercepts, and what an intercept takes off inv(A)[i, i]."""
    if not intercept:
        return inverse.solve(targets.T), np.zeros(len(targets)), np.zeros(len(weights))
    means = weighted_means(targets, weights)
    solved = inverse.solve(np.column_stack([targets.T - means, np.ones(len(weights))]))
    free, ones = solved[:, :-1], solved[:, -1]
    if not abs(ones.sum()) > 1e-15 * np.abs(ones).sum():
        cause = (
            "The kernel is indefinite or the ridge too small, and the intercept is undetermined."
        )
        raise ValueError(Message(cause, " ", _ADVICE))
    shifts = free.sum(axis=0) / ones.sum()
    return free - np.outer(ones, shifts), means + shifts, ones**2 / ones.sum()


def leverages(
    gram: Gram, targets: Floats, weights: Floats, alpha: float, *, intercept: bool
) -> tuple[Floats, Floats]:
    """The residuals (rows by machines), and 1 minus each row's leverage on its own fitted value.

    Their quotient is the residual of the row when it is left out.
    """
    inverse = invert(gram, weights, alpha)
    assert inverse is not None  # the fit had room for it
    coef, _, correction = _coefficients(inverse, targets, weights, intercept)
    ridge = alpha / weights
    return ridge[:, None] * coef, ridge * (inverse.diagonal() - correction)
