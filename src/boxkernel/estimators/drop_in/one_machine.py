"""SVR, NuSVR and OneClassSVM, which each fit one machine."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boxkernel.estimators.contract import OutlierMixin, RegressorMixin
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.drop_in.adapter import Adapter
from boxkernel.estimators.regressor import r_squared
from boxkernel.fitting.fit import Fit
from boxkernel.fitting.margins import NuTube, OneClass, Tube
from boxkernel.model.coding import NoTarget, Regression
from boxkernel.runtime.arrays import Floats


class Regressor(RegressorMixin, Adapter):
    """What the two regressions share."""

    _coding = Regression

    def predict(self, X: Any) -> Floats:
        """The fitted function at the rows X."""
        return self._apply(X, self._fitted_coding().predict)

    score = r_squared

    def _fitted_coding(self) -> Regression:
        return Regression(1, 1)


@estimator
class SVR(Regressor):
    """Support vector regression, as ``sklearn.svm.SVR``.

    Attributes
    ----------
    gap_ : array of one entry
        The relative duality gap. The other attributes are scikit-learn's.
    """

    C: float = 1.0
    epsilon: float = 0.1

    def _formulation(self) -> Tube:
        return Tube(self.C, self.epsilon, cache=self._cache_bytes)


@estimator
class NuSVR(Regressor):
    """Support vector regression in which `nu` sets the tube, as ``sklearn.svm.NuSVR``.

    Attributes
    ----------
    gap_ : array of one entry
        The relative duality gap. The other attributes are scikit-learn's.
    """

    nu: float = 0.5
    C: float = 1.0

    def _formulation(self) -> NuTube:
        return NuTube(self.C, self.nu, cache=self._cache_bytes)


@estimator
class OneClassSVM(OutlierMixin, Adapter):
    """The region that holds all but the share `nu` of the rows, as ``sklearn.svm.OneClassSVM``.

    Attributes
    ----------
    gap_ : array of one entry
        The relative duality gap. The other attributes are scikit-learn's.
    """

    nu: float = 0.5

    _coding = NoTarget

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows X. y is not used."""
        return self._fit(X, y, sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """Positive inside the region, and negative outside."""
        return self._apply(X, lambda scores: scores[:, 0])

    def score_samples(self, X: Any) -> Floats:
        """`decision_function` before `offset_` is taken off."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> NDArray[np.intp]:
        """1 for a row inside the region, and -1 for an outlier."""
        return self._apply(X, self._fitted_coding().predict)

    def _fitted_coding(self) -> NoTarget:
        return NoTarget()

    def _formulation(self) -> OneClass:
        return OneClass(self.nu, cache=self._cache_bytes)

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        self.offset_ = -self.intercept_
