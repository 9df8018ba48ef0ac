"""What ARFF, KEEL, Parquet and frames declare wins over what the cells suggest."""

import numpy as np
import pandas as pd
import pytest

from boxkernel.readers import batches
from boxkernel.readers.frames import as_table
from boxkernel.readers.notes import TableWarning
from boxkernel.table.schema import Schema
from boxkernel.workflow.dataset import make_dataset
from tests.forms import as_bytes


def arff(attributes, rows, lists=""):
    head = "".join(f"@attribute {attribute}\n" for attribute in attributes)
    return f"@relation r\n{head}{lists}@data\n" + "\n".join(rows)


@pytest.mark.parametrize(
    "row", ["1,yes {2}", "1,yes,{2}", "1, 'yes', { 2.0 } % twice", "1 yes {2}", "{0 1, 1 yes}, {2}"]
)
def test_a_weight_may_follow_a_row(table, row):
    other = "{0 3}" if row[0] == "{" else "3,no"
    data = make_dataset(table(arff(["x real", "c {no,yes}"], [row, other])))
    assert (data.labels, data.y.tolist(), data.weights.tolist()) == (["no", "yes"], [1, 0], [2, 1])


def test_weights_stay_with_their_rows(table, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 1)
    rows = ["0,?,{9}", *(f"{i / 7},{'ab'[i % 2]}" for i in range(300)), "1,a,{0.5}"]
    read = table(arff(["x real", "c {a,b}"], rows))
    assert make_dataset(read).weights.tolist() == [1] * 300 + [0.5]
    assert table(arff(["x real", "c {a,b}"], rows[1:-1])).weights is None


@pytest.mark.parametrize(
    "values", [["1.1", "1.10"], ["01", "1"], ["Yes", "yes"], ["EU", "NA"], ["TRUE", "true"]]
)
def test_declared_values_are_distinct_and_are_no_gaps(table, values):
    kind = "{" + ",".join(values) + "}"
    rows = [f"{values[i % 2]},{values[i // 2]}" for i in range(4)]
    data = make_dataset(table(arff([f"z {kind}", f"c {kind}"], rows)))
    assert data.target.classes.tolist() == data.schema.categories["z"] == values
    assert (data.X.matrix[:, 0].tolist(), data.y.tolist()) == ([0, 1, 0, 1], [0, 0, 1, 1])
    later = table(f"z,w\n{values[1]},0\n{values[0]},0\n", header=True)
    assert data.schema.parse(later).matrix[:, 0].tolist() == [1, 0]


def test_a_declared_value_may_be_spelt_loosely_or_be_missing(table):
    text = arff(["z {1, 2} {0.5} % a {remark}", "c {a b}"], ["1.0,a", "<null>,B", "lost,b", "2,?"])
    read = table(text, missing=("lost",))
    assert (read["z"].texts(), read["c"].texts()) == (["1", "", "", "2"], ["a", "b", "b", ""])


@pytest.mark.parametrize("rows", [["1,0", "2,1", "3,1"], ["{0 1}", "{0 2, 1 1}", "{0 3, 1 1}"]])
def test_a_numeric_target_is_an_amount(table, rows):
    read = table(arff(["x real", "count integer"], rows))
    assert (make_dataset(read).labels, make_dataset(read).y.tolist()) == ([], [0, 1, 1])
    assert make_dataset(read, task="classify").labels == ["0", "1"]
    assert make_dataset(read, can_regress=False).labels == ["0", "1"]


def test_the_other_types_hold_too(table):
    kinds = ["x real", "made date yyyyMM", "zip string", "spare unknown", "c {a,b}"]
    rows = [f"{i / 7},20240{i % 9 + 1},1000{i % 2},{i % 3},{'ab'[i % 2]}" for i in range(12)]
    schema = make_dataset(table(arff(kinds, rows))).schema
    assert schema.left_out == {"spare": "of an unknown type"}
    assert schema.categories == {"zip": ["10000", "10001"]}
    with pytest.raises(ValueError, match="line 5, column 'x': 'low' is not a finite number"):
        make_dataset(table(arff(["x real", "c {a,b}"], ["low,a", "high,b"] * 3)))


@pytest.mark.parametrize(
    ("attributes", "lists", "target", "features"),
    [
        (["u real", "v real", "w {1,2}"], "", "w", ["u", "v"]),
        (["x real", "y real", "kind {1,2}"], "", "kind", ["x", "y"]),
        (["Y {1,2}", "u real", "v real"], "", "Y", ["u", "v"]),
        (
            ["w {1,2}", "Y real[1,2]", "v real [1, 2]"],
            "@inputs Y, v\n@outputs W\n",
            "w",
            ["Y", "v"],
        ),
        (["u real", "v real", "w real"], "@input u\n@output v\n", "v", ["u"]),
    ],
)
def test_the_format_names_the_target(table, attributes, lists, target, features):
    data = make_dataset(table(arff(attributes, ["1,2,1", "2,1,2"], lists)))
    assert (data.target.name, data.schema.names) == (target, features)


def test_of_several_outputs_one_is_asked_for_and_the_rest_are_no_features(table):
    read = table(
        arff(["u real", "v real", "w real"], ["1,2,1", "2,1,2"], "@inputs u\n@outputs v, w\n")
    )
    with pytest.raises(ValueError, match="Name the column to predict"):
        make_dataset(read)
    assert make_dataset(read, target="w").schema.names == ["u"]


SECONDS = [30.0, 90_000.0, np.nan, -60.0, 4.0, 3600.0]


def waits(unit):
    wait = pd.to_timedelta(SECONDS, unit="s").as_unit(unit)
    return pd.DataFrame({"wait": wait, "y": list("ababab")})


@pytest.mark.parametrize("trained", ["ns", "s", "text"])
@pytest.mark.parametrize("later", ["ns", "us", "ms", "s"])
def test_a_duration_is_the_same_in_any_unit(table, trained, later):
    first = table(waits("s").to_csv(index=False)) if trained == "text" else as_table(waits(trained))
    schema, frame = make_dataset(first).schema, waits(later)
    for new in (as_table(frame), table(as_bytes(frame.to_parquet)), table(frame.to_csv())):
        np.testing.assert_array_equal(schema.parse(new).matrix[:, 0], SECONDS)


@pytest.mark.parametrize("unit", ["ns", "ms"])
def test_a_duration_as_the_target_is_in_seconds(unit):
    data = make_dataset(as_table(waits(unit)), target="wait")
    assert data.y.tolist() == [value for value in SECONDS if not np.isnan(value)]


def test_a_model_that_knows_no_unit_counts_as_stored_and_warns():
    schema = Schema(names=["wait"], file_columns=["wait"], has_header=True, target="")
    with pytest.warns(TableWarning, match="'wait' .*counted in ms"):
        assert schema.parse(as_table(waits("ms"))).matrix[0, 0] == 30_000


def test_a_time_as_a_category_is_the_same_in_any_unit():
    frame = waits("s").assign(
        wait=pd.to_datetime(["2024-01-31 09:30:00.5", "2024-02-01 00:00:00.0"] * 3)
    )
    first, later = (frame.assign(wait=frame.wait.dt.as_unit(unit)) for unit in ("ns", "ms"))
    schema = make_dataset(as_table(first), categorical=["wait"]).schema
    assert schema.parse(as_table(later)).matrix[:, 0].tolist() == [0, 1] * 3


def test_a_frames_categories_are_categories():
    frame = waits("s").assign(wait=pd.Categorical([1, 2, 3] * 2))
    assert make_dataset(as_table(frame)).schema.categories == {"wait": ["1", "2", "3"]}
