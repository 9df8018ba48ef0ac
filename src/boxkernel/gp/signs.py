"""Normal equations whose unknowns may be held to a sign, as the ramps of a monotone column are.

The best such solution has some of them at 0, and is the plain solution in the others. So once
those are found, by nonnegative least squares, the rest is as without signs.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import nnls

from boxkernel.gp.covariance import invert_factor
from boxkernel.runtime.arrays import Floats, Indices


def signed_solution(normal: Floats, right: Floats, signs: Floats | None) -> tuple[Floats, Floats]:
    """The solution, and the inverse of the Cholesky factor in the unknowns that are not at 0.

    `normal` is a lower triangle, and is overwritten. The `signs` are for the last column of
    `right`. If there is another, it is for the first of two classes, and gets their opposites.
    """
    idle = np.empty(0, np.intp) if signs is None else _at_zero(normal, right[:, -1], signs)
    normal[idle], normal[:, idle], normal[idle, idle] = 0.0, 0.0, 1.0
    invert_factor(normal)
    factor = np.tril(normal)
    factor[idle] = 0.0
    solution = factor.T @ (factor @ right)
    if signs is not None:  # rounding may leave one just on the wrong side
        solution[np.outer(signs, [-1, 1][-right.shape[1] :]) * solution < 0] = 0.0
    return solution, factor


def _at_zero(lower: Floats, right: Floats, signs: Floats) -> Indices:
    whole = np.tril(lower) + np.tril(lower, -1).T
    free, held = np.flatnonzero(signs == 0), np.flatnonzero(signs)
    between = whole[np.ix_(free, held)]
    moves = cho_solve(cho_factor(whole[np.ix_(free, free)]), between)
    root = np.linalg.cholesky(whole[np.ix_(held, held)] - between.T @ moves)
    targets = solve_triangular(root, right[held] - moves.T @ right[free], lower=True)
    return held[nnls(root.T * signs[held], targets, maxiter=100 * len(held))[0] == 0]
