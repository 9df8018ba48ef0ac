"""The box machine on a table's cases, in the learnt metric: whole, of low rank, or in blocks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.estimators.box import BoxKernelClassifier
from boxkernel.estimators.ridge import KernelRidgeClassifier
from boxkernel.gp.blocks import Cuts, divide, with_borders
from boxkernel.gp.features import Features
from boxkernel.gp.solving import LeftOut
from boxkernel.kernels import Kernel
from boxkernel.likelihoods import Observations
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.cores import in_parallel
from boxkernel.runtime.warning import redirected
from boxkernel.solvers.least_squares.left_out import left_out_scores

TOL = 1e-6  # the gap of the last fit
_LEAST_RIDGE = 0.1
_BORDER = 1.0  # the rows from across its cuts that a block also learns from, as a share of its own
_MINOR = 0.02  # of the variance
_STRIP = 2**18  # features at a time


class Choice(NamedTuple):
    """The settings of a box machine. It is exact if it has no rank.

    A margin of 0 stands for least squares with no box at all.
    """

    sigma: float
    margin: float
    rank: int | None = None

    @property
    def formula(self) -> str:
        """A rough kernel follows sharp borders better, but a few landmarks need a smooth one."""
        return "cauchy" if self.rank else "exponential"

    @property
    def kernel(self) -> Kernel:
        return Kernel(self.formula, self.sigma)

    def machine(self, tol: float, clock: Clock, memory_limit: Any, seed: int) -> Any:
        machine = (
            BoxKernelClassifier(margin=self.margin)
            if self.margin
            else KernelRidgeClassifier(alpha=_LEAST_RIDGE)
        )
        return machine.set_params(
            kernel=self.formula,
            sigma=self.sigma,
            rank=self.rank,
            tol=tol,
            max_time=max(clock.left, 1e-9) if clock.is_limited else None,
            memory_limit=memory_limit,
            random_state=seed,
        )


class Solved(NamedTuple):
    """The machines of one block: the distinct rows that they were fitted to, and the cases kept.

    A class that is absent has the constant score -1, as one that is far away would have.
    """

    choice: Choice
    rows: Indices
    support: Indices
    #: Kept cases by classes.
    coef: Floats
    offsets: Floats
    #: For each class.
    gaps: Floats

    @classmethod
    def of(cls, machine: Any, choice: Choice, rows: Indices, classes: int) -> "Solved":
        """From a fitted machine, whose labels are places among that many classes."""
        present, offsets, gaps = machine.classes_, -np.ones(classes), np.zeros(classes)
        support = machine.support_ if len(machine.support_) else np.zeros(1, dtype=np.intp)
        coef = np.zeros((len(support), classes))
        coef[: len(machine.support_), present] = by_class(machine.dual_coef_.T)
        offsets[present], gaps[present] = by_class(machine.intercept_[None])[0], machine.gap_
        return cls(choice, rows, support, coef, offsets, gaps)


@dataclass(frozen=True)
class Machine:
    """A box machine on the first `count` distinct rows."""

    count: int
    cuts: Cuts
    blocks: list[Solved]

    @property
    def gaps(self) -> Floats:
        """The worst of each class."""
        return np.max([block.gaps for block in self.blocks], axis=0)


class Compact(NamedTuple):
    """A Machine with just the cases that it keeps, to which its blocks' `support` refers."""

    machine: Machine
    #: Each case's encoded row, its class, and its place in the caller's X.
    rows: Rows
    targets: Indices
    numbers: Indices


