"""The Problem of low rank: a Nystrom approximation, in time linear in the number of rows.

The rows are in blocks, here or on a cluster, and a sample of them stands in for the training set
wherever rows must be at hand.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxkernel.fitting.blocked_rows import blocked_rows
from boxkernel.fitting.folds import FOLDS, Folds, calibration_folds
from boxkernel.fitting.formulation import LowRankFormulation, Starts
from boxkernel.fitting.problem import HeldOut, Problem, Support
from boxkernel.fitting.settings import Settings, generator_of
from boxkernel.gram import nystrom
from boxkernel.gram.low_rank import LowRankGram
from boxkernel.gram.sample import Block, draw, total_variance
from boxkernel.kernels.scales import fit_kernel, lacks_width
from boxkernel.model.coding import Classes
from boxkernel.runtime.arrays import Indices
from boxkernel.solvers.solution import Solution, Stop

_QUICK_DEPTH = 100


@dataclass(frozen=True)
class LowRankProblem(Problem):
    """Solutions have a coefficient for each landmark. `error` estimates that of the kernel."""

    sample: Block
    gram: LowRankGram
    error: float

    @classmethod
    def of(
        cls, settings: Settings, owner: Any, X: Any, y: Any, weights: Any, fits: int
    ) -> "LowRankProblem":
        """See `fitting.fit.prepare`."""
        kernel, formulation, rank = settings.kernel, settings.formulation, int(settings.rank or 0)
        assert isinstance(formulation, LowRankFormulation)
        random = generator_of(settings.random_state)
        seed = int(random.integers(2**63))
        blocks, (coding, _, factors), spare = blocked_rows(settings, owner, X, y, weights, seed)
        totals = coding.counts if isinstance(coding, Classes) else None
        whole = kernel.comparison.precomputed
        sample, rows = draw(blocks, nystrom.sample_size(rank), totals, whole=whole)
        if fits == 1:
            formulation.check(coding, sample.weights)
        if kernel.comparison.euclidean and lacks_width(kernel):
            spread = 2 * total_variance(blocks, sample)
            kernel = fit_kernel(kernel, sample.X, sample.index, sample.weights, spread)
        basis, landmarks, error = nystrom.approximate(kernel, sample, rows, rank, random)
        gram = LowRankGram.of(blocks, basis, landmarks, coding.targets, rows)
        # A pass over few features takes less time than the memory that would spare it.
        quick = kernel.comparison.euclidean and basis.tiler.measure.depth <= _QUICK_DEPTH
        if settings.probability or not (formulation.one_pass or (quick and fits == 1)):
            # The rows that a solver takes get a fifth of what is spare, and L gets the rest.
            gram = replace(gram, share=0.8 * spare.share, room=spare.room // 5).storing()
        else:
            gram = replace(gram, share=spare.share, room=spare.room)
        return cls(basis.tiler.kernel, coding, factors, sample.weights, sample, gram, error)

    @property
    def targets(self) -> NDArray:
        return self.sample.targets

    def solve(self, settings: Settings, stop: Stop, starts: Starts) -> list[Solution]:
        return self._solve(settings, self.gram, stop)

    def _solve(self, settings: Settings, gram: LowRankGram, stop: Stop) -> list[Solution]:
        """A machine whose rows all have one label is a constant, as in an exact fit."""
        formulation, sums, none = settings.formulation, gram.moments, np.zeros(len(gram.landmarks))
        assert isinstance(formulation, LowRankFormulation)
        solutions = [replace(Solution.constant(t), coef=none) for t in sums.lowest]
        if mixed := np.flatnonzero((sums.lowest < sums.highest) | (not self.coding.signs)).tolist():
            solved = formulation.solve_low_rank(gram, mixed, stop)
            for k, solution in zip(mixed, solved, strict=True):
                solutions[k] = solution
        return solutions

    def support(self, solutions: list[Solution]) -> Support:
        sample, order = self.sample, np.argsort(self.sample.numbers[self.gram.landmarks])
        places, coef = self.gram.landmarks[order], np.array([s.coef[order] for s in solutions])
        precomputed = self.kernel.comparison.precomputed
        vectors = np.empty((0, 0)) if precomputed else sample.X[sample.index[places]]
        return Support(coef, sample.numbers[places], vectors)

    def hold_out(
        self, settings: Settings, coding: Classes, stop: Stop, folds: Folds | None
    ) -> Iterator[HeldOut]:
        """Only rows of the sample are scored, by machines that are fitted on all other rows."""
        sample = self.sample
        for train, test in self._sample_folds(settings, folds):
            if len(test):
                solutions = self._solve(settings, self.gram.without(sample.keys[test], train), stop)
                coef = np.array([solution.coef for solution in solutions])
                scores = self.gram.basis.scores(sample, test, coef.T)
                logits = coding.logits(scores + [solution.intercept for solution in solutions])
                yield HeldOut(logits, sample.targets[test], sample.weights[test], solutions)

    def _sample_folds(
        self, settings: Settings, folds: Folds | None
    ) -> list[tuple[Indices | None, Indices]]:
        """The folds that calibrate a fit of low rank.

        Each gives the caller's rows to train on, or None for all, and the sample's rows to score.
        """
        if folds is not None:
            return [(a, np.flatnonzero(np.isin(self.sample.numbers, b))) for a, b in folds]
        drawn = calibration_folds(self.sample.targets, generator_of(settings.random_state))
        tests = [test for _, test in drawn]
        # Two folds are enough where half the sample is at most a fifth of all rows.
        if len(tests) > 2 and len(self.sample.keys) / 2 <= self.gram.size / FOLDS:
            tests = [np.sort(np.concatenate(tests[first::2])) for first in range(2)]
        return [(None, test) for test in tests]
