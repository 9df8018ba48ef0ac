"""The table of estimators. A new one joins it, and the tests that run over it, by being public."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, is_classifier

import boxkernel
from boxkernel import AdaptiveRidgeRegressor
from boxkernel.estimators.base import KernelMachine
from tests.oracles import blobs

_CLASSES = [getattr(boxkernel, name) for name in boxkernel.__all__ if name[0].isupper()]
#: Every public estimator, and those of them that take the shared parameters and certify a fit.
ESTIMATORS = [kind for kind in _CLASSES if issubclass(kind, BaseEstimator)]
MACHINES = [kind for kind in ESTIMATORS if issubclass(kind, KernelMachine | AdaptiveRidgeRegressor)]


def each_machine(*parameters, classifiers=False):
    """Run a test for each estimator that has these parameters."""
    suited = [
        machine
        for machine in MACHINES
        if set(parameters) <= set(machine().get_params())
        and (is_classifier(machine()) or not classifiers)
    ]
    return pytest.mark.parametrize("machine", suited, ids=lambda machine: machine.__name__)


def problem(machine, rows=60, classes=3, **shape):
    """Rows, and targets of the kind that the estimator takes."""
    X, y = blobs(rows, classes, **shape)
    return X, y if is_classifier(machine()) else y + np.sin(X[:, 0])


def scores(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)
