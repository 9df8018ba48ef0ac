import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import boxkernel as bk
from boxkernel import explain, svm
from boxkernel.explanation import explanation
from tests.machines import each_machine, problem


def houses(rows=120, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "noise": random.normal(size=rows),
            "area": random.uniform(40, 200, rows),
            "town": pd.Categorical(random.choice(["Ayr", "Bath", "Cork"], rows)),
        },
        index=random.permutation(rows) + 1000,
    )
    return X, (2 * X["area"] + 90 * (X["town"] == "Bath") + random.normal(size=rows)).to_numpy()


def assert_adds_up(reasons):
    assert reasons.columns["effect"].sum() + reasons.baseline == pytest.approx(reasons.score)
    for values in (reasons.columns["effect"], reasons.training_rows["contribution"]):
        assert values.abs().is_monotonic_decreasing


@each_machine("kernel")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.slow
def test_the_training_rows_carry_the_whole_score_under_the_callers_numbers(machine, classes):
    X, y = problem(machine, classes=classes)
    X[7], y[7], weights = X[3], y[3], np.r_[0, np.ones(59)]
    model, new = machine(kernel="gaussian", sigma=2.0).fit(X, y, weights), X[:12] + 0.1
    reasons = explain(model, new).row(5)
    carried, coef, intercept = reasons.training_rows, model.dual_coef_, model.intercept_
    assert reasons.prediction == pytest.approx(model.predict(new)[5])
    factors = np.ones(1)
    if is_classifier(model):
        factors = np.eye(classes)[reasons.prediction] - np.eye(classes)[reasons.rival]
        if classes == 2:
            factors = np.eye(2)[reasons.event] - np.eye(2)[1 - reasons.event]
        if len(coef) != classes:
            pairs = itertools.combinations(range(classes), 2)
            factors = np.array([factors[b] * (factors[a] != 0) for a, b in pairs])
        else:
            assert reasons.rival == np.argsort(model.decision_function(new)[5])[-2]
        assert reasons.score > 0 or reasons.rival == reasons.event
    assert_allclose(carried["similarity"], rbf_kernel(new[[5]], X[carried.index], 1 / 8)[0])
    weight_of = pd.Series(factors @ coef, model.support_)
    assert_allclose(carried["contribution"], carried["similarity"] * weight_of[carried.index])
    assert reasons.remainder == pytest.approx(factors @ intercept, abs=1e-9)
    assert 0 not in carried.index
    assert_adds_up(reasons)


@pytest.mark.parametrize("name", svm.__all__)
def test_the_drop_in_classes_are_explained(name):
    X, y = problem(svm.SVC)
    model = getattr(svm, name)().fit(X, y)
    found = explain(model, X)
    reasons = found.row(-1)
    assert reasons.prediction == pytest.approx(model.predict(X)[-1])
    assert np.isclose(abs(reasons.remainder), abs(model.intercept_)).any()
    assert found.importance["loss"].max() > 0


@pytest.mark.slow
def test_effects_are_the_shapley_values_of_all_orders():
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 4))
    model = bk.KernelRidgeRegressor(alpha=0.01).fit(X, X[:, 0] * X[:, 1] + X[:, 2])
    expected = np.zeros(4)
    for order in itertools.permutations(range(4)):
        rows = X.copy()
        for j in order:
            before, rows[:, j] = model.predict(rows).mean(), X[3, j]
            expected[j] += (model.predict(rows).mean() - before) / 24
    for given in (X, sparse.csr_array(X), X.tolist()):
        reasons = explain(model, given).row(3)
        distance = np.abs(reasons.columns["effect"].sort_index() - expected).sum()
        assert distance < 0.1 * np.abs(expected).sum()
        assert_array_equal(reasons.columns["value"].sort_index(), X[3])
        assert reasons.baseline == pytest.approx(model.predict(X).mean())


