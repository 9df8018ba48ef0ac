"""Fitting the Spread of an automatic regressor to its held-out errors."""

import numpy as np
from numpy.typing import NDArray

from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.ensemble.held_out import HeldOut
from boxkernel.ensemble.member import Task
from boxkernel.ensemble.process import FittedProcess
from boxkernel.ensemble.ranges import Horizon, Size, Spread, disagreement, size_design
from boxkernel.ensemble.recruiting import Ensemble
from boxkernel.gp.covariance import Covariance
from boxkernel.gp.features import columns_of
from boxkernel.gp.variance import PredictiveVariance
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
_STRATUM = 30  # the fewest cases in one
#: A new stratum must gain this log likelihood, and differ by this factor in scales and in errors.
_CLEAR_GAIN, _CLEAR_RATIO = 8.0, 1.5


def learn_spread(
    task: Task, ensemble: Ensemble, excess: NDArray, time: int | None, floor: float
) -> Spread:
    """`time` is the encoded column of the time, in a forecast.

    `excess` is the part of each distinct row's target that was kept out of the fit.
    """
    blend, distinct = ensemble.blend, task.distinct
    most = min(1 + _SAMPLE // len(blend.features.scales), _MOST_CASES)
    some = slice(None, None, 1 + len(ensemble.held.rows) // most)
    held, results = ensemble.held.take(some), ensemble.results[:, some]
    mean = np.maximum(blend.combined(list(results))[:, 0], floor)
    pairs = zip(blend.parts, ensemble.fitted, strict=True)
    processes = {part.weight: each for part, each in pairs if isinstance(each, FittedProcess)}
    heaviest = processes[max(processes)]
    optimism = heaviest.process.optimism(task, heaviest.left_out)
    errors = (held.targets - mean) * np.where(held.is_repeat, 1.0, optimism)
    if distinct.groups is not None:
        alike = _design_effect(errors, distinct.groups[held.rows])
        held = held._replace(weights=held.weights / alike)
    features = blend.features(blend.rows[held.rows])
    variance, variances = _variance(heaviest.covariance, task, len(blend.numbers), held, features)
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
    signal = float(max(mean.var(), np.mean(errors**2)))
    scaled = np.divide(errors + excess[held.rows], scales, out=0 * errors, where=scales > 0)
    tables, usual = stratified(scaled, scales, held.weights), np.array([logs.min(), logs.max()])
    return Spread(size, tables, floor, variance, usual, signal, horizon)


def stratified(errors: Floats, scales: Floats, weights: Floats) -> TabulatedErrors:
    """The quantiles of scaled errors, in strata of the scales where those clearly differ.

    The errors of rows with no noise, such as a shop's closed hours, are far smaller than their
    scale. Pooled with them, the other rows would get ranges that are too narrow.
    """
    order = np.argsort(scales, kind="stable")
    errors, scales, weights = errors[order], scales[order], weights[order]
    sizes = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.98))
    starts = np.array(_strata(sizes, scales, np.minimum(weights, 1), depth=2), dtype=np.intp)
    if not len(starts):
        return TabulatedErrors.of(errors, weights)
    parts = map(TabulatedErrors.of, np.split(errors, starts), np.split(weights, starts))
    return TabulatedErrors(np.array([part.values for part in parts]), scales[starts - 1])


def _strata(sizes: Floats, scales: Floats, weights: Floats, depth: int) -> list[int]:
    """Where new strata start. Each cut raises Laplace's likelihood the most, and by a lot."""
    counts, sums = np.cumsum(weights), np.cumsum(weights * sizes) + 1e-9 * np.cumsum(weights)
    others = counts[-1] - counts
    cuts = np.flatnonzero((np.minimum(counts, others)[:-1] >= _STRATUM) & (np.diff(scales) > 0))
    if not depth or not len(cuts):
        return []
    sides = np.array([counts[cuts], others[cuts]])
    means = np.array([sums[cuts], sums[-1] - sums[cuts]]) / sides
    gains = np.sum(sides * np.log(sums[-1] / counts[-1] / means), axis=0)
    best = np.argmax(gains)
    small, large = np.sort(means[:, best])
    start = int(cuts[best]) + 1
    # Among scales that hardly differ, the order comes from the errors themselves.
    is_apart = np.median(scales[start:]) > _CLEAR_RATIO * np.median(scales[:start])
    if not (is_apart and gains[best] > _CLEAR_GAIN and large > _CLEAR_RATIO * small):
        return []
    lower, upper = (
        _strata(sizes[part], scales[part], weights[part], depth - 1)
        for part in (slice(start), slice(start, None))
    )
    return [*lower, start, *(start + k for k in upper)]


def _design_effect(errors: Floats, groups: Indices) -> float:
    """How many errors tell as much as one independent error does, since a group's are alike."""
    centred = np.abs(errors) - np.abs(errors).mean()
    return max(np.sum(np.bincount(groups, centred) ** 2) / (centred @ centred or 1.0), 1.0)


def _variance(
    covariance: Covariance, task: Task, fitted: int, held: HeldOut, features: Floats
) -> tuple[PredictiveVariance, Floats]:
    """The predictive variance, and its value for each held-out case from the rows that it had."""
    distinct, count = task.distinct, min(task.plan.block, REFERENCES)
    weights = distinct.observations().weights

    def among(rows: Indices) -> PredictiveVariance:
        rows = rows[rows < fitted][:count]
        return PredictiveVariance(covariance, task.basis.features_of(rows), weights[rows])

    whole = among(np.arange(count))
    variances = whole(features)
    is_reference = (held.rows < count) & ~held.is_repeat
    variances[is_reference] = whole.left_out()[held.rows[is_reference]]
    for train, test in distinct.folds or ():
        if (tested := np.isin(held.rows, test)).any() and train[0] < fitted:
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
