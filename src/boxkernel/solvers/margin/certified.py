"""From a reduction's programme to a solution whose duality gap means something.

`tol` bounds the violation of optimality, as in LIBSVM. The primal objective charges C for each unit
of that violation, so under a large C a fit can meet `tol` and still be far from its optimum. Such a
fit goes on to a finer tolerance, until the gap is small too.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from boxkernel.gram import Gram
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.solvers.margin.smo import Programme, Watch, rebalance, solve_programme
from boxkernel.solvers.solution import Status, Stop

#: The relative gap above which no fit counts as converged, unless `tol` itself is larger.
LOOSEST_GAP = 0.01
_SMALL, _POLISHED, _POLISHING = 320, 1e-9, 2000  # variables, a tolerance, and steps
_EPSILON = float(np.finfo(float).eps)


def programme(gram: Gram, p: Floats, corner: Floats, b: Floats, *splits: int) -> Programme:
    """A Programme that starts at b.

    Each variable lies between 0 and its `corner`. The groups are divided at `splits`.
    """
    edges: Indices = np.array([0, *splits, len(b)])
    lower, upper = np.minimum(corner, 0.0), np.maximum(corner, 0.0)
    return Programme(gram, p, lower, upper, edges, b, p - _scores(gram, b))


def balanced(b: Floats, corner: Floats) -> Floats:
    """A warm start from other data, moved so that it sums to 0."""
    rebalance(b, np.zeros(len(b)), np.minimum(corner, 0.0), np.maximum(corner, 0.0))
    return b


def filled(total: float, room: Floats) -> Floats:
    """Values that sum to `total`, which take up the first variables' room in turn."""
    return np.clip(total - (np.cumsum(room) - room), 0.0, room)


def _scores(gram: Gram, b: Floats) -> Floats:
    support = np.flatnonzero(b)
    return gram.matmul(b[support], support) if len(support) else np.zeros(len(b))


def rounding(problem: Programme, largest: float) -> float:
    """About the error in one score, where `largest` is the largest kernel value."""
    return _EPSILON * largest * float(np.abs(problem.b).sum())


def solve_certified(
    problem: Programme, stop: Stop, largest: float, gap: Callable[[], float], watch: Watch = None
) -> tuple[Status, int]:
    """Why the solver stopped, and its steps. `gap` gives the programme's present relative gap."""
    status, steps = solve_checked(problem, stop, largest, watch)
    tol, enough = stop.tol, max(stop.tol, LOOSEST_GAP)
    while status is Status.OPTIMAL and (left := gap()) > enough:
        tol *= min(0.3, enough / left / 2) if math.isfinite(left) else 0.1
        finer = replace(stop, tol=tol, max_iter=stop.max_iter - steps)
        status, more = solve_checked(problem, finer, largest, watch)
        steps += more
        if gap() <= enough:
            return Status.OPTIMAL, max(steps, 1)
        if status is Status.OPTIMAL and tol <= max(rounding(problem, largest), _EPSILON):
            status = Status.STALLED
    return status, max(steps, 1)


def solve_checked(
    problem: Programme, stop: Stop, largest: float, watch: Watch = None
) -> tuple[Status, int]:
    """Solve to `tol`, and do not believe a gradient whose rounding errors could exceed that."""
    steps = 0
    if len(problem.b) <= _SMALL and stop.tol > _POLISHED:
        # Steps are nearly free here, and take the solver's path out of the answer.
        most = min(stop.max_iter, _POLISHING)
        steps = solve_programme(problem, replace(stop, tol=_POLISHED, max_iter=most), watch)[1]
    status, more = solve_programme(problem, replace(stop, max_iter=stop.max_iter - steps), watch)
    steps += more
    noise = rounding(problem, largest)
    if status is Status.OPTIMAL and noise > stop.tol:
        updated = problem.g.copy()
        problem.g[:] = problem.p - _scores(problem.gram, problem.b)
        if np.abs(problem.g - updated).max() > stop.tol or noise > max(1e3 * stop.tol, 1e-3):
            status = Status.STALLED
    return status, steps
