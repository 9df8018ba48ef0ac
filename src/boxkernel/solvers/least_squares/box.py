"""The least square kernel machine with box constraints (Basak, equation 10).

    minimise  f(b) = sum_i w_i ((K b)_i - t_i)^2 / 2   subject to  0 <= t_j b_j <= w_j / margin

K is only a design matrix, so f is convex whether or not K is definite or symmetric. With
g = K.T W (t - K b), no point of the box lies below the tangent plane at b, which gives the gap

    sum_j max over the box of g_j (b'_j - b_j)  >=  f(b) - f*.

It is zero exactly at the optimum. The cost is that of `working_set`, from the start in `hinge`.
"""

from dataclasses import replace

import numpy as np

from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.solvers.least_squares import hinge
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.rounds import WHOLE
from boxkernel.solvers.least_squares.working_set import minimise
from boxkernel.solvers.solution import LEAST_OBJECTIVE, Solution, Stop, follow_bound


class _Box:
    def __init__(self, corner: Floats, tol: float) -> None:
        self.lower, self.upper = np.minimum(corner, 0.0), np.maximum(corner, 0.0)
        self.corner, self.tol, self.slope = corner, tol, np.zeros(len(corner))

    def piece(self, coef: Floats, g: Floats, index: Indices) -> tuple[Floats, Floats, Floats]:
        return self.lower[index], self.upper[index], self.slope[index]

    def certify(self, coef: Floats, g: Floats, noise: Floats, loss: float) -> tuple[float, float]:
        allowed = self.tol * max(loss, LEAST_OBJECTIVE)
        terms = np.maximum((g + noise) * (self.upper - coef), (g - noise) * (self.lower - coef))
        # Where a far side of the box magnifies the noise, aim for a g_j that surely points away.
        leaning = noise * (noise * np.abs(self.corner) > 0.1 * allowed / len(coef))
        affordable = 3 * leaning @ np.abs(coef) < allowed
        self.slope = -2 * affordable * leaning * np.sign(self.corner)
        return loss, float(terms.sum())


def solve_box(
    design: Design, t: Floats, margin: float, stop: Stop, start: Solution | None = None
) -> Solution:
    """The box machine for labels t of -1 and +1."""
    corner = t * design.weights / margin
    box = _Box(corner, stop.tol)
    coef = follow_bound(start, corner, 1 / margin)
    with stop.cutting_short(len(t)):
        if start is None and len(t) > WHOLE and hinge.suits(design.gram):
            coef = hinge.rough_svm(design.gram, t, box.lower, box.upper)
    return replace(minimise(design, t, box, stop, coef, start), bound=1 / margin)
