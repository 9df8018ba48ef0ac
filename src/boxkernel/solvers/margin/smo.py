"""The quadratic programme of the support vector machines, by working sets round SMO.

    minimise  b.K b / 2 - p.b   subject to  lower <= b <= upper,  and a fixed sum in each group

With g = p - K b, the optimum is where no variable that can rise has a larger g than one of its
group that can fall. `tol` bounds that difference, as in LIBSVM (Chang and Lin 2011).

A round picks a few hundred variables, runs SMO on their dense block, and then updates g with one
batch of kernel columns, for the variables that moved (Wen and others 2018). Once most variables
rest firmly on a bound, the rest are solved for as a smaller problem of the same kind. Where the
block is so ill-conditioned that SMO crawls, the exact active-set step finishes it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from boxkernel.gram import Gram
from boxkernel.gram.cached import cached
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.solvers.margin.pair_choice import choose, violations
from boxkernel.solvers.margin.pair_steps import take_steps
from boxkernel.solvers.pivoting.active_set import minimise_in_box
from boxkernel.solvers.solution import Progress, Status, Stop

_SMALLEST, _LARGEST = 320, 2048  # variables in a working set
_BUSY = 4  # SMO steps for each variable of a block, beyond which the working set grows
_INNER = 0.1  # a block is solved until its violation has fallen to this share
_NESTED = 0.1  # likewise for a shrunken problem
_SHRINK = 0.5  # the share of variables still in play at which the problem is shrunk
_CRAWL = 50  # SMO steps for each variable of a block, before the exact step takes over
_PATIENCE = 30
_BYTES = 48  # for each entry of a block: itself, the exact step's copies, and room for a cache


@dataclass(frozen=True)
class Programme:
    """The variables, with `b` and `g` updated in place. Group k is edges[k] to edges[k + 1]."""

    gram: Gram
    p: Floats
    lower: Floats
    upper: Floats
    edges: Indices
    b: Floats
    g: Floats

    def groups(self) -> list[slice]:
        """The variables of each group."""
        return [slice(start, end) for start, end in pairwise(self.edges)]

    def multipliers(self) -> list[float]:
        """That of each group's sum."""
        parts = self.b, self.g, self.lower, self.upper
        return [multiplier(*(part[group] for part in parts)) for group in self.groups()]

    def subset(self, index: Indices) -> "Programme":
        """The problem in some variables (in ascending order), with the others held."""
        parts = {name: getattr(self, name)[index] for name in ("p", "lower", "upper", "b", "g")}
        return replace(self, edges=np.searchsorted(index, self.edges), **parts)

    def adopt(self, part: "Programme", index: Indices) -> float:
        """Take over the values of a solved subset. Returns the fall in the objective."""
        change = part.b - self.b[index]
        gain = 0.5 * float(change @ (self.g[index] + part.g))
        moved = np.flatnonzero(change)
        if part.gram is self.gram:
            # A working set: its whole columns are worth caching, as they will be wanted again.
            self.g[:] -= self.gram.matmul(change[moved], index[moved])
        else:
            rest = np.delete(np.arange(len(self.b)), index)
            self.g[rest] -= self.gram.matmul(change[moved], index[moved], rest)
        self.b[index], self.g[index] = part.b, part.g
        return gain


Watch = Callable[[Programme], None] | None


def least_memory(rows: int) -> int:
    """The bytes for a working set of 64."""
    return _BYTES * min(rows, 64) ** 2 + 2**17


def solve_programme(problem: Programme, stop: Stop, watch: Watch = None) -> tuple[Status, int]:
    """Why the solver stopped, and its steps. `watch` sees every round, and may raise."""
    solver = _Solver(stop, watch)
    return solver.descend(problem, stop.tol), solver.steps


