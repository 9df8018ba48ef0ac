"""The automatic fit: learn each member's kernel, solve each, and weigh them on held-out rows."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from boxkernel.auto.components import CONDENSED, condensed
from boxkernel.auto.distinct import DistinctRows
from boxkernel.auto.encoding import encode
from boxkernel.auto.held_out import HeldOut, held_out_cases
from boxkernel.auto.members import Workload, choose_specs, fit_workload, has_grids
from boxkernel.auto.partitioning import axes_used, grow_grids
from boxkernel.auto.weighing import candidate, weighed
from boxkernel.features.effects import Effects
from boxkernel.fitting.folds import FOLDS, Fold, make_folds
from boxkernel.gp.blend import Blend, Member
from boxkernel.gp.covariance import Covariance
from boxkernel.gp.expansion import CellExpansion
from boxkernel.gp.learning import Schedule, learn
from boxkernel.gp.likelihood import Gaussian, Softmax
from boxkernel.gp.prior import KernelSpec, Prior
from boxkernel.gp.solving import LeftOut, Sizes, solve
from boxkernel.gp.warp import Warp
from boxkernel.runtime.arrays import Floats, Indices, Rows, bytes_of
from boxkernel.runtime.cores import checkpoint, in_parallel
from boxkernel.runtime.memory import Budget
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.progress import progress_bar
from boxkernel.runtime.warning import warn
from boxkernel.table.schema import TypedTable

_ENOUGH_IN_FOLDS = 5000
_SMALL = 400  # rows, up to which the metric is learnt again in folds
FIRST_ROWS = 500  # under a time limit, a model on this many is always finished


class Job(NamedTuple):
    """The seed and the limits of a fit. `deadline` is on the clock of time.monotonic."""

    seed: int
    deadline: float
    budget: Budget
    verbose: bool

    def within(self, share: float) -> "Job":
        """The same, with a share of the time that is left."""
        now = time.monotonic()
        return self._replace(deadline=now + share * (self.deadline - now))


class Trained(NamedTuple):
    """The parts of a fitted automatic model, and its members' scores on held-out cases."""

    effects: Effects
    blend: Blend
    #: The encoded distinct rows, of which the Blend may have only the first.
    rows: Rows
    held: HeldOut
    #: Members by cases by outputs, on the target's own scale.
    results: Floats
    #: Cases by outputs: the Blend's own scores.
    expected: Floats
    #: That of the heaviest member.
    covariance: Covariance
    #: How much larger a regression's errors are on rows that its metric has not seen either.
    optimism: float
    #: The sizes that the memory allowed.
    sizes: Sizes


class _Learnt(NamedTuple):
    spec: KernelSpec
    covariance: Covariance
    likelihood: Gaussian
    steps: int


class _OutOfTime(Exception):
    """Unwinds a solve that will not be used."""


