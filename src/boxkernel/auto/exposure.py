"""Fitting a target that is proportional to an exposure: the members learn the log of its rate."""

from dataclasses import replace

import numpy as np

from boxkernel.auto.training import Sample, Trained, train
from boxkernel.ensemble.counts import Dispersion, learn_dispersion
from boxkernel.ensemble.plan import Plan
from boxkernel.kernels.products import with_columns
from boxkernel.likelihoods import Poisson
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Message, Setting

_MOST_ROWS = 50_000  # on which the dispersion is fitted


def train_rates(sample: Sample, plan: Plan) -> tuple[Trained, Dispersion, float]:
    """The fit, the Dispersion of the targets, and the unit in which the members saw the rates.

    The fit's Blend gives the log of the rate in the target's own unit.
    """
    table, y, name = sample.table, sample.targets, sample.table.schema.exposure
    if (least := y[sample.weights > 0].min()) < 0:
        problem = f" is for counts and costs, which cannot be negative, but a target is {least:g}."
        raise ValueError(Message(Setting("exposure"), problem))
    exposures, shares = table.values(name), sample.weights / sample.weights.max()
    unit = _unit(y / exposures, shares * exposures)
    # A column that never varies gives no feature, so no member sees the exposure.
    table = table.with_values(with_columns(table.matrix, [table.schema.names.index(name)], 1.0))
    rates = y / exposures / unit
    trained = train(
        sample._replace(
            table=table, targets=rates, likelihood=Poisson(), weights=shares * exposures
        ),
        plan,
    )
    blend = trained.ensemble.blend
    blend = replace(blend, intercept=blend.intercept + np.log(unit))
    trained = trained._replace(ensemble=trained.ensemble._replace(blend=blend))
    return trained, _dispersion(trained, y, exposures, shares), unit


def _unit(rates: Floats, weights: Floats) -> float:
    """The unit in which the rates have a variance equal to their mean, as the Poisson's is."""
    used = weights > 0
    mean, relative = np.average(rates, weights=weights), weights[used] / weights[used].mean()
    variance = np.mean(relative * (rates[used] - mean) ** 2)
    return float(max(variance / mean, 1e-6 * mean)) if mean else float(1 / weights.mean())


def _dispersion(trained: Trained, y: Floats, exposures: Floats, weights: Floats) -> Dispersion:
    """Equal rows were merged whatever their exposures, so this goes back to the caller's rows."""
    held, distinct = trained.ensemble.held, trained.task.distinct
    totals = np.bincount(held.rows, held.weights, len(distinct.index))
    sums = np.bincount(held.rows, held.weights * trained.ensemble.expected[:, 0], len(totals))
    rows = np.flatnonzero((distinct.places >= 0) & (totals[distinct.places] > 0))
    rows = rows[:: 1 + len(rows) // _MOST_ROWS]
    logs = sums[distinct.places[rows]] / totals[distinct.places[rows]]
    means, is_whole = exposures[rows] * Poisson().mean(logs), not np.any(y[weights > 0] % 1)
    found = learn_dispersion(means, y[rows], weights[rows], is_whole=is_whole)
    # The members' weights and calibrations have seen those rows. This is Akaike's allowance.
    count, tuned = int(np.count_nonzero(totals)), 2 * len(trained.ensemble.blend.parts) + 2
    found = found.times((count + tuned) / max(count - tuned, tuned / 2))
    return replace(found, signal=float(logs.var()))
