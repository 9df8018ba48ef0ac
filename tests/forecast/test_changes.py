"""Series that change: launches, ends, slips, repeats and updates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from boxkernel import AutoKernelRegressor
from tests.export.runtime import assert_same
from tests.forecast.test_forecaster import forecaster, long

pytestmark = pytest.mark.usefixtures("few_steps")
NOISE = np.random.default_rng(0).normal(size=(5, 260))


def test_after_an_update_the_table_model_holds_no_forecast_back():
    X, y = long([100 + 100 * (np.arange(260) >= 200) + NOISE[0]], "D")
    model = forecaster().fit(X[:200], y[:200])
    assert len(model.members_) > 1
    assert_allclose(model.update(X[200:], y[200:]).forecast()["prediction"], 200, rtol=0.1)


def test_a_series_that_comes_with_an_update_keeps_its_own_size():
    X, y = long(np.array([[10], [1000], [1e5], [5]]) * (1 + NOISE[:4, :39] / 100))
    X["offer"] = 1 * (np.arange(len(X)) % 5 == 1)
    y, is_past, is_new = y * (1 + X["offer"]), X["date"] < "2023", X["shop"] == "s003"
    model = forecaster(3).fit(X[is_past & ~is_new], y[is_past & ~is_new])
    model.update(X[is_past & is_new], y[is_past & is_new])
    assert_allclose(model.predict(X[~is_past]), y[~is_past], rtol=0.1)
    assert_same(model, X[~is_past])


def test_a_new_series_gets_the_whole_effect_that_the_others_share_under_any_spelling():
    X, y = long(100 * (1 + np.random.default_rng(0).normal(0, 0.01, (40, 39))))
    X["offer"] = 1 * (np.random.default_rng(1).random(len(X)) < 0.3)
    y, is_past, is_new = y * (1 + X["offer"]), X["date"] < "2023", X["shop"] > "s029"
    model = forecaster(3).fit(X[is_past & ~is_new], y[is_past & ~is_new])
    X.loc[is_new & (X["date"] < "2020-03"), "shop"] = X["shop"].str.upper()
    model.update(X[is_past & is_new], y[is_past & is_new])
    assert len(model.forecast(future=X[~is_past])) == 40 * 3
    assert_allclose(model.predict(X[~is_past]), y[~is_past], rtol=0.06)


@pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
def test_a_record_that_was_entered_twice_leaves_the_series_as_they_are():
    X, y = long(10.0 ** np.arange(1, 6)[:, None] * (1 + NOISE[:, :25] / 100))
    rows = np.r_[0, np.flatnonzero(X["date"] < "2022")]
    model, later = AutoKernelRegressor(time="date").fit(X.iloc[rows], y[rows]), X["date"] >= "2022"
    assert_allclose(model.predict(X[later]), y[later], rtol=0.04)


@pytest.mark.parametrize(("before", "after"), [(0, 100), (100, 0)])
def test_a_launch_or_an_end_is_no_rare_sale(before, after):
    y = np.r_[[before] * (24 if after else 18), [after] * (12 if after else 30)]
    assert_allclose(forecaster().fit(*long([y])).forecast()["prediction"], after, atol=15)


@pytest.mark.parametrize("last", [0, 1e5])
def test_one_far_last_value_leaves_the_level_and_stretches_the_range(last):
    y = np.r_[1000 + 10 * NOISE[0, :35], last]
    found = forecaster().fit(*long([y])).forecast(quantiles=[0.05, 0.5, 0.95])
    assert_allclose(found["quantile_0.5"], 1000, rtol=0.03)
    assert_allclose(found["prediction"], 1000, rtol=0.1)
    assert (found["quantile_0.95"] - found["quantile_0.05"]).min() > 900


def test_a_closed_series_needs_no_future():
    X, y = long(100 + NOISE[:3, :32])
    X["price"] = NOISE[3, :96].round(2)
    is_past = X["date"] < np.where(X["shop"] == "s000", "2021", "2022-07").astype("datetime64[s]")
    model = forecaster(2).fit(X[is_past], y[is_past])
    found = model.forecast(future=X[~is_past & (X["shop"] != "s000")])
    assert found["shop"].tolist() == ["s001", "s001", "s002", "s002"]


@pytest.mark.parametrize(
    "times",
    [
        np.arange(30_001, 30_045),
        *(pd.period_range("2010Q1", periods=44, freq=f"Q-{end}") for end in ("JUN", "MAR", "JAN")),
        *(pd.period_range("1970", periods=44, freq=frequency) for frequency in ("Y", "Y-JUN")),
        pd.period_range("2020-01-06", periods=44, freq="W"),
    ],
)
def test_numbers_and_periods_carry_on_as_they_came(times):
    X, y = pd.DataFrame({"shop": "a", "t": times}), np.tile([10.0, 20, 30, 40], 11)
    model = forecaster(4).set_params(time="t").fit(X[:40], y[:40])
    found = model.forecast()
    assert found["t"].tolist() == X["t"][40:].tolist()
    assert_allclose(found["prediction"], model.predict(X[40:]))


def test_a_stray_spelling_is_the_same_series_unless_it_shares_a_time():
    X, y = long(100 + NOISE[:2, :30])
    expected = forecaster().fit(X, y).forecast()
    strayed = X.assign(shop=["S000", *X["shop"][1:]])
    pd.testing.assert_frame_equal(forecaster().fit(strayed, y).forecast(), expected)
    apart = X.assign(shop=np.repeat(["Ab", "aB"], 30))
    assert set(forecaster().fit(apart, y).forecast()["shop"]) == {"Ab", "aB"}
