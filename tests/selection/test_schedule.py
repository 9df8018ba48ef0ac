"""Where the fits run, what they share, and the memory that they take."""

import os
import threading

import numpy as np
import pytest
from joblib import parallel_config
from scipy.spatial.distance import cdist
from sklearn.base import clone

import boxkernel as bk
from boxkernel import BoxKernelClassifier, KernelSearchCV
from boxkernel.estimators.access import fit_path
from boxkernel.fitting import exact, least_squares
from tests.oracles import peak_of
from tests.selection.searching import assert_same_results, blobs

X, Y = blobs(420)
GRID = {"margin": [1.0, 2.0], "sigma": [1.0, 3.0]}


def search(metric="euclidean", **options):
    return KernelSearchCV(BoxKernelClassifier(metric=metric), GRID, cv=2, **options)


def assert_same_in_other_processes(**config):
    scoring = {"auc": "roc_auc", "process": lambda model, X, y: os.getpid()}
    for metric in ("euclidean", lambda a, b: abs(a - b).sum()):
        here = search(metric, scoring=scoring, refit="auc").fit(X[:40], Y[:40])
        with parallel_config(**config):
            there = clone(here).fit(X[:40], Y[:40])
        for k in range(2):
            auc, process = f"split{k}_test_auc", f"split{k}_test_process"
            assert there.cv_results_[auc].tolist() == here.cv_results_[auc].tolist()
            assert os.getpid() not in there.cv_results_[process]


@pytest.mark.slow
def test_joblibs_processes():
    assert_same_in_other_processes(backend="loky", n_jobs=2)


@pytest.mark.slow
def test_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster, cluster.get_client():
        assert_same_in_other_processes(backend="dask")


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.slow
def test_threads_change_no_score(metric):
    alone = search(metric, n_jobs=1, scoring="roc_auc").fit(X, Y)
    for n_jobs in (None, -1):
        assert_same_results(clone(alone).set_params(n_jobs=n_jobs).fit(X, Y), alone, tolerance=0)


def test_a_users_metric_is_called_from_the_callers_thread_alone():
    threads = set()

    def metric(a, b):
        threads.add(threading.get_ident())
        return abs(a[:, None] - b).sum(axis=2)

    search(bk.BatchMetric(metric)).fit(X, Y)
    assert threads == {threading.get_ident()}


def test_a_path_has_one_kernel_matrix_and_starts_from_the_larger_margin(monkeypatch):
    bound, steps, bind, solve = [], [], exact.bind, least_squares.solve_box

    def solve_and_record(design, t, margin, stop, start):
        steps.append((start and 1 / start.bound, margin))
        return solve(design, t, margin, stop, start)

    monkeypatch.setattr(exact, "bind", lambda *a, **k: bound.append(1) or bind(*a, **k))
    monkeypatch.setattr(least_squares, "solve_box", solve_and_record)
    search(refit=False).fit(X[:40], Y[:40])
    assert len(bound) == 2 * 2
    assert steps == [(None, 2.0), (2.0, 1.0)] * 4


@pytest.mark.parametrize("memory_limit", [None, "12MB"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_a_path_that_resumes_its_working_set_ends_at_the_optimum(classes, memory_limit):
    X, y = blobs(950, classes)
    machine, margins = BoxKernelClassifier(sigma=2, memory_limit=memory_limit), [2, 1, 0.5]
    kernel = 1 / (1 + cdist(X, X, "sqeuclidean") / 4)
    for margin, model in zip(margins, fit_path(machine, X, y, None, margins), strict=True):
        t, coef = np.where(y == classes - 1, 1.0, -1.0), np.zeros(len(y))
        coef[model.support_] = model.dual_coef_[-1]
        residual = t - kernel @ coef
        pull = kernel.T @ residual
        gap = np.maximum(pull * t / margin, 0).sum() - pull @ coef
        assert 0 <= (t * coef).min() <= (t * coef).max() <= 1 / margin
        assert gap <= 1e-6 * residual @ residual / 2


@pytest.mark.parametrize(
    ("params", "megabytes"),
    [({}, 5), ({}, 16), ({"metric": "cityblock"}, 24), ({"rank": 30}, 7)],
)
@pytest.mark.slow
def test_the_memory_limit_holds_for_the_whole_search(params, megabytes):
    X, y = blobs(1000)
    machine = BoxKernelClassifier(memory_limit=megabytes * 1e6, **params)
    limited = KernelSearchCV(machine, {"margin": [2.0, 4.0]}, cv=3, n_jobs=2, error_score="raise")
    limited.fit(X[:60], y[:60])  # loads the compiled code
    assert peak_of(lambda: limited.fit(X, y)) <= megabytes * 1e6
    assert limited.best_estimator_.memory_limit == machine.memory_limit


def test_progress_goes_to_standard_error_when_asked_for(capsys):
    search("cityblock").fit(X[:40], Y[:40])
    assert capsys.readouterr() == ("", "")
    search("cityblock", verbose=1).fit(X[:40], Y[:40])
    out, err = capsys.readouterr()
    assert out == ""
    assert "Pairs: 100%" in err
    assert "8/8" in err


def test_the_callers_arrays_and_estimator_are_untouched():
    rows, machine = X[:40].copy(), BoxKernelClassifier(metric="cityblock", probability=True)
    rows.flags.writeable, before = False, dict(vars(machine))
    KernelSearchCV(machine, GRID, cv=2).fit(rows, Y[:40])
    assert vars(machine) == before
    assert np.array_equal(rows, X[:40])
