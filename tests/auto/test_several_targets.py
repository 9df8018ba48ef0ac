"""The automatic regressor on a y of several columns."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import boxkernel
from boxkernel import AutoKernelRegressor, TableWarning, explain
from tests.auto.served import answers_everywhere

pytestmark = pytest.mark.usefixtures("few_steps")


def houses(rows=150):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.uniform(40, 200, rows), "age": random.uniform(0, 90, rows)})
    X["town"] = ["Alone", "Avon", "Avon", *random.choice(["Bree", "Cray"], rows - 3)]
    noise = random.normal(size=(2, rows))
    price = 3000 * X["size"] + 4e4 * (X["town"] == "Bree") + 1e4 * noise[0]
    Y = pd.DataFrame({"price": price, "damp": X["age"] / 1000 + noise[1] / 300})
    Y.loc[2:20, "price"] = Y.loc[30:40, "damp"] = np.nan
    return X, Y


def test_each_target_gets_the_answers_of_its_own_fit(tmp_path):
    X, Y = houses()
    model = AutoKernelRegressor().fit(X, Y)
    means, deviations = model.predict(X, return_std=True)
    for k, (_, y) in enumerate(Y.items()):
        own = AutoKernelRegressor().fit(X[y.notna()], y.dropna())
        rows = X[3:]
        assert_allclose((means[3:, k], deviations[3:, k]), own.predict(rows, return_std=True))
        assert_allclose(model.predict_interval(rows)[:, k], own.predict_interval(rows))
        assert_allclose(model.feature_importances_[k], own.feature_importances_)
    assert 0.9 < model.score(X, Y) < 1
    assert answers_everywhere(model, X, tmp_path)[2].shape == (150, 2)
    with zipfile.ZipFile(tmp_path / "served.model") as archive:
        assert not any(b"Alone" in archive.read(name) for name in archive.namelist())


def test_no_target_is_a_feature_of_another():
    X, Y = houses()
    with pytest.warns(TableWarning, match="Left out as the target: 'price', 'damp'"):
        model = AutoKernelRegressor().fit(X.join(Y), Y)
    assert list(model.columns_) == ["size", "age", "town"]


def test_each_target_has_its_reasons_and_its_ranking():
    X, Y = houses()
    model = AutoKernelRegressor().fit(X, Y)
    explanation = explain(model, X, Y)
    for k, (name, column) in enumerate({"price": "size", "damp": "age"}.items()):
        reasons = explanation.row(50, target=k)
        assert reasons.score == pytest.approx(model.predict(X)[50, k])
        assert reasons.baseline + reasons.columns["effect"].sum() == pytest.approx(reasons.score)
        assert explanation.target(name).importance.index[0] == column
        assert explanation.importance[f"loss_{name}"].idxmax() == column
    assert list(explanation.curve("age")) == ["prediction_price", "prediction_damp"]


def test_bounds_go_by_target_and_a_refit_forgets_the_other_shape(tmp_path):
    X, Y = houses()
    model = AutoKernelRegressor().fit(X, X["size"] * 2.0 + X["age"])
    model.set_params(bounds={1: (-0.01, 0.1)}).fit(X, Y.to_numpy())
    assert not hasattr(model, "support_")
    assert model.predict({"size": 90, "age": 400, "town": "Bree"})[0, 1] <= 0.1
    boxkernel.save(model.set_params(bounds=None).fit(X, X["age"] + X["size"]), tmp_path / "m")
    assert boxkernel.load(tmp_path / "m").predict(X).shape == (150,)


def test_a_message_names_its_target():
    X, Y = houses()
    with pytest.raises(ValueError, match=r"For the target 'price': The target \S+ lies outside"):
        AutoKernelRegressor(bounds=(-1, 1)).fit(X, Y)
    with pytest.raises(ValueError, match="The target 'damp' is missing in every row"):
        AutoKernelRegressor().fit(X, Y.assign(damp=np.nan))
    with pytest.warns(TableWarning, match="For the target 'damp': The target looks like a typo"):
        AutoKernelRegressor().fit(X, Y.assign(damp=Y["damp"].mask(Y.index == 60, 1e6)))
