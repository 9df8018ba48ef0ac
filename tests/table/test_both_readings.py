"""Cells that may mean two things. Each case stands beside its twin, and one model serves both."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from boxkernel import AutoKernelClassifier, AutoKernelRegressor, TableEncoder, to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
quick = pytest.mark.usefixtures("few_steps")


def score(kind, X, y, **options):
    X, half = pd.DataFrame(X), 2 * len(y) // 3
    return kind(**options).fit(X[:half], y[:half]).score(X[half:], y[half:])


def read(cells, later=None):
    schema = TableEncoder().fit({"x": cells}).schema_
    return schema.read({"x": cells if later is None else later}).matrix[:, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "truth"),
    [
        *product(["lines_of_code", "shop_id", "padded"], ["amount", "code"]),
        ("once padded", "amount"),
    ],
)
def test_whole_numbers_may_be_amounts_or_codes(name, truth):
    random = np.random.default_rng(0)
    x = random.integers(100, 900 if truth == "amount" else 160, 900)
    y = x if truth == "amount" else random.normal(size=1000)[x] + random.normal(0, 0.05, 900)
    cells = {"padded": [f"{k:05}" for k in x], "once padded": [f"0{x[0]}", *map(str, x[1:])]}
    assert score(AutoKernelRegressor, {name: cells.get(name, x)}, y) > 0.98


def test_an_amount_that_matters_only_with_another_column_keeps_its_number():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"lines_of_code": random.integers(200, size=900), "sign": [1, -1] * 450})
    assert "lines_of_code" in TableEncoder().fit(X, X.prod(axis=1)).get_feature_names_out()


def test_codes_and_folded_levels_are_the_same_in_onnx():
    runtime = pytest.importorskip("tests.export.runtime")
    X = pd.DataFrame({"shop_id": np.arange(99) % 33 * 7, "gene": ["AABB", "AaBb", "aabb"] * 33})
    later = pd.DataFrame(
        {"shop_id": [0, 5, 224, 900, np.nan], "gene": ["aabb", "AAbb", "x", None, "AABB"]}
    )
    encoder = TableEncoder().fit(X)
    for rows in (X, later):
        assert_allclose(
            runtime.answers(to_onnx(encoder), rows)["transformed"], encoder.transform(rows)
        )


def test_codes_too_long_for_a_double_stay_apart():
    found = TableEncoder().fit({"user_id": 2**60 + np.arange(60) % 20}).categories_
    assert found == {"user_id": [str(2**60 + k) for k in range(20)]}


@quick
@pytest.mark.parametrize("declared", [(), ["x"]])
@pytest.mark.parametrize(
    "levels",
    [["AABB", "AaBb", "aabb"], ["3.1", "3.10", "3.9"], ["CM7", "Cm7"], ["Polish", "polish"]],
)
def test_spellings_that_matter_are_told_apart(levels, declared):
    y = np.arange(150) % len(levels)
    assert score(AutoKernelClassifier, {"x": np.array(levels)[y]}, y, categorical=declared) == 1


def test_spellings_that_do_not_matter_count_together():
    assert len(set(read(["Yes", "yes", "YES", "no"] * 5))) == 2
    encoder = TableEncoder().set_output(transform="pandas").fit({"x": ["Oslo", "OSLO", "Rome"] * 5})
    found = encoder.transform({"x": ["Oslo", "OSLO", "oslo", "Rome"]})
    assert found["x_any_case_oslo"].tolist() == [1, 1, 1, 0]
    assert_allclose(read(["1.5", "1.50", "2"] * 5)[:3], [1.5, 1.5, 2], rtol=1e-15)


def test_a_new_genotype_is_unseen():
    assert read(["AABB", "AaBb", "aabb"] * 5, ["AAbb", "AaBb"]).tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("labels", "count"),
    [
        (["CM7", "Cm7"], 2),
        (["AABB", "AaBb", "aabb"], 3),
        (["AABB", "aabb"], 2),
        (["v3.1", "v3.10"], 2),
        (["Yes", "yes", "YES", "No", "no"], 2),
        (["Type 1", "TYPE 1", "type 2."], 2),
    ],
)
def test_labels_merge_only_as_words_do(dataset, labels, count):
    frame = pd.DataFrame({"x": np.sin(np.arange(4 * len(labels))), "y": labels * 4})
    assert len(dataset(frame.to_csv(index=False)).labels) == count


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["850", "1.2k", "3k"], [850, 1200, 3000]),
        (["850", "1.2K", "950K"], [850, 1200, 950_000]),
        (["$900k", "$1.5M", "$2B"], [9e5, 1.5e6, 2e9]),
        (["USD 2418.05", "USD 7.10", "-USD 5"], [2418.05, 7.1, -5]),
        (["CHF 2418", "CHF 1'200", "CHF 7"], [2418, 1200, 7]),
        (["12.-", "CHF 15.50", "CHF 20.\u2013", "CHF 7.00"], [12, 15.5, 20, 7]),
        (["€1.5m", "€2m", "€900,000"], [1.5e6, 2e6, 9e5]),
        (["R$ 10", "R$ 25", "R$ 7"], [10, 25, 7]),
        (["40:18", "9:05", "1:02:03"], [2418, 545, 3723]),
        (["2 kg", "500 g", "1.5 kg"], [2, 0.5, 1.5]),
        (["300K", "290K", "310K"], [300, 290, 310]),
        (["5m", "12", "7m", "8m"], [5, 12, 7, 8]),
    ],
)
def test_amounts_with_units(cells, expected):
    assert_allclose(read(cells), expected)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["850", "1.2 kg", "2 kg", "3 kg"], "'850' has no unit, and may not be in kg"),
        (["290", "300K", "310K", "305K"], "'290' has no unit"),
        (["$5", "€7", "$9"], "'€7' is in another currency"),
        ([*(f"USD {k}" for k in range(20)), "JPY 900"], "'JPY 900' is not a finite number"),
    ],
)
def test_amounts_whose_unit_is_in_doubt_are_refused(cells, cause):
    with pytest.raises(ValueError, match=cause):
        read(cells)


def test_a_later_number_on_another_scale_is_refused():
    with pytest.raises(ValueError, match="'850000' has no unit, and may not be in M"):
        read(["1.2M", "3.4M", "15M"], [850_000])
    assert read(["1.2M", "3.4M", "15M"], ["850K", "2"]).tolist() == [0.85, 2]


def test_versions_that_the_target_tells_apart_are_categories_in_onnx_too():
    X = pd.DataFrame({"python": ["3.1", "3.10", "3.9"] * 30})
    assert TableEncoder().fit(X, [1, 5, 2] * 30).categories_ == {"python": ["3.1", "3.10", "3.9"]}
    assert (
        len(TableEncoder(categorical=[0]).fit(X.iloc[[1, *range(0, 90, 3)]]).categories_["python"])
        == 2
    )


@pytest.mark.parametrize("levels", [["LOT 1", "LOT 2", "LOT 3"], ["12A", "12B", "14C"]])
def test_codes_with_letters_are_no_amounts(levels):
    assert TableEncoder().fit({"x": levels * 5}).categories_ == {"x": levels}


def test_na_is_a_level_among_words_and_missing_among_numbers():
    with warnings.catch_warnings(action="error"):
        assert read(["EMEA", "NA", "APAC"] * 2, ["NA", None, "APAC"]).tolist() == [2, 2, 0]
    assert_array_equal(read(["EMEA", "NA", "N/A", None] * 2)[:4], [0, 2, 1, np.nan])
    assert_array_equal(read(["EMEA", "APAC", None] * 2, ["NA", "null"]), [np.nan, np.nan])
    assert_array_equal(read(["1.5", "NA", "2"]), [1.5, np.nan, 2])
    assert_array_equal(read(["TRUE", "NA", "FALSE"], [True, "NA"]), [1, np.nan])


@quick
@pytest.mark.parametrize("words", [["C++", "C#", "C"], ["A+", "A-"], ["<5", ">5"]])
def test_symbols_count_in_text(words):
    random = np.random.default_rng(0)
    y, filler = np.arange(300) % len(words), ["senior", "junior", "remote", "lead", "team", "web"]
    titles = [" ".join(random.permutation([*random.choice(filler, 3), words[k]])) for k in y]
    assert score(AutoKernelClassifier, {"title": titles}, y) == 1


def whole_numbers(kind, informative):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 4))
    counts = {"digits": 10, "letters": 26, "many classes": 60, "classes with a tail": 15}
    if kind in counts:
        shares = 0.8 ** np.arange(counts[kind]) if "tail" in kind else np.ones(counts[kind])
        y = random.choice(counts[kind], 3000, p=shares / shares.sum())
        x, y = x + 3 * random.normal(size=(counts[kind], 4))[y], y + (kind == "letters")
    elif "score" in kind:
        y = (x[:, 0] + x[:, 1] / 2).argsort().argsort() * (101 if kind == "score" else 21) // 3000
    elif kind == "grades":
        y = (5.6 + 0.8 * x[:, 0]).round().clip(3, 8)
    else:
        y = random.poisson(np.exp(0.6 * x[:, 0] + (kind == "counts"))).clip(
            max=19 if kind == "counts" else 8
        )
    return (
        pd.DataFrame(x if informative else random.normal(size=x.shape)).add_prefix("x").assign(y=y)
    )


@pytest.mark.filterwarnings("ignore:.*each taken for a class")
@pytest.mark.parametrize(
    ("kind", "informative", "classify"),
    [
        *[
            (kind, told, False)
            for kind in ("counts", "few counts", "score")
            for told in (True, False)
        ],
        *[(kind, told, True) for kind in ("digits", "letters", "grades") for told in (True, False)],
        ("score out of 20", True, False),
        ("many classes", True, True),
        ("classes with a tail", True, True),
    ],
)
def test_whole_numbers_are_amounts_if_they_have_an_order(dataset, kind, informative, classify):
    text = whole_numbers(kind, informative).to_csv(index=False)
    assert dataset(text).target.classify == classify


@pytest.mark.parametrize(
    "made", [np.log, np.round, lambda p: p > 5, lambda p: p.clip(upper=8), lambda p: pd.qcut(p, 3)]
)
def test_the_column_that_y_was_made_from_is_left_out(made):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (80, 2)), columns=["x", "price"])
    assert TableEncoder().fit(frame, made(frame["price"])).left_out_ == {"price": "the target"}


@pytest.mark.parametrize("sales", [np.sqrt(np.arange(80)), np.arange(80) // 3 % 2])
def test_its_next_value_is_another_column_even_after_a_shuffle(sales):
    frame = pd.DataFrame({"sales": sales, "x": np.cos(np.arange(80))})
    rows = np.random.default_rng(0).permutation(79)[:60]
    assert not TableEncoder().fit(frame.iloc[rows], frame["sales"].shift(-1).iloc[rows]).left_out_


@pytest.mark.parametrize("made", [lambda x: np.sin(3 * x), lambda x: x + np.resize([1, -1], 80)])
def test_a_y_that_only_inherits_a_columns_name_may_be_learnt_from_it(made):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (80, 2)), columns=["x", "z"])
    assert not TableEncoder().fit(frame, made(frame["x"])).left_out_
