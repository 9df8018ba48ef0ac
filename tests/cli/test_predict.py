import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import boxkernel
from tests.forms import FORMS, plants, saved
from tests.persistence.test_model_file import edit

NEW = plants(30, seed=1)


@pytest.fixture
def expected(run):
    run("fit train.csv --model box --target kind --probability -o m")
    return run("predict m new.csv").columns


@pytest.mark.slow
def test_every_saved_form_gives_the_same_predictions(run, expected):
    for form in set(FORMS) - {"totals", "units", "empty rows"}:
        Path("form").write_bytes(saved(NEW, form))
        assert run("predict m form").columns == expected, form


def test_columns_are_matched_by_name(run, expected):
    frame = NEW.iloc[:, 2::-1].rename(columns=str.upper).assign(extra="x")
    frame.to_csv("other.csv", index=False)
    assert run("predict m other.csv").columns == expected
    assert list(boxkernel.load("m").predict(frame)) == expected["prediction"]


@pytest.mark.parametrize("width", [3, 4])
def test_without_a_header_columns_are_matched_by_position(run, expected, width):
    NEW.iloc[:, :width].to_csv("bare.csv", index=False, header=False)
    outcome = run("predict m bare.csv")
    assert outcome.columns == expected
    assert "by position" in outcome.err


def test_a_target_in_the_middle_of_a_file_without_a_header(run, expected):
    plants(80).iloc[:, [0, 3, 1, 2]].to_csv("bare.csv", index=False, header=False)
    run("fit bare.csv --model box --target 2 -o m")
    for header in (False, True):
        NEW.iloc[:, :3].to_csv("bare.csv", index=False, header=header)
        assert run("predict m bare.csv").columns == expected


def test_positions_in_sparse_arff_are_those_of_its_attributes(run, expected):
    Path("train.arff").write_bytes(saved(plants(80), "sparse arff"))
    NEW.to_csv("bare.csv", index=False, header=False)
    run("fit train.arff --model box --target 4 -o m")
    assert run("predict m bare.csv").columns == expected


def test_one_row_is_predicted_as_it_is_among_many(run, expected):
    for k in range(6):
        NEW[k : k + 1].to_csv("one.csv", index=False, header=k % 2 == 0)
        assert run("predict m one.csv").columns["prediction"] == [expected["prediction"][k]]


def test_gaps_and_new_categories_keep_their_rows(run, expected):
    Path("odd.csv").write_text("id,height,seeds,soil\n007,9000,,peat\nNA,?,?,?\n=A1,-2000,5,peat\n")
    outcome = run("predict m odd.csv --id id")
    assert outcome.columns["id"] == ["007", "NA", "'=A1"]
    assert outcome.columns["prediction"][::2] == ["tall", "naïve"]
    assert "training did not see: 2 in 'soil'" in outcome.err
    assert "4 missing cells: 2 in 'seeds', 1 in 'height', 1 in 'soil'" in outcome.err


@pytest.mark.parametrize("empty", [",,", "NA,?,", " , , "])
@pytest.mark.parametrize("header", ["height,seeds,soil\n", ""])
def test_a_row_of_missing_cells_gets_an_empty_prediction(run, expected, header, empty):
    Path("gap.csv").write_text(f"{header}{empty}\n9000,2,clay\n{empty}\n\n-9000,4,clay\n{empty}\n")
    columns = run("predict m gap.csv --proba").columns
    assert columns["prediction"] == ["", "tall", "", "naïve", ""]
    assert columns["probability_tall"][::2] == [""] * 3


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet"])
def test_a_batch_of_empty_rows_keeps_its_place(run, expected, monkeypatch, form):
    monkeypatch.setattr("boxkernel.readers.batches.BATCH_CELLS", 1)
    rows = NEW.reindex([0, *[-1] * 300, 1]).astype(object)
    Path("gap").write_bytes(saved(rows.where(rows.notna(), None), form))
    first, second = expected["prediction"][:2]
    assert run("predict m gap").columns["prediction"] == [first, *[""] * 300, second]


@pytest.mark.slow
@pytest.mark.parametrize("empty", ['""', ""])
def test_an_empty_cell_in_a_single_column_is_a_row(run, empty):
    run("fit train.csv --target kind --model svm --drop seeds,soil -o one")
    Path("gap.csv").write_text(f"height\n{empty}\n2000\n{empty}\n-1000\n")
    assert run("predict one gap.csv").columns["prediction"] == ["", "tall", "", "naïve"]


def test_probabilities(run, expected):
    columns = run("predict m new.csv --proba").columns
    chances = np.array([columns["probability_naïve"], columns["probability_tall"]], float).T
    assert np.allclose(chances, boxkernel.load("m").predict_proba(NEW), rtol=1e-10)
    assert [["naïve", "tall"][k] for k in chances.argmax(axis=1)] == expected["prediction"]


