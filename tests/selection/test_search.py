"""KernelSearchCV on rows of features, against GridSearchCV."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.metrics import accuracy_score, fbeta_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import boxkernel as bk
from boxkernel import BoxKernelClassifier, KernelRidgeRegressor, KernelSearchCV
from boxkernel.estimators import classifier
from boxkernel.fitting import calibration
from tests.selection.searching import assert_same_results, blobs, fine_score, like_grid_search, wave

X, Y = blobs()
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(Y)).astype(float)
BOX = BoxKernelClassifier(tol=1e-8)
# The values are out of order, since the search sorts them into a path and must put them back.
GRID = {"margin": [0.3, 2.0, 0.1], "sigma": ["scale", 0.7]}
MACHINES = [
    (BOX, {"margin": [0.3, 2.0, 0.1]}),
    (bk.SupportVectorClassifier(tol=1e-9), {"C": [1, 30, 0.3]}),
    (bk.NuSupportVectorClassifier(tol=1e-9), {"nu": [0.3, 0.6]}),
    (bk.LeastSquaresSVMClassifier(), {"C": [1, 30, 0.3]}),
    (bk.KernelRidgeClassifier(), {"alpha": [0.1, 3, 0.01]}),
    (bk.KernelLassoClassifier(tol=1e-8), {"alpha": [0.01, 0.03, 0.003]}),
    (bk.RelevanceVectorClassifier(), {}),
    (KernelRidgeRegressor(fit_intercept=True), {"alpha": [0.1, 3, 0.01]}),
    (bk.KernelLassoRegressor(tol=1e-8), {"alpha": [0.01, 0.03], "loss": ["squared", "huber"]}),
    (bk.RelevanceVectorRegressor(), {}),
]
NAMES = [type(machine).__name__ for machine, _ in MACHINES]


def prefixed(grid, step="machine"):
    return {f"{step}__{name}": values for name, values in grid.items()}


def scaled(machine):
    return Pipeline([("scale", StandardScaler()), ("machine", machine)])


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize(("machine", "grid"), MACHINES, ids=NAMES)
@pytest.mark.slow
def test_every_machine_scores_as_in_grid_search(machine, grid, metric):
    X, y = blobs(60, classes=3) if is_classifier(machine) else wave(60)
    grid = grid | {"sigma": ["scale", 1.0]}
    machine = clone(machine).set_params(metric=metric)
    if metric != "euclidean" and hasattr(machine, "spectrum"):
        machine.set_params(spectrum="clip")
    ours, peer = like_grid_search(machine, grid, X, y, scoring=fine_score, tolerance=1e-5, cv=2)
    assert np.ptp(peer.cv_results_["mean_test_score"]) > 1e-3
    assert (ours.best_index_, ours.best_params_) == (peer.best_index_, peer.best_params_)
    assert ours.best_score_ == pytest.approx(peer.best_score_, abs=1e-5)
    assert ours.best_estimator_.get_params() == peer.best_estimator_.get_params()
    assert ours.score(X[:20], y[:20]) == pytest.approx(peer.score(X[:20], y[:20]), abs=1e-5)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [(bk.AdaptiveRidgeRegressor(), {"alpha": [0.01, 0.3]}), (SVC(), {"C": [0.1, 10]})],
)
def test_estimators_without_a_kernel_of_ours(estimator, grid):
    like_grid_search(estimator, grid, X, Y)


@pytest.mark.parametrize(
    ("machine", "grid"),
    [
        (BoxKernelClassifier(probability=True), {"margin": [0.3, 2.0]}),
        (bk.LeastSquaresSVMClassifier(), {"C": [1, 30]}),
        (bk.KernelRidgeClassifier(metric="cityblock"), {"alpha": [0.1, 3]}),
        (KernelRidgeRegressor(), {"alpha": [0.1, 3]}),
    ],
)
@pytest.mark.slow
def test_low_rank_machines(machine, grid):
    grid = grid | {"rank": [5, 20]}
    ours, _ = like_grid_search(machine, grid, X, Y, scoring=fine_score, cv=2, tolerance=1e-6)
    assert len(ours.best_estimator_.support_) == ours.best_params_["rank"]


def test_the_svm_search_scores_as_that_of_svc():
    costs, sigmas = [0.1, 3, 100], np.array([0.5, 2])
    ours = KernelSearchCV(bk.SupportVectorClassifier(tol=1e-8), {"C": costs, "sigma": sigmas})
    peer = GridSearchCV(SVC(tol=1e-8), {"C": costs, "gamma": 0.5 / sigmas**2})
    for search in (ours, peer):
        search.set_params(scoring=fine_score).fit(X, Y)
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, peer)), atol=1e-5)


@pytest.mark.parametrize("count", [3, 30])
def test_ridge_grids_short_and_long_with_several_targets(count):
    X, y = wave()
    grid = {"alpha": np.geomspace(1e-3, 10, count).tolist()}
    like_grid_search(KernelRidgeRegressor(), grid, X, np.column_stack([y, X[:, 2]]), cv=2)


@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc", fine_score])
@pytest.mark.slow
def test_a_scaler_is_fitted_on_each_fold_alone(scoring):
    uneven = X * [1, 100, 0.01, 1] + 5 * (np.arange(len(X)) < 30)[:, None]
    like_grid_search(
        scaled(BOX), prefixed(GRID), uneven, Y, scoring=scoring, return_train_score=True
    )


def test_a_grid_may_change_the_steps_and_the_machine_itself():
    steps = {"scale": [MinMaxScaler(), "passthrough", PCA(2)], "machine__margin": [0.2, 1]}
    machines = {"machine": [bk.KernelRidgeClassifier(), bk.KernelLassoClassifier(tol=1e-8)]}
    grids = [steps, machines | {"machine__alpha": [0.01, 0.003]}, {"scale__with_std": [False]}]
    like_grid_search(scaled(BOX), grids, X, Y, scoring=fine_score, tolerance=1e-6)
    assert not hasattr(steps["scale"][0], "scale_")


def test_a_data_frame_with_text_in_nested_pipelines_that_cache(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd"), index=range(200, 110, -1))
    frame["kind"] = np.where(X[:, 0] > 0, "p", "q")
    labels = pd.Series(np.array(["no", "yes"])[Y], index=frame.index)
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = Pipeline([("encode", encode), ("rest", scaled(BOX))], memory=str(tmp_path))
    grid = prefixed({"margin": [0.2, 1]}, "rest__machine")
    ours, peer = like_grid_search(model, grid, frame, labels, scoring="roc_auc")
    assert_array_equal(ours.predict(frame), peer.predict(frame))
    assert ours.feature_names_in_.tolist() == [*"abcd", "kind"]
    assert ours.classes_.tolist() == ["no", "yes"]


@pytest.mark.parametrize("form", [sparse.coo_array, np.ndarray.tolist, np.float32])
def test_forms_of_x(form):
    like_grid_search(BOX, GRID, form(X), Y.tolist(), scoring=fine_score, tolerance=1e-6)


@pytest.mark.parametrize("role", ["kernel", "metric"])
@pytest.mark.parametrize("form", [np.asarray, np.float32, pd.DataFrame])
def test_a_precomputed_matrix_is_cut_on_both_axes(role, form):
    matrix = cdist(X, X) if role == "metric" else np.exp(-cdist(X, X + 0.1))
    machine = clone(BOX).set_params(**{role: "precomputed"})
    given, options = form(matrix), {"scoring": fine_score, "cv": 2}
    ours = KernelSearchCV(machine, GRID, **options).fit(given, Y)
    assert_same_results(ours, GridSearchCV(machine, GRID, **options).fit(np.asarray(given), Y))


@pytest.mark.parametrize(
    "cv", [ShuffleSplit(2, train_size=0.5, test_size=0.2, random_state=0), TimeSeriesSplit(2)]
)
def test_splitters_that_leave_rows_out(cv):
    like_grid_search(BOX, GRID, X, Y, cv=cv, scoring="roc_auc")


def test_groups_and_folds_given_as_masks():
    groups = np.arange(len(Y)) // 7
    like_grid_search(BOX, GRID, X, Y, cv=GroupKFold(3), fit={"groups": groups})
    like_grid_search(BOX, GRID, X, Y, cv=[(groups < 8, groups >= 8)])


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_machine_and_the_scorer(routing):
    search = KernelSearchCV(scaled(clone(BOX)), prefixed({"margin": [2, 0.2]}), cv=KFold(2))
    with config_context(enable_metadata_routing=routing):
        if routing:
            scaler, machine = search.estimator.named_steps.values()
            scaler.set_fit_request(sample_weight=False)
            machine.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search.fit(X, Y, sample_weight=WEIGHTS)
    for k, (train, test) in enumerate(KFold(2).split(X)):
        for margin, score in zip([2, 0.2], search.cv_results_[f"split{k}_test_score"], strict=True):
            model = scaled(clone(BOX).set_params(margin=margin))
            model.fit(X[train], Y[train], machine__sample_weight=WEIGHTS[train])
            expected = accuracy_score(Y[test], model.predict(X[test]), sample_weight=WEIGHTS[test])
            assert score == pytest.approx(expected)
    best = clone(search.best_estimator_).fit(X, Y, machine__sample_weight=WEIGHTS)
    assert_allclose(search.decision_function(X), best.decision_function(X))


def test_arguments_for_one_step_go_to_that_step_alone():
    fit = {"scale__sample_weight": WEIGHTS, "machine__sample_weight": WEIGHTS[::-1]}
    like_grid_search(scaled(BOX), prefixed(GRID), X, Y, fit=fit, scoring="roc_auc")


def test_a_scorer_that_takes_no_weights_says_so_once():
    with pytest.warns(UserWarning, match="fine_score takes no sample_weight") as caught:
        KernelSearchCV(BOX, GRID, scoring=fine_score, cv=2).fit(X, Y, WEIGHTS)
    assert len(caught) == 1


@pytest.mark.parametrize(
    "scoring",
    [
        ["accuracy", "f1"],
        {"f1": make_scorer(fbeta_score, beta=1), "own": fine_score},
        lambda model, X, y: {"size": len(model.support_), "f1": model.score(X, y)},
    ],
)
@pytest.mark.slow
def test_several_scores(scoring):
    options = {"scoring": scoring, "return_train_score": True}
    ours, peer = like_grid_search(BOX, GRID, X, Y, refit="f1", **options)
    assert (ours.multimetric_, ours.best_index_) == (True, peer.best_index_)
    assert_array_equal(ours.cv_results_["rank_test_f1"], peer.cv_results_["rank_test_f1"])
    assert ours.score(X, Y) == pytest.approx(peer.score(X, Y))
    assert not hasattr(ours.set_params(refit=False).fit(X, Y), "best_params_")


def test_refit_by_a_function_or_not_at_all():
    search = KernelSearchCV(BOX, GRID, cv=2, refit=lambda results: 3).fit(X, Y)
    assert search.best_estimator_.margin == 2.0
    assert not hasattr(search, "best_score_")
    search.set_params(refit=False).fit(X, Y)
    assert search.best_score_ == search.cv_results_["mean_test_score"].max()
    assert not any(hasattr(search, name) for name in ("predict", "best_estimator_", "classes_"))


@pytest.mark.parametrize(("scoring", "calibrations"), [("neg_log_loss", 13), ("roc_auc", 1)])
@pytest.mark.slow
def test_probabilities_are_calibrated_only_where_they_are_used(scoring, calibrations, monkeypatch):
    machine = clone(BOX).set_params(probability=True)
    ours, peer = like_grid_search(machine, GRID, X, Y, scoring=scoring, cv=2, tolerance=1e-5)
    assert_allclose(ours.predict_log_proba(X), peer.predict_log_proba(X))
    calls = []
    monkeypatch.setattr(calibration, "fit_temperature", lambda *_: calls.append(1) or 1.0)
    ours.fit(X, Y)
    assert len(calls) == calibrations


def test_a_search_nests_pickles_and_passes_on_options():
    X, y = wave(60)
    options = {"estimator": bk.RelevanceVectorRegressor(), "param_grid": {"sigma": [1, 2]}, "cv": 2}
    ours, peer = KernelSearchCV(**options), GridSearchCV(**options)
    assert_allclose(*(cross_val_score(make_pipeline(s), X, y, cv=2) for s in (ours, peer)))
    copy = pickle.loads(pickle.dumps(ours.fit(X, y)))
    assert_allclose(copy.predict(X, return_std=True), ours.best_estimator_.predict(X, True))


@parametrize_with_checks(
    [
        KernelSearchCV(BoxKernelClassifier(), {"margin": [1.0, 0.5]}, cv=2),
        KernelSearchCV(KernelRidgeRegressor(), {"alpha": [1.0, 0.1]}, cv=2),
    ]
)
@pytest.mark.slow
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_plain_accuracy_skips_the_checks_unless_a_subclass_has_its_own_score(monkeypatch):
    class Contrary(BoxKernelClassifier):
        def score(self, X, y):
            return -1.0

    monkeypatch.delattr(classifier, "accuracy_score")
    options = {"param_grid": {"margin": [1.0, 2.0]}, "cv": 2, "error_score": "raise"}
    assert KernelSearchCV(BOX, **options).fit(X, Y).best_score_ > 0.5
    assert KernelSearchCV(Contrary(), **options).fit(X, Y).best_score_ == -1
