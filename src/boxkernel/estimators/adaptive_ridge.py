"""Adaptive ridge regression: the one machine that is linear in the inputs, and has no kernel."""

import time
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boxkernel.estimators.base import drafting
from boxkernel.estimators.contract import BaseEstimator, RegressorMixin
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.parameters import check_parameters
from boxkernel.estimators.regressor import r_squared
from boxkernel.export.registration import Convertible
from boxkernel.fitting.adaptive_ridge import FEATURES, fit_adaptive_ridge
from boxkernel.fitting.background import keep_background
from boxkernel.fitting.fitted import Encoder, Facts, Model
from boxkernel.fitting.inputs import check_rows
from boxkernel.fitting.settings import Limits
from boxkernel.model.coding import Regression
from boxkernel.model.scorer import Linear
from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.solution import Solution


@estimator
class AdaptiveRidgeRegressor(RegressorMixin, BaseEstimator, metaclass=Convertible):
    """Grandvalet's adaptive ridge: linear regression that learns a penalty for each input.

    It minimises the sum of squared errors plus ``sum(penalties * coef**2)`` over the coefficients
    and the penalties, whose harmonic mean is held at `alpha`. Inputs that do not help get an
    infinite penalty, and drop out. Penalties depend on units, so scale the inputs first.

    Parameters
    ----------
    alpha : float, default=1.0
        The harmonic mean of the penalties, above 0, on the scale of scikit-learn's ``Ridge``.

    Attributes
    ----------
    coef_ : array with an entry for each input
    intercept_ : float
    relevance_ : array with an entry for each input
        `alpha` over the input's penalty. The mean is 1, and an input that dropped out has 0.
    lasso_alpha_ : float
        scikit-learn's ``Lasso(alpha=lasso_alpha_)`` has this same solution.
    gap_, n_iter_ : arrays of one entry

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> AdaptiveRidgeRegressor().fit(X, 3 * X[:, 0] - X[:, 2]).relevance_.round(1)
    array([3., 0., 1., 0.])
    """

    alpha: float = 1.0
    fit_intercept: bool = True
    tol: float = 1e-6
    max_iter: int = 1000
    max_time: float | None = None
    memory_limit: int | str | None = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows X and their targets y. A weight of k counts as k copies of a row."""
        began = time.monotonic()
        with drafting(self) as draft:
            check_parameters(draft)
            limits = Limits(name=type(self).__name__, **Limits.among(vars(self)))
            penalty = float(self.alpha), bool(self.fit_intercept)
            draft._keep(*fit_adaptive_ridge(limits, *penalty, draft, X, y, sample_weight, began))
            keep_background(draft, X, sample_weight)
        return self

    def _keep(self, solution: Solution, weight: float) -> None:
        self.coef_, self.intercept_ = solution.coef, solution.intercept
        size = float(np.abs(self.coef_).mean())
        self.relevance_ = np.abs(self.coef_) / (size or 1.0)
        self.lasso_alpha_ = float(self.alpha * size / weight)
        self.gap_, self.n_iter_ = np.array([solution.gap]), np.array([solution.n_iter])

    def predict(self, X: Any) -> Floats:
        """The fitted function at the rows X."""
        return self.__model__().scores(X)[:, 0]

    score = r_squared

    def __model__(self) -> Model:
        check_is_fitted(self)
        encoder = Encoder.of(self, partial(check_rows, self, kernel=FEATURES, fitting=False))
        scorer = Linear(self.coef_, self.intercept_)
        return Model(encoder, scorer, Regression(1, 1), self, facts=self._facts)

    def _facts(self) -> Facts:
        return Facts(relevance=self.relevance_, gap=self.gap_[0], n_iter=self.n_iter_[0])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
