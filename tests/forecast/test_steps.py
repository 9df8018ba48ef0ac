"""The step and the seasons, from the times alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from boxkernel.forecast.panel import Panel
from boxkernel.forecast.steps import step_of


def seconds(times):
    return pd.DatetimeIndex(times).to_numpy("datetime64[s]").astype(float)


def step_for(times):
    return step_of(np.zeros(len(times), int), seconds(times), are_dates=True)


@pytest.mark.parametrize(
    ("frequency", "count", "periods", "name"),
    [
        ("min", 300, (1440, 10080), "1 minute"),
        ("15min", 400, (96, 672), "15 minutes"),
        ("h", 400, (24, 168), "1 hour"),
        ("bh", 400, (8, 40), "1 hour, when open"),
        ("D", 9, (7,), "1 day"),
        ("B", 40, (5,), "1 day, when open"),
        ("W", 9, (52.1775,), "1 week"),
        ("2W-MON", 9, (26.08875,), "2 weeks"),
        ("4W", 20, (13.044375,), "4 weeks"),
        ("MS", 3, (12,), "1 month"),
        ("ME", 14, (12,), "1 month"),
        ("BME", 14, (12,), "1 month"),
        ("BMS", 14, (12,), "1 month"),
        ("QS", 5, (4,), "3 months"),
        ("QE-NOV", 5, (4,), "3 months"),
        ("YS-APR", 3, (), "1 year"),
        ("YE", 3, (), "1 year"),
    ],
)
def test_a_step_carries_on_as_pandas_does(frequency, count, periods, name):
    times = pd.date_range("2021-01-04", periods=count + 30, freq=frequency)
    step = step_for(times[:count])
    index = step.index(seconds(times))
    assert_array_equal(np.diff(index), 1)
    assert_array_equal(step.times(index), seconds(times))
    assert (step.periods, str(step)) == (pytest.approx(periods), name)


@pytest.mark.parametrize(
    ("frequency", "asked", "holder"),
    [
        ("MS", "2030-11-30 18:00", "2030-11-01"),
        ("ME", "2030-12-01", "2030-12-31"),
        ("QE", "2030-04-01", "2030-06-30"),
        ("QS", "2030-06-30", "2030-04-01"),
        ("YE", "2030-01-01", "2030-12-31"),
        ("D", "2030-01-01 23:59", "2030-01-01"),
        ("B", "2030-01-06", "2030-01-04"),
    ],
)
def test_a_later_date_means_the_period_that_holds_it(frequency, asked, holder):
    step = step_for(pd.date_range("2001-01-01", periods=20, freq=frequency))
    assert step.times(step.index(seconds([asked]))) == seconds([holder])


def test_gaps_leave_the_step_as_it_is_and_events_have_none():
    random = np.random.default_rng(0)
    for frequency in ("D", "MS", "W"):
        times = pd.date_range("2001-01-01", periods=200, freq=frequency)
        assert str(step_for(times[random.random(200) < 0.6])) == str(step_for(times))
    assert step_for(pd.to_datetime(np.sort(random.integers(10**8, size=200)), unit="s")) is None


@pytest.mark.parametrize("size", [1, 5, 0.1])
def test_plain_numbers_have_a_step(size):
    times = 1990 + size * np.arange(40)
    step = step_of(np.zeros(30, int), times[:30], are_dates=False)
    assert_array_equal(np.diff(step.index(times)), 1)


@pytest.mark.parametrize("period", [None, 4, 7, 12, 52])
def test_the_season_of_plain_numbers_is_found(period):
    random, index = np.random.default_rng(0), np.arange(300)
    y = random.normal(0, 0.3, 300).cumsum() + random.normal(0, 0.3, 300)
    y += 3 * random.normal(size=period)[index % period] if period else 0
    assert Panel.of(0 * index, index, y).apparent_periods(340) == ((period,) if period else ())
