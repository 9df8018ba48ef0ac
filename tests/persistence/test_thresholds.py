"""A model inside one of scikit-learn's threshold classifiers predicts alike everywhere."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import boxkernel as bk
from boxkernel.fitting.wrappers import model_of
from tests.cli.tables import loans
from tests.export.runtime import answers

TABLE = loans(200)
X, y = TABLE[["debt", "income"]], TABLE.y


def ridge(probability=True):
    return make_pipeline(StandardScaler(), bk.KernelRidgeClassifier(probability=probability))


WRAPPED = {
    "fixed": lambda: FixedThresholdClassifier(ridge(), threshold=0.9).fit(X, y),
    "first": lambda: FixedThresholdClassifier(ridge(), threshold=0.1, pos_label="bad").fit(X, y),
    "score": lambda: FixedThresholdClassifier(ridge(False), threshold=-0.7, pos_label="bad").fit(
        X, y
    ),
    "prefit": lambda: FixedThresholdClassifier(ridge().fit(X, y), threshold=0.9),
    "frozen": lambda: FixedThresholdClassifier(
        FrozenEstimator(ridge().fit(X, y)), threshold=0.9
    ).fit(X, y),
    "tuned": lambda: TunedThresholdClassifierCV(ridge(), cv=2).fit(X, y),
    "scorer": lambda: TunedThresholdClassifierCV(
        ridge(), scoring=make_scorer(f1_score, pos_label="bad"), cv=2, store_cv_results=True
    ).fit(X, y),
}


@pytest.mark.parametrize("kind", WRAPPED)
@pytest.mark.slow
def test_the_threshold_is_saved_and_exported(kind, tmp_path):
    model = WRAPPED[kind]()
    expected = model.predict(X)
    assert np.any(expected != ridge().fit(X, y).predict(X))
    bk.save(model, tmp_path / "m")
    loaded = bk.load(tmp_path / "m")
    assert type(loaded) is type(model)
    assert_array_equal(loaded.predict(X), expected)
    fitted = model_of(loaded)
    assert_array_equal(fitted.coding.predict(fitted.scores(X)), expected)
    assert_array_equal(answers(bk.to_onnx(loaded), X)["prediction"], expected)
