"""Least squares under a penalty that is linear in pieces: the box machine and the LASSO.

    minimise  sum_i w_i (t_i - (K b)_i)^2 / 2  +  sum_j penalty_j(b_j)

At the optimum no variable can move in a direction that lowers the objective, and the penalty
turns g = K.T W (t - K b) into a duality gap that says how far away that is.

K.T K is too ill-conditioned for first-order methods, but few variables end up strictly inside a
piece. Each round therefore solves a small problem exactly, over a working set made of

* the free variables, those inside a piece;
* the resting variables of the last round that are nearest to moving, which halves the rounds;
* new violators, drawn at random with odds by their violation, as the worst ones are near copies.

With m variables in the set and k of them new, a round costs 2 n m k operations for the new rows of
K.T W K (see `panel`) and about 6 m^2 k for the small problem. A pass over all of K gives the
certificate. Between passes, `rounds` look for violators among the likely ones.
"""

import math
from dataclasses import dataclass

from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.rounds import ENTRY_BYTES, Penalty, Products, Rounds
from boxkernel.solvers.solution import Progress, Solution, Stop

_PATIENCE = 8  # passes without progress
_WINDOW = 48  # rounds over which a crawl is judged


@dataclass(frozen=True, kw_only=True)
class Resumable(Solution):
    """A Solution with the working set that a fit of a nearby problem goes on from."""

    working: Indices
    #: One item or none. The next fit takes it away, since it changes the products in place.
    products: list[Products]


def least_memory(rows: int) -> int:
    """The bytes for a working set that usually holds the free variables."""
    return ENTRY_BYTES * min(rows + 8, 8 * math.isqrt(rows) + 64) ** 2 + 2**17


def minimise(
    design: Design,
    targets: Floats,
    penalty: Penalty,
    stop: Stop,
    start: Floats,
    last: Solution | None = None,
) -> Solution:
    """Solve from the feasible coefficients `start`, after the `last` fit on the same design."""
    coef, state = start.copy(), None
    with stop.cutting_short(design.gram.size):
        state = Rounds(design, design.centre(targets), penalty, stop, coef)
        return _descend(state, last)
    # The objective has only fallen since the last certificate, which therefore still holds.
    return Solution.unfinished(coef, *((state.count, state.gap) if state else ()))


class _Crawl:
    """Notices when rounding spoils most steps, and the gap falls too slowly to reach `tol`."""

    def __init__(self, stop: Stop) -> None:
        self.stop, self.count, self.misled = stop, 0, 0
        self.before = self.best = math.inf

    def hopeless(self, gap: float, count: int, misled: int) -> bool:
        self.best = min(self.best, gap)
        if (rounds := count - self.count) < _WINDOW:
            return False
        spoilt, rate = 4 * (misled - self.misled) >= 3 * rounds, self.best / self.before
        self.count, self.misled, self.before = count, misled, self.best
        return (
            spoilt and self.best * rate ** ((self.stop.max_iter - count) / rounds) > self.stop.tol
        )


def _descend(state: Rounds, last: Solution | None) -> Solution:
    design, stop = state.design, state.stop
    if isinstance(last, Resumable):
        state.resume(last.working, last.products.pop() if last.products else None)
    elif last is None or state.certify()[1] > stop.tol:
        state.begin()
    progress, crawl, hopeless = Progress(_PATIENCE), _Crawl(stop), False
    while True:
        objective, gap = state.certify()
        if gap <= stop.tol and not state.fresh:
            state.refresh()
            objective, gap = state.certify()
        hopeless = hopeless or crawl.hopeless(gap, state.count, state.misled)
        status = stop.check(gap, state.count, stalled=progress.stalled(objective, gap) or hopeless)
        if status is None:
            if progress.idle and state.panel:
                state.leave_panel()  # its rounding can hide a variable's curvature
            state.improve()
        elif state.fresh:
            keep = design.roomy and (isinstance(last, Resumable) or design.lone)
            products = [(state.hessian, state.panel, state.tableau)] if keep else []
            found = state.coef, objective, gap, state.count, status
            return Resumable(*found, working=state.working, products=products)
        else:
            state.refresh()
