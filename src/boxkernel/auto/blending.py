"""The members' weights, and the calibration of probabilities, from held-out scores.

Held-out errors are noisy, so the weights lie half way between those that minimise them and even
ones. Arrays of scores are members by rows by outputs.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from boxkernel.fitting.calibration import fit_softmax, soft_targets
from boxkernel.runtime.arrays import Floats, Indices

_PRIORS = 1.0, 0.3  # the precisions of the log of a calibration's factor, and of its offsets


class Blending(NamedTuple):
    """The blend is intercept + sum of weights[m] * (factors[m] * scores[m] + shifts[m])."""

    weights: Floats
    factors: Floats
    shifts: Floats
    intercept: Floats

    def __call__(self, scores: Floats) -> Floats:
        results = self.factors[:, None, None] * scores + self.shifts[:, None]
        return np.tensordot(self.weights, results, 1) + self.intercept


def blend_numbers(scores: Floats, targets: Floats, weights: Floats, *, forecasts: bool) -> Blending:
    """Even weights give way where a member is plainly worse, as on a table with no noise.

    A forecast's errors come from a few periods, and say too little for anything more than that.
    """
    errors = scores - targets[:, None]
    errors /= np.abs(errors).max() or 1.0
    squares = errors[..., 0] ** 2 @ weights + 1e-300
    even = (squares.min() / squares) ** 4
    shares = even / even.sum()
    if not forecasts:
        shares = (shares + _least_error(errors, weights)) / 2
    return Blending(shares, np.ones(len(shares)), np.zeros((len(shares), 1)), np.zeros(1))


def blend_labels(
    scores: Floats,
    codes: Indices,
    weights: Floats,
    in_logits: list[bool],
    *,
    has_grids: bool = False,
) -> Blending:
    """Each member is calibrated, their logits are averaged, and the average is calibrated again.

    Grids come last. They err so differently that they count as much as all the kernels together,
    unless they are plainly worse.
    """
    truth = codes[:, None] == np.arange(scores.shape[2])
    targets = soft_targets(codes, weights, np.ones(scores.shape[2], dtype=bool))
    # A class's share rises by a half where its logit, against the mean of two, rises by about 2.
    fits = [
        calibrated(s, targets, 1.0 if plain else 3.0)
        for s, plain in zip(scores, in_logits, strict=True)
    ]
    factors, shifts = map(np.array, zip(*fits, strict=True))
    logits = factors[:, None, None] * scores + shifts[:, None]
    errors, even = softmax(logits, axis=2) - truth, np.ones(len(scores))
    if has_grids:
        squares = (errors**2).sum(axis=2) @ weights + 1e-300
        even[-1] = (len(scores) - 1) * min(squares[:-1].min() / squares[-1], 1.0) ** 8
    shares = (even / even.sum() + _least_error(errors, weights)) / 2
    factor, intercept = calibrated(np.tensordot(shares, logits, 1), targets, 1.0)
    return Blending(shares, factor * factors, factor * shifts, intercept)


def _least_error(errors: Floats, weights: Floats) -> Floats:
    """The weights, of at least 0 and summing to 1, under which the squared error is least."""
    rows = (errors * np.sqrt(weights)[:, None]).reshape(len(errors), -1)
    products = rows @ rows.T
    products = products / (products.diagonal().min() or 1.0)
    root = np.linalg.cholesky(products + 1e-9 * np.diag(1 + products.diagonal())).T
    # The quadratic is homogeneous, so a penalty on the sum changes only the solution's scale.
    shares = nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1.0])[0]
    return shares / shares.sum()


def calibrated(scores: Floats, targets: Floats, usual: float) -> tuple[float, Floats]:
    """The factor and offsets of least log loss. A handful of rows leave the factor near `usual`."""
    mass = targets.sum(axis=1)
    centre = mass @ scores / mass.sum()
    shares = np.log(targets.sum(axis=0) / mass.sum() + 1e-12)
    factor, offsets = fit_softmax(
        usual * (scores - centre), targets, shares - shares.mean(), _PRIORS
    )
    return usual * factor, offsets - usual * factor * centre
