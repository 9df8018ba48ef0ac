"""A fit replaces our fitted attributes, and leaves those of a subclass alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from boxkernel import (
    BoxKernelClassifier,
    KernelRidgeRegressor,
    MetricLearner,
    SupportVectorClassifier,
    TableEncoder,
)
from boxkernel.svm import SVC, SVR
from tests.machines import MACHINES, problem


@pytest.mark.parametrize("parent", [*MACHINES, SVC, SVR, MetricLearner, TableEncoder])
def test_an_attribute_that_a_subclass_sets_before_the_fit_is_kept(parent):
    class Centred(parent):
        def fit(self, X, y):
            self.mean_ = X.mean(axis=0)
            return super().fit(X - self.mean_, y)

    X, y = problem(SVC if parent in (MetricLearner, TableEncoder) else parent)
    model = Centred().fit(X, y)
    assert_array_equal(model.mean_, X.mean(axis=0))
    assert_array_equal(model.fit(2 * X, y).mean_, 2 * X.mean(axis=0))


X = np.random.default_rng(0).normal(size=(90, 3))
FEW, MANY = np.arange(90) % 3, np.arange(90) % 9
CALIBRATED = {"probability": True, "class_weight": {0: 3.0}}


@pytest.mark.parametrize(
    ("model", "y", "changes"),
    [
        (BoxKernelClassifier(rank=10, **CALIBRATED), FEW, {"rank": None, "probability": False}),
        (SVC(**CALIBRATED), FEW, {"probability": False}),
        (KernelRidgeRegressor(), X[:, 0], {}),
        (SupportVectorClassifier(), FEW, {}),
        (SupportVectorClassifier(), MANY, {}),
        (BoxKernelClassifier(), FEW, {"metric": lambda a, b: abs(len(a) - len(b))}),
    ],
)
def test_a_refit_leaves_no_attribute_of_the_fit_before(model, y, changes):
    first = clone(model).fit(pd.DataFrame(X, columns=["a", "b", "c"]), y)
    # Pickling works out the attributes that wait for their first use.
    first = pickle.loads(pickle.dumps(first)).set_params(**changes)
    rows = ["x" * k for k in range(90)] if "metric" in changes else X
    labels = MANY if y is FEW else FEW
    assert vars(first.fit(rows, labels)).keys() == vars(clone(first).fit(rows, labels)).keys()
