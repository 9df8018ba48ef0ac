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
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from boxkernel.auto.blending import blend_labels, blend_numbers
from boxkernel.auto.distinct import DistinctRows
from boxkernel.auto.encoding import encode
from boxkernel.auto.members import Workload, choose_specs, fit_workload
from boxkernel.auto.spread import Spread
from boxkernel.gp.blend import Blend, Member
from boxkernel.gp.covariance import Covariance
from boxkernel.gp.expansion import CellExpansion
from boxkernel.gp.learning import Schedule, learn
from boxkernel.gp.likelihood import Gaussian, Softmax
from boxkernel.gp.prior import KernelSpec, Prior
from boxkernel.gp.solving import LeftOut, solve
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.cores import checkpoint, in_parallel
from boxkernel.runtime.memory import Budget
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.progress import progress_bar
from boxkernel.runtime.warning import warn
from boxkernel.table.effects import Effects
from boxkernel.table.schema import TypedTable

_SAMPLE = 2**22  # cells, on which the size of errors is fitted
_ENOUGH = 20_000  # held-out rows
_ENOUGH_IN_FOLDS = 5000
_FIRST_ROWS = 500  # under a time limit, a model on this many is always finished


class Trained(NamedTuple):
    """The parts of a fitted automatic model. A classifier has no `spread`."""

    effects: Effects
    blend: Blend
    spread: Spread | None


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
    *,
    seed: int,
    deadline: float,
    budget: Budget,
    verbose: bool,
) -> Trained:
    """Fit to the distinct rows of a table. `deadline` is on the clock of time.monotonic."""
    count, outputs = distinct.data.targets.shape
    effects, features, rows = encode(table, distinct, seed, deadline, budget)
    specs = choose_specs(count, outputs * (outputs > 1), recurring=distinct.recurring)
    held = 12 * rows.nnz if sparse.issparse(rows) else rows.nbytes
    workload = fit_workload(specs, rows.shape[0], len(features.scales), outputs, held, budget)
    blend = Blend(features, rows, distinct.index, (), np.zeros(outputs))
    total = len(specs) * (workload.steps + 1)
    with progress_bar("learning the metric", total, show=verbose) as bar:
        fit = _Fit(blend, distinct, workload, seed, deadline, bar, bool(table.schema.time))
        learnt = fit.learn_all()
        bar.set_description("solving")
        solved, used = fit.solve_all(learnt)
    if used < count or sum(member.steps for member in learnt) < len(specs) * workload.steps:
        stopped = f", with {len(learnt)} of {len(specs)} members on {used:,} of {count:,} rows."
        reason = "The fit stopped because it reached ", Setting("max_time")
        warn(Message(*reason, stopped, " It keeps the best model so far."), ConvergenceWarning)
    blend = replace(blend, rows=rows[:used], numbers=distinct.index[:used])
    return Trained(effects, *_weigh(blend, distinct, learnt, solved))


@dataclass
class _Fit:
    """Each piece of work seeds its member generator, so threads and time limits change no draw."""

    #: As yet without members.
    blend: Blend
    distinct: DistinctRows
    workload: Workload
    seed: int
    deadline: float
    bar: Any
    forecasts: bool

    def source(self, rows: Indices, dtype: type[np.floating]) -> Floats:
        return self.blend.features(self.blend.rows[rows], dtype)

    def likelihood(self, spec: KernelSpec) -> Gaussian:
        return (Softmax if spec.softmax else Gaussian)(self.distinct.data)

    def learn_all(self) -> list[_Learnt]:
        """Learning may take half the time. Members that got none of it are dropped."""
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
            schedule = Schedule(workload.steps, workload.batch, proceed, not self.forecasts)
            random = np.random.default_rng([self.seed, number])
            covariance = learn(prior, likelihood, pool, schedule, random)
            return _Learnt(spec, covariance, likelihood, steps)

        return [member for member in in_parallel(learn_one, range(len(workload.specs))) if member]

    def solve_all(self, learnt: list[_Learnt]) -> tuple[list[tuple[CellExpansion, LeftOut]], int]:
        """Under a time limit, on ever more rows. The last round that ends in time is kept."""
        counts = [self.blend.rows.shape[0]]
        while self.deadline < math.inf and counts[0] > _FIRST_ROWS:
            counts.insert(0, max(counts[0] // 4, _FIRST_ROWS))
        solved, used = self._solve_each(learnt, counts[0], checkpoint), counts[0]
        with suppress(_OutOfTime):
            for count in counts[1:]:
                solved, used = self._solve_each(learnt, count, self._poll), count
        return solved, used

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
                alone = replace(self.blend, members=(Member(member.spec.name, 1.0, without),))
                scores[tested] = alone.scores(self.blend.rows[tested])
        self.bar.update(is_whole)
        has_folds = np.isfinite(scores).any()
        return expansion, left_out._replace(scores=scores) if has_folds else left_out


def _weigh(
    blend: Blend,
    distinct: DistinctRows,
    learnt: list[_Learnt],
    solved: list[tuple[CellExpansion, LeftOut]],
) -> tuple[Blend, Spread | None]:
    cases, weights = distinct.cases_at(np.isfinite(solved[0][1].scores[:, 0]), _ENOUGH)
    scores = np.array([distinct.held_out(left_out, cases) for _, left_out in solved])
    targets = distinct.case_targets[cases]
    spread = None
    if scores.shape[2] > 1:
        blending = blend_labels(
            scores, targets, weights, [member.spec.softmax for member in learnt]
        )
    else:
        blending = blend_numbers(scores, targets, weights)
        predictions = blending.weights @ scores[..., 0]
        some = slice(None, None, 1 + len(cases) * len(blend.features.scales) // _SAMPLE)
        features = blend.features(blend.rows[distinct.case_rows[cases[some]]])
        spread = Spread.of(
            features, predictions[some], (targets - predictions)[some], weights[some]
        )
    members = tuple(
        Member(member.spec.name, float(weight), expansion.times(factor, shift))
        for member, (expansion, _), weight, factor, shift in zip(
            learnt, solved, *blending[:3], strict=True
        )
        if weight > 1e-4
    )
    total = sum(member.weight for member in members)
    members = tuple(replace(member, weight=member.weight / total) for member in members)
    return replace(blend, members=members, intercept=blending.intercept), spread
