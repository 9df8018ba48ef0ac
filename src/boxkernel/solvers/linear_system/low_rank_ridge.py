"""Kernel ridge regression and the least squares SVM, under K = L S L.T.

With v = S L.T a the fitted values are L v + b, and the system of `solvers.ridge` shrinks to

    (alpha I + S G) v = S c,   where G = L.T W L and c = L.T W t.

An intercept centres G and c. With g = c - G v, the duality gap is |alpha v - S g|^2 / (2 alpha).
One pass over the rows gives G and c for all targets and all alphas; each solve then costs r^3.
"""

from collections.abc import Sequence

import numpy as np

from boxkernel.gram.low_rank import LowRankGram, Moments
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.cores import interruptible
from boxkernel.solvers.linear_system.ridge import direct_status, relative_gaps, singular
from boxkernel.solvers.solution import Solution


def solve_low_rank_ridge(
    gram: LowRankGram,
    machines: Sequence[int],
    alpha: float,
    *,
    intercept: bool,
    spectrum: str | None,
) -> list[Solution]:
    """Those of the Gram's machines, with coefficients on its landmarks."""
    sums, core = gram.moments, _core(gram.basis.signs, gram.moments, spectrum)
    feature_means = intercept * sums.feature_sums / sums.weight
    means = intercept * sums.target_sums[machines] / sums.weight
    normal = sums.normal - np.outer(sums.feature_sums, feature_means)
    correlations = sums.correlations[:, machines] - np.outer(sums.feature_sums, means)
    squares = np.maximum(sums.target_squares[machines] - sums.weight * means**2, 0.0)

    system = core @ normal
    system[np.diag_indices(len(core))] += alpha
    try:
        v = interruptible(lambda: np.linalg.solve(system, core @ correlations))
    except np.linalg.LinAlgError:
        if (gram.basis.signs < 0).any():
            raise singular(alpha) from None
        v = np.linalg.lstsq(system, core @ correlations)[0]  # the ridge is below rounding
    objectives = 0.5 * (squares - np.sum(v * correlations, axis=0))
    errors = np.sum((alpha * v - core @ (correlations - normal @ v)) ** 2, axis=0) / (2 * alpha)
    errors += np.spacing(np.sum(v * (sums.normal @ v), axis=0))  # the rounding in the sums
    gaps = relative_gaps(errors, objectives, squares / sums.weight)
    offsets = means - feature_means @ v
    return [
        Solution(coef, objective, gap, 1, direct_status(gap), offset)
        for coef, objective, gap, offset in zip(
            gram.export(v.T), objectives, gaps, offsets, strict=True
        )
    ]


def unit_leverages(
    rows: Floats, signs: Floats, sums: Moments, alpha: float, intercept: bool, spectrum: str | None
) -> Floats:
    """How far the fitted value of each of these rows of L follows its target, per unit weight."""
    core, means = _core(signs, sums, spectrum), intercept * sums.feature_sums / sums.weight
    system = core @ (sums.normal - np.outer(sums.feature_sums, means)) + alpha * np.eye(len(core))
    centred = rows - means
    try:
        solved = interruptible(lambda: np.linalg.solve(system, core))
    except np.linalg.LinAlgError:
        solved = np.linalg.lstsq(system, core)[0]
    return np.einsum("ij,ij->i", centred @ solved, centred) + intercept / sums.weight


def _core(signs: Floats, sums: Moments, spectrum: str | None) -> Floats:
    """S, or what takes its place once the negative eigenvalues of W K are clipped or flipped."""
    if spectrum is None or (signs > 0).all():
        return np.diag(signs)
    mixed = signs[:, None] * sums.root
    values, vectors = interruptible(lambda: np.linalg.eigh(sums.root.T @ mixed))
    negative = values < -len(values) * np.finfo(float).eps * np.abs(values).max()
    directions = mixed @ vectors[:, negative]
    removed = 1.0 if spectrum == "clip" else 2.0
    return np.diag(signs) - removed * (directions / values[negative]) @ directions.T
