"""Learning the effects of text, codes and rare numbers, by one ridge regression on them all.

A training row gets the effects that were fitted without its fold, or its own target would leak into
its features. An effect that does not help on those held-out rows is dropped, so an identifier that
says nothing costs nothing.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from boxkernel.auto.wide_columns import Design
from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.features.effects import Effects
from boxkernel.gp.random_effects import SparseRidge
from boxkernel.likelihoods import Observations
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.cores import in_parallel

_MOST_OUTPUTS = 24  # the commonest classes
_EVIDENCE = 2.0  # the t statistic from which an effect is kept


def learn_effects(
    designs: list[Design],
    ordinary: Floats,
    distinct: DistinctRows,
    random: np.random.Generator,
    clock: Clock,
) -> tuple[Effects, list[Floats]]:
    """The Effects, and their held-out values for the distinct rows that the designs hold."""
    data, folds = (
        distinct.observations()[: len(ordinary)],
        distinct.effect_folds[: len(ordinary)],
    )
    starts = np.cumsum([0, *(design.matrix.shape[1] for design in designs)])
    cuts = [start + design.cut for design, start in zip(designs, starts, strict=False)]
    ridge = SparseRidge(
        np.c_[ordinary, np.ones(len(ordinary), np.float32)],
        sparse.hstack([design.matrix for design in designs], format="csr", dtype=np.float32),
        [slice(*ends) for ends in pairwise(np.unique([*starts, *cuts]))],
        proceed=lambda: not clock.is_up,
    )
    y, everyone = _outputs(data), np.ones(len(folds), dtype=bool)
    penalties = ridge.penalties(y, data.weights, random)
    trained = [folds != fold for fold in np.unique(folds)]
    (coef, _), *fits = in_parallel(
        lambda rows: ridge.fit(y, data.weights * rows, penalties), [everyone, *trained]
    )

    def in_order(by_fold: list[Floats]) -> Floats:
        return np.vstack(by_fold)[np.argsort(np.argsort(folds, kind="stable"))]

    held_out = list(zip(trained, fits, strict=True))
    residuals = y - in_order([ridge.X[~rows] @ w + ridge.Z[~rows] @ b for rows, (w, b) in held_out])
    effects, values = Effects(), list[Floats]()
    for design, (start, stop) in zip(designs, pairwise(starts), strict=True):
        found = in_order([design.held_out(w[start:stop], data, rows) for rows, (w, _) in held_out])
        if _evidence(found[:, : y.shape[1]], residuals, data.weights) >= _EVIDENCE:
            step, more = design.finished(coef[start:stop], data)
            effects, values = effects + step, [*values, found, *more]
    return effects, values


def _outputs(data: Observations) -> Floats:
    """The centred targets, in units of their spread. Two classes need only one column."""
    chosen = np.argsort(-data.mean, kind="stable")[:_MOST_OUTPUTS] if len(data.mean) > 2 else [-1]
    centred = (data.targets - data.mean)[:, chosen]
    return centred / (np.sqrt(np.mean(centred**2)) or 1.0)


def _evidence(effect: Floats, residuals: Floats, weights: Floats) -> float:
    """The t statistic of a held-out effect, against what the rest of the ridge leaves over."""
    effect = effect - np.average(effect, axis=0, weights=weights)
    left = residuals + effect
    size = np.linalg.norm(weights[:, None] * effect) * np.sqrt(np.mean(left**2))
    return float(np.vdot(weights[:, None] * effect, left) / (size or 1.0))
