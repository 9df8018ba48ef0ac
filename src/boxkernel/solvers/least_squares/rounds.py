"""The rounds of `working_set`: price, choose, multiply and solve."""

import math
from functools import cached_property
from typing import Protocol

import numpy as np

from boxkernel.runtime.arrays import Floats, Indices, Mask
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.panel import Panel, capacity_within
from boxkernel.solvers.least_squares.rounding import Rounding
from boxkernel.solvers.pivoting.active_set import minimise_in_box
from boxkernel.solvers.pivoting.tableau import Tableau
from boxkernel.solvers.pivoting.triangle import Triangle, in_place, times
from boxkernel.solvers.solution import UNKNOWN_GAP, Stop, relative_gap

_NEW, _NEW_SHARE = 150, 0.3  # new variables a round: at least, and for each free one
_RESTING, _RESTING_SHARE = 120, 0.12  # likewise for the resting variables that are kept
_FIRST = 24  # the first rounds are small, as most of what they take in is soon dropped
_PRICED = 8  # variables priced for each new one
_EFFORT = 1e-4  # while violators remain outside, a move must gain this share of its round's gain
_FULL_EFFORT = 1e-13
_TRUST = 0.05  # an error in a step's curvature that counts against the panel
_MISLED = 6  # such steps, after which it is given up
WHOLE = 450  # a problem this small is one working set
_ROUNDS = 4  # between two passes over K
_WARM_ROUNDS = 2  # likewise from a warm start, where each round changes who the violators are
_LATE_ROUNDS = 10  # likewise late in a fit, once a round can take in all the violators
_NEAR = 5  # one variable in this many is priced in those rounds
_USUAL_ERROR = 0.05  # of an estimate of g, as a share of its bound
_DAMPING = 1e-13
ENTRY_BYTES = 40  # in the small problem: its matrix and tableau, the last ones, and sums


Products = tuple[Triangle, Panel | None, Tableau]


class Penalty(Protocol):
    """Each method takes the coefficients and correlations of the variables `index`."""

    def piece(self, coef: Floats, g: Floats, index: Indices) -> tuple[Floats, Floats, Floats]:
        """The ends of the linear piece in which each variable may move, and its slope there."""

    def certify(self, coef: Floats, g: Floats, noise: Floats, loss: float) -> tuple[float, float]:
        """The objective, and the largest gap within `noise` of g. `loss` is the squared one."""


