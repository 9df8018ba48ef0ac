"""The event is the class that a threshold, the scores of one class and the reasons are about."""

import numpy as np
import pytest
from sklearn import metrics

import boxkernel as bk
from tests.cli.tables import loans, saved
from tests.data import ROOT


def risks(rows=300, seed=0):
    """Neither class is rare, and the one that matters sorts first."""
    frame = loans(rows, seed)
    noise = np.random.default_rng(seed + 9).normal(size=rows)
    return frame.assign(y=np.where(frame.debt + noise > 0.3, "high", "low"))


@pytest.mark.slow
def test_a_named_event_holds_in_every_command(run, refused):
    saved(risks())
    new = saved(risks(seed=1), "new.csv")
    options = "--event HIGH --threshold 0.25"
    assert run(f"fit t.csv --model ridge {options} -o m --json").json["event"] == "high"
    probability = bk.load("m").predict_proba(new)[:, 0]
    flagged = np.array(run("predict m new.csv").columns["prediction"]) == "high"
    assert list(flagged) == list(probability >= 0.25)
    recall = pytest.approx(metrics.recall_score(new.y == "high", flagged))
    scored = f"t.csv --test new.csv --scoring recall {options} --json"
    assert run(f"evaluate {scored} --model ridge").json["score"] == recall
    compared = run(f"compare {scored} --models ridge --no-tune").json
    assert compared["machines"][0]["score"] == recall
    linear = next(each for each in compared["baselines"] if each["model"] == "linear")
    assert linear["score"] == pytest.approx(compared["machines"][0]["score"], abs=0.1)
    other = run("predict m new.csv --event low --threshold 0.25").columns["prediction"]
    assert list(np.array(other) == "low") == list(1 - probability >= 0.25)
    assert "needs a --threshold of its own" in refused("predict m new.csv --event low")


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_model_from_python_has_the_rare_class_for_its_event(run, class_weight):
    frame = saved(loans())
    X = frame[["debt", "income"]]
    model = bk.KernelRidgeClassifier(probability=True, class_weight=class_weight).fit(X, frame.y)
    bk.save(model, "m")
    predicted = np.array(run("predict m t.csv --threshold 0.2").columns["prediction"])
    assert list(predicted == "bad") == list(model.predict_proba(X)[:, 0] >= 0.2)


def test_a_stored_threshold_stays_on_the_second_class(run):
    path = ROOT / "tests/persistence/stored/0.2.0/table-weighted.model"
    figures = run("inspect", path, "--json").json
    assert (figures["event"], figures["threshold"]) == (figures["classes"][1], 0.3)
