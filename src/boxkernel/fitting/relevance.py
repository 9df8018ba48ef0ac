"""The Formulation of the relevance vector machines, and the posterior that a regression keeps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boxkernel.fitting.exact import ExactProblem
from boxkernel.fitting.fit import Fit
from boxkernel.fitting.formulation import Formulation, Starts
from boxkernel.gram import Gram
from boxkernel.kernels import Kernel
from boxkernel.model.coding import Coding
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.warning import warn
from boxkernel.solvers.evidence import relevance
from boxkernel.solvers.solution import Solution, Stop


@dataclass(frozen=True)
class Relevance(Formulation):
    """`solve_one` is the solver for numbers, or the one for labels."""

    solve_one: Callable[[Gram, Floats, Floats, Stop], Solution]

    def passes(self, machines: int) -> float:
        return 100 * machines

    def least_memory(self, kernel: Kernel, rows: int, machines: int) -> int:
        return relevance.least_memory(rows)

    def solve(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        return [self.solve_one(gram, t, weights, stop) for t in targets]

    def check(self, coding: Coding, weights: Floats) -> None:
        if (total := weights.sum()) < 2 < len(weights):
            warn(
                f"The weights add up to {total:.3g}. A relevance vector machine counts a weight of "
                "k as k observations, so that is too little evidence for any model. Scale the "
                "weights to a mean of 1."
            )


def covariance_factors(fit: Fit) -> Floats:
    """For each target, a factor of the covariance of `dual_coef_` and the intercept."""
    assert isinstance(fit.problem, ExactProblem)
    numbers, rank = fit.support.numbers, max(len(solution.coef) for solution in fit.solutions) + 1
    factors = np.zeros((len(fit.solutions), rank, len(numbers) + 1))
    for out, solution in zip(factors, fit.solutions, strict=True):
        assert isinstance(solution, relevance.RelevantRegression)
        factor, (support, _) = solution.factor, solution.support()
        spread, rows = fit.problem.data.spread(factor[:, np.flatnonzero(solution.coef)], support)
        out[: len(factor), np.searchsorted(numbers, rows)] = spread
        out[: len(factor), -1] = factor[:, -1]
    return factors
