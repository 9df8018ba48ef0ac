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
K.T W K (see `panel`) and about m^3 for the small problem. A pass over all of K gives the
certificate. Between passes, rounds look for violators in a sample of the likely ones.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from boxkernel.kernels.measure import gather
from boxkernel.runtime.arrays import Floats, Indices, Mask
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.panel import Panel
from boxkernel.solvers.least_squares.rounding import Rounding
from boxkernel.solvers.pivoting.active_set import minimise_in_box
from boxkernel.solvers.pivoting.tableau import Tableau
from boxkernel.solvers.solution import UNKNOWN_GAP, Progress, Solution, Stop, relative_gap

_NEW, _NEW_SHARE = 100, 0.35  # new variables a round: at least, and for each free one
_RESTING, _RESTING_SHARE = 120, 0.12  # likewise for the resting variables that are kept
_FIRST = 24  # the first rounds are small, as most of what they take in is soon dropped
_PRICED = 8  # variables priced for each new one
_EFFORT = 1e-5  # while violators remain outside, a move must gain this share of its round's gain
_FULL_EFFORT = 1e-13
_TRUST = 0.05  # an error in a step's curvature that counts against single precision
_MISLED = 6  # such steps, after which it is given up
WHOLE = 450  # a problem this small is one working set
_ROUNDS = 4  # between two passes over K
_RESUMED_ROUNDS = 2  # likewise after a last fit, where each round changes who the violators are
_PATIENCE = 8  # passes without progress
_WINDOW = 48  # rounds over which a crawl is judged
_DAMPING = 1e-13
ENTRY_BYTES = 40  # in the small problem: its matrix and tableau, the last ones, and sums


_Products = tuple[Floats, Panel | None, Tableau]


@dataclass(frozen=True, kw_only=True)
class Resumable(Solution):
    """A Solution with the working set that a fit of a nearby problem goes on from."""

    working: Indices
    #: One item or none. The next fit takes it away, since it changes the products in place.
    products: list[_Products]


class Penalty(Protocol):
    """Each method takes the coefficients and correlations of the variables `index`."""

    def piece(self, coef: Floats, g: Floats, index: Indices) -> tuple[Floats, Floats, Floats]:
        """The ends of the linear piece in which each variable may move, and its slope there."""

    def certify(self, coef: Floats, g: Floats, noise: Floats, loss: float) -> tuple[float, float]:
        """The objective, and the largest gap within `noise` of g. `loss` is the squared one."""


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
        state = _Rounds(design, design.centre(targets), penalty, stop, coef)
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


def _descend(state: "_Rounds", last: Solution | None) -> Solution:
    design, stop = state.design, state.stop
    if isinstance(last, Resumable):
        state.resume(last.working, last.products.pop() if last.products else None)
    progress, crawl, hopeless = Progress(_PATIENCE), _Crawl(stop), False
    while True:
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


