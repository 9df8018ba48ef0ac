"""What the five classes share: scikit-learn's parameters in, and its fitted attributes out."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils import Tags

from boxkernel.estimators.base import Machine
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.parameters import RULES, Rule, among, check_parameters, either
from boxkernel.estimators.svm import linear_weights
from boxkernel.fitting.exact import ExactProblem
from boxkernel.fitting.fit import Fit
from boxkernel.fitting.inputs import check_rows
from boxkernel.fitting.problem import Problem
from boxkernel.fitting.settings import Settings
from boxkernel.kernels import ALIASES, Kernel
from boxkernel.kernels.scales import variances
from boxkernel.model.coding import Coding
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.warning import warn
from boxkernel.solvers.solution import Status

_MOST_STEPS = 20_000_000  # what max_iter=-1 stands for, so that every fit ends
_FLAG = RULES["probability"].test
SKLEARN_RULES = RULES | {
    "kernel": Rule(
        either(among("linear", "poly", "rbf", "sigmoid", "precomputed"), (callable, "a callable")),
        '"linear", "poly", "rbf", "sigmoid", "precomputed" or callable',
        "A callable takes two batches of rows and returns their matrix.",
    ),
    "gamma": Rule(
        either(
            among("scale", "auto"),
            (lambda value: isinstance(value, Real) and 0 <= float(value) < math.inf, "at least 0"),
        ),
        '"scale", "auto" or float',
        'The kernel\'s coefficient. "scale" is ``1 / (n_features * X.var())``, and "auto" is '
        "``1 / n_features``.",
    ),
    "tol": RULES["tol"]._replace(meaning="The largest violation of the optimality conditions."),
    "shrinking": Rule(_FLAG, "bool", "Accepted either way, as it changes no optimum."),
    "cache_size": Rule(
        RULES["tol"].test, "float", "The most MB of kernel values that a fit keeps."
    ),
    "max_iter": Rule(
        (lambda value: isinstance(value, Integral) and int(value) >= -1, "a whole number from -1"),
        "int",
        f"The most SMO steps for each machine; -1 is {_MOST_STEPS:,}. Reaching it warns.",
    ),
    "probability": RULES["probability"]._replace(test=either(_FLAG, among("deprecated"))),
    "decision_function_shape": Rule(
        among("ovr", "ovo"), '"ovr" or "ovo"', "A score for each class, or for each pair."
    ),
    "break_ties": Rule(
        _FLAG, "bool", "Whether the scores settle a tied vote. Otherwise the first class wins."
    ),
}


@estimator
class Adapter(Machine):
    """A Machine that speaks as `sklearn.svm` does."""

    kernel: str | Callable[..., Any] = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool | int = False
    max_iter: int = -1

    _coding: ClassVar[type[Coding]]
    _rules = SKLEARN_RULES

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows X and their targets y. A row's weight multiplies its C."""
        return self._fit(X, y, sample_weight)

    @property
    def coef_(self) -> Rows:
        """Under the linear kernel, each machine's weight on each feature."""
        weights = self._as_given(linear_weights(self) * self._sign)
        (weights.data if sparse.issparse(weights) else weights).flags.writeable = False
        return weights

    @property
    def _gamma(self) -> float:
        """The value that `gamma` came to. Programs read this, for want of a public name."""
        return self.kernel_.gamma

    @property
    def _sign(self) -> float:
        """The factor that turns this library's scores into LIBSVM's."""
        return 1.0

    @property
    def _cache_bytes(self) -> float:
        return self.cache_size * 2**20

    def _settings(self) -> Settings:
        check_parameters(self)
        name = (
            ALIASES.get(self.kernel, self.kernel) if isinstance(self.kernel, str) else self.kernel
        )
        kernel = Kernel(name, None, int(self.degree), float(self.coef0))
        if kernel.formula.has_width and not isinstance(self.gamma, str):
            kernel = _with_gamma(kernel, self.gamma)
        steps = _MOST_STEPS if self.max_iter == -1 else self.max_iter
        return Settings(
            name=type(self).__name__,
            formulation=self._formulation(),
            coding=self._coding,
            kernel=kernel,
            tol=self.tol,
            max_iter=steps,
            verbose=self.verbose,
            # Programs filter this warning by scikit-learn's words.
            preface=f"Solver terminated early (max_iter={steps}).  Consider pre-processing your "
            "data with StandardScaler or MinMaxScaler. ",
        )

    def _prepare(self, settings: Settings, X: Any, y: Any, weights: Any, **more: Any) -> Problem:
        if self.kernel == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported. Call X.toarray().")
        if settings.kernel.formula.has_width and isinstance(self.gamma, str):
            rows = check_rows(self, X, settings.kernel, fitting=True)
            gamma = scale_gamma(rows) if self.gamma == "scale" else 1 / rows.shape[1]
            settings = replace(settings, kernel=_with_gamma(settings.kernel, gamma))
        return super()._prepare(settings, X, y, without_negatives(weights), **more)

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        assert isinstance(fit.problem, ExactProblem)
        self.shape_fit_, vectors = fit.problem.data.X.shape, self.support_vectors_
        self.fit_status_ = int(any(s.status is not Status.OPTIMAL for s in fit.solutions))
        self.support_ = self.support_.astype(np.int32)
        if vectors.ndim == 2:
            self.support_vectors_ = self._as_given(vectors.astype(float, copy=False))
        self._lay_out(fit)

    def _lay_out(self, fit: Fit) -> None:
        """Put the coefficients and the counts as LIBSVM has them."""
        self.dual_coef_, self.n_iter_ = self._as_given(self.dual_coef_), int(self.n_iter_[0])
        self.n_support_ = np.array([len(self.support_)], dtype=np.int32)

    def _as_given(self, matrix: Rows) -> Rows:
        """A fitted matrix, made sparse if the training rows were, as scikit-learn does."""
        if callable(self.kernel) or not sparse.issparse(self.support_vectors_):
            return matrix
        as_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if as_array else sparse.csr_matrix)(matrix)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags


def _with_gamma(kernel: Kernel, gamma: float) -> Kernel:
    return replace(kernel, sigma=math.sqrt(0.5 / gamma) if gamma else math.inf)


def scale_gamma(X: Rows) -> float:
    """1 / (n_features * X.var()), by columns, so that it neither cancels nor copies X."""
    rows, features = X.shape
    with np.errstate(over="ignore", invalid="ignore"):
        means = np.asarray(X.sum(axis=0, dtype=float)).ravel() / rows
        variance = variances(X, np.arange(rows), np.ones(rows)).mean() + means.var()
    if not variance < 1e300:
        raise ValueError(
            "The dual coefficients or intercepts are not finite for features this large: the "
            "kernel overflows. Scale them."
        )
    return float(1 / (features * variance)) if variance > 0 else 1.0


def without_negatives(sample_weight: Any) -> Floats | None:
    """The weights with negative ones set to 0, since LIBSVM leaves such rows out."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.size and (weights <= 0).all():
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. At least one "
            "sample_weight must be above zero."
        )
    if (weights < 0).any():
        warn(f"Rows of negative sample_weight are left out, such as row {weights.argmin()}.")
    return np.maximum(weights, 0.0)
