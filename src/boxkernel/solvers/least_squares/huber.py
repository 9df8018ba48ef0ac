"""The generalized LASSO (Roth 2004): Huber's loss with an L1 penalty.

    minimise  sum_i w_i rho(t_i - (K b)_i - c)  +  l1 sum_j |b_j|
    rho(r) = r^2 / 2 for |r| <= delta,  and  delta (|r| - delta / 2) beyond

The optimum and the gap are those of `lasso`, with the pull u = clip(r, -delta, delta) in the
residual's place. The intercept is kept exact, so that the pulls sum to 0 as the dual requires.

Each step is a weighted LASSO that has the loss's gradient, followed by a line search. The question
is what curvature to give a row beyond delta. Reweighted least squares gives delta / |r|, and is
safe but slow; Newton's method gives 0, and overshoots. Here each row carries an estimate v of its
final pull, and gets (delta - v sign(r)) / |r|, as in the primal-dual Newton method of Chan, Golub
and Mulet (1999). That starts as the first method and turns into the second as the row settles.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.lasso import L1
from boxkernel.solvers.least_squares.rounding import Rounding
from boxkernel.solvers.least_squares.working_set import minimise
from boxkernel.solvers.solution import UNKNOWN_GAP, Progress, Solution, Stop, relative_gap

_ROUNDS = 2  # of the working-set method in one step, doubled after each that made no progress
_FIRST_FLOOR, _LAST_FLOOR = 1e-4, 1e-9  # on a settled row's share of the reweighted curvature
_PATIENCE = 8  # steps without progress
_ROUNDING = 1e-14


def solve_huber(
    design: Design, t: Floats, l1: float, delta: float, stop: Stop, start: Solution | None = None
) -> Solution:
    """The generalized LASSO for the targets t."""
    problem = _Problem(design, L1(l1), delta)
    offset = problem.intercept(t)  # taken out first, so that residuals keep their digits
    t = t - offset
    empty = sum(problem.loss(t)) or 1.0
    coef = np.zeros(len(t)) if start is None else start.coef
    share, rounding = np.ones(len(t)), Rounding(design, problem.pull(t), len(t))
    progress, count, gap = Progress(_PATIENCE), 0, UNKNOWN_GAP
    with stop.cutting_short(len(t)):
        while True:
            used = np.flatnonzero(coef)
            residual = t - design.gram.matmul(coef[used], used)
            intercept = problem.intercept(residual)
            residual -= intercept
            objective, gap = problem.certify(coef, residual, rounding(coef))
            gap = relative_gap(gap / empty, objective / empty)
            if status := stop.check(gap, count, stalled=progress.stalled(objective, gap)):
                return Solution(coef, objective, gap, count, status, offset + intercept)
            # The first rounds are steered by rounded columns, which cannot part near copies.
            rounds = Stop(0.0, _ROUNDS * 2**progress.idle, stop.deadline)
            coef, share = problem.step(coef, residual, share, rounds)
            count += 1
    used = np.flatnonzero(coef)
    intercept = problem.intercept(t - design.gram.matmul(coef[used], used))
    return replace(Solution.unfinished(coef, count, gap), intercept=offset + intercept)


@dataclass(frozen=True)
class _Problem:
    design: Design
    penalty: L1
    delta: float

    def pull(self, residual: Floats) -> Floats:
        return np.clip(residual, -self.delta, self.delta)

    def loss(self, residual: Floats) -> tuple[float, float]:
        """Its squared part and its linear part."""
        pull, weights = self.pull(residual), self.design.weights
        return 0.5 * float(weights @ pull**2), float(weights @ (pull * (residual - pull)))

    def objective(self, coef: Floats, residual: Floats) -> float:
        return sum(self.loss(residual)) + self.penalty.l1 * float(np.abs(coef).sum())

    def certify(self, coef: Floats, residual: Floats, noise: Floats) -> tuple[float, float]:
        g = self.design.correlations(self.pull(residual))
        return self.penalty.certify(coef, g, noise, *self.loss(residual))

    def intercept(self, residual: Floats) -> float:
        """The shift of the scores at which the loss has no gradient in the intercept."""
        if not self.design.centred:
            return 0.0
        low, high = residual.min(), residual.max()
        if low == high:
            return float(low)
        return brentq(
            lambda shift: self.design.weights @ self.pull(residual - shift),
            low,
            high,
            xtol=1e-16 * min(self.delta, high - low),
            maxiter=2000,
            disp=False,
        )

    def step(
        self, coef: Floats, residual: Floats, share: Floats, stop: Stop
    ) -> tuple[Floats, Floats]:
        """New coefficients, and each row's new share of the reweighted curvature."""
        pull, size = self.pull(residual), np.maximum(np.abs(residual), self.delta)
        curvature = np.where(size > self.delta, share * self.delta / size, 1.0)
        weights = self.design.weights * curvature
        model = replace(self.design, weights=weights, normal=None, panel=None)
        everyone = np.arange(len(coef))
        targets = model.fitted(coef, everyone) + pull / curvature
        moved = minimise(model, targets, self.penalty, stop, coef).coef
        change = model.fitted(moved - coef, everyone)
        enough = self.objective(coef, residual) * (1 + _ROUNDING)
        for length in 0.5 ** np.arange(40):
            trial, left = coef + length * (moved - coef), residual - length * change
            if self.objective(trial, left) <= enough:
                estimate = self.pull(pull - curvature * change)
                floor = self.floor(share, left, (1 - length) * change)
                return trial, np.maximum(1 - estimate * np.sign(left) / self.delta, floor)
        return coef, np.ones(len(coef))

    def floor(self, share: Floats, residual: Floats, refused: Floats) -> Floats:
        """The least share of each row. `refused` is the change that the line search cut off.

        It falls, so that steps along a flat valley grow. But a row that would have crossed delta
        gets the share that takes it just across, or such rows would come in one at a time.
        """
        room = np.maximum(np.abs(residual) - self.delta, 1e-9 * self.delta)
        overshoot = refused * np.sign(residual) / room
        floor = np.where(overshoot > 1, share * overshoot / 2, np.minimum(share / 10, _FIRST_FLOOR))
        return np.clip(floor, _LAST_FLOOR, 1.0)
