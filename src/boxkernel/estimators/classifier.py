"""Kernel machines for labels."""

from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if

from boxkernel.estimators.base import KernelMachine, predicted_with
from boxkernel.estimators.contract import ClassifierMixin
from boxkernel.fitting.fit import Fit
from boxkernel.fitting.folds import Folds
from boxkernel.fitting.inputs import plain_targets
from boxkernel.model.coding import Classes, OneAgainstAll, usual_event
from boxkernel.runtime.arrays import Floats

Kind = TypeVar("Kind", bound=Classes)


def _asked_for(model: Any) -> bool:
    if not model.probability:
        raise AttributeError("predict_proba needs probability=True.")
    return True


def accuracy(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """The accuracy of `predict`."""
    predicted, y, sample_weight = predicted_with(self, X, y, sample_weight)
    return accuracy_score(plain_targets(y), predicted, sample_weight=sample_weight)


class KernelClassifier(ClassifierMixin, KernelMachine):
    """`class_count_` is the weight of each class. A class of no weight is never predicted."""

    _coding: ClassVar[type[Classes]] = OneAgainstAll

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, folds: Folds | None = None) -> Self:
        """Fit to the rows X and their labels y. A weight of k counts as k copies of a row.

        ``probability=True`` calibrates on random folds, which mislead for repeated measurements or
        a time series. Give `folds` there: a splitter, or a list of (training, test) row numbers.
        """
        return self._fit(X, y, sample_weight, folds)

    def decision_function(self, X: Any) -> Floats:
        """A score for each class; for two classes one score, positive for ``classes_[1]``."""
        return self._apply(X, self._fitted_coding().decision)

    def predict(self, X: Any) -> NDArray:
        """The class with the highest score."""
        return self._apply(X, self._fitted_coding().predict)

    @available_if(_asked_for)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. Without class weights, the likeliest is `predict`'s."""
        if not hasattr(self, "temperature_"):
            raise NotFittedError("Call fit with probability=True before predict_proba.")
        return self._apply(X, self._fitted_coding().probabilities)

    @available_if(lambda model: bool(model.predict_proba))
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    score = accuracy

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        self.__dict__.update(class_attributes(fit))

    def _fitted_coding(self) -> Classes:
        self._check_fitted()
        return classes_from(self.__dict__, self._coding)


def class_attributes(fit: Fit) -> dict[str, Any]:
    """A fit's Coding, as fitted attributes."""
    coding = fit.coding
    assert isinstance(coding, Classes)
    found: dict[str, Any] = {"classes_": coding.labels, "class_count_": coding.counts}
    # Class weights would hide which class is rare.
    factors = fit.problem.class_factors
    sizes = coding.counts if factors is None else coding.counts / np.where(factors > 0, factors, 1)
    found["event_"] = usual_event(sizes) if len(sizes) == 2 else None
    if fit.settings.probability:
        found["temperature_"] = coding.temperature
    if coding.offsets is not None:
        found["class_offset_"] = coding.offsets
    return found


def classes_from(attributes: dict[str, Any], kind: type[Kind]) -> Kind:
    """The Coding that `class_attributes` came from."""
    calibration = attributes.get("temperature_"), attributes.get("class_offset_")
    event = attributes.get("event_")
    return kind(attributes["classes_"], attributes["class_count_"], *calibration, named_event=event)
