"""The Member: a way to fit a function, and to score it on rows that it was not fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from boxkernel.ensemble.blend import Part
from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.ensemble.held_out import HeldOut
from boxkernel.ensemble.plan import Plan
from boxkernel.gp.serving import Basis
from boxkernel.likelihoods import Likelihood
from boxkernel.runtime.arrays import Floats, Indices


@dataclass(frozen=True)
class Task:
    """What every member is given. The rows of the `basis` are the first distinct rows, encoded."""

    basis: Basis
    distinct: DistinctRows
    held: HeldOut
    plan: Plan
    #: A progress bar.
    bar: Any
    #: The direction of each encoded column in which a member's function must be monotone.
    signs: Mapping[int, int] = field(default_factory=dict)

    @property
    def likelihood(self) -> Likelihood:
        return self.distinct.likelihood

    def signs_of(self, columns: Indices) -> Floats:
        """1, -1 or 0 for each of these encoded columns."""
        return np.array([self.signs.get(column, 0.0) for column in columns.tolist()], dtype=float)

    @property
    def count(self) -> int:
        """How many of the first rows a member is fitted to."""
        return min(self.basis.rows.shape[0], self.plan.most)


@dataclass(frozen=True)
class Fitted:
    """A member's function, on the scale of the likelihood's scores."""

    part: Part
    #: Its results for the task's held cases, each without its own row. NaN stands for none.
    held_out: Floats
    #: How many of the first rows it was fitted to, and whether it had all the time it wanted.
    count: int
    is_whole: bool
    #: What calibration adds to its results.
    shift: Floats | float = field(default=0.0, kw_only=True)


class Member(Protocol):
    """The ensemble knows nothing else of a kernel machine, or of the trees."""

    @property
    def name(self) -> str:
        """The key in `members_`."""

    def suits(self, task: Task) -> bool:
        """Whether it is worth its time and memory on a table of this shape."""

    def prepared(self, task: Task) -> "Member | None":
        """The member after any work that one core must do. Members do that side by side."""

    def fit(self, task: Task) -> Fitted | None:
        """None if the time ran out before it had anything to show."""
