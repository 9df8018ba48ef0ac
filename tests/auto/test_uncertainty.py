"""The automatic models know what they have not seen, and are not misled by what they have."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss

from boxkernel import AutoKernelClassifier, AutoKernelRegressor, TableWarning, load, save
from tests.tables import sales

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
slow = pytest.mark.slow


@pytest.fixture
def random():
    return np.random.default_rng(0)


def covered(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


def widths(model, X):
    return np.diff(model.predict_interval(X))[:, 0]


@slow
def test_one_distribution_is_behind_every_answer(random, tmp_path):
    X = random.normal(size=(1800, 2))
    y = X[:, 0] + random.normal(0, 0.5, 1800)
    model, new = AutoKernelRegressor().fit(X[:800], y[:800]), np.r_[X[800:], 50 * X[:20]]
    mean, std = model.predict(new, return_std=True)
    assert_array_equal(mean, model.predict(new))
    assert np.median(std[:1000]) == pytest.approx(0.5, rel=0.12)
    levels = np.r_[1e-6, np.linspace(0.05, 0.95, 19), 1 - 1e-6]
    quantiles = model.predict_quantiles(new, levels)
    assert (np.diff(quantiles) > 0).all()
    assert_allclose(quantiles[:, [1, -2]], model.predict_interval(new))
    assert_allclose(np.mean(y[800:, None] <= quantiles[:1000], axis=0), levels, atol=0.06)
    assert_allclose(model.predict_quantiles(new[:1], 0.5), quantiles[:1, [10]])
    save(model, tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict_quantiles(new, levels), quantiles)
    for bad in ([], [0, 0.5], [50], ["a"], [[0.5]], [np.nan]):
        with pytest.raises(ValueError, match="quantiles must be numbers between 0 and 1"):
            model.predict_quantiles(new, bad)


def test_intervals_widen_in_a_hole(random):
    x = np.r_[random.uniform(0, 4, 150), random.uniform(8, 12, 150), random.uniform(4, 8, 300)]
    X, y = x[:, None], np.sin(x) + random.normal(0, 0.1, 600)
    model = AutoKernelRegressor().fit(X[:300], y[:300])
    assert covered(model, X[300:], y[300:]) > 0.8
    assert widths(model, [[6.0]]) > 3 * widths(model, [[2.0]])


def test_intervals_widen_beyond_the_range_of_a_leading_column(random):
    X = random.uniform(size=(300, 3))
    model = AutoKernelRegressor().fit(X, np.sin(4 * X[:, 0]) + X[:, 1] + random.normal(0, 0.1, 300))
    for column in range(2):
        rows = np.full((4, 3), 0.5)
        rows[:, column] = 0.5, 1.5, 2, 3
        assert (np.diff(widths(model, rows)) > 0).all()


@pytest.mark.parametrize("shops", [12, 200])
def test_intervals_widen_for_a_shop_that_is_new(random, shops):
    shop, x = np.r_[np.arange(1200) % shops, np.arange(300) + shops], random.normal(size=1500)
    y = 3 * random.normal(size=shops + 300)[shop] + x + random.normal(0, 0.3, 1500)
    X = pd.DataFrame({"shop": [f"s{k}" for k in shop], "x": x})
    model = AutoKernelRegressor().fit(X[:900], y[:900])
    assert 0.8 < covered(model, X[1200:], y[1200:]) < 0.99
    assert covered(model, X[900:1200], y[900:1200]) == pytest.approx(0.9, abs=0.06)


def test_intervals_widen_for_a_cell_that_training_never_lacked(random):
    X = random.normal(size=(800, 3))
    y = 5 * X[:, 0] + X[:, 1] + random.normal(0, 0.5, 800)
    model, main, idle = AutoKernelRegressor().fit(X[:300], y[:300]), X[300:].copy(), X[300:].copy()
    main[:, 0] = idle[:, 2] = np.nan
    assert covered(model, main, y[300:]) == pytest.approx(0.9, abs=0.07)
    assert widths(model, idle).mean() < 1.5 * widths(model, X[300:]).mean()


def test_intervals_widen_into_the_future():
    X, y, _ = sales(500)
    model = AutoKernelRegressor(time="date").fit(X, y)
    later = pd.DataFrame({"date": X.date.iloc[-1] + pd.to_timedelta([7, 371, 735, 3647], "D")})
    assert (np.diff(widths(model, later)) > 0).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_clear_linear_trend_goes_on(random, sign):
    X = random.uniform(0, 10, (300, 2))
    model = AutoKernelRegressor().fit(X, 3 * sign * X[:, 0] + random.normal(size=300))
    rows, truth = [[20, 5], [40, 5]], sign * np.array([60, 120])
    assert_allclose(model.predict(rows), truth, rtol=0.06)
    assert covered(model, rows, truth) == 1


def test_a_curve_that_levels_off_is_not_continued(random):
    X = random.uniform(0, 10, (300, 1))
    model = AutoKernelRegressor().fit(X, 10 * np.tanh(X[:, 0] / 2) + random.normal(0, 0.3, 300))
    assert model.predict([[30]]) == pytest.approx(10, abs=1.5)


@slow
@pytest.mark.parametrize("kind", ["price", "cost", "count"])
def test_amounts_stay_above_zero_keep_their_mean_and_miss_on_both_sides(random, kind):
    X = random.normal(size=(5000, 3))
    rate = np.exp(1 + X[:, 0] + X[:, 1] / 2)
    y = (
        random.poisson(rate / 3)
        if kind == "count"
        else 1000 * rate * random.lognormal(0, 0.6, 5000)
    )
    if kind == "cost":
        y *= random.random(5000) > 0.22
    model = AutoKernelRegressor().fit(X[:1000], y[:1000])
    mean, quantiles = (
        model.predict(X[1000:]),
        model.predict_quantiles(X[1000:], [0.001, 0.05, 0.95]),
    )
    assert min(mean.min(), quantiles.min(), model.predict(-9 * abs(X)).min()) >= 0
    expected = y[:1000].mean() * rate[1000:].mean() / rate[:1000].mean()
    assert mean.mean() == pytest.approx(expected, rel=0.06)
    assert np.mean(y[1000:] > quantiles[:, 2]) == pytest.approx(0.05, abs=0.02)
    below = np.mean(y[1000:] < quantiles[:, 1])
    assert below < 0.08 and (kind != "price" or below > 0.025)


@slow
@pytest.mark.parametrize("jitter", [0, 1e-6])
def test_one_common_row_is_as_good_as_many_near_it(random, jitter):
    X, common = random.uniform(size=(1500, 4)), random.random(1500) < 0.3
    y, amount = X[:, 0] + X[:, 1] > 1.2, 10 * X[:, 0] + random.normal(size=1500)
    X[common], y[common] = jitter * X[common], random.random(common.sum()) < 0.9
    amount[common] = 30 + random.normal(size=common.sum())
    classifier = AutoKernelClassifier().fit(X[:500], y[:500])
    assert classifier.score(X[500:], y[500:]) > 0.92
    assert classifier.predict_proba(np.zeros((1, 4)))[0, 1] == pytest.approx(0.9, abs=0.06)
    regressor = AutoKernelRegressor().fit(X[:500], amount[:500])
    assert widths(regressor, np.zeros((1, 4))) == pytest.approx(3.3, rel=0.3)
    assert covered(regressor, X[500:], amount[500:]) == pytest.approx(0.9, abs=0.05)


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("kind", [AutoKernelClassifier, AutoKernelRegressor])
def test_the_unit_of_the_weights_changes_nothing(random, kind):
    X, weights = random.integers(3, size=(200, 3)), random.integers(500, 3000, 200)
    y = X[:, 0] + random.normal(size=200)
    y, ask = (y > 1, "predict_proba") if kind is AutoKernelClassifier else (y, "predict_interval")
    for first, second in ((None, np.full(200, 3)), (weights, weights / 1024)):
        assert_array_equal(*(getattr(kind().fit(X, y, w), ask)(X) for w in (first, second)))


@slow
def test_replicates_do_not_make_new_settings_look_known():
    found = []
    for random in map(np.random.default_rng, range(8)):
        settings = random.uniform(size=(212, 3))
        X = np.r_[settings[:12].repeat(5, axis=0), settings[12:], settings[:12].repeat(20, axis=0)]
        y = np.sin(4 * X[:, 0]) + 2 * X[:, 1] * X[:, 2] + random.normal(0, 0.1, len(X))
        model = AutoKernelRegressor().fit(X[:60], y[:60])
        found.append(
            [covered(model, X[part], y[part]) for part in (slice(60, 260), slice(260, None))]
        )
    assert_allclose(np.mean(found, axis=0), 0.9, atol=0.08)


@slow
@pytest.mark.parametrize("copies", [2, 10])
def test_records_that_were_entered_again_teach_no_certainty(random, copies):
    X = random.normal(size=(1200, 3))
    y, again = X[:, 0] + random.normal(size=1200), np.arange(200).repeat(copies)
    assert covered(AutoKernelRegressor().fit(X[again], y[again]), X[200:], y[200:]) > 0.85
    if copies == 2:
        found = AutoKernelClassifier().fit(X[again], y[again] > 0).predict_proba(X[200:])
        assert log_loss(y[200:] > 0, found) < 0.6


@slow
@pytest.mark.parametrize("rows", [12, 30])
def test_intervals_of_small_tables_are_finite_and_cover(rows):
    found = []
    for random in map(np.random.default_rng, range(12)):
        X = random.uniform(size=(rows + 300, 4))
        y = np.sin(4 * X[:, 0]) + X[:, 1] + random.normal(0, 0.2, len(X))
        model = AutoKernelRegressor().fit(X[:rows], y[:rows])
        assert np.isfinite(model.predict_interval(X, 0.99)).all()
        found.append(covered(model, X[rows:], y[rows:]))
    assert 0.85 < np.mean(found) < (0.95 if rows > 20 else 0.98)  # a few errors call for caution


def test_a_typo_in_the_target_is_named_and_does_no_harm(random):
    X = random.normal(size=(700, 3))
    y = 20 + 4 * X[:, 0] + random.normal(size=700)
    typed = y[:500] * np.where(np.arange(500) == 123, 1000, 1)
    with pytest.warns(TableWarning, match="typo in 1 row.*row 123"):
        model = AutoKernelRegressor().fit(X[:500], typed)
    assert np.median(np.abs(model.predict(X[500:]) - y[500:])) < 0.8


@pytest.mark.usefixtures("few_steps")
def test_a_heavy_tail_is_no_typo(random):
    X, y = random.normal(size=(500, 2)), 100 * random.pareto(1.5, 500)
    with warnings.catch_warnings(action="error"):
        assert AutoKernelRegressor().fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.1)


def test_probabilities_fall_back_on_the_shares_far_from_the_data(random):
    X = pd.DataFrame(random.normal(size=(500, 2)), columns=["a", "b"])
    y = random.random(500) < expit(4 * X.a - 3)
    model = AutoKernelClassifier().fit(X, y)
    rows = {"a": [2, 8, 100, -100, np.nan], "b": [0] * 5}
    near, out, *far, missing = model.predict_proba(rows)[:, 1]
    assert near > 0.95 and near > out > far[0]
    assert_allclose(far, y.mean(), atol=0.01)
    assert missing == pytest.approx(y.mean(), abs=0.15)
    assert_array_equal(model.predict(rows), model.predict_proba(rows).argmax(axis=1))


@slow
@pytest.mark.parametrize("rows", [60, 100, 200, 500])
def test_a_target_that_one_category_fixes_exactly_is_learnt(random, rows):
    plan = random.integers(4, size=rows + 100)
    X = pd.DataFrame({"plan": np.array(list("abcd"))[plan], "x": random.normal(size=rows + 100)})
    fee = np.array([10.0, 25, 40, 99])[plan]
    model = AutoKernelRegressor().fit(X[:rows], fee[:rows])
    assert model.score(X[rows:], fee[rows:]) > 0.9999
    assert np.isfinite(model.predict_interval(X[rows:])).all()


@slow
@pytest.mark.parametrize(("opening", "closing", "fixed"), [(9, 17, 0), (5, 23, 0), (9, 15, 20)])
def test_intervals_hold_in_noisy_rows_beside_rows_with_no_noise(random, opening, closing, fixed):
    X = pd.DataFrame({"hour": np.arange(6000) % 24, "x": random.normal(size=6000)})
    is_open = X["hour"].between(opening, closing - 1).to_numpy()
    y = np.where(is_open, random.poisson(20, 6000), fixed)
    model, new = AutoKernelRegressor().fit(X[:2000], y[:2000]), np.arange(6000) >= 2000
    assert 0.86 < covered(model, X[new & is_open], y[new & is_open]) < 0.95
    assert covered(model, X[new & ~is_open], y[new & ~is_open]) > 0.85
    assert np.median(np.diff(model.predict_interval(X[new & ~is_open]))) < 1
