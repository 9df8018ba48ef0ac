"""Adaptive ridge regression (Grandvalet 1998): a ridge with one penalty p_j for each of d inputs.

    minimise  sum_i w_i r_i^2 / 2 + sum_j p_j b_j^2 / 2   subject to  mean(1 / p_j) = 1 / alpha

The best penalties for given b are p_j = alpha mean|b| / |b_j|. With mu = alpha / d, that leaves

    f(b) = sum_i w_i r_i^2 / 2  +  mu (sum_j |b_j|)^2 / 2,

whose optimum is that of the LASSO with l1 = mu sum_j |b_j|. With g = X.T W r, the duality gap is

    (max|g| - l1)^2 / (2 mu)  +  sum_j (max|g| |b_j| - g_j b_j)  >=  f(b) - f*.

Write b = u - v with u, v >= 0. The penalty is then the squared error of one more row, all ones,
of weight mu and target 0. What remains is non-negative least squares, which `working_set` solves.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from boxkernel.gram.base import ALL, Gram
from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.lasso import rescale, unit_of
from boxkernel.solvers.least_squares.working_set import minimise
from boxkernel.solvers.solution import Solution, Stop


def solve_adaptive_ridge(
    X: Rows, t: Floats, weights: Floats, alpha: float, stop: Stop, *, intercept: bool, spare: int
) -> Solution:
    """One coefficient for each column of X, a float64 array or CSR matrix that may be changed."""
    shares = weights / weights.sum() * intercept
    means, level = shares @ X, float(shares @ t)
    if sparse.issparse(X):
        matrix = _Signed(X, means, spare)
    else:
        X -= means
        matrix = _Signed(X, shares @ X, spare)
    unit, mu = unit_of(t - level, weights), alpha / X.shape[1]
    design, targets = Design(matrix, np.append(weights, mu)), np.append(t - level, 0.0) / unit
    split = minimise(design, targets, _Positive(mu), stop, np.zeros(2 * X.shape[1]))
    solution = rescale(replace(split, coef=_join(split.coef)), unit)
    return replace(solution, intercept=level - float(means @ solution.coef))


def _join(pairs: Floats) -> Floats:
    """u - v"""
    return pairs[: len(pairs) // 2] - pairs[len(pairs) // 2 :]


@dataclass(frozen=True)
class _Positive:
    mu: float

    def piece(self, coef: Floats, g: Floats, index: Indices) -> tuple[Floats, Floats, Floats]:
        return np.zeros(len(index)), np.full(len(index), math.inf), np.zeros(len(index))

    def certify(self, coef: Floats, g: Floats, noise: Floats, loss: float) -> tuple[float, float]:
        b, g = _join(coef), _join(g) / 2
        steepest, size = float(np.abs(g).max()), float(np.abs(b).sum())
        doubt = float((np.abs(g) + noise[: len(b)]).max()) - steepest
        gap = (abs(steepest - self.mu * size) + doubt) ** 2 / (2 * self.mu)
        return loss, gap + float(np.sum((steepest + doubt + noise[: len(b)]) * np.abs(b) - g * b))


class _Signed(Gram):
    """The design [[X - means, means - X], [1, 1]], never formed, so that a sparse X stays so."""

    symmetric = False

    def __init__(self, X: Rows, means: Floats, spare: int) -> None:
        self.X, self.means, self.spare = X, means, spare
        self.size, self.width = X.shape[0] + 1, X.shape[1]

    def columns(self, index: Indices, rows: slice = ALL, out: Floats | None = None) -> Floats:
        inputs, signs = index % self.width, np.where(index < self.width, 1.0, -1.0)
        values = self.X[rows][:, inputs]
        values = values.toarray() if sparse.issparse(values) else values
        out = np.empty((len(index), len(range(self.size)[rows]))) if out is None else out
        out[:, : len(values)] = ((values - self.means[inputs]) * signs).T
        out[:, len(values) :] = 1.0
        return out

    def matmul(
        self, coef: Floats, columns: Indices | None = None, rows: Indices | None = None
    ) -> Floats:
        whole = coef if columns is None else np.bincount(columns, coef, 2 * self.width)
        b = _join(np.asarray(whole, dtype=float))
        product = np.append(self.X @ b - self.means @ b, coef.sum())
        return product if rows is None else product[rows]

    def rmatmul(self, vector: Floats, columns: Indices | None = None) -> Floats:
        g = vector[:-1] @ self.X - self.means * vector[:-1].sum()
        product = np.concatenate([g, -g]) + vector[-1]
        return product if columns is None else product[columns]

    def block(self, rows: Indices, columns: Indices) -> Floats:
        values = dense(self.X[np.minimum(rows, self.size - 2)]) - self.means
        return np.where(
            rows[:, None] < self.size - 1, np.hstack([values, -values])[:, columns], 1.0
        )

    def subset(self, index: Indices) -> Gram:
        return _Signed(self.X[index], self.means, self.spare)
