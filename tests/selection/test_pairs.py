"""Metrics and items under a search: the same scores, with each pair measured once."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import boxkernel as bk
from boxkernel import BatchMetric, BoxKernelClassifier, KernelSearchCV
from boxkernel.selection import pairs
from tests.selection.searching import assert_same_results, blobs, fine_score, like_grid_search

pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")

N = 36
X, Y = blobs(N)
RANDOM = np.random.default_rng(0)
WORDS = ["".join(RANDOM.choice(list("abcd" if y else "cdef"), 6 + k % 5)) for k, y in enumerate(Y)]
GRID = {"margin": [0.2, 1.0], "sigma": ["scale", 2.0]}
#: The pairs, and at most one more call for each row to see that the metric is symmetric.
ONCE = N * (N + 1) // 2


def box(**params):
    return BoxKernelClassifier(tol=1e-8, **params)


def counting(function):
    """A function, since scikit-learn's clone would copy an object together with its count."""

    def counted(a, b):
        value = function(a, b)
        counted.calls[np.asarray(a).tobytes(), np.asarray(b).tobytes()] += np.size(value)
        return value

    counted.calls = Counter()
    return counted


def edits(a, b):
    return process.cdist(a, b, scorer=Levenshtein.distance)


def uphill(a, b):
    return np.abs(a - b).sum() + max(b[0] - a[0], 0)


@pytest.fixture
def tables(monkeypatch):
    """The number of rows of each table that the search makes."""
    sizes, tabulate = [], pairs.tabulate

    def record(measure, points, **options):
        sizes.append(len(points))
        return tabulate(measure, points, **options)

    monkeypatch.setattr(pairs, "tabulate", record)
    return sizes


@pytest.mark.parametrize("scoring", ["roc_auc", fine_score])
@pytest.mark.parametrize(
    ("machine", "items"),
    [
        (box(metric=Levenshtein.distance), WORDS),
        (box(metric=BatchMetric(edits)), WORDS),
        (box(kernel=lambda a, b: 1 / (1 + edits(a, b))), WORDS),
        (box(metric=uphill), X),
        (box(metric="seuclidean"), X),
        (box(metric="mahalanobis"), X),
        (box(metric="mahalanobis", class_weight={0: 3}), X),
        (box(metric="cosine", class_weight="balanced", probability=True), X),
    ],
    ids=lambda value: "" if isinstance(value, list | np.ndarray) else repr(value)[20:50],
)
@pytest.mark.slow
def test_scores_and_the_best_model_are_those_of_grid_search(machine, items, scoring):
    options = {"scoring": scoring, "return_train_score": True, "cv": 2, "refit": lambda _: 2}
    ours, peer = like_grid_search(machine, GRID, items, Y, tolerance=1e-6, **options)
    best, expected = ours.best_estimator_, peer.best_estimator_
    assert best.get_params().keys() == expected.get_params().keys()
    assert vars(best).keys() == vars(expected).keys()
    assert_array_equal(best.support_vectors_, expected.support_vectors_)
    assert_allclose(ours.decision_function(items[:9]), peer.decision_function(items[:9]), atol=1e-6)


@pytest.mark.parametrize("grid", [None, GRID | {"kernel": ["cauchy", "exponential"]}])
def test_each_pair_is_measured_once_for_the_grid_the_folds_and_the_refit(grid):
    metric = counting(Levenshtein.distance)
    search = KernelSearchCV(box(metric=metric), grid, cv=3, return_train_score=True).fit(WORDS, Y)
    assert ONCE - N <= metric.calls.total() <= ONCE
    assert max(metric.calls.values()) == 1
    metric.calls.clear()
    search.predict(["abc"])
    assert metric.calls.total() == len(search.best_estimator_.support_)


@pytest.mark.parametrize(
    "kind",
    [
        bk.SupportVectorClassifier,
        bk.NuSupportVectorClassifier,
        bk.LeastSquaresSVMClassifier,
        bk.KernelRidgeClassifier,
        bk.KernelRidgeRegressor,
        bk.KernelLassoClassifier,
        bk.KernelLassoRegressor,
        bk.RelevanceVectorClassifier,
        bk.RelevanceVectorRegressor,
    ],
)
def test_every_machine_shares_the_table_and_scores_as_on_the_matrix(kind):
    metric, options = counting(Levenshtein.distance), {"param_grid": {"sigma": [3, 5]}, "cv": 2}
    search = KernelSearchCV(kind(metric=metric), **options).fit(WORDS, Y)
    assert metric.calls.total() <= ONCE
    given = KernelSearchCV(kind(metric="precomputed"), **options).fit(edits(WORDS, WORDS), Y)
    assert_same_results(search, given)
    assert_allclose(search.predict(["abab", "fe"]), given.predict(edits(["abab", "fe"], WORDS)))


