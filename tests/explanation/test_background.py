"""A row's reasons are measured from training rows, so they are the same in any batch."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, StandardScaler

import boxkernel as bk
from boxkernel import explain, svm
from boxkernel.fitting.background import background_of
from tests.data import ROOT

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"flag": 1.0 * (np.arange(160) % 5 == 0), "income": RANDOM.normal(size=160)})
y = 5 * X["flag"] + X["income"]
FLAGGED = X[X["flag"] == 1]


def ridge():
    return bk.KernelRidgeRegressor(kernel="linear", alpha=1e-3, fit_intercept=True)


MODELS = {
    "machine": ridge(),
    "linear": bk.AdaptiveRidgeRegressor(alpha=1e-3),
    "drop-in": svm.SVR(kernel="linear", epsilon=0.01),
    "search": bk.KernelSearchCV(ridge(), {"alpha": [1e-3]}, cv=2),
    "scaled": make_pipeline(SimpleImputer(), StandardScaler(), ridge()),
    "encoded": make_pipeline(bk.TableEncoder(categorical=["flag"]), ridge()),
    "encoded later": make_pipeline(
        FunctionTransformer(), bk.TableEncoder(categorical=["flag"]), ridge()
    ),
    "by column": make_pipeline(
        make_column_transformer((OneHotEncoder(), ["flag"]), remainder="passthrough"), ridge()
    ),
    "metric": make_pipeline(bk.MetricLearner(), ridge()),
    "automatic": bk.AutoKernelRegressor(random_state=0),
}


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.slow
def test_a_row_has_the_same_reasons_in_any_batch(kind):
    model = MODELS[kind].fit(X, y)
    alone, *others = (explain(model, rows).row(0) for rows in (X[:1], FLAGGED[:9], FLAGGED[:10], X))
    assert alone.background == "some training rows"
    assert alone.columns.loc["flag", "effect"] == pytest.approx(5 * 0.8, rel=0.03)
    for other in others:
        pd.testing.assert_frame_equal(alone.columns, other.columns)


@pytest.mark.parametrize("kind", ["machine", "encoded", "by column"])
def test_a_background_can_be_given(kind):
    reasons = explain(MODELS[kind].fit(X, y), X[:1], background=X[X["flag"] == 0][:20]).row(0)
    assert reasons.columns.loc["flag", "effect"] == pytest.approx(5, rel=0.01)


def test_steps_that_cannot_be_undone_need_a_background():
    model = make_pipeline(Normalizer(), ridge()).fit(X, y)
    with pytest.raises(ValueError, match="Give some with background"):
        explain(model, X).row(0)
    assert explain(model, X, background=X).row(0).baseline == pytest.approx(y.mean(), abs=1e-3)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_effects_are_signed_towards_the_rare_class(class_weight):
    labels = np.where(X["income"] > 1, "high", "low")
    found = explain(bk.KernelRidgeClassifier(class_weight=class_weight).fit(X, labels), X)
    rich, poor = found.row(X["income"].argmax()), found.row(X["income"].argmin())
    assert (rich.prediction, poor.prediction, rich.event, poor.event) == (
        "high",
        "low",
        "high",
        "high",
    )
    assert rich.columns.loc["income", "effect"] > 0 > poor.columns.loc["income", "effect"]


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array, pd.DataFrame])
def test_the_sample_is_small_and_follows_the_weights(form):
    kinds = np.arange(3000)[:, None] % 3 + 1.0
    sample = background_of(form(kinds), np.array([0, 1, 3])[np.arange(3000) % 3])
    values = sample.toarray() if sparse.issparse(sample) else sample
    assert values.shape == (200, 1) and values.min() == 2
    assert np.mean(values == 3) == pytest.approx(0.75, abs=0.07)


def test_free_text_is_not_kept_but_can_be_in_a_background(tmp_path):
    notes = [
        f"caller {k} was {'angry' if flag else 'calm'} today" for k, flag in enumerate(X["flag"])
    ]
    table = pd.DataFrame({"note": notes, "income": X["income"]})
    model = make_pipeline(bk.TableEncoder(text=["note"]), ridge()).fit(table, y)
    bk.save(model, tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        held = b"".join(map(archive.read, archive.namelist()))
    assert b"angry" not in held.replace(b"\0", b"")
    assert explain(bk.load(tmp_path / "m"), table[:1]).row(0).columns.index[0] == "note"
    reasons = explain(model, table[:1], background=table[1:5]).row(0)
    assert reasons.baseline == pytest.approx(model.predict(table[1:5]).mean())


def test_a_stored_model_without_a_sample_has_the_same_reasons_in_any_batch():
    model = bk.load(ROOT / "tests/persistence/stored/0.2.0/KernelRidgeRegressor.model")
    rows = RANDOM.normal(size=(12, model.n_features_in_))
    alone, among = explain(model, rows[:1]).row(0), explain(model, rows).row(0)
    pd.testing.assert_frame_equal(alone.columns, among.columns)
