"""Ridge regression on sparse blocks of columns, each block with its own prior variance:

    y = Z b + sum over blocks of X_k w_k + noise,        w_k ~ N(0, noise variance / penalty_k)

Z holds a table's ordinary features. A block is the words of a text, or the levels of a code, which
makes these crossed random effects. Fitted together, each effect is net of all the others.

b is eliminated exactly, and w is found by conjugate gradients. The penalties maximise the evidence
by MacKay's updates, with each block's degrees of freedom estimated from one random probe.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from boxkernel.runtime.arrays import Floats, spans
from boxkernel.runtime.cores import checkpoint, in_parallel

_DENSE_PENALTY = 3.0
_ROUNDS, _MOST_STEPS = 7, 100
_ROUGH, _CLOSE = 3e-2, 3e-3  # residuals, relative to the right-hand side
_PENALTIES = 1e-2, 1e4


@dataclass(frozen=True)
class SparseRidge:
    """`blocks` are the columns of X. The solves end early once `proceed` says no."""

    Z: Floats
    X: sparse.csr_matrix
    blocks: list[slice]
    proceed: Callable[[], bool]

    def penalties(self, y: Floats, weights: Floats, random: np.random.Generator) -> Floats:
        """One for each block, shared by the outputs."""
        system, root = _System(self, weights), np.sqrt(weights)[:, None]
        probe = random.choice([-1.0, 1.0], (len(y), 1)) / root
        rights = [system.right(y), system.right(probe)]
        penalties, solved = np.full(len(self.blocks), 2.0), [0 * right for right in rights]
        for _ in range(_ROUNDS):
            jobs = list(zip(rights, solved, strict=True))
            solved = in_parallel(lambda job: system.solve(penalties, *job, _ROUGH), jobs)  # noqa: B023
            coef, probed = solved
            freedoms = np.array([np.vdot(rights[1][b], probed[b]) for b in self.blocks]).clip(0.3)
            sizes = np.array([np.vdot(coef[b], coef[b]) for b in self.blocks]) + 1e-30
            misfit = np.sum((root * system.residuals(y - self.X @ coef)) ** 2)
            spare = max(len(y) - freedoms.sum() - self.Z.shape[1] / 2, len(y) / 10)
            penalties = (freedoms * misfit / spare / sizes).clip(penalties / 8, penalties * 8)
            penalties = penalties.clip(*_PENALTIES)
        return penalties

    def fit(self, y: Floats, weights: Floats, penalties: Floats) -> tuple[Floats, Floats]:
        """w and b. A row of weight 0 has no influence on either."""
        system = _System(self, weights)
        right = system.right(y)
        coef = system.solve(penalties, right, 0 * right, _CLOSE)
        return coef, system.dense_coef(y - self.X @ coef)

    @cached_property
    def squares(self) -> sparse.csr_matrix:
        return sparse.csr_matrix((self.X.data**2, self.X.indices, self.X.indptr), self.X.shape)


class _System:
    """The normal equations in w under some row weights, in float32."""

    def __init__(self, ridge: SparseRidge, weights: Floats) -> None:
        self.ridge, self.weights = ridge, weights.astype(np.float32)[:, None]
        normal = _DENSE_PENALTY * np.eye(ridge.Z.shape[1])
        for strip in spans(len(weights), 4096):
            rows = ridge.Z[strip] * np.sqrt(self.weights[strip])
            normal += rows.T @ rows
        self.root = np.linalg.inv(np.linalg.cholesky(normal))
        self.diagonal = ridge.squares.T @ self.weights

    def dense_coef(self, y: Floats) -> Floats:
        sums = self.ridge.Z.T @ (self.weights * y.astype(np.float32))
        return (self.root.T @ (self.root @ sums)).astype(np.float32)

    def residuals(self, y: Floats) -> Floats:
        """What the ordinary features leave unexplained."""
        return y.astype(np.float32) - self.ridge.Z @ self.dense_coef(y)

    def right(self, y: Floats) -> Floats:
        return self.ridge.X.T @ (self.weights * self.residuals(y))

    def solve(self, penalties: Floats, right: Floats, start: Floats, tolerance: float) -> Floats:
        """Conjugate gradients for each column of `right`, preconditioned by the diagonal."""
        sizes = [block.stop - block.start for block in self.ridge.blocks]
        ridge = penalties.astype(np.float32).repeat(sizes)[:, None]
        scales = 1 / (self.diagonal + ridge)

        def times(v: Floats) -> Floats:
            return self.right(self.ridge.X @ v) + ridge * v

        x, residual = start.copy(), right - times(start) if start.any() else right.copy()
        direction = scales * residual
        size, enough = _dots(residual, direction), tolerance**2 * _dots(right, scales * right)
        for taken in range(_MOST_STEPS):
            checkpoint()
            if (taken >= 3 and (size <= enough).all()) or (taken and not self.ridge.proceed()):
                break
            product = times(direction)
            step = size / (_dots(direction, product) + 1e-30)
            x += step * direction
            residual -= step * product
            scaled = scales * residual
            size, before = _dots(residual, scaled), size
            direction = scaled + size / (before + 1e-30) * direction
        return x


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->j", a, b)
