"""The Formulations that solve one linear system, and their leave-one-out residuals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from boxkernel.fitting.exact import ExactProblem
from boxkernel.fitting.fit import Fit
from boxkernel.fitting.formulation import LowRankFormulation, Path, Starts
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram import Gram
from boxkernel.gram.binding import bind
from boxkernel.gram.low_rank import LowRankGram
from boxkernel.gram.spectrum import EIGEN_BYTES, DecomposedGram
from boxkernel.kernels import Kernel
from boxkernel.model.coding import Coding, Regression
from boxkernel.model.expansion import Expansion
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.memory import Budget
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.solvers.linear_system import conjugate_gradients
from boxkernel.solvers.linear_system.low_rank_ridge import solve_low_rank_ridge
from boxkernel.solvers.linear_system.ridge import Direct, direct_memory, leverages, solve_ridge
from boxkernel.solvers.solution import Solution, Stop

# An eigendecomposition costs about as much as this many Cholesky factorisations.
_EIGEN_COST = 24


@dataclass(frozen=True)
class Ridge(LowRankFormulation):
    """(K + alpha I) a = t. It is factorised if that fits in memory, and else iterated."""

    alpha: float
    intercept: bool
    spectrum: str | None
    needs_symmetry = True
    one_pass = True

    @property
    def path(self) -> Path:
        return Path("alpha", (10.0, 3.0, 1.0, 0.3, 0.1, 0.01, 0.001))

    def least_memory(self, kernel: Kernel, rows: int, machines: int) -> int:
        if self.spectrum and not kernel.definite:
            return EIGEN_BYTES * rows**2
        return min(EIGEN_BYTES * rows**2, conjugate_gradients.least_memory(rows, machines))

    def prepare(self, gram: Gram, coding: Coding, weights: Floats, fits: int) -> Gram:
        if fits >= _EIGEN_COST and EIGEN_BYTES * gram.size**2 <= gram.spare:
            return DecomposedGram(gram, weights)
        roomy = direct_memory(gram.size) + 8 * gram.size**2 <= gram.spare
        return gram.for_reuse() if fits > 1 and roomy else gram

    def solve(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        alpha, intercept = float(self.alpha), bool(self.intercept)
        if direct := solve_ridge(gram, targets, weights, alpha, intercept=intercept):
            return direct
        least = conjugate_gradients.least_memory(gram.size, len(targets))
        Budget(gram.spare).require(least, f"Solving a system of {gram.size:,} rows")
        return conjugate_gradients.solve(gram, targets, weights, alpha, stop, intercept=intercept)

    def solve_low_rank(
        self, gram: LowRankGram, machines: Sequence[int], stop: Stop
    ) -> list[Solution]:
        alpha, intercept = float(self.alpha), bool(self.intercept)
        return solve_low_rank_ridge(
            gram, machines, alpha, intercept=intercept, spectrum=self.spectrum
        )

    def deferred(self, fit: Fit) -> dict[str, Callable[[], Floats]]:
        residuals = _leave_one_out(self, fit)
        return {"loo_residuals_": residuals} if residuals else {}

    def review(self, solutions: list[Solution]) -> None:
        if any(isinstance(solution, Direct) and solution.saddle for solution in solutions):
            cause = (
                "The kernel's negative eigenvalues outweigh the ridge, so the solution is not a "
                "minimum and may predict badly. Use "
            )
            warn(Message(cause, Setting("spectrum", "clip"), ", or regularise more."))


class LeastSquaresSVM(Ridge):
    """The ridge with an intercept, set by C = 1 / alpha."""

    @property
    def path(self) -> Path:
        return Path("C", (0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 1000.0))

    def check(self, coding: Coding, weights: Floats) -> None:
        if math.isclose(self.alpha, 0):
            raise ValueError("C must be finite here. SupportVectorClassifier has a hard margin.")


def _leave_one_out(ridge: Ridge, fit: Fit) -> Callable[[], Floats] | None:
    """A function that gives a direct fit's leave-one-out residuals, and holds no kernel matrix."""
    problem = fit.problem
    if (
        not isinstance(problem, ExactProblem)
        or direct_memory(problem.gram.size) > problem.gram.spare
    ):
        return None
    if not all(isinstance(solution, Direct) or not solution.n_iter for solution in fit.solutions):
        return None
    kernel, data, spare = problem.kernel, problem.data, problem.gram.spare
    coef, numbers, vectors = fit.support
    model = partial(Expansion, kernel, vectors, numbers, coef, fit.each("intercept"))
    residuals = partial(_residuals, ridge, fit.coding, model)
    if not kernel.comparison.euclidean or ridge.spectrum or 8 * data.X.size > spare:
        return residuals(data, problem.gram).copy
    # These rows are cheap to keep, and the residuals would double the time of each fit.
    data = replace(data, X=data.X.copy(), y=data.y.copy())

    def later() -> Floats:
        with own_cores():
            gram = bind(kernel, data.X, data.index, data.weights, memory=2 * spare)[1]
            return residuals(data, gram)

    return later


def _residuals(
    ridge: Ridge, coding: Coding, model: Callable[[], Expansion], data: TrainingSet, gram: Gram
) -> Floats:
    targets, alpha = coding.targets(data.targets), float(ridge.alpha)
    residuals, rest = leverages(gram, targets, data.weights, alpha, intercept=ridge.intercept)
    # A row that was merged with copies of itself has only its share of their leverage.
    rest = 1 - data.shares + data.shares * rest[data.members]
    with np.errstate(divide="ignore", invalid="ignore"):  # a lone row has no others to fit
        left_out = residuals[data.members] / rest[:, None]
    if len(dropped := np.flatnonzero(data.members < 0)):
        scores = model().apply(data.X[dropped], lambda scores: scores)
        left_out[dropped] = coding.targets(data.y[dropped]).T - scores
    if isinstance(coding, Regression):
        return coding.predict(left_out)
    return left_out[:, 0] if coding.machines == 1 else left_out
