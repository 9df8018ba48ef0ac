"""Adaptive ridge against the LASSO, and against the ridge problem that defines it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, Ridge

from boxkernel import AdaptiveRidgeRegressor, KernelSearchCV


def problem(rows=100, inputs=8):
    """Correlated inputs, mostly zeros, of which the first three matter."""
    random = np.random.default_rng(0)
    X = np.maximum(random.normal(size=(rows, inputs)) + 0.5 * random.normal(size=(rows, 1)), 0)
    return X, 5 + X[:, :3] @ [3, -2, 1] + 0.5 * random.normal(size=rows)


@pytest.mark.parametrize("shape", [(100, 8), (384, 8), (40, 600), (900, 260)])
@pytest.mark.parametrize("alpha", [3.0, 300.0])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.slow
def test_it_is_the_lasso_at_the_alpha_that_it_reports(shape, alpha, intercept, form):
    X, y = problem(*shape)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    model = AdaptiveRidgeRegressor(alpha=alpha, fit_intercept=intercept, tol=1e-9)
    model.fit(form(X), y, weights)
    peer = Lasso(model.lasso_alpha_, fit_intercept=intercept, tol=1e-12, max_iter=10**6)
    assert_allclose(model.coef_, peer.fit(X, y, weights).coef_, atol=1e-5)
    assert_allclose(model.predict(form(X)), peer.predict(X), atol=1e-5)


def test_it_is_the_fixed_point_of_grandvalets_reweighted_ridge():
    X, y = problem()
    relevance = np.ones(8)
    for _ in range(300):
        root = np.sqrt(relevance)
        coef = root * Ridge(alpha=20.0).fit(X * root, y).coef_
        relevance = np.abs(coef) / np.abs(coef).mean()
    model = AdaptiveRidgeRegressor(alpha=20.0).fit(X, y)
    assert_allclose(model.coef_, coef, atol=1e-6)
    assert_allclose(model.relevance_, relevance, atol=1e-6)
    assert_array_equal(np.flatnonzero(model.relevance_), [0, 1, 2])


def test_one_input_gives_plain_ridge():
    X, y = problem()
    ours, peer = AdaptiveRidgeRegressor(alpha=30.0), Ridge(alpha=30.0)
    assert_allclose(ours.fit(X[:, :1], y).coef_, peer.fit(X[:, :1], y).coef_)


def test_shifted_inputs_change_only_the_intercept():
    X, y = problem()
    near, far = AdaptiveRidgeRegressor().fit(X, y), AdaptiveRidgeRegressor().fit(X + 1e8, y)
    assert_allclose(far.coef_, near.coef_, atol=1e-6)


def test_copies_of_an_input_share_its_relevance_and_constants_have_none():
    X, y = problem()
    model = AdaptiveRidgeRegressor(alpha=10.0).fit(np.c_[X, X[:, 0], np.full(100, 0.1)], y)
    plain = AdaptiveRidgeRegressor(alpha=8.0).fit(X, y)  # the same alpha for each input
    assert model.coef_[0] + model.coef_[8] == pytest.approx(plain.coef_[0])
    assert model.relevance_[9] == 0


@pytest.mark.parametrize("constant", ["inputs", "target"])
def test_nothing_is_relevant_where_nothing_varies(constant):
    X, y = problem()
    X, y = (np.full_like(X, 0.1), y) if constant == "inputs" else (X, np.full(100, 0.1))
    model = AdaptiveRidgeRegressor().fit(X, y, np.linspace(1, 2, 100))
    assert_array_equal(model.relevance_, 0)
    assert model.intercept_ == pytest.approx(np.average(y, weights=np.linspace(1, 2, 100)))


def test_a_wide_sparse_matrix_stays_sparse():
    X = sparse.random_array((500, 50_000), density=1e-3, format="csr", rng=0)
    X = sparse.hstack([np.linspace(-1, 1, 500)[:, None], X], format="csr")
    model = AdaptiveRidgeRegressor(alpha=1e4, memory_limit="40MB").fit(X, X[:, [0]].toarray()[:, 0])
    assert_array_equal(np.flatnonzero(model.relevance_), [0])


def test_a_fit_that_stops_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        AdaptiveRidgeRegressor(max_iter=1).fit(*problem(900, 500))


@pytest.mark.parametrize(
    ("settings", "scale", "message"),
    [
        ({"alpha": 0}, 1, "alpha must be"),
        ({"max_time": "soon"}, 1, "max_time must be"),
        ({"memory_limit": "10kB"}, 1, "needs .* of memory"),
        ({}, 1e200, "too large to be squared"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_model_as_it_was(settings, scale, message):
    X, y = problem()
    model = AdaptiveRidgeRegressor().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(scale * X[:, :5], y)
    assert_array_equal(model.predict(X), before)


def test_the_default_grid_finds_three_inputs_among_200():
    X, y = problem(1060, 200)
    search = KernelSearchCV(AdaptiveRidgeRegressor(), cv=3).fit(X[:60], y[:60])
    relevance = search.best_estimator_.relevance_
    assert set(np.argsort(-relevance)[:3]) == {0, 1, 2}
    assert search.score(X[60:], y[60:]) > 0.85  # the noise allows 0.95
