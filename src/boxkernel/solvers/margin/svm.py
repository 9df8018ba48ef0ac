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
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Message, Setting
from boxkernel.solvers.margin.certified import (
    LOOSEST_GAP,
    balanced,
    filled,
    programme,
    rounding,
    solve_certified,
    solve_checked,
)
from boxkernel.solvers.margin.smo import Programme, solve_programme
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
_REFINING = 1000  # steps for each row that this may take
_FINEST = 1e-7  # the share of tol at which it ends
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
    problem = programme(gram, t, corner, balanced(follow_bound(start, corner, C), corner))

    def refuse_if_inseparable(part: Programme) -> None:
        """Any feasible a bounds the margin by |v| / sum(a)."""
        if part.b @ (part.p - part.g) < largest * (LEAST_MARGIN * np.abs(part.b).sum()) ** 2:
            raise Unsolvable(_INSEPARABLE)

    def solution() -> Margin:
        bias, noise = problem.multipliers()[0], rounding(problem, largest)
        return _solution(problem.b, t - problem.g, bias, t, None if hard else corner, noise)

    watch = refuse_if_inseparable if hard else None
    status, steps = solve_certified(problem, stop, largest, lambda: solution().gap, watch)
    return replace(solution(), status=status, n_iter=steps, bound=C)


def largest_nu(first: float, second: float) -> float:
    """The largest feasible nu for two classes of these weights."""
    return 2 * min(first, second) / (first + second)


def solve_nu_svm(gram: Gram, t: Floats, weights: Floats, nu: float, stop: Stop) -> Solution:
    """The nu machine. The rows labelled -1 come first."""
    split = int(np.count_nonzero(t < 0))
    weights = weights / weights.mean()  # their scale changes no score, but would change tol
    classes = np.split(weights, [split])
    total = min(nu * weights.sum() / 2, *(part.sum() for part in classes))
    a = np.concatenate([filled(total, part) for part in classes])
    with stop.cutting_short(len(t)) as overtime:
        problem = programme(gram, np.zeros(len(t)), t * weights, t * a, split)
    if overtime.is_set():
        return Solution.unfinished(np.zeros(len(t)))
    largest = np.abs(gram.diagonal()).max()

    def solution(least: float = 0.0) -> tuple[Margin, float]:
        below, above = problem.multipliers()
        margin, bias = (below - above) / 2, (below + above) / 2
        if margin > max(least, 1e-13 * largest * total):
            b, scores, corner = problem.b / margin, -problem.g / margin, t * weights / margin
            noise = rounding(problem, largest) / margin
            return _solution(b, scores, bias / margin, t, corner, noise), margin
        # The classes overlap by more than nu allows, so the optimum is v = 0 and has no scale.
        squared = max(-float(problem.b @ problem.g), 0.0)
        gap = relative_gap(squared / 2, total)
        return Margin(problem.b, squared / 2, gap, 0, Status.OPTIMAL, bias, width=0.0), margin

    status, steps = solve_checked(problem, stop, largest)
    # tol applies before the division by the margin, so a narrow margin needs a finer one.
    most, tol = min(stop.max_iter, steps + _REFINING * len(t)), stop.tol
    while status is Status.OPTIMAL and steps < most and tol > _FINEST * stop.tol:
        found, margin = solution()
        if margin > _RESOLVED * tol and found.gap <= max(stop.tol, LOOSEST_GAP):
            break
        tol /= 10
        steps += solve_programme(problem, replace(stop, tol=tol, max_iter=most - steps))[1]
    # A margin within the finest tolerance cannot be told from none.
    least = tol if tol <= _FINEST * stop.tol else 0.0
    return replace(solution(least)[0], status=status, n_iter=max(steps, 1))


def _solution(
    b: Floats, scores: Floats, bias: float, t: Floats, corner: Floats | None, noise: float
) -> Margin:
    """`scores` is K b, give or take `noise`. A hard margin has no `corner`."""
    squared, margins = float(b @ scores), t * (scores + bias) - noise
    dual = float(t @ b) - squared / 2
    if corner is not None:
        primal = squared / 2 + float(np.abs(corner) @ np.maximum(1 - margins, 0.0))
    else:  # the primal point is v, made feasible
        primal = squared / 2 / margins.min() ** 2 if margins.min() > 0 else math.inf
    gap = relative_gap(primal - dual, primal) if math.isfinite(primal) else 1.0
    width = 2 / math.sqrt(squared) if squared > 0 else math.inf
    return Margin(b, -dual, gap, 0, Status.OPTIMAL, bias, width=width)