class Division(NamedTuple):
    """Each block's rows, with its borders, and the block that each row lies in."""

    cuts: Cuts
    blocks: list[Indices]
    homes: Indices
    #: The order in which the blocks are tried.
    order: Indices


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

    def points(self, rows: Indices, dtype: type[np.floating] = np.float64) -> Floats:
        points: NDArray = np.empty((len(rows), self.mixing.shape[1]), dtype)

        def fill(part: slice) -> None:
            points[part] = self.features(self.rows[rows[part]]) @ self.mixing

        in_parallel(fill, spans(len(rows), 1 + _STRIP // len(self.mixing)))
        return points

    def cases_of(self, rows: Indices) -> Indices:
        firsts, stops = (self.distinct.cases.rows.searchsorted(rows, s) for s in ("left", "right"))
        counts = stops - firsts
        return np.arange(counts.sum()) + (stops - counts.cumsum()).repeat(counts)

    def divided(self, count: int, size: int) -> Division:
        """The first `count` rows, in blocks of about that size."""
        return self.in_blocks(count, -(-count // size))

    def in_blocks(self, count: int, number: int) -> Division:
        if number == 1:
            return self.whole(count)
        points, random = self.points(np.arange(count), np.float32), np.random.default_rng(self.seed)
        cuts, own = divide(points, number, random)
        homes = np.empty(count, dtype=np.intp)
        homes[np.concatenate(own)] = np.arange(len(own)).repeat(list(map(len, own)))
        # Rows that tie at a cut may be on either side of it, and no block may be left empty.
        blocks = map(np.union1d, own, with_borders(points, cuts, _BORDER))
        return Division(cuts, list(blocks), homes, self._trial_order(own))

    def _trial_order(self, blocks: list[Indices]) -> Indices:
        """At random. But any choice is right in a block of one class, so those come last."""
        order = np.random.default_rng(self.seed).permutation(len(blocks))
        is_pure = [
            np.ptp(self.distinct.cases.targets[self.cases_of(blocks[k])]) == 0 for k in order
        ]
        return order[np.argsort(is_pure, kind="stable")]

    def whole(self, count: int) -> Division:
        cuts = Cuts(np.empty((0, self.mixing.shape[1])), np.empty(0))
        return Division(cuts, [np.arange(count)], np.zeros(count, dtype=np.intp), np.arange(1))

    def narrowed(self, sample: int) -> "Embedded":
        """The same without its minor dimensions, which come last. That is often half of them."""
        variances = self.points(np.arange(sample)).var(axis=0).cumsum()
        count = 1 + np.count_nonzero(variances < (1 - _MINOR) * variances[-1])
        return replace(self, mixing=self.mixing[:, :count].copy())

    def solve(self, choice: Choice, rows: Indices, tol: float, clock: Clock) -> Solved:
        """Fit to the cases of some distinct rows. The gaps say whether the fit stopped short."""
        cases, classes = self.distinct.cases, self.distinct.likelihood.outputs
        used = self.cases_of(rows)
        if len(present := np.unique(cases.targets[used])) == 1:  # a Blend needs a row all the same
            offsets, zeros = np.where(np.arange(classes) == present, 1.0, -1.0), np.zeros(classes)
            return Solved(choice, rows, used[:1], zeros[None], offsets, zeros)
        points = self.points(cases.rows[used])
        machine = choice.machine(tol, clock, max(self.room - points.nbytes, 1), self.seed)
        with redirected(lambda warning: None):
            machine.fit(points, cases.targets[used], cases.weights[used])
        solved = Solved.of(machine, choice, rows, classes)
        return solved._replace(support=used[solved.support])

    def fit(self, choice: Choice, division: Division, tol: float, clock: Clock) -> Machine:
        """Blocks are solved side by side."""
        blocks = in_parallel(lambda rows: self.solve(choice, rows, tol, clock), division.blocks)
        return Machine(len(division.homes), division.cuts, blocks)

    def compact(self, machine: Machine) -> Compact:
        cases, kept = self.distinct.cases, np.unique(np.hstack([b.support for b in machine.blocks]))
        blocks = [
            block._replace(rows=kept[:0], support=kept.searchsorted(block.support))
            for block in machine.blocks
        ]
        rows = self.rows[cases.rows[kept]]
        return Compact(
            replace(machine, blocks=blocks), rows, cases.targets[kept], cases.numbers[kept]
        )

    def scores(self, solved: Solved, rows: Indices) -> Floats:
        """Rows by classes."""
        centres = self.points(self.distinct.cases.rows[solved.support])
        return solved.choice.kernel(self.points(rows), centres) @ solved.coef + solved.offsets

    def left_out(self, solved: Solved) -> LeftOut:
        """For each row of an exact machine. A row's cases leave together."""
        data, points = self.observed[solved.rows], self.points(solved.rows)
        K, shares = solved.choice.kernel(points, points), data.targets
        coef = np.zeros(shares.shape)
        places = solved.rows.searchsorted(self.distinct.cases.rows[solved.support])
        np.add.at(coef, places, solved.coef)
        bounds = (
            np.where(coef > 0, shares, 1 - shares) * data.weights[:, None] / solved.choice.margin
        )
        is_free, t = (coef != 0) & (np.abs(coef) < (1 - 1e-9) * bounds), 2 * shares - 1
        left, present = np.tile(solved.offsets, (len(t), 1)), np.flatnonzero(coef.any(axis=0))
        scores = in_parallel(
            lambda k: left_out_scores(K, t[:, k], data.weights, coef[:, k], is_free[:, k]),
            present[len(present) == 2 :].tolist(),
        )
        if scores:
            left[:, present] += by_class(np.transpose(scores))
        misses, moves = t - left, K @ coef + solved.offsets - left
        leverages = (moves * misses).sum(axis=1) / ((misses**2).sum(axis=1) + 1e-12)
        return LeftOut(left, leverages, t, np.full(len(t), 2.0))


def by_class(by_machine: Floats) -> Floats:
    """Two classes share one machine, whose scores speak for the second."""
    return np.hstack([-by_machine, by_machine]) if by_machine.shape[1] == 1 else by_machine
