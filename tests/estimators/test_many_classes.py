"""One-against-one takes memory as classes times rows, and not as pairs times rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

from boxkernel import SupportVectorClassifier, load, save
from tests.oracles import blobs, peak_of


@pytest.mark.slow
def test_many_classes_fit_and_predict_in_little_memory():
    X, y = blobs(1200, 50, features=8, apart=4)
    model, dense_bytes = SupportVectorClassifier(sigma=3.0, warm_start=True), 8 * 1225 * 1200
    model.fit(X[:120], y[:120]).predict(X[:99])  # loads the compiled code
    model.fit(X, y)
    assert peak_of(lambda: model.fit(X, y).predict(X)) < dense_bytes
    assert (
        np.mean(model.predict(X) == SVC(gamma=1 / 18, break_ties=True).fit(X, y).predict(X)) > 0.99
    )


@pytest.mark.parametrize(
    "options", [{}, {"probability": True}, {"kernel": "sigmoid", "spectrum": "clip"}], ids=str
)
def test_sparse_coefficients_answer_as_dense_ones(options, tmp_path, monkeypatch):
    X, y = blobs(72, 12)
    model = SupportVectorClassifier(sigma=2.0, warm_start=True, **options).fit(X, y)
    assert ("dual_coef_" in vars(model)) == bool(model.spectrum)  # a repair uses every row
    save(model, tmp_path / "model")
    monkeypatch.setattr("boxkernel.fitting.exact._MANY_MACHINES", 10**9)
    plain = SupportVectorClassifier(sigma=2.0, **options).fit(X, y)
    for each in (model, load(tmp_path / "model")):
        assert_allclose(each.dual_coef_, plain.dual_coef_, atol=1e-12)
        assert_allclose(each.decision_function(X), plain.decision_function(X), atol=1e-9)
        assert_array_equal(each.support_, plain.support_)
    if model.probability:
        assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=1e-6)
    if not model.spectrum:
        assert model.fit(X, y).n_iter_.sum() < plain.n_iter_.sum() / 2
