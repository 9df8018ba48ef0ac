"""The support vector machines, against LIBSVM and against their own optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, NuSVC

from boxkernel import NuSupportVectorClassifier, SupportVectorClassifier
from tests.data import real_set
from tests.oracles import blobs, full_coef, kernel_of, signs


def gamma(model):
    return 0.5 / (model.sigma_ or 1.0) ** 2


def certificate(model, X, y):
    """LIBSVM's violation, and the relative duality gap, of a soft margin machine."""
    K, t, b = kernel_of(model, X, X), signs(model, y)[0], full_coef(model, len(y))[0]
    assert np.all((t * b >= 0) & (t * b <= model.C * (1 + 1e-12)))
    assert abs(b.sum()) < 1e-9 * model.C * len(y)
    g, corner = t - K @ b, t * model.C * (1 - 1e-12)
    violation = g[b < np.maximum(corner, 0)].max() - g[b > np.minimum(corner, 0)].min()
    slack = np.maximum(1 - t * (K @ b + model.intercept_[0]), 0)
    primal, dual = b @ K @ b / 2 + model.C * slack.sum(), t @ b - b @ K @ b / 2
    return violation, (primal - dual) / primal


@pytest.mark.parametrize("name", ["phoneme", "spambase", "a9a"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("ours", "peer", "setting"),
    [
        (SupportVectorClassifier, SVC, {"C": 1}),
        (SupportVectorClassifier, SVC, {"C": 10}),
        (NuSupportVectorClassifier, NuSVC, {"nu": 0.4}),
    ],
)
@pytest.mark.slow
def test_scores_match_libsvm_on_real_sets(name, container, ours, peer, setting):
    X, y = real_set(name, 1200)
    X = container(X - np.median(X, axis=0))  # a9a and spambase are mostly zeros again
    model = ours(tol=1e-8, **setting).fit(X[:900], y[:900])
    oracle = peer(tol=1e-8, gamma=gamma(model), **setting).fit(X[:900], y[:900])
    assert_allclose(model.decision_function(X), oracle.decision_function(X), atol=1e-4)


@pytest.mark.parametrize(("name", "rows"), [("satimage", 4435), ("letter", 16_000)])
@pytest.mark.slow
def test_many_classes_are_predicted_as_by_svc(name, rows):
    X, y = real_set(name)
    ours = SupportVectorClassifier().fit(X[:rows], y[:rows]).score(X[rows:], y[rows:])
    assert ours == pytest.approx(SVC().fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]), abs=0.002)


