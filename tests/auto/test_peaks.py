"""Targets that lie far from all the others: foreseen peaks, rare losses, and typos."""

import warnings

import numpy as np
import pandas as pd
import pytest

import boxkernel
from boxkernel import AutoKernelRegressor, TableWarning

pytestmark = pytest.mark.slow


@pytest.fixture
def random():
    return np.random.default_rng(0)


def sales(random, years=4):
    days = pd.date_range("2019-01-01", periods=365 * years)
    flag = (days.month == 11) & (days.day == 11)
    X = pd.DataFrame({"day": days, "flag": flag.astype(int)})
    return X, np.where(flag, 500, 100) + random.normal(0, 3, len(X))


@pytest.mark.parametrize("time", [None, "day"])
def test_a_peak_with_a_flag_is_learnt_in_silence(random, time):
    X, y = sales(random, 5)
    with warnings.catch_warnings(action="error"):
        model = AutoKernelRegressor(time=time).fit(X[:1460], y[:1460])
    found, flag = model.predict(X[1460:]), X["flag"][1460:] == 1
    assert found[flag] == pytest.approx(500, rel=0.1)
    assert np.abs(found[~flag] - 100).mean() < 3


def test_a_typo_does_not_hide_the_peaks(random):
    X, y = sales(random)
    y[40] *= 1000
    with pytest.warns(TableWarning, match="typo in 1 row.*row 40 "):
        model = AutoKernelRegressor().fit(X, y)
    assert model.predict(X[X["flag"] == 1]) == pytest.approx(500, rel=0.15)
    assert np.median(model.predict(X)) == pytest.approx(100, abs=1.5)


def test_a_few_large_customers_are_predicted_from_their_size(random):
    def customers():
        staff = np.r_[random.uniform(900, 1100, 10), random.uniform(5, 20, 1990)]
        X = pd.DataFrame({"staff": staff, "age": random.uniform(0, 9, 2000)})
        return X, 10 * staff * random.normal(1, 0.05, 2000)

    (X, y), (new, truth) = customers(), customers()
    found = AutoKernelRegressor().fit(X, y).predict(new)
    assert found[:10].mean() == pytest.approx(truth[:10].mean(), rel=0.1)
    assert np.abs(found[10:] / truth[10:] - 1).mean() < 0.07


def test_rare_losses_stay_in_the_mean_and_leave_the_median_alone(random, tmp_path):
    X = random.normal(size=(4000, 3))
    usual = 400 + 50 * X[:, 0] + 20 * random.normal(size=4000)
    y = np.where(np.arange(4000) % 250 == 7, 2e5 * random.uniform(0.8, 1.2, 4000), usual)
    with pytest.warns(TableWarning, match="in 8 rows, which no column foresees: row 7 "):
        boxkernel.save(AutoKernelRegressor().fit(X[:2000], y[:2000]), tmp_path / "model")
    model = boxkernel.load(tmp_path / "model")
    assert model.predict(X[2000:]).mean() == pytest.approx(y[:2000].mean(), rel=0.02)
    low, median, high, top = model.predict_quantiles(X[2000:], [0.05, 0.5, 0.95, 0.999]).T
    assert np.abs(median - usual[2000:]).mean() < 19  # the noise alone gives 16
    assert 0.87 < np.mean((low <= y[2000:]) & (y[2000:] <= high)) < 0.94
    assert np.median(top) > 1e5
