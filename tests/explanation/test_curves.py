import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline

import boxkernel as bk
from boxkernel import explain
from tests.explanation.test_explain import encoded, houses


@pytest.mark.parametrize("kind", ["ours", "foreign"])
@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.slow
def test_a_curve_is_the_mean_prediction_at_each_value(kind, rows):
    model, X = encoded(kind).fit(*houses()), houses(rows, seed=1)[0]
    weights = np.linspace(1, 3, rows)
    found = explain(model, X, sample_weight=weights)
    assert found.curve("town").index.tolist() == ["Ayr", "Bath", "Cork"]
    assert len(found.curve(1)) == 20 and found.curve(1).index.is_monotonic_increasing
    for name in ("town", "area"):
        curve = found.curve(name)["prediction"]
        answers = [model.predict(X.assign(**{name: value})) for value in curve.index]
        assert_allclose(curve, np.average(answers, axis=1, weights=weights))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_classes_have_curves_of_probabilities_or_scores(form):
    X = np.random.default_rng(0).normal(size=(90, 2))
    rare, three = np.where(X[:, 0] > 1, "a", "b"), np.digitize(X[:, 0], [-0.5, 0.5])
    curve = explain(bk.KernelRidgeClassifier().fit(form(X), rare), form(X)).curve("x0")["score_a"]
    assert curve.iloc[0] < 0 < curve.iloc[-1]
    curves = explain(bk.KernelRidgeClassifier(probability=True).fit(X, three), form(X)).curve(0)
    assert curves.iloc[[0, -1]].idxmax(axis=1).tolist() == ["probability_0", "probability_2"]
    assert_allclose(curves.sum(axis=1), 1)


def test_a_curve_of_dates_shows_the_trend_and_not_the_hour_of_each_point():
    hours = np.random.default_rng(0).integers(0, 24 * 300, 400)
    X = pd.DataFrame({"when": pd.Timestamp("2023-01-01") + pd.to_timedelta(hours, "h")})
    y = hours / 2400 + 5 * np.sin(hours / 24 * 2 * np.pi)
    model = make_pipeline(bk.TableEncoder(), bk.KernelRidgeRegressor(kernel="linear")).fit(X, y)
    curve = explain(model, X).curve("when")["prediction"]
    days = (curve.index - pd.Timestamp("2023-01-01")).days
    assert_allclose(curve - curve.iloc[0], (days - days[0]) / 100, atol=0.2)


def test_free_text_and_unknown_columns_are_refused():
    X = pd.DataFrame({"note": [f"item {k} is {'ab'[k % 2]}" for k in range(30)], "size": range(30)})
    encoder = bk.TableEncoder(text=["note"], keep=["size"])
    found = explain(make_pipeline(encoder, bk.KernelRidgeRegressor()).fit(X, X["size"]), X)
    with pytest.raises(ValueError, match="'note' holds free text"):
        found.curve("note")
    with pytest.raises(ValueError, match="no column 'age'"):
        found.curve("age")
