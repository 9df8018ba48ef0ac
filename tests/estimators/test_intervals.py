import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from boxkernel import (
    KernelLassoRegressor,
    KernelRidgeRegressor,
    KernelSearchCV,
    RelevanceVectorRegressor,
    load,
    save,
)
from boxkernel.cli import main
from boxkernel.model.predictive import SymmetricErrors, ranked_errors
from tests.data import ROOT

FITS = {
    "direct": {},
    "low rank": {"rank": 60, "random_state": 0},
    "streamed": {"memory_limit": "3MB"},
    "streamed metric": {"memory_limit": "3MB", "metric": "cityblock", "kernel": "exponential"},
}
each_fit = pytest.mark.parametrize("options", FITS.values(), ids=FITS)


def noisy(rows, seed=0, width=3):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width))
    return X, 5 + np.sin(2 * X[:, 0]) + 0.3 * random.standard_t(4, rows)


def covered(bounds, y):
    return np.mean((bounds[..., 0] <= y) & (y <= bounds[..., 1]), axis=0)


def refitted_errors(model, X, y, weights):
    """By leaving out each row in turn."""
    others = [np.where(np.arange(len(y)) == i, 0, weights) for i in range(len(y))]
    return np.abs([y[i] - model.fit(X, y, w).predict(X[[i]])[0] for i, w in enumerate(others)])


def test_the_width_is_the_conformal_rank_of_the_errors_of_refits():
    X, y = noisy(39)
    model = KernelRidgeRegressor(sigma=1.0, alpha=0.1, fit_intercept=True)
    errors = np.sort(refitted_errors(model, X, y, np.ones(39)))
    model.fit(X, y)
    for coverage, rank in ((0.9, 36), (0.5, 20), (0.975, 39), (0.91, 37), (1e-12, 1)):
        expected = model.predict(X)[:, None] + np.array([-1, 1]) * errors[rank - 1]
        assert_allclose(model.predict_interval(X, coverage), expected)
    with pytest.warns(UserWarning, match="infinite, since 39 held-out rows"):
        assert_array_equal(model.predict_interval(X[:1], 0.98), [[-np.inf, np.inf]])


@pytest.mark.parametrize("intercept", [False, True])
def test_at_full_rank_the_errors_are_those_of_the_exact_fit(intercept):
    (X, y), weights = noisy(80), np.random.default_rng(1).uniform(0.2, 3, 80)
    weights[:5] = 0
    model = KernelRidgeRegressor(sigma=1.0, alpha=0.1, fit_intercept=intercept)
    expected = ranked_errors(refitted_errors(model, X, y, weights)[5:], weights[5:])
    assert_allclose(model.fit(X, y, weights).held_out_errors_, expected)
    assert_allclose(model.set_params(rank=80).fit(X, y, weights).held_out_errors_, expected, 1e-5)
    model.set_params(kernel="precomputed", sigma="scale").fit(rbf_kernel(X, gamma=0.5), y, weights)
    assert_allclose(model.held_out_errors_, expected, 1e-5)


@pytest.mark.parametrize("options", [{}, {"rank": 40}, {"metric": "cityblock", "kernel": "cauchy"}])
def test_ridges_intervals_widen_in_a_hole_and_far_away_to_the_targets_spread(options):
    random = np.random.default_rng(0)
    x = np.r_[random.uniform(0, 4, 200), random.uniform(8, 12, 200), random.uniform(4, 8, 400)]
    X, y = x[:, None], 50 + np.sin(x) + random.normal(0, 0.1, 800)
    model = KernelRidgeRegressor(sigma=1.0, alpha=0.1, fit_intercept=True, **options)
    model.fit(X[:400], y[:400])
    inside, hole, far = np.diff(model.predict_interval([[2.0], [6.0], [1e3]]))[:, 0]
    assert 3 * inside < hole < far == pytest.approx(2 * 1.645 * y[:400].std(), rel=0.2)
    assert covered(model.predict_interval(X[400:]), y[400:]) > 0.8


def test_a_linear_ridges_intervals_widen_with_the_distance():
    X, y = noisy(40)
    model = KernelRidgeRegressor(kernel="linear", fit_intercept=True).fit(X, y)
    assert (
        np.diff(np.diff(model.predict_interval(np.outer([0, 5, 50], [1, 1, 1])))[:, 0]) > 0
    ).all()


@pytest.mark.parametrize("machine", [KernelRidgeRegressor, RelevanceVectorRegressor])
def test_quantiles_are_those_of_the_intervals(machine):
    X, y = noisy(150)
    for targets in (y, np.column_stack([y, 3 * y])):
        model = machine().fit(X, targets)
        quantiles = model.predict_quantiles(X, [0.1, 0.5, 0.9])
        assert_allclose(quantiles[..., [0, 2]], model.predict_interval(X, 0.8))
        assert_allclose(quantiles[..., 1], model.predict(X))
    search = KernelSearchCV(machine(), {"sigma": [1.5]}, cv=2).fit(X, y)
    assert_array_equal(
        search.predict_quantiles(X, 0.3), search.best_estimator_.predict_quantiles(X, 0.3)
    )


