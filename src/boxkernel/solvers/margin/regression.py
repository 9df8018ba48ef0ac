"""Support vector regression (Vapnik 1995), as reductions to the programme of `smo`.

    epsilon   minimise  b.K b / 2 - t.b + epsilon sum|b|   with  sum(b) = 0  and  |b| <= C w
    nu        minimise  b.K b / 2 - t.b   with the same, and  sum|b| <= nu C sum(w)

Each row gets two variables, the positive and the negative part of its b, which makes the objective
quadratic. In the nu form, epsilon is the multiplier of the last constraint (Schoelkopf and others
2000). The duality gap is the primal objective

    b.K b / 2 + C sum_i w_i max(0, |t_i - (K b)_i - bias| - epsilon)     (+ epsilon nu C sum(w))

less the dual.
"""

import math
from dataclasses import replace

import numpy as np

from boxkernel.gram import Gram
from boxkernel.gram.repeated import RepeatedGram
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Message, Setting
from boxkernel.solvers.margin.certified import (
    balanced,
    filled,
    programme,
    rounding,
    solve_certified,
)
from boxkernel.solvers.margin.smo import Programme
from boxkernel.solvers.solution import Solution, Status, Stop, follow_bound, relative_gap

_HARD = 1e8  # a C, in units of the target over the kernel, that stands for infinity
_NO_TUBE = Message(
    "No function of this kernel passes within epsilon of every target, so ",
    Setting("C", math.inf),
    " has no solution. Use a finite C, or a larger epsilon.",
)


def solve_svr(
    gram: Gram,
    t: Floats,
    weights: Floats,
    C: float,
    epsilon: float,
    stop: Stop,
    start: Solution | None = None,
) -> Solution:
    """The machine whose tube has the half-width `epsilon`. No row may leave it if C is infinite."""
    level, largest = float(np.median(t)), max(np.abs(gram.diagonal()).max(), 1e-280)
    t = t - level  # targets far from 0 would cancel
    if hard := math.isinf(C):
        C, weights, start = _HARD * (t.std() or 1.0) / largest, np.ones(len(t)), None
    corner = C * np.r_[weights, -weights]
    b = np.concatenate([follow_bound(start, half, C) for half in np.split(corner, 2)])
    p = np.r_[t - epsilon, t + epsilon]
    problem = programme(_twice(gram), p, corner, balanced(b, corner))

    def solution() -> Solution:
        return _solution(problem, t, problem.multipliers()[0], epsilon, 0.0, largest)

    status, steps = solve_certified(problem, stop, largest, lambda: solution().gap)
    if hard and (problem.b == corner).any():
        raise ValueError(_NO_TUBE)
    found = solution()
    return replace(found, status=status, n_iter=steps, intercept=level + found.intercept, bound=C)


def solve_nu_svr(
    gram: Gram, t: Floats, weights: Floats, C: float, nu: float, stop: Stop
) -> Solution:
    """The machine whose tube leaves at most the share `nu` of the rows outside."""
    level, largest = float(np.median(t)), np.abs(gram.diagonal()).max()
    t, total, b = t - level, nu * C * weights.sum(), np.empty((2, len(t)))
    # The highest and the lowest targets are the likeliest to lie outside the tube.
    for half, sign in zip(b, (1, -1), strict=True):
        order = np.argsort(-sign * t, kind="stable")
        half[order] = sign * filled(total / 2, C * weights[order])
    problem = programme(_twice(gram), np.r_[t, t], C * np.r_[weights, -weights], b.ravel(), len(t))

    def solution() -> Solution:
        above, below = problem.multipliers()
        epsilon = max((above - below) / 2, 0.0)
        return _solution(problem, t, (above + below) / 2, epsilon, total, largest)

    status, steps = solve_certified(problem, stop, largest, lambda: solution().gap)
    found = solution()
    return replace(found, status=status, n_iter=steps, intercept=level + found.intercept)


def _twice(gram: Gram) -> Gram:
    return RepeatedGram(gram, np.tile(np.arange(gram.size), 2))


def _solution(
    problem: Programme, t: Floats, bias: float, epsilon: float, total: float, largest: float
) -> Solution:
    """`total` is the nu form's bound on sum|b|, and 0 in the epsilon form."""
    n = len(t)
    coef, scores = problem.b[:n] + problem.b[n:], (problem.p - problem.g)[:n]
    errors = np.abs(t - scores - bias) - epsilon + rounding(problem, largest)
    primal = float(coef @ scores / 2 + problem.upper[:n] @ np.maximum(errors, 0)) + epsilon * total
    dual = float(coef @ (t - scores / 2) - (0.0 if total else epsilon * np.abs(coef).sum()))
    return Solution(coef, -dual, relative_gap(primal - dual, primal), 0, Status.OPTIMAL, bias)
