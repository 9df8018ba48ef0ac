"""What training settled about a column holds for every later row, alone or in any batch."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from boxkernel import TableEncoder

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
DAYS = pd.date_range("2024-01-05", periods=6, freq="11D")
TRAINING = {
    "plain": ["0.5", "12.25", "7"],
    "stored": [0.5, 12.25, 7],
    "thousands commas": ["2,500", "12,000", "7"],
    "decimal commas": ["2,5", "1.200,25", "7"],
    "percentages": ["5%", "12.5%", "70%"],
    "units": ["2,500 kg", "12.5 kg", "7 kg"],
    "codes for missing": [0.5, -9999, 1.5, -9999],
    "padded codes": ["01234", "00012", "01234", "00012"],
    "truth values": [True, False],
    "flags": [1, 0],
    "day first": DAYS.strftime("%d/%m/%Y").tolist(),
    "month first": DAYS.strftime("%m/%d/%Y").tolist(),
}
NUMBERS = ["1,234", "1.234", "1,5", "2,75", "1.5", "2.75", "12", "0.12", "12%", "-9999", "01234"]
OTHERS = [
    "1,234 kg",
    "True",
    "no",
    "0",
    "NA",
    "01/02/2024",
    "13/02/2024",
    "02/13/2024",
    "2024-03-04",
]


def schema_of(cells):
    return TableEncoder().fit(pd.DataFrame({"x": cells * 2})).schema_


def values(schema, cells):
    return schema.read({"x": cells}).matrix[:, 0].tolist()


def or_none(read, cells):
    try:
        return read(cells)
    except ValueError:
        return None


@pytest.mark.parametrize("kind", TRAINING)
@pytest.mark.parametrize("entrance", ["frame", "file"])
def test_a_cell_has_one_value_in_any_batch_or_is_refused(table, kind, entrance):
    schema, random = schema_of(TRAINING[kind]), np.random.default_rng(0)

    def read(cells):
        if entrance == "frame":
            return values(schema, cells)
        text = pd.DataFrame({"x": cells, "z": "a"}).to_csv(index=False)
        return schema.parse(table(text, separator=",", header=True, skip=0)).matrix[:, 0].tolist()

    alone = {cell: or_none(read, [cell]) for cell in NUMBERS + OTHERS}
    accepted = [cell for cell, value in alone.items() if value]
    n_read = 0
    for _ in range(30):
        batch = random.choice(accepted, random.integers(2, 5)).tolist()
        if found := or_none(read, batch):
            n_read += 1
            assert_array_equal(found, [alone[cell][0] for cell in batch], str(batch))
    assert n_read >= 24
    if entrance == "frame":
        for cell in alone.keys() - accepted:
            assert or_none(read, [*accepted[-3:], cell]) is None


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("thousands commas", ["1,234", "1,5"], [1234, 1.5]),
        ("decimal commas", ["1,234", "1.234"], [1.234, 1234]),
        ("decimal commas", [1.234, "1,5"], [1.234, 1.5]),
        ("percentages", ["12%", "0.12", "0"], [0.12, 0.12, 0]),
        ("padded codes", [1234, "00012", 5], [1234, 12, 5]),
        ("truth values", [1, 0], [1, 0]),
        ("truth values", ["TRUE", "no", "1.0", "F"], [1, 0, 1, 0]),
        ("flags", [True, False], [1, 0]),
    ],
)
def test_later_cells_are_read_as_in_training(kind, cells, expected):
    assert values(schema_of(TRAINING[kind]), cells) == expected


@pytest.mark.parametrize(
    ("kind", "cells", "cause"),
    [
        ("percentages", ["12"], "has no % sign"),
        ("percentages", [12], "has no % sign"),
        ("stored", ["12%"], "has a % sign"),
        ("flags", ["N"], "not a finite number"),
        ("stored", pd.to_timedelta([5], "s"), "holds durations"),
        ("thousands commas", ["1,234", "1,5", "2,75"], "may be 1234 or 1.234"),
    ],
)
def test_a_cell_that_would_be_misread_is_refused(kind, cells, cause):
    with pytest.raises(ValueError, match=cause):
        values(schema_of(TRAINING[kind]), cells)


@pytest.mark.parametrize(("mark", "expected"), [(",", 1234), (".", 1.234)])
def test_a_single_row_of_a_file_needs_no_decimal_option(dataset, table, mark, expected):
    schema = dataset(f"x;y\n2{mark}5;a\n3{mark}75;b\n").schema
    assert schema.parse(table("x;y\n1.234;a\n")).matrix[0, 0] == expected
    assert schema.parse(table("x;y\n1.234;a\n", decimal=".")).matrix[0, 0] == 1.234


def test_mixed_spellings_of_truth_values_are_two_categories():
    assert schema_of([True, "0", 1, "false", "True", "false"]).categories == {
        "x": ["True", "false"]
    }


@pytest.mark.parametrize("names", [["a", 2024], [2023, 2024], [0, 1], [1, 0]])
def test_columns_are_matched_by_labels_of_any_type(names):
    frame = pd.DataFrame([[1.5, 30], [2.5, 10], [0.5, 70]], columns=names)
    encoder = TableEncoder().fit(frame)
    assert_array_equal(encoder.transform(frame[names[::-1]]), encoder.transform(frame))
