"""The support vector machines, as reductions to the one programme of `smo`.

With b = t a for labels t of -1 and +1, row weights w and the scores y = K b + bias:

    soft margin   minimise  b.K b / 2 - t.b   with  sum(b) = 0  and  0 <= a <= C w
    hard margin   the same, with C infinite
    nu            minimise  b.K b / 2   with  0 <= a <= w,  where a sums to nu sum(w) / 2 in each
                  class. Divided by its margin, the answer is a soft margin one.

The duality gap is the primal objective |v|^2 / 2 + C sum_i w_i max(0, 1 - t_i y_i) less the dual,
where |v|^2 = b.K b. References: Bishop 2006, section 7.1; Schoelkopf and others 2000.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from boxkernel.gram import Gram
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.messages import Message, Setting
from boxkernel.solvers.margin.smo import Programme, Watch, multiplier, rebalance, solve_programme
from boxkernel.solvers.solution import (
    Solution,
    Status,
    Stop,
    Unsolvable,
    follow_bound,
    relative_gap,
)

#: A margin below this share of the root of the largest diagonal entry counts as none.
LEAST_MARGIN = 1e-6
_RESOLVED = 10  # tolerances in a nu machine's margin, below which it is refined
_REFINING = 300  # steps for each row that this may take
_INSEPARABLE = Message(
    f"are not separable under this kernel: no margin is wider than {LEAST_MARGIN:g} of the "
    "kernel's scale, so a hard margin (",
    Setting("C", math.inf),
    ") has no solution. Use a finite C, or standardise the features.",
)


@dataclass(frozen=True, kw_only=True)
class Margin(Solution):
    """A Solution with the distance 2 / |v| between the two edges of its margin."""

    width: float


def solve_svm(
    gram: Gram, t: Floats, weights: Floats, C: float, stop: Stop, start: Solution | None = None
) -> Solution:
    """The soft margin machine, or for infinite C the hard margin one."""
    largest = max(np.abs(gram.diagonal()).max(), 1e-280)
    if hard := math.isinf(C):
        # The a of a hard margin m sum to 1 / m^2, so this bound binds only where m is too small.
        corner, start = t * (4 / LEAST_MARGIN**2 / largest), None
    else:
        corner = t * weights * C
    b = follow_bound(start, corner, C)
    problem = programme(gram, t, corner, np.array([0, len(t)]), b, balance=True)

    def refuse_if_inseparable(part: Programme) -> None:
        """Any feasible a bounds the margin by |v| / sum(a)."""
        if part.b @ (part.p - part.g) < largest * (LEAST_MARGIN * np.abs(part.b).sum()) ** 2:
            raise Unsolvable(_INSEPARABLE)

    status, steps = solve_checked(problem, stop, largest, refuse_if_inseparable if hard else None)
    bias = multiplier(problem.b, problem.g, problem.lower, problem.upper)
    solution = _solution(problem.b, t - problem.g, bias, t, None if hard else corner, status, steps)
    return replace(solution, bound=C)


def largest_nu(first: float, second: float) -> float:
    """The largest feasible nu for two classes of these weights."""
    return 2 * min(first, second) / (first + second)


def solve_nu_svm(gram: Gram, t: Floats, weights: Floats, nu: float, stop: Stop) -> Solution:
    """The nu machine. The rows labelled -1 come first."""
    edges = np.array([0, np.count_nonzero(t < 0), len(t)])
    weights = weights / weights.mean()  # their scale changes no score, but would change tol
    classes = np.split(weights, edges[1:2])
    total = min(nu * weights.sum() / 2, *(part.sum() for part in classes))
    a = np.concatenate([np.clip(total - (np.cumsum(w) - w), 0.0, w) for w in classes])
    problem = programme(gram, np.zeros(len(t)), t * weights, edges, t * a, balance=False)
    largest = np.abs(gram.diagonal()).max()
    status, steps = solve_checked(problem, stop, largest, None)
    # tol applies before the division by the margin, so a narrow margin needs a finer one.
    most, tol = min(stop.max_iter, steps + _REFINING * len(t)), stop.tol
    while status is Status.OPTIMAL and steps < most and tol > 1e-5 * stop.tol:
        if _margin_and_bias(problem)[0] > _RESOLVED * tol:
            break
        tol /= 10
        steps += solve_programme(problem, replace(stop, tol=tol, max_iter=most - steps))[1]
    margin, bias = _margin_and_bias(problem)
    if margin > 1e-13 * largest * total:
        b, scores, corner = problem.b / margin, -problem.g / margin, t * weights / margin
        return _solution(b, scores, bias / margin, t, corner, status, steps)
    # The classes overlap by more than nu allows, so the optimum is v = 0 and has no scale.
    squared = max(-float(problem.b @ problem.g), 0.0)
    gap = relative_gap(squared / 2, total)
    return Margin(problem.b, squared / 2, gap, steps, status, bias, width=0.0)


def _margin_and_bias(problem: Programme) -> tuple[float, float]:
    below, above = (
        multiplier(problem.b[k], problem.g[k], problem.lower[k], problem.upper[k])
        for k in problem.groups()
    )
    return (below - above) / 2, (below + above) / 2


def programme(
    gram: Gram, p: Floats, corner: Floats, edges: Indices, b: Floats, *, balance: bool
) -> Programme:
    """The programme that starts at b, with each variable between 0 and its `corner`."""
    lower, upper = np.minimum(corner, 0.0), np.maximum(corner, 0.0)
    if balance:  # a warm start from other data need not sum to 0
        rebalance(b, np.zeros(len(b)), lower, upper)
    return Programme(gram, p, lower, upper, edges, b, p - _scores(gram, b))


def _scores(gram: Gram, b: Floats) -> Floats:
    support = np.flatnonzero(b)
    return gram.matmul(b[support], support) if len(support) else np.zeros(len(b))


def solve_checked(
    problem: Programme, stop: Stop, largest: float, watch: Watch
) -> tuple[Status, int]:
    """Solve, and do not believe a gradient whose rounding errors could exceed `tol`."""
    status, steps = solve_programme(problem, stop, watch)
    noise = np.finfo(float).eps * largest * np.abs(problem.b).sum()
    if status is Status.OPTIMAL and noise > stop.tol:
        updated = problem.g.copy()
        problem.g[:] = problem.p - _scores(problem.gram, problem.b)
        if np.abs(problem.g - updated).max() > stop.tol or noise > max(1e3 * stop.tol, 1e-3):
            status = Status.STALLED
    return status, steps


def _solution(
    b: Floats,
    scores: Floats,
    bias: float,
    t: Floats,
    corner: Floats | None,
    status: Status,
    steps: int,
) -> Solution:
    """`scores` is K b. A hard margin has no `corner`: its primal point is v made feasible."""
    squared, margins = float(b @ scores), t * (scores + bias)
    dual = float(t @ b) - squared / 2
    if corner is not None:
        primal = squared / 2 + float(np.abs(corner) @ np.maximum(1 - margins, 0.0))
    else:
        primal = squared / 2 / margins.min() ** 2 if margins.min() > 0 else math.inf
    gap = relative_gap(primal - dual, primal) if math.isfinite(primal) else 1.0
    width = 2 / math.sqrt(squared) if squared > 0 else math.inf
    return Margin(b, -dual, gap, max(steps, 1), status, bias, width=width)
