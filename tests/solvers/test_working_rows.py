"""The low-rank box machine on working sets, against plain formulas on all rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear
from sklearn.datasets import make_blobs, make_classification, make_moons
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from boxkernel import BoxKernelClassifier
from boxkernel.gram.sample import among
from boxkernel.solvers.barrier import row_groups, working_rows

APART = make_blobs(6000, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)
MIXED = make_classification(6000, 6, n_informative=4, n_classes=3, random_state=0)
NOISY = make_moons(6000, noise=0.4, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, 6000)


@pytest.fixture
def solved(monkeypatch):
    """The number of rows on each path that is followed."""
    sizes, follow = [], working_rows.follow_path

    def counting(problem, factors, weights):
        sizes.append(sum(map(len, weights.items)))
        return follow(problem, factors, weights)

    monkeypatch.setattr(working_rows, "follow_path", counting)
    return sizes


@pytest.fixture
def grouped(monkeypatch):
    """The number of groups after each split."""
    counts, split = [], row_groups.Groups.split

    def counting(*arguments):
        groups = split(*arguments)
        counts.append(len(groups.labels))
        return groups

    monkeypatch.setattr(row_groups.Groups, "split", counting)
    return counts


def optimum(model, X, t, w):
    """BVLS on the Nystrom matrix Q U K^-1 C.T, of which only Q's r directions can be fitted."""
    across = model.kernel_(X, model.support_vectors_)
    among_landmarks = model.kernel_(model.support_vectors_, model.support_vectors_)
    Q, U = np.linalg.qr(np.sqrt(w)[:, None] * across)
    design, d = U @ np.linalg.solve(among_landmarks, across.T) * t, Q.T @ (np.sqrt(w) * t)
    fit = lsq_linear(design, d, (0, w / model.margin), "bvls", tol=1e-14, max_iter=5000)
    return fit.cost + 0.5 * (w.sum() - d @ d)


@pytest.mark.parametrize("kernel", ["cauchy", "gaussian"])
@pytest.mark.parametrize("data", [APART, MIXED], ids=["apart", "mixed"])
def test_a_gap_from_few_rows_bounds_the_distance_from_the_optimum_over_all(data, kernel, solved):
    X, t, w = data[0][:3000], np.where(data[1][:3000] == 0, 1.0, -1.0), WEIGHTS[:3000] + 0.5
    models = [
        BoxKernelClassifier(rank=12, kernel=kernel, margin=1.0, tol=tol).fit(X, t, w)
        for tol in (1e-1, 1e-3, 1e-8)
    ]
    assert max(solved) <= len(X) / 4
    best = optimum(models[0], X, t, w)
    for model in models:
        objective = 0.5 * w @ (model.decision_function(X) - t) ** 2
        assert -1e-9 <= (objective - best) / objective <= model.gap_[0] + 1e-10
        assert model.gap_[0] <= model.tol


@pytest.mark.parametrize("kernel", ["cauchy", "gaussian"])
def test_a_gap_from_groups_bounds_the_distance_from_the_optimum_over_all(kernel, solved, grouped):
    X, t, w = NOISY[0][:3000], 2.0 * NOISY[1][:3000] - 1, WEIGHTS[:3000] + 0.5
    models = [
        BoxKernelClassifier(rank=20, kernel=kernel, margin=300.0, tol=tol).fit(X, t, w)
        for tol in (1e-4, 1e-8)
    ]
    assert len(grouped) > 3
    assert max(solved + grouped) <= len(X) / 4
    best = optimum(models[0], X, t, w)
    for model in models:
        objective = 0.5 * w @ (model.decision_function(X) - t) ** 2
        assert -1e-9 <= (objective - best) / objective <= model.gap_[0] + 1e-10
        assert model.gap_[0] <= model.tol


def test_weights_order_and_threads_do_not_change_the_groups(grouped):
    (X, y), model = NOISY, BoxKernelClassifier(rank=30, margin=300.0)
    expected = model.fit(X, y, WEIGHTS).decision_function(X)
    assert len(counts := grouped.copy()) > 1
    with threadpool_limits(1):
        assert_array_equal(model.fit(X, y, WEIGHTS).decision_function(X), expected)
    repeated = np.random.default_rng(0).permutation(np.repeat(np.arange(len(y)), WEIGHTS))
    assert_allclose(model.fit(X[repeated], y[repeated]).decision_function(X), expected, atol=1e-6)
    assert grouped == 3 * counts


