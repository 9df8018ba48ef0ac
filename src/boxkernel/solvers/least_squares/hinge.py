"""A start for the box machine: roughly the SVM without an intercept, which has the same box.

The SVM moves b_j while the residual r_j is not 0, and the box machine while (K.T r)_j is not. Under
a radial kernel they share most of their support. But the SVM's matrix is K, not K.T K, so a few
passes of coordinate descent come near its optimum, for about the cost of reading K once.
"""

import numpy as np
from scipy.linalg.lapack import dpstrf

from boxkernel.gram import Gram
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.compiler import compiled

_PASSES, _SWEEPS = 3, 10  # over all the variables, and over a block
_BLOCK = 128
_SLACK = 0.1  # a residual that is not worth a move
_NEGLIGIBLE = 1e-6  # a pivot, for the diagonal


def suits(gram: Gram) -> bool:
    """Whether a sample of K has an even diagonal, and is positive definite of nearly full rank.

    A kernel of low rank has many optima, and a start from 0 finds a far sparser one.
    """
    sample = np.random.default_rng(0).permutation(gram.size)[:_BLOCK]
    diagonal = (block := gram.block(sample, sample)).diagonal()
    if not (gram.symmetric and 0 < diagonal.max() < 2 * diagonal.min()):
        return False
    return bool(dpstrf(block, tol=_NEGLIGIBLE * diagonal.max())[2] > 0.75 * len(sample))


def rough_svm(gram: Gram, t: Floats, lower: Floats, upper: Floats) -> Floats:
    """Its coefficients. Each block is the next variables that have reason to move."""
    coef, residual, random = np.zeros(len(t)), t.copy(), np.random.default_rng(0)
    for _ in range(_PASSES):
        waiting = random.permutation(len(t))
        while True:
            moves = ((residual > _SLACK) & (coef < upper)) | ((residual < -_SLACK) & (coef > lower))
            if not len(places := np.flatnonzero(moves[waiting])[:_BLOCK]):
                break
            block = np.sort(waiting[places])
            waiting = waiting[places[-1] + 1 :] if len(places) == _BLOCK else waiting[:0]
            moved = coef[block]
            _descend(gram.block(block, block), moved, residual[block], lower[block], upper[block])
            changed = np.flatnonzero(step := moved - coef[block])
            residual -= gram.matmul(step[changed], block[changed])
            coef[block] = moved
    return coef


@compiled
def _descend(K: Floats, coef: Floats, residual: Floats, lower: Floats, upper: Floats) -> None:
    for _ in range(_SWEEPS):
        for j in range(coef.size):
            row = K[j]
            if abs(residual[j]) > _SLACK and row[j] > 0.0:
                moved = min(max(coef[j] + residual[j] / row[j], lower[j]), upper[j])
                step, coef[j] = moved - coef[j], moved
                for i in range(coef.size if step else 0):
                    residual[i] -= step * row[i]
