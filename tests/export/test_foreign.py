"""Our estimators inside pipelines that skl2onnx converts."""

import numpy as np
import pytest
import skl2onnx
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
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
