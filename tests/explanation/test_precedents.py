"""Precedents are real training rows, with the cells and labels that the caller gave."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boxkernel
from boxkernel import AutoBoxClassifier, AutoKernelClassifier, AutoKernelRegressor, explain

pytestmark = [
    pytest.mark.usefixtures("few_steps"),
    pytest.mark.filterwarnings("ignore::boxkernel.TableWarning"),
]


def orders(rows=200):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": random.normal(size=rows).round(3),
            "label": random.choice(["red", "blue"], rows),
            "placed": pd.Timestamp("2024-03-01", tz="Europe/Paris")
            + pd.to_timedelta(random.integers(0, 10**7, rows), "s"),
            "note": [f"the secret of order number {k} is kept well" for k in range(rows)],
        }
    )
    X.loc[::9, "size"] = np.nan
    amount = X["size"].fillna(0) + (X["label"] == "red") + 0.5 * random.normal(size=rows)
    return X, amount.to_numpy(), np.array(["low", "mid", "top"])[np.digitize(amount, [0, 1])]


def assert_own_cells(precedents, X):
    rows = X.iloc[precedents.index]
    assert_array_equal(precedents["size"], rows["size"])
    assert_array_equal(precedents["label (column)"], rows["label"])
    assert_array_equal(precedents["placed"], rows["placed"].dt.strftime("%Y-%m-%d %H:%M:%S"))
    assert "note" not in precedents


@pytest.mark.parametrize("classes", [2, 3])
def test_the_box_machine_cites_the_strongest_rows_of_each_side(classes, tmp_path):
    X, _, y = orders()
    y = y if classes == 3 else np.where(y == "top", "top", "low")
    boxkernel.save(AutoBoxClassifier().fit(X, y), tmp_path / "model")
    reasons = explain(boxkernel.load(tmp_path / "model"), X).row(5)
    found, everyone = reasons.precedents, reasons.training_rows["contribution"]
    assert_own_cells(found, X)
    assert found["label"].tolist() == [reasons.prediction] * 10 + [reasons.rival] * 10
    assert_array_equal(found["label"], y[found.index])
    favoured = reasons.prediction if classes == 3 else reasons.event
    assert_array_equal(found["contribution"] > 0, found["label"] == favoured)
    for label in (reasons.prediction, reasons.rival):
        strongest = everyone[y[everyone.index] == label].abs().nlargest(10)
        assert_allclose(found["contribution"][found["label"] == label].abs(), strongest)


@pytest.mark.parametrize("kind", [AutoKernelClassifier, AutoKernelRegressor])
def test_a_blend_cites_its_most_similar_rows(kind):
    X, amount, y = orders()
    y = amount if kind is AutoKernelRegressor else y
    reasons = explain(kind().fit(X, y), X).row(5)
    found = reasons.precedents
    assert_own_cells(found, X)
    assert_array_equal(found["label"], y[found.index])
    assert found.index[0] == 5
    assert_allclose(found["similarity"], reasons.training_rows["similarity"].nlargest(10))
    assert "contribution" not in found


@pytest.mark.usefixtures("small_blocks")
def test_landmarks_are_not_cited_as_votes():
    X, _, y = orders()
    model = AutoBoxClassifier(max_time=1e6).fit(X, np.random.default_rng(0).permutation(y))
    assert model.rank_
    assert "contribution" not in explain(model, X).row(0).precedents
