"""The relevance vector machine (Tipping 2001), by sequential maximisation of the evidence.

    maximise over a:   log integral of  p(t | K b + c)  prod_j N(b_j | 0, 1 / a_j)  db dc

Most precisions a_j go to infinity, which removes their rows. The evidence has many local maxima, so
there is no duality gap. The certificate is the most that any one move could still add to its log.

A pass prices every column of K against the m in the model, in one product of 2 n^2 m operations.
The likeliest columns then join the model's in a pool, where hundreds of moves cost less than that
pass (see `evidence_moves`). The posterior is computed afresh after each run of moves, so rounding
errors do not build up.

In regression the evidence never falls. In classification a move's gain is only a promise, made as
if Laplace's approximation stayed as it is. On separable classes the moves can circle for ever, each
promising what the next takes back. So that search keeps its best model, and also ends when several
passes have failed to better it; its gap is the lesser of the promise and what those passes gained.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from boxkernel.gram import Gram
from boxkernel.runtime.arrays import Floats, Indices, spans
from boxkernel.runtime.cores import in_parallel
from boxkernel.runtime.memory import Budget
from boxkernel.solvers.evidence.evidence_moves import best_gains, make_moves
from boxkernel.solvers.evidence.posterior import (
    Bernoulli,
    Gaussian,
    Likelihood,
    Posterior,
    noise_variance,
)
from boxkernel.solvers.least_squares.lasso import unit_of
from boxkernel.solvers.solution import UNKNOWN_GAP, Progress, Solution, Status, Stop

_NEW = 128  # columns that join the pool, and one more for every two in the model
_PRICED = 4  # columns priced between passes, for each that joins the pool
_ROUNDS = 3  # between two passes over K
_STRIP, _STRIP_ENTRIES = 32, 2**16  # priced at once, at least: columns, and entries
_MOVES = 20  # in a round, for each member of the pool
_PATIENCE = 3  # passes without progress
# A regression ends past this many vectors and this leverage. From there on the noise shrinks with
# each new vector, and minutes of work only overfit. A higher `max_iter` allows more in proportion.
_MOST_VECTORS, _USUAL_PASSES, _MOST_LEVERAGE = 700, 1000, 0.25
_SETBACK = 1.0  # the log evidence that one round of a classifier may lose
# For each member of the pool: the bytes for each row, and for each other member.
_ROW_BYTES, _PAIR_BYTES = 64, 96


@dataclass(frozen=True, kw_only=True)
class Relevant(Solution):
    """A Solution with its prior: a precision for each coefficient."""

    precisions: Floats


@dataclass(frozen=True, kw_only=True)
class RelevantRegression(Relevant):
    """The precisions are in units of the noise's. The posterior covariance is factor.T @ factor."""

    noise: float
    leverage: float
    factor: Floats


def least_memory(rows: int) -> int:
    """The bytes for a model of a few dozen vectors."""
    return _memory(rows, min(rows + 1, 64))


def _memory(rows: int, pool: int) -> int:
    return (_ROW_BYTES * rows + _PAIR_BYTES * pool) * pool + 2**17


def solve_regression(gram: Gram, t: Floats, weights: Floats, stop: Stop) -> RelevantRegression:
    """The RVM for numbers."""
    level = float(np.average(t, weights=weights))
    if t.min() == t.max():
        constant = vars(replace(Solution.constant(t[0]), objective=-math.inf))
        return RelevantRegression(
            **constant, precisions=np.empty(0), noise=0.0, leverage=0.0, factor=np.zeros((1, 1))
        )
    unit = unit_of(t - level, 2 * weights / weights.sum())  # the standard deviation
    likelihood = Gaussian((t - level) / unit, weights)
    solution, post = _ExactSearch(gram, likelihood, stop).run()
    noise = unit * math.sqrt(noise_variance(likelihood, post.misfit))
    solution = replace(
        solution,
        coef=unit * solution.coef,
        intercept=level + unit * solution.intercept,
        objective=solution.objective + likelihood.noise[0] * math.log(unit),
    )
    return RelevantRegression(
        **vars(solution),
        precisions=post.precisions,
        noise=noise,
        leverage=post.leverage(),
        factor=noise * post.covariance_factor(),
    )


