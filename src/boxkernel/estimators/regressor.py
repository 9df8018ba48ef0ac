"""Kernel machines for numbers: one machine for each target."""

from typing import Any, Self

from sklearn.metrics import r2_score
from sklearn.utils import Tags

from boxkernel.estimators.base import KernelMachine, predicted_with
from boxkernel.estimators.contract import RegressorMixin
from boxkernel.fitting.fit import Fit
from boxkernel.model.coding import Regression
from boxkernel.runtime.arrays import Floats


def r_squared(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """The R squared of `predict`."""
    predicted, y, sample_weight = predicted_with(self, X, y, sample_weight)
    return r2_score(y, predicted, sample_weight=sample_weight)


class KernelRegressor(RegressorMixin, KernelMachine):
    """Predictions have as many dimensions as y had, which `target_ndim_` records."""

    _coding = Regression

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows X and their targets y. A weight of k counts as k copies of a row."""
        return self._fit(X, y, sample_weight)

    def predict(self, X: Any) -> Floats:
        """The fitted function at the rows X."""
        return self._apply(X, self._fitted_coding().predict)

    score = r_squared

    def _fitted_coding(self) -> Regression:
        self._check_fitted()
        return Regression(len(self.intercept_), self.target_ndim_)

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        assert isinstance(fit.coding, Regression)
        self.target_ndim_ = fit.coding.ndim

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
