"""What the trees add to the automatic models, and that they are served, saved and exported."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import boxkernel
from boxkernel import AutoKernelClassifier, AutoKernelRegressor
from tests.export.runtime import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")


def tariff(rows, seed=0):
    """A price that jumps at thresholds, and its expected value."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(0, 100, (rows, 4)).round(1), columns=[*"abcd"])
    X["zone"] = random.choice(["north", "south", "east"], rows)
    mean = 3.0 * ((X["a"] > 31) & (X["b"] > 56)) + 2.0 * ((X["a"] > 80) & (X["zone"] == "east"))
    X.loc[::11, "c"] = np.nan
    return X, (mean + 0.3 * random.normal(size=rows)).to_numpy(), mean.to_numpy()


def test_thresholds_are_sharper_with_trees_than_without(planned):
    (X, y, _), (new, _, mean) = tariff(700), tariff(2000, 1)
    model = AutoKernelRegressor().fit(X, y)
    planned(with_trees=range(0))
    errors = [
        np.mean((m.predict(new) - mean) ** 2) for m in (model, AutoKernelRegressor().fit(X, y))
    ]
    assert errors[0] < 0.85 * errors[1]
    assert model.members_["boosted trees"] > 0.25
    assert sum(model.members_.values()) == pytest.approx(1)
    assert model.feature_importances_[2:4].sum() < 0.01
    typical = new.assign(a=X["a"].median())
    assert_allclose(model.predict(new.assign(a=np.nan)), model.predict(typical), atol=0.5)


def test_trees_get_little_say_on_a_smooth_target():
    X = np.random.default_rng(0).normal(size=(500, 3))
    assert AutoKernelRegressor().fit(X, X @ [1, 2, 3]).members_.get("boosted trees", 0) < 0.01


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("how", ["plain", "blocks", "groups", "time"])
def test_answers_do_not_depend_on_batch_threads_file_or_runtime(classes, how, tmp_path, request):
    if how == "blocks":
        request.getfixturevalue("small_blocks")
    (X, y, _), (new, *_) = tariff(450), tariff(300, 1)
    y = np.digitize(y, [1, 3][: classes - 1]) if classes else y
    kind = AutoKernelClassifier if classes else AutoKernelRegressor
    model = kind(time="d" if how == "time" else None)
    groups = np.arange(450) // 5 if how == "groups" else None
    ask = "predict_proba" if classes else "predict"
    new.loc[3, ["zone", "b"]] = "west", np.nan
    expected = getattr(model.fit(X, y, groups=groups), ask)(new)
    assert model.members_["boosted trees"] > 0.1
    assert_allclose(getattr(model, ask)(new.iloc[7].to_dict()), expected[7:8], atol=1e-10)
    with threadpool_limits(1):
        assert_array_equal(getattr(model.fit(X, y, groups=groups), ask)(new), expected)
    boxkernel.save(model, tmp_path / "model")
    assert_array_equal(getattr(boxkernel.load(tmp_path / "model"), ask)(new), expected)
    assert_same(model, new)


@pytest.mark.usefixtures("few_steps")
def test_an_onnx_file_holds_the_training_rows_once_and_not_their_features(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(20, size=(1500, 12))).add_prefix("x")
    boxkernel.save(model := AutoKernelClassifier().fit(X, X["x0"] > X["x1"]), tmp_path / "model")
    assert boxkernel.to_onnx(model).ByteSize() < 3 * (tmp_path / "model").stat().st_size
