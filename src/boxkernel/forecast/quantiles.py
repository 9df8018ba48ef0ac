"""A distribution that is given by its quantiles at `LEVELS`, and is linear in the normal score."""

import numpy as np
from scipy.special import ndtri

from boxkernel.forecast.mixture import LEVELS
from boxkernel.runtime.arrays import Floats

_SCORES = ndtri(LEVELS)
#: Normal scores and their weights, by which a mean or a variance is summed.
GRID = np.linspace(-3.5, 3.5, 29)
GRID_WEIGHTS = np.exp(-(GRID**2) / 2) / np.exp(-(GRID**2) / 2).sum()


def at_scores(quantiles: Floats, scores: Floats) -> Floats:
    """Rows by scores. The normal `scores` are a vector for all rows, or rows by any number."""
    scores = np.broadcast_to(scores, (len(quantiles), scores.shape[-1]))
    below = (np.searchsorted(_SCORES, scores) - 1).clip(0, len(_SCORES) - 2)
    low, high = (np.take_along_axis(quantiles, k, 1) for k in (below, below + 1))
    return low + (high - low) * (scores - _SCORES[below]) / np.diff(_SCORES)[below]


def mean_of(quantiles: Floats, floor: float) -> Floats:
    """The mean of each row's distribution, in which no value is below the floor."""
    shares = at_scores(np.eye(len(LEVELS)), GRID)
    return np.einsum(
        "ij,j->i", np.maximum(np.einsum("ik,kj->ij", quantiles, shares), floor), GRID_WEIGHTS
    )
