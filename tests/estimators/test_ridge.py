"""The exact ridge machines, against scikit-learn, direct solves and refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel

from boxkernel import KernelRidgeClassifier, KernelRidgeRegressor, LeastSquaresSVMClassifier
from boxkernel.estimators.access import fit_path
from tests.data import real_set

X, y = make_classification(36, 4, n_informative=3, n_redundant=0, n_classes=3, random_state=0)
ROWS = 700


def split(name, container):
    rows, targets = real_set(name, ROWS + 200)
    rows = (rows > 0).astype(float) if name == "a9a" else rows  # its flags, which are mostly 0
    return container(rows[:ROWS]), targets[:ROWS], container(rows[ROWS:])


def signs(labels):
    coded = np.where(labels[:, None] == np.unique(labels), 1.0, -1.0)
    return coded[:, 1] if coded.shape[1] == 2 else coded


def scores(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


def bordered_solve(K, targets, ridge):
    """The least squares SVM's own system: the coefficients, and the intercept."""
    ones = np.ones((len(K), 1))
    system = np.block([[np.zeros((1, 1)), ones.T], [ones, K + np.diag(ridge * ones[:, 0])]])
    solved = np.linalg.solve(system, np.concatenate([0 * targets[:1], targets]))
    return solved[1:], solved[0]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("name", ["concrete", "spambase", "satimage", "a9a"])
@pytest.mark.slow
def test_ridge_matches_scikit_learn(name, kernel, container):
    rows, targets, new = split(name, container)
    weights = np.random.default_rng(0).uniform(0.5, 2, ROWS)
    machine = KernelRidgeRegressor if name == "concrete" else KernelRidgeClassifier
    model = machine(alpha=0.1, kernel=kernel, coef0=1).fit(rows, targets, weights)
    peer = KernelRidge(alpha=0.1, kernel=kernel, gamma=model.sigma_ and 0.5 / model.sigma_**2)
    peer.fit(rows, targets if name == "concrete" else signs(targets), weights)
    assert_allclose(scores(model, new), peer.predict(new), rtol=0, atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("C", [1, 1000])
@pytest.mark.parametrize("name", ["phoneme", "satimage", "a9a"])
@pytest.mark.slow
def test_the_least_squares_svm_matches_a_direct_solve(name, C, container):
    rows, labels, new = split(name, container)
    model = LeastSquaresSVMClassifier(C=C).fit(rows, labels)
    gamma = 0.5 / model.sigma_**2
    coef, intercept = bordered_solve(rbf_kernel(rows, gamma=gamma), signs(labels), 1 / C)
    expected = rbf_kernel(new, rows, gamma=gamma) @ coef + intercept
    assert_allclose(scores(model, new), expected, rtol=0, atol=1e-6)
    assert_allclose(model.intercept_, intercept, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("machine", "targets"),
    [
        (KernelRidgeRegressor(alpha=0.1), X[:, 0] ** 2),
        (KernelRidgeRegressor(fit_intercept=True), 1000 + X[:, :2] ** 2),
        (KernelRidgeRegressor(kernel="sigmoid", alpha=0.01, fit_intercept=True), X[:, 0] ** 2),
        (KernelRidgeClassifier(kernel="exponential", metric="cityblock"), y),
        (LeastSquaresSVMClassifier(C=30, class_weight={True: 3}), y == 0),
    ],
)
@pytest.mark.slow
def test_leave_one_out_residuals_equal_refits(machine, targets):
    # Some rows occur twice, and some have no weight.
    picked = np.r_[:36, :4]
    rows, targets, weights = X[picked], targets[picked], np.arange(40) % 7 / 2
    machine = clone(machine).set_params(sigma=1.5)
    truth = targets if isinstance(machine, KernelRidgeRegressor) else signs(targets)
    expected = [
        truth[i] - scores(machine.fit(rows[rest], targets[rest], weights[rest]), rows[[i]])[0]
        for i, rest in enumerate(~np.eye(40, dtype=bool))
    ]
    assert_allclose(machine.fit(rows, targets, weights).loo_residuals_, expected, atol=1e-8)


def test_leave_one_out_residuals_outlive_a_change_to_the_callers_rows():
    rows = X.copy()
    model = KernelRidgeRegressor().fit(rows, y)
    rows[:] = 0
    assert_allclose(model.loo_residuals_, KernelRidgeRegressor().fit(X, y).loo_residuals_)


def test_an_indefinite_kernel_gets_the_solution_of_the_system():
    K = sigmoid_kernel(X, gamma=1, coef0=-1)
    assert np.linalg.eigvalsh(K)[0] < -1
    model = LeastSquaresSVMClassifier(kernel="precomputed").fit(K, y)
    coef, intercept = bordered_solve(K, signs(y), 1.0)
    assert_allclose(scores(model, K), K @ coef + intercept, atol=1e-9)


def test_a_ridge_that_cancels_an_eigenvalue_is_explained():
    K = sigmoid_kernel(X, gamma=1, coef0=-1)
    machine = KernelRidgeRegressor(kernel="precomputed", alpha=-np.linalg.eigvalsh(K)[0])
    with pytest.raises(ValueError, match=r"indefinite.*spectrum="):
        machine.fit(K, y)
    assert machine.set_params(spectrum="clip").fit(K, y).gap_[0] < 1e-12


def test_a_long_path_of_ridges_equals_separate_fits():
    alphas = np.geomspace(100, 1e-3, 30)
    machine = KernelRidgeRegressor(fit_intercept=True)
    for alpha, model in zip(alphas, fit_path(machine, X, y, None, alphas), strict=True):
        alone = clone(machine).set_params(alpha=alpha).fit(X, y)
        assert_allclose(model.predict(X), alone.predict(X), atol=1e-8)
        assert_allclose(model.loo_residuals_, alone.loo_residuals_, atol=1e-8)