def test_a_linear_model_has_exact_effects_and_no_training_rows():
    X, y = problem(bk.AdaptiveRidgeRegressor)
    model = bk.AdaptiveRidgeRegressor().fit(X, y)
    reasons = explain(model, X).row(0)
    expected = model.coef_ * (X[0] - X.mean(axis=0))
    assert_allclose(reasons.columns["effect"].sort_index(), expected, atol=1e-12)
    assert reasons.training_rows.empty


def encoded(kind):
    foreign = make_column_transformer((OneHotEncoder(), ["town"]), remainder=StandardScaler())
    machine = bk.KernelRidgeRegressor(alpha=0.01, fit_intercept=True)
    grid = {"kernelridgeregressor__alpha": [0.01]}
    return {
        "ours": make_pipeline(bk.TableEncoder(), machine),
        "foreign": make_pipeline(foreign, machine),
        "search": bk.KernelSearchCV(make_pipeline(foreign, machine), grid, cv=2),
        "automatic": bk.AutoKernelRegressor(random_state=0),
    }[kind]


@pytest.mark.parametrize("kind", ["ours", "foreign", "search", "automatic"])
@pytest.mark.slow
def test_the_callers_own_columns_are_ranked_as_scikit_learn_ranks_them(kind):
    model, (X, y) = encoded(kind).fit(*houses()), houses(60, seed=1)
    weights = np.linspace(0.5, 2, 60)
    found = explain(model, X, y, sample_weight=weights, random_state=3)
    expected = permutation_importance(
        model, X, y, scoring=found.scoring, random_state=3, sample_weight=weights
    )
    assert found.importance.index.tolist() == ["area", "town", "noise"]
    assert_allclose(found.importance["loss"][X.columns], expected.importances_mean, atol=1e-9)
    assert explain(model, X).importance.index.tolist() == ["area", "town", "noise"]
    reasons = found.row(row := int(np.flatnonzero(X["town"] == "Bath")[0]))
    assert reasons.prediction == pytest.approx(model.predict(X)[row])
    assert reasons.columns.loc["town", "value"] == "Bath"
    rise = 90 * np.mean(houses()[0]["town"] != "Bath")
    assert reasons.columns.loc["town", "effect"] == pytest.approx(rise, rel=0.1)
    assert_adds_up(reasons)


@pytest.mark.parametrize("options", [{}, {"memory_limit": "24MB"}], ids=["exact", "cells"])
@pytest.mark.slow
def test_an_automatic_models_remainder_is_its_linear_part_and_its_grids(options):
    X, y = houses(2500 if options else 150)
    labels = np.array(["low", "mid", "top"])[np.digitize(y, [220, 320])]
    model = bk.AutoKernelClassifier(random_state=0, **options).fit(X, labels)
    reasons, blend = explain(model, X[:20]).row(4), model.blend_
    logits = pd.Series(model.decision_function(X[:20])[4], model.classes_).sort_values()
    assert [reasons.rival, reasons.prediction] == logits.index[1:].tolist()
    assert reasons.score == pytest.approx(logits.diff().iloc[-1])
    query, linear = (
        blend.features(model.schema_.read(X[4:5]).matrix),
        blend.intercept + model.class_shift_,
    )
    for part, own in blend.kernels:
        (block,) = own.blocks_of(query)
        assert (len(own.offsets) > 1) == bool(options)
        linear += part.weight * part.factor * (query[0] @ own.linear[block] + own.offsets[block])
    assert ("boosted trees" in model.members_) == bool(options)
    if options:
        trees = blend.results(model.schema_.read(X[4:5]).matrix, query)[-1]
        linear += model.members_["boosted trees"] * trees[0]
    linear = pd.Series(linear, model.classes_)
    expected = linear[reasons.prediction] - linear[reasons.rival]
    assert reasons.remainder == pytest.approx(expected, abs=1e-6)
    assert reasons.training_rows["similarity"].idxmax() == 4


