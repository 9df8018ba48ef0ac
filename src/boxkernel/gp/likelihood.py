"""The likelihoods of targets given latent scores. Both reduce to ridge regression.

With P the inverse of the targets' covariance and a = P t, minus the log evidence has the
derivative (complexity P - fit a a.T) / 2 in that covariance, and leaving out row i predicts
t_i - a_i / P_ii with the variance 1 / P_ii.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from boxkernel.runtime.arrays import Floats, Indices


@dataclass(frozen=True)
class Observations:
    """Distinct rows. `targets` is rows by outputs: a number, or each class's share of the row."""

    targets: Floats
    weights: Floats
    groups: Indices | None = None
    #: How many draws of the target each row stands for. None means one each.
    draws: Floats | None = None
    #: The degrees of freedom among a row's draws, and their sum of squares about its target.
    repeats: Floats | None = None
    scatter: Floats | None = None

    @property
    def mean(self) -> Floats:
        """The weighted mean of each output."""
        return self.weights @ self.targets / self.weights.sum()

    def __getitem__(self, rows: Indices | slice) -> "Observations":
        parts = {name: part[rows] for name, part in vars(self).items() if part is not None}
        return Observations(**parts)

    def groups_of(self, rows: Indices) -> Indices | None:
        """The groups of some rows, if there are groups."""
        return None if self.groups is None else self.groups[rows]


class RidgeProblem(NamedTuple):
    """A problem on some rows: their targets, and the variances of their noise."""

    targets: Floats
    variances: Floats


class Gaussian:
    """Scores plus normal noise. Their common scale is profiled out."""

    def __init__(self, data: Observations) -> None:
        self.data, self.offset = data, data.mean
        # Class shares sum to 1, so one of them is redundant.
        self.outputs = max(int(np.count_nonzero(self.offset)) - 1, 1)
        centred = data.targets - self.offset
        self._unit = float(np.sqrt(np.vdot(centred, centred) / len(centred) / self.outputs)) or 1.0
        # One batch of neighbours may be all alike, so the scale is that of the last few.
        self._misfits: deque[float] = deque(maxlen=4)

    def unit(self, noise: float) -> float:
        """The scale of the scores, which are `offset` plus this times the ridge's fit."""
        return self._unit

    def ridge(self, rows: Indices, noise: float) -> RidgeProblem:
        """The current ridge problem on these rows."""
        targets = (self.data.targets[rows] - self.offset) / self._unit
        return RidgeProblem(targets, noise / self.data.weights[rows])

    def update(self, rows: Indices, noise: float, coef: Floats, diagonal: Floats) -> None:
        """Update the approximation from a and diag(P) on some rows."""

    def gains(self, rows: Indices) -> Floats:
        """How far each row's ridge target moves, in scores, for a unit change of its target."""
        return np.ones(len(rows))

    def is_stale(self, rows: Indices) -> bool:
        """Whether the problem on these rows must be solved again before it is used."""
        return False

    def sweeps(self, rows: Indices) -> int:
        """How many solves on all these rows it takes for the problem to settle."""
        return 1

    def evidence(self, misfit: float, rows: Indices, noise: float) -> tuple[float, float, float]:
        """Complexity, fit, and the rest of the derivative in log noise. `misfit` is sum(a * t)."""
        draws, within = float(len(rows)), 0.0
        if self.data.repeats is not None and self.data.scatter is not None:
            draws += self.data.repeats[rows].sum()
            within = self.data.scatter[rows].sum() / self._unit**2 / noise
        if len(rows) == len(self.data.weights):
            self._misfits.clear()
        self._misfits.append(max((misfit + within) / draws, 1e-12))
        fit = self.outputs * len(self._misfits) / sum(self._misfits)
        return self.outputs, fit, (self.outputs * (draws - len(rows)) - fit * within) / 2


class Softmax(Gaussian):
    """Labels drawn from the softmax of the scores, by expectation propagation.

    Each label is replaced by a target and a variance. They are chosen to have the label's gradient
    and curvature at the row's leave-one-out scores. A safely classified row gets a large variance
    and costs the fit nothing, whereas least squares would force its score back to 1. The classes
    share a row's variance, and so one inverse. Here `noise` is 1 / the variance of the scores.
    """

    _DAMPING = 0.75
    # The mean softmax under normal scores of variance v is near that of scores / sqrt(1 + kappa v).
    _KAPPA = np.pi / 4
    # The shared variance is that of the most sharply curved direction, which overstates the rest.
    _SHARE = 0.8

    def __init__(self, data: Observations) -> None:
        super().__init__(data)
        logs = np.log(data.mean + 1e-3)
        self.offset = logs - logs.mean()
        self._visits = np.zeros(len(data.weights), dtype=np.intp)
        self._precisions, self._shifts = self._match(
            data.targets, np.zeros(data.targets.shape), np.ones(len(data.weights))
        )

    def unit(self, noise: float) -> float:
        return noise**-0.5

    def ridge(self, rows: Indices, noise: float) -> RidgeProblem:
        precisions = self._precisions[rows]
        targets = self._shifts[rows] / (precisions[:, None] * self.unit(noise))
        return RidgeProblem(targets, noise / (precisions * self.data.weights[rows]))

    def update(self, rows: Indices, noise: float, coef: Floats, diagonal: Floats) -> None:
        targets, variances = self.ridge(rows, noise)
        means, spreads = targets - coef / diagonal[:, None], np.maximum(1 / diagonal - variances, 0)
        if self.data.draws is not None:
            # Only one of a row's draws is left out, so the others are put back.
            others = (1 - 1 / self.data.draws[rows]) / variances
            share = spreads * others / (1 + spreads * others)
            means, spreads = means + share[:, None] * (targets - means), spreads * (1 - share)
        precisions, shifts = self._match(
            self.data.targets[rows], means * self.unit(noise), spreads / noise
        )
        self._precisions[rows] += self._DAMPING * (precisions - self._precisions[rows])
        self._shifts[rows] += self._DAMPING * (shifts - self._shifts[rows])
        self._visits[rows] += 1

    def gains(self, rows: Indices) -> Floats:
        return 1 / self._precisions[rows]

    def is_stale(self, rows: Indices) -> bool:
        return self._visits[rows].mean() < 2

    def sweeps(self, rows: Indices) -> int:
        return 3 if self.is_stale(rows) else 2

    def evidence(self, misfit: float, rows: Indices, noise: float) -> tuple[float, float, float]:
        complexity = self._SHARE * self._directions
        return complexity, 1.0, (misfit - complexity * len(rows)) / 2

    def _match(self, labels: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The precision and precision * target that match the log loss's gradient and curvature."""
        softening = 1 + self._KAPPA * variances[:, None]
        probabilities = softmax((means + self.offset) / np.sqrt(softening), axis=1)
        gradients = (labels - probabilities) / np.sqrt(softening)
        curvatures = probabilities * (1 - probabilities)
        total = curvatures.sum(axis=1) + 1e-12
        sharpest = np.minimum(2 * curvatures.max(axis=1) + 1e-12, total)
        self._directions = float(total.sum() / sharpest.sum())
        curvature = np.maximum(sharpest, 1e-3) / softening[:, 0]
        precisions = 1 / (1 / curvature - variances)
        return precisions, precisions[:, None] * (means + gradients / curvature[:, None])
