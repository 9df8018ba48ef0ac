"""Which columns of whole numbers are left out, and which are measurements or codes."""

import numpy as np
import pandas as pd
import pytest

from boxkernel import TableEncoder

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
RANDOM = np.random.default_rng(0)
RUN, SHUFFLED, NOISE = np.arange(1, 121), RANDOM.permutation(120) + 1, RANDOM.normal(size=120)
SERIALS, SORTED_CLASSES = RANDOM.choice(90_000, 120, replace=False), np.repeat(list("abc"), 40)


def left_out(name, values, y):
    return TableEncoder().fit(pd.DataFrame({name: values, "x": NOISE[: len(y)]}), y).left_out_


@pytest.mark.parametrize(
    ("name", "values", "y"),
    [
        ("cycles", SHUFFLED[SHUFFLED <= 25], 2 * SHUFFLED[SHUFFLED <= 25]),
        ("dose", SHUFFLED, NOISE),
        ("days", RUN - 1, RUN / 20 + NOISE),
        ("days", RUN, RUN**2),
        ("days", RUN + 100, RUN / 20 + NOISE),
        ("day", RUN, np.abs(NOISE).cumsum()),
        ("temperature", RUN - 60, RUN > 60),
        ("year", RUN + 1900, NOISE),
        ("income", np.sort(SERIALS), SORTED_CLASSES),
        ("days", RUN, np.sin(RUN / 5) + NOISE / 3 > 0),
        ("NO", RANDOM.integers(150, size=120), NOISE),
        ("NO", SERIALS, SERIALS / 20_000 + NOISE),
        ("NO", SERIALS, 2 * SERIALS),
        ("NO", SERIALS, SERIALS > 40_000),
        ("NO", SHUFFLED[:60], SHUFFLED[:60] / 20 + NOISE[:60]),
        ("NO", np.r_[SHUFFLED[:50], SHUFFLED[:4]], NOISE[:54]),
        ("index", SHUFFLED[:60] + 90, SHUFFLED[:60] / 20 + NOISE[:60]),
        ("days", RUN, 2 * RUN + RANDOM.normal(0, 0.4, 120)),
        ("days", RUN, RUN / 100 + 10 * NOISE + RANDOM.normal(0, 0.1, 120)),
        ("id", SERIALS, SERIALS / 20_000 + NOISE),
    ],
)
def test_a_measurement_is_used_whatever_its_name_or_shape(name, values, y):
    assert left_out(name, values, y) == {}


@pytest.mark.parametrize(
    ("name", "values", "y"),
    [
        ("n", RUN, SORTED_CLASSES),
        ("n", RUN, np.sort(NOISE)),
        ("n", RUN, NOISE),
        ("n", SHUFFLED, SORTED_CLASSES[SHUFFLED - 1]),
        ("Id", SHUFFLED[:90], SORTED_CLASSES[SHUFFLED[:90] - 1]),
        ("No", SHUFFLED[:60], SORTED_CLASSES[SHUFFLED[:60] - 1]),
        ("sample", np.delete(RUN, 50), np.delete(SORTED_CLASSES, 50)),
        ("sample", np.where(RUN == 7, np.nan, RUN), SORTED_CLASSES),
        ("sample", np.where(RUN == 7, 6, RUN), SORTED_CLASSES),
        ("sample", RUN + 1000 * (RUN > 40), SORTED_CLASSES),
        ("sample", RUN + 100, SORTED_CLASSES),
        ("sample", 10 * RUN[::-1], SORTED_CLASSES),
        ("sample", RUN + 2000, np.sort(NOISE)),
        ("id", RUN, RUN / 20 + NOISE),
        ("id", SERIALS, NOISE),
        ("id", SERIALS, SERIALS > 40_000),
        ("id", np.sort(SERIALS), RUN / 20 + NOISE),
    ],
)
def test_a_number_that_only_tells_rows_apart_is_left_out(name, values, y):
    assert list(left_out(name, values, y)) == [name]


@pytest.mark.parametrize(
    ("y", "names"), [(SERIALS / 20_000 + NOISE, ["1", "2"]), (NOISE**3, ["2"])]
)
def test_large_numbers_that_open_a_file_with_no_header(dataset, y, names):
    text = pd.DataFrame({1: SERIALS + 20_000, 2: NOISE[::-1], 3: y}).to_csv(
        index=False, header=False
    )
    assert dataset(text, "3").schema.names == names


@pytest.mark.parametrize("form", ["{:05}", '="{:05}"'])
def test_whole_numbers_with_leading_zeros_are_categories(form):
    encoder = TableEncoder().fit({"area": [form.format(k) for k in RUN % 40 * 997]})
    assert len(encoder.categories_["area"]) == 40


def test_a_leading_zero_before_an_exponent_is_no_padding():
    encoder = TableEncoder(scale="none")
    assert encoder.fit_transform({"load": ["0.1E+02", "0.25E+02"]}).tolist() == [[10], [25]]


def test_one_word_with_a_number_is_a_code_and_no_text():
    encoder = TableEncoder().fit({"shop": [f"Shop {k}" for k in np.arange(600) % 150]})
    assert len(encoder.categories_["shop"]) == 150


@pytest.mark.parametrize("name", ["user_id", "shopId", "zip", "postal_code"])
def test_recurring_whole_numbers_under_the_name_of_a_code_are_categories(name):
    encoder = TableEncoder().fit(pd.DataFrame({name: RUN % 30 + 1000, "floor": RUN % 30}))
    assert list(encoder.categories_) == [name]
