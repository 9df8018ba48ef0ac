"""`metric=` and callable kernels: one model by every route, few calls, and faults by row."""

import re
import threading
import warnings
from itertools import product

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import lsq_linear
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from boxkernel import (
    BatchMetric,
    BoxKernelClassifier,
    KernelLassoClassifier,
    KernelRidgeRegressor,
    KernelSearchCV,
    LeastSquaresSVMClassifier,
    NuSupportVectorClassifier,
    RelevanceVectorRegressor,
    SupportVectorClassifier,
)

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(60, 3)), RANDOM.normal(size=(9, 3))
Y = (X[:, 0] * X[:, 1] > 0).astype(int)
WEIGHTS = RANDOM.integers(0, 3, 60)
MATRIX_ROUTES = ["batches", "distances", "kernel", "similarities"]
MACHINES = [
    BoxKernelClassifier(tol=1e-10),
    KernelLassoClassifier(tol=1e-10),
    RelevanceVectorRegressor(),
    SupportVectorClassifier(tol=1e-10),
    NuSupportVectorClassifier(tol=1e-10),
    LeastSquaresSVMClassifier(),
    KernelRidgeRegressor(),
]


def euclidean(a, b):
    return np.sqrt(np.sum((a - b) ** 2))


def uphill(a, b):
    """Climbing costs double, so the two directions differ."""
    steps = b[None] - a[:, None]
    return np.sqrt(np.sum(np.where(steps > 0, 2 * steps, steps) ** 2, axis=2))


def similarity(a, b):
    return 1 / (1 + uphill(a, b) ** 2 / 4)


def on_items(function):
    return lambda a, b: function(a[None], b[None])[0, 0]


