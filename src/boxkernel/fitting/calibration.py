"""Calibration: probabilities are softmax(logits / temperature + offsets).

The temperature and the offsets minimise the log loss of held-out rows. A temperature alone keeps
the order of the scores, so probabilities never disagree with predictions. A machine gets offsets
only under class weights, which would otherwise make a rare class look common.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from boxkernel.fitting.problem import HeldOut
from boxkernel.likelihoods.softmax import fit_softmax, soft_targets
from boxkernel.model.coding import Classes
from boxkernel.runtime.arrays import Floats, Indices, Mask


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
