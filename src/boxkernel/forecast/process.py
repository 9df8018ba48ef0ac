"""One Gaussian process on the changes of many series, which are read backwards from their ends.

The changes d_k = y(T - k) - y(T - k - 1) are stationary, and the level drops out. The Cholesky
factor of a short series is a leading block of a long one's. So one factor serves all the series,
and a series just ignores the innovations that lie before its start.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import toeplitz

from boxkernel.forecast.variograms import variogram
from boxkernel.gp.covariance import invert_factor
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.compiler import compiled


@dataclass(frozen=True, eq=False)
class Process:
    """A kernel, for series of up to `context` changes. Variances are in the kernel's own unit."""

    parameters: Floats
    periods: tuple[float, ...]
    context: int

    def variogram(self, count: int) -> Floats:
        return variogram(self.parameters, self.periods, np.arange(count, dtype=float))

    @cached_property
    def whitener(self) -> Floats:
        """The inverse of the Cholesky factor of the changes' covariance."""
        gamma = self.variogram(self.context + 1)
        matrix = toeplitz(np.diff(np.r_[gamma[1], gamma], 2))
        invert_factor(matrix)
        return np.tril(matrix).astype(np.float32)

    @cached_property
    def log_determinants(self) -> Floats:
        """Those of the covariance of the first n changes, for each n from 0."""
        return np.r_[0.0, -2 * np.cumsum(np.log(self.whitener.diagonal().astype(float)))]

    def innovations(self, changes: Floats, counts: Indices) -> tuple[Floats, Floats]:
        """Each series' innovations, and their sum of squares. It has `counts` changes."""
        found = changes.copy()
        blas.multiply_by_triangle(found, self.whitener, transpose=True)
        return found, _cut(found, counts)

    def gains(self, steps: Indices) -> Floats:
        """Innovations by steps: the covariance of each with y(T + step) - y(T)."""
        slopes = np.diff(self.variogram(self.context + steps.max() + 1))
        lags = np.arange(self.context)[:, None]
        return self.whitener @ (slopes[lags + steps] - slopes[lags]).astype(np.float32)

    def predict(
        self, innovations: Floats, counts: Indices, steps: Indices
    ) -> tuple[Floats, Floats]:
        """Series by steps: the mean and the variance of y(T + step) - y(T)."""
        gains, gamma = self.gains(steps), self.variogram(steps.max() + 1)
        explained = np.cumsum(np.square(gains, dtype=float), axis=0)
        explained = np.vstack([np.zeros(len(steps)), explained])[counts]
        # Rounding may explain too much, and nothing explains the next step's noise.
        least = self.whitener[-1, -1] ** -2.0
        return innovations @ gains, np.maximum(2 * gamma[steps] - explained, least)

    def correlation_root(self, count: int, steps: int) -> Floats:
        """The Cholesky factor of the correlations among the first steps, after `count` changes."""
        ahead = np.arange(1, steps + 1)
        gamma, gains = self.variogram(steps + 1), self.gains(ahead)[:count].astype(float)
        covariance = gamma[ahead, None] + gamma[ahead] - toeplitz(gamma[:-1]) - gains.T @ gains
        values, vectors = np.linalg.eigh(covariance)
        covariance = (vectors * values.clip(1e-9 * values[-1])) @ vectors.T
        root = np.linalg.cholesky(covariance)
        return root / np.linalg.norm(root, axis=1, keepdims=True)

    def bridge(self, changes: Floats, count: int, gaps: Indices) -> Floats:
        """What to add to a series' guesses at some `gaps`, to make them the expected values."""
        whitener = self.whitener[:count, :count]
        moves = (whitener[:, gaps] - whitener[:, gaps - 1]).astype(float)
        return -np.linalg.solve(moves.T @ moves, moves.T @ (whitener @ changes[:count]))


@compiled
def _cut(innovations: Floats, counts: Indices) -> Floats:
    """Set to 0 the innovations before each series' start, and sum the squares of the rest."""
    squares = np.empty(len(counts))
    for i in range(len(counts)):
        total = np.float32(0)
        for k in range(counts[i]):
            total += innovations[i, k] * innovations[i, k]
        innovations[i, counts[i] :] = 0
        squares[i] = total
    return squares
