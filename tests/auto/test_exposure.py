"""Counts and costs that are proportional to an exposure."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mean_poisson_deviance

from boxkernel import AutoKernelRegressor, explain
from boxkernel.ensemble.counts import learn_dispersion


def policies(rows, rate, seed=0):
    """The table, the expected claims and the claims."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.uniform(18, 80, rows),
            "area": random.choice(["town", "country"], rows),
            "years": random.uniform(0.05, 2, rows),
        }
    )
    means = rate * X["years"] * np.exp((45 - X["age"]) / 30 + 0.5 * (X["area"] == "town"))
    return X, means.to_numpy(), random.poisson(means)


def held(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize("rate", [0.05, 5, 3000])
def test_counts_are_nearly_as_good_as_the_truth_and_have_whole_quantiles(rate):
    (X, _, y), (new, means, truth) = policies(3000, rate), policies(20_000, rate, seed=1)
    model = AutoKernelRegressor(exposure="years").fit(X, y)
    found, quantiles = model.predict(new), model.predict_quantiles(new, [0.05, 0.5, 0.95])
    assert mean_poisson_deviance(truth, found) < 1.04 * mean_poisson_deviance(truth, means)
    assert_allclose(model.predict(new.assign(years=new["years"] * 1000)), 1000 * found)
    assert found.min() > 0
    assert np.array_equal(quantiles, quantiles.round())
    assert held(model, new, truth) > 0.88
    assert_allclose(
        quantiles.mean(0),
        stats.poisson.ppf([[0.05, 0.5, 0.95]], means[:, None]).mean(0),
        rtol=0.1,
        atol=0.06,
    )


@pytest.mark.parametrize("rate", [0.2, 30])
def test_costs_in_any_unit_have_ranges_that_hold(rate):
    def costs(counts):
        return np.rint(np.random.default_rng(2).gamma(counts, 2000))

    (X, _, y), (new, means, truth) = policies(3000, rate), policies(20_000, rate, seed=1)
    model = AutoKernelRegressor(exposure="years").fit(X, costs(y))
    assert np.mean(abs(np.log(model.predict(new) / (2000 * means)))) < 0.15
    above = np.mean(costs(truth)[:, None] > model.predict_quantiles(new, [0.9, 0.99]), axis=0)
    assert_allclose(above, [0.1, 0.01], rtol=0.45)
    assert (model.predict_quantiles(new, 0.3) == 0).mean() == pytest.approx(
        np.mean(np.exp(-means) > 0.3), abs=0.05
    )


def test_the_dispersion_of_a_negative_binomial_is_found():
    random = np.random.default_rng(0)
    means = random.uniform(0.5, 30, 20_000)
    y = 1.0 * random.poisson(means * random.gamma(4, 1 / 4, len(means)))
    found = learn_dispersion(means, y, np.ones(len(y)), is_whole=True)
    assert_allclose(found.variance(means), means + means**2 / 4, rtol=0.08)


def test_cells_of_equal_rows_and_a_table_of_the_exposure_alone(few_steps):
    X, _, y = policies(2000, 1)
    for names in (["area", "years"], ["years"]):
        model = AutoKernelRegressor(exposure="years").fit(X[names], y)
        cells = X["area"] if "area" in names else 0 * y
        totals = pd.DataFrame({"found": model.predict(X[names]), "true": y}).groupby(cells).sum()
        assert_allclose(totals["found"], totals["true"], rtol=0.03)
        assert held(model, X[names], y) > 0.88


@pytest.mark.parametrize("claims", [0, 1])
def test_next_to_no_claims_still_give_a_rate_above_zero(claims, few_steps):
    X, _, y = policies(200, 0)
    y[:claims] = 1
    model = AutoKernelRegressor(exposure="years").fit(X, y)
    assert 0 < model.predict(X).min() <= model.predict(X).mean() < 0.02
    assert np.median(model.predict_interval(X)) == 0


def test_groups_times_and_reasons(few_steps):
    X, means, y = policies(600, 3)
    X["day"] = pd.date_range("2023", periods=600)
    for time, groups in (("day", None), (None, np.arange(600) // 5)):
        model = AutoKernelRegressor(exposure="years", time=time).fit(X, y, groups=groups)
        assert np.std(np.log(model.predict(X) / means)) < 0.1
    reasons = explain(model, X).row(0)
    assert reasons.baseline + reasons.columns["effect"].sum() == pytest.approx(model.predict(X)[0])


@pytest.mark.parametrize(
    ("cell", "words"), [(0, "is no exposure"), (-1, "above 0"), (np.nan, "is missing")]
)
def test_a_bad_exposure_is_refused_with_its_row(cell, words, few_steps):
    X, _, y = policies(60, 1)
    bad = X.assign(years=X["years"].mask(X.index == 7, cell))
    model = AutoKernelRegressor(exposure="years")
    for call in (lambda: model.fit(bad, y), lambda: model.fit(X, y).predict(bad)):
        with pytest.raises(ValueError, match=f"row 7.*{words}"):
            call()


def test_a_negative_count_is_refused():
    X, _, y = policies(60, 1)
    with pytest.raises(ValueError, match="cannot be negative, but a target is -1"):
        AutoKernelRegressor(exposure="years").fit(X, y - 1)
