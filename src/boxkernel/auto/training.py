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

from boxkernel.auto.blend import Blend, Member
from boxkernel.auto.examples import Examples
from boxkernel.auto.features import learn_features, learn_level_means
from boxkernel.auto.plan import Plan, choose_specs, make_plan
from boxkernel.auto.spread import Spread
from boxkernel.auto.weighing import weigh_labels, weigh_numbers
from boxkernel.gp.covariance import Covariance
from boxkernel.gp.learning import Schedule, learn
from boxkernel.gp.likelihood import Gaussian, Softmax
from boxkernel.gp.posterior import LeftOut, Posterior, solve
from boxkernel.gp.prior import KernelSpec, Prior
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.cores import checkpoint, in_parallel
from boxkernel.runtime.memory import Budget
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.progress import progress_bar
from boxkernel.runtime.warning import warn
from boxkernel.table.notes import TableWarning

MOST_SPARSE_COLUMNS = 2000
_SAMPLE = 2**22  # cells, from which quantiles are taken
_ENOUGH = 20_000  # held-out rows
_ENOUGH_IN_FOLDS = 5000
_FIRST_ROWS = 500  # under a time limit, a model on this many is always finished


class Trained(NamedTuple):
    """`support` holds the caller's row numbers of the Blend's rows."""

    blend: Blend
    support: Indices
    spread: Spread | None


class _Learnt(NamedTuple):
    spec: KernelSpec
    covariance: Covariance
    likelihood: Gaussian
    steps: int


class _OutOfTime(Exception):
    """Unwinds a solve that will not be used."""


