"""Sites: the ridge problem that stands in for a likelihood, with a target and a variance by row.

With P the inverse of the targets' covariance and a = P t, minus the log evidence has the
derivative (complexity P - fit a a.T) / 2 in that covariance, and leaving out row i predicts
t_i - a_i / P_ii with the variance 1 / P_ii.
"""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boxkernel.likelihoods import Likelihood, Observations
from boxkernel.runtime.arrays import Floats, Indices


class RidgeProblem(NamedTuple):
    """A problem on some rows: their targets, and the variances of their noise."""

    targets: Floats
    variances: Floats


class Sites:
    """The targets themselves, which is least squares. Their common scale is profiled out."""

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


class Propagated(Sites):
    """The sites of any other likelihood, by expectation propagation.

    Each label is replaced by a target and a variance. They are chosen to have the label's gradient
    and curvature at the row's leave-one-out scores. A safely classified row gets a large variance
    and costs the fit nothing, whereas least squares would force its score back to 1. The classes
    share a row's variance, and so one inverse. Here `noise` is 1 / the variance of the scores.
    """

    _DAMPING = 0.75
    # The shared variance is that of the most sharply curved direction, which overstates the rest.
    _SHARE = 0.8

    def __init__(self, data: Observations, likelihood: Likelihood) -> None:
        super().__init__(data)
        self.likelihood = likelihood
        self.offset = likelihood.constant(data.mean)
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
        softening = 1 + self.likelihood.blur * variances
        root = np.sqrt(softening)[:, None]
        slopes = self.likelihood.slopes((means + self.offset) / root, labels)
        self._directions = float((slopes.trace.sum() + 1e-12) / (slopes.curvature.sum() + 1e-12))
        curvature = np.maximum(slopes.curvature, 1e-3) / softening
        # A sharper curvature than the row's scores allow would give the site no variance at all.
        precisions = curvature / np.maximum(1 - curvature * variances, 0.1)
        return precisions, precisions[:, None] * (
            means + slopes.descent / root / curvature[:, None]
        )


class Linearised(Sites):
    """The sites of a rate, by penalised quasi-likelihood (Breslow and Clayton, 1993).

    Each row has the working response and weight of a Newton step, at the likeliest score given its
    own target and the other rows. The common scale is profiled out as in least squares. So the
    dispersion is learnt, and costs need no other likelihood than counts.
    """

    _NEWTON_STEPS = 8
    # A fit that starts with little noise chases each rare event, and then sees none left.
    _NOISY = 50.0

    def __init__(self, data: Observations, likelihood: Likelihood) -> None:
        super().__init__(replace(data, repeats=None, scatter=None))
        self.likelihood, self.offset, self._unit = likelihood, likelihood.constant(data.mean), 1.0
        self._visits = np.zeros(len(data.weights), dtype=np.intp)
        self._scores = np.tile(self.offset, (len(data.weights), 1))

    def ridge(self, rows: Indices, noise: float) -> RidgeProblem:
        descent, curvature, _ = self.likelihood.slopes(self._scores[rows], self.data.targets[rows])
        targets = self._scores[rows] + descent / curvature[:, None] - self.offset
        return RidgeProblem(targets, noise * self._NOISY / (curvature * self.data.weights[rows]))

    def update(self, rows: Indices, noise: float, coef: Floats, diagonal: Floats) -> None:
        targets, variances = self.ridge(rows, noise)
        means = targets - coef / diagonal[:, None] + self.offset
        spreads = np.maximum(1 / diagonal - variances, 0)
        pulls = (spreads * self.data.weights[rows] / (noise * self._NOISY))[:, None]
        scores = self._scores[rows]
        # A working response far out, as of one huge claim, must not carry its neighbours off.
        means = means.clip(scores - 2, scores + 2)
        for _ in range(self._NEWTON_STEPS):
            descent, curvature, _ = self.likelihood.slopes(scores, self.data.targets[rows])
            step = (pulls * descent + means - scores) / (pulls * curvature[:, None] + 1)
            scores += step.clip(-1, 1)
        self._scores[rows] = scores.clip(self.offset - 12, self.offset + 12)
        self._visits[rows] += 1

    def gains(self, rows: Indices) -> Floats:
        return 1 / self.likelihood.slopes(self._scores[rows], self.data.targets[rows]).curvature

    def is_stale(self, rows: Indices) -> bool:
        return self._visits[rows].mean() < 2

    def sweeps(self, rows: Indices) -> int:
        return 4 if self.is_stale(rows) else 3
