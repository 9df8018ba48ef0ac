from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance

import boxkernel as bk
from tests.data import ROOT


@pytest.fixture
def loans(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"shoe": random.normal(size=90), "debt": random.normal(size=90)})
    table["job\x1b"] = random.choice(["cook", "nurse"], 90)
    table["label"] = np.where(table["debt"] + (table["job\x1b"] == "cook") > 0.8, "01", "00")
    table.loc[2, "label"] = None
    Path("loans.csv").write_text("Loans of 2024\n\n" + table.to_csv(index=False))
    table.drop(columns="label").to_csv("open.csv", index=False)
    return table


@pytest.mark.parametrize("options", ["", "--model auto", "--model svm --threshold 0.1"])
@pytest.mark.slow
def test_columns_are_ranked_and_training_rows_go_by_their_lines(options, run, loans):
    run(f"fit loans.csv -o m.model {options}")
    found = run("explain m.model loans.csv --json --rows", ",".join(map(str, range(1, 13)))).json
    assert found["scoring"] == "roc_auc"
    assert [own["column"] for own in found["importance"]] == ["debt", "job\x1b", "shoe"]
    predicted = run("predict m.model loans.csv").columns["prediction"]
    assert [own["prediction"] for own in found["rows"]] == predicted[:12]
    selves = 0
    for own in found["rows"]:
        carried = pd.DataFrame(own["training_rows"]).set_index("line")
        assert own["line"] == own["row"] + 3
        assert 6 not in carried.index  # which had no label
        if own["line"] in carried.index:
            selves += 1
            assert carried["similarity"][own["line"]] == pytest.approx(1)
        assert sum(c["effect"] for c in own["columns"]) + own["baseline"] == pytest.approx(
            own["score"]
        )
    assert selves


def test_the_terminal_gets_tables_with_or_without_a_target(run, loans):
    run("fit loans.csv -o m.model")
    shown = run("explain m.model open.csv --rows 2 --top 2").out
    assert "fall in accuracy" in shown and "against the model's own" in shown
    assert f"Row 2 (line 3) is predicted as '{loans['label'][1]}', with a score of " in shown
    assert "for '01'" in shown and "If every row had the same 'debt'" in shown
    assert "1 other column" in shown and "training line" in shown
    assert "job\\x1b" in shown and "\x1b" not in shown
    loans[:1].to_csv("one.csv", index=False)
    shown = run("explain m.model one.csv").out
    assert "Which columns" not in shown and "the mean score of some training rows" in shown


def test_the_event_signs_the_reasons_and_the_curves(run, loans):
    run("fit loans.csv --model ridge --probability -o m.model")
    line = "explain m.model loans.csv --rows 1 --json"
    usual, other = run(line).json, run(line, "--event", "00").json
    assert (usual["rows"][0]["event"], other["rows"][0]["event"]) == ("01", "00")
    effects = [[c["effect"] for c in found["rows"][0]["columns"]] for found in (usual, other)]
    assert effects[0] == pytest.approx(-np.array(effects[1]))
    debt, job = usual["curves"][:2]
    assert (
        debt["column"] == "debt"
        and debt["probability_01"][0] < 0.1 < 0.8 < debt["probability_01"][-1]
    )
    assert job["values"] == ["cook", "nurse"]
    assert other["curves"][1]["probability_00"] == pytest.approx(
        1 - np.array(job["probability_01"])
    )


def test_another_file_can_be_the_background(run, loans):
    run("fit loans.csv -o m.model")
    loans[:1].to_csv("one.csv", index=False)
    (row,) = run("explain m.model one.csv --background one.csv --json").json["rows"]
    assert row["baseline"] == pytest.approx(row["score"])


def test_a_model_saved_from_python_takes_its_target_by_name(run, loans):
    X = loans[["shoe", "debt"]]
    bk.save(bk.KernelRidgeRegressor().fit(X, X["debt"] * 2), "m.model")
    X.assign(twice=X["debt"] * 2).to_csv("x.csv", index=False)
    found = run("explain m.model x.csv --target twice --scoring r2 --rows 1 --json").json
    expected = permutation_importance(bk.load("m.model"), X, X["debt"] * 2, random_state=0)
    assert found["importance"][0]["loss"] == pytest.approx(expected.importances_mean[1])
    assert found["rows"][0]["training_rows"][0].keys() == {"row", "similarity", "contribution"}


def test_a_model_of_strings_has_reasons_but_no_ranking(run, refused):
    model = ROOT / "tests/persistence/stored/0.1.0/table-text.model"
    loaded = bk.load(model)
    word = loaded.machine.support_vectors_[0]
    pd.DataFrame({loaded.schema.names[0]: [word] * 5}).to_csv("words.csv", index=False)
    assert "no columns to rank" in refused("explain", model, "words.csv")
    (own,) = run("explain", model, "words.csv", "--rows", 1, "--json").json["rows"]
    assert max(row["similarity"] for row in own["training_rows"]) == 1


def test_mistakes_get_one_message(run, refused, loans):
    run("fit loans.csv --model box -o m.model")
    assert "--rows names 91, but loans.csv has 90 rows" in refused(
        "explain m.model loans.csv --rows 91"
    )
    assert "--rows" in refused("explain m.model loans.csv --rows 0")
    assert "no column 'paid'" in refused("explain m.model loans.csv --target paid")
    assert "predicts from" in refused("explain m.model loans.csv --target debt")
    assert "--scoring" in refused("explain m.model loans.csv --scoring best")
    assert "--probability" in refused("explain m.model loans.csv --scoring neg_log_loss")
    assert "lacks" in refused("explain m.model new.csv")
    loans.assign(label="02").to_csv("other.csv", index=False)
    assert "hold '02', but the model's classes" in refused("explain m.model other.csv")