@pytest.mark.parametrize("margin", [0.5, 3000.0])
@pytest.mark.parametrize(
    ("data", "kernel"), [(APART, "cauchy"), (MIXED, "gaussian_exponential")], ids=["apart", "mixed"]
)
@pytest.mark.slow
def test_sets_and_groups_end_where_all_rows_do(data, kernel, margin, solved, monkeypatch):
    model = BoxKernelClassifier(rank=20, kernel=kernel, margin=margin, tol=1e-10)
    scores = model.fit(*data).decision_function(data[0])
    assert max(solved) < 6000
    monkeypatch.setattr(working_rows, "_MOST_RANKS", 0)
    monkeypatch.setattr(working_rows, "most_groups", lambda gram: 0)
    assert_allclose(model.fit(*data).decision_function(data[0]), scores, atol=1e-4)
    assert solved[-1] == 6000


@pytest.mark.slow
def test_weights_order_storage_and_threads_do_not_change_the_sets(tmp_path, solved):
    (X, y), model = APART, BoxKernelClassifier(rank=20)
    expected = model.fit(X, y, WEIGHTS).decision_function(X)
    assert max(solved) < 1500
    repeated = np.random.default_rng(0).permutation(np.repeat(np.arange(len(y)), WEIGHTS))
    assert model.fit(X[repeated], y[repeated]).n_iter_.min() > 1
    assert_allclose(model.decision_function(X), expected, atol=1e-7)
    np.save(tmp_path / "X.npy", X)
    model.fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y, WEIGHTS)
    assert_allclose(model.decision_function(X), expected, atol=1e-7)
    with threadpool_limits(1):
        assert_array_equal(model.fit(X, y, WEIGHTS).decision_function(X), expected)
    model.set_params(probability=True).fit(X, y, WEIGHTS)  # which stores the factor
    assert_allclose(
        model.dual_coef_ @ model.kernel_(model.support_vectors_, X), expected.T, atol=1e-7
    )


def test_the_classes_share_each_pass(monkeypatch):
    asked, draw = [], working_rows._draw

    def counting(gram, searches, *others):
        asked.append(len(searches))
        return draw(gram, searches, *others)

    monkeypatch.setattr(working_rows, "_draw", counting)
    model = BoxKernelClassifier(rank=20).fit(*APART)
    assert asked[:3] == [3, 3, 3]
    assert len(asked) - 1 <= model.n_iter_.max() <= 10


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}, {"tol": 1e-300}])
@pytest.mark.slow
def test_rounds_that_are_cut_short_say_so_and_keep_a_true_gap(limit):
    X, t = APART[0], np.where(APART[1] == 0, 1.0, -1.0)
    with pytest.warns(ConvergenceWarning, match=r"max_iter|max_time|rounding"):
        short = BoxKernelClassifier(rank=20, **limit).fit(X, t)
    objective, best = (
        np.sum((model.decision_function(X) - t) ** 2)
        for model in (short, BoxKernelClassifier(rank=20, tol=1e-9).fit(X, t))
    )
    assert objective <= len(t)
    assert (objective - best) / objective <= short.gap_[0] + 1e-9
    assert short.n_iter_[0] <= limit.get("max_iter", 100)


@pytest.mark.parametrize("seed", range(8))
def test_groups_that_reach_the_optimum_before_tol_stop_there(seed, grouped):
    X, y = make_moons(3000, noise=0.4, random_state=seed)
    with pytest.warns(ConvergenceWarning, match="rounding"):
        model = BoxKernelClassifier(rank=20, margin=300.0, tol=1e-300).fit(X, y)
    assert grouped
    assert model.gap_[0] <= 1e-12


@pytest.mark.parametrize("count", [0, 1, 2, 700])
def test_among_is_isin(count):
    keys = np.random.default_rng(0).integers(0, 2**64, 5000, dtype=np.uint64)
    keys[::7] = keys[0] + (np.arange(715, dtype=np.uint64) << np.uint64(40))  # the same low bits
    wanted = np.sort(keys[:count])
    assert_array_equal(among(keys, wanted), np.isin(keys, wanted))
