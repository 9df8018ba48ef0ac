"""The posterior variance of a Gaussian process, given some of its training rows:

    g(x) = k(x, x) - k(x, R) inv(K_RR + N) k(R, x)

R is a bounded sample, so nothing grows with the square of the number of rows. g is small among the
training rows, and rises towards k(x, x) in holes between them and away from them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats

#: The most rows in R.
REFERENCES = 768


@dataclass(frozen=True, eq=False)
class PosteriorVariance:
    """With `root` lower triangular, root' root is inv(K_RR + N). `noise` is N's diagonal."""

    root: Floats
    noise: Floats

    @classmethod
    def of(cls, matrix: Floats, noise: Floats) -> "PosteriorVariance":
        """From K_RR. If that is not definite, its negative eigenvalues count by their size."""
        noise = np.maximum(noise, 1e-10 * np.abs(matrix.diagonal()).max(initial=1e-300))
        try:
            factor = np.linalg.cholesky(matrix + np.diag(noise))
            return cls(solve_triangular(factor, np.eye(len(noise)), lower=True).copy(), noise)
        except np.linalg.LinAlgError:
            values, vectors = np.linalg.eigh(matrix)
            root = (vectors / np.sqrt(np.abs(values) + noise.mean())).T
            return cls(np.flip(np.linalg.qr(root[:, ::-1])[1]).copy(), noise)

    def __call__(self, block: Floats, diagonal: Floats) -> Floats:
        """g for rows whose kernel values with R are `block`, and with themselves `diagonal`."""
        whitened = np.array(block, float, order="C")
        if whitened.size:
            blas.multiply_by_triangle(whitened, self.root, transpose=True)
        return np.maximum(diagonal - np.einsum("ij,ij->i", whitened, whitened), 0.0)

    def left_out(self) -> Floats:
        """g for each row of R, given the others."""
        return np.maximum(1 / np.einsum("ij,ij->j", self.root, self.root) - self.noise, 0.0)