def test_a_long_file_keeps_its_order_and_one_header(run, expected):
    pd.concat([NEW] * 700).to_csv("long.csv", index=False)
    run("predict m long.csv -o out.csv")
    assert list(pd.read_csv("out.csv").prediction) == expected["prediction"] * 700


def test_a_late_fault_leaves_the_old_output(refused, expected):
    Path("long.csv").write_text(pd.concat([NEW] * 700).to_csv(index=False) + "high,1,clay,tall\n")
    Path("out.csv").write_text("old")
    assert "line 21002, column 'height'" in refused("predict m long.csv -o out.csv")
    assert Path("out.csv").read_text() == "old"


def test_refusals(run, refused):
    run("fit train.csv --model box --target kind -o m")
    NEW[["height"]].to_csv("narrow.csv", index=False)
    assert "lacks 2 columns that the model needs: 'seeds', 'soil'" in refused(
        "predict m narrow.csv"
    )
    assert "Fit it with --probability" in refused("predict m new.csv --proba")
    assert "no column 'tag' (--id)" in refused("predict m new.csv --id tag")
    assert "not a boxkernel model file" in refused("predict new.csv m")
    assert "is a model file" in refused("predict m m")
    os.link("new.csv", "same.csv")
    assert "would be overwritten" in refused("predict m new.csv -o same.csv")


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        (["-1", "+1"], ["-1", "+1"]),
        (["01", "2.0"], ["01", "2.0"]),
        (["FALSE", "TRUE"], ["FALSE", "TRUE"]),
        (["=1+1", "@x"], ["'=1+1", "'@x"]),
        (['="1"', "-2+3"], ['\'="1"', "'-2+3"]),
        (['a, "b"', "-"], ['a, "b"', "-"]),
    ],
)
def test_labels_are_written_as_typed_and_never_as_formulas(run, labels, written):
    pd.DataFrame({"x": [0.1, 5.1] * 4, "y": labels * 4}).to_csv("two.csv", index=False)
    run("fit two.csv -o m")
    assert run("predict m two.csv").columns["prediction"] == written * 4


@pytest.mark.parametrize("labels", [[-1, 10], [False, True], ["a", "b"]])
def test_in_python_the_labels_and_categories_are_those_of_a_frame(run, labels):
    pd.DataFrame({"x": [True, False] * 4, "z": [1, 2, None, 2] * 2, "y": labels * 4}).to_csv(
        "t.csv"
    )
    run("fit t.csv --categorical z -o m")
    frame = pd.read_csv("t.csv")
    with warnings.catch_warnings(action="error"):  # training had missing cells there too
        assert boxkernel.load("m").predict(frame).tolist() == labels * 4


@pytest.mark.parametrize("as_frame", [True, False])
def test_a_model_saved_in_python_predicts_here(run, refused, as_frame):
    X = NEW[["height", "seeds"]]
    X.to_csv("numbers.csv", index=False)
    X = X if as_frame else X.to_numpy()
    model = make_pipeline(StandardScaler(), boxkernel.BoxKernelClassifier()).fit(X, NEW.kind)
    boxkernel.save(model, "m")
    assert run("predict m numbers.csv").columns["prediction"] == list(model.predict(X))
    assert run("inspect m --json").json["n_features"] == 2
    Path("gap.csv").write_text("height,seeds\n1,2\n3,?\n")
    assert "line 3, column" in refused("predict m gap.csv")


@pytest.mark.parametrize(("as_frame", "auto"), [(True, False), (False, False), (True, True)])
def test_a_model_of_raw_tables_from_python_predicts_from_a_raw_file(run, as_frame, auto):
    X, machine = plants(80).iloc[:, :3], boxkernel.BoxKernelClassifier()
    model = make_pipeline(boxkernel.TableEncoder(drop=[1]), machine)
    model = boxkernel.AutoKernelClassifier() if auto else model
    boxkernel.save(model.fit(X if as_frame else X.to_numpy(), plants(80).kind), "m")
    new = NEW.iloc[:, :3].replace({"soil": {"clay": "peat", "löss": None}})
    new.to_csv("new.csv", index=False)
    outcome = run("predict m new.csv")
    with pytest.warns(boxkernel.TableWarning):
        assert outcome.columns["prediction"] == list(model.predict(new))
    assert outcome.err.count("did not see") == 1


def test_an_id_cannot_pass_for_the_prediction(run, refused):
    run("fit train.csv --model box --target kind -o m")
    NEW.assign(prediction="old").to_csv("again.csv", index=False)
    assert "--id names 'prediction'" in refused("predict m again.csv --id prediction")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"target": "kind"', '"target": 7'),
        ('"missing": {"tuple": []}', '"missing": null'),
        ('"labels": [', '"labels": [1, '),
        ('"fill_"', '"other_"'),
        ('"classes_"', '"other_"'),
    ],
)
def test_an_edited_model_with_a_true_checksum_is_refused(run, refused, old, new):
    run("fit train.csv --model box --target kind -o m")
    edit("m", old, new)
    assert "m is a damaged model file" in refused("predict m new.csv")
