import numpy as np
import pytest

from boxkernel.readers.numerals import readings

NONE = np.nan


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("12", 12, 12),
        ("-1.5e3", -1500, NONE),
        ("0,125", NONE, 0.125),
        ("1,234", 1234, 1.234),
        ("1.234.567,5", NONE, 1234567.5),
        ("12,34,567.5", 1234567.5, NONE),
        ("1\u202f234", 1234, 1234),
        ("-€5", -5, -5),
        ("7-", -7, -7),
        ("12.5 %", 0.125, NONE),
        ("\uff11\uff12", 12, 12),
        ("1,2,3", NONE, NONE),
        ("1_000", NONE, NONE),
        ("12 34", NONE, NONE),
        ("10²", NONE, NONE),
        ("inf", NONE, NONE),
    ],
)
def test_both_readings_of_a_cell(text, point, comma):
    np.testing.assert_array_equal(readings(text), (point, comma))
