"""The box machine's leave-one-out scores, in closed form.

Suppose that leaving out a row moves no other coefficient onto or off a bound. The fit is then plain
least squares on the free columns, with a hat matrix H. Row i leaves in two steps.

1. Its column leaves. If b_i is on a bound, the residual r_i gains b_i ((I - H) K)_ii. If it is
   free, then r_i and the leverage H_ii change as when any regressor is dropped.
2. Its equation leaves, which divides r_i by 1 - H_ii.
"""

import numpy as np

from boxkernel.gram.low_rank import root_of
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Mask

_JITTER = 1e-10  # equal rows have equal columns
_LEAST_ROOM = 1e-3  # for 1 - H_ii


def left_out_scores(K: Floats, t: Floats, weights: Floats, coef: Floats, is_free: Mask) -> Floats:
    """Each row's score from a machine that was fitted without it. K is symmetric."""
    root, free = np.sqrt(weights), np.flatnonzero(is_free)
    residuals, leverages = t - K @ coef, np.zeros(len(t))
    changes = coef * K.diagonal()
    if len(free):
        basis, inverse = _orthonormal(K[free] * root)
        leverages = np.einsum("ij,ij->j", basis, basis)
        bound = np.flatnonzero((coef != 0) & ~is_free)
        fitted = np.einsum("ij,ij->j", basis[:, bound], basis @ (K[bound] * root).T)
        changes[bound] -= coef[bound] * fitted / root[bound]
        # How a free row's target moves its own coefficient, and that coefficient's variance.
        own, variances = (np.einsum("ij,ij->j", inverse, x) for x in (basis[:, free], inverse))
        changes[free] = coef[free] * own / (variances * root[free])
        leverages[free] -= own**2 / variances
    return t - (residuals + changes) / np.maximum(1 - leverages, _LEAST_ROOM)


def _orthonormal(design: Floats) -> tuple[Floats, Floats]:
    """The rows, made orthonormal in place, and the lower triangle that they were multiplied by."""
    normal = design @ design.T
    normal.flat[:: len(design) + 1] *= 1 + _JITTER
    inverse = root_of(normal)
    blas.invert_triangle(inverse)
    blas.premultiply_by_triangle(design, inverse)
    return design, inverse
