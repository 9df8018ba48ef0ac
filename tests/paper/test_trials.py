"""The paper's machines and protocol, against its formulas written out and scikit-learn."""

import warnings
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from boxkernel import KernelSearchCV
from boxkernel.fitting.folds import make_folds
from boxkernel.paper import tables, trials
from boxkernel.paper.printed import LS_SVM, POLYNOMIAL, SVM, as_printed
from boxkernel.paper.sets import load_sets
from tests.data import data_path

X, Y = make_classification(80, 5, flip_y=0.2, random_state=0)
X[0] *= 10  # so that scaling by all rows would differ from scaling by the training rows
ROWS, T = X[1:] / 3, 2.0 * Y[1:] - 1
D = cdist(ROWS, ROWS)


def scores_of(machine):
    return as_printed(machine, "bupa").set_params(tol=1e-10).fit(ROWS, T).decision_function(ROWS)


@pytest.mark.parametrize(
    ("machine", "K", "margin"),
    [
        ("box, gaussian", np.exp(-(D**2) / 8), 0.2),
        ("box, gaussian_exponential", np.exp(-np.where(D**2 <= 8, D**2 / 8, D / 8**0.5)), 0.6),
        ("box, cauchy", 1 / (1 + (D / 3) ** 2), 0.4),
    ],
    ids=["gaussian", "gaussian_exponential", "cauchy"],
)
def test_the_box_machines_minimise_equation_6(machine, K, margin):
    alpha = lsq_linear(K * T, margin * T, (0, 1), "bvls", tol=1e-14).x
    assert_allclose(scores_of(machine), K @ (alpha * T) / margin, atol=1e-3)


@pytest.mark.parametrize(
    ("machine", "K", "C"),
    [(SVM, np.exp(-(D**2) / (2 * 0.3**2)), 1), (POLYNOMIAL, (ROWS @ ROWS.T + 1) ** 3, 5)],
    ids=["gaussian", "polynomial"],
)
def test_the_svms_have_the_papers_kernels(machine, K, C):
    peer = SVC(kernel="precomputed", C=C, tol=1e-9).fit(K, T)
    assert_allclose(scores_of(machine), peer.decision_function(K), atol=1e-2)


def test_the_ls_svm_takes_the_printed_width_as_a_square():
    K, ones = np.exp(-(D**2) / 5), np.ones((len(T), 1))
    system = np.block([[0, ones.T], [ones, K + np.eye(len(T)) / 4]])
    solution = np.linalg.solve(system, np.r_[0, T])
    scores = as_printed(LS_SVM, "wpbc").fit(ROWS, T).decision_function(ROWS)
    assert_allclose(scores, np.c_[ones, K] @ solution, atol=1e-6)


def test_each_fold_is_scaled_by_its_training_rows(monkeypatch):
    monkeypatch.setattr(trials, "MACHINES", (LS_SVM, SVM))
    found = trials.cross_validate({"bupa": (X, Y)}, 2, nested=False)
    folds = [fold for seed in (0, 1) for fold in make_folds(Y, 10, classify=True, seed=seed)]
    peer = make_pipeline(MinMaxScaler((-1, 1)), SVC(gamma=0.5 / 0.3**2))
    assert_allclose(found[SVM, "bupa"], 100 * cross_val_score(peer, X, Y, cv=folds))


@pytest.mark.slow
def test_a_nested_search_sees_the_training_rows_alone(monkeypatch):
    grid = {"sigma": [0.2, 2.0], "C": [0.1, 30.0]}
    monkeypatch.setattr(trials, "MACHINES", (LS_SVM,))
    monkeypatch.setattr(trials, "KernelSearchCV", partial(KernelSearchCV, param_grid=grid))
    found = trials.cross_validate({"bupa": (X, Y)}, 1, nested=True)[LS_SVM, "bupa"]
    for score, (train, test) in zip(found, make_folds(Y, 10, classify=True), strict=True):
        inner = make_folds(Y[train], 3, classify=True)
        search = GridSearchCV(as_printed(LS_SVM, "bupa"), grid, cv=inner)
        peer = make_pipeline(MinMaxScaler((-1, 1)), search).fit(X[train], Y[train])
        assert score == pytest.approx(100 * peer.score(X[test], Y[test]))


def test_a_fit_that_stops_short_is_reported(monkeypatch):
    monkeypatch.setattr(trials, "MACHINES", (SVM,))
    monkeypatch.setattr(trials, "as_printed", lambda *key: as_printed(*key).set_params(tol=1e-300))
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        trials.cross_validate({"bupa": (X, Y)}, 1, nested=False)


@pytest.mark.slow
def test_one_round_of_the_table_is_near_the_paper():
    with warnings.catch_warnings(action="error"):
        scores = trials.cross_validate(load_sets(data_path("uci"))[0], 1, nested=False)
    distances = tables.box_distances(tables.beside_printed(scores))
    assert len(distances) == 18
    assert distances.mean() <= 1 and distances.max() <= 3
