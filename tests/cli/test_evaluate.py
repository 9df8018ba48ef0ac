import base64
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import boxkernel
from boxkernel.fitting.folds import make_folds
from tests.forms import plants


def test_the_figures_are_scikit_learns_with_scaling_inside_each_fold(run):
    figures = run("evaluate sample:wdbc --model box --json").json
    X, y = load_breast_cancer(return_X_y=True)
    y = 1 - y  # benign sorts first
    model = make_pipeline(StandardScaler(), boxkernel.BoxKernelClassifier())
    folds = make_folds(y, 5, classify=True)
    scores = cross_validate(model, X, y, cv=folds, scoring=["accuracy", "roc_auc"])
    predicted = cross_val_predict(model, X, y, cv=folds)
    expected = {
        "accuracy": scores["test_accuracy"].mean(),
        "accuracy_std": scores["test_accuracy"].std(ddof=1),
        "auc": scores["test_roc_auc"].mean(),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
        "majority_rate": 357 / 569,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert figures["confusion_matrix"] == metrics.confusion_matrix(y, predicted).tolist()
    assert figures["per_class"]["malignant"] == {
        "precision": metrics.precision_score(y, predicted),
        "recall": metrics.recall_score(y, predicted),
        "rows": 212,
    }


@pytest.mark.slow
def test_regression(run):
    figures = run("evaluate sample:diabetes --model ridge --json --report r.html").json
    X, y = load_diabetes(return_X_y=True)
    model = make_pipeline(StandardScaler(), boxkernel.KernelRidgeRegressor(fit_intercept=True))
    folds = make_folds(y, 5, classify=False)
    predicted = cross_val_predict(model, X, y, cv=folds)
    errors = [metrics.root_mean_squared_error(y[test], predicted[test]) for _, test in folds]
    assert figures["rmse"] == pytest.approx(np.mean(errors))
    assert figures["r2"] == pytest.approx(metrics.r2_score(y, predicted))
    assert Path("r.html").read_text("utf-8").count("<img") == 5 + 4  # with the what-if curves


def test_a_test_file_is_scored_by_the_model_of_all_training_rows(run):
    new = plants(30, seed=1)
    new.loc[0, "kind"] = "shrub"
    new.iloc[:, ::-1].to_csv("new.csv", index=False, sep=";")
    outcome = run(
        "evaluate train.csv --model box --target kind --test new.csv --probability --json"
    )
    run("fit train.csv --model box --target kind -o m")
    assert outcome.json["accuracy"] == boxkernel.load("m").score(new, new.kind)
    assert outcome.json["per_class"]["shrub"] == {"precision": None, "recall": 0, "rows": 1}
    assert "no rows of 'shrub'" in outcome.err


@pytest.mark.slow
def test_tuning_sees_only_a_folds_training_rows(run, monkeypatch):
    sizes, fit = [], boxkernel.KernelSearchCV.fit

    def spy(search, X, y):
        sizes.append(len(y))
        return fit(search, X, y)

    monkeypatch.setattr(boxkernel.KernelSearchCV, "fit", spy)
    figures = run("evaluate train.csv --target kind --tune --cv 2 --json").json
    assert (sizes, len(figures["tuned"])) == ([40, 40], 2)


def test_the_seed_and_repeats_set_the_folds(run):
    def scores(options):
        return run(f"evaluate train.csv --model box --target kind --json {options}").json[
            "fold_scores"
        ]

    assert scores("--repeats 2") == scores("") + scores("--seed 1")


def test_a_score_near_a_guess_is_called_so(run):
    assert "not clearly better" not in run("evaluate train.csv --model box --target kind").out
    out = run("evaluate train.csv --target kind --drop height,soil --margin 2").out
    assert "not clearly better than always answering the commonest class" in out
    assert "margin=2, drop=height,soil" in out


def test_long_labels_are_numbered_in_the_confusion_matrix(run):
    frame = plants(80)
    frame.assign(kind=frame.kind * 6).to_csv("train.csv", index=False)
    header, _, last = run("evaluate train.csv --model box --target kind").out.splitlines()[-3:]
    assert (header.split()[-2:], last.split()[:2]) == (["#1", "#2"], ["#2", "tall" * 6])


def test_a_class_of_one_row(run, refused):
    Path("t.csv").write_text("x,y\n.1,a\n.2,a\n.3,a\n.9,b\n")
    assert "two rows in each of two classes" in refused("evaluate t.csv")


@pytest.mark.slow
def test_labels_stay_text_in_the_terminal_the_page_and_the_plots(run):
    labels = ["=1+1", "<b>x</b>", "[red]", "$x$", r"$\bad$", "\x1b[31m"]
    frame = pd.DataFrame({"x": np.arange(30) % 6 + 0.5, "<script>": labels * 5})
    frame.to_csv("odd.csv", index=False)
    outcome = run("evaluate odd.csv --target <script> --report r.html")
    page = Path("r.html").read_text("utf-8")
    picture = base64.b64decode(re.search(r"base64,([^\"]+)", page)[1])
    drawn = list(ElementTree.fromstring(picture).itertext())
    for label in [*labels[:-1], r"\x1b[31m"]:
        assert label in outcome.out and label in unescape(page) and label in drawn
    assert "\x1b" not in outcome.out + outcome.err + page
    assert not re.search("<b>|<script|https?:|href", page)


def test_a_score_on_the_training_rows_comes_with_a_warning(run):
    command = "evaluate train.csv --model box --target kind --quiet --test"
    assert "training data again" in run(command, "./train.csv").err
    assert run(command, "new.csv").err == ""


@pytest.mark.parametrize("as_dates", [True, False])
def test_a_forecast_names_the_periods_and_counts_the_rows_that_it_tests(run, as_dates):
    years = np.arange(1960, 2020)
    times = [f"{year}-01-01" for year in years] if as_dates else years
    pd.DataFrame({"when": times, "y": np.sin(years / 5)}).to_csv("years.csv", index=False)
    command = "evaluate years.csv --time when --cv 3 --model ridge"
    found = run(command, "--json").json
    assert (found["n_rows"], found["n_test_rows"]) == (60, 45)
    assert found["periods"] == [[str(times[k]), str(times[k + 14])] for k in (15, 30, 45)]
    assert f"{times[45]} to {times[59]}" in run(command).out


@pytest.mark.parametrize(("noise", "is_remarked"), [(1.0, False), (3.0, True)])
def test_intervals_that_hold_too_few_values_are_remarked_on(run, noise, is_remarked):
    random = np.random.default_rng(0)
    for name, size in {"past.csv": 1.0, "later.csv": noise}.items():
        x = random.normal(size=300)
        pd.DataFrame({"x": x, "y": x + random.normal(0, size, 300)}).to_csv(name, index=False)
    assert (
        "too narrow" in run("evaluate past.csv --test later.csv --model ridge").out
    ) == is_remarked
