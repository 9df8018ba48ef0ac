"""Monotone columns, exposure, bounds and several targets on the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

from tests.auto.test_exposure import policies
from tests.auto.test_several_targets import houses

pytestmark = pytest.mark.usefixtures("few_steps")


def numbers(outcome, name):
    return np.array(outcome.columns[name], dtype=float)


@pytest.mark.parametrize("labels", [("default", "repaid"), ("yes", "no")])
def test_a_direction_is_about_the_event(run, labels):
    random = np.random.default_rng(0)
    income = random.uniform(10, 90, 300)
    outcome = np.where(random.random(300) < (90 - income) / 250, *labels)
    pd.DataFrame({"income": income, "y": outcome}).to_csv("loans.csv", index=False)
    pd.DataFrame({"income": np.arange(0, 200, 5)}).to_csv("new.csv", index=False)
    promise = f"The probability of '{labels[0]}' never rises as 'income' rises."
    assert promise in run("fit loans.csv --decreasing Income -o m").out
    assert run("inspect m --json").json["monotone"] == {"income": -1}
    risks = numbers(run("predict m new.csv --proba"), f"probability_{labels[0]}")
    assert np.diff(risks).max() <= 0
    assert risks[0] > 2 * risks[-1]
    run("evaluate loans.csv --decreasing income --cv 2 --report r.html")
    assert "never rises as" in Path("r.html").read_text(encoding="utf-8")


def test_counts_are_judged_by_their_deviance_beside_a_constant_rate(run, refused):
    tables = [X.assign(y=y) for X, _, y in (policies(400, 0.4), policies(300, 0.4, seed=1))]
    for table, name in zip(tables, ("train.csv", "new.csv"), strict=True):
        table.to_csv(name, index=False)
    run("fit train.csv --exposure years -o m")
    predicted, (train, new) = numbers(run("predict m new.csv"), "prediction"), tables
    figures = run("evaluate train.csv --exposure years --test new.csv --json --report r.html").json
    constant = new["years"] * train["y"].sum() / train["years"].sum()
    for key, means in {
        "poisson_deviance": predicted,
        "baseline_poisson_deviance": constant,
    }.items():
        assert figures[key] == pytest.approx(mean_poisson_deviance(new["y"], means))
    assert "(always a constant rate)" in run("evaluate train.csv --exposure years --cv 2").out
    new.assign(years=new["years"].mask(new.index == 4, 0)).to_csv("bad.csv", index=False)
    for line in ("predict m bad.csv", "fit bad.csv --exposure years -o n"):
        assert "line 6" in refused(line)


def test_several_targets_are_fitted_scored_explained_and_exported(run):
    X, Y = houses()
    X.join(Y).to_csv("train.csv", index=False)
    X.to_csv("new.csv", index=False, header=False)
    run("fit train.csv --target price,damp --bounds -1,none --bounds damp=-0.02,0.1 -o m")
    assert run("inspect m --json").json["features"] == ["size", "age", "town"]
    found = run("predict m new.csv --no-header --interval 0.9")
    names = [f"{what}_{name}" for name in Y for what in ("prediction", "lower", "upper")]
    assert list(found.columns) == names
    assert numbers(found, "upper_damp").max() <= 0.1
    assert np.nanstd(numbers(found, "prediction_price") - Y["price"]) < 2e4
    scores = run("evaluate train.csv --target price,damp --cv 2 --json --report r.html").json
    assert [own["r2"] > 0.9 for own in scores["targets"].values()] == [True, True]
    assert Path("r.html").read_text(encoding="utf-8").count("How this was tested") == 2
    ranked = run("explain m train.csv --json --rows 1").json["targets"]
    assert [own["importance"][0]["column"] for own in ranked.values()] == ["size", "age"]
    assert run("explain m train.csv --json --target damp").json["importance"][0]["column"] == "age"
    assert run("export m -o m.onnx --json").json["outputs"][0]["shape"] == ["rows", 2]


def test_a_forecast_takes_bounds(run):
    table = pd.DataFrame({"year": np.arange(1990, 2020), "y": 60 - 2 * np.arange(30)})
    table.to_csv("profit.csv", index=False)
    line = "forecast profit.csv --time year --horizon 8"
    assert numbers(run(line), "prediction").min() >= 0
    assert numbers(run(f"{line} --bounds -5,"), "prediction").min() == -5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            "--target price --increasing town",
            "--increasing or --decreasing needs a column of numbers",
        ),
        ("--target town --increasing age", "needs two classes"),
        ("--target price --increasing age --decreasing age", "both name 'age'"),
        ("--target price --increasing age --model ridge", "--model ridge has no --increasing"),
        ("--target price --increasing price", "--target names 'price'"),
        ("--target price --bounds 0,1", "lies outside --bounds, 0 to 1"),
        ("--target price --bounds 7", "expected LOW,HIGH"),
        ("--target price --bounds cost=0,1", "--bounds names 'cost'"),
        ("--target price,damp --model ridge", "predicts one target"),
        ("--target price,town", "A regression needs numbers"),
        ("--target price,damp --task classify", "only to predict numbers"),
        ("--target price --exposure town", "is not a finite number"),
    ],
)
def test_what_cannot_be_honoured_is_refused(refused, options, words):
    X, Y = houses()
    X.join(Y).to_csv("train.csv", index=False)
    assert words in refused(f"fit train.csv -o m {options}")
