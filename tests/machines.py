"""The table of estimators. A new one joins it, and the tests that run over it, by being public."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, is_classifier

import boxkernel
from boxkernel import AdaptiveRidgeRegressor
from boxkernel.auto.estimators import AutoKernelMachine
from boxkernel.estimators.base import KernelMachine
from tests.oracles import blobs

_CLASSES = [getattr(boxkernel, name) for name in boxkernel.__all__ if name[0].isupper()]
#: Every public estimator, and those of them that take the shared parameters and certify a fit.
ESTIMATORS = [kind for kind in _CLASSES if issubclass(kind, BaseEstimator)]
MACHINES = [kind for kind in ESTIMATORS if issubclass(kind, KernelMachine | AdaptiveRidgeRegressor)]
#: The automatic models that take any table. The forecaster has its own tests.
AUTOMATIC = [
    k for k in ESTIMATORS if issubclass(k, AutoKernelMachine) and not hasattr(k, "forecast")
]
#: The one check of scikit-learn's that the automatic models are excused.
RELATIVE_WEIGHTS = {
    f"check_sample_weight_equivalence_on_{form}_data": "weights are relative, and only repeated "
    "rows count as more draws"
    for form in ("dense", "sparse")
}
#: An automatic estimator is solved exactly, and again in cells as a large table would be.
_SOLVES = {"": ["few_steps"], "-cells": ["few_steps", "small_blocks"]}


def each_machine(*parameters, classifiers=False, automatic=True):
    """Run a test for each estimator that has these parameters."""
    suited = [
        machine
        for machine in MACHINES + (AUTOMATIC if automatic else [])
        if set(parameters) <= set(machine().get_params())
        and (is_classifier(machine()) or not classifiers)
    ]
    cases = [
        pytest.param(machine, id=machine.__name__ + name, marks=pytest.mark.fixtures(*fixtures))
        for machine in suited
        for name, fixtures in (_SOLVES if machine in AUTOMATIC else {"": []}).items()
    ]
    return pytest.mark.parametrize("machine", cases)


def problem(machine, rows=60, classes=3, **shape):
    """Rows, and targets of the kind that the estimator takes."""
    X, y = blobs(rows, classes, **shape)
    return X, y if is_classifier(machine()) else y + np.sin(X[:, 0])


def scores(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)
