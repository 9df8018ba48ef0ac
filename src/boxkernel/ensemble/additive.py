"""The member that is a generalised additive model: a sum of one curve for each column.

Rare events say too little for a kernel to learn its metric from batches, so this one uses all the
rows at each step. A number counts as it is, as it is squashed, and through its ramps. Each such
group of coefficients has a normal prior, whose variance the evidence chooses (MacKay, 1992). Where
the log of the rate is linear, the other groups fade and a plain GLM is left.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from boxkernel.ensemble.blend import Part
from boxkernel.ensemble.held_out import held_out_scores
from boxkernel.ensemble.member import Fitted, Task
from boxkernel.gp.features import columns_of
from boxkernel.gp.serving import Basis
from boxkernel.gp.signs import signed_solution
from boxkernel.gp.solving import LeftOut
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.cores import checkpoint

_MOST_FEATURES, _STRIP, _PROBES = 600, 4096, 256
_NEWTON_STEPS, _EVIDENCE_STEPS = 8, 6
#: The prior variance that a group starts from, and how many coefficients' evidence that is worth.
_START, _START_OF_RAMPS, _BELIEF = 0.05, 1e-3, 0.02


@dataclass(frozen=True, eq=False)
class Additive:
    """scores = [features, clip((rows[numbers] - centres) / units, lows, highs), 1] @ coef.

    A missing number counts as its centre.
    """

    numbers: Indices
    centres: Floats
    units: Floats
    lows: Floats
    highs: Floats
    coef: Floats

    def design(self, rows: Rows, features: Floats) -> Floats:
        with np.errstate(over="ignore"):
            plain = (columns_of(rows, self.numbers) - self.centres) / self.units
        plain = np.where(np.isnan(plain), 0.0, plain).clip(self.lows, self.highs)
        return np.hstack([features, plain, np.ones((len(plain), 1))])

    def scores(self, basis: Basis, rows: Rows, features: Floats) -> Floats:
        return self.design(rows, features) @ self.coef

    def changes(
        self, basis: Basis, mix: Callable[[Floats], Floats], random: np.random.Generator
    ) -> tuple[Indices, Floats]:
        drawn = (basis.rows[random.integers(basis.rows.shape[0], size=_PROBES)] for _ in "ab")
        own, others = (self.design(rows, basis.features(rows)) for rows in drawn)
        changes = (others - own) * (mix(own @ self.coef) @ self.coef.T)
        return np.r_[basis.features.origins, self.numbers], changes[:, :-1].T

    def check(self, basis: Basis, outputs: int) -> None:
        if self.coef.shape != (len(basis.features.scales) + len(self.numbers) + 1, outputs):
            raise ValueError("the sizes of its additive part do not agree")


class AdditiveModel:
    """For a likelihood of one score."""

    name = "additive"

    def suits(self, task: Task) -> bool:
        return len(task.basis.features.scales) <= _MOST_FEATURES

    def prepared(self, task: Task) -> Self:
        return self

    def fit(self, task: Task) -> Fitted | None:
        everyone, fit = np.arange(task.count), _Fit(task)
        for _ in range(_NEWTON_STEPS):
            if task.plan.clock.is_up:
                return None
            fit.step(everyone, learns=True)
        left_out, whole = fit.left_out(everyone), fit.function
        if task.distinct.folds:
            left_out.scores[:] = np.nan
        for trained, tested in task.distinct.folds or ():
            for _ in range(3):
                fit.step(trained, learns=False)
            left_out.scores[tested] = fit.scores(tested)
        targets = task.likelihood.encoded(task.held.targets)
        held_out = held_out_scores(left_out, task.held, targets, fit.data)
        return Fitted(Part(self.name, whole), held_out, task.count, True)


class _Fit:
    """Newton's method on the penalised likelihood, with the dispersion of quasi-likelihood."""

    def __init__(self, task: Task) -> None:
        self.task, self.data, features = task, task.distinct.observations(), task.basis.features
        self.function = _constant(task, task.likelihood.constant(self.data.mean))
        origins, numbers = features.origins, self.function.numbers
        is_amount = np.arange(len(origins)) < len(features.sources)
        kinds = np.r_[features.layout.ramps + 1 * is_amount, np.full(len(numbers), 3)]
        keys, self.groups = np.unique(4 * np.r_[origins, numbers] + kinds, return_inverse=True)
        self.starts = self.variances = np.where(keys % 4 == 2, _START_OF_RAMPS, _START)
        signs = np.r_[task.signs_of(origins) * is_amount, task.signs_of(numbers), 0]
        self.signs, self.dispersion = signs if signs.any() else None, 1.0

    def _designs(self, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        basis = self.task.basis
        for strip in spans(len(rows), _STRIP):
            checkpoint()
            some = rows[strip]
            yield some, self.function.design(basis.rows[some], basis.features_of(some))

    def scores(self, rows: Indices) -> Floats:
        return np.vstack([design @ self.function.coef for _, design in self._designs(rows)])

    def step(self, rows: Indices, *, learns: bool) -> None:
        coef, data, misfit = self.function.coef, self.data, 0.0
        hessian, gradient = np.zeros((len(coef), len(coef))), np.zeros(coef.shape)
        for some, design in self._designs(rows):
            descent, curvature, _ = self.task.likelihood.slopes(design @ coef, data.targets[some])
            gradient += design.T @ (data.weights[some, None] * descent)
            design *= np.sqrt(data.weights[some] * curvature)[:, None]
            hessian += design.T @ design
            misfit += float(data.weights[some] @ (descent[:, 0] ** 2 / curvature))
        if learns:
            self.dispersion = float(np.clip(misfit / len(rows), 1e-6, 1.0))
        for _ in range(_EVIDENCE_STEPS if learns else 1):
            precisions = np.r_[1 / self.variances[self.groups], 1e-6] * self.dispersion
            found, self.factor = signed_solution(
                hessian + np.diag(precisions), gradient + hessian @ coef, self.signs
            )
            if learns:
                self._learn(found[:-1, 0], precisions[:-1])
        # Far from the optimum, a whole step of Newton's may overshoot under a log link.
        move = np.abs(next(self._designs(rows))[1] @ (found - coef)).max()
        self.function = replace(self.function, coef=coef + (found - coef) / max(move / 2, 1))

    def _learn(self, coef: Floats, precisions: Floats) -> None:
        """A group's variance is its sum of squares over its degrees of freedom."""
        unsure = np.square(self.factor).sum(axis=0)[:-1] * precisions
        freedoms = np.bincount(self.groups, np.where(unsure > 0, 1 - unsure, 0))
        squares = np.bincount(self.groups, coef**2)
        self.variances = (squares + _BELIEF * self.starts / 100) / (freedoms + _BELIEF)

    def left_out(self, rows: Indices) -> LeftOut:
        """By one step of Newton's from the fit to all the rows."""
        found = []
        for some, design in self._designs(rows):
            scores = design @ self.function.coef
            descent, curvature, _ = self.task.likelihood.slopes(scores, self.data.targets[some])
            spreads = np.square(design @ self.factor.T).sum(axis=1)
            leverages = np.minimum(self.data.weights[some] * curvature * spreads, 0.99)
            steps = descent / curvature[:, None]
            moves = (steps * (leverages / (1 - leverages))[:, None]).clip(-3, 3)
            found.append((scores - moves, leverages, scores + steps, 1 / curvature))
        return LeftOut(*map(np.concatenate, zip(*found, strict=True)))


def _constant(task: Task, score: Floats) -> Additive:
    """A plain number goes on for one of its standard deviations past its usual range."""
    features = task.basis.features
    numbers = np.unique(features.numbers[features.sources])
    values = columns_of(task.basis.rows[: task.plan.pool], numbers)
    centres = features.medians[features.numbers.searchsorted(numbers)]
    values = np.where(np.isnan(values), centres, values) - centres
    ends = np.quantile(values, [0.001, 0.999], axis=0, method="nearest")
    units = values.clip(*ends).std(axis=0)
    units[units == 0] = 1.0
    coef = np.r_[np.zeros(len(features.scales) + len(numbers)), score][:, None]
    return Additive(numbers, centres, units, ends[0] / units - 1, ends[1] / units + 1, coef)
