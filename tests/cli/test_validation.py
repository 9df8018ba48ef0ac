"""Groups, times, weights, scores and thresholds, held against scikit-learn's own tools."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import boxkernel
from boxkernel.fitting.folds import make_folds
from boxkernel.workflow.training import Recipe
from tests.cli.tables import loans, sales, saved, visits
from tests.forms import plants

RIDGE = make_pipeline(StandardScaler(), boxkernel.KernelRidgeRegressor(fit_intercept=True))
SVM = make_pipeline(StandardScaler(), boxkernel.SupportVectorClassifier())


def test_folds_by_group_take_away_a_flattering_score(run):
    saved(visits())
    plain = run("evaluate t.csv --model box --drop patient --json")
    grouped = run("evaluate t.csv --model box --group patient --json")
    assert "--group patient" in plain.err and "--group" not in grouped.err
    assert plain.json["accuracy"] > 0.95 > 0.7 > grouped.json["accuracy"]
    assert (grouped.json["n_features"], grouped.json["group"]) == (4, "patient")


@pytest.mark.parametrize("command", ["evaluate --model box", "compare --models ridge --no-tune"])
@pytest.mark.slow
def test_a_repeating_identifier_gets_the_score_for_new_ones_too(run, command):
    frame = visits(60).rename(columns={"patient": "patient_id"})
    saved(frame.assign(patient_id=frame.patient_id.mask(frame.index < 3)))
    line = command.replace(" ", " t.csv ", 1)
    figures, out = run(line, "--json").json, run(line).out
    known, new = figures.get("machines", [figures])[0]["accuracy"], figures["unseen"]["accuracy"]
    assert figures["unseen"]["column"] == "patient_id" and known > 0.95 > 0.65 > new
    assert f"{known:.1%} for a known 'patient_id' and {new:.1%} for a new one" in out


@pytest.mark.slow
def test_only_a_test_that_shares_individuals_gets_a_second_score(run):
    frame = saved(visits())
    saved(frame.assign(patient=frame.patient + "b"), "new.csv")
    assert run("evaluate t.csv --model box --test t.csv --json").json["unseen"]["accuracy"] < 0.7
    for option in ("--test new.csv", "--group patient"):
        assert run(f"evaluate t.csv --model box {option} --json").json["unseen"] is None


@pytest.mark.parametrize("option", ["--group patient", "--time visit"])
def test_tuning_and_calibration_keep_to_the_groups_and_times(run, monkeypatch, option):
    frame = saved(visits().assign(visit=np.arange(150) // 3))
    seen, fit = [], boxkernel.KernelSearchCV.fit

    def spy(search, X, y, machine__folds):
        own = frame.set_index("a").loc[X.matrix[:, 0]]
        seen.extend((own.iloc[a], own.iloc[b]) for a, b in [*search.cv, *machine__folds])
        return fit(search, X, y, machine__folds=machine__folds)

    monkeypatch.setattr(boxkernel.KernelSearchCV, "fit", spy)
    run(f"evaluate t.csv {option} --model svm --sigma 1 --tune --probability --cv 2")
    assert len(seen) >= 20  # under --time, new patients are scored too
    for train, test in seen:
        if "group" in option:
            assert not set(train.patient) & set(test.patient)
        else:
            assert train.visit.max() < test.visit.min()


def test_the_automatic_estimator_is_told_of_groups_times_and_weights(run, monkeypatch):
    frame = saved(visits(12).assign(visit=np.arange(60) // 3, w=np.arange(60) % 3 + 1))
    given, fit = [], boxkernel.AutoKernelClassifier.fit

    def spy(model, X, y, sample_weight=None, *, groups=None, folds=None):
        given.append((sample_weight, groups, X.schema.time))
        return fit(model, X, y, sample_weight, groups=groups, folds=folds)

    monkeypatch.setattr(boxkernel.AutoKernelClassifier, "fit", spy)
    run("fit t.csv --model auto --group patient --weight w -o m")
    run("fit t.csv --model auto --time visit -o m")
    (weights, groups, _), (_, _, time) = given
    assert list(weights) == list(frame.w)
    assert list(pd.factorize(groups)[0]) == list(pd.factorize(frame.patient)[0])
    assert time == "visit"


@pytest.mark.parametrize("model", ["auto", "ridge --sigma 2 --tune"])
@pytest.mark.parametrize(
    "roles", ["--time year --cv 2", "--group shift --cv 2", "--group year --time day --cv 2"]
)
@pytest.mark.slow
def test_a_fold_that_trains_on_one_group_or_one_time_is_scored(run, roles, model):
    day, (size, noise) = np.arange(120), np.random.default_rng(0).normal(size=(2, 120))
    columns = {"day": day, "year": 2020 + day // 40, "shift": day % 2, "size": size}
    saved(pd.DataFrame(columns).assign(y=3 * size + 0.3 * noise))
    figures = run(f"evaluate t.csv {roles} --model {model} --json").json
    assert len(figures["fold_scores"]) == 2
    assert max(figures["fold_scores"]) < 0.6 * figures["baseline_rmse"]


def test_probabilities_by_group_are_as_unsure_as_they_should_be(run):
    saved(visits())
    line = "evaluate t.csv --model box --test new.csv --probability --json"
    saved(visits(seed=1), "new.csv")
    plain, grouped = (run(line, how, "patient").json["log_loss"] for how in ("--drop", "--group"))
    assert grouped < 0.8 < 1 < plain
    assert "shares 30 groups of 'patient'" in run(line, "--group", "patient", "-q").err


def test_folds_by_time_are_scikit_learns_on_the_sorted_rows(run):
    frame = saved(sales(240)).sort_values("rate")
    figures = run("evaluate t.csv --model ridge --time rate --drop sold --json").json
    X, y, expected = frame[["size", "rate"]], frame.y, []
    for train, test in TimeSeriesSplit(5).split(X):
        later = X.iloc[test].assign(rate=X.rate.iloc[train].max())  # a time stops at its last value
        predicted = clone(RIDGE).fit(X.iloc[train], y.iloc[train]).predict(later)
        expected.append(metrics.root_mean_squared_error(y.iloc[test], predicted))
    assert figures["fold_scores"] == pytest.approx(expected)
    assert (
        figures["rmse"] > 1.2 * run("evaluate t.csv --model ridge --drop sold --json").json["rmse"]
    )


def test_weights_count_in_training_and_in_every_figure(run):
    frame = saved(loans(200).assign(w=np.random.default_rng(1).integers(0, 5, 200)))
    figures = run("evaluate t.csv --weight w --model svm --scoring f1_macro --json").json
    X, y, w = frame[["debt", "income"]].to_numpy(), frame.y.to_numpy(), frame.w.to_numpy()
    found, matrix = [], 0
    for train, test in make_folds(y, 5, classify=True):
        model = clone(SVM).fit(X[train], y[train], supportvectorclassifier__sample_weight=w[train])
        predicted, weights = model.predict(X[test]), {"sample_weight": w[test]}
        matrix += metrics.confusion_matrix(y[test], predicted, **weights)
        scores = [metrics.get_scorer(name) for name in ("accuracy", "roc_auc", "f1_macro")]
        found.append([score(model, X[test], y[test], **weights) for score in scores])
    assert [figures[key] for key in ("accuracy", "auc", "score")] == pytest.approx(
        np.mean(found, 0)
    )
    assert figures["confusion_matrix"] == matrix.tolist()
    assert figures["n_features"] == 2


def test_weights_reach_the_tuning(run):
    frame = plants(80)
    wrong = frame.assign(kind=np.where(frame.kind == "tall", "naïve", "tall"), w=0)
    saved(pd.concat([frame.assign(w=1), wrong]))
    run("fit t.csv --target kind --weight w --tune --model ridge -o m")
    new = plants(30, seed=1)
    assert boxkernel.load("m").score(new, new.kind) > 0.85


@pytest.mark.parametrize("folds", [40, 10])
@pytest.mark.slow
def test_the_rmse_of_tiny_folds_is_pooled(run, folds):
    frame = saved(sales(40).drop(columns="sold"))
    cv = make_folds(frame.y, folds, classify=False)
    predicted = cross_val_predict(RIDGE, frame[["size", "rate"]], frame.y, cv=cv)
    rmse = metrics.root_mean_squared_error(frame.y, predicted)
    figures = run(f"evaluate t.csv --model ridge --cv {folds} --scoring r2 --json").json
    assert figures["rmse"] == pytest.approx(rmse)
    assert figures["score"] == pytest.approx(metrics.r2_score(frame.y, predicted))
    assert figures["baseline_rmse"] > frame.y.std(ddof=0)


@pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy", "matthews_corrcoef"])
def test_a_named_score_is_scikit_learns(run, scoring):
    frame = saved(loans(signal=3))
    X, y = frame[["debt", "income"]], frame.y
    expected = cross_val_score(SVM, X, y, cv=make_folds(y, 5, classify=True), scoring=scoring)
    outcome = run(f"evaluate t.csv --model svm --scoring {scoring} --json")
    assert outcome.json["score"] == pytest.approx(expected.mean())


@pytest.mark.slow
def test_scores_of_one_class_are_of_the_rare_one(run):
    frame = saved(loans(signal=3))
    X, y = frame[["debt", "income"]], (frame.y == "bad").astype(int)
    folds = make_folds(frame.y, 5, classify=True)
    for scoring in ("f1", "average_precision"):
        figures = run(f"evaluate t.csv --model svm --scoring {scoring} --json").json
        expected = cross_val_score(SVM, X, y, cv=folds, scoring=scoring).mean()
        assert (figures["event"], figures["score"]) == ("bad", pytest.approx(expected, abs=1e-3))
        run(f"fit t.csv --model ridge --sigma 2 --tune --scoring {scoring} -o m")


@pytest.mark.slow
def test_no_winner_is_named_that_a_constant_guess_equals(run):
    saved(loans(signal=0.9))
    line = "compare t.csv --no-tune --models svm,ridge,box"
    figures, out = run(line, "--json").json, run(line).out
    assert (figures["best"], figures["smallest"]) == (None, None)
    assert "scores best" not in out and "No machine does clearly better" in out
    assert "average precision" in out and " 0 of " in out


@pytest.mark.slow
def test_the_scoring_decides_the_ranking_and_the_verdict(run):
    saved(loans(600))
    line = "compare t.csv --no-tune --models svm,ridge --scoring roc_auc"
    figures = run(line, "--json").json
    best, other = figures["machines"]
    assert (figures["best"], other["model"]) == ("ridge", "svm")
    assert other["behind"] == pytest.approx(best["auc"] - other["auc"])
    assert other["accuracy"] >= best["accuracy"] - 0.01
    assert "ridge scores best by AUC" in run(line).out


@pytest.mark.parametrize("event", ["bad", "late"])
@pytest.mark.slow
def test_a_threshold_on_the_rare_class_is_stored_applied_and_tabulated(run, event):
    saved(loans().replace({"y": {"bad": event}}))
    new, threshold = saved(loans(300, seed=1).replace({"y": {"bad": event}}), "new.csv"), 0.17
    fitted = run(f"fit t.csv --model box --threshold {threshold} -o m --json").json
    assert (fitted["threshold"], fitted["event"]) == (threshold, event)
    model = boxkernel.load("m")
    chances = model.predict_proba(new)[:, list(model.classes_).index(event)]
    assert list(model.predict(new) == event) == list(chances >= threshold)
    for option, used in (("", threshold), ("--threshold 0.4", 0.4)):
        predicted = np.array(run(f"predict m new.csv {option}").columns["prediction"])
        assert list(predicted == event) == list(chances >= used)
    figures = run(f"evaluate t.csv --model box --test new.csv --threshold {threshold} --json").json
    assert figures["accuracy"] == model.score(new, new.y) < figures["majority_rate"]
    assert figures["score"] == metrics.balanced_accuracy_score(new.y, model.predict(new))
    assert figures["beats_constant"]
    is_event = (new.y != "good").to_numpy()
    assert threshold in [row["threshold"] for row in figures["thresholds"]]
    for row in figures["thresholds"]:
        flagged = chances >= row["threshold"]
        _, false, missed, caught = metrics.confusion_matrix(is_event, flagged).ravel()
        assert (row["caught"], row["missed"], row["false_alarms"]) == (caught, missed, false)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate t.csv --group ward", "no column 'ward' (--group)"),
        ("evaluate t.csv --group site", "'site' is the same in every row"),
        ("evaluate t.csv --group arm", "--group names 3 groups, too few for 5 folds. Give --cv 3."),
        ("compare t.csv --time arm_number --cv 3", "3 times, too few for 3 folds. Give --cv 2."),
        ("fit t.csv --time arm_number --group side --tune -o m", "too few groups and times"),
        ("evaluate t.csv --group status --cv 2", "two groups in each of two classes"),
        ("evaluate t.csv --time arm_number --cv 2 --repeats 2", "--repeats does not apply"),
        ("evaluate t.csv --time arm_number --cv 2 --group side", "in other groups"),
        ("evaluate t.csv --weight a", "is no weight"),
        ("fit t.csv --target arm --threshold 0.3 -o m", "'arm' has 3 classes"),
        ("compare t.csv --target arm --threshold 0.3", "--threshold needs two classes"),
        ("evaluate t.csv --target a --threshold 0.3", "'a' is an amount"),
        ("evaluate t.csv --event sick", "--event names 'sick', but the classes are"),
        ("compare t.csv --target arm --event a", "--event needs two classes"),
        ("fit t.csv --target a --event 1 -o m", "'a' is an amount"),
        ("evaluate t.csv --threshold 30", "from 0 to 1"),
        ("compare t.csv --target a --scoring neg_max_error --weight side", "takes no weights"),
        ("compare t.csv --scoring best", "Choose from accuracy"),
    ],
)
def test_each_mistake_gets_one_message_before_any_fit(refused, monkeypatch, line, cause):
    if "--tune" not in line:
        monkeypatch.setattr(Recipe, "fit", lambda *_, **__: pytest.fail("a fit was begun"))
    k = np.arange(150)
    frame = visits().assign(
        site="A", arm=np.array(list("uvw"))[k % 3], arm_number=k % 3, side=k % 2
    )
    saved(frame.assign(status=frame.y))
    assert cause in refused(line)


def test_what_a_model_cannot_give_is_refused(run, refused):
    saved(sales())
    run("fit t.csv --model lasso --max-time 60 -o amounts")
    run("fit train.csv --model box --target kind -o classes")
    run("fit train.csv --model box --target soil --probability -o three")
    assert "--model auto, ridge or rvm" in refused("predict amounts t.csv --interval 0.9")
    assert "predicts classes" in refused("predict classes new.csv --interval 0.9")
    assert "between 0 and 1" in refused("predict amounts t.csv --interval 90")
    assert "Fit it with --probability" in refused("predict classes new.csv --threshold 0.2")
    assert "has 3 classes" in refused("predict three new.csv --threshold 0.2 -o out.csv")
    assert not Path("out.csv").exists()
