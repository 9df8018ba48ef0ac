"""Fitting the Spread of an automatic regressor to its held-out errors."""

import numpy as np

from boxkernel.auto.distinct import DistinctRows
from boxkernel.auto.held_out import HeldOut
from boxkernel.auto.spread import Horizon, Size, Spread, Widening, disagreement, size_design
from boxkernel.auto.training import Trained
from boxkernel.gp.features import columns_of
from boxkernel.gp.novelty import Novelty
from boxkernel.gp.remoteness import Remoteness
from boxkernel.model.predictive import TabulatedErrors
from boxkernel.model.variance import REFERENCES
from boxkernel.runtime.arrays import Floats, Indices

_SAMPLE, _MOST_CASES = 2**22, 10_000  # cells and cases, on which the size of errors is fitted
_KNOTS, _STEPS = 6, 8
#: Prior variances in the log of the size: of all features together, and of each other column.
_OF_FEATURES, _OF_OTHERS = 0.1, 0.1
#: An error counts as at most this many times its size, or it would widen its whole neighbourhood.
_LARGEST = 6.0
#: How much the variance may grow over the typical horizon. It always grows somewhat.
_GROWTHS = 0.25 * 2.0 ** np.arange(6)


def learn_spread(
    trained: Trained, distinct: DistinctRows, novelty: Novelty, time: int | None, floor: float
) -> Spread:
    """`time` is the encoded column of the time, in a forecast."""
    blend = trained.blend
    most = min(1 + _SAMPLE // len(blend.features.scales), _MOST_CASES)
    some = slice(None, None, 1 + len(trained.held.rows) // most)
    held, results = trained.held.take(some), trained.results[:, some]
    mean = np.maximum(blend.combined(list(results))[:, 0], floor)
    errors = (held.targets - mean) * np.where(held.is_repeat, 1.0, trained.optimism)
    if distinct.groups is not None:
        alike = _design_effect(errors, distinct.groups[held.rows])
        held = held._replace(weights=held.weights / alike)
    features = blend.features(blend.rows[held.rows])
    remoteness, variances = _remoteness(trained, distinct, held, features)
    factors, horizon = np.sqrt(variances), None
    if time is not None and distinct.folds:
        times = columns_of(blend.rows, np.array([time]))[:, 0]
        horizon, growth = _horizon(time, times, distinct, held, errors / factors)
        factors *= growth
    logs = np.log(variances)
    size, sizes = _size(features, logs, mean, errors / factors, held.weights)
    # The errors of a group or a period are alike, so leaving out one case would not be enough.
    for _, test in distinct.folds or ():
        if (tested := np.isin(held.rows, test)).any() and not tested.all():
            weights = np.where(tested, 0.0, held.weights)
            sizes[tested] = _size(features, logs, mean, errors / factors, weights)[1][tested]
    scales = np.sqrt((sizes * factors) ** 2 + disagreement(blend, results))
    scaled = np.divide(errors, scales, out=np.zeros(len(errors)), where=scales > 0)
    signal = float(max(mean.var(), np.mean(errors**2)))
    widening = Widening(remoteness, np.array([logs.min(), logs.max()]), novelty, signal, horizon)
    return Spread(size, TabulatedErrors.of(scaled, held.weights), widening, floor)


def _design_effect(errors: Floats, groups: Indices) -> float:
    """How many errors tell as much as one independent error does, since a group's are alike."""
    centred = np.abs(errors) - np.abs(errors).mean()
    return max(np.sum(np.bincount(groups, centred) ** 2) / (centred @ centred or 1.0), 1.0)


def _remoteness(
    trained: Trained, distinct: DistinctRows, held: HeldOut, features: Floats
) -> tuple[Remoteness, Floats]:
    """That of the heaviest member, and its value for each held-out case from the rows it had."""
    blend, weights = trained.blend, distinct.observations().weights
    count = min(trained.sizes.cell, REFERENCES)

    def among(rows: Indices) -> Remoteness:
        rows = rows[rows < blend.rows.shape[0]][:count]
        return Remoteness(trained.covariance, blend.features(blend.rows[rows]), weights[rows])

    whole = among(np.arange(count))
    variances = whole(features)
    is_reference = (held.rows < count) & ~held.is_repeat
    variances[is_reference] = whole.left_out()[held.rows[is_reference]]
    for train, test in distinct.folds or ():
        if (tested := np.isin(held.rows, test)).any() and train[0] < blend.rows.shape[0]:
            variances[tested] = among(train)(features[tested])
    return whole, variances


def _horizon(
    column: int, times: Floats, distinct: DistinctRows, held: HeldOut, errors: Floats
) -> tuple[Horizon, Floats]:
    """The Horizon whose drift best explains the errors, and its factor for each held-out case."""
    ahead = np.zeros(len(errors))
    for train, test in distinct.folds or ():
        tested, known = np.isin(held.rows, test), times[train[train < len(times)]]
        ahead[tested] = np.maximum(times[held.rows[tested]] - known.max(initial=times.min()), 0)
    drifts = _GROWTHS / (ahead.mean() or np.ptp(times) or 1.0)
    factors = np.sqrt(1 + drifts[:, None] * ahead)
    # The likelihood is Laplace's, with its scale profiled out.
    scales = np.mean(np.abs(errors) / factors, axis=1)
    best = np.argmin(np.log(scales + 1e-300) + np.log(factors).mean(axis=1))
    return Horizon(column, float(times.max()), float(drifts[best])), factors[best]


def _size(
    features: Floats, logs: Floats, mean: Floats, errors: Floats, weights: Floats
) -> tuple[Size, Floats]:
    """Gamma regression of the errors' sizes, and each case's size as fitted without it.

    Under a log link, Fisher scoring needs only one inverse.
    """
    knots = np.unique(np.quantile(mean, np.linspace(0, 1, _KNOTS + 1)))
    design = size_design(np.c_[features, logs], mean, knots)
    typical = np.average(np.abs(errors), weights=weights)
    if typical == 0:
        return Size(knots, np.zeros(design.shape[1]), np.full(2, -np.inf)), 0 * errors
    centre = np.r_[np.average(design[:, :-1], axis=0, weights=weights), 0.0]
    design -= centre
    of_features = max(features.var(axis=0).sum(), 1.0) / _OF_FEATURES
    prior = np.r_[[of_features] * features.shape[1], [1 / _OF_OTHERS] * len(knots), 1e-3]
    inverse = np.linalg.inv(design.T @ (weights[:, None] * design) + np.diag(prior))
    coef = np.zeros(len(prior))
    for _ in range(_STEPS):
        misfits = np.minimum(np.abs(errors) / typical / np.exp(design @ coef), _LARGEST) - 1
        coef += inverse @ (design.T @ (weights * misfits) - prior * coef)
    fitted = design @ coef + np.log(typical)
    coef[-1] += np.log(typical) - centre @ coef
    leverages = (np.minimum(weights, 1) * np.einsum("ij,ij->i", design @ inverse, design)).clip(
        0, 0.5
    )
    sizes = np.exp(fitted - misfits * leverages / (1 - leverages))
    return Size(knots, coef, np.array([fitted.min(), fitted.max()])), sizes
