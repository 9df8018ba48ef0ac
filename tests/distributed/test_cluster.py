"""Low-rank fits on a real cluster of processes, against the same fits in this process."""

import gc
import os

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification

from boxkernel import (
    BoxKernelClassifier,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    KernelSearchCV,
    LeastSquaresSVMClassifier,
    load,
    save,
)
from boxkernel.solvers.solution import Stop

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

# More rows than the sample holds, sorted by class, and some of them twice.
X, y = make_classification(3000, 6, n_informative=4, n_classes=3, random_state=0)
X, y = np.vstack([X, X[:200]]), np.concatenate([y, y[:200]])
X, y = X[np.argsort(y, kind="stable")], np.sort(y)
UNEVEN = ((0, 1, 700, 0, 2199, 300, 0), (4, 2))
BOX = BoxKernelClassifier(rank=20)


def scores(model, rows=X[::20]):
    return getattr(model, "decision_function", model.predict)(rows)


def assert_same(model, local):
    assert_array_equal(model.support_, local.support_)
    assert_array_equal(model.support_vectors_, local.support_vectors_)
    assert model.sigma_ == pytest.approx(local.sigma_)
    assert model.kernel_error_ == pytest.approx(local.kernel_error_, rel=1e-8)
    assert model.gap_.max() <= 1e-6
    assert_allclose(scores(model), scores(local), atol=1e-6)


@pytest.mark.parametrize(
    ("machine", "target"),
    [
        (BoxKernelClassifier(rank=20, margin=2.0), y),
        (LeastSquaresSVMClassifier(rank=20, probability=True), np.array(["a", "b", "c"])[y]),
        (KernelRidgeClassifier(rank=20, kernel=lambda a, b: (a @ b.T + 1) ** 2), y),
        (KernelRidgeRegressor(rank=20, fit_intercept=True), X[:, :2] ** 2),
    ],
    ids=["box", "ls-svm", "callable", "regressor"],
)
@pytest.mark.slow
def test_uneven_empty_and_class_sorted_chunks_give_the_local_fit(client, machine, target):
    model = clone(machine).fit(da.from_array(X, UNEVEN), da.from_array(target, 1000))
    local = clone(machine).fit(X, target)
    assert_same(model, local)
    assert getattr(model, "temperature_", 0) == pytest.approx(getattr(local, "temperature_", 0))


def test_weights_count_even_where_a_whole_chunk_has_none(client):
    weights = np.random.default_rng(0).integers(0, 4, len(y)) * (np.arange(len(y)) >= 800)
    machine = LeastSquaresSVMClassifier(rank=20, class_weight="balanced")
    model = clone(machine).fit(da.from_array(X, (800, 6)), y, da.from_array(weights, 500))
    assert_same(model, clone(machine).fit(X, y, weights))


@pytest.mark.slow
def test_many_sparse_chunks_under_a_tight_limit(client):
    rows = da.from_array(X, (180, 6)).map_blocks(sparse.csr_array)
    model = KernelRidgeClassifier(rank=20, memory_limit="7MB").fit(rows, y)
    assert_allclose(scores(model), scores(clone(model).fit(X, y)), atol=1e-6)
    with pytest.raises(MemoryError, match=r"rank 500 .* rank="):
        model.set_params(rank=500).fit(rows, y)


@pytest.mark.slow
def test_data_frames_keep_their_names_and_predict_lazily(client, tmp_path):
    table = pd.DataFrame(X, columns=list("abcdef")).assign(label=np.array(["x", "y", "z"])[y])
    frame = dd.from_pandas(table, npartitions=4)
    frame, table = frame[frame.label != "x"], table[table.label != "x"]  # empties a partition
    features = list("abcdef")
    model = clone(BOX).fit(frame[features], frame.label)
    local = clone(BOX).fit(table[features], table.label)
    assert list(model.feature_names_in_) == features
    assert list(model.classes_) == ["y", "z"]
    predicted = model.predict(frame[features])
    assert isinstance(predicted, da.Array)
    assert_array_equal(predicted.compute(), local.predict(table[features]))
    assert model.score(frame[features], frame.label) == local.score(table[features], table.label)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_allclose(scores(loaded, table[features]), scores(local, table[features]), atol=1e-6)


@pytest.mark.parametrize("method", ["predict", "decision_function", "predict_proba"])
def test_a_lazy_prediction_is_that_of_the_model_when_it_was_asked(client, method):
    model = LeastSquaresSVMClassifier(probability=True).fit(X[::30], y[::30])
    lazy, expected = getattr(model, method)(da.from_array(X, UNEVEN)), getattr(model, method)(X)
    model.fit(X[::30], y[::30] == 1)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_allclose(lazy.compute(), expected, atol=1e-12)