class _Rounds:
    """The coefficients, changed in place, their residual, and the working set with its matrix."""

    def __init__(
        self, design: Design, targets: Floats, penalty: Penalty, stop: Stop, start: Floats
    ) -> None:
        self.design, self.targets, self.penalty, self.stop = design, targets, penalty, stop
        self.everyone = np.arange(len(start))
        self.coef, self.gap = start, UNKNOWN_GAP
        self.working, self.hessian = self.everyone[:0], np.empty((0, 0))
        self.spare = design.share * max(design.gram.spare, 0)
        self.capacity = int(np.clip(math.sqrt(self.spare / ENTRY_BYTES), 16, 2**16 - 2))
        self.damping, self.count, self.misled = _DAMPING, 0, 0
        self.panel = Panel.within(design, self.spare, ENTRY_BYTES)
        self.tableau, self.resumed = Tableau(), False
        self.rounding = Rounding(design, targets, len(start))
        self.refresh()

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def resume(self, working: Indices, products: _Products | None) -> None:
        """Settle the last fit's working set: until then, most violators are only apparent ones."""
        if not 0 < len(working) <= self.capacity:
            return
        self.working, self.g, self.resumed = working, np.zeros(len(self.coef)), True
        if products:
            self.hessian, self.panel, self.tableau = products
        self.g[working] = self.design.correlations(self.residual, working)
        self._advance(np.arange(len(working)), working[:0], _EFFORT)

    def refresh(self) -> None:
        """Recompute the residual, so that the final certificate owes nothing to its updates."""
        self.residual = self.targets - self.design.fitted(self.coef, self.everyone)
        self.fresh = True

    def certify(self) -> tuple[float, float]:
        """Price every variable. Returns the objective and the relative gap."""
        self.g = self.design.correlations(self.residual)
        loss = 0.5 * float(self.design.weights @ self.residual**2)
        objective, gap = self.penalty.certify(self.coef, self.g, self.rounding(self.coef), loss)
        unit = min(float(self.design.weights.sum()), 1.0)  # or tiny weights would pass any model
        self.gap = relative_gap(gap / unit, objective / unit)
        return objective, self.gap

    def improve(self) -> None:
        """The rounds between two passes."""
        if len(self.coef) <= min(WHOLE, self.capacity):
            new = np.delete(self.everyone, self.working) if len(self.working) else self.everyone
            self._advance(self.everyone[: len(self.working)], new, _FULL_EFFORT)
            return self.refresh()
        violation, _ = self._violations(self.everyone)
        likely = np.argsort(-violation)[: max(2 * np.count_nonzero(violation > 0), _PRICED * _NEW)]
        priced = self.everyone
        for left in reversed(range(_RESUMED_ROUNDS if self.resumed else _ROUNDS)):
            wanted, settling = self._round(priced)
            if settling or not left or self.count >= self.stop.max_iter or self.stop.out_of_time():
                break
            priced = self.random.permutation(self._outside(likely))[: _PRICED * wanted]
            self.g[priced] = self.design.correlations(self.residual, priced)
        if settling:
            self.refresh()

    def _outside(self, index: Indices) -> Indices:
        """Those of these variables that are not in the working set."""
        outside = np.ones(len(self.coef), dtype=bool)
        outside[self.working] = False
        return index[outside[index]]

    def _violations(self, index: Indices) -> tuple[Floats, Mask]:
        """How steeply each variable would lower the objective, and whether it is free."""
        coef, g = self.coef[index], self.g[index]
        lower, upper, slope = self.penalty.piece(coef, g, index)
        up = np.where(coef < upper, g - slope, -np.inf)
        down = np.where(coef > lower, slope - g, -np.inf)
        return np.maximum(up, down), (lower < coef) & (coef < upper)

    def _round(self, priced: Indices) -> tuple[int, bool]:
        """Returns the number of new variables wanted, and whether few violators were found."""
        kept, new, wanted, violators = self._choose(priced)
        self._advance(kept, new, _EFFORT if violators > len(new) else _FULL_EFFORT)
        return wanted, violators <= _NEW // 16

    def _advance(self, kept: Indices, new: Indices, effort: float) -> None:
        self._extend(kept, new)
        if self.panel and not np.isfinite(self.hessian.diagonal()).all():
            self.leave_panel()
            self._extend(kept[:0], self.working)
        self._step(effort)
        self.count += 1

    def _choose(self, priced: Indices) -> tuple[Indices, Indices, int, int]:
        """Positions to keep in the working set, and variables to add to it."""
        violation, free = self._violations(self.working)
        count = int(free.sum())
        early = _FIRST + 2 * max(int(np.count_nonzero(self.coef)), 4 * self.count)
        wanted = min(max(_NEW, int(_NEW_SHARE * count)), early, self.capacity // 4)
        resting = min(_RESTING + int(_RESTING_SHARE * count), early)
        if self.resumed and self.count <= _RESUMED_ROUNDS:
            resting = max(resting, len(free) - count)  # many that were just pushed aside come back
        room = min(count + resting, self.capacity - wanted)
        # Should the free variables outgrow the memory, they take turns.
        kept = np.argsort(
            -np.where(free, 1 + self.random.random(len(free)), np.minimum(violation, 0))
        )
        kept = _in_place(kept[:room])

        others = self._outside(priced)
        violation, free = self._violations(others)
        violators = int(np.count_nonzero(violation > 0))
        odds = np.where(
            violation > 0,
            violation / np.sqrt(self.random.exponential(size=len(violation))),
            violation,
        )
        take = min(wanted, violators) + room - len(kept)
        if self.count == 0:  # a warm start brings its free variables
            odds[free] = np.inf
            take = min(take + int(free.sum()), self.capacity)
        return kept, others[np.argsort(-odds)[:take]], wanted, violators

    def _extend(self, kept: Indices, new: Indices) -> None:
        self.working = np.concatenate([self.working[kept], new])
        if self.panel and len(self.working) > self.panel.capacity:
            self.leave_panel()
        if not len(self.hessian):
            kept = kept[:0]
        known, hessian = len(kept), np.empty((len(self.working),) * 2)
        gather(self.hessian, kept, kept, hessian)
        self.hessian = hessian
        self.tableau.keep(kept)
        if self.panel:
            self.panel.keep(kept)
        if known < len(hessian):
            hessian[known:] = (self.panel or self.design).products(self.working, known)
            hessian[:known, known:] = hessian[known:, :known].T

    def leave_panel(self) -> None:
        """Go on in double precision, with no product carried over."""
        self.panel, self.hessian, self.damping = None, np.empty((0, 0)), _DAMPING
        self.tableau = Tableau()

    def _step(self, effort: float) -> None:
        """Solve the small problem. If rounding spoils the answer, damp the next one more."""
        index = self.working
        coef, g = self.coef[index], self.g[index]
        lower, upper, slope = self.penalty.piece(coef, g, index)
        moved, self.damping = minimise_in_box(
            self.hessian,
            slope - g,
            coef,
            (lower, upper),
            damping=self.damping,
            stop=self.stop,
            effort=effort,
            last=self.tableau,
        )
        step = moved - coef
        change, pull = self.design.fitted(step, index), self.hessian @ step
        curvature = self.design.weights @ change**2
        if (g - slope) @ step >= 0.5 * curvature:
            self.coef[index] = moved
            self.residual -= change
            self.g[index] -= pull
            self.fresh = False
            self.damping = max(self.damping / 3, _DAMPING)
        else:
            self.damping = min(self.damping * 100, 1.0)
        self.misled += not abs(step @ pull - curvature) <= _TRUST * curvature
        if self.panel and self.misled > _MISLED:
            self.leave_panel()


def _in_place(kept: Indices) -> Indices:
    """These positions, ordered so that as many as possible stay where they are."""
    order = np.arange(len(kept))
    order[np.delete(order, kept[kept < len(kept)])] = kept[kept >= len(kept)]
    return order