def solve_classification(gram: Gram, t: Floats, weights: Floats, stop: Stop) -> Relevant:
    """The RVM for labels of -1 and +1."""
    solution, post = _LaplaceSearch(gram, Bernoulli(t, weights), stop).run()
    return Relevant(**vars(solution), precisions=post.precisions)


class _Search(ABC):
    """The posterior, and what each column would have gained when it was last priced."""

    #: The log evidence that a function gains on average, where it only fits noise.
    chance: float

    def __init__(self, gram: Gram, likelihood: Likelihood, stop: Stop) -> None:
        self.gram, self.likelihood, self.stop = gram, likelihood, stop
        self.everyone = np.arange(gram.size)
        self.post = self.empty = self._posterior(self.everyone[:0], np.empty(0), None)
        self.gains, self.nearness = np.zeros((2, gram.size))
        self.priced = self.everyone
        self.random = np.random.default_rng(0)
        #: A share of the moves of a full round.
        self.effort = 1.0
        pools = range(gram.size + 1)
        self.capacity = bisect_right(pools, gram.spare, key=partial(_memory, gram.size)) - 1

    @cached_property
    def ranks(self) -> Indices:
        """An order of the columns that depends only on their values.

        Random draws follow it, so shifted, sparse and precomputed rows reach the same local
        maximum.
        """
        return np.argsort(np.argsort(self.gram.rmatmul(self.empty.root * self.empty.residual)))

    def run(self) -> tuple[Solution, Posterior]:
        """Search from the intercept alone."""
        empty, count, gap, status = self.empty, 0, UNKNOWN_GAP, None
        with self.stop.cutting_short(self.gram.size):
            while True:
                post, gap, stalled = self._review(self._price(self.everyone))
                if status := self.stop.check(gap, count, stalled=stalled) or self._give_up():
                    break
                self._improve()
                count += 1
        if status is None:
            post, status = self._review(math.inf)[0], Status.MAX_TIME
        if status is Status.OPTIMAL and post.log_evidence < empty.log_evidence + self._toll(post):
            post = empty
        solution = Solution(post.coef, -post.log_evidence, gap, count, status, post.intercept)
        return replace(solution, rows=post.index), post

    def _give_up(self) -> Status | None:
        """A reason to stop short that only this kind of search has, or None."""
        return None

    def _toll(self, post: Posterior) -> float:
        """The log evidence that a model of this size would gain from pure noise.

        It includes log n for the choice among n rows. On very few rows it is lowered, or else no
        model could exceed it.
        """
        choice = math.log(self.gram.size + 1)
        share = min(1.0, self.likelihood.weights.sum() / (20 * choice))
        return share * (choice + self.chance * len(post.index))

    @abstractmethod
    def _review(self, gain: float) -> tuple[Posterior, float, bool]:
        """After a pass: the model to keep, its gap, and whether the search has stalled."""

    @abstractmethod
    def _accept(self, pool: Indices, before: Floats, after: Floats) -> None:
        """Take what is good of a round, which changed the pool's precisions."""

    def _posterior(self, pool: Indices, precisions: Floats, near: Posterior | None) -> Posterior:
        kept = precisions < np.inf
        functions = self.gram.columns(pool[kept]) if kept.any() else np.empty((0, self.gram.size))
        return self.likelihood.posterior(pool[kept], functions, precisions[kept], near)

    def _price(self, index: Indices) -> float:
        """The largest gain among these columns and the model's."""
        post, self.priced = self.post, np.setdiff1d(index, self.post.index)
        own = np.array([-np.sum(post.inverse**2, axis=1), post.coef, np.zeros(len(post.coef))])
        parts = spans(len(self.priced), max(_STRIP, _STRIP_ENTRIES // self.gram.size))
        others = in_parallel(lambda part: post.price(self.gram.columns(self.priced[part])), parts)
        diagonal, border, floors = np.hstack([own, *others])
        precisions = np.r_[post.precisions, np.full(len(self.priced), np.inf)]
        beta = 1 / noise_variance(self.likelihood, post.misfit)
        gains = best_gains(diagonal, border, precisions, floors, beta)
        self.gains[np.r_[post.index, self.priced]] = gains
        # q^2 / s, which has to pass 1 for a column to gain anything
        ratios = beta * border**2 / np.where(diagonal > floors, diagonal, np.inf)
        self.nearness[np.r_[post.index, self.priced]] = np.minimum(ratios, 1.0) ** 8
        self.gap = float(gains.max())
        return self.gap

    def _improve(self) -> None:
        """The rounds between two passes."""
        for left in range(_ROUNDS - 1, -1, -1):
            wanted = _NEW + len(self.post.index) // 2
            self._round(self._choose(wanted))
            if not left or self.stop.out_of_time():
                break
            if self._price(self._draw(self.everyone, _PRICED * wanted)) <= self.stop.tol:
                break

    def _draw(self, index: Indices, count: int) -> Indices:
        """The best column, and others with odds by their gain, as the best are near copies.

        After those that gain come those that nearly do, which saves a third of the passes.
        """
        gains = self.gains[index]
        draws = self.random.exponential(size=self.gram.size)[self.ranks[index]]
        odds = (gains + 1e-9 * self.nearness[index] + 1e-100) / draws
        odds[np.argsort(-gains)[:1]] = np.inf
        return index[np.argsort(-odds)[:count]]

    def _choose(self, wanted: int) -> Indices:
        """The columns to join the pool."""
        likely, size = self.priced[self.gains[self.priced] > 0], len(self.post.index)
        if len(likely):
            purpose = f"Beside its kernel matrix, a model of over {size:,} relevance vectors"
            Budget(self.gram.spare).require(_memory(self.gram.size, size + 1), purpose)
        return self._draw(likely, min(wanted, self.capacity - size))

    def _round(self, new: Indices) -> None:
        pool = np.r_[self.post.index, new]
        before = np.r_[self.post.precisions, np.full(len(new), np.inf)]
        tableau, floors = self.post.tableau(self.gram.columns(new))
        after, moves = before.copy(), math.ceil(self.effort * _MOVES * len(pool))
        limits = Stop(max(self.stop.tol / 10, self.gap / 1000), moves, self.stop.deadline)
        make_moves(tableau, after, floors, self.likelihood.noise, limits)
        self._accept(pool, before, after)


class _ExactSearch(_Search):
    likelihood: Gaussian
    chance = 0.635  # -E log|z| for a normal z: a function can take over a row's noise

    def __init__(self, gram: Gram, likelihood: Gaussian, stop: Stop) -> None:
        super().__init__(gram, likelihood, stop)
        self.progress = Progress(_PATIENCE)

    def _review(self, gain: float) -> tuple[Posterior, float, bool]:
        return self.post, gain, self.progress.stalled(-self.post.log_evidence, gain)

    def _give_up(self) -> Status | None:
        large = len(self.post.index) > _MOST_VECTORS * max(self.stop.max_iter / _USUAL_PASSES, 1)
        return Status.OVERFIT if large and self.post.leverage() > _MOST_LEVERAGE else None

    def _accept(self, pool: Indices, before: Floats, after: Floats) -> None:
        trial = self._posterior(pool, after, self.post)
        if trial.log_evidence > self.post.log_evidence:
            self.post = self.likelihood.rescaled(trial)
            self.effort = min(2 * self.effort, 1.0)
        else:  # rounding has spoilt the tableau
            self.effort /= 4


class _LaplaceSearch(_Search):
    chance = 0.378  # the mean of (z^2 - 1 - log z^2) / 2 for a normal z, given z^2 > 1

    def __init__(self, gram: Gram, likelihood: Bernoulli, stop: Stop) -> None:
        super().__init__(gram, likelihood, stop)
        self.best = self.post
        #: The best evidence so far, after each pass.
        self.records = [-math.inf] * _PATIENCE

    def _review(self, gain: float) -> tuple[Posterior, float, bool]:
        if gain <= self.stop.tol:
            return self.post, gain, False
        self.records.append(self.best.log_evidence)
        return self.best, min(gain, self.records[-1] - self.records[-1 - _PATIENCE]), False

    def _accept(self, pool: Indices, before: Floats, after: Floats) -> None:
        # Rows that are far on their own side have no curvature, so moves may ruin them unawares.
        for length in 0.25 ** np.arange(8):
            with np.errstate(divide="ignore"):
                trial = self._posterior(
                    pool, 1 / ((1 - length) / before + length / after), self.post
                )
            if trial.log_evidence > self.post.log_evidence - _SETBACK:
                self.post = trial
                break
        self.best = max(self.best, self.post, key=lambda post: post.log_evidence)
