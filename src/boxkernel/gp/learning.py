"""Learn a Covariance by Adam on the evidence of batches. The cost does not grow with the rows.

The first batches are random, which tells which columns matter at all. The later ones are blocks of
neighbours in the metric so far. Those are as dense as the whole table is, so they give the width
and the noise that suit it, and no step needs all the rows.

Let W be the derivative of minus the log evidence in K. Let G be W times minus the kernel's
derivative in the squared distance. The gradient in the embedded rows Z is 4 (G Z - diag(G 1) Z),
so a step takes one inverse and a few products.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxkernel.gp.blocks import divide
from boxkernel.gp.covariance import Covariance, invert_factor
from boxkernel.gp.prior import Prior
from boxkernel.gp.sites import Sites
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, Indices

_RANDOM_STEPS = 20
_AVERAGED_SHARE = 0.4
_MOMENTUM, _MEMORY, _LAST_RATE = 0.8, 0.9, 0.15
_PER_DIVISION = 10  # batches, after which the metric has moved on


class Schedule(NamedTuple):
    """The number of steps and the batch size. `proceed` may end the learning after any step."""

    steps: int
    batch: int
    proceed: Callable[[], bool] = lambda: True
    #: Whether the later batches are blocks of neighbours. If not, they all stay random.
    by_neighbours: bool = True


def learn(
    prior: Prior,
    sites: Sites,
    features: Floats,
    schedule: Schedule,
    random: np.random.Generator,
) -> Covariance:
    """The Covariance learnt from the first rows of the sites, which must be a fair sample."""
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
            grad = gradient(prior, covariance, sites, batch, rows)
        except np.linalg.LinAlgError:
            grad = _in_double(prior, covariance, sites, features[rows].astype(float), rows)
        grad = grad * informative / len(rows) + prior.penalty_gradient(parameters)
        mean += (1 - _MOMENTUM) * (grad - mean)
        square += (1 - _MEMORY) * (grad**2 - square)
        rate = prior.spec.rate * (1 - (1 - _LAST_RATE) * (step - 1) / schedule.steps)
        size = np.sqrt(square / (1 - _MEMORY**step)) + 1e-8
        parameters -= rate / (1 - _MOMENTUM**step) * mean / size
        prior.limit(parameters)
        average += (parameters - average) / max(step - schedule.steps + averaged, 1)
        covariance = prior.covariance(parameters)
        if not schedule.proceed():
            break
    return prior.covariance(average)


def _in_double(
    prior: Prior, covariance: Covariance, sites: Sites, features: Floats, rows: Indices
) -> Floats:
    try:
        return gradient(prior, covariance, sites, features, rows)
    except np.linalg.LinAlgError:
        return _in_double(prior, covariance.noisier(), sites, features, rows)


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
            if count == 1 or step < _RANDOM_STEPS or not schedule.by_neighbours:
                parts = np.array_split(random.permutation(len(features)), count)
            else:
                parts = divide(latest().terms[0].embed(features), count, random)[1]
            waiting = [parts[k] for k in random.permutation(count)[:_PER_DIVISION]]
        yield waiting.pop()


def gradient(
    prior: Prior, covariance: Covariance, sites: Sites, features: Floats, rows: Indices
) -> Floats:
    """The gradient of minus the log evidence of `rows`, whose features are given."""
    scaled = [term.scaled(features) for term in covariance.terms]
    embedded = [term.mixed(u) for term, u in zip(covariance.terms, scaled, strict=True)]
    blocks = [t.block(z, z, slopes=True) for t, z in zip(covariance.terms, embedded, strict=True)]
    matrix = blocks[0][0]
    regressors = covariance.regressors(features)
    for values, _ in blocks[1:]:
        matrix += values
    blas.add_square(matrix, regressors)
    matrix_gradient, noise_gradient = _derivative(matrix, covariance, sites, rows)

    gradients: dict[Hashable, Floats | float] = {"noise": noise_gradient}
    linear = np.einsum("ij,ij->j", _times(matrix_gradient, regressors), regressors)
    gradients["linear"] = linear[:-1]
    ones = np.ones((len(rows), 1), features.dtype)
    if (groups := sites.data.groups_of(rows)) is not None:
        within = matrix_gradient * (groups[:, None] == groups)
        gradients["shared"] = covariance.shared * _times(within, ones).sum()
        gradients["noise"] += gradients["shared"]
    for k, (term, z, (values, derivatives)) in enumerate(
        zip(covariance.terms, embedded, blocks, strict=True)
    ):
        if prior.learns(("amplitude", k)):
            gradients["amplitude", k] = _times(values * matrix_gradient, ones).sum()
        derivatives *= matrix_gradient
        np.fill_diagonal(derivatives, 0.0)
        z, u = z - z.mean(axis=0), scaled[k] - scaled[k].mean(axis=0)
        sums = _times(derivatives, np.hstack([z, ones]))
        z_gradient = 4 * (sums[:, :-1] - sums[:, -1:] * z)
        if prior.learns(("mixing", k)):
            gradients["mixing", k] = u.T @ z_gradient
        gradients["weights", k] = np.einsum("ij,ij->j", term.pull_back(z_gradient), u) / 2
    return prior.pull_back(gradients)


def _derivative(
    matrix: Floats, covariance: Covariance, sites: Sites, rows: Indices
) -> tuple[Floats, float]:
    """The lower triangle of W, and the derivative in the log of the noise. K is overwritten."""
    is_last = False
    while not is_last:
        is_last = not sites.is_stale(rows)
        targets, variances = sites.ridge(rows, covariance.noise)
        inverse = matrix if is_last else matrix.copy()
        covariance.add_noise(inverse, variances, sites.data.groups_of(rows))
        invert_factor(inverse)
        blas.square_triangle(inverse)
        coef = _times(inverse, targets)
        sites.update(rows, covariance.noise, coef, inverse.diagonal().astype(float))
    misfit = float(np.vdot(coef, targets))
    complexity, fit, noise_gradient = sites.evidence(misfit, rows, covariance.noise)
    inverse *= complexity / 2
    blas.add_square(inverse, coef, -fit / 2)
    return inverse, noise_gradient + float(inverse.diagonal() @ variances)


def _times(lower: Floats, right: Floats) -> Floats:
    """The product with a symmetric matrix of which the lower triangle is given."""
    product = np.zeros(right.shape, lower.dtype)
    blas.add_symmetric_product(product, lower, np.ascontiguousarray(right, lower.dtype))
    return product
