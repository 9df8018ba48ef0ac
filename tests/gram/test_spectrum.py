"""`spectrum=`, against a repair of the training and the test rows written out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC, NuSVC

from boxkernel import KernelRidgeRegressor, NuSupportVectorClassifier, SupportVectorClassifier

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(50, 3)), RANDOM.normal(size=(12, 3))
Y = (X[:, 0] + X[:, 1] ** 2 > 1).astype(int)
ROUTES = {
    "sigmoid": ({"kernel": "sigmoid", "coef0": -0.5}, lambda a, b: np.tanh(a @ b.T / 2 - 0.5)),
    "chebyshev": (
        {"metric": "chebyshev"},
        lambda a, b: np.exp(-(cdist(a, b, "chebyshev") ** 2) / 2),
    ),
}


def repaired(train, test, spectrum):
    values, vectors = np.linalg.eigh(train)
    assert values.min() < -0.01
    factors = np.where(values > -1e-10, 1.0, 0.0 if spectrum == "clip" else -1.0)
    repair = vectors * factors @ vectors.T
    return train @ repair, test @ repair


@pytest.mark.parametrize("spectrum", ["clip", "flip"])
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("machine", "settings", "peer"),
    [
        (KernelRidgeRegressor, {}, KernelRidge(kernel="precomputed")),
        (SupportVectorClassifier, {"tol": 1e-10}, SVC(kernel="precomputed", tol=1e-10)),
        (NuSupportVectorClassifier, {"tol": 1e-10}, NuSVC(nu=0.3, kernel="precomputed", tol=1e-10)),
    ],
)
@pytest.mark.slow
def test_test_rows_are_repaired_as_training_rows_are(
    machine, settings, peer, weighted, route, spectrum
):
    parameters, kernel = ROUTES[route]
    weights = np.arange(50) % 3 if weighted else np.ones(50, dtype=int)
    copies = X.repeat(weights, axis=0)
    train, test = repaired(kernel(copies, copies), kernel(NEW, copies), spectrum)
    method = "predict" if machine is KernelRidgeRegressor else "decision_function"
    expected = getattr(peer.fit(train, Y.repeat(weights)), method)(test)
    for given, rows, new in [
        (parameters, X, NEW),
        ({"kernel": "precomputed"}, kernel(X, X), kernel(NEW, X)),
    ]:
        model = machine(sigma=1.0, spectrum=spectrum, **settings, **given).fit(rows, Y, weights)
        assert_allclose(getattr(model, method)(new), expected, atol=1e-3)


def test_a_definite_matrix_is_left_alone_and_stays_sparse():
    K = np.exp(-cdist(X, X, "sqeuclidean") / 8)
    plain = SupportVectorClassifier(kernel="precomputed", C=10).fit(K, Y)
    clipped = SupportVectorClassifier(kernel="precomputed", C=10, spectrum="clip").fit(K, Y)
    assert len(clipped.support_) == len(plain.support_) < 50
    assert_allclose(clipped.dual_coef_, plain.dual_coef_)


def test_a_repair_that_does_not_fit_in_memory_is_refused():
    rows = RANDOM.normal(size=(600, 2))
    model = SupportVectorClassifier(kernel="sigmoid", spectrum="clip", memory_limit="4MB")
    with pytest.raises((ValueError, MemoryError), match='spectrum="clip" on 600 rows'):
        model.fit(rows, rows[:, 0] > 0)
