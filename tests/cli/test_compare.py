import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from boxkernel.fitting.folds import make_folds
from boxkernel.selection.intervals import paired_interval
from tests.cli.tables import loans


def by_name(figures):
    return {machine["model"]: machine for machine in figures["machines"]}


@pytest.mark.slow
def test_machines_are_tuned_on_the_same_folds(run):
    machines = by_name(run("compare train.csv --target kind --cv 2 --models ridge,svm --json").json)
    alone = run("evaluate train.csv --target kind --cv 2 --model svm --tune --json").json
    assert machines["svm"]["fold_scores"] == alone["fold_scores"]
    assert machines["svm"]["tuned"] == alone["tuned"] != []


@pytest.mark.slow
def test_the_best_and_the_smallest_of_all_machines(run):
    figures = run("compare train.csv --target kind --no-tune --json --cv 2").json
    machines = by_name(figures)
    assert set(machines) == {
        "box",
        "svm",
        "nu-svm",
        "ls-svm",
        "ridge",
        "lasso",
        "rvm",
        "auto-box",
        "auto",
    }
    best = machines[figures["best"]]
    assert best["accuracy"] == max(machine["accuracy"] for machine in machines.values())
    level = [m["support_vectors"] for m in machines.values() if not m["exceeds_noise"]]
    assert machines[figures["smallest"]]["support_vectors"] == min(level)


@pytest.mark.parametrize("test", ["", "--test new.csv"])
@pytest.mark.slow
def test_a_real_difference_exceeds_the_noise(run, test):
    for seed, name in enumerate(["train.csv", "new.csv"]):
        X, y = make_circles(100, noise=0.05, factor=0.3, random_state=seed)
        pd.DataFrame(X, columns=["a", "b"]).assign(y=y).to_csv(name, index=False)
    line = f"compare train.csv --no-tune --models svm,lasso,box --alpha 100 {test}"
    figures = run(line, "--json").json
    best, _, worst = figures["machines"]
    assert (worst["model"], worst["exceeds_noise"], best["exceeds_noise"]) == ("lasso", True, False)
    assert worst["behind"] == pytest.approx(best["accuracy"] - worst["accuracy"])
    assert figures["smallest"] != "lasso"
    if not test:
        behind = np.subtract(best["fold_scores"], worst["fold_scores"])
        assert worst["interval"] == pytest.approx(paired_interval(behind, 1 / 4)[1:])
    assert "Worse beyond the noise: lasso." in run(line).out


def test_regression_ranks_by_error(run):
    figures = run("compare train.csv --target height --no-tune --test new.csv --json").json
    best, *_, worst = figures["machines"]
    assert set(by_name(figures)) == {"svm", "ridge", "lasso", "rvm", "adaptive-ridge", "auto"}
    assert worst["behind"] == pytest.approx(worst["rmse"] - best["rmse"])
    assert worst["behind"] > 0


@pytest.mark.slow
def test_the_baselines_are_scikit_learns_on_the_same_folds(run):
    frame = loans(200, signal=3)
    frame.to_csv("t.csv", index=False)
    line = "compare t.csv --no-tune --models ridge --cv 3 --class-weight bad=4"
    figures, y = run(line, "--json").json, (frame.y == "good").astype(int)
    expected = {
        "linear": make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 4, 1: 1})),
        "boosting": HistGradientBoostingClassifier(class_weight={0: 4, 1: 1}),
    }
    X, folds = frame[["debt", "income"]], make_folds(y, 3, classify=True)
    assert set(by_name(figures)) == {"ridge"} and len(figures["baselines"]) == 2
    for found in figures["baselines"]:
        with threadpool_limits(1):
            scores = cross_val_score(expected[found["model"]], X, y, cv=folds)
        assert found["fold_scores"] == pytest.approx(scores)
    assert "boosting*" in run(line).out


def test_a_machine_that_refuses_is_left_out_with_its_reason(run, refused):
    outcome = run("compare train.csv --target kind --no-tune --models box,nu-svm --nu 0.99")
    assert "box scores best" in outcome.out
    assert "nu-svm was left out: " in outcome.out
    assert "--nu does not apply to box" in outcome.err
    assert "nu-svm: " in refused(
        "compare train.csv --target kind --no-tune --models nu-svm --nu .99"
    )
    assert "has --nu" in refused("compare train.csv --target kind --models box,svm --nu 0.5")