def settle(client):
    """Let the scheduler forget all that nothing here refers to any more."""
    gc.collect()
    for _ in range(3):
        client.submit(int, pure=False).result()


@pytest.mark.parametrize(
    "collection",
    [lambda: da.from_array(X, (800, 3)), lambda: dd.from_array(X, 800)],
    ids=["array", "frame"],
)
@pytest.mark.slow
def test_a_lazy_prediction_keeps_its_persisted_rows_alive(client, collection):
    model = LeastSquaresSVMClassifier().fit(X[::30], y[::30])
    lazy = model.predict(collection().persist())
    settle(client)
    assert_array_equal(lazy.compute(), model.predict(X))


@pytest.mark.slow
def test_labels_of_unknown_length_outlast_a_slow_client(client, monkeypatch):
    compute = client.compute
    monkeypatch.setattr(client, "compute", lambda chunks: settle(client) or compute(chunks))
    model = clone(BOX).fit(da.from_array(X, (800, 6)), dd.from_array(y == 0, 1000))
    assert_same(model, clone(BOX).fit(X, y == 0))


def test_the_client_receives_nothing_that_grows_with_the_rows(client, monkeypatch):
    from dask.sizeof import sizeof

    sizes, gather = [], client.gather

    def weighing(futures):
        sizes.extend(map(sizeof, results := gather(futures)))
        return results

    monkeypatch.setattr(client, "gather", weighing)
    largest = []
    for count in (20_000, 80_000):
        rows = da.random.default_rng(0).normal(size=(count, 3), chunks=(count // 2, 3))
        sizes.clear()
        BoxKernelClassifier(rank=10, tol=1e-2).fit(rows, rows[:, 0] > 0)
        largest.append(max(sizes))
    assert largest[1] < min(1.2 * largest[0], 8 * 20_000)


def test_bad_input_is_named(client):
    rows = da.from_array(X, (1600, 6))
    for arguments, message in [
        ((da.where(rows > 4, np.nan, rows), y), "NaN"),
        ((rows, y[1:]), "X has 3200 rows and y has 3199"),
        ((rows, None), "requires y"),
        ((rows, 0 * y), "only one class"),
        ((rows, y, -1.0), "Negative values in sample_weight"),
        ((rows, y, 0 * y), "Every sample_weight is zero"),
        ((rows[:, 0], y), "table of rows and features"),
        ((rows[:0], y[:0]), "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            clone(BOX).fit(*arguments)


def test_a_search_runs_on_the_cluster_through_joblib(client):
    def where(model, X, y):
        return {"accuracy": model.score(X, y), "process": os.getpid()}

    search = KernelSearchCV(BOX, {"margin": [0.5, 2]}, cv=2, scoring=where, refit=False)
    local = clone(search).fit(X[::8], y[::8]).cv_results_
    with joblib.parallel_config(backend="dask"):
        results = search.fit(X[::8], y[::8]).cv_results_
    assert_allclose(results["mean_test_accuracy"], local["mean_test_accuracy"])
    assert set(results["split0_test_process"]) <= set(client.run(os.getpid).values())


@pytest.mark.parametrize(("margin", "step"), [(5, 1), (500, 5)], ids=["working sets", "all rows"])
@pytest.mark.slow
def test_a_worker_killed_in_mid_fit_costs_time_and_not_the_answer(
    client, monkeypatch, margin, step
):
    import psutil

    machine = clone(BOX).set_params(margin=margin)
    local, check, killed = clone(machine).fit(X, y == 0), Stop.check, []

    def check_and_kill(stop, gap, steps, **options):
        if steps == step:
            held = client.has_what()
            killed.append(client.run(os.getpid)[max(held, key=lambda worker: len(held[worker]))])
            psutil.Process(killed[0]).kill()
        return check(stop, gap, steps, **options)

    monkeypatch.setattr(Stop, "check", check_and_kill)
    model = machine.fit(da.from_array(X, (800, 6)), y == 0)
    assert len(killed) == 1
    assert model.n_iter_[0] > step
    assert killed[0] not in client.run(os.getpid).values()
    assert_same(model, local)


def test_without_a_cluster_the_rows_are_computed_here_if_they_fit():
    rows = da.from_array(X, UNEVEN)
    assert_same(clone(BOX).fit(rows, da.from_array(y == 0)), clone(BOX).fit(X, y == 0))
    with pytest.raises(MemoryError, match="Start a cluster"):
        clone(BOX).fit(da.zeros((10**12, 6), chunks=(10**10, 6)), y)


@pytest.mark.slow
def test_an_exact_fit_refuses_dask_and_names_rank():
    with pytest.raises(ValueError, match="rank=300"):
        BoxKernelClassifier().fit(da.from_array(X), y)
