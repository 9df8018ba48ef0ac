"""The machines that solve one linear system: kernel ridge, RLSC and the least squares SVM."""

from typing import Any

import numpy as np
from numpy.random import RandomState

from boxkernel.estimators import intervals
from boxkernel.estimators.classifier import KernelClassifier
from boxkernel.estimators.declaration import estimator, on_demand
from boxkernel.estimators.regressor import KernelRegressor
from boxkernel.fitting.fit import Fit
from boxkernel.fitting.ridge import LeastSquaresSVM, Ridge
from boxkernel.model.predictive import Predictive, SymmetricErrors, Uncertainty
from boxkernel.model.ridge_spread import RidgeSpread
from boxkernel.runtime.arrays import Floats, Rows


def _leave_one_out(model: Any) -> Floats:
    """Each row's target minus its prediction by the model fitted without it."""
    return model._deferred("loo_residuals_", "an exact fit whose matrix fits in memory")


@estimator
class KernelRidgeRegressor(KernelRegressor):
    """Kernel ridge regression, for one target or several: ``(K + alpha I) a = y``.

    Parameters
    ----------
    alpha : float, default=1.0
        The ridge, above 0, as in scikit-learn's ``KernelRidge``.

    Attributes
    ----------
    loo_residuals_ : array of the shape of y
        Each row's target minus its prediction by the model fitted without it, at `sigma_`. Exact,
        and computed on first use.
    held_out_errors_ : array, with a column for each target if y had columns
        The sizes of errors on rows left out, in rising order, for `predict_interval`. Computed on
        first use. Without `loo_residuals_`, they are of at most 2,000 rows.
    """

    alpha: float = 1.0
    fit_intercept: bool = False
    tol: float = 1e-12
    spectrum: str | None = None
    rank: int | None = None
    random_state: int | RandomState | None = None

    loo_residuals_ = on_demand(_leave_one_out)

    @on_demand
    def held_out_errors_(self) -> Floats:
        """The sizes of the errors on rows left out, in rising order."""
        return self._deferred("held_out_errors_", "a new fit, as the model was saved without them")

    predict_interval = intervals.predict_interval
    predict_quantiles = intervals.predict_quantiles

    def _uncertainty(self) -> Uncertainty:
        return self._held_out

    def _held_out(self, rows: Rows, mean: Floats) -> Predictive:
        if not hasattr(self, "held_out_errors_"):
            raise ValueError(
                "The model was saved without the held-out errors of its intervals. Fit it again."
            )
        errors = SymmetricErrors(self.held_out_errors_)
        # A precomputed matrix does not say how similar a new row is to itself.
        if "target_spread_" not in vars(self) or self.kernel_.comparison.precomputed:
            return errors.predictive(rows, mean)
        parts = self._expansion(), errors, self.noise_, self.target_spread_
        return self._remember("spread", lambda: RidgeSpread(*parts)).predictive(rows, mean)

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        targets, weights = fit.problem.targets, fit.problem.weights
        squares = (fit.coding.targets(targets).T - self.intercept_) ** 2
        self.target_spread_ = np.sqrt(np.average(squares, axis=0, weights=weights))
        self.noise_ = float(self.alpha * len(self.support_) / weights.sum())

    def _formulation(self) -> Ridge:
        return Ridge(self.alpha, self.fit_intercept, self.spectrum)


@estimator
class KernelRidgeClassifier(KernelClassifier):
    """Regularised least squares classification (RLSC): kernel ridge on labels of -1 and +1.

    Several classes go one-against-all, with one factorisation.

    Attributes
    ----------
    loo_residuals_ : array with a row for each training row
        Each machine's exact leave-one-out residuals, computed on first use.
    """

    alpha: float = 1.0
    fit_intercept: bool = False
    tol: float = 1e-12
    spectrum: str | None = None
    rank: int | None = None
    class_weight: dict[Any, float] | str | None = None
    probability: bool = False
    random_state: int | RandomState | None = None

    loo_residuals_ = on_demand(_leave_one_out)

    def _formulation(self) -> Ridge:
        return Ridge(self.alpha, self.fit_intercept, self.spectrum)


@estimator
class LeastSquaresSVMClassifier(KernelClassifier):
    """Suykens's least squares SVM: RLSC with an intercept and ``alpha = 1 / C``.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the squared errors: finite and above 0.

    Attributes
    ----------
    loo_residuals_ : array with a row for each training row
        Each machine's exact leave-one-out residuals, computed on first use.
    """

    C: float = 1.0
    tol: float = 1e-12
    spectrum: str | None = None
    rank: int | None = None
    class_weight: dict[Any, float] | str | None = None
    probability: bool = False
    random_state: int | RandomState | None = None

    loo_residuals_ = on_demand(_leave_one_out)

    def _formulation(self) -> LeastSquaresSVM:
        return LeastSquaresSVM(1 / self.C, True, self.spectrum)