def train(
    matrix: Rows,
    categorical: list[int],
    examples: Examples,
    *,
    seed: int,
    deadline: float,
    budget: Budget,
    verbose: bool,
) -> Trained:
    """Fit to a Schema's matrix. `deadline` is on the clock of time.monotonic."""
    sites, outputs = examples.data.targets.shape
    means, rows = learn_level_means(matrix[examples.index], categorical, examples.data)
    columns = _usable_columns(rows, matrix.shape[1])
    sample = slice(max(min(_SAMPLE, budget.allowed // 64) // len(columns), 100))
    features = learn_features(rows[sample], examples.copies[sample], columns, categorical, means)
    specs = choose_specs(sites, outputs * (outputs > 1), recurring=examples.recurring)
    held = 12 * rows.nnz if sparse.issparse(rows) else rows.nbytes
    plan = make_plan(specs, sites, len(features.scales), outputs, held, budget)
    blend = Blend(features, rows, (), np.zeros(outputs))
    total = len(specs) * (plan.steps + 1)
    with progress_bar("learning the metric", total, show=verbose) as bar:
        fit = _Fit(blend, examples, plan, seed, deadline, bar)
        learnt = fit.learn_all()
        bar.set_description("solving")
        solved, used = fit.solve_all(learnt)
    if used < sites or sum(own.steps for own in learnt) < len(specs) * plan.steps:
        stopped = f", with {len(learnt)} of {len(specs)} members on {used:,} of {sites:,} rows."
        reason = "The fit stopped because it reached ", Setting("max_time")
        warn(Message(*reason, stopped, " It keeps the best model so far."), ConvergenceWarning)
    blend, spread = _weigh(replace(blend, rows=rows[:used]), examples, learnt, solved)
    return Trained(blend, examples.index[:used], spread)


def _usable_columns(rows: Rows, width: int) -> Indices:
    """Features are dense, so only the fullest columns of a very wide sparse matrix are used."""
    if not sparse.issparse(rows):
        return np.arange(width)
    counts = np.bincount(rows.indices, minlength=width)[:width]
    filled = max(int(np.count_nonzero(counts)), 1)
    if filled > MOST_SPARSE_COLUMNS:
        warn(
            f"The automatic model uses the {MOST_SPARSE_COLUMNS:,} fullest of these {filled:,} "
            "sparse columns. The other machines use them all.",
            TableWarning,
        )
    return np.sort(np.argsort(-counts, kind="stable")[: min(filled, MOST_SPARSE_COLUMNS)])


@dataclass
class _Fit:
    """Each piece of work seeds its own generator, so threads and time limits change no draw."""

    #: As yet without members.
    blend: Blend
    examples: Examples
    plan: Plan
    seed: int
    deadline: float
    bar: Any

    def source(self, rows: Indices, kind: type[np.floating]) -> Floats:
        return self.blend.features(self.blend.rows[rows], kind)

    def likelihood(self, spec: KernelSpec) -> Gaussian:
        return (Softmax if spec.softmax else Gaussian)(self.examples.data)

    def learn_all(self) -> list[_Learnt]:
        """Learning may take half the time. Members that got none of it are dropped."""
        plan, halfway = self.plan, (time.monotonic() + self.deadline) / 2
        exact = plan.pool <= plan.sizes.exact
        pool = self.source(np.arange(plan.pool), np.float64 if exact else np.float32)

        def learn_one(number: int) -> _Learnt | None:
            if number and time.monotonic() > halfway:
                return None
            spec, steps = plan.specs[number], 0

            def proceed() -> bool:
                nonlocal steps
                steps += 1
                self.bar.update()
                return time.monotonic() < halfway

            prior, likelihood = Prior(spec, self.blend.features.design), self.likelihood(spec)
            schedule = Schedule(plan.steps, plan.batch, proceed)
            random = np.random.default_rng([self.seed, number])
            covariance = learn(prior, likelihood, pool, schedule, random)
            return _Learnt(spec, covariance, likelihood, steps)

        return [own for own in in_parallel(learn_one, range(len(plan.specs))) if own]

    def solve_all(self, learnt: list[_Learnt]) -> tuple[list[tuple[Posterior, LeftOut]], int]:
        """Under a time limit, on ever more rows. The last round that ends in time is kept."""
        counts = [len(self.examples.index)]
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
    ) -> list[tuple[Posterior, LeftOut]]:
        work = partial(self._solve, count=count, poll=poll)
        # Many rows keep the cores busy with the cells of one member.
        return in_parallel(work, learnt) if count <= self.plan.sizes.exact else [*map(work, learnt)]

    def _solve(
        self, own: _Learnt, count: int, poll: Callable[[], None]
    ) -> tuple[Posterior, LeftOut]:
        is_whole, folds = count == len(self.examples.index), self.examples.folds

        def on(rows: Indices, likelihood: Gaussian) -> tuple[Posterior, LeftOut]:
            random = np.random.default_rng([self.seed, self.plan.specs.index(own.spec), 1])
            return solve(
                own.covariance, likelihood, self.source, rows, self.plan.sizes, random, poll
            )

        likelihood = own.likelihood if is_whole else self.likelihood(own.spec)
        posterior, left_out = on(np.arange(count), likelihood)
        scores = np.full(left_out.scores.shape, np.nan)
        for fold in reversed(folds or ()):  # the latest times first
            trained, tested = (sites[sites < count] for sites in fold)
            if len(trained) and np.isfinite(scores[:, 0]).sum() < _ENOUGH_IN_FOLDS:
                without = on(trained, deepcopy(likelihood))[0]  # as settled, so on the same scale
                member = Member(own.spec.name, 1.0, own.covariance.terms, without)
                scores[tested] = self.blend.scores_of(member, self.blend.rows[tested])
        self.bar.update(is_whole)
        return posterior, left_out._replace(scores=scores) if np.isfinite(
            scores
        ).any() else left_out


def _weigh(
    blend: Blend, examples: Examples, learnt: list[_Learnt], solved: list[tuple[Posterior, LeftOut]]
) -> tuple[Blend, Spread | None]:
    cases, weights = examples.cases_at(np.isfinite(solved[0][1].scores[:, 0]), _ENOUGH)
    scores = np.array([examples.held_out(left_out, cases) for _, left_out in solved])
    targets = examples.case_targets[cases]
    spread = None
    if scores.shape[2] > 1:
        weighing = weigh_labels(scores, targets, weights, [own.spec.softmax for own in learnt])
    else:
        weighing = weigh_numbers(scores, targets, weights)
        predictions = weighing.weights @ scores[..., 0]
        some = slice(None, None, 1 + len(cases) * len(blend.features.scales) // _SAMPLE)
        features = blend.features(blend.rows[examples.case_sites[cases[some]]])
        spread = Spread.of(
            features, predictions[some], (targets - predictions)[some], weights[some]
        )
    members = tuple(
        Member(own.spec.name, float(weight), own.covariance.terms, posterior.times(factor, shift))
        for own, (posterior, _), weight, factor, shift in zip(
            learnt, solved, *weighing[:3], strict=True
        )
        if weight > 1e-4
    )
    total = sum(member.weight for member in members)
    members = tuple(replace(member, weight=member.weight / total) for member in members)
    return replace(blend, members=members, intercept=weighing.intercept), spread
