"""Learn a Covariance by Adam on the evidence of batches, at a cost that the rows do not change.

The first batches are random, which tells which columns matter at all. The later ones are cells of
neighbours in the metric so far. Those are as dense as the whole table is, so they give the width
and the noise that suit it, and no step needs all the rows.

With W the derivative of minus the log evidence in K, and G = W times the kernel's fall with squared
distance, the gradient in the embedded rows Z is 4 (G Z - diag(G 1) Z). So a step is one inverse
and a few products.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxkernel.gp.cells import divide
from boxkernel.gp.covariance import Covariance, invert_factor
from boxkernel.gp.likelihood import Gaussian
from boxkernel.gp.prior import Prior
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices

_RANDOM_STEPS = 20
_AVERAGED_SHARE = 0.4
_MOMENTUM, _MEMORY, _LAST_RATE = 0.8, 0.9, 0.15
_PER_DIVISION = 10  # batches, after which the metric has moved on


class Schedule(NamedTuple):
    """`proceed` is called after each step, and may end the learning."""

    steps: int
    batch: int
    proceed: Callable[[], bool] = lambda: True


def learn(
    prior: Prior,
    likelihood: Gaussian,
    features: Floats,
    schedule: Schedule,
    random: np.random.Generator,
) -> Covariance:
    """`features` are those of the likelihood's first rows, which must be a fair sample."""
    parameters, average, mean, square = np.zeros((4, prior.size))
    single: NDArray = features.astype(np.float32, copy=False)
    covariance = prior.covariance(parameters)
    # Rows beyond those that the steps can visit twice do not help against the prior.
    informative = min(len(features), schedule.steps * schedule.batch // 2)
    # Where no step sees much of the table, the last ones are averaged to take out their jitter.
    averaged = int(_AVERAGED_SHARE * schedule.steps) if len(features) > 8 * schedule.batch else 0
    batches = _batches(single, lambda: covariance, schedule, random)
    for step, rows in enumerate(batches, 1):
        precise = covariance.precision(len(rows)) is np.float64
        try:
            batch = features[rows].astype(float) if precise else single[rows]
            slope = gradient(prior, covariance, likelihood, batch, rows)
        except np.linalg.LinAlgError:
            slope = gradient(prior, covariance, likelihood, features[rows].astype(float), rows)
        slope = slope * informative / len(rows) + prior.penalty_gradient(parameters)
        mean += (1 - _MOMENTUM) * (slope - mean)
        square += (1 - _MEMORY) * (slope**2 - square)
        rate = prior.spec.rate * (1 - (1 - _LAST_RATE) * (step - 1) / schedule.steps)
        size = np.sqrt(square / (1 - _MEMORY**step)) + 1e-8
        parameters -= rate / (1 - _MOMENTUM**step) * mean / size
        prior.limit(parameters)
        average += (parameters - average) / max(step - schedule.steps + averaged, 1)
        covariance = prior.covariance(parameters)
        if not schedule.proceed():
            break
    return prior.covariance(average)


def _batches(
    features: Floats,
    latest: Callable[[], Covariance],
    schedule: Schedule,
    random: np.random.Generator,
) -> Iterator[Indices]:
    count = max(round(len(features) / schedule.batch), 1)
    waiting: list[Indices] = []
    for step in range(schedule.steps):
        if not waiting:
            if count == 1 or step < _RANDOM_STEPS:
                parts = np.array_split(random.permutation(len(features)), count)
            else:
                parts = divide(latest().terms[0].embed(features), count, random)[1]
            waiting = [parts[k] for k in random.permutation(count)[:_PER_DIVISION]]
        yield waiting.pop()


def gradient(
    prior: Prior, covariance: Covariance, likelihood: Gaussian, features: Floats, rows: Indices
) -> Floats:
    """Of minus the log evidence of the likelihood's `rows`, whose features are given."""
    scaled = [term.scaled(features) for term in covariance.terms]
    embedded = [term.mixed(u) for term, u in zip(covariance.terms, scaled, strict=True)]
    blocks = [t.block(z, z, slopes=True) for t, z in zip(covariance.terms, embedded, strict=True)]
    matrix, regressors = blocks[0][0], covariance.regressors(features)
    for values, _ in blocks[1:]:
        matrix += values
    blas.add_square(matrix, regressors)
    by_matrix, by_noise = _derivative(matrix, covariance, likelihood, rows)

    found: dict[Hashable, Floats | float] = {"noise": by_noise}
    found["linear"] = np.einsum("ij,ij->j", _times(by_matrix, regressors), regressors)[:-1]
    ones = np.ones((len(rows), 1), features.dtype)
    if (groups := likelihood.data.groups_of(rows)) is not None:
        within = by_matrix * (groups[:, None] == groups)
        found["shared"] = covariance.shared * _times(within, ones).sum()
        found["noise"] += found["shared"]
    for k, (term, z, (values, falls)) in enumerate(
        zip(covariance.terms, embedded, blocks, strict=True)
    ):
        if prior.learns(("amplitude", k)):
            found["amplitude", k] = _times(values * by_matrix, ones).sum()
        falls *= by_matrix
        np.fill_diagonal(falls, 0.0)
        z, u = z - z.mean(axis=0), scaled[k] - scaled[k].mean(axis=0)
        sums = _times(falls, np.hstack([z, ones]))
        by_z = 4 * (sums[:, :-1] - sums[:, -1:] * z)
        if prior.learns(("mixing", k)):
            found["mixing", k] = u.T @ by_z
        found["weights", k] = np.einsum("ij,ij->j", term.pull_back(by_z), u) / 2
    return prior.pull_back(found)


def _derivative(
    matrix: Floats, covariance: Covariance, likelihood: Gaussian, rows: Indices
) -> tuple[Floats, float]:
    """The lower triangle of W, and the derivative in the log of the noise. K is overwritten."""
    is_last = False
    while not is_last:
        is_last = not likelihood.is_stale(rows)
        targets, variances = likelihood.ridge(rows, covariance.noise)
        inverse = matrix if is_last else matrix.copy()
        covariance.add_noise(inverse, variances, likelihood.data.groups_of(rows))
        invert_factor(inverse)
        blas.square_triangle(inverse)
        coef = _times(inverse, targets)
        likelihood.update(rows, covariance.noise, coef, inverse.diagonal().astype(float))
    misfit = float(np.vdot(coef, targets))
    complexity, fit, by_noise = likelihood.evidence(misfit, rows, covariance.noise)
    inverse *= complexity / 2
    blas.add_square(inverse, coef, -fit / 2)
    return inverse, by_noise + float(inverse.diagonal() @ variances)


def _times(lower: Floats, right: Floats) -> Floats:
    """The product with a symmetric matrix of which the lower triangle is given."""
    product = np.zeros(right.shape, lower.dtype)
    blas.add_symmetric_product(product, lower, np.ascontiguousarray(right, lower.dtype))
    return product
