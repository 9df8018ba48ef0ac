"""scikit-learn's contract, for every estimator that is a kernel expansion.

An estimator holds parameters, and names a Formulation and a Coding. `fitting` does the work and
returns a record, from which the fitted attributes are taken. Those and the parameters are the
whole model: anything else is a cache, which is built on use and never saved.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from boxkernel.distributed import computed, is_dask
from boxkernel.estimators.contract import BaseEstimator
from boxkernel.estimators.declaration import estimator, on_demand
from boxkernel.estimators.parameters import check_parameters, kernel_of
from boxkernel.export.registration import Convertible
from boxkernel.fitting import fit as fitting
from boxkernel.fitting.background import keep_background
from boxkernel.fitting.fit import Fit, Previous
from boxkernel.fitting.fitted import Encoder, Facts, Model
from boxkernel.fitting.folds import Folds, check_folds
from boxkernel.fitting.formulation import Formulation
from boxkernel.fitting.inputs import check_rows
from boxkernel.fitting.low_rank import LowRankProblem
from boxkernel.fitting.problem import Problem
from boxkernel.fitting.settings import Settings
from boxkernel.kernels.measure import Lookup
from boxkernel.kernels.table import Pairs
from boxkernel.kernels.tiles import Tiler
from boxkernel.model.coding import Coding
from boxkernel.model.expansion import Expansion
from boxkernel.model.predictive import Uncertainty
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.cores import own_cores

Estimator = TypeVar("Estimator")
Value = TypeVar("Value")
#: The fitted attributes that only some fits of an estimator set, and that a refit must remove.
_OCCASIONAL = {
    "_cache",
    "class_offset_",
    "dual_coef_",
    "effects_",
    "feature_names_in_",
    "held_out_errors_",
    "kernel_error_",
    "loo_residuals_",
    "n_features_in_",
    "sparse_coef_",
    "spread_",
    "support_",
    "support_targets_",
    "temperature_",
}


def unfitted(model: Estimator) -> Estimator:
    """A copy without the fit. It keeps what scikit-learn has attached, such as its requests."""
    draft = object.__new__(type(model))
    vars(draft).update((n, v) for n, v in vars(model).items() if n[-1] != "_" and n != "_cache")
    return draft


@contextmanager
def drafting(model: Estimator) -> Iterator[Estimator]:
    """Yield a copy to fit. The model takes its attributes only if no error or Ctrl-C occurs.

    The model keeps any attributes that a subclass has set.
    """
    draft = unfitted(model)
    with own_cores():
        yield draft
    kept = {name: value for name, value in vars(model).items() if name not in _OCCASIONAL}
    model.__dict__ = kept | vars(draft)


def predicted_with(model: Any, X: Any, *columns: Any) -> list[Any]:
    """The predictions for X and then the columns, all in this process and in one order of rows."""
    if not (is_dask(X) and hasattr(X, "map_partitions")):
        return computed(model.predict(X), *columns)

    # Dask runs a merge or a shuffle once for several frames, but again for an array made of one.
    def predict(part: Any) -> pd.Series:
        return pd.Series([model.predict(part)] if len(part) else [], dtype=object)

    parts, *others = computed(X.map_partitions(predict, meta=(None, object)), *columns)
    return [np.concatenate(parts.tolist()), *others]


class Measured(NamedTuple):
    """What a search gives `predict` in place of X: rows whose training pairs it has measured."""

    rows: Pairs
    training: Pairs


class Machine(BaseEstimator, metaclass=Convertible):
    """A subclass supplies `_formulation`, `_settings` and `_fitted_coding`, and extends `_keep`."""

    sparse_coef_: Rows
    n_iter_: Any

    @on_demand
    def dual_coef_(self) -> Floats:
        """Machines by support vectors. Many pairs of classes keep it as `sparse_coef_` instead."""
        if "sparse_coef_" not in vars(self):
            raise AttributeError(
                f"This {type(self).__name__} has no dual_coef_ until it is fitted."
            )
        return self.sparse_coef_.toarray()

    def _formulation(self) -> Formulation:
        """The problem that the parameters describe. They need not have been checked."""
        raise NotImplementedError

    def _settings(self) -> Settings:
        """The parameters, checked and in the words of `fitting`."""
        raise NotImplementedError

    def _fitted_coding(self) -> Coding:
        """The Coding that the fitted attributes describe."""
        raise NotImplementedError

    def _uncertainty(self) -> Uncertainty | None:
        """None for a machine that gives no intervals."""
        return None

    def __model__(self) -> Model:
        self._check_fitted()
        encoder = Encoder.of(self, partial(check_rows, self, kernel=self.kernel_, fitting=False))
        parts = encoder, self._expansion(), self._fitted_coding()
        return Model(*parts, self, self._uncertainty(), facts=self._facts)

    def _facts(self) -> Facts:
        held = vars(self)
        return Facts(
            len(self.support_),
            margin_width=np.min(held["margin_width_"]) if "margin_width_" in held else None,
            sigma=held.get("sigma_"),
            gap=self.gap_.max(),
            n_iter=np.max(self.n_iter_),
            kernel_error=held.get("kernel_error_"),
            # Only the machines that offer to repair a matrix need it to be definite.
            assumes_definite=held.get("spectrum", "") is None and not self.kernel_.definite,
        )

    def _prepare(self, settings: Settings, X: Any, y: Any, weights: Any, **more: Any) -> Problem:
        """The data, checked and bound to the kernel."""
        return fitting.prepare(settings, self, X, y, weights, **more)

    def _keep(self, fit: Fit) -> None:
        """Set the fitted attributes."""
        coef, self.support_, self.support_vectors_ = fit.support
        setattr(self, "sparse_coef_" if sparse.issparse(coef) else "dual_coef_", coef)
        self._cache: dict[str, Any] = {"deferred": fit.settings.formulation.deferred(fit)}
        self.kernel_, self.n_iter_ = fit.problem.kernel, fit.each("n_iter")
        self.intercept_, self.gap_ = (fit.each(name).astype(float) for name in ("intercept", "gap"))

    def _weights(self) -> tuple[Rows, Floats]:
        """The coefficients (machines by support vectors) and the intercepts, as in the Fit."""
        is_sparse = "sparse_coef_" in vars(self)
        return self.sparse_coef_ if is_sparse else self.dual_coef_, self.intercept_

    def _fit(self, X: Any, y: Any, weights: Any, folds: Folds | None = None) -> Self:
        began, previous = time.monotonic(), vars(self).get("_cache", {}).get("previous")
        with drafting(self) as draft:
            settings, folds = draft._settings(), check_folds(folds, X, y)
            problem = draft._prepare(settings, X, y, weights)
            starts = fitting.warm_starts(settings, problem, previous)
            fit = fitting.solve(settings, problem, starts, began, folds)
            settings.formulation.review(fit.solutions)
            draft._keep(fit)
            keep_background(draft, X, weights)
            draft._cache["previous"] = Previous.of(fit)
        return self

    def _remember(self, name: str, build: Callable[[], Value]) -> Value:
        cache = self._cache
        return cache[name] if name in cache else cache.setdefault(name, build())

    def _deferred(self, name: str, needs: str) -> Any:
        """Work out a fitted attribute that the fit put off, and keep it."""
        work_out = vars(self).get("_cache", {}).get("deferred", {}).get(name)
        if work_out is None:
            raise AttributeError(f"{name} needs {needs}.")
        return self.__dict__.setdefault(name, work_out())

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _expansion(self) -> Expansion:
        centres = self.kernel_, self.support_vectors_, self.support_
        return self._remember("expansion", lambda: Expansion(*centres, *self._weights()))

    def _apply(self, X: Any, then: Callable[[Floats], NDArray]) -> Any:
        """Score the rows X, and pass the scores to `then`. A Dask collection gets a lazy result."""
        self._check_fitted()
        if is_dask(X):
            from boxkernel.distributed.chunks import lazily

            return lazily(partial(self._apply, then=then), X, then(np.empty((0, len(self.gap_)))))
        if isinstance(X, Measured):
            (coef, intercept), centres = self._weights(), X.training.points(self.support_)
            with own_cores():
                block = Tiler(self.kernel_, Lookup()).block(X.rows.points(), centres)
                return then(block @ coef.T + intercept)
        return self._expansion().apply(check_rows(self, X, self.kernel_, fitting=False), then)

    def __sklearn_is_fitted__(self) -> bool:
        return "support_" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        for name in vars(self).get("_cache", {}).get("deferred", ()):
            getattr(self, name)  # now, as the training rows are not kept
        return {name: value for name, value in super().__getstate__().items() if name != "_cache"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_cache": {}})

    def __dir__(self) -> list[str]:
        """A notebook reads all that is listed, so what would take work to give is left out."""

        def is_ready(name: str) -> bool:
            lazy = isinstance(getattr(type(self), name, None), on_demand)
            return name in vars(self) or (not lazy and hasattr(self, name))

        return list(filter(is_ready, object.__dir__(self)))


@estimator
class KernelMachine(Machine):
    """The parameters of the kernel and the limits, shared by all but the drop-in classes."""

    kernel: str | Callable[..., Any] = "gaussian"
    sigma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    metric: str | Callable[..., Any] = "euclidean"
    tol: float = 1e-6
    max_iter: int = 1000
    max_time: float | None = None
    memory_limit: int | str | None = None
    verbose: int = 0

    _coding: ClassVar[type[Coding]]

    def _settings(self) -> Settings:
        check_parameters(self)
        described = {
            "name": type(self).__name__,
            "kernel": kernel_of(self),
            "formulation": self._formulation(),
            "coding": self._coding,
            "several_targets": self.__sklearn_tags__().target_tags.multi_output,
        }
        return Settings(**Settings.among(vars(self)) | described)

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        self.sigma_ = self.kernel_.sigma
        if isinstance(fit.problem, LowRankProblem):
            self.kernel_error_ = fit.problem.error

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = "precomputed" in (self.kernel, self.metric)
        tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
