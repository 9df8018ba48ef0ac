"""The machines that solve one linear system: kernel ridge, RLSC and the least squares SVM."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from boxkernel.estimators.base import KernelMachine, Starts
from boxkernel.estimators.classifier import CalibratedClassifier
from boxkernel.estimators.low_rank import LowRankMachine
from boxkernel.estimators.parameters import kernel_of
from boxkernel.estimators.regressor import KernelRegressor
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram import Gram
from boxkernel.gram.binding import bind
from boxkernel.gram.low_rank import LowRankGram
from boxkernel.gram.spectrum import EIGEN_BYTES, DecomposedGram
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.memory import MemoryLimitError
from boxkernel.runtime.warning import warn
from boxkernel.solvers.linear_system import conjugate_gradients
from boxkernel.solvers.linear_system.low_rank_ridge import solve_low_rank_ridge
from boxkernel.solvers.linear_system.ridge import direct_memory, leverages, solve_ridge
from boxkernel.solvers.solution import Solution, Stop

# An eigendecomposition costs about as much as this many Cholesky factorisations.
_EIGEN_COST = 24


@dataclass(kw_only=True, repr=False, eq=False)
class _Ridge(LowRankMachine):
    tol: float = 1e-12
    spectrum: str | None = None

    _needs_symmetry = True
    _one_pass = True
    _fitted_privates = (*KernelMachine._fitted_privates, "_loo_inputs")

    def _ridge(self) -> tuple[float, bool]:
        """alpha, and whether there is an intercept."""
        raise NotImplementedError

    def _solver_memory(self, rows: int, machines: int) -> int:
        if self.spectrum and not kernel_of(self).definite:
            return EIGEN_BYTES * rows**2
        return min(EIGEN_BYTES * rows**2, conjugate_gradients.least_memory(rows, machines))

    def _ready(self, gram: Gram, data: TrainingSet, fits: int) -> Gram:
        if fits >= _EIGEN_COST and EIGEN_BYTES * gram.size**2 <= gram.spare:
            return DecomposedGram(gram, data.weights)
        roomy = direct_memory(gram.size) + 8 * gram.size**2 <= gram.spare
        return gram.for_reuse() if fits > 1 and roomy else gram

    def _solve_machines(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        alpha, intercept = self._ridge()
        try:
            return solve_ridge(gram, targets, weights, alpha, intercept=intercept)
        except MemoryLimitError:  # the factors of a direct solve do not fit
            if conjugate_gradients.least_memory(gram.size, len(targets)) > gram.spare:
                raise
        return conjugate_gradients.solve(gram, targets, weights, alpha, stop, intercept=intercept)

    def _solve_low_rank(
        self, gram: LowRankGram, machines: Sequence[int], stop: Stop
    ) -> list[Solution]:
        alpha, intercept = self._ridge()
        return solve_low_rank_ridge(
            gram, machines, alpha, intercept=intercept, spectrum=self.spectrum
        )

    def _finish(self, data: TrainingSet, gram: Gram, solutions: list[Solution], stop: Stop) -> None:
        super()._finish(data, gram, solutions, stop)
        if any(solution.extras.get("saddle") for solution in solutions):
            warn(
                "The kernel's negative eigenvalues outweigh the ridge, so the solution is not a "
                'minimum and may predict badly. Use spectrum="clip", or regularise more.'
            )
        # Only a direct solve, which is one step, has the inverse that the residuals need.
        if direct_memory(gram.size) > gram.spare or max(self.n_iter_) > 1:
            return
        if self._kernel.built_in and not self.spectrum and 8 * data.X.size <= gram.spare:
            # The rows are cheap to keep, and the residuals would double the time of each fit.
            self._loo_inputs = (
                replace(data, X=data.X.copy(), y=data.y.copy()),
                self._ridge(),
                gram.spare,
            )
        else:
            self.loo_residuals_ = self._leave_one_out(data, gram, *self._ridge())

    @cached_property
    def loo_residuals_(self) -> Floats:
        """Each row's target minus its prediction by the model fitted without it, at `sigma_`.

        Exact, and computed on first use. One column for each machine, if there are several.
        """
        if not hasattr(self, "_loo_inputs"):
            raise AttributeError("loo_residuals_ needs an exact fit whose matrix fits in memory.")
        data, ridge, spare = self._loo_inputs
        with own_cores():
            _, gram = bind(self._kernel, data.X, data.index, data.weights, memory=2 * spare)
            return self._leave_one_out(data, gram, *ridge)

    def _leave_one_out(
        self: Any, data: TrainingSet, gram: Gram, alpha: float, intercept: bool
    ) -> Floats:
        targets = self._machine_targets(data.targets)
        residuals, rest = leverages(gram, targets, data.weights, alpha, intercept=intercept)
        # A row that was merged with copies of itself has only its share of their leverage.
        rest = 1 - data.shares + data.shares * rest[data.members]
        with np.errstate(divide="ignore", invalid="ignore"):  # a lone row has no others to fit
            left_out = residuals[data.members] / rest[:, None]
        if len(dropped := np.flatnonzero(data.members < 0)):
            scores = self._expansion.apply(data.X[dropped], lambda scores: scores)
            left_out[dropped] = self._machine_targets(data.y[dropped]).T - scores
        flat = left_out.shape[1] == 1 and getattr(self, "target_ndim_", 1) == 1
        return left_out[:, 0] if flat else left_out


@dataclass(kw_only=True, repr=False, eq=False)
class _AlphaRidge(_Ridge):
    alpha: float = 1.0
    fit_intercept: bool = False

    _path = ("alpha", (10.0, 3.0, 1.0, 0.3, 0.1, 0.01, 0.001))

    def _ridge(self) -> tuple[float, bool]:
        return float(self.alpha), bool(self.fit_intercept)


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRidgeRegressor(_AlphaRidge, KernelRegressor):
    """Kernel ridge regression, for one target or several: ``(K + alpha I) a = y``.

    Parameters
    ----------
    alpha : float, default=1.0
        The ridge, above 0, as in scikit-learn's ``KernelRidge``.
    fit_intercept : bool, default=False
        Whether to add an intercept, which is not penalised.

    docs/parameters.md describes the parameters and attributes that all machines share.
    """


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRidgeClassifier(_AlphaRidge, CalibratedClassifier):
    """Regularised least squares classification (RLSC): kernel ridge on labels of -1 and +1.

    Several classes go one-against-all, with one factorisation.

    Parameters
    ----------
    alpha : float, default=1.0
        The ridge, above 0.
    fit_intercept : bool, default=False
        Whether to add an intercept, which is not penalised.

    docs/parameters.md describes the parameters and attributes that all machines share.
    """

    class_weight: dict[Any, float] | str | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class LeastSquaresSVMClassifier(_Ridge, CalibratedClassifier):
    """Suykens's least squares SVM: RLSC with an intercept and ``alpha = 1 / C``.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the squared errors: finite and above 0.

    docs/parameters.md describes the parameters and attributes that all machines share.
    """

    C: float = 1.0
    class_weight: dict[Any, float] | str | None = None

    _path = ("C", (0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 1000.0))

    def _check_problem(self, data: TrainingSet) -> None:
        if math.isinf(self.C):
            raise ValueError("C must be finite here. SupportVectorClassifier has a hard margin.")

    def _ridge(self) -> tuple[float, bool]:
        return 1 / self.C, True
