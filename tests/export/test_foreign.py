"""Our estimators inside pipelines that skl2onnx converts."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import boxkernel as bk
from boxkernel import svm
from tests.export.runtime import session_of
from tests.export.test_tables import loans

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")


def converted(model, X, **options):
    """The outputs by name."""
    session = session_of(skl2onnx.to_onnx(model, X[:1], **options))
    ports = session.get_inputs()
    columns = [X[[name]].to_numpy() for name in X] if hasattr(X, "columns") else [X]
    found = session.run(None, {port.name: c for port, c in zip(ports, columns, strict=True)})
    return dict(zip((port.name for port in session.get_outputs()), found, strict=True))


@pytest.mark.parametrize("opset", [13, 17, None])
def test_a_classifier_converts_with_no_registration(opset):
    X, y = load_wine(return_X_y=True)
    machine = bk.SupportVectorClassifier(probability=True)
    model = make_pipeline(StandardScaler(), PCA(5), machine).fit(X[::2], y[::2])
    found = converted(model, X, options={"zipmap": False}, target_opset=opset)
    assert_array_equal(found["label"], model.predict(X))
    assert_allclose(found["probabilities"], model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [4, 5, 9]])
def test_by_default_probabilities_come_by_class_as_for_any_classifier(labels):
    X, y = load_wine(return_X_y=True)
    model = make_pipeline(StandardScaler(), bk.RelevanceVectorClassifier())
    found = converted(model.fit(X, np.array(labels)[y]), X.astype(np.float32))
    assert_array_equal(found["output_label"], model.predict(X))
    chances = [[row[label] for label in labels] for row in found["output_probability"]]
    assert_allclose(chances, model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("machine", [svm.SVC(), svm.OneClassSVM(), bk.BoxKernelClassifier()])
def test_scores_stand_in_for_probabilities(machine):
    X, y = load_wine(return_X_y=True)
    model = make_pipeline(StandardScaler(), machine).fit(X[::2], y[::2])
    found = converted(model, X[1::2])
    assert_array_equal(found["label"], model.predict(X[1::2]))
    assert_allclose(found["scores"].squeeze(), model.decision_function(X[1::2]), atol=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(PCA(4), bk.KernelSearchCV(bk.KernelRidgeRegressor(), {"alpha": [0.1, 1]})),
        make_pipeline(bk.MetricLearner(kind="full"), Ridge()),
        make_pipeline(PCA(4), bk.AutoKernelRegressor()),
        bk.AdaptiveRidgeRegressor(),
    ],
    ids=["search", "metric", "automatic", "alone"],
)
def test_regressors_and_transformers_convert(model):
    X, y = load_diabetes(return_X_y=True)
    found = converted(model.fit(X[:150], y[:150]), X)
    assert_allclose(found["variable"], model.predict(X)[:, None], rtol=0, atol=1e-6)


def test_frames_go_through_our_encoder_or_a_foreign_one():
    X, y = loans(100)
    X = X[["town", "age", "grade", "region"]].fillna({"town": "", "age": 40.0})
    foreign = make_column_transformer((OneHotEncoder(), ["region"]), (StandardScaler(), ["age"]))
    for model in (
        make_pipeline(bk.TableEncoder(categorical=["grade"]), Ridge()),
        make_pipeline(foreign, bk.KernelRidgeRegressor()),
    ):
        found = converted(model.fit(X, y), X)
        assert_allclose(found["variable"][:, 0], model.predict(X), atol=1e-5)


def test_a_refusal_comes_through():
    X, y = load_diabetes(return_X_y=True)
    with pytest.raises(ValueError, match="its metric is 'cityblock'"):
        converted(make_pipeline(PCA(3), bk.KernelRidgeRegressor(metric="cityblock")).fit(X, y), X)
    with pytest.raises(ValueError, match="target_opset of 13 or more"):
        converted(bk.KernelRidgeRegressor().fit(X, y), X, target_opset=11)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(svm.SVC(), cv=2),
        CalibratedClassifierCV(bk.KernelRidgeClassifier(probability=True), cv=2),
        OneVsOneClassifier(svm.SVC()),
        OneVsRestClassifier(svm.SVC()),
        GridSearchCV(svm.SVC(probability=True), {"C": [1, 2]}, cv=2),
        GridSearchCV(bk.KernelRidgeClassifier(), {"alpha": [1, 2]}, cv=2),
    ],
    ids=["calibrated", "recalibrated", "pairs", "rest", "grid", "grid of scores"],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_scikit_learns_classifiers_around_ours_convert(model, classes):
    X, y = load_wine(return_X_y=True)
    X, y = StandardScaler().fit_transform(X).astype(np.float32), y % classes
    # The checker would refuse the shape that skl2onnx declares for any OneVsOneClassifier's label.
    exported = skl2onnx.to_onnx(model.fit(X[::2], y[::2]), X[:1]).SerializeToString()
    labels, second = onnxruntime.InferenceSession(exported).run(None, {"X": X})
    assert_array_equal(labels.ravel(), model.predict(X))
    if hasattr(model, "predict_proba"):
        assert_allclose([list(row.values()) for row in second], model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("first", ["", "import skl2onnx"])
@pytest.mark.slow
def test_the_order_of_imports_does_not_matter(first):
    script = f"""{first}
import sys
import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.multiclass import OneVsOneClassifier
from boxkernel.svm import SVC
class Mine(SVC): pass
X, y = np.arange(6, dtype="f")[:, None], [0, 0, 1, 1, 2, 2]
models = OneVsOneClassifier(Mine()).fit(X, y), CalibratedClassifierCV(SVC(), cv=2).fit(X, y)
assert ("onnx" in sys.modules) == {bool(first)}
assert not any("boxkernel" in repr(finder) for finder in sys.meta_path)
import skl2onnx
for model in models:
    skl2onnx.to_onnx(model, X)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def shares(rows=80):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"share": random.integers(1, 99, rows) / 100, "size": random.normal(size=rows)}
    )
    X["owner"], X["grade"] = random.random(rows) < 0.5, random.choice([0.1, 2.0, 123456.5], rows)
    return X, X["share"] + X["owner"] + (X["grade"] == 0.1) - X["size"]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_tables_columns_are_found_by_name_whatever_their_type(dtype):
    X, y = shares()
    model = make_pipeline(bk.TableEncoder(categorical=["grade"]), bk.KernelRidgeRegressor()).fit(
        X, y
    )
    given = X.astype({"grade": dtype}).assign(extra=1.0)
    for sample in (given[X.columns], given[X.columns[::-1]], given[["extra", *X.columns]]):
        assert_allclose(converted(model, sample)["variable"][:, 0], model.predict(X), atol=1e-5)


def test_a_machines_named_columns_are_found_by_name():
    X, y = shares()
    model = bk.KernelRidgeRegressor().fit(X[["share", "size"]], y)
    found = converted(model, X[["size", "grade", "share"]])["variable"][:, 0]
    assert_allclose(found, model.predict(X[["share", "size"]]), atol=1e-6)


def test_inputs_that_the_graph_would_misread_are_refused():
    X, y = shares()
    typed = X.assign(share=[f"{share:.0%}" for share in X["share"]])
    model = make_pipeline(bk.TableEncoder(), bk.KernelRidgeRegressor()).fit(typed, y)
    for sample, message in (
        (typed, "the input 'share' is text"),
        (X.drop(columns="size"), "it needs 'size'"),
        (np.ones((1, 5)), "fitted on 4 columns, but the inputs have 5"),
    ):
        with pytest.raises(ValueError, match=message):
            converted(model, sample)