class _Solver:
    """Counts the steps, and sizes the working set, across the nested problems."""

    def __init__(self, stop: Stop, watch: Watch) -> None:
        self.stop, self.watch, self.steps = stop, watch, 0
        self.size = _SMALLEST

    def descend(self, problem: Programme, tol: float) -> Status:
        stop, progress = replace(self.stop, tol=tol), Progress(_PATIENCE)
        if len(problem.b) > _SMALLEST:
            problem = replace(problem, gram=cached(problem.gram))
        working, gained = np.empty(0, dtype=np.intp), 0.0
        while True:
            rise, fall, violation = violations(
                problem.b, problem.g, problem.lower, problem.upper, problem.edges
            )
            stalled = progress.stalled(-gained, violation)
            if status := stop.check(violation, self.steps, stalled=stalled):
                return status
            size = min(self.size, max(math.isqrt(max(problem.gram.spare, 0) // _BYTES), 16))
            in_play = np.flatnonzero(np.maximum(rise, fall) >= -violation / 2)
            if len(rise) > _SMALLEST and len(in_play) < _SHRINK * len(rise):
                part = replace(problem.subset(in_play), gram=problem.gram.subset(in_play))
                self.descend(part, max(self.stop.tol, _NESTED * violation))
                gained += problem.adopt(part, in_play)
                working = working[:0]
            elif len(rise) <= size:
                everyone, b, g = np.arange(len(rise)), problem.b.copy(), problem.g.copy()
                self._solve_block(problem, problem.gram.block(everyone, everyone), tol)
                gained += 0.5 * float((problem.b - b) @ (problem.g + g))
            else:
                working = choose(rise, fall, problem.edges, working, size).nonzero()[0]
                part, block = problem.subset(working), problem.gram.block(working, working)
                self._solve_block(part, block, max(tol, _INNER * violation))
                gained += problem.adopt(part, working)
            if self.watch is not None:
                self.watch(problem)

    def _solve_block(self, part: Programme, block: Floats, tol: float) -> None:
        budget = _CRAWL * len(block)
        most = min(budget, self.stop.max_iter - self.steps)
        steps = take_steps(block, part.b, part.g, part.lower, part.upper, part.edges, tol, most)
        self.steps += steps
        if steps > _BUSY * len(block):
            self.size = min(self.size * 5 // 4, _LARGEST)
        elif 2 * steps < _BUSY * len(block):
            self.size = max(self.size * 4 // 5, _SMALLEST)
        if steps == budget:
            _exact_step(part, block, self.stop)


def _exact_step(part: Programme, block: Floats, stop: Stop) -> None:
    """Minimise over the block with the sums held by a penalty, then restore them exactly."""
    hessian, slope = block.copy(), part.g.copy()
    for group in part.groups():
        hessian[group, group] += 10 * np.abs(block.diagonal()).max()
        slope[group] -= multiplier(
            part.b[group], part.g[group], part.lower[group], part.upper[group]
        )
    bounds = (part.lower, part.upper)
    moved, _ = minimise_in_box(
        hessian, -slope, part.b, bounds, damping=1e-14, stop=stop, effort=1e-9
    )
    for group in part.groups():
        rebalance(moved[group], part.b[group], part.lower[group], part.upper[group])
    step = moved - part.b
    change = block @ step
    if step @ (part.g - change / 2) > 0:
        part.b[:] = moved
        part.g[:] -= change


def rebalance(b: Floats, origin: Floats, lower: Floats, upper: Floats) -> None:
    """Give b the sum of `origin`, by moving the free variables, or else back towards `origin`."""
    excess = (b - origin).sum()
    free = (lower < b) & (b < upper)
    room = np.where(free, b - lower if excess > 0 else upper - b, 0.0)
    if room.sum() < abs(excess):
        room = np.maximum(np.sign(excess) * (b - origin), 0.0)
    if excess:
        np.clip(b - excess * room / room.sum(), lower, upper, out=b)


def multiplier(b: Floats, g: Floats, lower: Floats, upper: Floats) -> float:
    """The value that g takes on a group's free variables, or the middle of the range it may."""
    free = (lower < b) & (b < upper)
    if free.any():
        return float(g[free].mean())
    ends = [g[b < upper].max(initial=-np.inf), g[b > lower].min(initial=np.inf)]
    return float(np.mean([end for end in ends if math.isfinite(end)] or [0.0]))
