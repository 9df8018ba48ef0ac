"""Pairs of a code's level and another column's level."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boxkernel
from boxkernel import AutoKernelRegressor
from boxkernel.auto import wide_columns
from tests.export.runtime import assert_same

pytestmark = [
    pytest.mark.usefixtures("few_steps"),
    pytest.mark.filterwarnings("ignore::boxkernel.TableWarning"),
]


def visits(rows, seed=0, taste=1.0):
    """Each of 150 customers has a taste for each of four shops."""
    tastes, random = np.random.default_rng(9).normal(size=(150, 4)), np.random.default_rng(seed)
    who, shop, x = (
        random.integers(150, size=rows),
        random.integers(4, size=rows),
        random.random(rows),
    )
    X = pd.DataFrame({"who": [f"c{k}" for k in who], "shop": np.array([*"abcd"])[shop], "x": x})
    return X, x + taste * tastes[who, shop] + 0.3 * random.normal(size=rows)


@pytest.mark.slow
def test_a_taste_for_a_shop_is_learnt_saved_and_exported(tmp_path, monkeypatch):
    (X, y), (new, truth) = visits(2000), visits(500, 1)
    model = AutoKernelRegressor().fit(X, y)
    assert model.score(new, truth) > 0.75
    assert model.feature_importances_[:2].min() > model.feature_importances_[2]
    odd = new.copy()
    odd.loc[0, "who"], odd.loc[1, "who"], odd.loc[2, "shop"] = "stranger", None, "z"
    assert_same(model, odd)
    boxkernel.save(model, tmp_path / "model")
    assert_array_equal(boxkernel.load(tmp_path / "model").predict(odd), model.predict(odd))
    assert_allclose(model.effects_.pairs[0].apply(model.schema_.read(odd[:3]).matrix), 0)
    monkeypatch.setattr(wide_columns, "_MOST_PAIRS", 0)
    assert AutoKernelRegressor().fit(X, y).score(new, truth) < model.score(new, truth) - 0.1


def test_pairs_that_say_nothing_are_dropped():
    assert not AutoKernelRegressor().fit(*visits(1200, taste=0.0)).effects_.pairs
