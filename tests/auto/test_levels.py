"""Categories: lookup tables, slopes that differ by level, and levels that the model forgets."""

import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import boxkernel
from boxkernel import AutoBoxClassifier, AutoKernelClassifier, AutoKernelRegressor, TableWarning
from boxkernel.cli import main
from tests.export.runtime import assert_same


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("levels", "copies"), [(3, 100), (2, 4), (40, 3), (300, 10)])
def test_a_lookup_table_is_learnt_exactly(random, levels, copies):
    keys = np.arange(levels).repeat(copies)
    X, y = pd.DataFrame({"key": [f"k{key}" for key in keys]}), random.uniform(10, 99, levels)[keys]
    assert AutoKernelRegressor().fit(X, y).score(X, y) > 0.995


def test_a_lookup_table_of_numbers_is_learnt_exactly(random):
    X = random.integers(4, size=(400, 2))
    y = random.uniform(10, 99, (4, 4))[X[:, 0], X[:, 1]]
    assert AutoKernelRegressor().fit(X, y).score(X, y) > 0.999


@pytest.mark.parametrize("kind", [AutoKernelRegressor, AutoKernelClassifier])
def test_a_table_of_one_code_alone_learns_each_levels_mean(random, kind):
    means, keys = random.normal(size=300), random.integers(300, size=6000)
    X, y = pd.DataFrame({"key": [f"k{k}" for k in keys]}), random.normal(means[keys], 0.3)
    y = y if kind is AutoKernelRegressor else y > 0
    assert kind().fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.86


@pytest.mark.slow
@pytest.mark.parametrize("products", [120, 140, 400])
def test_slopes_by_level_have_no_cliff(random, products, tmp_path):
    slopes, keys = random.normal(size=products), np.tile(np.arange(products), 40)
    X = pd.DataFrame({"product": [f"p{k}" for k in keys], "price": random.uniform(1, 9, len(keys))})
    y, count = slopes[keys] * (X["price"] - 5) + random.normal(0, 0.3, len(X)), 30 * products
    model = AutoKernelRegressor().fit(X[:count], y[:count])
    assert model.score(X[count:], y[count:]) > 0.95
    if products == 140:
        assert model.feature_importances_.min() > 0.2
        boxkernel.save(model, tmp_path / "model")
        assert_allclose(boxkernel.load(tmp_path / "model").predict(X[:9]), model.predict(X[:9]))
        assert_same(model, X[:50].assign(price=[np.nan, 99, *range(48)]))


def people(random, rows=400):
    who = np.r_[np.arange(rows - 6), np.arange(6)]
    X = pd.DataFrame({"email": [f"secret{k}x@example.org" for k in who]})
    X["national"] = [f"ZQ-{7919 * k % 1000:03}-{k:04}-K" for k in who]
    X["town"] = np.r_[["Lonely"], random.choice(["Hill", "Port"], rows - 1)]
    X["x"] = random.normal(size=rows)
    return X, X["x"] + (X["town"] == "Port") + random.normal(0, 0.3, rows)


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("kind", [AutoKernelRegressor, AutoKernelClassifier, AutoBoxClassifier])
@pytest.mark.parametrize("rows", [100, 400])
def test_files_hold_no_idle_code_and_no_level_seen_once(random, kind, rows, tmp_path):
    X, y = people(random, rows)
    model = kind().fit(X, y if kind is AutoKernelRegressor else y > 0.5)
    boxkernel.save(model, tmp_path / "model")
    for held in contents(tmp_path / "model"), boxkernel.to_onnx(model).SerializeToString():
        assert b"Port" in held
        assert not any(word in held for word in (b"secret", b"ZQ-", b"Lonely"))
    with warnings.catch_warnings(action="error"):
        assert_same(model, X)
    with pytest.warns(TableWarning, match="9 in 'town'"):
        model.predict(X[:9].assign(town="Else"))


@pytest.mark.usefixtures("few_steps")
def test_the_command_line_forgets_them_too(random, tmp_path, capsys):
    X, y = people(random)
    X.assign(y=y).to_csv(data := str(tmp_path / "people.csv"), index=False)
    assert main(["fit", data, "--target", "y", "-o", str(tmp_path / "model")]) == 0
    assert not any(word in contents(tmp_path / "model") for word in (b"secret", b"Lonely"))
    assert boxkernel.load(tmp_path / "model").score(X, y) > 0.85


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("notes", [60, 200])
def test_notes_that_recur_are_not_kept_in_clear(random, notes, tmp_path):
    words = [
        "late",
        "broken",
        "friendly",
        "refund",
        "parcel",
        "again",
        "thanks",
        "called",
        "zebra",
        "upset",
    ]
    texts = [" ".join(random.choice(words, 7)) for _ in range(notes)]
    X = pd.DataFrame({"note": 2 * texts, "x": random.normal(size=2 * notes)})
    y = X["note"].str.count("zebra") + X["x"]
    boxkernel.save(model := AutoKernelRegressor().fit(X, y), tmp_path / "model")
    assert b"zebra" not in contents(tmp_path / "model")
    assert_allclose(boxkernel.load(tmp_path / "model").predict(X), model.predict(X))
    assert model.score(X, y) > 0.8
