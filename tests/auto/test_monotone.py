"""Monotone columns and bounds are promises, so each is tried on far values and through ONNX."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear, minimize

import boxkernel
from boxkernel import AutoBoxClassifier, AutoKernelClassifier, AutoKernelRegressor
from boxkernel.ensemble.isotonic import put_in_order
from boxkernel.gp.signs import signed_solution
from tests.auto.served import answers_everywhere

FAR = [-1e300, -1e9, -9999, -50, 50, 999, 1e9, 1e300]


def random_table(random, rows):
    """Columns of every kind, and a signal that rises and falls in each number."""
    x = random.normal(size=(rows, 3))
    X = pd.DataFrame(
        {
            "plain": x[:, 0],
            "skewed": np.where(random.random(rows) < 0.1, np.nan, np.exp(x[:, 1])),
            "coded": np.where(random.random(rows) < 0.1, -9999, np.round(5 * x[:, 2])),
            "shop": [f"s{k}" for k in random.integers(200, size=rows)],
            "soil": random.choice(["clay", "sand", "silt"], rows),
            "day": pd.Timestamp("2022-01-01")
            + pd.to_timedelta(random.integers(900, size=rows), "D"),
        }
    )
    shop = random.normal(size=200)[X["shop"].str[1:].astype(int)]
    signal = np.sin(x @ random.normal(size=(3, 3))).sum(axis=1) + x @ random.normal(size=3)
    signal += x[:, 0] * (shop + (X["soil"] == "clay")) + (X["day"].dt.dayofweek > 4)
    return X, signal.to_numpy() + 0.3 * random.normal(size=rows)


def walks(X, name, random):
    """Twelve rows, each at rising values of one column."""
    if name == "day":
        values = np.sort(np.r_[random.choice(X[name], 20), pd.to_datetime(["1950", "2090"])])
    else:
        values = np.sort(np.r_[random.choice(X[name].dropna(), 20), FAR])
    rows = X.sample(12, random_state=0).reset_index(drop=True)
    rows.loc[0, "soil"], rows.loc[1, "plain"], rows.loc[2, "skewed"] = "peat", 40.0, np.nan
    return rows.loc[rows.index.repeat(len(values))].assign(**{name: np.tile(values, 12)})


@pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
@pytest.mark.parametrize("seed", range(12))
def test_no_constraint_or_bound_is_ever_broken(seed, few_steps, planned, tmp_path):
    random = np.random.default_rng(seed)
    if seed % 2:
        planned(exact=100, large=80, block=64, rank=16, condensed=90)
    X, signal = random_table(random, int(random.choice([40, 300, 700])))
    names = random.permutation(["plain", "skewed", "coded", "day"])[: 1 + seed % 4]
    signs = {str(name): int(random.choice([-1, 1])) for name in names}
    low, high = 0, np.inf
    if seed % 3 == 0:
        model, y, high = AutoKernelClassifier(), signal > np.median(signal), 1
    elif seed % 3 == 1:
        y = np.exp(signal / 3) if seed % 2 else signal
        low, high = y.min(), y.max()
        model = AutoKernelRegressor(bounds=(low, high))
    else:
        X["years"] = random.uniform(0.1, 2, len(X))
        y = random.poisson(X["years"] * np.exp(signal.clip(-9, 9) / 3))
        model = AutoKernelRegressor(exposure="years")
    model.set_params(monotonic_cst=signs).fit(X, y)
    for name, sign in signs.items():
        rows = walks(X, name, random)
        for answers in answers_everywhere(model, rows, tmp_path):
            assert low <= answers.min()
            assert answers.max() <= high
            assert (sign * np.diff(answers.reshape(12, -1))).min() >= -1e-12 * abs(answers).max()
        if seed % 3:
            quantiles = model.predict_quantiles(rows, [0.001, 0.5, 0.999])
            assert np.all((low <= quantiles) & (quantiles <= high))


def test_a_true_direction_is_learnt_with_its_interaction():
    random = np.random.default_rng(0)
    X = random.uniform(size=(1200, 3))
    truth = X[:, 0] * (1 + 2 * (X[:, 1] > 0.5)) - np.sqrt(X[:, 2])
    y = truth + 0.1 * random.normal(size=1200)
    model = AutoKernelRegressor(monotonic_cst=[1, 0, -1]).fit(X[:800], y[:800])
    assert np.std(model.predict(X[800:]) - truth[800:]) < 0.13
    assert model.columns_ == {
        "x0": "number, increasing",
        "x1": "number",
        "x2": "number, decreasing",
    }


def test_every_column_may_be_monotone_and_a_counter_is_then_kept():
    X = pd.DataFrame({"id": np.arange(60), "dose": np.arange(60) % 7})
    model = AutoKernelRegressor(monotonic_cst={"id": 1, "dose": 1}).fit(
        X, X["id"] + 3.0 * X["dose"]
    )
    assert_allclose(model.predict(pd.DataFrame({"id": [30], "dose": [3]})), 39, atol=2)


def test_a_time_is_in_order_when_the_clocks_go_back():
    times = pd.date_range("2023-10-28", periods=300, freq="10min", tz="Europe/Paris")
    X = pd.DataFrame({"at": times})
    model = AutoKernelRegressor(monotonic_cst={"at": 1}).fit(X, np.arange(300.0))
    assert np.diff(model.predict(X)).min() >= 0


def test_a_forecast_keeps_the_direction_of_a_price(few_steps):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"day": pd.date_range("2024", periods=300), "price": random.uniform(1, 3, 300)}
    )
    y = 50 + 10 * np.sin(4 * X["price"]) - 5 * X["price"] + random.normal(size=300)
    model = AutoKernelRegressor(time="day", monotonic_cst={"price": -1}).fit(X, y)
    rows = pd.DataFrame({"day": pd.Timestamp("2024-10-30"), "price": np.linspace(0.5, 4, 30)})
    with warnings.catch_warnings(action="ignore"):
        answers = model.predict(rows)
    assert np.diff(answers).max() <= 1e-9
    assert answers[0] > answers[-1] + 5


@pytest.mark.parametrize(
    ("signs", "classes", "words"),
    [
        ({"soil": 1}, 2, "needs a column of numbers or dates, but 'soil' is one of"),
        ({"plain": 1}, 3, "needs two classes, but there are 3"),
        ({"plane": 1}, 2, "X has no column 'plane'"),
        ({"plain": 2}, 2, "whose values are 1, -1 or 0"),
        ([1, 0], 2, "has 2 entries, but X has 6 columns"),
        ({"plain": 1, 0: -1}, 2, "names a column twice"),
    ],
)
def test_what_cannot_be_promised_is_refused(signs, classes, words):
    X, _ = random_table(np.random.default_rng(0), 60)
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match=words):
        AutoKernelClassifier(monotonic_cst=signs).fit(X, np.arange(60) % classes)


def test_the_box_machine_has_no_such_parameter():
    assert "monotonic_cst" not in AutoBoxClassifier().get_params()


def test_signed_normal_equations_agree_with_bounded_least_squares():
    random = np.random.default_rng(0)
    A, b, signs = random.normal(size=(40, 12)), random.normal(size=40), np.tile([1.0, -1, 0], 4)
    ends = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    found, _ = signed_solution(np.tril(A.T @ A), np.outer(A.T @ b, [-1, 1]), signs)
    assert_allclose(found[:, 1], lsq_linear(A, b, ends, "bvls").x, atol=1e-9)
    assert_allclose(found[:, 0], -found[:, 1])


def test_leaves_get_the_nearest_values_that_are_in_order():
    random = np.random.default_rng(0)
    given, weights = random.normal(size=8), random.uniform(1, 3, 8)

    def rises(values):
        cube = values.reshape(2, 2, 2)
        return np.r_[np.diff(cube, axis=2).ravel(), -np.diff(cube, axis=0).ravel()]

    best = minimize(
        lambda v: weights @ (v - given) ** 2, given, constraints={"type": "ineq", "fun": rises}
    )
    put_in_order(found := given.astype(np.float32), weights, np.array([1.0, 0, -1]))
    assert rises(found).min() >= 0
    assert_allclose(found, best.x, atol=1e-3)


def falling(rows=48):
    months = pd.DataFrame({"month": pd.date_range("2020", periods=rows, freq="MS")})
    return months, 100 - 2.0 * np.arange(rows) + np.random.default_rng(0).normal(size=rows) / 2


def test_a_falling_profit_passes_zero_only_without_bounds():
    months, profit = falling()
    X, later = np.arange(48.0)[:, None], [[70.0]]
    assert AutoKernelRegressor().fit(X, profit).predict(later) == 0
    assert AutoKernelRegressor(bounds=(None, None)).fit(X, profit).predict(later) < -25
    forecaster = boxkernel.AutoKernelForecaster(time="month", horizon=24)
    assert forecaster.fit(months, profit).forecast()["quantile_0.1"].min() == 0
    free = forecaster.set_params(bounds=(None, None)).fit(months, profit).forecast()
    assert free["prediction"].iloc[-1] < -15


def test_no_forecast_or_sample_passes_its_bounds(tmp_path):
    months, profit = falling()
    model = boxkernel.AutoKernelForecaster(time="month", horizon=24, bounds=(-5, 99))
    frame = model.fit(months, 98 - profit.clip(0, 100)).forecast(quantiles=[0.01, 0.99])
    assert frame.iloc[:, 1:].max().tolist() == [99, 99, 99]
    assert model.sample(frame, 200).max() == 99
    assert all(own.max() == 99 for own in answers_everywhere(model, frame[["month"]], tmp_path))
    with pytest.raises(ValueError, match="The target 120 lies outside bounds, -5 to 99"):
        model.update(frame[:1], [120])


@pytest.mark.parametrize(
    ("bounds", "words"),
    [
        ((10, None), "lies outside bounds, 10 to inf"),
        ((3, 1), "with low below high"),
        (5, "a pair"),
        ({"a": (0, 1)}, "of one target must be a pair"),
    ],
)
def test_bad_bounds_are_refused(bounds, words):
    with pytest.raises(ValueError, match=words):
        AutoKernelRegressor(bounds=bounds).fit(np.arange(48.0)[:, None], falling()[1])


@pytest.mark.slow
@pytest.mark.usefixtures("few_steps")
def test_a_direction_that_is_meant_for_the_other_class_gets_a_warning(recwarn):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"income": random.normal(size=400), "age": random.normal(size=400)})
    y = np.where(X["income"] + random.logistic(size=400) < -1, "default", "repaid")
    AutoKernelClassifier(monotonic_cst={"income": 1, "age": 1}).fit(X, y)
    assert not recwarn
    with pytest.warns(UserWarning, match="probability of 'repaid' rises as 'income' rises"):
        AutoKernelClassifier(monotonic_cst={"income": -1}).fit(X, y)
