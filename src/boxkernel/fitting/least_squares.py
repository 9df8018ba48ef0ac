"""The Formulations that take the kernel matrix as a design: the box machine and the LASSO."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boxkernel.fitting.formulation import Examples, Formulation, LowRankFormulation, Path, Starts
from boxkernel.fitting.inputs import check_targets
from boxkernel.gram import Gram
from boxkernel.gram.low_rank import LowRankGram
from boxkernel.kernels import Kernel
from boxkernel.kernels.scales import variances
from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.barrier.working_rows import solve_low_rank_box
from boxkernel.solvers.least_squares import working_set
from boxkernel.solvers.least_squares.box import solve_box
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.huber import solve_huber
from boxkernel.solvers.least_squares.lasso import solve_lasso
from boxkernel.solvers.least_squares.machines import solve_each
from boxkernel.solvers.solution import Solution, Stop


@dataclass(frozen=True)
class Box(LowRankFormulation):
    """Least squares, with each coefficient between 0 and its label over the margin."""

    margin: float

    @property
    def path(self) -> Path:
        return Path("margin", (4.0, 2.0, 1.0, 0.5, 0.25, 0.1))

    def passes(self, machines: int) -> float:
        return 40 * machines

    def least_memory(self, kernel: Kernel, rows: int, machines: int) -> int:
        return working_set.least_memory(rows)

    def solve(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        return solve_each(
            Design(gram, weights),
            lambda design, k: solve_box(design, targets[k], self.margin, stop, starts[k]),
            targets,
            starts,
            stop,
            sparse=False,
        )

    def solve_low_rank(
        self, gram: LowRankGram, machines: Sequence[int], stop: Stop
    ) -> list[Solution]:
        return solve_low_rank_box(gram, machines, self.margin, stop)


@dataclass(frozen=True)
class Lasso(Formulation):
    """The mean loss plus an L1 penalty. `delta` is Huber's threshold, or None for squares."""

    alpha: float
    intercept: bool
    delta: float | None
    regression: bool

    @property
    def path(self) -> Path:
        return Path("alpha", (0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5), self._unit)

    def _unit(self, examples: Examples) -> float:
        """The unit of alpha. An L1 penalty, unlike a ridge, is in the units of the target."""
        return min(target_spread(examples), self.delta or np.inf) if self.regression else 1.0

    def passes(self, machines: int) -> float:
        return 10 * machines

    def least_memory(self, kernel: Kernel, rows: int, machines: int) -> int:
        return working_set.least_memory(rows)

    def solve(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        l1 = float(self.alpha * weights.sum())

        def solve(design: Design, k: int) -> Solution:
            if self.delta is None:
                return solve_lasso(design, targets[k], l1, stop, starts[k])
            return solve_huber(design, targets[k], l1, float(self.delta), stop, starts[k])

        design = Design(gram, weights, centred=bool(self.intercept))
        return solve_each(design, solve, targets, starts, stop, sparse=True)


def target_spread(examples: Examples) -> float:
    """The standard deviation of the average target, or 1 if they are constant."""
    weights = examples.weights
    y = check_targets(None, examples.y, len(weights), numeric=True, several=True)
    return float(np.sqrt(variances(y.reshape(len(y), -1), np.arange(len(y)), weights).mean())) or 1
