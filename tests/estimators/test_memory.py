"""`memory_limit` is a promise, and a refusal says what would work."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from boxkernel import BoxKernelClassifier as Box
from boxkernel import KernelRidgeClassifier
from boxkernel import KernelRidgeRegressor as Ridge
from boxkernel import LeastSquaresSVMClassifier as LSSVM
from boxkernel.runtime.memory import parse_size
from tests.oracles import peak_of

X, y = make_classification(40_000, 8, n_informative=6, n_classes=3, random_state=0)
RANDOM = np.random.default_rng(0)
DEEP = RANDOM.normal(size=(1500, 300))
WIDE = sparse.random(1500, 5000, density=0.002, format="csr", random_state=RANDOM)

FITS = {
    "box": (Box(), X[:2000], y[:2000] == 0),
    "box, probabilities": (Box(probability=True), X[:700], y[:700] == 0),
    "box, repeated rows": (Box(), np.tile(X[:200], (100, 1)), np.tile(y[:200], 100)),
    "ridge, three targets": (Ridge(), X[:1500], X[:1500, :3]),
    "ridge, deep rows": (Ridge(), DEEP, y[:1500]),
    "ridge, sparse rows": (Ridge(), WIDE, y[:1500]),
    "ridge, indefinite": (Ridge(kernel="gaussian_exponential", alpha=3), X[:1200], y[:1200]),
    "ridge, repaired": (Ridge(kernel="sigmoid", spectrum="clip"), X[:400], y[:400]),
    "ls-svm, another metric": (LSSVM(kernel="exponential", metric="l1"), X[:1200], y[:1200]),
    "low-rank box": (Box(rank=60), X, y == 0),
    "low-rank box, many classes": (Box(rank=10), X[:3000], np.arange(3000) % 8),
    "low-rank, high rank": (LSSVM(rank=300, probability=True), X[:10_000], y[:10_000]),
    "low-rank, many targets": (Ridge(rank=20), X, np.tile(X, 3)),
    "low-rank, deep rows": (Ridge(rank=50), DEEP, y[:1500]),
    "low-rank, sparse rows": (Ridge(rank=50), WIDE, y[:1500]),
    "low-rank, indefinite": (Ridge(rank=150, kernel="sigmoid", spectrum="flip"), X, y),
}


def scores(model, rows):
    return getattr(model, "decision_function", model.predict)(rows[:200])


def refusal(machine, *data):
    with pytest.raises(MemoryError) as caught:
        machine.fit(*data)
    return str(caught.value)


@pytest.mark.parametrize("name", FITS)
@pytest.mark.slow
def test_the_memory_that_a_refusal_names_is_enough_and_is_kept_to(name):
    machine, rows, targets = FITS[name]
    roomy = clone(machine).fit(rows, targets)
    message = refusal(clone(machine).set_params(memory_limit=1000), rows, targets)
    least = parse_size(re.search(r"needs (.*?) of memory", message)[1])
    for limit in (least, 2 * least):
        model = clone(machine).set_params(memory_limit=limit)
        assert peak_of(lambda: model.fit(rows, targets)) <= limit  # noqa: B023
        assert model.gap_.max() <= model.tol
        # A gap of 1e-6 in the box machine leaves the scores within about its root.
        closeness = 3e-3 if isinstance(model, Box) else 1e-4
        assert_allclose(scores(model, rows), scores(roomy, rows), atol=closeness)


@pytest.mark.parametrize("machine", [Box, LSSVM, KernelRidgeClassifier, Ridge])
@pytest.mark.slow
def test_a_refusal_comes_before_any_kernel_value_and_names_a_rank_that_works(machine):
    def kernel(a, b):
        raise AssertionError("a kernel value was computed")

    data = X[:10_000], y[:10_000] == 0
    message = refusal(machine(kernel=kernel, memory_limit="11MB"), *data)
    assert re.search(r"10,000 rows needs .* allow 11 MB", message)
    model = machine(rank=int(re.search(r"rank=(\d+) would work", message)[1]), memory_limit="11MB")
    assert peak_of(lambda: model.fit(*data)) <= 11e6
    assert model.rank >= 50


def test_a_rank_that_is_too_high_is_refused_and_never_lowered():
    assert "rank=" in refusal(Box(rank=5000, memory_limit="100MB"), X, y)
    assert "rank=10 needs" in refusal(Box(rank=5000, memory_limit="1MB"), X, y)


@pytest.mark.slow
def test_a_memory_map_is_read_in_blocks(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (100_000, 160))
    rows[:] = np.random.default_rng(0).random(rows.shape, dtype=np.float32)
    rows = np.load(tmp_path / "X.npy", mmap_mode="r")
    labels = rows[:, 0] > 0.5
    model = KernelRidgeClassifier(rank=20, memory_limit="45MB")
    assert peak_of(lambda: model.fit(rows, labels)) <= 45e6 < rows.nbytes
    assert peak_of(lambda: model.predict(rows)) < 10e6


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kernel", ["gaussian", "linear", "gaussian_exponential", "sigmoid"])
@pytest.mark.slow
def test_streamed_ridge_solves_the_weighted_system(kernel, intercept):
    rows, weights = X[:800, :2], np.random.default_rng(0).uniform(0.2, 3, 800)
    targets = np.column_stack([1000 + np.sin(rows[:, 0]), np.zeros(800), y[:800]])
    direct = Ridge(kernel=kernel, fit_intercept=intercept).fit(rows, targets, weights)
    model = clone(direct).set_params(memory_limit="4MB").fit(rows, targets, weights)
    # A gap of 1e-12 leaves errors of about its root, in the units of each target.
    assert_allclose((model.predict(rows) - direct.predict(rows)) / [1000, 1, 1], 0, atol=1e-5)
    assert not hasattr(model, "loo_residuals_")


def test_a_streamed_fit_notices_a_single_asymmetric_pair():
    K = np.exp(-(np.subtract.outer(X[:700, 0], X[:700, 0]) ** 2))
    K[123, 457] += 0.5

    def lookup(a, b):
        return K[np.ix_(a[:, 0].astype(int), b[:, 0].astype(int))]

    with pytest.raises(ValueError, match="needs a symmetric kernel"):
        Ridge(kernel=lookup, memory_limit="4MB").fit(np.arange(700.0)[:, None], y[:700])


def test_streamed_ridge_cut_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = Ridge(alpha=0.01, max_iter=2, memory_limit="4MB").fit(X[:1000], y[:1000])
    assert model.n_iter_[0] == 2