def train(
    table: TypedTable,
    distinct: DistinctRows,
    job: Job,
    most: int = 2**62,
    *,
    with_grids: bool = True,
) -> Trained:
    """Fit to the distinct rows of a table. The members are solved on at `most` that many."""
    seed, deadline, budget, verbose = job
    count, outputs = len(distinct.index), max(distinct.classes, 1)
    warp = None if distinct.classes else Warp.for_target(distinct.cases.targets)
    effects, features, rows = encode(table, distinct, seed, deadline, budget)
    forecasts = distinct.times is not None
    specs = choose_specs(count, distinct.classes, is_skewed=warp is not None, forecasts=forecasts)
    shape = rows.shape[0], len(features.scales), outputs
    workload = fit_workload(specs, *shape, bytes_of(rows), budget)
    with_grids = with_grids and has_grids(count, len(axes_used(features)), outputs, budget)
    blend = Blend(features, rows, distinct.index, (), np.zeros(outputs))
    total = len(specs) * (workload.steps + 1)
    with progress_bar("learning the metric", total, show=verbose) as bar:
        fit = _Fit(blend, distinct, workload, seed, deadline, bar, warp)
        learnt = fit.learn_all()
        bar.set_description("solving")
        solved, used = fit.solve_all(learnt, min(most, rows.shape[0]))
        held = held_out_cases(distinct, np.isfinite(solved[0][1].scores[:, 0]))
        can_grow = with_grids and used == count and time.monotonic() < deadline
        grown = grow_grids(rows, features, distinct, held, seed, deadline) if can_grow else None
    finished = len(learnt) + bool(grown and not grown.is_cut_short)
    wanted = len(specs) + with_grids
    is_learnt = sum(member.steps for member in learnt) == len(specs) * workload.steps
    if used < min(count, most) or finished < wanted or not is_learnt:
        reached = f"{finished} of {wanted} members on {used:,} of {count:,} rows"
        warn_of_time(f"It keeps the best model so far, with {reached}.")
    numbers = distinct.cases.numbers[distinct.usual_cases[:used]]
    blend = replace(blend, rows=rows[:used], numbers=numbers)
    candidates = [
        candidate(member.spec, member.likelihood.data, *found, held, warp)
        for member, found in zip(learnt, solved, strict=True)
    ]
    blend, results, expected, heaviest = weighed(blend, distinct, held, candidates, grown)
    optimism = 1.0 if distinct.classes else fit.optimism(learnt[heaviest], solved[heaviest][1])
    covariance, sizes = learnt[heaviest].covariance, workload.sizes
    return Trained(effects, blend, rows, held, results, expected, covariance, optimism, sizes)


def warn_of_time(kept: str) -> None:
    """Say that the time ran out, and then what the fit has to show for it."""
    reason = Message("The fit stopped because it reached ", Setting("max_time"), ". ")
    warn(Message(reason, kept), ConvergenceWarning)


