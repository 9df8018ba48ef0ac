"""Support vector regression (Vapnik 1995), as a reduction to the programme of `smo`.

    minimise  b.K b / 2 - t.b + epsilon sum|b|   with  sum(b) = 0  and  |b| <= C w

Each row gets two variables, the positive and the negative part of its b, which makes the objective
quadratic. The duality gap is the primal objective

    b.K b / 2 + C sum_i w_i max(0, |t_i - (K b)_i - bias| - epsilon)

less the dual.
"""

import numpy as np

from boxkernel.gram import Gram
from boxkernel.gram.repeated import RepeatedGram
from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.margin.smo import multiplier
from boxkernel.solvers.margin.svm import programme, solve_checked
from boxkernel.solvers.solution import Solution, Stop, follow_bound, relative_gap


def solve_svr(
    gram: Gram,
    t: Floats,
    weights: Floats,
    C: float,
    epsilon: float,
    stop: Stop,
    start: Solution | None = None,
) -> Solution:
    """The machine whose tube has the half-width `epsilon`."""
    n, level = len(t), float(np.median(t))  # targets far from 0 would cancel
    t, corner = t - level, C * np.r_[weights, -weights]
    b = np.r_[follow_bound(start, corner[:n], C), follow_bound(start, corner[n:], C)]
    twice, p = RepeatedGram(gram, np.tile(np.arange(n), 2)), np.r_[t - epsilon, t + epsilon]
    problem = programme(twice, p, corner, np.array([0, 2 * n]), b, balance=True)
    status, steps = solve_checked(problem, stop, np.abs(gram.diagonal()).max(), None)
    bias = multiplier(problem.b, problem.g, problem.lower, problem.upper)
    coef, scores = problem.b[:n] + problem.b[n:], (p - problem.g)[:n]
    errors = np.maximum(np.abs(t - scores - bias) - epsilon, 0.0)
    primal = coef @ scores / 2 + corner[:n] @ errors
    dual = coef @ (t - scores / 2) - epsilon * np.abs(coef).sum()
    gap = relative_gap(primal - dual, primal)
    return Solution(coef, -float(dual), gap, max(steps, 1), status, level + bias, bound=C)