def test_probabilities_are_those_of_a_fit_on_the_rows_themselves():
    rows, labels = np.vstack([X, X[:6]]), np.concatenate([Y, Y[:6]])
    machine = box(metric="cosine", probability=True)
    ours, peer = like_grid_search(
        machine, {"margin": [0.2, 1]}, rows, labels, scoring="neg_log_loss", tolerance=1e-5
    )
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-5)


def test_a_repaired_spectrum_is_learnt_on_each_fold():
    machine = bk.SupportVectorClassifier(metric=Levenshtein.distance, tol=1e-9)
    grid = {"spectrum": ["clip", "flip"], "C": [1, 10]}
    like_grid_search(machine, grid, WORDS, Y, scoring=fine_score, tolerance=1e-6)


def test_an_asymmetric_metric_and_a_kernel_are_asked_for_both_orders_once():
    metric, kernel = counting(uphill), counting(lambda a, b: np.exp(-cdist(a, b)))
    for machine in (box(metric=metric), box(kernel=kernel)):
        KernelSearchCV(machine, cv=3).fit(X, Y)
    assert N * (N - 1) <= metric.calls.total() <= N * N + N
    assert kernel.calls.total() == N * N


def test_each_metric_of_a_grid_is_measured_once():
    metrics = [counting(Levenshtein.distance), counting(lambda a, b: len(set(a) ^ set(b)))]
    grids = [{"metric": metrics, "margin": [0.2, 1], "sigma": "auto"}]
    KernelSearchCV(box(), grids, cv=3).fit(WORDS, Y)
    assert all(ONCE - N <= metric.calls.total() <= ONCE for metric in metrics)


@pytest.mark.parametrize("cv", [3, ShuffleSplit(3, train_size=20, test_size=16, random_state=0)])
def test_after_a_scaler_pairs_are_measured_once_a_fold(cv, tables):
    model = make_pipeline(StandardScaler(), box(metric="cityblock"))
    grid = {f"boxkernelclassifier__{name}": values for name, values in GRID.items()}
    ours, peer = like_grid_search(model, grid, X, Y, cv=cv, scoring=fine_score, tolerance=1e-6)
    assert len(tables) == 3 + 1
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-6)


def test_series_whose_lengths_differ_in_one_part_of_a_fold_only():
    series = [row[: 3 if k == 0 else 4] for k, row in enumerate(X)]
    machine = box(metric=lambda a, b: np.abs(a[:3] - b[:3]).sum())
    model = make_pipeline(FunctionTransformer(), machine)
    like_grid_search(model, {"boxkernelclassifier__margin": [0.2, 1]}, series, Y, scoring="roc_auc")


def test_many_features_are_tabulated_once_and_few_are_not(tables):
    like_grid_search(box(), GRID, X, Y)
    assert tables == []
    wide = X @ RANDOM.normal(size=(4, 300)) / 17 + 1e6
    like_grid_search(box(), GRID, wide, Y, scoring=fine_score, tolerance=1e-6)
    assert tables == [N]


def test_a_table_that_would_not_fit_is_not_made(tables):
    X, y = blobs(400)
    machine = box(metric="cityblock", memory_limit="3MB")
    like_grid_search(machine, {"margin": [1, 2]}, X, y, cv=2)
    assert tables == []
    KernelSearchCV(clone(machine).set_params(memory_limit="9MB"), {}, cv=2).fit(X, y)
    assert tables == [400]


def test_weights_of_zero_and_copies_under_a_learnt_metric():
    rows, labels = np.vstack([X, X[:6]]), np.concatenate([Y, Y[:6]])
    weights = RANDOM.integers(0, 3, len(labels))
    search = KernelSearchCV(box(metric="mahalanobis"), GRID, cv=2).fit(rows, labels, weights)
    direct = clone(search.best_estimator_).fit(rows, labels, weights)
    assert_allclose(search.decision_function(X), direct.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("front", [[], [FunctionTransformer()]])
def test_a_faulty_metric_is_reported_by_the_callers_row_numbers(front):
    def metric(a, b):
        return np.nan if {a, b} == {WORDS[3], WORDS[30]} else Levenshtein.distance(a, b)

    with pytest.raises(ValueError, match=r"\b(3\b.*\b30|30\b.*\b3)\b"):
        KernelSearchCV(make_pipeline(*front, box(metric=metric)), {}, cv=3).fit(WORDS, Y)
