"""The box machine's leave-one-out scores, in closed form.

Suppose that leaving out a row moves no other coefficient onto or off a bound. The fit is then plain
least squares on the free columns, with a hat matrix H. Row i leaves in two steps.

1. Its column leaves. If b_i is on a bound, the residual r_i gains b_i ((I - H) K)_ii. If it is
   free, then r_i and the leverage H_ii change as when any regressor is dropped.
2. Its equation leaves, which divides r_i by 1 - H_ii.
"""

import numpy as np
from scipy.linalg import cho_solve

from boxkernel.gram.low_rank import root_of
from boxkernel.runtime.arrays import Floats, Mask

_JITTER = 1e-10  # equal rows have equal columns
_LEAST_ROOM = 1e-3  # for 1 - H_ii


def left_out_scores(K: Floats, t: Floats, weights: Floats, coef: Floats, is_free: Mask) -> Floats:
    """Each row's score from a machine that was fitted without it. K is symmetric."""
    root, free = np.sqrt(weights), np.flatnonzero(is_free)
    residuals, leverages = t - K @ coef, np.zeros(len(t))
    changes = coef * K.diagonal()
    if len(free):
        design = K[free] * root
        normal = design @ design.T
        normal.flat[:: len(free) + 1] *= 1 + _JITTER
        inverse = cho_solve((root_of(normal), True), np.eye(len(free)), check_finite=False)
        # Column i holds the change in the free coefficients for a unit change in t_i, over root_i.
        responses = inverse @ design
        leverages = np.einsum("ij,ij->j", responses, design)
        bound = np.flatnonzero((coef != 0) & ~is_free)
        overlaps = (design * root) @ K[bound].T
        changes[bound] -= coef[bound] * (responses[:, bound] * overlaps).sum(axis=0) / root[bound]
        own = responses[np.arange(len(free)), free]
        changes[free] = coef[free] * own / (inverse.diagonal() * root[free])
        leverages[free] -= own**2 / inverse.diagonal()
    return t - (residuals + changes) / np.maximum(1 - leverages, _LEAST_ROOM)
