"""The machines with an L1 penalty: the kernel LASSO and, with Huber's loss, the generalized one."""

from typing import Any

from numpy.random import RandomState

from boxkernel.estimators.classifier import KernelClassifier
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.regressor import KernelRegressor
from boxkernel.fitting.least_squares import Lasso


@estimator
class KernelLassoRegressor(KernelRegressor):
    """Kernel regression that keeps few training rows, by an L1 penalty on their coefficients.

    It minimises the mean loss of ``y - K @ coef - intercept`` plus ``alpha * sum(abs(coef))``,
    which is scikit-learn's ``Lasso`` on the kernel matrix. K need not be definite or symmetric.

    Parameters
    ----------
    alpha : float, default=0.01
        The penalty, above 0 and in the target's units. A larger one keeps fewer rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> len(KernelLassoRegressor(alpha=0.5).fit(X, y).support_) < 50
    True
    """

    alpha: float = 0.01
    fit_intercept: bool = True
    loss: str = "squared"
    delta: float = 1.0
    warm_start: bool = False

    def _formulation(self) -> Lasso:
        delta = self.delta if self.loss == "huber" else None
        return Lasso(self.alpha, self.fit_intercept, delta, regression=True)


@estimator
class KernelLassoClassifier(KernelClassifier):
    """The kernel LASSO on labels of -1 and +1. Several classes go one-against-all.

    Parameters
    ----------
    alpha : float, default=0.01
        The penalty, above 0, scaled as in scikit-learn's ``Lasso``. A larger one keeps fewer rows.
    """

    alpha: float = 0.01
    fit_intercept: bool = True
    loss: str = "squared"
    delta: float = 1.0
    class_weight: dict[Any, float] | str | None = None
    probability: bool = False
    random_state: int | RandomState | None = None
    warm_start: bool = False

    def _formulation(self) -> Lasso:
        delta = self.delta if self.loss == "huber" else None
        return Lasso(self.alpha, self.fit_intercept, delta, regression=False)
