"""Calibration: probabilities are softmax(logits / temperature + offsets).

The temperature and the offsets minimise the log loss of held-out rows. A temperature alone keeps
the order of the scores, so probabilities never disagree with predictions. A machine gets offsets
only under class weights, which would otherwise make a rare class look common.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from boxkernel.fitting.problem import HeldOut
from boxkernel.model.coding import Classes
from boxkernel.runtime.arrays import Floats, Indices, Mask

_RANGE = 8  # of the log of the factor on the logits, either way


def soft_targets(codes: Indices, weights: Floats, present: Mask) -> Floats:
    """Weighted targets, rows by present classes.

    By Laplace's rule, n rows support a certainty of (n + 1) / (n + 2) and no more.
    """
    doubt = 1 / (max(weights.sum(), len(weights)) + 2)
    truth = codes[:, None] == np.flatnonzero(present)
    return weights[:, None] * np.where(truth, 1 - doubt, doubt / max(present.sum() - 1, 1))


def fit_softmax(
    logits: Floats,
    targets: Floats,
    offsets: Floats | None = None,
    precisions: tuple[float, float] = (0.0, 0.0),
) -> tuple[float, Floats]:
    """The factor on the logits, and the offsets, that minimise the log loss.

    The search starts from a factor of 1 and the given `offsets`. If those are None, they stay 0.
    `precisions` are those of normal priors around that start, on the log factor and each offset.
    """
    classes, mass = logits.shape[1], targets.sum(axis=1, keepdims=True)
    start = np.r_[0.0, np.zeros(classes) if offsets is None else offsets]
    prior = np.repeat(precisions, [1, classes])

    def loss(point: Floats) -> tuple[float, Floats]:
        scaled, moved = np.exp(point[0]) * logits, point - start
        logs = log_softmax(scaled + point[1:], axis=1)
        residuals = mass * np.exp(logs) - targets
        value = prior @ moved**2 / 2 - np.vdot(targets, logs)
        gradient = np.r_[np.vdot(residuals, scaled), residuals.sum(axis=0)] + prior * moved
        return value / mass.sum(), gradient / mass.sum()

    each = (0.0, 0.0) if offsets is None else (None, None)
    best = minimize(loss, start, jac=True, bounds=[(-_RANGE, _RANGE), *[each] * classes], tol=1e-11)
    return float(np.exp(best.x[0])), best.x[1:]


def fit_temperature(logits: Floats, codes: Indices, weights: Floats, present: Mask) -> float:
    """The temperature for held-out logits (rows by classes) of rows whose classes are `codes`."""
    logits = logits[:, present]
    spread = float(np.ptp(logits, axis=1).mean()) if len(logits) else 0.0
    if not spread > 1e-300:
        return 1.0
    return spread / fit_softmax(logits / spread, soft_targets(codes, weights, present))[0]


def calibrate(coding: Classes, held_out: Iterable[HeldOut], factors: Floats | None) -> Classes:
    """The Coding with its temperature, and under the class weights `factors` its offsets."""
    parts = [part[:3] for part in held_out]
    offsets, present = _weight_offsets(factors, coding.present), coding.present
    if not parts:
        return replace(coding, temperature=1.0, offsets=offsets)
    logits, codes, weights = map(np.concatenate, zip(*parts, strict=True))
    temperature = fit_temperature(logits, codes, weights, present)
    if factors is not None and offsets is not None:
        targets = soft_targets(codes, weights / factors[codes], present)
        scaled = logits[:, present] / temperature
        factor, offsets[present] = fit_softmax(scaled, targets, offsets[present])
        temperature /= factor
    return replace(coding, temperature=temperature, offsets=offsets)


def _weight_offsets(class_factors: Floats | None, present: Mask) -> Floats | None:
    """The offsets that take class weights out of true log odds. None if they favour no class."""
    if class_factors is None or np.ptp(class_factors[present]) == 0:
        return None
    return -np.log(np.where(present, class_factors, 1.0))