def test_gaps_and_unseen_categories_are_remarked_on_once():
    model, X = encoded("ours").fit(*houses()), houses(20)[0].astype({"town": str})
    X.iloc[0] = 0.0, np.nan, "Derry"
    with pytest.warns(bk.TableWarning):
        found = explain(model, X)
    with warnings.catch_warnings(action="error"):
        values = found.row(0).columns["value"]
        assert len(found.importance) == 3
    assert values["town"] is None
    assert np.isnan(values["area"])


def test_models_of_items_and_of_matrices_have_training_rows_and_no_columns():
    words = ["a", "bb", "ccc", "dddddd", "eeeeeee", "ffffffff"]
    lengths, y = np.array([len(word) for word in words]), [0, 0, 0, 1, 1, 1]
    distances = np.abs(lengths[:, None] - lengths).astype(float)
    by_items = bk.KernelRidgeClassifier(metric=lambda a, b: abs(len(a) - len(b))).fit(words, y)
    by_matrix = bk.KernelRidgeClassifier(metric="precomputed").fit(distances, y)
    first, second = explain(by_items, words, y), explain(by_matrix, distances, y)
    assert first.importance.empty and second.importance.empty and first.row(1).columns.empty
    pd.testing.assert_frame_equal(first.row(1).training_rows, second.row(1).training_rows)
    assert first.row(1).training_rows["contribution"].sum() == pytest.approx(
        by_items.decision_function(words)[1]
    )


def test_each_of_several_targets_has_its_reasons():
    X, _ = problem(bk.KernelRidgeRegressor)
    found = explain(bk.KernelRidgeRegressor(alpha=0.01).fit(X, X[:, :2]), X, X[:, :2])
    assert [found.row(0, target=k).columns.index[0] for k in (0, 1)] == ["x0", "x1"]
    with pytest.raises(IndexError, match="2 targets, so there is no target 2"):
        found.row(0, target=2)


def test_a_rare_class_stays_in_the_sample_and_wide_rows_are_credited_by_their_words(monkeypatch):
    X = sparse.random(300, 5000, density=0.002, format="lil", random_state=0)
    X[:2, 17], y = 3.0, np.arange(300) < 2
    model = bk.KernelRidgeClassifier(kernel="linear").fit(X.tocsr(), y)
    with pytest.warns(UserWarning, match="5,000 columns are not ranked"):
        assert explain(model, X).importance.empty
    assert explain(model, X).row(0).columns.index[0] == "x17"
    monkeypatch.setattr(explanation, "_MOST_ROWS", 20)
    X = X[:, 15:19].toarray()
    assert explain(model.fit(X, y), X, y).importance.loc["x2", "loss"] > 0.1


def test_row_numbers_behind_a_sampler_come_with_a_warning():
    class Sampler(StandardScaler):
        fit_resample = None

    X, y = problem(bk.KernelRidgeClassifier)
    with pytest.warns(UserWarning, match="by their place in that sample"):
        explain(make_pipeline(Sampler(), bk.KernelRidgeClassifier()).fit(X, y), X)


def test_bad_input_is_refused_at_once():
    X, y = problem(bk.BoxKernelClassifier)
    with pytest.raises(NotFittedError):
        explain(bk.BoxKernelClassifier(), X)
    model = bk.BoxKernelClassifier().fit(X, y)
    for arguments, options, message in (
        ((Ridge().fit(X, y), X), {}, "ends in a Ridge"),
        ((model, X[:, 1:]), {}, "features"),
        ((model, X[:0]), {}, "0 sample|no rows"),
        ((model, X, y[1:]), {}, "an answer for each of 60 rows"),
        ((model, X, y + 1), {}, "hold '3', but the model's classes are"),
        ((model, X), {"scoring": "neg_log_loss"}, "fitted with probability=True"),
        ((model, X, y * np.nan), {}, "missing answers"),
        ((model, X, y), {"scoring": "best"}, 'scoring="best" is not a score'),
    ):
        with pytest.raises(ValueError, match=message):
            explain(*arguments, **options)
    with pytest.raises(IndexError, match="60 rows, so there is no row 60"):
        explain(model, X).row(60)
