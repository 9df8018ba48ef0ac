"""Models of series in ONNX."""

import numpy as np
import pandas as pd
import pytest

from boxkernel import AutoKernelForecaster, AutoKernelRegressor, to_onnx
from tests.export.runtime import answers, assert_same

pytestmark = [
    pytest.mark.usefixtures("few_steps"),
    pytest.mark.filterwarnings("ignore::boxkernel.TableWarning"),
]


def shops(times, priced):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"shop": list("abc")}).merge(pd.DataFrame({"time": times}), how="cross")
    y = X["shop"].map({"a": 10, "b": 90, "c": 700}) * random.lognormal(0, 0.05, len(X))
    if priced:
        X["price"] = random.uniform(1, 2, len(X))
        y /= X["price"]
    return X, y, X["time"].isin(times[:-9]) & ~((X["shop"] == "c") & (X["time"] == times[-10]))


@pytest.mark.parametrize("kind", [AutoKernelForecaster, AutoKernelRegressor])
@pytest.mark.parametrize(
    ("times", "priced"),
    [
        (np.arange(40), True),
        (pd.date_range("2020-01-01", periods=40, freq="MS"), False),
        (pd.date_range("2020-01-01", periods=480, freq="B"), True),
        (pd.date_range("2024-10-24 16:00", periods=64, freq="h", tz="Europe/Berlin"), True),
    ],
)
def test_a_graph_gives_the_forecasts_of_python(kind, times, priced):
    X, y, is_past = shops(times, priced)
    model = kind(time="time") if kind is AutoKernelRegressor else kind(time="time", series="shop")
    exported, later = to_onnx(model.fit(X[is_past], y[is_past])), X[~is_past]
    assert "mixture over time" in model.members_
    nudge = 0.5 if times.dtype.kind == "i" else pd.Timedelta(minutes=40)
    for rows in later, later.assign(time=later["time"] + nudge), later[:3].assign(shop="new"):
        assert_same(model, rows, exported)
    if kind is AutoKernelRegressor:
        assert_same(model, X[is_past], exported)
    far = later.assign(time=later["time"] + (99 if nudge == 0.5 else pd.Timedelta(days=3000)))
    assert np.isnan(answers(exported, far)["prediction"]).all()
    assert "steps past the end of each series" in exported.graph.doc_string