@dataclass
class _Fit:
    """The steps of one fit.

    Each piece of work seeds its own generator, so threads and time limits change no random draw.
    """

    #: As yet without members.
    blend: Blend
    distinct: DistinctRows
    workload: Workload
    seed: int
    deadline: float
    bar: Any
    warp: Warp | None

    def source(self, rows: Indices, dtype: type[np.floating]) -> Floats:
        return self.blend.features(self.blend.rows[rows], dtype)

    def likelihood(self, spec: KernelSpec) -> Gaussian:
        data = self.distinct.observations(self.warp if spec.warped and self.warp else np.asarray)
        return Softmax(data) if spec.softmax else Gaussian(data)

    def learn_all(self) -> list[_Learnt]:
        """Learn each member's kernel, in half of the time. A member that gets none is dropped."""
        workload, halfway = self.workload, (time.monotonic() + self.deadline) / 2
        exact = workload.pool <= workload.sizes.exact
        pool = self.source(np.arange(workload.pool), np.float64 if exact else np.float32)

        def learn_one(number: int) -> _Learnt | None:
            if number and time.monotonic() > halfway:
                return None
            spec, steps = workload.specs[number], 0

            def proceed() -> bool:
                nonlocal steps
                steps += 1
                self.bar.update()
                return time.monotonic() < halfway

            prior, likelihood = Prior(spec, self.blend.features.layout), self.likelihood(spec)
            # Neighbours in time would teach a forecast to lean on rows that it will not have.
            schedule = Schedule(
                workload.steps, workload.batch, proceed, self.distinct.times is None
            )
            random = np.random.default_rng([self.seed, number])
            covariance = learn(prior, likelihood, pool, schedule, random)
            if len(pool) > CONDENSED:
                covariance = condensed(covariance, pool[:CONDENSED].astype(np.float32))
            return _Learnt(spec, covariance, likelihood, steps)

        return [member for member in in_parallel(learn_one, range(len(workload.specs))) if member]

    def solve_all(
        self, learnt: list[_Learnt], most: int
    ) -> tuple[list[tuple[CellExpansion, LeftOut]], int]:
        """Solve each member, and count the rows used.

        Under a time limit, the members are solved on more and more rows. The last round that ends
        in time is kept.
        """
        counts = [most]
        while self.deadline < math.inf and counts[0] > FIRST_ROWS:
            counts.insert(0, max(counts[0] // 4, FIRST_ROWS))
        solved, used = self._solve_each(learnt, counts[0], checkpoint), counts[0]
        with suppress(_OutOfTime):
            for count in counts[1:]:
                solved, used = self._solve_each(learnt, count, self._poll), count
        return solved, used

    def optimism(self, member: _Learnt, left_out: LeftOut) -> float:
        """A member's errors when it learns its metric without each fold, over its usual ones.

        The metric has seen the rows that a solve leaves out. On a small table that flatters a lot.
        """
        data, count = member.likelihood.data, len(left_out.scores)
        if not 3 < count <= _SMALL or time.monotonic() > self.deadline:
            return 1.0
        features, random = (
            self.source(np.arange(count), np.float64),
            np.random.default_rng(self.seed),
        )
        folds = self.distinct.folds or make_folds(np.zeros(count), FOLDS, classify=False)

        def squares(job: tuple[Fold, np.random.Generator]) -> Floats:
            (trained, tested), random = job
            prior, likelihood = (
                Prior(member.spec, self.blend.features.layout),
                Gaussian(data[trained]),
            )
            schedule = Schedule(self.workload.steps, self.workload.batch)
            covariance = learn(prior, likelihood, features[trained], schedule, random)
            without = solve(
                covariance, Gaussian(data), self.source, trained, self.workload.sizes, random
            )[0]
            scores = np.array([self._scores(without, tested), left_out.scores[tested]])
            return (scores - data.targets[tested])[..., 0] ** 2 @ data.weights[tested]

        jobs = list(zip(folds, random.spawn(len(folds)), strict=True))[-FOLDS:]
        honest, usual = np.sum(in_parallel(squares, jobs), axis=0)
        return float(np.sqrt(max(honest / usual, 1.0))) if usual > 0 else 1.0

    def _scores(self, expansion: CellExpansion, rows: Indices) -> Floats:
        alone = replace(self.blend, members=(Member("alone", 1.0, expansion),))
        return alone.scores(self.blend.rows[rows])

    def _poll(self) -> None:
        checkpoint()
        if time.monotonic() > self.deadline:
            raise _OutOfTime

    def _solve_each(
        self, learnt: list[_Learnt], count: int, poll: Callable[[], None]
    ) -> list[tuple[CellExpansion, LeftOut]]:
        work = partial(self._solve, count=count, poll=poll)
        # Many rows keep the cores busy with the cells of one member.
        return (
            in_parallel(work, learnt)
            if count <= self.workload.sizes.exact
            else [*map(work, learnt)]
        )

    def _solve(
        self, member: _Learnt, count: int, poll: Callable[[], None]
    ) -> tuple[CellExpansion, LeftOut]:
        is_whole, folds = count == len(self.distinct.index), self.distinct.folds

        def on(rows: Indices, likelihood: Gaussian) -> tuple[CellExpansion, LeftOut]:
            random = np.random.default_rng([self.seed, self.workload.specs.index(member.spec), 1])
            return solve(
                member.covariance, likelihood, self.source, rows, self.workload.sizes, random, poll
            )

        likelihood = member.likelihood if is_whole else self.likelihood(member.spec)
        expansion, left_out = on(np.arange(count), likelihood)
        scores = np.full(left_out.scores.shape, np.nan)
        for fold in reversed(folds or ()):  # the latest times first
            trained, tested = (rows[rows < count] for rows in fold)
            if len(trained) and np.isfinite(scores[:, 0]).sum() < _ENOUGH_IN_FOLDS:
                without = on(trained, deepcopy(likelihood))[0]  # a copy keeps the scores' scale
                scores[tested] = self._scores(without, tested)
        self.bar.update(is_whole)
        has_folds = np.isfinite(scores).any()
        return expansion, left_out._replace(scores=scores) if has_folds else left_out
