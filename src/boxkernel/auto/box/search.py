"""Choosing the box machine's width and margin, and calibrating it.

Each choice is fitted roughly, and judged by the log loss of calibrated scores on held-out cases.
Labels are noisy judges, so each is averaged with the Blend's held-out probabilities for its case.
The metric has seen those labels, and on a small table it has learnt some of their noise. So the
fewer the rows, the less the labels count.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from boxkernel.auto.box.machine import Choice, Division, Embedded, Machine, Solved
from boxkernel.ensemble.held_out import HeldOut, held_out_scores
from boxkernel.ensemble.plan import Plan
from boxkernel.gp.link import Link
from boxkernel.likelihoods.softmax import calibrated, soft_targets
from boxkernel.runtime.arrays import Floats, Indices, Mask
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.cores import in_parallel

#: The metric has a variance of 1, so these suit any table. A fine map needs a very small sigma.
SIGMAS, _MARGINS = (2.0**-16, 8.0), (0.25, 64.0)
_GAIN = 1e-3  # a share of the loss
_STEEP = 1.2
_ROUGH = 1e-3  # the gap at which a trial stops
_PRICE_OF_ROWS = 0.03  # keeping all the rows must lower the loss by this share
_USUAL_FACTOR = 2.0  # from scores of -1 and +1 to logits
_FEW_ROWS = 1500  # at which the labels count for a quarter; with many rows, for a half
_SHARPNESSES = (1.0, 8.0, 32.0)
#: A whole machine is tried on this many rows, and on fewer where there are over four machines.
_EXACT_TRIAL = 2500
_ENOUGH_HELD = 1500  # rows, after which no more folds are fitted
_MOST_PROBED, CALIBRATING = 32, 12  # blocks
#: A share of the loss that is not worth a larger model.
SLIGHT = 0.005


class Trial(NamedTuple):
    """A rough fit. Its logits are link.mean(scores) + offsets."""

    data: Embedded
    choice: Choice
    link: Link
    offsets: Floats
    #: Its log loss over the Blend's, on the same cases.
    loss: float
    #: The share of its rows that a whole machine keeps.
    kept: float
    #: The distinct rows that it was fitted to, and the seconds that took.
    rows: int
    seconds: float

    @property
    def cost(self) -> float:
        return self.loss * (1 + _PRICE_OF_ROWS * self.kept)


@dataclass
class Search:
    """The Blend was solved on the first `count` rows, and gave the `held` cases those `logits`."""

    data: Embedded
    count: int
    held: HeldOut
    logits: Floats
    plan: Plan
    #: With a division, trials are of some of its blocks, whole. A sample would be too sparse.
    division: Division | None = None
    #: Below the distance between neighbours, a kernel sees no other row.
    least_sigma: float = 0.0
    #: Whether the time limit has kept a choice from being tried.
    is_cut_short: bool = False
    _tried: dict[Choice, Trial] = field(default_factory=dict)

    def narrowed(self, first: Choice) -> "Search":
        """The search in fewer dimensions, which are quicker to serve, if they fit about as well."""
        if self.count <= self.plan.condensed or self.plan.clock.is_limited:
            return self
        narrow = replace(self, data=self.data.narrowed(self.plan.condensed), _tried={})
        is_enough = narrow.trial(first).loss <= (1 + SLIGHT) * self.trial(first).loss
        return narrow if is_enough else self

    def walk(self, start: Choice, stride: float = 2.0) -> Trial:
        """Move to the first neighbouring choice that is better, until there is none.

        A move must gain more than rounding could, so that any processor ends at the same choice.
        """
        best = self.trial(start)
        while True:
            choices = (c for c in _near(best.choice, stride) if self._may_gain(best, c))
            others = (self.trial(choice) for choice in choices if self._has_time())
            if (better := next((t for t in others if self._is_better(t, best)), None)) is None:
                return best
            best = better

    def is_steep(self, best: Trial) -> bool:
        """Whether twice the sigma is so much worse that a finer stride may gain."""
        wider = self._tried.get(best.choice._replace(sigma=2 * best.choice.sigma))
        return wider is not None and wider.loss > _STEEP * best.loss

    def _is_better(self, trial: Trial, best: Trial) -> bool:
        """In blocks, half the sigma makes a fit several times slower, so it must gain more."""
        is_dear = self.division is not None and trial.choice.sigma < 0.6 * best.choice.sigma
        return trial.cost < best.cost * (1 - (3 * SLIGHT if is_dear else _GAIN))

    def _may_gain(self, best: Trial, choice: Choice) -> bool:
        """Whether a sigma is worth a trial, given those so far. Small ones are slow."""
        if choice.sigma < self.least_sigma:
            return False
        ratio = best.choice.sigma / choice.sigma
        # Sigma and the margin both smooth the fit. A step in sigma that has failed would fail
        # again after a step the same way in the margin.
        if (
            ratio != 1
            and choice._replace(margin=choice.margin * (4 if ratio > 1 else 1 / 4)) in self._tried
        ):
            return False
        # The parabola through the last three sigmas must fall on.
        behind = (best.choice._replace(sigma=best.choice.sigma * ratio**k) for k in (1, 2))
        near, far = (self._tried.get(each) for each in behind)
        if ratio <= 1 or near is None or far is None:
            return True
        return 3 * best.cost - 3 * near.cost + far.cost < best.cost

    def trial(self, choice: Choice) -> Trial:
        if choice not in self._tried:
            began = time.monotonic()
            scores = np.full(self.logits.shape, np.nan)
            solved = in_parallel(lambda job: self._score(choice, *job, scores), self._jobs(choice))
            rows, scored = sum(len(own.rows) for own in solved), ~np.isnan(scores[:, 0])
            kept = (
                0.0
                if choice.rank or self.division
                else sum(len(own.support) for own in solved) / rows
            )
            judged, seconds = self._judged(scores[scored], scored), time.monotonic() - began
            self._tried[choice] = Trial(self.data, choice, *judged, kept, rows, seconds)
        return self._tried[choice]

    def _has_time(self) -> bool:
        longest = max(trial.seconds for trial in self._tried.values())
        self.is_cut_short |= longest > self.plan.clock.left
        return not self.is_cut_short

    def _jobs(self, choice: Choice) -> list[tuple[Indices, Mask]]:
        """The rows of each fit, and the held cases that it scores."""
        held, count = self.held, self.count
        if self.division is None and choice.rank is None:
            share = min(2 / math.sqrt(self.logits.shape[1]), 1)
            count = min(count, self.plan.exact, max(int(share * _EXACT_TRIAL), self.plan.first))
        folds = [(a, np.isin(held.rows, b)) for a, b in reversed(self.data.distinct.folds or ())]
        if self.division is None:
            jobs = [(rows[rows < count], cases) for rows, cases in folds]
            if choice.rank:
                plain = np.arange(count // 4, count), held.rows < count // 4
            else:
                plain = np.arange(count), held.rows < count
            return _enough(jobs, _ENOUGH_HELD) or [plain]
        is_costly = self.logits.shape[1] > 4
        homes, blocks = self.division.homes[held.rows], self.division.blocks
        order = self.division.order
        jobs = [(blocks[k], own) for k in order[:_MOST_PROBED] if (own := homes == k).any()]
        in_folds = [(np.intersect1d(rows, a), own & b) for a, b in folds[:2] for rows, own in jobs]
        return _enough(in_folds, _ENOUGH_HELD) or jobs[: 2 if is_costly else 4]

    def _score(self, choice: Choice, rows: Indices, cases: Mask, scores: Floats) -> Solved:
        """Fit to some rows, and fill in the scores of some held cases."""
        clock = Clock() if len(rows) <= self.plan.first else self.plan.clock
        solved = self.data.solve(choice, rows, _ROUGH, clock)
        scores[cases] = self._held_out(solved, self.held.take(cases))
        return solved

    def _held_out(self, solved: Solved, held: HeldOut) -> Floats:
        """If the machine was fitted to these cases, each is left out in turn."""
        data, rows = self.data, solved.rows
        if held.rows[0] not in rows:
            return data.scores(solved, held.rows)
        targets = data.distinct.likelihood.encoded(held.targets)
        held = held._replace(rows=rows.searchsorted(held.rows))
        return held_out_scores(data.left_out(solved), held, targets, data.observed[rows])

    def recalibrated(self, trial: Trial, machine: Machine) -> Trial:
        """A few blocks may all be easy or hard, so the finished machine's give a new link."""
        division, is_late = self.division, self.is_cut_short
        if (
            not division
            or machine.count < len(division.homes)
            or self.data.distinct.folds
            or is_late
        ):
            return trial
        homes, scores = division.homes[self.held.rows], np.full(self.logits.shape, np.nan)

        def fill(block: int) -> None:
            if (cases := homes == block).any():
                scores[cases] = self._held_out(machine.blocks[block], self.held.take(cases))

        in_parallel(fill, division.order[:CALIBRATING].tolist())
        scored = ~np.isnan(scores[:, 0])
        link, offsets, _ = self._judged(scores[scored], scored)
        return trial._replace(link=link, offsets=offsets)

    def _judged(self, scores: Floats, scored: Mask) -> tuple[Link, Floats, float]:
        """The link and offsets that calibrate the scores best, and their loss over the Blend's."""
        targets = self._targets[scored]

        def loss(logits: Floats) -> float:
            return 1e-12 - float(np.vdot(targets, log_softmax(logits, axis=1)))

        blends = loss(self.logits[scored])

        def fitted(unit: Link) -> tuple[Link, Floats, float]:
            factor, offsets = calibrated(_USUAL_FACTOR * unit.mean(scores), targets)
            link = Link(unit.sharpness, _USUAL_FACTOR * unit.factor * factor)
            return link, offsets, loss(link.mean(scores) + offsets) / blends

        return min((fitted(Link.unit(each)) for each in _SHARPNESSES), key=lambda fit: fit[2])

    @cached_property
    def _targets(self) -> Floats:
        held, present = self.held, np.ones(self.logits.shape[1], dtype=bool)
        expected = held.weights[:, None] * softmax(self.logits, axis=1)
        share = self.count / (2 * (self.count + _FEW_ROWS))
        return share * soft_targets(held.targets, held.weights, present) + (1 - share) * expected


def _enough(jobs: list[tuple[Indices, Mask]], cases: int) -> list[tuple[Indices, Mask]]:
    """The first of the jobs that have work to do, until they score that many cases."""
    jobs = [job for job in jobs if len(job[0]) and job[1].any()]
    return jobs[: 1 + np.searchsorted(np.cumsum([own.sum() for _, own in jobs]), cases)]


def _near(choice: Choice, stride: float) -> Iterator[Choice]:
    for sigma in (stride * choice.sigma, choice.sigma / stride):
        if SIGMAS[0] <= sigma <= SIGMAS[1]:
            yield choice._replace(sigma=2 ** (round(2 * math.log2(sigma)) / 2))
    for margin in (choice.margin / 4, 4 * choice.margin) if stride == 2 else ():
        if _MARGINS[0] <= margin <= _MARGINS[1]:
            yield choice._replace(margin=margin)