def scores(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


class Recorded:
    """A metric on row numbers that lists its calls."""

    def __init__(self, matrix):
        self.matrix, self.calls = matrix, []

    def __call__(self, i, j):
        self.calls.append((i, j))
        return self.matrix[i, j]

    def __deepcopy__(self, memo):
        return self


@pytest.mark.parametrize("machine", MACHINES, ids=lambda machine: type(machine).__name__)
@pytest.mark.parametrize("kernel", ["gaussian", "cauchy", "gaussian_exponential", "exponential"])
@pytest.mark.slow
def test_every_route_to_a_distance_gives_one_model(machine, kernel):
    built_in = clone(machine).set_params(kernel=kernel).fit(X, Y, WEIGHTS)
    for metric, train, new in [
        (euclidean, X, NEW),
        (BatchMetric(cdist), X, NEW),
        ("minkowski", X, NEW),
        ("precomputed", cdist(X, X), cdist(NEW, X)),
    ]:
        model = clone(built_in).set_params(metric=metric).fit(train, Y, WEIGHTS)
        assert model.sigma_ == pytest.approx(built_in.sigma_)
        assert_allclose(scores(model, new), scores(built_in, NEW), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "learnt"),
    [
        ("cityblock", {}),
        ("cosine", {}),
        ("seuclidean", {"V": X.var(axis=0, ddof=1)}),
        ("Mahalanobis", {"VI": np.linalg.inv(np.cov(X.T))}),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_scipy_name_learns_from_the_training_rows_alone(name, learnt, form):
    model = KernelRidgeRegressor(metric=name).fit(form(X), Y)
    oracle = KernelRidgeRegressor(metric="precomputed").fit(cdist(X, X, name, **learnt), Y)
    assert_allclose(model.predict(form(NEW)), oracle.predict(cdist(NEW, X, name, **learnt)))


def test_mahalanobis_ignores_units_and_redundant_columns():
    def distorted(rows):
        return np.c_[rows * [1e9, 1, 1e-4], np.full(len(rows), 0.1), 3 * rows[:, 1]]

    model = KernelRidgeRegressor(metric="mahalanobis")
    expected = model.fit(X, Y).predict(NEW)
    assert_allclose(model.fit(distorted(X), Y).predict(distorted(NEW)), expected, atol=1e-8)


@pytest.mark.parametrize("probability", [False, True])
def test_a_symmetric_metric_is_called_once_a_pair_and_on_support_vectors_only(probability):
    metric = Recorded(cdist(*[np.r_[X, NEW]] * 2))
    model = BoxKernelClassifier(metric=metric, probability=probability)
    model.fit(range(60), np.arange(60) % 3 * (X[:, 0] > 1))
    assert len(set(metric.calls)) == len(metric.calls) <= 60 * 61 / 2
    metric.calls.clear()
    model.predict(range(60, 69))
    assert len(model.support_) < 60
    assert sorted(metric.calls) == [(i, j) for i in range(60, 69) for j in model.support_]


@pytest.mark.parametrize("symmetric", [True, False])
def test_a_search_measures_each_pair_once_and_scores_as_the_matrix_does(symmetric):
    matrix = (cdist if symmetric else uphill)(X, X)
    metric, grid = Recorded(matrix), {"sigma": ["scale", 0.7], "margin": [0.2, 1.0]}
    search = KernelSearchCV(BoxKernelClassifier(metric=metric), grid).fit(list(range(60)), Y)
    assert len(metric.calls) <= (60 * 61 / 2 if symmetric else 60 * 61)
    oracle = GridSearchCV(BoxKernelClassifier(metric="precomputed"), grid).fit(matrix, Y)
    assert_allclose(*(found.cv_results_["mean_test_score"] for found in (search, oracle)))
    metric.calls.clear()
    assert_allclose(scores(search, range(5)), scores(oracle, matrix[:5]), atol=1e-3)
    assert len(metric.calls) == 5 * len(search.best_estimator_.support_)


def test_rows_of_no_weight_are_never_measured():
    metric = Recorded(cdist(X, X))
    BoxKernelClassifier(metric=metric).fit(range(60), Y, WEIGHTS)
    assert set(np.ravel(metric.calls)) == set(np.flatnonzero(WEIGHTS))


@pytest.mark.parametrize("odd", [0, 77, 149])
@pytest.mark.parametrize("batch", [False, True])
def test_asymmetry_in_a_single_row_is_seen(odd, batch):
    matrix = cdist(*[np.random.default_rng(1).normal(size=(150, 2))] * 2)
    matrix[odd] *= 2
    metric = BatchMetric(lambda a, b: matrix[np.ix_(a, b)]) if batch else Recorded(matrix)
    with pytest.raises(ValueError, match=r"needs a symmetric kernel.*BoxKernelClassifier"):
        KernelRidgeRegressor(metric=metric).fit(range(150), np.arange(150))


def test_a_distance_from_an_item_to_itself_need_not_be_zero():
    matrix = cdist(X, X) + 0.3
    model = KernelRidgeRegressor(metric=Recorded(matrix)).fit(range(60), Y)
    oracle = KernelRidgeRegressor(metric="precomputed").fit(matrix, Y)
    assert_allclose(model.dual_coef_, oracle.dual_coef_)


@pytest.mark.parametrize(
    ("route", "rows", "memory_limit"),
    [
        *product(["items", *MATRIX_ROUTES], [10, 60], [None]),
        *product(MATRIX_ROUTES, [600], ["3.2MB"]),  # too little to store the matrix
    ],
)
@pytest.mark.slow
def test_the_box_machine_solves_asymmetric_problems(route, rows, memory_limit):
    points = np.random.default_rng(2).normal(size=(rows, 3))
    t, w = np.sign(points[:, 0] * points[:, 1]), 1.0 + np.arange(rows) % 2
    K = similarity(points, points)
    settings, train, new = {
        "items": ({"metric": on_items(uphill)}, points, NEW),
        "batches": ({"metric": BatchMetric(uphill)}, points, NEW),
        "distances": ({"metric": "precomputed"}, uphill(points, points), uphill(NEW, points)),
        "kernel": ({"kernel": similarity}, points, NEW),
        "similarities": ({"kernel": "precomputed"}, K, similarity(NEW, points)),
    }[route]
    model = BoxKernelClassifier(sigma=2.0, tol=1e-9, memory_limit=memory_limit, **settings)
    model.fit(train, t, w)
    beta = np.zeros(rows)
    beta[model.support_] = model.dual_coef_[0]
    assert np.all((t * beta >= 0) & (t * beta <= 2 * w + 1e-12))
    loss, slopes = w @ (K @ beta - t) ** 2 / 2, t * (K.T @ (w * (t - K @ beta)))
    assert np.maximum(slopes, 0) @ (2 * w) - slopes @ (t * beta) <= 1e-8 * loss
    if memory_limit is None:  # SciPy takes too long on more rows
        best = lsq_linear(np.sqrt(w)[:, None] * K * t, np.sqrt(w) * t, (0, 2 * w), "bvls")
        assert loss == pytest.approx(best.cost, rel=1e-7)
    assert_allclose(model.decision_function(new), similarity(NEW, points) @ beta, atol=1e-10)


@pytest.mark.parametrize("machine", MACHINES[3:], ids=lambda machine: type(machine).__name__)
def test_machines_that_need_symmetry_say_so(machine):
    with pytest.raises(ValueError, match="needs a symmetric kernel"):
        clone(machine).set_params(metric="precomputed").fit(uphill(X, X), Y)


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(
    ("fault", "words"),
    [(np.nan, "returned NaN"), (np.inf, "returned inf"), (-1, "returned -1"), (None, "raised Key")],
)
def test_a_faulty_metric_is_blamed_with_its_pair_of_rows(fault, words, batch):
    def metric(a, b):
        if {a, b} == {13, 41} or (a, b) == (65, support):
            return {}[a] if fault is None else fault
        return abs(a - b)

    def batches(a, b):
        return [[metric(i, j) for j in b] for i in a]

    support, model = None, BoxKernelClassifier(metric=BatchMetric(batches) if batch else metric)
    with pytest.raises(ValueError, match=f"The metric {words}.* for rows (13 and 41|41 and 13)"):
        model.fit(range(60), Y)
    support = model.fit(range(20, 60), Y[20:]).support_[-1] + 20
    with pytest.raises(ValueError, match=f"{words}.* for row 5 and training row {support - 20}"):
        model.predict(range(60, 69))


def test_a_scipy_metric_that_is_undefined_names_the_row():
    with pytest.raises(ValueError, match=r"returned (NaN|inf) for rows (17 and \d+|\d+ and 17)"):
        model = BoxKernelClassifier(metric="jensenshannon")
        model.fit(abs(X) * np.where(np.arange(60) == 17, [[-1], [1], [1]], 1).T, Y)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -0.5])