@pytest.mark.parametrize("kernel", ["gaussian", "linear", "polynomial"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.slow
def test_kernels_weights_and_votes_are_those_of_svc(kernel, classes):
    X, y = blobs(200, classes)
    weights, shared = 1.0 + np.arange(200) % 3, {"coef0": 1.0, "class_weight": {0: 2}, "tol": 1e-8}
    model = SupportVectorClassifier(kernel=kernel, **shared).fit(X, y, weights)
    name = {"gaussian": "rbf", "polynomial": "poly"}.get(kernel, kernel)
    oracle = SVC(kernel=name, gamma=gamma(model), **shared).fit(X, y, weights)
    assert_allclose(model.decision_function(X), oracle.decision_function(X), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": 1000.0},
        {"C": 100.0, "sigma": 0.2},
        {"C": 100.0, "kernel": "linear"},
        {"C": 30.0, "memory_limit": "2MB"},
        {"tol": 1e-8},
    ],
)
@pytest.mark.slow
def test_tol_bounds_the_violation_and_the_gap_is_the_true_one(settings):
    X, y = blobs(1500, apart=0.8)
    model = SupportVectorClassifier(**settings).fit(X, y)
    violation, gap = certificate(model, X, y)
    assert violation <= model.tol * 1.001
    assert model.gap_[0] == pytest.approx(gap, abs=1e-9)


def test_a_hard_margin_is_the_widest_strip():
    X = np.array([[0.0, 0], [0, 1], [-5, 3], [3, 0.5], [9, -2]])
    model = SupportVectorClassifier(kernel="linear", C=np.inf, tol=1e-9).fit(X, list("aaabb"))
    assert_array_equal(model.support_, [0, 1, 3])
    assert_allclose(model.margin_width_, 3)
    assert_allclose(model.intercept_, -1)
    assert_allclose(model.decision_function(X), X[:, 0] / 1.5 - 1, atol=1e-8)


def test_a_hard_margin_makes_no_training_error():
    X, y = blobs(400)
    model = SupportVectorClassifier(C=np.inf, sigma=0.5, tol=1e-7).fit(X, y)
    margins = signs(model, y)[0] * model.decision_function(X)
    assert margins.min() > 1 - 1e-6
    assert_allclose(margins[model.support_], 1, atol=1e-6)
    assert model.gap_[0] < 1e-5


@pytest.mark.parametrize(
    ("kernel", "X", "y"),
    [
        ("linear", [[0], [1], [2]], list("aba")),
        ("linear", *blobs(800)),
        ("gaussian", [[0], [1], [1]], list("aab")),
        ("gaussian", *blobs(800, features=1)),
    ],
)
def test_inseparable_classes_are_refused_under_a_hard_margin(kernel, X, y):
    with pytest.raises(ValueError, match="not separable"):
        SupportVectorClassifier(kernel=kernel, C=np.inf).fit(X, y)


@pytest.mark.parametrize("nu", [0.2, 0.6, 1.0])
def test_nu_lies_between_the_shares_of_margin_errors_and_support_vectors(nu):
    X, y = blobs(600, features=6)
    model = NuSupportVectorClassifier(nu=nu, tol=1e-8).fit(X, y)
    errors = np.mean(signs(model, y)[0] * model.decision_function(X) < 1 - 1e-6)
    assert errors <= nu <= len(model.support_) / len(y)


def test_a_nu_that_leaves_no_margin_warns():
    with pytest.warns(UserWarning, match="aise nu"):
        NuSupportVectorClassifier(nu=0.1).fit(*blobs(600))


def test_a_narrow_nu_margin_is_resolved_at_the_default_tol():
    assert NuSupportVectorClassifier(nu=0.35).fit(*blobs(600)).gap_[0] < 0.05


def test_an_infeasible_nu_is_refused_before_any_kernel_value():
    def kernel(A, B):
        pytest.fail("the kernel was computed")

    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.2\."):
        NuSupportVectorClassifier(nu=0.5, kernel=kernel).fit(blobs(10)[0], [0] * 9 + [1])


def test_reaching_max_iter_warns_with_the_true_gap():
    X, y = blobs(500)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SupportVectorClassifier(max_iter=20).fit(X, y)
    assert model.n_iter_[0] == 20
    assert model.gap_[0] == pytest.approx(certificate(model, X, y)[1])


def test_a_warm_start_reaches_the_same_model_in_fewer_steps():
    X, y = blobs(900, classes=3)
    warm = SupportVectorClassifier(warm_start=True, tol=1e-2).fit(X, y).set_params(C=1.02).fit(X, y)
    cold = SupportVectorClassifier(C=1.02, tol=1e-2).fit(X, y)
    assert warm.n_iter_.sum() < cold.n_iter_.sum() / 2
    assert np.mean(warm.predict(X) == cold.predict(X)) > 0.99


@pytest.mark.parametrize("size", [1e-12, 1e7])
def test_the_scale_of_the_weights_does_not_change_a_nu_machine(size):
    X, y = blobs(200, features=6)
    plain, scaled = (NuSupportVectorClassifier().fit(X, y, np.full(200, w)) for w in (1, size))
    assert_allclose(scaled.decision_function(X), plain.decision_function(X), atol=2e-3)
