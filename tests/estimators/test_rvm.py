"""The relevance vector machines as users meet them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer, load_iris, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

from boxkernel import (
    KernelSearchCV,
    RelevanceVectorClassifier,
    RelevanceVectorRegressor,
    load,
    save,
)
from tests.data import real_set
from tests.solvers.sparse_oracles import noisy_sinc

both = pytest.mark.parametrize("machine", [RelevanceVectorClassifier, RelevanceVectorRegressor])


def wavy(machine, rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.5 * random.normal(size=rows)
    return X, y > 0 if machine is RelevanceVectorClassifier else y


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("seed", range(4))
def test_intervals_cover_new_points_of_a_noisy_sinc(seed):
    model = RelevanceVectorRegressor(sigma=2.0).fit(*noisy_sinc(400, seed))
    X, y = noisy_sinc(4000, 100 + seed)
    mean, std = model.predict(X, return_std=True)
    assert 0.92 <= np.mean(np.abs(y - mean) < 1.96 * std) <= 0.98
    assert model.noise_std_ == pytest.approx(0.1, rel=0.1)
    assert len(model.support_) <= 12


def test_the_deviation_is_the_noise_plus_the_posteriors_and_survives_saving(tmp_path):
    X, y = noisy_sinc(100, 0)
    model = RelevanceVectorRegressor(sigma=2.0).fit(X, y)
    design, factor = (
        np.c_[rbf_kernel(X, model.support_vectors_, 1 / 8), np.ones(100)],
        model.covariance_factor_[0],
    )
    expected = np.sqrt(np.diag(design @ factor.T @ factor @ design.T) + model.noise_std_**2)
    # The posterior mean is the covariance times the data's pull.
    mean = factor.T @ factor @ design.T @ y / model.noise_std_**2
    assert_allclose(np.r_[model.dual_coef_[0], model.intercept_], mean, atol=1e-7)
    assert_allclose(model.predict(X, return_std=True)[1], expected)
    save(model, tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict(X, return_std=True)[1], expected)
    assert_allclose(model.fit(X, 3 * y).predict(X, return_std=True)[1], 3 * expected, rtol=1e-6)


def test_deviations_hold_for_repeated_rows_and_for_several_targets(tmp_path):
    X, y = noisy_sinc(150, 0)
    Y = np.c_[y, np.full(150, 7.0), noisy_sinc(150, 1)[1] + np.cos(X[:, 0] / 2)]
    weights = 1 + (np.arange(150) % 3 == 0)
    copies, model = np.repeat(np.arange(150), weights), RelevanceVectorRegressor(sigma=2.0)
    apart = [model.fit(X, t, weights).predict(X, return_std=True) for t in Y.T]
    save(model.fit(X[copies], Y[copies]), tmp_path / "model")
    together = load(tmp_path / "model").predict(X, return_std=True)
    assert_allclose(together, np.transpose(apart, (1, 2, 0)), atol=1e-8)
    assert_array_equal(together[0][:, 1], 7)
    assert_array_equal(together[1][:, 1], 0)


@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e100, 0), (1, 1e6)])
def test_the_targets_units_change_nothing(unit, offset):
    X, y = noisy_sinc(100, 0)
    model = RelevanceVectorRegressor(sigma=2.0)
    expected_mean, expected_std = model.fit(X, y).predict(X, return_std=True)
    mean, std = model.fit(X, unit * y + offset).predict(X, return_std=True)
    assert_allclose((mean - offset) / unit, expected_mean, atol=1e-6)
    assert_allclose(std / unit, expected_std, atol=1e-6)


@pytest.mark.parametrize("features", [1, 3, 10, 30])
@pytest.mark.parametrize("kernel", ["gaussian", "precomputed"])
@pytest.mark.slow
def test_pure_noise_gives_the_intercept_alone(features, kernel, tmp_path):
    random = np.random.default_rng(features)
    X, y = random.normal(size=(150, features)), 4 + random.normal(size=150)
    X = X if kernel == "gaussian" else rbf_kernel(X)
    save(RelevanceVectorRegressor(kernel=kernel).fit(X, y), tmp_path / "model")
    model = load(tmp_path / "model")
    mean, std = model.predict(X, return_std=True)
    assert model.dual_coef_.shape == (1, 0)
    assert_allclose(mean, y.mean())
    assert_allclose(std, y.std(ddof=1) * np.sqrt(1 + 1 / 150))
    classifier = RelevanceVectorClassifier(kernel=kernel).fit(X, y > 4.3)
    assert len(classifier.support_) == 0
    assert_allclose(classifier.predict_proba(X)[:, 1], np.mean(y > 4.3))


def test_a_model_that_fits_its_noise_warns_of_its_deviations():
    X, y = make_friedman1(100, 20, noise=1.0, random_state=0)
    model = RelevanceVectorRegressor().fit(X, y)
    with pytest.warns(UserWarning, match="too small. Use a larger sigma"):
        model.predict(X, return_std=True)


@both
def test_weights_that_sum_to_1_draw_a_warning(machine):
    with pytest.warns(UserWarning, match="Scale the weights to a mean of 1"):
        machine().fit(*wavy(machine, 50), sample_weight=np.full(50, 1 / 50))


@both
@pytest.mark.slow
def test_every_form_of_the_same_rows_reaches_the_same_local_maximum(machine):
    X, y = wavy(machine, 600)  # too many for one pool, so that luck has a say
    model = machine().fit(X, y)
    K, expected = rbf_kernel(X, gamma=0.5 / model.sigma_**2), scores(model, X)
    for other, rows in [
        (machine(), X + 1e8),
        (machine(), X.astype(np.float32)),
        (machine(kernel="precomputed"), K),
    ]:
        assert_allclose(scores(other.fit(rows, y), rows), expected, atol=1e-4)


@both
def test_a_streamed_kernel_gives_as_good_a_model(machine):
    X, y = wavy(machine, 1000)
    stored, streamed = machine().fit(X, y), machine(memory_limit="7MB").fit(X, y)
    assert streamed.log_evidence_ == pytest.approx(stored.log_evidence_, rel=0.02)


@both
def test_a_fit_that_stops_short_warns(machine):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        machine(max_iter=1).fit(*wavy(machine, 600))


def test_iris_gets_few_vectors_and_a_probability_for_each_class():
    X, y = load_iris(return_X_y=True)
    model = RelevanceVectorClassifier().fit(X, y)
    each = expit(model.decision_function(X))
    assert_allclose(model.predict_proba(X), each / each.sum(axis=1, keepdims=True))
    assert len(model.support_) <= 12
    assert cross_val_score(model, X, y).mean() >= 0.94


def test_probabilities_follow_scores_that_are_too_large_to_tell_apart():
    X, y = load_iris(return_X_y=True)
    model = RelevanceVectorClassifier(kernel="linear").fit(X, y)
    far = 1e6 * np.random.default_rng(0).normal(size=(200, 4))
    assert_array_equal(model.predict_proba(far).argmax(axis=1), model.predict(far))


def test_probabilities_of_overlapping_classes_are_near_the_true_ones():
    random, centres = np.random.default_rng(0), np.array([[0, 0], [1.5, 0], [0, 1.5], [4, 4]])
    y = np.arange(4400) % 4
    X = centres[y] + random.normal(size=(4400, 2))
    true = softmax(X @ centres.T - np.sum(centres**2, axis=1) / 2, axis=1)
    model = RelevanceVectorClassifier().fit(X[:400], y[:400])
    assert log_loss(y[400:], model.predict_proba(X[400:])) < log_loss(y[400:], true[400:]) + 0.03


@pytest.mark.slow
def test_separable_classes_on_which_the_moves_circle_converge():
    X, y = load_breast_cancer(return_X_y=True)
    X = scale(X)
    model = RelevanceVectorClassifier(sigma=0.25 * np.sqrt(15)).fit(X, y)
    assert model.gap_ <= 1e-6
    assert model.score(X, y) > 0.95


def test_banana_needs_about_a_dozen_vectors():
    X, y = real_set("banana")
    model = RelevanceVectorClassifier().fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.89
    assert len(model.support_) <= 16


def test_the_default_grid_finds_a_width():
    search = KernelSearchCV(RelevanceVectorRegressor(), cv=3).fit(*noisy_sinc(150, 0))
    assert search.score(*noisy_sinc(1000, 1)) > 0.9
