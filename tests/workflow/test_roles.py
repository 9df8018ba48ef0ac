"""The columns that give the rows' groups, times and weights."""

import numpy as np
import pandas as pd
import pytest

from boxkernel.readers.frames import as_table
from boxkernel.workflow.dataset import make_dataset
from tests.forms import workbook
from tests.readers.test_declarations import arff
from tests.workflow.test_dataset import N, csv, replaced

DAYS = pd.Timestamp("2023-12-20") + pd.to_timedelta(np.arange(N) * 7 % N, unit="D")


def test_they_are_set_aside_and_follow_the_labelled_rows(dataset, table):
    labels = replaced(["a", "b"] * 20, 0, "")
    text = csv(y=labels, who=["Ann", "ann", "Bob", "Cy"] * 10, when=DAYS, w=np.arange(N) / 2)
    data = dataset(text, group="who", time="when", weight="w")
    assert data.schema.names == ["x", "when"]
    assert data.schema.left_out == {"who": "the groups", "w": "the weights"}
    assert data.rows.tolist() == list(range(1, N))
    assert pd.factorize(data.groups)[0].tolist() == ([0, 0, 1, 2] * 10)[1:]
    assert data.weights.tolist() == (np.arange(1, N) / 2).tolist()
    assert np.array_equal(data.times.argsort(), DAYS[1:].argsort())
    assert np.array_equal(data.held_out(table(text)).weights, data.weights)
    assert data.held_out(table(csv(when=DAYS))).weights is None


def test_a_sparse_column_may_have_a_role(dataset):
    data = dataset("1 1:2 2:1 3:5\n0 1:3 3:7\n", "label", group="2", weight="3")
    assert (data.schema.names, data.groups.tolist(), data.weights.tolist()) == (
        ["1"],
        [1, 0],
        [5, 7],
    )


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT%H:%M:%S+02:00", "%d/%m/%Y", "%m/%d/%Y"),
        *("%d.%m.%y", "%m/%d/%y %I:%M %p", "%d-%b-%y", "%B %d, %Y"),
    ],
)
def test_times_in_any_spelling_have_their_order(dataset, form):
    times = dataset(csv(when=DAYS.strftime(form)), time="when").times
    assert np.array_equal(times.argsort(), DAYS.argsort())


def test_times_that_are_typed_or_declared(table):
    frame = pd.DataFrame({"x": np.sin(range(N)), "when": DAYS, "y": ["a", "b"] * 20})
    rows = [f"{x},{when:%d%m%Y},{y}" for x, when, y in frame.to_numpy()]
    for read in (
        as_table(frame),
        as_table(frame.assign(when=DAYS.tz_localize("UTC"))),
        as_table(frame.assign(when=DAYS - DAYS[0])),
        table(workbook(frame)),
        table(arff(["x real", 'when date "ddMMyyyy"', "y {a,b}"], rows)),
    ):
        assert np.array_equal(make_dataset(read, time="when").times.argsort(), DAYS.argsort())


@pytest.mark.parametrize(
    ("role", "values", "message"),
    [
        ("group", ["one"] * N, "'z' is the same in every row, so group"),
        ("group", replaced("uv" * 20, 3, ""), "line 5, column 'z': the cell is missing, but group"),
        ("time", [2024] * N, "same in every row, so time"),
        ("time", replaced(DAYS.astype(str), 3, "soon"), "line 5, .*'soon' is not read as a time"),
        ("time", replaced(range(N), 3, "soon"), "line 5, .*'soon' is not read as a time"),
        ("time", ["3 May", "4 Jan"] * 20, "line 2, .*not read as a time"),
        ("time", ["01/02/2024", "02/01/2024"] * 20, "'01/02/2024' has its day or its month first"),
        ("time", ["01/13/2024", "13/01/2024"] * 20, "line 3, .*not read as a time"),
        ("weight", replaced([1] * N, 3, -1), "line 5, column 'z': '-1' is no weight"),
        ("weight", replaced([1] * N, 3, "inf"), "line 5, column 'z': 'inf' is no weight"),
        ("weight", replaced([1] * N, 3, "heavy"), "'heavy' is no weight"),
        ("weight", replaced([1] * N, 3, "NA"), "line 5, .*missing, but weight"),
        ("weight", [0] * N, "has the weight 0"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_column_that_cannot_play_its_role(dataset, role, values, message):
    with pytest.raises(ValueError, match=message):
        dataset(csv(z=values), **{role: "z"})


@pytest.mark.parametrize("role", ["group", "time", "weight"])
def test_a_role_needs_a_column_of_its_own(dataset, role):
    with pytest.raises(ValueError, match=rf"no column 'z' \({role}\)"):
        dataset(csv(), **{role: "z"})
    for options in [{role: "y"}, {role: "x", "keep": ["x"]}][: 1 if role == "time" else 2]:
        with pytest.raises(ValueError, match="cannot be the target or a feature"):
            dataset(csv(), **options)


@pytest.mark.parametrize(
    ("name", "values", "options", "is_noted"),
    [
        ("patient_id", np.arange(N) // 4 * 13, {}, True),
        ("patient_id", np.arange(N) // 4 * 13, {"drop": ["patient_id"]}, True),
        ("patient_id", np.arange(N) // 4 * 13, {"group": "patient_id"}, False),
        ("patient_id", np.arange(N) * 13, {}, False),
        ("name", [f"person {i % 25}" for i in range(N)], {}, True),
        ("soil", ["clay", "clay", "sand", "sand"] * 10, {}, False),
    ],
)
def test_an_identifier_that_repeats_suggests_groups(
    dataset, caplog, name, values, options, is_noted
):
    dataset(csv(**{name: values}), **options)
    assert (f'give group="{name}"' in caplog.text) == is_noted
