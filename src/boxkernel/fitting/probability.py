"""Probabilities from scores: softmax(scores / temperature).

One temperature and no offset keep the order of the scores, so that probabilities never disagree
with predictions. The temperature minimises the log loss of scores from held-out folds.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from boxkernel.runtime.arrays import Floats, Indices, Mask

FOLDS = 5


def assign_folds(codes: Indices, random: np.random.Generator) -> Indices:
    """A stratified fold for each row; -1 for the only row of a class, which is never held out."""
    order = np.lexsort((random.random(len(codes)), codes))
    folds = np.empty(len(codes), dtype=np.intp)
    folds[order] = np.arange(len(codes)) % FOLDS
    return np.where(np.bincount(codes)[codes] > 1, folds, -1)


def fit_temperature(scores: Floats, codes: Indices, weights: Floats, present: Mask) -> float:
    """The temperature for held-out scores (rows by classes) of rows whose classes are `codes`."""
    scores = scores[:, present]
    spread = float(np.ptp(scores, axis=1).mean()) if len(scores) else 0.0
    if not spread > 1e-300:
        return 1.0
    # Laplace's rule: n correct rows support no more certainty than (n + 1) / (n + 2).
    doubt = 1 / (max(weights.sum(), len(weights)) + 2)
    truth = codes[:, None] == np.flatnonzero(present)
    goal = weights[:, None] * np.where(truth, 1 - doubt, doubt / (scores.shape[1] - 1))

    def loss(log_temperature: float) -> float:
        return -float(np.sum(goal * log_softmax(scores / (spread * np.exp(log_temperature)), 1)))

    return spread * float(np.exp(minimize_scalar(loss, bounds=(-8, 8), method="bounded").x))


def probabilities(scores: Floats, temperature: float, present: Mask) -> Floats:
    """Rows that sum to 1, and whose first maximum is that of the scores."""
    chances = softmax(np.where(present, scores / temperature, -np.inf), axis=1)
    # Scores that differ only in their last digits can round to equal probabilities.
    tied = np.flatnonzero(chances.argmax(axis=1) != scores.argmax(axis=1))
    chances[tied, scores[tied].argmax(axis=1)] = np.nextafter(chances[tied].max(axis=1), 1.0)
    return chances
