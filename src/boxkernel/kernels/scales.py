"""What a kernel learns from the training rows: its width, and the parameters of its metric."""

from dataclasses import replace

import numpy as np

from boxkernel.kernels.kernel import Kernel
from boxkernel.kernels.measure import Measure, Points
from boxkernel.kernels.products import centred, dense, is_wide, medians
from boxkernel.kernels.table import tabulate
from boxkernel.kernels.tiles import TILE, Tiler
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans

_SAMPLE = 256  # rows that give the width of a costly metric whose pairs are not all measured
_TINY = 1e-140  # a difference whose square has no room left below it
_UNDERFLOW = "The rows differ by so little that the square underflows. Scale the features."


def fit_kernel(
    kernel: Kernel, X: Rows, index: Indices, weights: Floats, spread: float | None = None
) -> Kernel:
    """The kernel, with all that it learns from the rows X[index].

    sigma="scale" is half the root of `spread`, the mean squared distance between two rows, which
    a caller that has met all the rows or pairs already may give.
    """
    kernel = fit_metric(kernel, X, index, weights)
    if spread and spread < _TINY**2 and kernel.formula.radial and kernel.comparison.takes_items:
        raise ValueError(_UNDERFLOW)
    if not lacks_width(kernel):
        return kernel
    spread = _spread(kernel, X, index, weights) if spread is None else spread
    if not spread < 1e300:
        raise ValueError("The kernel overflows on features this large. Scale them.")
    # Where all rows are equal, any width gives the same matrix.
    return replace(kernel, sigma=float(np.sqrt(spread / 4)) if spread > 0 else 1.0)


def lacks_width(kernel: Kernel) -> bool:
    """Whether sigma="scale" is still to be settled."""
    return kernel.formula.has_width and kernel.sigma is None


def _spread(kernel: Kernel, X: Rows, index: Indices, weights: Floats) -> float:
    if kernel.comparison.euclidean:
        return 2 * float(variances(X, index, weights).sum())
    if kernel.comparison.precomputed:
        return mean_of_pairs(*kernel.bind(X, index), weights)
    few = slice(None, None, 1 + len(index) // _SAMPLE)
    shares = weights[few] / weights[few].sum()
    return float(shares @ tabulate(*kernel.bind(X, index[few])) @ shares)


def mean_of_pairs(measure: Measure, points: Points, weights: Floats, entries: int = TILE) -> float:
    """The weighted mean of what is measured between two of the points."""
    shares = weights / weights.sum()
    raw = Tiler(Kernel("precomputed"), measure, entries)
    return float(shares @ raw.matmul(points, points, shares))


def variances(X: Rows, index: Indices, weights: Floats) -> Floats:
    """The weighted variance of each column of X[index], read in blocks."""
    shares = weights / weights.sum()
    if is_wide(X):
        rows = centred(X[index], medians(X, index))
        return np.maximum(shares @ rows.power(2) - (shares @ rows) ** 2, 0.0)
    origin = dense(X[index[:1]])[0]  # so that constant columns come out as exactly 0
    parts = spans(len(index), 1 + 2**16 // X.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        mean = origin + sum(shares[part] @ (dense(X[index[part]]) - origin) for part in parts)
        return np.sum(
            [shares[part] @ (dense(X[index[part]]) - mean) ** 2 for part in parts], axis=0
        )


def refuse_underflow(X: Rows, index: Indices) -> None:
    """Refuse rows whose differences are so small that their squares underflow."""
    if X.dtype != float:  # narrower types cannot hold such numbers
        return
    largest = 0.0
    for part in [slice(0, 1), *spans(len(index), 256)]:
        with np.errstate(over="ignore"):
            largest = max(largest, abs(X[index[part]] - X[np.roll(index, 1)[part]]).max())
        if largest > _TINY:
            return
    if largest:
        raise ValueError(_UNDERFLOW)


def fit_metric(kernel: Kernel, X: Rows, index: Indices, weights: Floats) -> Kernel:
    """The kernel with the variances or the covariance that its metric needs, if it needs any.

    Left alone, SciPy would estimate them anew for each pair of batches.
    """
    if not kernel.comparison.takes_items:
        refuse_underflow(X, index)
    if kernel.metric_params or not kernel.comparison.learnt:
        return kernel
    total = weights.sum()
    unbiased = total / (total - 1) if total > 1.5 else 1.0  # as in SciPy
    spread = unbiased * variances(X, index, weights)
    for column in np.flatnonzero(spread < _TINY**2):
        refuse_underflow(X[:, [column]], index)
    spread[spread == 0] = 1.0
    if kernel.metric == "seuclidean":
        return replace(kernel, metric_params={"V": spread})
    # Inverted as a correlation, so that a column's unit cannot make it pass for a redundant one.
    scale = np.sqrt(spread)
    standard = (dense(X[index]) - dense(X[index[:1]])) / scale
    correlation = unbiased * np.atleast_2d(np.cov(standard.T, aweights=weights, ddof=0))
    inverse = np.linalg.pinv(correlation, 1e-12, hermitian=True)
    return replace(kernel, metric_params={"VI": inverse / np.outer(scale, scale)})
