"""The ridge system of `solvers.ridge`, for a matrix too large to factorise.

    (K + alpha / W) a + b = t,   with sum(a) = 0 if there is an intercept b

Conjugate gradients need only products with K, one for each step and for all targets together. The
preconditioner is the same system under K = L L.T, from as much of a randomly pivoted Cholesky
factor as the memory holds (Diaz, Epperly, Frangella, Tropp and Webber 2023). An intercept is kept
out by projecting each step onto sum(a) = 0.

An indefinite K is preconditioned by the absolute values of its leading eigenvalues. Its residual
may then leap about, so what is kept is the blend of the steps whose residual is least (Zhou and
Walker 1994). That residual is computed afresh for the certificate.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve, qr

from boxkernel.gram import Gram
from boxkernel.gram.landmarks import BATCH, pivoted_cholesky, spread_out
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, spans
from boxkernel.runtime.cores import checkpoint, interruptible
from boxkernel.solvers.linear_system.ridge import certify, weighted_means
from boxkernel.solvers.solution import Progress, Solution, Status, Stop

_VECTORS = 36  # for each machine: the method's own, and the partial sums of a product with K
_LEAST_RANK = 32
_PATIENCE = 100
_STRIP = 512


def least_memory(rows: int, machines: int) -> int:
    """The bytes for the method's vectors and the smallest preconditioner."""
    return _memory(rows, machines, min(_LEAST_RANK, rows))


def _memory(rows: int, machines: int, rank: int) -> int:
    batch = 2 * min(rank, BATCH) * min(rows, 8192)
    return 8 * (rows * (rank + _VECTORS * machines) + batch + rank * (5 * rank + _STRIP))


def _rank(gram: Gram, machines: int) -> int:
    """The preconditioner's rank. At most, its factor costs about five products with K."""
    ranks = range(_LEAST_RANK, int(8 * np.sqrt(gram.size)) + 1, 8)
    fitting = [rank for rank in ranks if _memory(gram.size, machines, rank) <= gram.spare]
    return min(max(fitting, default=_LEAST_RANK), gram.size)


def _factor(gram: Gram, weights: Floats, rank: int) -> Floats:
    """L, with L L.T near K, or near K with its negative eigenvalues flipped."""
    random = np.random.default_rng(0)
    if found := pivoted_cholesky(gram, weights, rank, random):
        return found[1] if len(found[0]) else np.zeros((gram.size, 1))
    root, strips = np.sqrt(weights)[:, None], spans(gram.size, _STRIP)
    columns = gram.columns(spread_out(gram, weights, rank, random)).T
    columns *= root
    basis = interruptible(lambda: qr(columns, True, mode="economic", check_finite=False)[0])
    basis *= root
    everyone = np.arange(gram.size)
    core = sum(basis[part].T @ gram.matmul(basis, rows=everyone[part]) for part in strips)
    values, vectors = np.linalg.eigh(core)
    for part in strips:
        basis[part] = basis[part] @ vectors * np.sqrt(np.abs(values)) / weights[part, None]
    return basis


class _Preconditioner:
    """inv(L L.T + alpha / W) by Woodbury's identity, within sum(a) = 0 if there is an intercept."""

    def __init__(self, factor: Floats, weights: Floats, alpha: float, intercept: bool) -> None:
        self.factor, self.weights = factor, weights[:, None]
        self.lower = np.zeros((factor.shape[1],) * 2)
        for part in spans(len(factor), _STRIP):
            checkpoint()
            blas.add_square(self.lower, (factor[part] * np.sqrt(self.weights[part])).T)
        # A ridge near rounding would make the identity cancel.
        self.alpha = max(alpha, 1e-10 * np.trace(self.lower))
        self.lower[np.diag_indices(len(self.lower))] += self.alpha
        blas.cholesky(self.lower)
        self.ones = self._solve(np.ones_like(self.weights)) if intercept else None

    def _solve(self, right: Floats) -> Floats:
        inner = cho_solve((self.lower.T, False), self.factor.T @ (self.weights * right))
        return self.weights * (right - self.factor @ inner) / self.alpha

    def __call__(self, right: Floats) -> Floats:
        solved = self._solve(right)
        if self.ones is None:
            return solved
        return solved - self.ones * (solved.sum(axis=0) / self.ones.sum())


def solve(
    gram: Gram, targets: Floats, weights: Floats, alpha: float, stop: Stop, *, intercept: bool
) -> list[Solution]:
    """A machine for each row of `targets`."""
    found = [Solution.unfinished(np.zeros(gram.size))] * len(targets)
    units = np.ldexp(1.0, np.frexp(np.abs(targets).max(axis=1))[1])  # lest squares underflow
    with stop.cutting_short(gram.size):
        for found in _steps(gram, targets / units[:, None], weights, alpha, stop, intercept):  # noqa: B007
            pass
    return [
        replace(s, coef=u * s.coef, objective=u * u * s.objective, intercept=u * s.intercept)
        for s, u in zip(found, units, strict=True)
    ]


def _steps(
    gram: Gram, targets: Floats, weights: Floats, alpha: float, stop: Stop, intercept: bool
) -> Iterator[list[Solution]]:
    """The machines before each step, as they would be if the time ran out, and at the end."""
    factor = _factor(gram, weights, _rank(gram, len(targets)))
    precondition = _Preconditioner(factor, weights, alpha, intercept)
    means = weighted_means(targets, weights) if intercept else np.zeros(len(targets))
    centred, ridge, diagonal = targets.T - means, alpha / weights[:, None], gram.diagonal()

    def misfit(coef: Floats, fitted: Floats) -> tuple[Floats, Floats]:
        residual = centred - fitted - ridge * coef
        shifts = intercept * np.average(residual, axis=0, weights=weights)
        return residual - shifts, shifts

    # Each of these holds some coefficients, and K times them.
    latest, kept = np.zeros((2, 2, *centred.shape))
    direction, last = np.zeros(centred.shape), np.ones(len(targets))
    steps, fresh, progress = 0, True, Progress(_PATIENCE)
    while True:
        least, shifts = misfit(*kept)
        objectives, gaps = certify(kept[1], kept[0], centred - shifts, weights, alpha, diagonal)
        status = stop.check(gaps.max(), steps, stalled=progress.stalled(0.0, gaps.max()))
        ends = [Status.OPTIMAL if fresh and gap <= stop.tol else status for gap in gaps]
        machines = zip(kept[0].T, objectives, gaps, ends, means + shifts, strict=True)
        yield [
            Solution(a, objective, gap, steps, end if fresh and end else Status.MAX_TIME, b)
            for a, objective, gap, end, b in machines
        ]
        if status is not None and fresh:
            return
        if status is not None:
            kept[1], fresh = gram.matmul(kept[0]), True
            latest[:], direction[:] = kept, 0.0
            continue
        residual = misfit(*latest)[0]
        step = precondition(residual)
        size = np.sum(step * residual, axis=0)
        moving = (gaps > 0.01 * stop.tol) & (size > 0)
        direction = moving * (step + size / last * direction)
        image = gram.matmul(direction)
        length = _ratio(size, np.sum(direction * (image + ridge * direction), axis=0))
        latest += length * np.array([direction, image])
        change = least - misfit(*latest)[0]
        kept += _ratio(weights @ (least * change), weights @ change**2) * (latest - kept)
        steps, fresh, last = steps + 1, False, np.where(moving, size, 1.0)


def _ratio(above: Floats, below: Floats) -> Floats:
    """above / below, or 0 for a machine that has converged and so has 0 below."""
    return np.divide(above, below, out=np.zeros(len(above)), where=below != 0)
