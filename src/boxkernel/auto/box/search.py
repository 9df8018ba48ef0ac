"""Choosing the box machine's width, margin and rank, and calibrating it.

Each choice is fitted roughly, and judged by the log loss of calibrated scores on held-out cases.
Labels are noisy judges, so each is averaged with the Blend's held-out probabilities for its case.
The metric has seen those labels, and on a small table it has learnt some of their noise. So the
fewer the rows, the less the labels count.
"""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from boxkernel.auto.box.machine import Choice, Embedded, Solved
from boxkernel.ensemble.held_out import HeldOut, held_out_scores
from boxkernel.ensemble.plan import Plan
from boxkernel.fitting.folds import Fold
from boxkernel.gp.link import Link
from boxkernel.likelihoods.softmax import calibrated, soft_targets
from boxkernel.runtime.arrays import Floats, Mask
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.memory import MemoryLimitError

#: The metric has a variance of 1, so these suit any table.
_SIGMAS, _MARGINS = (0.25, 8.0), (0.25, 64.0)
_ROUGH, _USABLE = 1e-3, 0.05  # the gap at which a trial stops, and the widest that is of use
_PRICE_OF_ROWS = 0.03  # keeping all the rows must lower the loss by this share
_USUAL_FACTOR = 2.0  # from scores of -1 and +1 to logits
_FEW_ROWS = 1500  # at which the labels count for a quarter; with many rows, for a half
_SHARPNESSES = (1.0, 8.0, 32.0)
#: An exact search takes this many rows, and fewer where there are over four machines.
_EXACT_TRIAL = 2500
_ENOUGH_HELD = 1500  # rows, after which no more folds are fitted
#: A large exact fit is worth its time only if no machine keeps over this share of the most rows.
_MOST_KEPT = 0.4
_FIRST_EXACT, _FIRST_RANK = Choice(1.0, 1.0), 100
#: Up to the first effort, several choices are fitted. Beyond the second, not even one is.
_QUICK_EFFORT, _MOST_EFFORT = 2 * 400**3, 4 * 800**3
#: Shares of the loss: a gain that is worth twice the rank, and a lag that is worth an exact fit.
_WORTH_RANK, _WORTH_EXACT = 0.005, 0.05


