"""`rank`: the same machines on a Nystrom approximation, in time linear in the number of rows.

The steps are those of an exact fit. The rows are in blocks, here or on a cluster, and a sample of
them stands in for the training set wherever rows must be at hand.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier

from boxkernel.estimators.base import KernelMachine, Starts
from boxkernel.estimators.parameters import check_parameters, generator_of, kernel_of
from boxkernel.fitting.blocked_rows import blocked_rows
from boxkernel.fitting.probability import FOLDS, assign_folds
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram import nystrom
from boxkernel.gram.binding import depth_of
from boxkernel.gram.footprint import Shape
from boxkernel.gram.low_rank import LowRankGram
from boxkernel.gram.sample import Block, draw, total_variance
from boxkernel.kernels.scales import width_from
from boxkernel.runtime import memory
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.warning import warn
from boxkernel.solvers.solution import Solution, Stop


@dataclass(kw_only=True, repr=False, eq=False)
class LowRankMachine(KernelMachine):
    """A machine that supplies `_solve_low_rank`. Without a rank, nothing here changes its fit."""

    rank: int | None = None
    random_state: int | np.random.RandomState | None = None

    #: Whether the solver reads the factor only once, so that keeping it would gain nothing.
    _one_pass: ClassVar[bool] = False

    def _solve_low_rank(
        self, gram: LowRankGram, machines: Sequence[int], stop: Stop
    ) -> list[Solution]:
        """One Solution for each of those machines."""
        raise NotImplementedError

    def _pose(self: Any, X: Any, y: Any, sample_weight: Any, fits: int = 1) -> tuple[Any, Any]:
        if self.rank is None:
            return super()._pose(X, y, sample_weight, fits)
        check_parameters(self)
        kernel, random, rank = kernel_of(self), generator_of(self.random_state), int(self.rank)
        blocks, share = blocked_rows(self, kernel, X, y, sample_weight, int(random.integers(2**63)))
        totals = self.class_count_ if is_classifier(self) else None
        sample, rows = draw(blocks, nystrom.sample_size(rank), totals, whole=kernel.precomputed)
        if fits == 1:
            self._check_problem(sample)
        if kernel.built_in and kernel.has_width and kernel.sigma is None:
            kernel = replace(kernel, sigma=width_from(2 * total_variance(blocks, sample)))
        basis, landmarks, self.kernel_error_ = nystrom.approximate(
            kernel, sample, rows, rank, random
        )
        self._kernel, self.sigma_ = basis.tiler.kernel, basis.tiler.kernel.sigma
        if self._one_pass and not getattr(self, "probability", False):
            share = 0.0
        return sample, LowRankGram.of(blocks, basis, landmarks, self._encoder(), rows, share)

    def _warm_starts(self, data: Any, draft: Self) -> Starts:
        if self.rank is None:
            return super()._warm_starts(data, draft)
        if getattr(self, "warm_start", False) and self.__sklearn_is_fitted__():
            warn("A fit with a rank starts afresh, despite warm_start.")
        return []

    def _fit_posed(self: Any, data: Any, gram: Any, starts: Starts, began: float) -> list[Solution]:
        if self.rank is None:
            return super()._fit_posed(data, gram, starts, began)
        with self._stopping(began) as stop:
            solutions = self._solve_blocks(gram, stop)
            order = np.argsort(data.numbers[gram.landmarks])
            places, coef = gram.landmarks[order], np.array([s.coef[order] for s in solutions])
            vectors = np.empty((0, 0)) if self._kernel.precomputed else data.X[data.index[places]]
            self._keep(solutions, coef, data.numbers[places], vectors)
            if getattr(self, "probability", False):
                self._calibrate(
                    data,
                    self._sample_folds(data, gram),
                    partial(self._held_out, data, gram, stop),
                    solutions,
                )
        return solutions

    def _solve_blocks(self, gram: LowRankGram, stop: Stop) -> list[Solution]:
        """A machine whose rows all have one label is a constant, as in an exact fit."""
        sums, none = gram.moments, np.zeros(len(gram.landmarks))
        solutions = [replace(Solution.constant(t), coef=none) for t in sums.lowest]
        mixed = np.flatnonzero((sums.lowest < sums.highest) | (not is_classifier(self))).tolist()
        if mixed:
            for k, solution in zip(mixed, self._solve_low_rank(gram, mixed, stop), strict=True):
                solutions[k] = solution
        return solutions

    def _sample_folds(self, sample: Block, gram: LowRankGram) -> Any:
        """Two folds are enough where half the sample is at most a fifth of all rows."""
        folds = assign_folds(sample.targets, generator_of(self.random_state))
        few = len(folds) / 2 <= gram.size / FOLDS
        return np.where(folds >= 0, folds % 2, folds) if few else folds

    def _held_out(
        self, sample: Block, gram: LowRankGram, stop: Stop, train: Any, test: Any
    ) -> tuple[Floats, list[Solution]]:
        """The scores of some rows of the sample, from machines fitted on all other rows."""
        fitted = self._solve_blocks(gram.without(sample.keys[test]), stop)
        coef = np.array([solution.coef for solution in fitted])
        scores = gram.basis.scores(sample, test, coef.T)
        return scores + [solution.intercept for solution in fitted], fitted

    def _memory_advice(self, data: TrainingSet) -> str:
        depth, machines = depth_of(kernel_of(self), data.X), self._count_machines(data)
        shape = Shape(len(data.y), depth, machines, data.y[0].size)
        return shape.advice(memory.budget(self.memory_limit))
