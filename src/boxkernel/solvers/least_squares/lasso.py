"""The LASSO on a kernel matrix (Basak, equation 5), with an intercept if the design is centred.

    minimise  f(b) = sum_i w_i (t_i - (K b)_i - c)^2 / 2  +  l1 sum_j |b_j|

With r the residual and g = K.T W r, the optimum has |g_j| <= l1, and g_j = l1 sign(b_j) wherever
b_j is not 0. Shrinking r by s = min(1, l1 / max |g|) makes it feasible for the dual, which gives

    (1 - s)^2 sum_i w_i r_i^2 / 2  +  sum_j (l1 |b_j| - s g_j b_j)  >=  f(b) - f*.

No term of this gap is negative, so none cancels another. The cost is that of `working_set`.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.working_set import minimise
from boxkernel.solvers.solution import Solution, Stop


@dataclass(frozen=True)
class L1:
    """The penalty. Its linear pieces are the two half-lines."""

    l1: float

    def piece(self, coef: Floats, g: Floats, index: Indices) -> tuple[Floats, Floats, Floats]:
        """The half-line of each variable, and its slope.

        One at 0 gets the side that g points to.
        """
        up = np.where(coef == 0, g, coef) > 0
        lower, upper = np.where(up, 0.0, -np.inf), np.where(up, np.inf, 0.0)
        return lower, upper, np.where(up, self.l1, -self.l1)

    def certify(
        self, coef: Floats, g: Floats, noise: Floats, loss: float, linear: float = 0.0
    ) -> tuple[float, float]:
        """The objective and the gap. `linear` is the part of a Huber loss that is not squared."""
        s = self.l1 / max(float((np.abs(g) + noise).max()), self.l1)
        costs = self.l1 * np.abs(coef)
        gap = (1 - s) ** 2 * loss + (1 - s) * linear + float(np.sum(costs - s * g * coef))
        return loss + linear + float(costs.sum()), gap + s * float(noise @ np.abs(coef))


def solve_lasso(
    design: Design, t: Floats, l1: float, stop: Stop, start: Solution | None = None
) -> Solution:
    """The LASSO for the targets t."""
    unit = unit_of(design.centre(t), design.weights)
    coef = np.zeros(len(t)) if start is None else start.coef / unit
    solution = rescale(minimise(design, t / unit, L1(l1 / unit), stop, coef, start), unit)
    if not design.centred:
        return solution
    support, coef = solution.support()
    residual = t - design.gram.matmul(coef, support)
    return replace(solution, intercept=float(np.average(residual, weights=design.weights)))


def unit_of(residual: Floats, weights: Floats) -> float:
    """The unit in which the empty model's loss is 1, so that a gap's floor has no units either."""
    largest = float(np.abs(residual).max())
    return largest * math.sqrt(0.5 * weights @ (residual / largest) ** 2) if largest else 1.0


def rescale(solution: Solution, unit: float) -> Solution:
    """The solution for targets that are `unit` times as large."""
    return replace(solution, coef=solution.coef * unit, objective=solution.objective * unit * unit)
