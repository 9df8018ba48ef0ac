"""Principal components of a learnt embedding. Most of its dimensions have next to no variance."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import randomized_svd

from boxkernel.gp.covariance import Covariance, Term
from boxkernel.runtime.arrays import Floats

#: A member may lose this share of the squared distance between near neighbours. A share of its
#: whole variance would not do, since one direction may have nearly all of that.
_LOST = 0.08
_LEAST_LOST = 1e-5  # of the whole variance, for rows that repeat
_PROBES, _NEIGHBOUR = 200, 5
_FEW, _MOST = 16, 160  # dimensions: few enough as they are, and the most that are looked for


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
    nearest = np.partition(cdist(points[:_PROBES], points, "sqeuclidean"), _NEIGHBOUR)[
        :, _NEIGHBOUR
    ]
    typical = 2 * points.var(axis=0, dtype=float).sum() or 1.0
    axes, is_enough = principal_axes(
        points, max(_LOST * np.median(nearest) / typical, _LEAST_LOST), _MOST
    )
    return replace(term, mixing=term.pull_back(axes).T.copy()) if is_enough else term
