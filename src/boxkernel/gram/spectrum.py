"""The eigenvalues of a weighted kernel matrix, and the Gram whose negative ones are repaired.

A weight of k stands for k copies of a row, so the matrix to decompose is R K R = U L U.T, with R
the diagonal of the roots of the weights. The repair multiplies each eigenvalue by a factor h: 0
(clip) or -1 (flip) where it is negative. That is K P with P = R U h U.T / R, a linear map that
applies to the kernel values of any new row too (Chen, Garcia, Gupta, Rahimi and Cazzanti 2009).
Folding P into the coefficients repairs the test rows at no cost, but makes every row a centre.
"""

import numpy as np
from scipy import sparse

from boxkernel.gram.base import Gram
from boxkernel.gram.stored import StoredGram
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.cores import interruptible
from boxkernel.runtime.memory import Budget
from boxkernel.runtime.messages import Message, Setting

#: For each entry: the matrix, LAPACK's copy and workspace, and the eigenvectors.
EIGEN_BYTES = 40
_EXPORT_BYTES = 32  # for each dense coefficient, with its copies on the way to the model


def decompose(gram: Gram, weights: Floats, purpose: str) -> tuple[Floats, Floats]:
    """L and U. `purpose` names the caller in a refusal."""
    Budget(gram.spare).require(
        EIGEN_BYTES * gram.size**2, Message(purpose, f" on {gram.size:,} rows")
    )
    root = np.sqrt(weights)
    matrix = gram.columns(np.arange(gram.size))
    matrix *= root
    matrix *= root[:, None]
    return interruptible(lambda: np.linalg.eigh(matrix))


class RepairedGram(StoredGram):
    """A positive semidefinite stand-in for an indefinite Gram. Make one with `repair`."""

    #: P = I - left @ right.T
    left: Floats
    right: Floats

    def export(self, coef: Floats, support: Indices) -> tuple[Floats, Indices]:
        purpose = f"A repaired kernel keeps every row for each of {coef.shape[0]:,} machines, which"
        if sparse.issparse(coef):  # the plan has counted on their zeros
            Budget(self.spare).require(_EXPORT_BYTES * coef.shape[0] * self.size, purpose)
        full = -(coef @ self.right[support]) @ self.left.T
        full[:, support] += coef
        return full, np.arange(self.size)


def repair(gram: Gram, weights: Floats, spectrum: str) -> Gram:
    """The Gram with its negative eigenvalues clipped or flipped; itself if it has none."""
    values, vectors = decompose(gram, weights, Message(Setting("spectrum", spectrum)))
    negative = values < -gram.size * np.finfo(float).eps * np.abs(values).max()
    if not negative.any():
        return gram
    removed = 1.0 if spectrum == "clip" else 2.0
    root, vectors = np.sqrt(weights)[:, None], vectors[:, negative]
    right = vectors / root
    matrix = gram.columns(np.arange(gram.size))
    blas.add_product(matrix, right * values[negative], right.T, -removed)
    spare = gram.spare - matrix.nbytes - 2 * right.nbytes
    repaired = RepairedGram(matrix, symmetric=True, spare=spare)
    repaired.left, repaired.right = removed * root * vectors, right
    return repaired


class DecomposedGram(StoredGram):
    """A Gram that knows L and U for the training weights, from which any ridge is solved in n^2."""

    def __init__(self, gram: Gram, weights: Floats) -> None:
        self.values, self.vectors = decompose(gram, weights, "A grid of ridges")
        matrix = gram.columns(np.arange(gram.size))
        super().__init__(matrix, symmetric=True, spare=gram.spare - 2 * matrix.nbytes)
        self.source = gram

    def export(self, coef: Floats, support: Indices) -> tuple[Floats, Indices]:
        return self.source.export(coef, support)
