"""Principal components of a learnt embedding. Most of its dimensions have next to no variance."""

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from boxkernel.gp.covariance import Covariance, Term
from boxkernel.runtime.arrays import Floats

_LOST = 0.01  # the share of its variance that a member may lose
_FEW, _MOST = 32, 160  # dimensions: few enough as they are, and the most that are looked for


def principal_axes(points: Floats, lost: float, most: int) -> tuple[Floats, bool]:
    """The fewest axes that lose that share of the variance, and whether `most` were enough."""
    centred = points - points.mean(axis=0)
    _, sizes, axes = randomized_svd(centred, min(most, *points.shape), n_iter=1, random_state=0)
    left = np.square(centred, dtype=float).sum() * (1 - lost) - np.cumsum(sizes.astype(float) ** 2)
    return axes[: 1 + np.count_nonzero(left > 0)].astype(float), bool(left[-1] <= 0)


def condensed(covariance: Covariance, sample: Floats) -> Covariance:
    """Nearly the same kernel in fewer dimensions, which is quicker to solve and to serve."""
    return replace(covariance, terms=tuple(_condensed(term, sample) for term in covariance.terms))


def _condensed(term: Term, sample: Floats) -> Term:
    points = term.embed(sample)
    if points.shape[1] <= _FEW:
        return term
    axes, is_enough = principal_axes(points, _LOST, _MOST)
    return replace(term, mixing=term.pull_back(axes).T.copy()) if is_enough else term
