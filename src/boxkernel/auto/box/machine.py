"""The box machine on a table's cases, in the learnt metric."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.estimators.box import BoxKernelClassifier
from boxkernel.estimators.ridge import KernelRidgeClassifier
from boxkernel.gp.features import Features
from boxkernel.gp.solving import LeftOut
from boxkernel.kernels import Kernel
from boxkernel.likelihoods import Observations
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.cores import in_parallel
from boxkernel.runtime.warning import redirected
from boxkernel.solvers.least_squares.left_out import left_out_scores

KERNEL = "cauchy"
_LEAST_RIDGE = 0.1
_MINOR = 0.02  # of the variance
_STRIP = 2**18  # features at a time


class Choice(NamedTuple):
    """The settings of a box machine. It is exact if it has no rank.

    A margin of 0 stands for least squares with no box at all.
    """

    sigma: float
    margin: float
    rank: int | None = None


class Solved(NamedTuple):
    """A fitted machine, the distinct rows that it was fitted to, and the cases that it keeps."""

    choice: Choice
    machine: BoxKernelClassifier | KernelRidgeClassifier
    rows: Indices
    support: Indices

    @property
    def gap(self) -> float:
        return float(self.machine.gap_.max())

    @property
    def busiest(self) -> float:
        """The largest share of the rows that one machine keeps."""
        return np.count_nonzero(self.machine.dual_coef_, axis=1).max() / len(self.rows)

    @property
    def effort(self) -> int:
        """What the time of a box fit of low rank goes by: machines times the cube of the rank."""
        return len(self.machine.gap_) * (self.choice.rank or 0) ** 3

    def scores(self, points: Floats) -> Floats:
        """Rows by classes."""
        return by_class(self.machine.__model__().scores(points))


@dataclass(frozen=True)
class Embedded:
    """The distinct rows of a table, which are encoded as `rows` and lie at features @ mixing."""

    distinct: DistinctRows
    features: Features
    rows: Rows
    mixing: Floats
    #: The bytes that a fit may use, beside its points.
    room: int
    seed: int

    @cached_property
    def observed(self) -> Observations:
        """The classes' shares of each distinct row, which every exact trial needs."""
        return self.distinct.observations()

    def points(self, rows: Indices) -> Floats:
        points = np.empty((len(rows), self.mixing.shape[1]))
        in_parallel(
            lambda part: np.matmul(self.features(self.rows[rows[part]]), self.mixing, points[part]),
            spans(len(rows), 1 + _STRIP // len(self.mixing)),
        )
        return points

    def narrowed(self, sample: int) -> "Embedded":
        """The same without its minor dimensions, which come last. That is often half of them."""
        variances = self.points(np.arange(sample)).var(axis=0).cumsum()
        count = 1 + np.count_nonzero(variances < (1 - _MINOR) * variances[-1])
        return replace(self, mixing=self.mixing[:, :count].copy())

    def solve(self, choice: Choice, rows: Indices, tol: float, clock: Clock) -> Solved:
        """Fit to the cases of some distinct rows. The gap says whether the fit stopped short."""
        cases, classes = self.distinct.cases, np.arange(self.distinct.likelihood.outputs)
        used = np.flatnonzero(np.isin(cases.rows, rows))
        # Each class also gets a row of no weight, so that it has a machine even if it is absent.
        points = self.points(cases.rows[np.r_[used, 0 * classes]])
        machine = (
            BoxKernelClassifier(margin=choice.margin)
            if choice.margin
            else KernelRidgeClassifier(alpha=_LEAST_RIDGE)
        )
        machine.set_params(
            kernel=KERNEL,
            sigma=choice.sigma,
            rank=choice.rank,
            tol=tol,
            max_time=max(clock.left, 1e-9) if clock.is_limited else None,
            memory_limit=max(self.room - points.nbytes, 1),
            random_state=self.seed,
        )
        with redirected(lambda warning: None):
            machine.fit(
                points, np.r_[cases.targets[used], classes], np.r_[cases.weights[used], 0 * classes]
            )
        return Solved(choice, machine, rows, used[machine.support_])

    def left_out(self, solved: Solved) -> LeftOut:
        """For an exact machine on the first distinct rows. A row's cases leave together."""
        count, data = len(solved.rows), self.observed
        points, shares, weights = (
            self.points(solved.rows),
            data.targets[:count],
            data.weights[:count],
        )
        K = Kernel(KERNEL, solved.choice.sigma)(points, points)
        coef = np.zeros((count, len(solved.machine.dual_coef_)))
        np.add.at(coef, self.distinct.cases.rows[solved.support], solved.machine.dual_coef_.T)
        shares = shares[:, -coef.shape[1] :]
        bounds = np.where(coef > 0, shares, 1 - shares) * weights[:, None] / solved.choice.margin
        is_free, t = (coef != 0) & (np.abs(coef) < (1 - 1e-9) * bounds), 2 * shares - 1
        # A class that is absent has a constant machine.
        constant = solved.machine.intercept_
        scores = in_parallel(
            lambda k: left_out_scores(K, t[:, k], weights, coef[:, k], is_free[:, k]),
            range(coef.shape[1]),
        )
        left, fitted = np.transpose(scores) + constant, K @ coef + constant
        misses = t - left
        leverages = ((fitted - left) * misses).sum(axis=1) / ((misses**2).sum(axis=1) + 1e-12)
        return LeftOut(by_class(left), leverages, by_class(t), np.full(count, 2.0))


def by_class(by_machine: Floats) -> Floats:
    """Two classes share one machine, whose scores speak for the second."""
    return np.hstack([-by_machine, by_machine]) if by_machine.shape[1] == 1 else by_machine
