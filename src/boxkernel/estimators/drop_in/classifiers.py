"""SVC and NuSVC."""

from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import sklearn.svm
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from boxkernel.estimators.classifier import accuracy, class_attributes, classes_from
from boxkernel.estimators.contract import ClassifierMixin
from boxkernel.estimators.declaration import estimator, on_demand
from boxkernel.estimators.drop_in.adapter import Adapter
from boxkernel.estimators.drop_in.layout import packed, unpacked
from boxkernel.fitting.exact import ExactProblem
from boxkernel.fitting.fit import Fit
from boxkernel.fitting.margins import NuMargin, SoftMargin
from boxkernel.fitting.problem import Problem
from boxkernel.fitting.settings import Settings
from boxkernel.fitting.targets import balancing, label_codes
from boxkernel.kernels.products import dense
from boxkernel.model.coding import Classes, FirstAmongEquals, OneAgainstOne
from boxkernel.runtime.arrays import Floats, Rows

# scikit-learn's default is False, or "deprecated" in the releases before it drops the parameter.
_UNSET = getattr(signature(sklearn.svm.SVC).parameters.get("probability"), "default", False)


def _asked_for(model: Any) -> bool:
    if model.probability in (False, "deprecated"):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


@estimator
class Classifier(ClassifierMixin, Adapter):
    """What the two classifiers share."""

    probability: bool | str = _UNSET
    class_weight: dict[Any, float] | str | None = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: int | np.random.RandomState | None = None

    def decision_function(self, X: Any) -> Floats:
        """For two classes one score, positive for the second. See `decision_function_shape`."""
        return self._apply(X, self._fitted_coding().decision)

    def predict(self, X: Any) -> NDArray:
        """The class with the most votes."""
        classes = self._fitted_coding()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return self._apply(X, classes.predict)

    @available_if(_asked_for)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. Without class weights, the likeliest is `predict`'s."""
        classes = self._fitted_coding()
        if not hasattr(self, "temperature_"):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._apply(X, classes.probabilities)

    @available_if(_asked_for)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    score = accuracy

    @on_demand
    def probA_(self) -> Floats:
        """For each pair, the slope of Platt's sigmoid that the temperature amounts to."""
        slope = -1 / (self._fitted_coding().temperature or 1.0)
        return np.full(len(self.intercept_) * hasattr(self, "temperature_"), slope)

    @on_demand
    def probB_(self) -> Floats:
        """For each pair, that sigmoid's offset."""
        if (offsets := self._fitted_coding().offsets) is None:
            return np.zeros(len(self.probA_))
        first, second = np.triu_indices(len(offsets), 1)
        return offsets[second] - offsets[first]

    @property
    def _coding(self) -> type[OneAgainstOne]:  # type: ignore[override]
        return OneAgainstOne if self.break_ties else FirstAmongEquals

    @property
    def _sign(self) -> float:
        """LIBSVM's scores favour a pair's first class. scikit-learn flips them for two classes."""
        return 1.0 if len(self.classes_) == 2 else -1.0

    def _fitted_coding(self) -> OneAgainstOne:
        self._check_fitted()
        coding = classes_from(self.__dict__, self._coding)
        return replace(coding, by_pairs=self.decision_function_shape == "ovo")

    def _settings(self) -> Settings:
        return replace(
            super()._settings(),
            class_weight=self.class_weight,
            probability=hasattr(self, "predict_proba"),
            random_state=self.random_state,
        )

    def _prepare(self, settings: Settings, X: Any, y: Any, weights: Any, **more: Any) -> Problem:
        if self.class_weight == "balanced" and y is not None:  # by rows, whatever their weights
            labels, codes = label_codes(self, y, np.shape(y)[0])
            factors = zip(labels.tolist(), balancing(np.bincount(codes).astype(float)), strict=True)
            settings = replace(settings, class_weight=dict(factors))
        problem = super()._prepare(settings, X, y, weights, **more)
        if isinstance(problem.coding, Classes) and problem.coding.present.sum() < 2:
            raise ValueError(
                "Invalid input - all samples with positive weights belong to the same class"
                + (", so the specified nu is infeasible." if hasattr(self, "nu") else ".")
            )
        return problem

    def _lay_out(self, fit: Fit) -> None:
        assert isinstance(fit.problem, ExactProblem)
        self.__dict__.update(class_attributes(fit))
        classes, factors = len(self.classes_), fit.problem.class_factors
        self.class_weight_ = np.ones(classes) if factors is None else factors
        codes = fit.problem.data.y[self.support_]
        order, layout = np.argsort(codes, kind="stable"), packed(fit.support.coef, codes, classes)
        self.__dict__.pop("sparse_coef_", None)
        self.dual_coef_ = self._as_given(self._sign * layout[:, order] + 0.0)
        self.intercept_ = self._sign * self.intercept_ + 0.0
        self.support_, self.n_iter_ = self.support_[order], self.n_iter_.astype(np.int32)
        if not self.kernel_.comparison.precomputed:
            self.support_vectors_ = self.support_vectors_[order]
        self.n_support_ = np.bincount(codes, minlength=classes).astype(np.int32)

    def _weights(self) -> tuple[Rows, Floats]:
        if len(self.classes_) == 2:
            return dense(self.dual_coef_), self.intercept_
        return -unpacked(dense(self.dual_coef_), self.n_support_.astype(np.intp)), -self.intercept_


@estimator
class SVC(Classifier):
    """The support vector classifier, as ``sklearn.svm.SVC``.

    Attributes
    ----------
    gap_ : array with an entry for each pair of classes
        The relative duality gap. The other attributes are scikit-learn's.
    """

    C: float = 1.0

    def _formulation(self) -> SoftMargin:
        return SoftMargin(self.C, cache=self._cache_bytes)


@estimator
class NuSVC(Classifier):
    """The support vector classifier that `nu` sets, as ``sklearn.svm.NuSVC``.

    Attributes
    ----------
    gap_ : array with an entry for each pair of classes
        The relative duality gap. The other attributes are scikit-learn's.
    """

    nu: float = 0.5

    def _formulation(self) -> NuMargin:
        return NuMargin(self.nu, cache=self._cache_bytes)
