"""A cell gives the same value, warning or refusal alone as it does in an array."""

import warnings

import numpy as np
import pandas as pd
import pytest

from boxkernel import TableEncoder

TRAINING = pd.DataFrame(
    {
        "size": [1.5, 2.0, np.nan, 4.0] * 10,
        "count": [*range(36), *[-9999] * 4],
        "shop_id": np.arange(40) % 20,
        "region": pd.Categorical(["NA", "EU", "AS", "EU"] * 10),
        "grade": pd.Categorical([1, 2, 3, 3] * 10),
        "owner": [True, False] * 20,
        "share": ["10%", "25%"] * 20,
        "day": pd.date_range("2024-01-01", periods=40, tz="Europe/Rome"),
    }
)
CELLS = [
    *(1, 2.0, 2.5, -0.0, np.float32(0.1), np.int8(3), 2**60, 10**400, -9999, -9999.0, np.inf),
    *(None, np.nan, pd.NA, pd.NaT, True, np.True_, np.timedelta64(3, "s"), pd.Timedelta(3, "s")),
    *("NA", "EU", " eu", "", "?", "3", "3.0", "1,5", "25%", "True", "new", TRAINING.day[3]),
]


def outcome(schema, rows):
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        try:
            return repr(schema.read(rows).matrix[0].tolist()), len(told)
        except ValueError as error:
            return str(error).partition(" (2 cells")[0].partition(". ")[0]


@pytest.mark.parametrize(
    "form", [dict, lambda row: [row], lambda row: pd.DataFrame([row], dtype=object)]
)
@pytest.mark.parametrize("column", TRAINING.columns)
def test_any_cell_is_read_alike_alone_and_in_a_batch(column, form):
    with warnings.catch_warnings(action="ignore"):
        schema = TableEncoder().fit(TRAINING[list({"size": 0, column: 0})]).schema_
    for cell in CELLS:
        row = {"size": 2.5, column: cell, "unused": 7}
        batch = pd.DataFrame([row, row], dtype=object)
        assert outcome(schema, form(row)) == outcome(schema, batch), repr(cell)