def test_weighted_errors_follow_the_weighted_quantiles():
    random = np.random.default_rng(0)
    errors, weights = random.exponential(size=(4000, 2)), random.integers(1, 9, 4000)
    ranked = ranked_errors(errors, weights * 1e-3)
    assert_allclose(
        SymmetricErrors(ranked).quantile(np.array([0.9]))[..., 0],
        np.quantile(errors.repeat(weights, 0), 0.8, 0),
        5e-3,
    )
    assert_array_equal(ranked_errors(-errors, np.full(4000, 0.1)), np.sort(errors, axis=0))


@each_fit
@pytest.mark.slow
def test_intervals_cover_new_rows_for_each_target_and_survive_saving(options, tmp_path):
    (X, y), (new, truth) = noisy(1500), noisy(4000, seed=1)
    model = KernelRidgeRegressor(alpha=0.1, fit_intercept=True, **options)
    model.fit(X, np.column_stack([y, -10 * y]))
    assert "held_out_errors_" not in vars(model)
    X[:] = 0  # the caller's to change
    save(model, tmp_path / "m")
    bounds = load(tmp_path / "m").predict_interval(new)
    assert hasattr(model, "loo_residuals_") == (not options)
    assert bounds.shape == (4000, 2, 2)
    assert_allclose(covered(bounds, np.column_stack([truth, -10 * truth])), 0.9, atol=0.035)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval(new), bounds)


@each_fit
@pytest.mark.slow
def test_rows_of_little_weight_hardly_widen_the_intervals(options):
    (X, y), (new, truth) = noisy(1500), noisy(3000, seed=1)
    y[::3] += 20 * np.random.default_rng(2).normal(size=500)
    weights = np.where(np.arange(1500) % 3, 1.0, 1e-4)
    model = KernelRidgeRegressor(alpha=0.1, fit_intercept=True, **options).fit(X, y, weights)
    assert covered(model.predict_interval(new), truth) == pytest.approx(0.9, abs=0.04)


@pytest.mark.slow
def test_a_streamed_fit_is_not_too_wide_where_neighbours_say_little():
    random = np.random.default_rng(0)
    X = random.normal(size=(4500, 250))
    y = X.sum(axis=1) + random.normal(size=4500)
    model = KernelRidgeRegressor(kernel="linear", memory_limit="14MB").fit(X[:1500], y[:1500])
    assert not hasattr(model, "loo_residuals_")
    assert covered(model.predict_interval(X[1500:]), y[1500:]) == pytest.approx(0.9, abs=0.04)


def test_the_relevance_vector_machine_gives_quantiles_of_its_posterior():
    X, y = noisy(150)
    for targets in (y, np.column_stack([y, 3 * y])):
        model = RelevanceVectorRegressor().fit(X, targets)
        expected = norm.interval(0.8, *model.predict(X, return_std=True))
        assert_allclose(model.predict_interval(X, 0.8), np.stack(expected, axis=-1))


@pytest.mark.parametrize("machine", [KernelRidgeRegressor, RelevanceVectorRegressor])
def test_a_search_gives_the_intervals_of_its_best_machine(machine):
    X, y = noisy(60)
    pipeline = make_pipeline(StandardScaler(), machine())
    search = KernelSearchCV(pipeline, {f"{pipeline.steps[1][0]}__sigma": [1.5, 2.0]}, cv=2)
    best = search.fit(7 * X, y).best_estimator_
    expected = best[1].predict_interval(best[0].transform(7 * X), 0.7)
    assert_array_equal(search.predict_interval(7 * X, coverage=0.7), expected)
    assert not hasattr(KernelSearchCV(KernelLassoRegressor()), "predict_interval")
    with pytest.raises(NotFittedError):
        machine().predict_interval(X)
    for coverage in (0, 1, 90, float("nan"), "0.9"):
        with pytest.raises(ValueError, match="coverage must be between 0 and 1"):
            search.predict_interval(X, coverage)


def test_a_file_of_the_first_release_uses_its_residuals_or_says_that_it_has_none():
    model = load(ROOT / "tests/persistence/stored/0.1.0/KernelRidgeRegressor.model")
    X = model.support_vectors_
    widths = np.diff(model.predict_interval(X, 0.5))[0] / 2
    errors = np.sort(np.abs(model.loo_residuals_), axis=0)
    assert_allclose(widths.ravel(), errors[len(errors) // 2])
    del model.held_out_errors_
    with pytest.raises(ValueError, match=r"without the held-out errors.*Fit it again"):
        model.predict_interval(X)


@pytest.mark.parametrize("options", [[], ["--rank", "50"], ["--model", "rvm"]], ids=str)
def test_a_model_from_the_command_line_has_intervals(options, tmp_path):
    X, y = noisy(300)
    table = np.column_stack([X, y])
    np.savetxt(tmp_path / "t.csv", table, delimiter=",", header="a,b,c,target", comments="")
    assert main(["fit", str(tmp_path / "t.csv"), "-o", str(tmp_path / "m.model"), *options]) == 0
    new, truth = noisy(2000, seed=1)
    bounds = load(tmp_path / "m.model").predict_interval(dict(zip("abc", new.T, strict=True)))
    assert covered(bounds, truth) == pytest.approx(0.9, abs=0.05)
