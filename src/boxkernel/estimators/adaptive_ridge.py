"""Adaptive ridge regression: the one machine that is linear in the inputs, and has no kernel."""

import copy
import math
import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boxkernel.estimators.base import warn_if_short
from boxkernel.estimators.parameters import check_parameters
from boxkernel.fitting.inputs import check_rows, check_targets, check_weights
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.kernels import Kernel
from boxkernel.runtime import memory
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.progress import gap_display
from boxkernel.solvers.least_squares import working_set
from boxkernel.solvers.least_squares.adaptive_ridge import solve_adaptive_ridge
from boxkernel.solvers.solution import Stop

_FEATURES = Kernel("linear")  # tells check_rows that X holds plain features


@dataclass(kw_only=True, repr=False, eq=False)
class AdaptiveRidgeRegressor(RegressorMixin, BaseEstimator):
    """Grandvalet's adaptive ridge: linear regression that learns a penalty for each input.

    It minimises the sum of squared errors plus ``sum(penalties * coef**2)`` over the coefficients
    and the penalties, whose harmonic mean is held at `alpha`. Inputs that do not help get an
    infinite penalty, and drop out. Penalties depend on units, so scale the inputs first.

    Parameters
    ----------
    alpha : float, default=1.0
        The harmonic mean of the penalties, above 0, on the scale of scikit-learn's ``Ridge``.
    fit_intercept : bool, default=True
        Whether to add an intercept, which is not penalised.
    tol : float, default=1e-6
        The relative duality gap to reach. A fit that stops short of it warns.
    max_iter, max_time, memory_limit, verbose
        As for the kernel machines: see docs/parameters.md.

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
        # The work is done on a draft, so that an error or Ctrl-C leaves this model as it was.
        draft = copy.copy(self)
        with own_cores():
            draft._fit(X, y, sample_weight)
        self.__dict__ = draft.__dict__
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        check_parameters(self)
        deadline = time.monotonic() + (self.max_time or math.inf)
        X = check_rows(self, X, _FEATURES, fitting=True)
        y = check_targets(self, y, X.shape[0], numeric=True, several=False)
        if not max(abs(y).max(), float(X.max()), -float(X.min())) < 1e150:
            raise ValueError("X or y is too large to be squared. Scale them.")
        data = TrainingSet.of(X, y, check_weights(sample_weight, len(y)), None, merge=True)
        spare = self._spare_memory(X)
        with gap_display(type(self).__name__, show=bool(self.verbose)) as report:
            solution = solve_adaptive_ridge(
                X[data.index].astype(float, copy=False),
                data.targets,
                data.weights,
                float(self.alpha),
                Stop(self.tol, self.max_iter, deadline, report),
                intercept=bool(self.fit_intercept),
                spare=spare,
            )
        self.coef_, self.intercept_ = solution.coef, solution.intercept
        size = float(np.abs(self.coef_).mean())
        self.relevance_ = np.abs(self.coef_) / (size or 1.0)
        self.lasso_alpha_ = float(self.alpha * size / data.weights.sum())
        self.gap_, self.n_iter_ = np.array([solution.gap]), np.array([solution.n_iter])
        warn_if_short(self, [solution])

    def _spare_memory(self, X: Any) -> int:
        """The budget less a copy of X and the solver's vectors."""
        fixed = (16 * X.nnz if sparse.issparse(X) else 8 * X.size) + 256 * sum(X.shape)
        allowed = memory.budget(self.memory_limit)
        least = fixed + working_set.least_memory(min(X.shape))
        memory.require(least, allowed, f"A fit on {X.shape[0]:,} rows of {X.shape[1]:,} inputs")
        return allowed - fixed

    def predict(self, X: Any) -> Floats:
        """The fitted function at the rows X."""
        check_is_fitted(self)
        return check_rows(self, X, _FEATURES, fitting=False) @ self.coef_ + self.intercept_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