class Trial(NamedTuple):
    """A rough fit. Its logits are link.mean(scores) + offsets."""

    solved: Solved
    link: Link
    offsets: Floats
    #: Its log loss over the Blend's, on the same cases.
    loss: float
    #: The share of its rows that an exact machine keeps.
    kept: float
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
    #: Whether the time limit has kept a choice from being tried.
    is_cut_short: bool = False
    _tried: dict[Choice, Trial] = field(default_factory=dict)

    def narrowed(self) -> "Search":
        """The search in fewer dimensions, which are quicker to serve, if they fit about as well."""
        if self.count <= self.plan.condensed or self.plan.clock.is_limited:
            return self
        narrow = replace(self, data=self.data.narrowed(self.plan.condensed), _tried={})
        loss, wider = (each._try(self._first(), self.plan.exact).loss for each in (narrow, self))
        return narrow if loss <= (1 + _WORTH_RANK) * wider else self

    def best(self) -> Trial:
        """If time ran out in the middle of the only fit, a small one is made in its place."""
        best = self._best()
        if best.solved.gap <= _USABLE or not self.plan.clock.is_limited:
            return best
        self.is_cut_short = True
        return self._trial(_FIRST_EXACT, min(self.plan.first, self.plan.exact))

    def _best(self) -> Trial:
        """Up to `exact` rows get an exact machine. More get one only if low rank lags far."""
        rows, first = self.data.rows.shape[0], self._first()
        exact, most = self.plan.exact, self.plan.most_exact
        if first.rank is None:
            return self._walk(first, exact)
        probe = self._try(first)
        finer = self._finer(probe)
        if finer and finer.loss > 1 + _WORTH_EXACT and rows <= most:
            whole = self._walk(_FIRST_EXACT, exact)
            if whole.solved.busiest * rows <= _MOST_KEPT * most and 10 * rows**2 < self.data.room:
                return whole
        while finer:
            probe, finer = finer, self._finer(finer)
        if probe.solved.effort <= _QUICK_EFFORT:
            return self._walk(probe.solved.choice._replace(margin=16.0))
        # A machine that needs a high rank fits too little, so it needs no wide margin.
        return self._try(self._walk(probe.solved.choice).solved.choice._replace(margin=_MARGINS[0]))

    def _first(self) -> Choice:
        exact, clock = self.plan.exact, self.plan.clock
        if self.data.rows.shape[0] <= exact or (self.count <= exact and clock.is_limited):
            return _FIRST_EXACT
        # Plain least squares shows what a rank is worth, in a small part of the time.
        return Choice(1.0, 0.0, min(_FIRST_RANK, exact // 2))

    def _finer(self, probe: Trial) -> Trial | None:
        """The fit of twice the rank, if that is affordable and clearly better."""
        sigma, margin, rank = probe.solved.choice
        is_behind, is_affordable = (
            probe.loss > 1 + _WORTH_RANK,
            8 * probe.solved.effort <= _MOST_EFFORT,
        )
        if rank and is_behind and is_affordable and self._has_time():
            with suppress(MemoryLimitError):
                finer = self._try(Choice(sigma, margin, 2 * rank))
                return finer if finer.loss < (1 - _WORTH_RANK) * probe.loss else None
        return None

    def _walk(self, start: Choice, most: int = _EXACT_TRIAL) -> Trial:
        """Move to the first neighbouring choice that is better, until there is none."""
        best = self._try(start, most)
        while True:
            others = (self._try(c, most) for c in _near(best.solved.choice) if self._has_time())
            if (better := next((t for t in others if t.cost < best.cost), None)) is None:
                return best
            best = better

    def _has_time(self) -> bool:
        longest = max(trial.seconds for trial in self._tried.values())
        self.is_cut_short |= longest > self.plan.clock.left
        return not self.is_cut_short

    def _try(self, choice: Choice, most: int = _EXACT_TRIAL) -> Trial:
        if choice not in self._tried:
            self._tried[choice] = self._trial(choice, most)
        return self._tried[choice]

    def _trial(self, choice: Choice, most: int) -> Trial:
        """An exact machine is tried on at `most` that many rows."""
        began, count = time.monotonic(), self.count
        if choice.rank is None:
            share = min(2 / math.sqrt(self.logits.shape[1]), 1)
            count = min(count, most, max(int(share * _EXACT_TRIAL), self.plan.first))
        solved, scores, scored = self._held_out(choice, count)
        kept = 0.0 if choice.rank else len(solved.support) / len(solved.rows)
        judged = self._judged(scores[scored], scored)
        return Trial(solved, *judged, kept, time.monotonic() - began)

    def _held_out(self, choice: Choice, count: int) -> tuple[Solved, Floats, Mask]:
        """A machine on the first rows, its scores for the held cases, and which cases have any."""
        data, held = self.data, self.held
        clock = Clock() if count <= self.plan.first else self.plan.clock
        scores, scored = np.zeros(self.logits.shape), np.zeros(len(held.rows), dtype=bool)
        fitted = []
        for trained, tested in self._folds(choice, count):
            if scored.sum() < _ENOUGH_HELD:
                cases = np.isin(held.rows, tested)
                fitted.append(data.solve(choice, trained, _ROUGH, clock))
                scores[cases] = fitted[-1].scores(data.points(held.rows[cases]))
                scored |= cases
        if fitted:
            return fitted[0], scores, scored
        solved = data.solve(choice, np.arange(count), _ROUGH, clock)
        targets = data.distinct.likelihood.encoded(held.targets)
        scores = held_out_scores(data.left_out(solved), held, targets, data.observed)
        return solved, scores, held.rows < count

    def _folds(self, choice: Choice, count: int) -> list[Fold]:
        """The latest times come first. An exact machine needs none for independent rows."""
        given = [(a[a < count], b) for a, b in reversed(self.data.distinct.folds or ())]
        if usable := [(a, b) for a, b in given if len(a) and np.isin(self.held.rows, b).any()]:
            return usable
        return [(np.arange(count // 4, count), np.arange(count // 4))] if choice.rank else []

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


def _near(choice: Choice) -> Iterator[Choice]:
    for sigma in (2 * choice.sigma, choice.sigma / 2):
        if _SIGMAS[0] <= sigma <= _SIGMAS[1]:
            yield choice._replace(sigma=sigma)
    for margin in (choice.margin / 4, 4 * choice.margin):
        if _MARGINS[0] <= margin <= _MARGINS[1]:
            yield choice._replace(margin=margin)
