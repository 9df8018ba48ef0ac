"""A long table of monthly sales, for the tests of forecasts."""

import numpy as np
import pandas as pd

SHOPS = "--target sales --time month --series shop"
SIZES = {"a": 10, "b": 300, "c": 100_000}


def shops(sizes=SIZES, months=48, noise=0.02):
    """From January 2020, with a peak in each December."""
    times = pd.date_range("2020-01", periods=months, freq="MS")
    table = pd.DataFrame({"shop": list(sizes)}).merge(pd.DataFrame({"month": times}), how="cross")
    usual = table.shop.map(sizes) * (1 + 0.5 * (table.month.dt.month == 12))
    factors = np.random.default_rng(0).normal(1, noise, len(table))
    return table.assign(sales=(usual * factors).round(3))
