"""The forecaster, and the regressor on series, as a user meets them."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import boxkernel
from boxkernel import AutoKernelForecaster, AutoKernelRegressor
from boxkernel.runtime.memory import MemoryLimitError

pytestmark = pytest.mark.filterwarnings("error::boxkernel.TableWarning")


@pytest.fixture
def random():
    return np.random.default_rng(0)


def long(values, frequency="MS", start="2020-01-01"):
    """A long table of a matrix of series by times."""
    count, length = np.shape(values)
    dates = pd.date_range(start, periods=length, freq=frequency)
    shops = np.repeat([f"s{k:03}" for k in range(count)], length)
    return pd.DataFrame({"shop": shops, "date": np.tile(dates, count)}), np.ravel(values)


def forecaster(horizon=6, **more):
    return AutoKernelForecaster(time="date", series="shop", horizon=horizon, **more)


def either(kind):
    return forecaster() if kind is AutoKernelForecaster else kind(time="date")


def seasonal(random, count, length):
    sizes, phases = 10 ** random.uniform(1, 4, (count, 1)), random.uniform(0, 6, (count, 1))
    walk = random.normal(0, 0.02, (count, length)).cumsum(axis=1)
    season = 0.3 * np.sin(np.arange(length) * np.pi / 6 + phases)
    return sizes * np.exp(season + walk + random.normal(0, 0.03, (count, length)))


both = pytest.mark.parametrize("kind", [AutoKernelForecaster, AutoKernelRegressor])


@both
def test_series_of_any_size_keep_their_own(kind, random):
    sizes = np.logspace(1, 5, 10)
    X, y = long(sizes[:, None] * random.normal(1, 0.01, (10, 30)))
    is_past = X["date"] < "2022"
    with warnings.catch_warnings(action="ignore"):  # the shop all but gives the target away
        model = either(kind).fit(X[is_past], y[is_past])
    assert_allclose(model.predict(X[~is_past]), sizes.repeat(6), rtol=0.02)
    assert_allclose(model.predict_interval(X[~is_past]) / sizes.repeat(6)[:, None], 1, atol=0.06)


@both
def test_a_months_end_gets_its_own_months_value(kind, random):
    X, y = long([100 + 100 * (np.arange(48) % 12 == 11) + random.normal(size=48)])
    X["shop"] = X["shop"] if kind is AutoKernelForecaster else 1.5
    model = either(kind).set_params(drop=() if kind is AutoKernelForecaster else "shop").fit(X, y)
    asked = pd.DataFrame({"shop": "s000", "date": pd.to_datetime(["2024-11-30", "2024-12-31"])})
    assert_allclose(model.predict(asked), [100, 200], rtol=0.06)


@both
def test_one_boom_is_not_carried_on(kind, random):
    y = np.interp(np.arange(67), [0, 40, 55, 66], [12, 14, 46, 48]) + random.normal(0, 1.5, 67)
    X = pd.DataFrame({"date": pd.date_range("2020-01-05", periods=132, freq="W")})
    model = kind(time="date").fit(X[:67], y)
    assert model.predict(X[-1:])[0] < 62
    assert model.predict_interval(X[-1:])[0, 0] < 30


@both
@pytest.mark.parametrize("anchor", ["W-MON", "W-SUN", "W-FRI"])
def test_a_holiday_falls_in_the_week_that_holds_it(kind, anchor, random):
    days = pd.date_range("2013-01-01", "2019-12-31")
    is_peak = (days.month == 11) & (days.day_of_week == 4) & (days.day >= 23) & (days.day <= 29)
    weeks = pd.Series(100 + 700.0 * is_peak + random.normal(0, 8, len(days)), days).resample(anchor)
    y = weeks.sum()[1:-1]
    X, is_past = pd.DataFrame({"date": y.index}), y.index < "2019-06"
    found = kind(time="date").fit(X[is_past], y[is_past]).predict(X[~is_past])
    assert found.argmax() == y[~is_past].argmax()
    assert np.abs(found - y[~is_past]).max() < 250


def test_it_beats_last_year_and_its_ranges_hold_also_for_sums(random):
    values = seasonal(random, 150, 60)
    (X, y), new = long(values[:, :48]), long(values[:, 48:], start="2024-01-01")
    model, truth = forecaster(12).fit(X, y), new[1]
    frame = model.forecast()
    assert list(frame) == ["shop", "date", "prediction", "quantile_0.1", "quantile_0.9"]
    assert_frame_equal(frame[["shop", "date"]], new[0], check_dtype=False)
    errors = [
        np.abs(np.log(own / truth)).mean()
        for own in (frame["prediction"], y.reshape(150, 48)[:, 36:].ravel())
    ]
    assert errors[0] < 0.85 * errors[1]
    assert 0.74 < np.mean(frame["quantile_0.1"].le(truth) & frame["quantile_0.9"].ge(truth)) < 0.86
    draws = model.sample(new[0], 400)
    assert_allclose(draws.mean(axis=1), frame["prediction"], rtol=0.03)
    low, high = np.quantile(draws.reshape(150, 12, -1).sum(axis=1), [0.1, 0.9], axis=1)
    assert (
        0.7
        < np.mean((low <= values[:, 48:].sum(axis=1)) & (values[:, 48:].sum(axis=1) <= high))
        < 0.9
    )
    assert_allclose(model.sample(new[0][14:17], 400), draws[14:17])


def test_awkward_series_are_forecast_together(random):
    values = seasonal(random, 8, 36)
    values[0], values[1], values[2] = 10, 0, -values[2]
    values[3] = random.poisson(0.2, 36)
    values[4, :33] = values[5, :35] = values[6, 20:] = values[7, random.random(36) < 0.3] = np.nan
    found = forecaster().fit(*long(values)).forecast().set_index("shop")
    assert np.isfinite(found.iloc[:, 1:]).all(axis=None)
    assert_allclose(found.loc["s000"].iloc[:, 1:], 10, atol=0.05)
    assert_allclose(found.loc["s001"].iloc[:, 1:], 0, atol=0.05)
    assert found.loc["s002", "quantile_0.9"].max() < 0
    assert 0.03 < found.loc["s003", "prediction"].mean() < 0.5
    assert found.loc["s006", "date"].iloc[0] == pd.Timestamp("2021-09-01")
    for k in (4, 5, 7):
        low, high = found.loc[f"s00{k}"].iloc[0, 2:]
        assert 0.3 * np.nanmean(values[k]) < low < 0.99 * high < 3 * np.nanmean(values[k])


@pytest.mark.parametrize("place", [30, 60, 70])
def test_a_freak_value_neither_recurs_nor_widens_the_ranges(random, place):
    mean = 100 + 20 * np.sin(np.arange(84) * np.pi / 6) + 900 * (np.arange(84) % 12 == 3)
    y = mean[:72] + random.normal(0, 2, 72)
    y[place] *= 50
    found = forecaster(12).fit(*long([y])).forecast()
    assert_allclose(found.iloc[:, 2:] / mean[72:, None], 1, atol=0.12)


def test_one_series_of_rare_sales_is_mostly_forecast_at_0_and_keeps_its_mean(random):
    y = 5.0 * (random.random(90) < 0.15)
    found = forecaster().fit(*long([y])).forecast(quantiles=[0.5, 0.97])
    assert_allclose(found.iloc[:, 2:], [[y.mean(), 0, 5]] * 6, atol=0.4)


def test_a_small_change_on_a_large_level_keeps_its_range(random):
    found = forecaster().fit(*long([1e8 + random.normal(size=60)])).forecast()
    assert_allclose(found.iloc[:, 2:] - 1e8, [[0, -1.3, 1.3]] * 6, atol=0.7)


def test_gaps_cost_little(random):
    values = seasonal(random, 40, 72)
    holed = np.where(random.random((40, 60)) < 0.2, np.nan, values[:, :60])
    asked, truth = long(values[:, 60:], start="2025-01-01")
    errors = [
        np.abs(np.log(forecaster(12).fit(*long(own)).predict(asked) / truth)).mean()
        for own in (holed, values[:, :60])
    ]
    assert errors[0] < 1.2 * errors[1]


def test_answers_depend_on_neither_order_nor_batch_nor_cores_nor_a_file(random, tmp_path):
    X, y = long(seasonal(random, 30, 40))
    model = forecaster().fit(X, y)
    expected, order = model.forecast(20), random.permutation(len(y))
    with threadpool_limits(1):
        assert_frame_equal(clone(model).fit(X.iloc[order], y[order]).forecast(20), expected)
    boxkernel.save(model, tmp_path / "model")
    for copy in boxkernel.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.predict(expected[77:78][["shop", "date"]]) == expected["prediction"][77]
        assert_frame_equal(copy.forecast(20), expected)


def test_a_new_series_borrows_from_the_others_with_a_wide_range(random):
    X, y = long(random.uniform(50, 150, (20, 1)) * random.normal(1, 0.02, (20, 30)))
    model, asked = forecaster().fit(X, y), {"shop": "new", "date": "2022-08-01"}
    with pytest.warns(boxkernel.TableWarning, match="did not see"):
        (mean,), ((low, high),) = model.predict(asked), model.predict_interval(asked)
    assert low < 65 < 85 < mean < 115 < 135 < high


def test_update_takes_in_later_rows_and_new_series(random):
    X, y = long(seasonal(random, 21, 48))
    is_old = (X["date"] < "2023-07") & (X["shop"] != "s020")
    model = forecaster().fit(X[is_old], y[is_old])
    mixture = model.forecast_.mixture
    found = model.update(X[~is_old], y[~is_old]).forecast()
    expected = forecaster().fit(X, y).forecast()
    assert model.forecast_.mixture is mixture
    assert_frame_equal(found[["shop", "date"]], expected[["shop", "date"]])
    assert_allclose(found["prediction"], expected["prediction"], rtol=0.1)
    with pytest.raises(ValueError, match="shop 's000' at 2020-01-01 is not after the end"):
        model.update(X[:1], y[:1])
    assert_frame_equal(model.forecast(), found)


def offers(random, count=12, length=134):
    X, _ = long(np.zeros((count, length)), "W")
    X["offer"] = 1 * (random.random(len(X)) < 0.2)
    X["price"] = random.uniform(8, 12, len(X) // 2).repeat(2).round(2)
    X["region"] = X["shop"].str[-1].isin([*"012"]).map({True: "north", False: "south"})
    walks = random.normal(0, 0.02, (count, length)).cumsum(axis=1) + random.normal(4, 1, (count, 1))
    logs = walks.ravel() + 0.5 * X["offer"] - 1.5 * np.log(X["price"] / 10)
    return X, np.exp(logs + random.normal(0, 0.03, len(X))), X["date"] < X["date"].unique()[-6]


@both
def test_columns_that_are_known_ahead_are_used(kind, random):
    X, y, is_past = offers(random)
    model = either(kind).fit(X[is_past], y[is_past])
    assert np.abs(np.log(model.predict(X[~is_past]) / y[~is_past])).mean() < 0.055
    assert sum(model.members_.values()) == pytest.approx(1)
    reasons = boxkernel.explain(model, X[~is_past]).row(0)
    assert np.isfinite(reasons.columns["effect"]).all()


@pytest.mark.usefixtures("few_steps")
def test_the_future_gives_what_is_known_ahead(random):
    X, y, is_past = offers(random, 4, 60)
    model, future = forecaster().fit(X[is_past], y[is_past]), X[~is_past].drop(columns="region")
    assert (model.known_ahead_, list(model.left_out_)) == (["offer", "price"], ["region"])
    assert_array_equal(model.forecast(future=future[::-1])["prediction"], model.predict(future))
    for given, message in [
        (None, "needs 'offer', 'price' for each time to come. Give that table as future"),
        (future.drop(columns="price"), "needs 'price' for each time"),
        (future[1:], "future has no row for shop 's000' at 2021-01-17"),
        (pd.concat([future, future[:1]]), "Two rows are for shop 's000'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.forecast(future=given)


@pytest.mark.parametrize(
    "times",
    [
        np.arange(1, 49),
        pd.period_range("2010Q1", periods=48, freq="Q"),
        pd.date_range("2024-01-01", periods=48, freq="B"),
        pd.date_range("2024-10-25 08:00", periods=48, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-03-29 09:00", periods=48, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-01-31", periods=48, freq="D", tz="America/New_York"),
        pd.date_range("2020-01-31", periods=48, freq="ME"),
    ],
)
@pytest.mark.parametrize("cut", [36, 45])
def test_the_forecast_has_the_times_and_names_as_they_were_given(times, cut):
    X = pd.DataFrame(
        {
            "shop": np.repeat([7, 10], 48),
            "date": pd.concat([pd.Series(times)] * 2, ignore_index=True),
        }
    )
    is_past = np.tile(np.arange(48) < cut, 2)
    model = forecaster(48 - cut).fit(X[is_past], X["shop"][is_past])
    found, expected = model.forecast(), X[~is_past].reset_index(drop=True)
    assert found["date"].tolist() == expected["date"].tolist()
    assert found["shop"].tolist() == expected["shop"].tolist()
    assert_allclose(found["prediction"], expected["shop"], rtol=0.01)


def test_rows_that_are_no_series_get_one_clear_message(random):
    X, y = long(seasonal(random, 3, 20))
    events = pd.to_datetime(random.integers(10**8, size=60), unit="s")
    for model, table, message in [
        (
            AutoKernelForecaster(time="date", drop="shop"),
            X,
            "Two rows are for the time 2020-01-01.*name in series",
        ),
        (
            forecaster(),
            X.assign(date=X["date"].shift().bfill()),
            "Two rows are for shop 's000' at 2020-01-01",
        ),
        (forecaster(), X.assign(date=events), "no regular step.*Add them up"),
        (AutoKernelForecaster(), X, "time must name"),
        (forecaster(0), X, "horizon"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(table, y)
    with pytest.raises(ValueError, match="predicts only later times"):
        forecaster().fit(X, y).predict(X)


def test_it_keeps_to_its_limits_and_shows_progress(random, capsys):
    X, y = long(seasonal(random, 30, 40))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        hurried = forecaster(max_time=1e-9).fit(X, y).forecast()
    expected = forecaster(verbose=1).fit(X, y).forecast()
    assert "4/4" in capsys.readouterr().err
    for found in hurried, forecaster(memory_limit="20MB").fit(X, y).forecast():
        assert_allclose(found["prediction"], expected["prediction"], rtol=0.15)
    with pytest.raises(MemoryLimitError, match="memory_limit"):
        forecaster(memory_limit="1MB").fit(X, y)


@pytest.mark.usefixtures("few_steps")
def test_a_table_of_events_stays_a_table(random):
    sold = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(400, size=300), unit="D")
    X = pd.DataFrame(
        {"sold": sold, "rooms": random.integers(1, 6, 300), "area": random.uniform(size=300)}
    )
    model = AutoKernelRegressor(time="sold").fit(X, X["rooms"] + X["area"])
    assert "mixture over time" not in model.members_
