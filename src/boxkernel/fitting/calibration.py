"""Calibration: probabilities are softmax(logits / temperature + offsets).

The temperature minimises the log loss of held-out rows. It keeps the order of the scores, so
probabilities never disagree with predictions. Offsets are fitted only under class weights, which
are meant to move predictions and would otherwise make a rare class look common.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from boxkernel.fitting.problem import HeldOut
from boxkernel.model.coding import Classes
from boxkernel.runtime.arrays import Floats, Indices, Mask

FOLDS = 5
_RANGE = 8  # of the log of the temperature, on either side of the logits' spread


def draw_folds(codes: Indices, random: np.random.Generator) -> list[tuple[Indices, Indices]]:
    """Stratified training and test rows. The only row of a class is never held out."""
    order = np.lexsort((random.random(len(codes)), codes))
    folds = np.empty(len(codes), dtype=np.intp)
    folds[order] = np.arange(len(codes)) % FOLDS
    folds[np.bincount(codes)[codes] == 1] = -1
    drawn = np.unique(folds[folds >= 0])
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in drawn]


def weight_offsets(class_factors: Floats | None, present: Mask) -> Floats | None:
    """What takes class weights out of true log odds; None if they favour no class."""
    if class_factors is None or np.ptp(class_factors[present]) == 0:
        return None
    return -np.log(np.where(present, class_factors, 1.0))


def calibrate(coding: Classes, held_out: Iterable[HeldOut], factors: Floats | None) -> Classes:
    """The Coding with its temperature, and under the class weights `factors` its offsets."""
    parts = [part[:3] for part in held_out]
    offsets, present = weight_offsets(factors, coding.present), coding.present
    if not parts:
        return replace(coding, offsets=offsets)
    logits, codes, weights = map(np.concatenate, zip(*parts, strict=True))
    temperature = fit_temperature(logits, codes, weights, present)
    if factors is not None and offsets is not None:
        goal = _goal(codes, weights / factors[codes], present)
        sharper, offsets[present] = _refit(logits[:, present] / temperature, goal, offsets[present])
        temperature /= sharper
    return replace(coding, temperature=temperature, offsets=offsets)


def fit_temperature(logits: Floats, codes: Indices, weights: Floats, present: Mask) -> float:
    """The temperature for held-out logits (rows by classes) of rows whose classes are `codes`."""
    logits = logits[:, present]
    spread = float(np.ptp(logits, axis=1).mean()) if len(logits) else 0.0
    if not spread > 1e-300:
        return 1.0
    goal = _goal(codes, weights, present)

    def loss(log_temperature: float) -> float:
        return -float(np.sum(goal * log_softmax(logits / (spread * np.exp(log_temperature)), 1)))

    best = minimize_scalar(loss, bounds=(-_RANGE, _RANGE), method="bounded").x
    return spread * float(np.exp(best))


def _goal(codes: Indices, weights: Floats, present: Mask) -> Floats:
    """Weighted targets. By Laplace's rule, n rows support a certainty of (n + 1) / (n + 2)."""
    doubt = 1 / (max(weights.sum(), len(weights)) + 2)
    truth = codes[:, None] == np.flatnonzero(present)
    return weights[:, None] * np.where(truth, 1 - doubt, doubt / (present.sum() - 1))


def _refit(logits: Floats, goal: Floats, offsets: Floats) -> tuple[float, Floats]:
    """The factor on the logits and the offsets that minimise the log loss together."""
    goal = goal / goal.sum()

    def loss(point: Floats) -> tuple[float, Floats]:
        logs = log_softmax(point[0] * logits + point[1:], axis=1)
        slope = goal.sum(axis=1, keepdims=True) * np.exp(logs) - goal
        return -float(np.vdot(goal, logs)), np.r_[np.vdot(slope, logits), slope.sum(axis=0)]

    bounds = [(np.exp(-_RANGE), None), *[(None, None)] * len(offsets)]
    best = minimize(loss, np.r_[1.0, offsets], jac=True, bounds=bounds, tol=1e-12).x
    return float(best[0]), best[1:]
