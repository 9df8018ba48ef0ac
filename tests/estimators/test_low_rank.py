"""`rank`, against exact fits on the Nystrom matrix that the model's own landmarks give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import lsq_linear
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from boxkernel import (
    BoxKernelClassifier,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    KernelSearchCV,
    LeastSquaresSVMClassifier,
    load,
    save,
)
from tests.data import real_set

CLASSIFIERS = [BoxKernelClassifier, LeastSquaresSVMClassifier, KernelRidgeClassifier]
MACHINES = [*CLASSIFIERS, KernelRidgeRegressor]
X, y = make_classification(200, 5, n_informative=3, n_classes=3, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(y))


def scores(model, rows=X):
    return getattr(model, "decision_function", model.predict)(rows)


def nystrom(model, rows=X):
    """The approximation on these rows, less any directions that the fit left out."""
    landmarks = model.support_vectors_
    across, among = model.kernel_(rows, landmarks), model.kernel_(landmarks, landmarks)
    return across @ np.linalg.solve(among, across.T)


@pytest.mark.parametrize("kernel", ["cauchy", "gaussian", "polynomial"])
@pytest.mark.parametrize("margin", [0.05, 2.0])
@pytest.mark.slow
def test_the_box_gap_bounds_the_distance_from_the_approximate_optimum(kernel, margin):
    t, w = np.where(y == 0, 1.0, -1.0), WEIGHTS + 0.5
    for tol in (1e-1, 1e-3, 1e-8):
        model = BoxKernelClassifier(rank=15, kernel=kernel, margin=margin, tol=tol).fit(X, t, w)
        design = np.sqrt(w)[:, None] * nystrom(model) * t
        best = lsq_linear(design, np.sqrt(w) * t, (0, w / margin), "bvls", max_iter=5000).cost
        objective = 0.5 * w @ (scores(model) - t) ** 2
        assert -1e-9 <= (objective - best) / objective <= model.gap_[0] + 1e-10
        assert model.gap_[0] <= tol


@pytest.mark.parametrize("machine", MACHINES[1:])
def test_ridge_equals_the_exact_fit_on_the_approximate_matrix(machine):
    model = machine(rank=25).fit(X, y, WEIGHTS)
    K = nystrom(model)
    assert_allclose(scores(model), scores(machine(kernel="precomputed").fit(K, y, WEIGHTS), K))


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("kernel", ["cauchy", "linear", "gaussian_exponential"])
def test_a_rank_above_the_rows_gives_the_exact_fit(machine, kernel):
    model = machine(rank=10**9, kernel=kernel, tol=1e-10).fit(X[:80], y[:80])
    exact = machine(kernel=kernel, tol=1e-10).fit(X[:80], y[:80])
    assert model.kernel_error_ < 1e-9
    assert len(model.support_) == (np.linalg.matrix_rank(X) if kernel == "linear" else 80)
    assert_allclose(scores(model), scores(exact), atol=1e-4)


@pytest.mark.parametrize("spectrum", ["clip", "flip"])
def test_a_repaired_spectrum_at_full_rank_is_the_exact_repair(spectrum):
    exact = KernelRidgeRegressor(kernel="sigmoid", coef0=-0.5, spectrum=spectrum)
    model = clone(exact).set_params(rank=60).fit(X[:60], y[:60], WEIGHTS[:60])
    assert_allclose(scores(model), scores(exact.fit(X[:60], y[:60], WEIGHTS[:60])), atol=1e-6)


@pytest.mark.parametrize("machine", MACHINES)
def test_the_model_is_its_landmarks_and_survives_the_file(machine, tmp_path):
    model = machine(rank=12).fit(X, y, WEIGHTS)
    assert model.dual_coef_.shape == (len(model.gap_), 12)
    assert (np.diff(model.support_) > 0).all()
    assert WEIGHTS[model.support_].all()
    assert_array_equal(model.support_vectors_, X[model.support_])
    by_hand = model.kernel_(X, X[model.support_]) @ model.dual_coef_.T + model.intercept_
    assert_allclose(scores(model), by_hand.squeeze(), atol=1e-10)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.kernel_error_ == model.kernel_error_
    assert_array_equal(scores(loaded), scores(model))
    assert not hasattr(model, "loo_residuals_")
    assert not hasattr(model.set_params(rank=None).fit(X, y), "kernel_error_")


@pytest.mark.parametrize("machine", MACHINES)
def test_weights_order_and_container_do_not_change_the_model(machine, tmp_path):
    expected = scores(machine(rank=20).fit(X, y, WEIGHTS))
    repeated = np.random.default_rng(0).permutation(np.repeat(np.arange(len(y)), WEIGHTS))
    np.save(tmp_path / "X.npy", X)
    for arguments in [
        (X[repeated], y[repeated]),
        (sparse.csr_array(X), y, WEIGHTS),
        (np.load(tmp_path / "X.npy", mmap_mode="r"), y, WEIGHTS),
    ]:
        assert_allclose(scores(machine(rank=20).fit(*arguments)), expected, atol=1e-7)
    shifted = machine(rank=200).fit(X + 1e8, y)
    assert_allclose(scores(shifted, X + 1e8), scores(machine(rank=200).fit(X, y)), atol=1e-4)


def test_random_state_picks_the_landmarks():
    first, again, other = (
        KernelRidgeRegressor(rank=10, random_state=seed).fit(X, y).support_ for seed in (1, 1, 2)
    )
    assert list(first) == list(again) != list(other)


@pytest.mark.parametrize("machine", CLASSIFIERS)
def test_class_weights_and_a_class_of_no_weight(machine):
    weighted = machine(rank=200, class_weight={0: 5, 2: 0}).fit(X, y)
    exact = machine(class_weight={0: 5, 2: 0}).fit(X, y)
    assert_allclose(scores(weighted), scores(exact), atol=1e-2)
    assert set(weighted.predict(X)) == {0, 1}


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (np.ones((200, 2)), {}),
        (np.zeros((200, 2)), {"kernel": "linear"}),
        (X, {"sigma": 1e-9}),
        (X, {"sigma": 1e9}),
        (X, {"rank": 1}),
        (X * 1e4, {"kernel": "linear"}),
        (X, {"kernel": "sigmoid"}),
        (np.repeat(X[:4], 50, axis=0) + 1e-9 * X, {}),
    ],
)
def test_degenerate_problems_are_certified(machine, rows, options):
    model = machine(**{"rank": 10} | options).fit(rows, y)
    assert np.isfinite(scores(model, rows)).all()
    assert model.gap_.max() <= 1e-6


@pytest.mark.parametrize("kernel", ["gaussian", "cauchy", "gaussian_exponential"])
def test_the_kernel_error_is_near_the_true_one(kernel):
    rows, labels = make_classification(2600, 6, weights=[0.9], random_state=0)
    errors = []
    for rank in (10, 100):
        model = KernelRidgeClassifier(rank=rank, kernel=kernel).fit(rows, labels)
        K = model.kernel_(rows[:1000], rows[:1000])
        true = np.linalg.norm(K - nystrom(model, rows[:1000])) / np.linalg.norm(K)
        assert model.kernel_error_ < 2 * true
        assert model.kernel_error_ > true / 2 or kernel == "gaussian_exponential"
        errors.append(model.kernel_error_)
    assert errors[1] < errors[0] / 2


@pytest.mark.parametrize("kernel", ["gaussian", "gaussian_exponential"])
def test_landmarks_find_small_clusters_that_a_uniform_draw_would_miss(kernel):
    centres = 100.0 * np.eye(9)
    rows, cluster = make_blobs([1500] + [3] * 8, centers=centres, cluster_std=0.01, random_state=0)
    model = KernelRidgeRegressor(rank=12, kernel=kernel, sigma=10.0).fit(rows, cluster)
    assert set(cluster[model.support_]) == set(range(9))


def test_a_rare_class_reaches_the_sample():
    centres = [[0, 0], [30, 30]]
    rows, labels = make_blobs([30_000, 4], centers=centres, random_state=0)
    model = KernelRidgeClassifier(rank=40, sigma=3.0).fit(rows, labels)
    assert model.predict(rows[labels == 1]).all()


def test_precomputed_callable_and_other_metrics_agree():
    def fit(rows, **options):
        return scores(KernelRidgeRegressor(rank=60, **options).fit(rows[:60], y[:60]), rows)

    distances = cdist(X[:90], X[:60], "cityblock")
    expected = fit(X[:90], kernel="exponential", metric="cityblock")
    assert_allclose(fit(distances, kernel="exponential", metric="precomputed"), expected)
    items = [{"row": row} for row in X[:90]]
    on_items = fit(items, kernel="exponential", metric=lambda a, b: abs(a["row"] - b["row"]).sum())
    assert_allclose(on_items, expected)


@pytest.mark.parametrize("machine", MACHINES)
def test_an_asymmetric_kernel_is_refused(machine):
    def skewed(a, b):
        return np.exp(-cdist(a + 0.3, b))

    for rows, kernel in [(X, skewed), (skewed(X, X), "precomputed")]:
        with pytest.raises(ValueError, match="needs a symmetric kernel"):
            machine(rank=10, kernel=kernel).fit(rows, y)


@pytest.mark.parametrize("machine", CLASSIFIERS[:2])
@pytest.mark.parametrize("rows", [600, 8000])
def test_probabilities_are_calibrated_to_the_true_class_shares(machine, rows):
    features, labels = make_classification(
        rows + 4000, 4, weights=[0.9], class_sep=0.7, flip_y=0.05, random_state=0
    )
    model = machine(rank=20, probability=True).fit(features[:rows], labels[:rows])
    chances, fitted = model.predict_proba(features[rows:]), model.temperature_
    assert_array_equal(chances.argmax(axis=1), model.predict(features[rows:]))
    losses = []
    for model.temperature_ in fitted * np.array([1, 0.7, 1.4]):
        losses.append(log_loss(labels[rows:], model.predict_proba(features[rows:])))
    assert np.argmin(losses) == 0


@pytest.mark.parametrize(
    ("machine", "grid"),
    [
        (BoxKernelClassifier(rank=15), {"margin": [0.2, 2.0], "sigma": [1.0, 3.0]}),
        (KernelRidgeRegressor(), {"alpha": [0.1, 10.0], "rank": [5, 30, None]}),
    ],
)
def test_the_search_scores_as_grid_search_does(machine, grid):
    ours, theirs = (kind(machine, grid, cv=2).fit(X, y) for kind in (KernelSearchCV, GridSearchCV))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}, {"tol": 1e-300}])
def test_a_fit_cut_short_says_so_and_is_no_worse_than_no_model(limit):
    rows, labels = make_blobs(1000, centers=2, cluster_std=0.6, random_state=0)
    with pytest.warns(ConvergenceWarning, match=r"max_iter|max_time|rounding"):
        model = BoxKernelClassifier(rank=20, **limit).fit(rows, labels)
    assert np.mean((scores(model, rows) - (2 * labels - 1)) ** 2) <= 1
    assert model.n_iter_[0] < 100


def test_warm_start_is_not_silently_ignored():
    model = BoxKernelClassifier(rank=10, warm_start=True).fit(X, y)
    with pytest.warns(UserWarning, match="starts afresh"):
        model.fit(X, y)
    exact = model.set_params(rank=None).fit(X, y)
    assert_array_equal(scores(exact), scores(BoxKernelClassifier().fit(X, y)))


@pytest.mark.parametrize(("name", "steps"), [("skin", 40), ("shuttle", 30)])
def test_well_separated_classes_converge_in_few_steps(name, steps):
    rows, labels = real_set(name, 20_000)
    labels = labels == np.unique(labels)[0]
    model = BoxKernelClassifier(rank=100).fit(rows[:15_000], labels[:15_000])
    assert model.n_iter_[0] <= steps
    assert model.score(rows[15_000:], labels[15_000:]) > 0.99


@pytest.mark.parametrize("machine", [BoxKernelClassifier, KernelRidgeRegressor])
@pytest.mark.slow
def test_scikit_learns_checks(machine):
    check_estimator(machine(rank=100), on_skip=None)
