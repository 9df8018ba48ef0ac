"""Which machine a user gets who names none."""

from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("few_steps")


@pytest.mark.parametrize(
    ("options", "machine"),
    [
        ("--target kind", "auto-box"),
        ("--target kind --probability --class-weight balanced --max-time 600", "auto-box"),
        ("--target kind --threshold 0.3 --memory-limit 1GB", "auto-box"),
        ("--target height", "auto"),
        ("--target kind --kernel gaussian", "box"),
        ("--target kind --margin 1", "box"),
        ("--target kind --rank 10", "box"),
        ("--target kind --scale range", "box"),
        ("--target kind --tune --sigma 1", "box"),
        ("--target height --alpha 1", "ridge"),
        ("--target height --tune", "ridge"),
    ],
)
def test_a_table_gets_an_automatic_model_unless_an_option_needs_a_plain_one(run, options, machine):
    assert run(f"fit train.csv {options} -o m --json").json["model"] == machine


def test_a_sparse_file_gets_the_plain_box_machine(run):
    Path("s.svm").write_text("".join(f"{k % 2} 1:{k % 2 + k / 50} 3:{k}\n" for k in range(30)))
    assert run("fit s.svm -o m --json").json["model"] == "box"


def test_the_default_classifier_shows_its_certificate_and_cites_lines_of_the_file(run):
    fitted = run("fit train.csv --target kind -o m --json").json
    assert fitted["gap"] <= 1e-6
    assert f"sigma={fitted['sigma']:g}, margin={fitted['margin']:g}" in run("inspect m").out
    (row,) = run("explain m new.csv --rows 1 --json").json["rows"]
    table = pd.read_csv("train.csv")
    assert {cited["label"] for cited in row["precedents"]} == {"tall", "naïve"}
    for cited in row["precedents"]:
        own = table.iloc[cited["line"] - 2]
        assert cited["label"] == own["kind"]
        assert pd.isna(own["height"]) or cited["height"] == pytest.approx(own["height"])
    shown = run("explain m new.csv --rows 1").out
    assert "the training rows that speak most for 'tall'" in shown
    run("fit train.csv --target kind --model auto -o m")
    assert "the most similar training rows" in run("explain m new.csv --rows 1").out
