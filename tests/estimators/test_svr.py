import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from boxkernel import KernelSearchCV, SupportVectorRegressor
from tests.data import real_set
from tests.machines import problem
from tests.oracles import full_coef, plain_kernel


def difference_from_svr(X, y, weights=None, **params):
    ours = SupportVectorRegressor(tol=1e-8, **params).fit(X, y, weights)
    gamma = 0.5 / ours.sigma_**2 if ours.sigma_ else "scale"
    peer = SVR(tol=1e-8, gamma=gamma, **params).fit(X, y, weights)
    return np.abs(ours.predict(X) - peer.predict(X)).max()


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(("C", "epsilon"), [(1, 0.1), (10, 0.0), (0.1, 0.5), (1, 50)])
def test_it_matches_svr(kernel, C, epsilon):
    X, y = problem(SupportVectorRegressor, 200)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    assert difference_from_svr(X, y, weights, kernel=kernel, C=C, epsilon=epsilon) < 1e-4


@pytest.mark.parametrize("name", ["concrete", "california_housing"])
def test_it_matches_svr_on_real_tables(name):
    X, y = real_set(name, 2000)
    assert difference_from_svr(X, y / y.std()) < 1e-4


def test_the_gap_is_that_of_the_model():
    X, y = problem(SupportVectorRegressor, 500)
    model = SupportVectorRegressor(C=5).fit(X, y)
    b, K = full_coef(model, len(y))[0], plain_kernel("gaussian", X, X, model.sigma_)
    primal = b @ K @ b / 2 + 5 * np.maximum(np.abs(y - model.predict(X)) - 0.1, 0).sum()
    dual = y @ b - b @ K @ b / 2 - 0.1 * np.abs(b).sum()
    assert abs(b.sum()) < 1e-9
    assert np.abs(b).max() <= 5
    assert model.gap_[0] == pytest.approx((primal - dual) / primal, rel=1e-4)


def test_a_search_walks_along_c_as_grid_search_would():
    X, y = problem(SupportVectorRegressor, 120)
    machine, grid = SupportVectorRegressor(tol=1e-8), {"C": [0.1, 1, 10], "epsilon": [0.05, 0.5]}
    ours, peer = (kind(machine, grid, cv=3).fit(X, y) for kind in (KernelSearchCV, GridSearchCV))
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, peer)), atol=1e-6)


@pytest.mark.filterwarnings("ignore:The best point")
@pytest.mark.slow
def test_the_default_grid_follows_the_units_of_the_target():
    X, y = problem(SupportVectorRegressor, 120)
    assert KernelSearchCV(SupportVectorRegressor(), cv=3).fit(X, 1e5 * y).best_score_ > 0.5
