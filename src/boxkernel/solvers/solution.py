"""What solvers are told about stopping, and what they return."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from threading import Event

import numpy as np

from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.cores import checkpoint, watched
from boxkernel.runtime.messages import Message, Setting

#: The rows from which one pass over the matrix can take long enough to be worth cutting short.
LONG_PASS = 2000
#: No objective is below 0, so this relative gap holds with no work done.
UNKNOWN_GAP = 1.0
#: The floor under an objective, for problems that interpolate, whose optimum is 0.
LEAST_OBJECTIVE = 1e-3
_GRACE = 0.4  # seconds past the deadline, in which a pass may yet end and give its gap


class Status(Enum):
    """Why a solver stopped. The values complete the sentence "The fit stopped because ..."."""

    OPTIMAL = Message("it reached ", Setting("tol"))
    MAX_ITER = Message("it reached ", Setting("max_iter"))
    MAX_TIME = Message("it reached ", Setting("max_time"))
    STALLED = "rounding errors prevent further progress"
    OVERFIT = "its model had grown large by fitting the noise"


class _Overtime(BaseException):
    """Unwinds a pass that has outlasted the deadline."""


class Unsolvable(ValueError):
    """Two classes admit no solution. The text completes "Classes a and b ..."."""


@dataclass(frozen=True)
class Solution:
    """One machine: it scores K @ coef + intercept. `gap` is its certificate.

    A Solution is also the warm start for a nearby problem on the same rows.
    """

    coef: Floats
    objective: float
    gap: float
    n_iter: int
    status: Status
    intercept: float = 0.0
    #: The bound on a coefficient of unit weight, so that a warm start can follow a change in it.
    bound: float = math.inf
    #: The rows that `coef` belongs to, if the machine was fitted on only some.
    rows: Indices | None = None

    @classmethod
    def constant(cls, score: float) -> "Solution":
        """The machine for rows that all have one label."""
        nothing = np.empty(0, dtype=np.intp)
        return cls(np.empty(0), 0.0, 0.0, 0, Status.OPTIMAL, float(score), rows=nothing)

    @classmethod
    def unfinished(cls, coef: Floats, steps: int = 0, gap: float = UNKNOWN_GAP) -> "Solution":
        """What a solver has when a pass is cut short. `gap` is the last that it found."""
        return cls(coef, math.nan, gap, steps, Status.MAX_TIME)

    def support(self) -> tuple[Indices, Floats]:
        """The rows whose coefficient is not zero, and those coefficients."""
        used = np.flatnonzero(self.coef)
        return used if self.rows is None else self.rows[used], self.coef[used]


def follow_bound(start: Solution | None, corner: Floats, bound: float) -> Floats:
    """A warm start between 0 and `corner`, scaled so that what rested on its bound still does."""
    if start is None:
        return np.zeros(len(corner))
    share = np.clip(start.coef * (bound / start.bound) / corner, 0.0, 1.0)
    return np.where(share > 1 - 1e-12, corner, share * corner)


def relative_gap(gap: float, objective: float) -> float:
    """The gap as a share of the objective."""
    return float(max(gap, 0.0) / max(abs(objective), LEAST_OBJECTIVE))


class Progress:
    """Notices when neither the objective nor the error has improved for `patience` looks."""

    def __init__(self, patience: int) -> None:
        self.patience, self.idle = patience, 0
        self.objective = self.error = math.inf

    def stalled(self, objective: float, error: float) -> bool:
        """Take one more look."""
        lower = objective + 1e-10 * abs(objective) < self.objective
        self.idle = 0 if lower or error < 0.9 * self.error else self.idle + 1
        self.objective, self.error = min(objective, self.objective), min(error, self.error)
        return self.idle >= self.patience


@dataclass(frozen=True)
class Stop:
    """When to stop. `deadline` is on the clock of time.monotonic; `report` is told each gap."""

    tol: float
    max_iter: int
    deadline: float = math.inf
    report: Callable[[float], None] | None = None

    def check(self, error: float, n_iter: int, *, stalled: bool = False) -> Status | None:
        """The reason to stop now, if there is one. `error` is what `tol` bounds."""
        if self.report is not None:
            self.report(error)
        if error <= self.tol:
            return Status.OPTIMAL
        if n_iter >= self.max_iter:
            return Status.MAX_ITER
        if self.out_of_time():
            return Status.MAX_TIME
        return Status.STALLED if stalled or not math.isfinite(error) else None

    @contextmanager
    def cutting_short(self, rows: int) -> Iterator[Event]:
        """Leave the block from any checkpoint, and set the Event, if a long job runs overtime."""
        overtime = Event()

        def look() -> None:
            if rows >= LONG_PASS and time.monotonic() > self.deadline + _GRACE:
                overtime.set()
                raise _Overtime

        with suppress(_Overtime), watched(look):
            yield overtime

    def out_of_time(self) -> bool:
        """Whether the deadline has passed. Long steps ask often, which also lets Ctrl-C in."""
        checkpoint()
        return time.monotonic() > self.deadline
