"""The machines with an L1 penalty: the kernel LASSO and, with Huber's loss, the generalized one."""

from dataclasses import dataclass
from typing import Any

from boxkernel.estimators.base import KernelMachine, Starts
from boxkernel.estimators.classifier import CalibratedClassifier
from boxkernel.estimators.regressor import KernelRegressor
from boxkernel.gram import Gram
from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.least_squares import working_set
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.huber import solve_huber
from boxkernel.solvers.least_squares.lasso import solve_lasso
from boxkernel.solvers.least_squares.machines import solve_each
from boxkernel.solvers.solution import Solution, Stop


@dataclass(kw_only=True, repr=False, eq=False)
class _Lasso(KernelMachine):
    alpha: float = 0.01
    fit_intercept: bool = True
    loss: str = "squared"
    delta: float = 1.0
    warm_start: bool = False

    _path = ("alpha", (0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5))

    def _least_memory(self, rows: int) -> int:
        return working_set.least_memory(rows)

    def _solve_machines(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        l1 = float(self.alpha * weights.sum())

        def solve(design: Design, k: int) -> Solution:
            if self.loss == "huber":
                return solve_huber(design, targets[k], l1, float(self.delta), stop, starts[k])
            return solve_lasso(design, targets[k], l1, stop, starts[k])

        design = Design(gram, weights, centred=bool(self.fit_intercept))
        return solve_each(design, solve, targets)


@dataclass(kw_only=True, repr=False, eq=False)
class KernelLassoRegressor(_Lasso, KernelRegressor):
    """Kernel regression that keeps few training rows, by an L1 penalty on their coefficients.

    It minimises the mean loss of ``y - K @ coef - intercept`` plus ``alpha * sum(abs(coef))``,
    which is scikit-learn's ``Lasso`` on the kernel matrix. K need not be definite or symmetric.

    Parameters
    ----------
    alpha : float, default=0.01
        The penalty, above 0 and in the target's units. A larger one keeps fewer rows.
    fit_intercept : bool, default=True
        Whether to add an intercept, which is not penalised.
    loss : "squared" or "huber", default="squared"
        Half the squared error, or Huber's loss, which resists outliers (Roth's generalized LASSO).
    delta : float, default=1.0
        The error, in the target's units, beyond which Huber's loss is linear.
    tol : float, default=1e-6
        The relative duality gap to reach. A fit that stops short of it warns.

    docs/parameters.md describes the parameters and attributes that all machines share.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> len(KernelLassoRegressor(alpha=0.5).fit(X, y).support_) < 50
    True
    """


@dataclass(kw_only=True, repr=False, eq=False)
class KernelLassoClassifier(_Lasso, CalibratedClassifier):
    """The kernel LASSO on labels of -1 and +1. Several classes go one-against-all.

    Parameters
    ----------
    alpha : float, default=0.01
        The penalty, above 0, scaled as in scikit-learn's ``Lasso``. A larger one keeps fewer rows.
    fit_intercept, loss, delta, tol
        As in `KernelLassoRegressor`.

    docs/parameters.md describes the parameters and attributes that all machines share.
    """

    class_weight: dict[Any, float] | str | None = None
