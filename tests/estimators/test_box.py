import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from boxkernel import BoxKernelClassifier
from tests.data import real_set
from tests.oracles import (
    KERNELS,
    blobs,
    box_certificate,
    full_coef,
    kernel_of,
    plain_kernel,
    signs,
)

REAL_SETS = ["banana", "phoneme", "spambase", "satimage", "magic"]


def assert_matches_bvls(model, K, y, weights):
    root = np.sqrt(weights)
    for t, beta in zip(signs(model, y), full_coef(model, len(y)), strict=True):
        objective, gap = box_certificate(K, t, beta, model.margin, weights)
        A = root[:, None] * K * t
        bounds = (0, weights / model.margin)
        best = lsq_linear(A, root * t, bounds, method="bvls", tol=1e-14, max_iter=10_000)
        assert gap <= 1e-6
        assert objective == pytest.approx(best.cost, rel=1e-6, abs=1e-9)
        assert_allclose(K @ beta, K @ (t * best.x), atol=1e-4)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_every_kernel_matches_bvls(kernel, classes):
    X, y = blobs(90, classes)
    X[-10:] = X[:10]
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = BoxKernelClassifier(kernel=kernel, coef0=0.3).fit(X, y, weights)
    K = kernel_of(model, X, X)
    assert_matches_bvls(model, K, y, weights)
    scores = K @ full_coef(model, len(y)).T
    assert_allclose(model.decision_function(X), scores.squeeze(), atol=1e-10)


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(2, 40),
    rank=st.integers(1, 40),
    symmetric=st.booleans(),
    margin=st.sampled_from([0.05, 0.5, 1.0, 5.0]),
)
@pytest.mark.slow
def test_indefinite_singular_and_asymmetric_matrices_match_bvls(
    seed, rows, rank, symmetric, margin
):
    A, B = np.random.default_rng(seed).normal(size=(2, rows, rank))
    K, y = A @ B.T + symmetric * B @ A.T, np.arange(rows) % 2
    model = BoxKernelClassifier(kernel="precomputed", margin=margin).fit(K, y)
    assert_matches_bvls(model, K, y, np.ones(rows))


@pytest.mark.parametrize("name", REAL_SETS)
@pytest.mark.slow
def test_defaults_are_certified_on_real_sets(name):
    X, y = real_set(name, 10_000)
    model = BoxKernelClassifier().fit(X, y)
    K = np.empty((len(y), len(y)))
    for start in range(0, len(y), 200):
        K[start : start + 200] = kernel_of(model, X[start : start + 200], X)
    for t, beta, gap in zip(signs(model, y), full_coef(model, len(y)), model.gap_, strict=True):
        recomputed = box_certificate(K, t, beta, 0.5)[1]
        assert recomputed <= 1e-6
        assert gap == pytest.approx(recomputed, abs=1e-8)


@pytest.mark.slow
def test_defaults_are_on_average_as_accurate_as_those_of_svc():
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    ours, peer = (
        np.mean([cross_val_score(model, *real_set(name, 1000), cv=folds) for name in REAL_SETS])
        for model in (BoxKernelClassifier(), SVC())
    )
    assert ours >= peer


@pytest.mark.parametrize("width", [0.1, 0.4, 5.0])
@pytest.mark.parametrize("margin", [0.05, 1.0])
def test_narrow_and_wide_kernels_are_certified_over_many_rounds(width, margin):
    X, y = blobs(1000)
    model = BoxKernelClassifier(sigma=width, margin=margin).fit(X, y)
    K, beta = kernel_of(model, X, X), full_coef(model, len(y))[0]
    assert box_certificate(K, signs(model, y)[0], beta, margin)[1] <= 1e-6


def test_the_default_width_is_half_the_weighted_total_variance():
    X, y = blobs()
    weights = 1 + np.arange(len(y)) % 3
    model = BoxKernelClassifier().fit(X, y, weights)
    assert model.sigma_**2 == pytest.approx(np.repeat(X, weights, axis=0).var(axis=0).sum() / 2)


def test_a_callable_and_its_matrix_give_the_built_in_model():
    X, y = blobs(classes=3)
    expected = BoxKernelClassifier(sigma=1.0).fit(X, y).decision_function(X)

    def cauchy(A, B):
        return plain_kernel("cauchy", A, B)

    for kernel, rows in [(cauchy, X), ("precomputed", cauchy(X, X))]:
        model = BoxKernelClassifier(kernel=kernel).fit(rows, y)
        assert_allclose(model.decision_function(rows), expected, atol=1e-6)


@pytest.mark.slow
def test_a_warm_start_reaches_the_same_model_in_fewer_rounds():
    X, y = blobs(2000, apart=0.7)
    warm = BoxKernelClassifier(warm_start=True).fit(X, y).set_params(margin=0.45).fit(X, y)
    cold = BoxKernelClassifier(margin=0.45).fit(X, y)
    assert warm.n_iter_[0] < 0.6 * cold.n_iter_[0]
    assert_allclose(warm.decision_function(X), cold.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-6}])
def test_a_fit_that_stops_short_warns_with_the_true_gap(limit):
    X, y = blobs(1000)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))) as caught:
        model = BoxKernelClassifier(**limit).fit(X, y)
    K, beta = kernel_of(model, X, X), full_coef(model, len(y))[0]
    gap = box_certificate(K, signs(model, y)[0], beta, 0.5)[1]
    assert gap > 1e-3
    assert model.gap_[0] == pytest.approx(gap)
    assert f"{gap:.3g}" in str(caught[0].message)
    assert caught[0].filename == __file__


def test_progress_shows_the_gap_on_standard_error_and_only_when_asked(capsys):
    BoxKernelClassifier().fit(*blobs())
    assert capsys.readouterr() == ("", "")
    BoxKernelClassifier(verbose=1).fit(*blobs())
    output, progress = capsys.readouterr()
    assert output == ""
    assert "gap" in progress


def test_it_is_tuned_in_a_pipeline_and_pickled():
    X, y = blobs(90, classes=3)
    pipeline = make_pipeline(StandardScaler(), BoxKernelClassifier())
    search = GridSearchCV(pipeline, {"boxkernelclassifier__sigma": [1e-3, 2.0]}).fit(X, y)
    assert search.best_params_ == {"boxkernelclassifier__sigma": 2.0}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_tiny_weights_do_not_certify_a_poor_model():
    X, y = blobs(600)
    tiny = BoxKernelClassifier(margin=0.5e-12).fit(X, y, np.full(600, 1e-12))
    expected = BoxKernelClassifier().fit(X, y).decision_function(X)
    assert_allclose(tiny.decision_function(X), expected, atol=1e-3)
