"""Dates, text and codes on the command line."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import boxkernel
from boxkernel.readers import batches
from tests.tables import BAD, GOOD, reviews, sales

pytestmark = pytest.mark.usefixtures("few_steps")


def test_a_file_of_dates_and_amounts_is_forecast_as_in_python(run):
    X, y, _ = sales(330)
    frame = X.assign(amount=y.round(2))
    frame[:300].to_csv("sales.csv", index=False, date_format="%d/%m/%Y")
    frame[305:312].to_csv("next.csv", index=False, date_format="%d/%m/%Y")  # 1 to 7 November
    run("fit sales.csv --target amount --time date --model auto -o m")
    expected = boxkernel.AutoKernelRegressor(time="date").fit(X[:300], frame.amount[:300])
    found = np.array(run("predict m next.csv").columns["prediction"], dtype=float)
    assert_allclose(found, expected.predict(X[305:312]), rtol=1e-9)
    assert "date, day first" in run("inspect m").out


@pytest.mark.parametrize("classify", [False, True])
def test_the_report_plots_a_forecast_over_time(run, classify):
    X, y, _ = sales(200)
    X.assign(y=X.date.dt.day_of_week > 3 if classify else y).to_csv("sales.csv", index=False)
    figures = run("evaluate sales.csv --time date --report r.html --json").json
    assert figures["beats_constant"] and figures["time"] == "date"
    assert "Predictions and actual values over time" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("model", ["auto", "box", "svm"])
def test_text_is_learnt_streamed_and_explained(run, monkeypatch, model):
    for name, (X, y) in {"a.csv": reviews(200), "b.csv": reviews(300, seed=1)}.items():
        X.assign(label=y).to_csv(name, index=False)
    run(f"fit a.csv --model {model} -o m")
    whole = run("predict m b.csv").columns["prediction"]
    assert np.mean(whole == y) > 0.95
    monkeypatch.setattr(batches, "BATCH_CELLS", 1)
    assert run("predict m b.csv").columns["prediction"] == whole
    assert run("explain m b.csv --rows 1 --json").json["rows"][0]["words"][0]["word"] in GOOD + BAD
    assert "the words that moved that score" in run("explain m b.csv --rows 1").out


def test_export_of_free_text_is_refused_with_the_way_out(run, refused):
    X, y = reviews(60)
    X.assign(label=y, x=np.sin(range(60))).to_csv("a.csv", index=False)
    run("fit a.csv --text review -o m")
    message = refused("export m -o m.onnx")
    assert "free text in 'review'. Fit it again, and name the text in --drop" in message
