"""The kernel LASSO as users meet it. The solvers' own tests hold the finer points."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from sklearn.metrics import root_mean_squared_error
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

from boxkernel import KernelLassoClassifier, KernelLassoRegressor, KernelSearchCV
from boxkernel.estimators.access import fit_path
from tests.data import real_set
from tests.oracles import full_coef, signs
from tests.solvers.sparse_oracles import lasso_certificate, noisy_sinc

GRID = np.linspace(-10, 10, 500)[:, None]
SINC = np.sinc(GRID[:, 0] / np.pi)


def certify(model, X, t, machine=0):
    K = rbf_kernel(X, gamma=0.5 / model.sigma_**2)
    coef = full_coef(model, len(t))[machine]
    delta = model.delta if model.loss == "huber" else np.inf
    return lasso_certificate(K, t, coef, model.intercept_[machine], model.alpha, delta=delta)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("machine", [KernelLassoClassifier, KernelLassoRegressor])
@pytest.mark.slow
def test_hubers_loss_keeps_scikit_learns_contract(machine):
    check_estimator(machine(loss="huber", delta=0.7))


@pytest.mark.filterwarnings("ignore:Objective did not converge")
@pytest.mark.parametrize("alpha", [1e-2, 1e-4])
def test_the_objective_is_at_or_below_scikit_learns_on_phoneme(alpha):
    X, y = real_set("phoneme", 600)
    model, t = KernelLassoClassifier(alpha=alpha).fit(X, y), np.where(y == y.max(), 1.0, -1.0)
    objective, gap = certify(model, X, t)
    K = rbf_kernel(X, gamma=0.5 / model.sigma_**2)
    peer = Lasso(alpha, precompute=True).fit(K, t)
    assert gap <= 1e-6
    assert objective <= lasso_certificate(K, t, peer.coef_, peer.intercept_, alpha)[0] + 1e-12


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_each_class_has_a_certified_machine(loss):
    X, y = load_iris(return_X_y=True)
    model = KernelLassoClassifier(alpha=1e-3, loss=loss, delta=0.3).fit(X, y)
    assert all(certify(model, X, np.where(y == k, 1.0, -1.0), k)[1] <= 1e-6 for k in range(3))
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_several_targets_are_fitted_apart(loss):
    X, y = noisy_sinc(100, 0)
    Y, model = np.c_[y, X[:, 0] ** 2], KernelLassoRegressor(loss=loss, tol=1e-9)
    apart = np.array([model.fit(X, target).predict(GRID) for target in Y.T]).T
    assert_allclose(model.fit(X, Y).predict(GRID), apart, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_hubers_loss_halves_the_error_under_gross_outliers(seed):
    X, y = noisy_sinc(300, seed)
    y[:30] += np.random.default_rng(seed).choice([-3.0, 3.0], 30)

    def error(**settings):
        model = KernelLassoRegressor(sigma=2.0, **settings).fit(X, y)
        return root_mean_squared_error(SINC, model.predict(GRID))

    squared = min(error(alpha=alpha) for alpha in (1e-3, 3e-3, 1e-2, 3e-2))
    assert error(loss="huber", delta=0.15, alpha=1e-3) < squared / 2


def test_hubers_fit_ignores_how_wild_an_outlier_is():
    X, y = noisy_sinc(100, 0)
    model = KernelLassoRegressor(loss="huber", delta=0.15, sigma=2.0, alpha=1e-3)
    mild, wild = (model.fit(X, np.r_[size, y[1:]]).predict(GRID) for size in (10, 1e12))
    assert_allclose(wild, mild, atol=1e-3)


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_a_warm_start_reaches_the_cold_optimum(loss):
    X, y = noisy_sinc(200, 0)
    model = KernelLassoRegressor(sigma=1.0, loss=loss, delta=0.1, warm_start=True).fit(X, y)
    assert certify(model.set_params(alpha=1e-4).fit(X, y), X, y)[1] <= 1e-6
    assert model.fit(X, y).n_iter_ == 0


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_a_streamed_kernel_gives_a_certified_fit(loss):
    X, y = noisy_sinc(1200, 0)
    model = KernelLassoRegressor(sigma=2.0, alpha=1e-3, loss=loss, delta=0.1, memory_limit="8MB")
    assert certify(model.fit(X, y), X, y)[1] <= 1e-6


@pytest.mark.parametrize(("loss", "sigma"), [("squared", 5.3), ("huber", 5.3), ("huber", 1.3)])
@pytest.mark.slow
def test_a_path_over_near_copies_of_rows_is_certified(loss, sigma):
    X, y = real_set("spambase", 1200 if sigma > 2 else 900)
    machine = KernelLassoClassifier(loss=loss, sigma=sigma, delta=0.5)
    for model in fit_path(machine, X, y, None, [1e-4, 3e-5, 1e-5]):
        assert certify(model, X, signs(model, y)[0])[1] <= 1e-6


def test_a_fit_that_stops_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        KernelLassoRegressor(loss="huber", delta=0.01, alpha=1e-5, max_iter=1).fit(
            *noisy_sinc(99, 0)
        )


@pytest.mark.filterwarnings("ignore:The best point lies on the edge")
@pytest.mark.parametrize("loss", ["squared", "huber"])
@pytest.mark.slow
def test_the_default_grid_suits_a_target_in_any_units(loss):
    X, y = noisy_sinc(120, 0)
    search = KernelSearchCV(KernelLassoRegressor(loss=loss, delta=200.0), cv=3).fit(X, 1000 * y)
    assert root_mean_squared_error(SINC, search.predict(GRID) / 1000) < 0.06