class Rounds:
    """The coefficients, changed in place, their residual, and the working set with its matrix."""

    def __init__(
        self, design: Design, targets: Floats, penalty: Penalty, stop: Stop, start: Floats
    ) -> None:
        self.design, self.targets, self.penalty, self.stop = design, targets, penalty, stop
        self.everyone = np.arange(len(start))
        self.coef, self.gap = start, UNKNOWN_GAP
        self.working, self.g = self.everyone[:0], np.zeros(len(start))
        #: Whether estimates of g will no longer do, and the new variables wanted in a round.
        self.late, self.wanted = False, _NEW
        self.spare = design.share * max(design.gram.spare, 0)
        self.capacity = int(np.clip(math.sqrt(self.spare / ENTRY_BYTES), 16, 2**16 - 2))
        self.damping, self.count, self.misled = _DAMPING, 0, 0
        self.panel, most = design.panel, min(self.capacity, len(start))
        size = capacity_within(design.gram.size, self.spare, ENTRY_BYTES)
        if size and not self.panel and design.normal is None and len(start) == design.gram.size:
            self.panel, most = Panel(design.gram, design.weights, design.centred, size), size
        self.hessian, self.tableau = Triangle(most), Tableau(most)
        #: Whether it began with free variables, and whether those were a last fit's working set.
        self.warm = self.resumed = False
        self.rounding = Rounding(design, targets, len(start))
        self.refresh()
        self.fresh = not design.panel  # estimates will do until the rounds have settled

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    @property
    def complete(self) -> Panel | None:
        """The panel, if it holds every column and so can estimate all of g."""
        return self.panel if self.panel and self.panel.complete else None

    def resume(self, working: Indices, products: Products | None) -> None:
        """Go on from the last fit's working set."""
        self.resumed = 0 < len(working) <= self.capacity
        if self.resumed and products:
            self.hessian, self.panel, self.tableau = products
            self.panel = self.panel and (self.design.panel or self.panel)
        self.begin(working if self.resumed else None)

    def begin(self, working: Indices | None = None) -> None:
        """Settle these variables, or the free ones: until then, most violators only seem so."""
        if working is None:
            working = np.flatnonzero(self._violations(self.everyone)[1])[: self.capacity]
        if len(working):
            self.working, self.warm = working, True
            self._price(working)
            self._advance(np.arange(len(working)), working[:0], _EFFORT)

    def refresh(self) -> None:
        """Recompute the residual, so that the final certificate owes nothing to its updates."""
        self.residual = self.targets - self.design.fitted(self.coef, self.everyone)
        self.fresh = True

    def certify(self) -> tuple[float, float]:
        """Price every variable. Returns the objective and the relative gap."""
        self._price(self.everyone)
        objective, gap = self._gap()
        if self.fresh or not self.complete:
            self.gap = gap
        return objective, gap

    def _gap(self) -> tuple[float, float]:
        loss = 0.5 * float(self.design.weights @ self.residual**2)
        objective, gap = self.penalty.certify(self.coef, self.g, self.rounding(self.coef), loss)
        unit = min(float(self.design.weights.sum()), 1.0)  # or tiny weights would pass any model
        return objective, relative_gap(gap / unit, objective / unit)

    def _price(self, index: Indices) -> None:
        """Bring g up to date for these variables. A complete panel estimates it.

        Late in the fit, g is made exact wherever it may count. From a fresh residual that is
        wherever the estimate's error bound leaves any doubt, so the gap is the exact one.
        """
        if (panel := self.complete) and len(index):
            self.g[index], errors = panel.correlations(self.residual, index)
            if not (self.late or self.fresh):
                return
            errors *= 1.0 if self.fresh else _USUAL_ERROR
            index = index[~(self._violations(index)[0] < -errors)]
        self.g[index] = self.design.correlations(self.residual, index)

    def improve(self) -> None:
        """The rounds between two passes."""
        if len(self.coef) <= min(WHOLE, self.capacity):
            new = np.delete(self.everyone, self.working) if len(self.working) else self.everyone
            self._advance(self.everyone[: len(self.working)], new, _FULL_EFFORT)
            return self.refresh()
        violating = self._violations(self.everyone)[0] > 0
        violators = int(violating.sum())
        if violators - violating[self.working].sum() <= self.wanted:
            return self._settle()
        # The first pass says little about who the later violators will be.
        likely = self._nearest(max(2 * violators, _PRICED * _NEW) if self.count else len(self.g))
        priced = self.everyone
        for left in reversed(range(_WARM_ROUNDS if self.warm else _ROUNDS)):
            if self._round(priced) or not left or self._spent():
                break
            priced = self.random.permutation(self._outside(likely))[: _PRICED * self.wanted]
            self._price(np.r_[self.working, priced] if self.late else priced)

    def _settle(self) -> None:
        """Once violators are few, solve the problem of the variables that are near to moving."""
        priced, estimated, self.late = self.everyone, not (self.late or self.fresh), True
        if estimated and self.complete:
            self._price(np.r_[self.working, self._nearest(2 * self.wanted)])
        for _ in range(_LATE_ROUNDS):
            self._round(priced)
            if self._spent():
                break
            priced = self._nearest(max(_PRICED * self.wanted, len(self.coef) // _NEAR))
            self._price(np.r_[self.working, priced])
            if self._gap()[1] <= self.stop.tol:
                break
        self.refresh()

    def _spent(self) -> bool:
        return self.count >= self.stop.max_iter or self.stop.out_of_time()

    def _nearest(self, count: int) -> Indices:
        """The variables outside the working set that were nearest to moving when last priced."""
        others = self._outside(self.everyone)
        return others[_largest(self._violations(others)[0], count)]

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

    def _round(self, priced: Indices) -> bool:
        """Do one round, and return whether every violator found a place in the working set."""
        kept, new, violators = self._choose(priced)
        self._advance(kept, new, _EFFORT if violators > len(new) else _FULL_EFFORT)
        return violators <= len(new)

    def _advance(self, kept: Indices, new: Indices, effort: float) -> None:
        self._extend(kept, new)
        if self.panel and not np.isfinite(self.hessian.matrix.diagonal()).all():
            self.leave_panel()
            self._extend(kept[:0], self.working)
        self._step(effort)
        self.count += 1

    def _choose(self, priced: Indices) -> tuple[Indices, Indices, int]:
        """Positions to keep in the working set, variables to add to it, and the violators seen."""
        violation, free = self._violations(self.working)
        count = int(free.sum())
        early = _FIRST + 2 * max(int(np.count_nonzero(self.coef)), 4 * self.count)
        wanted = min(max(_NEW, int(_NEW_SHARE * count)), early, self.capacity // 4)
        resting = min(_RESTING + int(_RESTING_SHARE * count), early)
        if self.resumed and self.count <= _WARM_ROUNDS:
            resting = max(resting, len(free) - count)  # many that were just pushed aside come back
        room = min(count + resting, self.capacity - wanted)
        # Should the free variables outgrow the memory, they take turns.
        kept = np.argsort(
            -np.where(free, 1 + self.random.random(len(free)), np.minimum(violation, 0))
        )
        kept = in_place(kept[:room])

        others = self._outside(priced)
        violation = self._violations(others)[0]
        violators = int(np.count_nonzero(violation > 0))
        odds = np.where(
            violation > 0,
            violation / np.sqrt(self.random.exponential(size=len(violation))),
            violation,
        )
        take = min(wanted, violators) + room - len(kept)
        self.wanted = wanted
        return kept, others[_largest(odds, take)], violators

    def _extend(self, kept: Indices, new: Indices) -> None:
        self.working = np.concatenate([self.working[kept], new])
        if self.panel and len(self.working) > self.panel.capacity:
            self.leave_panel()
        kept = kept if self.hessian.size else kept[:0]
        self.hessian.keep(kept)
        self.tableau.keep(kept)
        if not len(rows := self.hessian.grow(len(self.working))):
            return
        if self.panel:
            self.panel.products(self.working, rows)
        else:
            rows[:] = self.design.products(self.working, len(kept))

    def leave_panel(self) -> None:
        """Go on in double precision, with no product carried over."""
        self.panel, self.damping, most = None, _DAMPING, min(self.capacity, len(self.coef))
        self.hessian, self.tableau = Triangle(most), Tableau(most)

    def _step(self, effort: float) -> None:
        """Solve the small problem. If rounding spoils the answer, take more care over the next."""
        index = self.working
        coef, g = self.coef[index], self.g[index]
        lower, upper, slope = self.penalty.piece(coef, g, index)
        moved, self.damping = minimise_in_box(
            self.hessian.matrix,
            slope - g,
            coef,
            (lower, upper),
            damping=self.damping,
            stop=self.stop,
            effort=effort,
            last=self.tableau,
        )
        step = moved - coef
        change, pull = self.design.fitted(step, index), times(self.hessian.matrix, step)
        curvature = self.design.weights @ change**2
        # Under a panel g may be an estimate, so the residual says what the step gains.
        gain = (self.design.weights * self.residual) @ change if self.panel else g @ step
        if gain - slope @ step >= 0.5 * curvature:
            self.coef[index] = moved
            self.residual -= change
            self.g[index] -= pull
            self.fresh = False
            self.damping = max(self.damping / 3, _DAMPING)
        elif not self.panel:
            self.damping = min(self.damping * 100, 1.0)
        elif self.late:
            self.leave_panel()
        else:
            self.late = True  # the estimates of g are the likelier fault
        self.misled += not abs(step @ pull - curvature) <= _TRUST * curvature
        if self.panel and self.misled > _MISLED:
            self.leave_panel()


def _largest(values: Floats, count: int) -> Indices:
    """The positions of that many of the largest values, in ascending order of position."""
    if count >= len(values):
        return np.arange(len(values))
    return np.sort(np.argpartition(-values, count)[:count])
