"""The least square kernel machine with box constraints (Basak, equation 10).

    minimise  f(b) = sum_i w_i ((K b)_i - t_i)^2 / 2   subject to  0 <= t_j b_j <= w_j / margin

K is only a design matrix, so f is convex whether or not K is definite or symmetric. With
g = K.T W (t - K b), no point of the box lies below the tangent plane at b, which gives the gap

    sum_j max over the box of g_j (b'_j - b_j)  >=  f(b) - f*.

It is zero exactly at the optimum. The cost is that of `working_set`.
"""

from dataclasses import dataclass, replace

import numpy as np

from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.working_set import minimise
from boxkernel.solvers.solution import Solution, Stop, follow_bound


@dataclass(frozen=True)
class _Box:
    lower: Floats
    upper: Floats

    def piece(self, coef: Floats, g: Floats, index: Indices) -> tuple[Floats, Floats, Floats]:
        return self.lower[index], self.upper[index], np.zeros(len(index))

    def certify(self, coef: Floats, g: Floats, loss: float) -> tuple[float, float]:
        return loss, float(g @ (np.where(g > 0, self.upper, self.lower) - coef))


def solve_box(
    design: Design, t: Floats, margin: float, stop: Stop, start: Solution | None = None
) -> Solution:
    """The box machine for labels t of -1 and +1."""
    corner = t * design.weights / margin
    box = _Box(np.minimum(corner, 0.0), np.maximum(corner, 0.0))
    coef = follow_bound(start, corner, 1 / margin)
    return replace(minimise(design, t, box, stop, coef, start), bound=1 / margin)
