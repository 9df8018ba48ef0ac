"""The short cuts give what the whole reader gives, or leave the cells to it."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from boxkernel import TableEncoder
from boxkernel.table.schema import Schema
from boxkernel.table.short_cuts import plain_columns

TRAINING = pd.DataFrame(
    {
        "size": [1.5, 2.0, np.nan, 4.0] * 10,
        "count": [*range(36), *[-9999] * 4],
        "region": pd.Categorical(["NA", "EU", "AS", "EU"] * 10),
        "grade": pd.Categorical([1, 2, 3, 3] * 10),
        "owner": [True, False] * 20,
        "share": ["10%", "25%"] * 20,
    }
)
CELLS = [
    *(1, 2.0, 2.5, -0.0, np.float32(0.1), np.int8(3), 2**60, -9999, -9999.0, np.inf),
    *(None, np.nan, pd.NA, pd.NaT, True, np.True_, np.timedelta64(3, "s"), pd.Timedelta(3, "s")),
    *("NA", "EU", " eu", "", "?", "3", "3.0", "1,5", "25%", "True", "new"),
]


def outcome(schema, row):
    """The values or the refusal, and any warnings."""
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        try:
            found = repr(schema.read(row).matrix.tolist())
        except ValueError as error:
            found = str(error)
    return found, [str(each.message) for each in told]


def schema_of(columns):
    with warnings.catch_warnings(action="ignore"):
        return TableEncoder().fit(TRAINING[columns]).schema_


@pytest.mark.parametrize("form", [dict, lambda row: [row], lambda row: pd.DataFrame([row])])
@pytest.mark.parametrize("column", TRAINING.columns)
def test_any_cell_is_read_as_the_whole_reader_reads_it(column, form, monkeypatch):
    schema = schema_of(list({"size": 0, column: 0}))
    rows = [form({"size": 2.5, column: cell, "unused": 7}) for cell in CELLS] + [form({"other": 1})]
    found = [outcome(schema, row) for row in rows]
    monkeypatch.setattr(Schema, "read_plain_row", lambda self, X: None)
    assert found == [outcome(schema, row) for row in rows]


@pytest.mark.parametrize("place", [0, 2])
def test_an_ordinary_row_takes_the_short_cut(place):
    table = TRAINING.drop(columns="share")
    schema = schema_of(table.columns)
    with warnings.catch_warnings(action="ignore"):
        expected = schema.read(table).matrix[[place]]
    for row in (table.iloc[[place]], table.to_dict("records")[place]):
        assert_array_equal(schema.read_plain_row(row).matrix, expected)


def frames_with(column, cell):
    """The cell beside an ordinary one, in each type of column that pandas can hold them in."""
    for dtype in (None, object, "category", "float32", "Int64", "string"):
        with (
            suppress(TypeError, ValueError, OverflowError),
            warnings.catch_warnings(action="ignore"),
        ):
            cells = pd.Series([TRAINING[column][1], cell], dtype=dtype)
            yield pd.DataFrame({"unused": 7, "size": 2.5} | {column: cells})


@pytest.mark.parametrize("column", TRAINING.columns)
def test_any_column_is_read_as_the_whole_reader_reads_it(column, monkeypatch):
    schema = schema_of(list({"size": 0, column: 0}))
    frames = [frame for cell in CELLS for frame in frames_with(column, cell)]
    frames += [TRAINING.drop(columns=column), TRAINING[[column, "size", column]], TRAINING[:0]]
    lists = pd.Series([[1], [2]], dtype=pd.ArrowDtype(pa.list_(pa.int64())))
    frames.append(pd.DataFrame({"size": 2.5} | {column: lists}))
    found = [outcome(schema, frame) for frame in frames]
    monkeypatch.setattr("boxkernel.table.schema.plain_columns", lambda schema, X: {})
    assert found == [outcome(schema, frame) for frame in frames]


def test_only_the_columns_that_need_parsing_go_the_long_way():
    schema = schema_of(TRAINING.columns)
    assert set(schema.names) - plain_columns(schema, TRAINING).keys() == {"share"}
