"""The member that is a Gaussian process: it learns its kernel, and then solves under it."""

import math
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from boxkernel.ensemble.blend import Blend, Part
from boxkernel.ensemble.components import condensed
from boxkernel.ensemble.held_out import held_out_scores
from boxkernel.ensemble.member import Fitted, Task
from boxkernel.fitting.folds import FOLDS, Fold, make_folds
from boxkernel.gp.covariance import Covariance
from boxkernel.gp.expansion import BlockExpansion
from boxkernel.gp.learning import Schedule, learn
from boxkernel.gp.prior import KernelSpec, Prior
from boxkernel.gp.sites import Linearised, Propagated, Sites
from boxkernel.gp.solving import LeftOut, solve
from boxkernel.gp.warp import Warp
from boxkernel.likelihoods import Gaussian
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.cores import checkpoint, in_parallel

_ENOUGH_IN_FOLDS = 2500  # rows


@dataclass(frozen=True)
class FittedProcess(Fitted):
    """A regression's ranges rest on the `process` of largest weight."""

    process: "Process"
    covariance: Covariance
    left_out: LeftOut


class _OutOfTime(Exception):
    """Unwinds a solve that will not be used."""


@dataclass(frozen=True)
class Process:
    """Each seeds its own generator by its `number`, so threads and time limits change no draw.

    Number 0 finishes a small model even when the time is up.
    """

    spec: KernelSpec
    number: int
    #: The scale on which it is fitted, if that is not the target's own.
    warp: Warp | None = None
    #: What `prepared` learns, and in how many steps.
    learnt: tuple[Covariance, Sites, int] | None = None

    @property
    def name(self) -> str:
        return self.spec.name

    def suits(self, task: Task) -> bool:
        return True

    def prepared(self, task: Task) -> "Process | None":
        """The process with its kernel learnt."""
        plan, steps = task.plan, 0
        if self.number and plan.clock.is_up:
            return None

        task.bar.total += plan.steps

        def proceed() -> bool:
            nonlocal steps
            steps += 1
            task.bar.update()
            return not plan.clock.is_up

        dtype = np.float64 if plan.pool <= plan.exact else np.float32
        pool, sites = task.basis.features_of(np.arange(plan.pool), dtype), self._sites(task)
        # Neighbours in time would teach a forecast to lean on rows that it will not have.
        schedule = Schedule(plan.steps, plan.batch, proceed, task.distinct.times is None)
        random = np.random.default_rng([plan.seed, self.number])
        covariance = learn(self._prior(task), sites, pool, schedule, random)
        if len(pool) > plan.condensed:
            covariance = condensed(covariance, pool[: plan.condensed].astype(np.float32))
        return replace(self, learnt=(covariance, sites, steps))

    def fit(self, task: Task) -> FittedProcess | None:
        """Under a time limit it solves on more and more rows, and keeps the last that it ends."""
        plan, counts, fitted = task.plan, [task.count], None
        first = max(plan.first, task.held.rows.min() + 1)
        while plan.clock.is_limited and counts[0] > first:
            counts.insert(0, max(counts[0] // 4, first))

        def poll() -> None:
            checkpoint()
            if plan.clock.is_up and (fitted or self.number):
                raise _OutOfTime

        with suppress(_OutOfTime):
            for count in counts:
                fitted = self._fitted(task, count, poll)
        return fitted

    def optimism(self, task: Task, left_out: LeftOut) -> float:
        """Its errors when it learns its metric without each fold, over its usual ones.

        The metric has seen the rows that a solve leaves out. On a small table that flatters a lot.
        """
        plan, data, count = task.plan, self._sites(task).data, len(left_out.scores)
        if not 3 < count <= plan.small or plan.clock.is_up:
            return 1.0
        features = task.basis.features_of(np.arange(count))
        folds = task.distinct.folds or make_folds(np.zeros(count), FOLDS, classify=False)

        def squares(job: tuple[Fold, np.random.Generator]) -> Floats:
            (trained, tested), random = job
            schedule, source = Schedule(plan.steps, plan.batch), task.basis.features_of
            prior, sites = self._prior(task), Sites(data[trained])
            covariance = learn(prior, sites, features[trained], schedule, random)
            without = solve(covariance, Sites(data), source, trained, plan.sizes, random)[0]
            scores = np.array([_scores(task, without, tested), left_out.scores[tested]])
            return (scores - data.targets[tested])[..., 0] ** 2 @ data.weights[tested]

        generators = np.random.default_rng(plan.seed).spawn(len(folds))
        jobs = list(zip(folds, generators, strict=True))[-FOLDS:]
        honest, usual = np.sum(in_parallel(squares, jobs), axis=0)
        return float(np.sqrt(max(honest / usual, 1.0))) if usual > 0 else 1.0

    def _prior(self, task: Task) -> Prior:
        features = task.basis.features
        signs = task.signs_of(features.origins)
        signs[len(features.sources) :] = 0.0  # that a cell is missing has no direction
        return Prior(self.spec, features.layout, signs)

    def _sites(self, task: Task) -> Sites:
        data = task.distinct.observations(self.warp)
        if self.spec.propagates:
            return Propagated(data, task.likelihood)
        is_linear = isinstance(task.likelihood, Gaussian) or not task.likelihood.is_amount
        return Sites(data) if is_linear else Linearised(data, task.likelihood)

    def _fitted(self, task: Task, count: int, poll: Callable[[], None]) -> FittedProcess:
        assert self.learnt is not None
        covariance, sites, steps = self.learnt
        sites = sites if count == task.count else self._sites(task)

        def on(rows: Indices, sites: Sites) -> tuple[BlockExpansion, LeftOut]:
            random = np.random.default_rng([task.plan.seed, self.number, 1])
            source, sizes = task.basis.features_of, task.plan.sizes
            return solve(covariance, sites, source, rows, sizes, random, poll)

        expansion, left_out = on(np.arange(count), sites)
        in_folds = np.full(left_out.scores.shape, np.nan)
        for fold in task.distinct.folds or self._own_folds(task, count):
            trained, tested = (rows[rows < count] for rows in fold)
            if len(trained) and len(tested := np.intersect1d(tested, task.held.rows)):
                # Sites that have settled keep the scores' scale, which groups need.
                start = deepcopy(sites) if task.distinct.folds else self._sites(task)
                without = on(trained, start)[0]
                in_folds[tested] = _scores(task, without, tested)
        if np.isfinite(in_folds).any():
            left_out = left_out._replace(scores=in_folds)
        part, results = self._linked(task, expansion, left_out, sites)
        is_whole = steps == task.plan.steps
        return FittedProcess(part, results, count, is_whole, self, covariance, left_out)

    def _own_folds(self, task: Task, count: int) -> list[Fold]:
        """Among many classes, the sites of a row's neighbours remember its label.

        Leaving the row out then flatters, by as much as a third of the Brier score. A small table
        has too few rows for folds to judge any better.
        """
        if not self.spec.propagates or task.likelihood.outputs < 3 or count <= task.plan.large:
            return []
        rows, enough = np.arange(count), math.ceil(FOLDS * _ENOUGH_IN_FOLDS / count)
        return [(rows[rows % FOLDS != k], rows[k::FOLDS]) for k in range(min(enough, FOLDS))]

    def _linked(
        self, task: Task, expansion: BlockExpansion, left_out: LeftOut, sites: Sites
    ) -> tuple[Part, Floats]:
        """The part, with its way back from any warp, and its held-out results."""
        held, part = task.held, Part(self.name, expansion)
        targets = task.likelihood.encoded(self.warp(held.targets) if self.warp else held.targets)
        scores = held_out_scores(left_out, held, targets, sites.data)
        if self.warp and (known := np.isfinite(scores[:, 0])).any():
            cases = held.take(known)
            link = self.warp.calibrated(scores[known, 0], cases.targets, cases.weights)
            part = replace(part, link=link)
        return part, part.result(scores)


def _scores(task: Task, expansion: BlockExpansion, rows: Indices) -> Floats:
    basis, zeros = task.basis, np.zeros(task.likelihood.outputs)
    alone = Blend(basis.features, basis.rows, rows[:0], (Part("alone", expansion),), zeros)
    return alone.scores(basis.rows[rows])