def test_a_bad_precomputed_distance_is_named(value):
    matrix = cdist(X, X)
    matrix[8, 21] = value
    with pytest.raises(ValueError, match=f"row 8 and training row 21 is {value}"):
        BoxKernelClassifier(metric="precomputed").fit(matrix, Y)


def test_distances_a_rounding_error_below_zero_are_taken():
    def cosine(a, b):
        return 1 - a @ b.T / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))

    assert cosine(X, X).min() < 0
    expected = KernelRidgeRegressor(metric="cosine").fit(X, Y).predict(X)
    for metric, rows in [
        (BatchMetric(cosine), X),
        ("precomputed", cosine(X, X)),
        ("precomputed", cosine(*[X.astype(np.float32)] * 2)),
    ]:
        model = KernelRidgeRegressor(metric=metric).fit(rows, Y)
        assert_allclose(model.predict(rows), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": lambda a, b: a - b}, "not one number.*BatchMetric"),
        ({"metric": lambda a, b: None}, "returned None for rows"),
        ({"kernel": euclidean}, "The kernel (raised|must take two batches)"),
        ({"kernel": lambda a, b: np.full((len(a), len(b)), np.nan)}, "The kernel returned NaN"),
        ({"metric": BatchMetric(lambda a, b: cdist(a, a))}, "must take two batches"),
    ],
)
def test_a_function_of_the_wrong_kind_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        BoxKernelClassifier(**settings).fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "rows", "advice"),
    [
        ({"kernel": "precomputed"}, cdist(X, X), 'metric="precomputed"'),
        ({"metric": "precomputed"}, np.exp(-cdist(X, X)), 'kernel="precomputed"'),
        ({"kernel": cdist}, X, "Pass a distance as metric="),
        ({"metric": lambda a, b: np.exp(-euclidean(a, b))}, X, "pass a similarity as kernel="),
        ({"metric": "precomputed"}, sparse.csr_array(cdist(X, X).round() % 2), "absent entry"),
        ({"metric": "precomputed"}, np.triu(cdist(X, X)), "only a triangle"),
    ],
)
def test_values_that_look_mistaken_draw_a_warning(settings, rows, advice):
    with pytest.warns(UserWarning, match=re.escape(advice)):
        BoxKernelClassifier(**settings).fit(rows, Y)


def test_the_right_way_round_is_silent():
    with warnings.catch_warnings(action="error"):
        BoxKernelClassifier(metric="precomputed").fit(cdist(X, X), Y)
        BoxKernelClassifier(metric=euclidean).fit(X, Y)
        BoxKernelClassifier(kernel="precomputed").fit(X @ X.T, Y)


def test_joblib_spreads_a_python_metric_over_its_workers(capsys):
    at_home = []

    def metric(a, b):
        if threading.current_thread() is threading.main_thread():
            at_home.append(1)
        return euclidean(a, b)

    with joblib.parallel_config("threading", n_jobs=2):
        model = BoxKernelClassifier(metric=metric, verbose=1).fit(X, Y)
    assert len(at_home) <= 60
    assert "1770/1770" in capsys.readouterr().err
    assert_allclose(scores(model, NEW), scores(BoxKernelClassifier().fit(X, Y), NEW), atol=1e-3)
