"""The learnt kernel, as the covariance of a Gaussian process on rows of features f:

    K = sum over terms of amplitude k(|z - z'|^2)  +  f diag(linear^2) f'  +  1

Each term has its own linear map from f to z. These blocks are computed in the precision of their
input: float32 is twice as fast, and rounds far below the noise that most tables have.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.caches import WithCaches
from boxkernel.runtime.cores import checkpoint

_FAR = 30.0  # exp(-30) is as good as 0, and no product of two is denormal, which is slow
_TOUCHING = 3e-3  # a distance that float32 cannot tell from 0
_LEAF = 96


@dataclass(frozen=True, eq=False)
class Term(WithCaches):
    """amplitude * Kernel(kernel, sigma=1) on z = (f[inputs] * scales) @ mixing."""

    kernel: str
    amplitude: float
    inputs: Indices
    scales: Floats
    #: None stands for the identity.
    mixing: Floats | None = None

    def scaled(self, features: Floats) -> Floats:
        """The inputs before they are mixed."""
        return _scaled(features, self.inputs, self.scales)

    def mixed(self, scaled: Floats) -> Floats:
        """z, from the result of `scaled`."""
        return scaled if self.mixing is None else scaled @ self.mixing.astype(scaled.dtype)

    def embed(self, features: Floats) -> Floats:
        """z, in which the metric is Euclidean."""
        if self.mixing is None:
            return self.scaled(features)
        return features[:, : len(self._map)] @ self._map.astype(features.dtype, copy=False)

    @cached_property
    def _map(self) -> Floats:
        """Picking, scaling and mixing in one matrix, which spares two passes over the features."""
        assert self.mixing is not None
        whole = np.zeros((self.inputs.max() + 1, self.mixing.shape[1]))
        whole[self.inputs] = self.scales[:, None] * self.mixing
        return whole

    def block(self, a: Floats, b: Floats, *, slopes: bool = False) -> tuple[Floats, Floats]:
        """Kernel values on embedded rows, and with `slopes` their derivatives in -|a - b|^2."""
        values = _squared_distances(a, b)
        if a is b:
            np.fill_diagonal(values, 0.0)
        values, derivatives = _FORMULAS[self.kernel](values, slopes)
        if self.amplitude != 1:
            values *= self.amplitude
            derivatives *= self.amplitude
        return values, derivatives

    def pull_back(self, gradient: Floats) -> Floats:
        """The gradient in the scaled inputs, from the gradient in z."""
        return gradient if self.mixing is None else gradient @ self.mixing.T.astype(gradient.dtype)


@dataclass(frozen=True, eq=False)
class Covariance:
    """The kernel K, with the noise variance of a row (`noise`) and of a group (`shared`)."""

    terms: tuple[Term, ...]
    linear_inputs: Indices
    linear: Floats
    noise: float
    shared: float
    #: For each of the linear inputs, the sign that its coefficient must have, or 0.
    signs: Floats | None = None

    def regressors(self, features: Floats) -> Floats:
        """The columns whose inner products give the linear part and the constant."""
        scaled = _scaled(features, self.linear_inputs, self.linear)
        return np.hstack([scaled, np.ones((len(features), 1), features.dtype)])

    def embed(self, features: Floats) -> list[Floats]:
        """z for each term."""
        return [term.embed(features) for term in self.terms]

    def radial(self, a: list[Floats], b: list[Floats]) -> Floats:
        """The sum of the terms, on embedded rows."""
        total = self.terms[0].block(a[0], b[0])[0]
        for term, left, right in zip(self.terms[1:], a[1:], b[1:], strict=True):
            total += term.block(left, right)[0]
        return total

    def add_noise(self, matrix: Floats, variances: Floats, groups: Indices | None) -> None:
        """Turn K on some rows into the covariance of their targets."""
        matrix.flat[:: len(matrix) + 1] += variances
        if groups is not None:
            np.add(matrix, self.shared, out=matrix, where=groups[:, None] == groups)

    def noisier(self) -> "Covariance":
        """For where rounding leaves the matrix singular even in float64, as an exact target can."""
        if self.noise > 1:
            raise np.linalg.LinAlgError("The kernel matrix is singular at any noise.")
        return replace(self, noise=10 * self.noise)

    def precision(self, rows: int) -> type[np.floating]:
        """float32, unless its rounding would show beside the noise in a matrix of this size."""
        size = sum(term.amplitude for term in self.terms)
        return np.float32 if self.noise > 3e-6 * rows * size else np.float64


def invert_factor(matrix: Floats) -> None:
    """Replace the lower triangle by inv(L), where L @ L.T = matrix.

    Halving turns the work into products, which run twice as fast as LAPACK's solves with a
    triangle, and lets Ctrl-C in between them.
    """
    checkpoint()
    if len(matrix) <= _LEAF:
        if not blas.cholesky(matrix):
            raise np.linalg.LinAlgError("The kernel matrix is singular to rounding.")
        blas.invert_triangle(matrix)
        return
    half = (len(matrix) + 31) // 32 * 16
    first, between, second = matrix[:half, :half], matrix[half:, :half], matrix[half:, half:]
    invert_factor(first)
    blas.multiply_by_triangle(between, first, transpose=True)
    blas.add_square(second, between, -1.0)
    invert_factor(second)
    blas.multiply_by_triangle(between, first)
    blas.premultiply_by_triangle(between, second, -1.0)


def _scaled(features: Floats, inputs: Indices, scales: Floats) -> Floats:
    picked = features if len(inputs) == features.shape[1] else features.take(inputs, axis=1)
    return picked * scales.astype(features.dtype)


def _squared_distances(a: Floats, b: Floats) -> Floats:
    """Squared distances by one matrix product, with the norms appended as columns."""

    def extended(rows: Floats, factor: float, norm_at: int) -> NDArray:
        out = np.ones((len(rows), rows.shape[1] + 2), rows.dtype)
        np.multiply(rows, factor, out=out[:, :-2])
        out[:, norm_at] = np.einsum("ij,ij->i", rows, rows)
        return out

    centre = b.mean(axis=0)  # neighbours may lie far from the origin, where the sum would cancel
    distances = extended(a - centre, 1.0, -2) @ extended(b - centre, -2.0, -1).T
    return np.abs(distances, out=distances)


def _cauchy(d2: Floats, slopes: bool) -> tuple[Floats, Floats]:
    d2 += 1
    values = np.divide(1, d2, out=d2)
    return values, np.square(values) if slopes else np.empty(0)


def _gaussian(d2: Floats, slopes: bool) -> tuple[Floats, Floats]:
    d2 *= -0.5
    values = np.exp(d2.clip(-_FAR, 0, out=d2), out=d2)
    return values, 0.5 * values if slopes else np.empty(0)


def _exponential(d2: Floats, slopes: bool) -> tuple[Floats, Floats]:
    distances = np.sqrt(d2, out=d2)
    values = np.negative(distances.clip(0, _FAR, out=distances))
    np.exp(values, out=values)
    if not slopes:
        return values, np.empty(0)
    np.putmask(distances, distances < _TOUCHING, np.inf)  # the cusp has no derivative
    distances *= 2
    return values, np.divide(values, distances, out=distances)


_FORMULAS = {"cauchy": _cauchy, "gaussian": _gaussian, "exponential": _exponential}
