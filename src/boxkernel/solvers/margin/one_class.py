"""The one-class SVM (Schoelkopf and others 2001), as a reduction to the programme of `smo`.

    minimise  b.K b / 2   with  0 <= b <= w  and  sum(b) = nu sum(w)

It scores K b - rho, which is negative on at most the share nu of the rows. The duality gap is the
primal objective  b.K b / 2 + sum_i w_i max(0, rho - (K b)_i) - rho sum(b)  less the dual.
"""

import numpy as np

from boxkernel.gram import Gram
from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.margin.certified import filled, programme, rounding, solve_certified
from boxkernel.solvers.solution import Solution, Stop, relative_gap


def solve_one_class(gram: Gram, weights: Floats, nu: float, stop: Stop) -> Solution:
    """Its intercept is -rho."""
    total, largest = nu * weights.sum(), np.abs(gram.diagonal()).max()
    problem = programme(gram, np.zeros(len(weights)), weights, filled(total, weights))

    def gap() -> float:
        squared, rho = -float(problem.b @ problem.g), -problem.multipliers()[0]
        errors = weights @ np.maximum(rho + problem.g + rounding(problem, largest), 0.0)
        # Where the origin lies among the rows the optimum is 0, and only the errors have a scale.
        return relative_gap(squared + errors - rho * total, max(squared / 2, largest * total))

    status, steps = solve_certified(problem, stop, largest, gap)
    objective = -float(problem.b @ problem.g) / 2
    return Solution(problem.b, objective, gap(), steps, status, problem.multipliers()[0])
