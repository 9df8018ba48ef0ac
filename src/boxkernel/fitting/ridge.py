"""The Formulations that solve one linear system, and their errors on rows left out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from boxkernel.fitting.exact import ExactProblem
from boxkernel.fitting.fit import Fit
from boxkernel.fitting.formulation import LowRankFormulation, Path, Starts
from boxkernel.fitting.low_rank import LowRankProblem
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram import Gram
from boxkernel.gram.binding import bind
from boxkernel.gram.low_rank import LowRankGram
from boxkernel.gram.spectrum import EIGEN_BYTES, DecomposedGram
from boxkernel.kernels import Kernel
from boxkernel.model.coding import Coding, Regression
from boxkernel.model.expansion import Expansion
from boxkernel.model.predictive import ranked_errors
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.memory import Budget
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.solvers.linear_system import conjugate_gradients
from boxkernel.solvers.linear_system.low_rank_ridge import solve_low_rank_ridge, unit_leverages
from boxkernel.solvers.linear_system.ridge import Direct, direct_memory, leverages, solve_ridge
from boxkernel.solvers.solution import Solution, Stop

# An eigendecomposition costs about as much as this many Cholesky factorisations.
_EIGEN_COST = 24
# This many held-out rows place a coverage of 90% to within 0.7%, as a standard deviation.
_ENOUGH = 2000
_ROUGH = 1e-6  # the gap that is close enough for a fit that only measures errors

Deferred = dict[str, Callable[[], Floats]]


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

    def passes(self, machines: int) -> float:
        return 20  # they serve all machines at once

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
        with stop.cutting_short(gram.size):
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

    def deferred(self, fit: Fit) -> Deferred:
        return _held_out(self, fit)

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


def _held_out(ridge: Ridge, fit: Fit) -> Deferred:
    """Functions that give the errors on rows left out. None of them holds a kernel matrix."""
    problem, regression = fit.problem, isinstance(fit.coding, Regression)
    if isinstance(problem, LowRankProblem):
        return {"held_out_errors_": _sample_errors(ridge, fit, problem)} if regression else {}
    assert isinstance(problem, ExactProblem)
    comparison, spare = problem.kernel.comparison, problem.gram.spare
    direct = all(isinstance(solution, Direct) or not solution.n_iter for solution in fit.solutions)
    if not direct or direct_memory(problem.gram.size) > spare:
        if not regression:
            return {}
        stop = Stop(max(fit.settings.tol, _ROUGH), int(fit.each("n_iter").max()))
        errors = partial(_refit_errors, ridge, fit.coding, stop)
        return {"held_out_errors_": _when(not comparison.precomputed, errors, fit, spare)}

    coef, numbers, vectors = fit.support
    model = partial(Expansion, problem.kernel, vectors, numbers, coef, fit.each("intercept"))
    data, work = problem.data, partial(_residuals, ridge, fit.coding, model)
    cheap_to_keep = comparison.euclidean and not ridge.spectrum and 8 * data.X.size <= spare
    residuals = _when(cheap_to_keep, work, fit, 2 * spare)
    if not regression:
        return {"loo_residuals_": residuals}
    weights = data.shares * data.weights[data.members]
    return {
        "loo_residuals_": residuals,
        "held_out_errors_": lambda: ranked_errors(residuals()[weights > 0], weights[weights > 0]),
    }


def _when(
    later: bool, work: Callable[[TrainingSet, Gram], Floats], fit: Fit, memory: int
) -> Callable[[], Floats]:
    """A function that returns the result of `work`, which costs about as much as a fit.

    The work is done now or, if `later`, at the first call on a new Gram.
    """
    problem = fit.problem
    assert isinstance(problem, ExactProblem)
    kernel, data, (_, numbers, vectors) = problem.kernel, problem.data, fit.support
    if not later:
        return work(data, problem.gram).copy
    rows = vectors if len(numbers) == len(data.y) else data.X.copy()
    data = replace(data, X=rows, y=data.y.copy())

    @cache
    def result() -> Floats:
        with own_cores():
            _, gram = bind(
                kernel, data.X, data.index, data.weights, memory=memory, needs_symmetry=True
            )
            return work(data, gram)

    return result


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


def _refit_errors(
    ridge: Ridge, coding: Coding, stop: Stop, data: TrainingSet, gram: Gram
) -> Floats:
    """Held-out errors from one more, rougher fit. An iterated fit has no closed form for them."""
    order = np.random.default_rng(0).permutation(gram.size)
    test, train = map(np.sort, np.split(order, [min(_ENOUGH, gram.size // 5)]))
    targets, alpha = coding.targets(data.targets), float(ridge.alpha)
    system = gram.subset(train), targets[:, train], data.weights[train], alpha
    solutions = conjugate_gradients.solve(*system, stop, intercept=bool(ridge.intercept))
    scores = gram.matmul(np.array([s.coef for s in solutions]).T, train, test)
    residuals = targets.T[test] - scores - [s.intercept for s in solutions]
    return ranked_errors(residuals.reshape(data.targets[test].shape), data.weights[test])


def _sample_errors(ridge: Ridge, fit: Fit, problem: LowRankProblem) -> Callable[[], Floats]:
    """Leave-one-out errors on rows of the sample, with the landmarks held as they are."""
    sample, basis, sums = problem.sample, problem.gram.basis, problem.gram.moments
    rows = np.arange(len(sample.index))[-_ENOUGH:]  # those that were no candidates come last
    weights = sample.weights[rows] * len(sample.index) / problem.gram.size  # their own, again
    coef, intercepts = fit.each("coef").T, fit.each("intercept")
    targets, shape = fit.coding.targets(sample.targets[rows]).T, sample.targets[rows].shape

    def errors() -> Floats:
        with own_cores():
            residuals = targets - basis.scores(sample, rows, coef) - intercepts
            system = basis.signs, sums, float(ridge.alpha), bool(ridge.intercept), ridge.spectrum
            rest = 1 - weights * unit_leverages(basis.of(sample, rows), *system)
        with np.errstate(divide="ignore", invalid="ignore"):  # a lone row has no others to fit
            return ranked_errors((residuals / rest[:, None]).reshape(shape), weights)

    # A precomputed sample is the caller's whole matrix, which is not ours to keep.
    return errors().copy if problem.kernel.comparison.precomputed else errors
