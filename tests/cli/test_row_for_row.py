"""Files that are valid and ordinary lose no row, in training or in prediction."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boxkernel
from tests.forms import workbook
from tests.readers.test_reading import seeded
from tests.tables import reviews

PIECES = [
    *",;\t |\"'\n\n#=-1a\xa0é",
    *("# ", "```", "sep=;", "NA", "1,200", "2:3", "two words", "Total", "Response", "review"),
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text(max_size=8)
LAYOUTS = [["review"], ["review", "x"], ["review", "x", "z"], ["x", "review", "note"]]


def training(columns):
    (X, y), random = reviews(60), np.random.default_rng(0)
    X = X.assign(x=random.normal(size=60), z=random.normal(size=60), note=X.review[::-1].to_numpy())
    return X[columns].assign(y=y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
@pytest.mark.parametrize("columns", LAYOUTS, ids="-".join)
@pytest.mark.parametrize("separator", ",;")
def test_predict_gives_a_row_for_each_row_whatever_text_the_cells_hold(run, columns, separator):
    training(columns).to_csv("t.csv", index=False)
    run("fit t.csv --model svm --probability -o m")
    model = boxkernel.load("m")
    row = st.tuples(TEXT, TEXT, *[st.sampled_from([np.nan, 0.25, -1.5])] * 2)

    @settings(seeded, max_examples=60)
    @given(st.lists(row, min_size=1, max_size=8))
    def check(rows):
        frame = pd.DataFrame(rows, columns=["review", "note", "x", "z"])[columns]
        frame.to_csv("new.csv", index=False, sep=separator, lineterminator="\r\n")
        found = run("predict m new.csv --proba").columns["probability_liked"]
        assert len(found) == len(frame)
        is_plain = frame.review.map(str.isprintable) & (np.array(found) != "")
        if "note" not in columns and is_plain.any():
            expected = model.predict_proba(frame[is_plain])[:, 1]
            np.testing.assert_allclose(np.array(found)[is_plain].astype(float), expected, 1e-6)

    check()


@pytest.mark.parametrize("columns", LAYOUTS[:3], ids="-".join)
@pytest.mark.parametrize(
    "cell", ["Paid $1,200 for it\nNever again", "a;b", "# 1 seller", "$1,200\n$1,300\nno more"]
)
def test_a_valid_cell_is_read_whole(table, columns, cell):
    frame = pd.DataFrame({"review": ["fine", cell, "poor"], "x": 1, "z": 2})[columns]
    for quoting in (0, 1):
        read = table(frame.to_csv(index=False, quoting=quoting), expected=("review",))
        assert read["review"].texts() == frame.review.tolist()


def test_remarks_above_a_single_column_are_skipped(table):
    read = table("# made today\nreview\nfine\n# 1 seller\n", expected=("review",))
    assert read["review"].texts() == ["fine", "# 1 seller"]


@pytest.mark.parametrize("write", [lambda f: f.to_csv(index=False).encode(), workbook])
def test_last_rows_with_only_their_text_are_rows(run, write):
    training(LAYOUTS[2]).to_csv("t.csv", index=False)
    run("fit t.csv --model svm -o m")
    texts = ["it was\nsuperb", None, "quite lovely", "very awful", "it was broken"]
    frame = pd.DataFrame(
        {"review": texts, "x": [1, *[None] * 4], "z": [2, *[None] * 4]}, dtype=object
    )
    Path("new").write_bytes(write(frame))
    found = run("predict m new").columns["prediction"]
    assert [bool(label) for label in found] == [True, False, True, True, True]


def shops(rows):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=rows).astype(str)})
    frame["rating"] = random.choice(["Below average", "Above average", "Average"], rows)
    return frame.assign(units=random.integers(1, 99, rows), y=random.random(rows).round(2))


@pytest.mark.parametrize("rows", [50, 300])
@pytest.mark.parametrize("first", ["day", "rating"])
def test_only_the_sums_go_and_predict_takes_the_same_file(run, dataset, monkeypatch, rows, first):
    monkeypatch.setattr("boxkernel.readers.batches.BATCH_CELLS", 1)
    frame = shops(rows)
    frame = frame[[first, *frame.columns.drop(first)]]
    text = frame.to_csv(index=False) + f"Total,,{frame.units.sum()},{frame.y.sum():.2f}\n"
    assert len(dataset(text).y) == rows
    Path("t.csv").write_text(text)
    run("fit t.csv --model ridge -o m")
    found = run("predict m t.csv").columns["prediction"]
    assert len(found) == rows + 1 and all(found[:-1])


@pytest.mark.parametrize("word", ["Total", "Average", "Sum"])
def test_a_last_row_that_is_only_named_like_a_total_stays(dataset, word):
    frame = shops(30).drop(columns="day").assign(rating=[*["Shell", "Esso"] * 14, "BP", word])
    assert len(dataset(frame.to_csv(index=False)).y) == 30


@pytest.mark.parametrize("closing", [["mean", "sum"], ["sum", "min", "max"]])
def test_other_summaries_go_with_the_sums(dataset, closing):
    frame = shops(40).drop(columns="day")
    below = frame[["units", "y"]].agg(closing).round(3).to_csv(header=False)
    assert len(dataset(frame.to_csv(index=False) + below).y) == 40


def test_two_lone_quotes_among_tabs_are_refused(table):
    with pytest.raises(ValueError, match="line 3: a stray quote"):
        table('text\ty\nfine\t1\n"big one\t2\nnail 5"\t3\npoor\t4\n')


def test_a_first_row_with_words_among_numbers_is_not_skipped(table):
    assert len(table("name,a,b\nNorth East,unknown,unknown\n" + "South,1,2\n" * 4)) == 5


def test_a_closing_row_of_means_goes(dataset):
    frame = shops(30).drop(columns="day")
    text = frame.to_csv(index=False) + f"Moyenne,{frame.units.mean():.2f},{frame.y.mean():.4f}\n"
    assert len(dataset(text).y) == 30


@pytest.mark.parametrize(
    "heading",
    [
        "id,Age,Liked?,,,,Overall\n,Open-Ended Response,Tea,Milk,Jam,Other,Response\n",
        "id,Age,Liked?,a,b,c,Overall\n,,Response,Response,Response,Response,Response\n",
        "id,Age,Liked?,a,b,c,Overall\nYour id,Your age,Do you?,A?,B?,C?,All in all?\n"
        + ",".join(['"{""ImportId"":""Q""}"'] * 7)
        + "\n",
    ],
)
def test_the_second_header_of_a_survey_is_no_row(dataset, heading):
    rows = (
        f"{900 + k},{20 + k % 9},{'Tea' * (k % 2)},,Jam,,{'AB'[k % 3 > 0]}\n" for k in range(30)
    )
    data = dataset(heading + "".join(rows), "Overall")
    assert (len(data.y), data.labels) == (30, ["A", "B"])


@pytest.mark.parametrize(("first", "later"), [(";,", ",."), (",.", ";,"), (";,", "\t.")])
def test_a_later_file_shows_its_own_decimal_mark(dataset, table, first, later):
    frame = pd.DataFrame(
        {"a": [1.309, 2.415, 3.127, 1.001], "b": [0.5, 2.25, 7.5, 1.5], "y": list("abab")}
    )
    texts = (frame.to_csv(index=False, sep=sep, decimal=mark) for sep, mark in (first, later))
    schema = dataset(next(texts)).schema
    if later == ",.":
        assert schema.parse(table("a,b\n1.309,3\n")).matrix.tolist() == [[1.309, 3]]
    assert schema.parse(table(next(texts))).matrix.tolist() == frame[["a", "b"]].to_numpy().tolist()
