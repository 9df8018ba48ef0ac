"""A fit that does not warn has a gap that holds, in extended precision and from a plain kernel."""

import warnings

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

from boxkernel import BoxKernelClassifier, RelevanceVectorRegressor
from boxkernel.solvers.evidence import relevance
from tests.machines import MACHINES, problem
from tests.oracles import blobs, box_certificate, full_coef, signs

Long = np.longdouble
needs_long = pytest.mark.skipif(np.finfo(Long).eps > 1e-18, reason="needs extended precision")


def long_kernel(model, X):
    X = X.astype(Long)
    if model.kernel == "linear":
        return X @ X.T
    u = ((X[:, None] - X) ** 2).sum(axis=2) / Long(model.sigma_) ** 2
    formulas = {"gaussian": np.exp(-u / 2), "cauchy": 1 / (1 + u), "exponential": np.exp(-(u**0.5))}
    return formulas[model.kernel]


def share(primal, dual, floor=1e-3):
    return (primal - dual) / max(primal, floor)


def box(model, K, t, b, c, w):
    return box_certificate(K, t, b, model.margin, w)[1]


def ridge(model, K, t, b, c, w):
    alpha, r = getattr(model, "alpha", None) or 1 / model.C, t - K @ b - c
    primal = (w @ r**2 + alpha * b @ K @ b) / 2
    return w @ (r - alpha * b / w) ** 2 / 2 / max(primal, 1e-3 * (w @ (t - c) ** 2) / w.sum())


def lasso(model, K, t, b, c, w):
    l1, r, mean = model.alpha * w.sum(), t - K @ b - c, w @ t / w.sum()
    u = r - w @ r / w.sum()
    u *= l1 / max(np.abs(K.T @ (w * u)).max(), l1)
    primal, dual = w @ r**2 / 2 + l1 * np.abs(b).sum(), w @ (u * (t - mean)) - w @ u**2 / 2
    return share(primal, dual, 1e-3 * w @ (t - mean) ** 2 / 2)


def adaptive(model, X, t, b, c, w):
    mu, r = model.alpha / len(b), t - X @ b - c
    X, t, u = (v - w @ v / w.sum() for v in (X, t, r))
    primal = w @ r**2 / 2 + mu * np.abs(b).sum() ** 2 / 2
    dual = w @ (u * t) - w @ u**2 / 2 - np.abs(X.T @ (w * u)).max() ** 2 / mu / 2
    return share(primal, dual, 1e-3 * w @ t**2 / 2)


def svm(model, K, t, b, c, w):
    squared, r = b @ K @ b, t - K @ b - c
    if is_classifier(model):
        return share(squared / 2 + model.C * w @ np.maximum(t * r, 0), t @ b - squared / 2)
    primal = squared / 2 + model.C * w @ np.maximum(np.abs(r) - model.epsilon, 0)
    return share(primal, t @ b - model.epsilon * np.abs(b).sum() - squared / 2)


def nu_svm(model, K, t, b, c, w):
    """It is the soft margin machine whose coefficients sum to nu times their bounds."""
    C, squared = np.abs(b).sum() / (model.nu * w.sum()), b @ K @ b
    return share(squared / 2 + C * w @ np.maximum(1 - t * (K @ b + c), 0), t @ b - squared / 2)


#: The relevance vector machines are not convex, and tests/solvers checks what they prove.
GAPS = {"Box": box, "KernelRidge": ridge, "LeastSquares": ridge, "KernelLasso": lasso}
GAPS |= {"Adaptive": adaptive, "SupportVector": svm, "NuSupport": nu_svm}
CONVEX = [kind for kind in MACHINES if not kind.__name__.startswith("Relevance")]


def true_gap(model, X, y, w):
    (gap,) = (gap for name, gap in GAPS.items() if type(model).__name__.startswith(name))
    t = (signs(model, y)[0] if is_classifier(model) else y).astype(Long)
    if gap is adaptive:
        K, b = X.astype(Long), model.coef_
    else:
        K, b = long_kernel(model, X), full_coef(model, len(y))[0]
    return float(gap(model, K, t, b.astype(Long), np.ravel(model.intercept_)[0], w.astype(Long)))


def awkward(machine, seed):
    """Rows that nearly coincide or lie far apart, extreme weights, and little regularisation."""
    random, model = np.random.default_rng(seed), machine()
    X, y = problem(machine, rows := int(random.choice([10, 24, 60])), 2, seed=seed)
    w, fault = np.ones(rows), seed % 4
    if fault == 0:
        w[random.integers(rows)] = 10.0 ** random.uniform(3, 13)
    elif fault == 1:
        w = 10.0 ** random.uniform(-1, 1, rows) * 10.0 ** random.uniform(-2, 4)
    elif fault == 2:
        X[1::2] = X[::2] + 10.0 ** random.uniform(-9, -3) * X[1::2]
    else:
        X[::3] += 10.0 ** random.uniform(1, 6)
    looser = 10.0 ** random.uniform(0, 5)
    choices = {"margin": 1 / looser, "alpha": 0.01 / looser, "C": looser, "sigma": 1.5}
    choices["kernel"] = str(random.choice(["gaussian", "cauchy", "exponential", "linear"]))
    choices["max_iter"] = min(model.max_iter, 20_000)
    own = model.get_params()
    return model.set_params(**{name: v for name, v in choices.items() if name in own}), X, y, w


def fits_quietly(model, X, y, w):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model.fit(X, y, w)
        except ValueError as error:
            assert "infeasible" in str(error) or "undetermined" in str(error)
            return False
    return not caught


@needs_long
@pytest.mark.parametrize("machine", CONVEX, ids=lambda machine: machine.__name__)
@pytest.mark.slow
def test_a_fit_that_does_not_warn_has_a_gap_that_holds(machine):
    quiet = 0
    for seed in range(24):
        model, X, y, w = awkward(machine, seed)
        if fits_quietly(model, X, y, w):
            quiet += 1
            assert true_gap(model, X, y, w) <= 1.01 * np.max(model.gap_) + 1e-7, seed
    assert quiet >= 8


@needs_long
@pytest.mark.parametrize("weight", [1e3, 1e6, 1e9, 1e12])
@pytest.mark.slow
def test_one_heavy_row_leaves_a_true_certificate_or_a_warning(weight):
    for seed in range(12):
        (X, y), w = blobs(10, seed=seed), np.r_[weight, np.ones(9)]
        if fits_quietly(model := BoxKernelClassifier(sigma=1.0), X, y, w):
            assert true_gap(model, X, y, w) <= model.gap_[0] <= 1e-6
        else:
            assert weight > 1e3


@pytest.mark.slow
def test_a_fit_that_rounding_defeats_stops_early_and_says_why():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="rounding errors.*Scale the features"):
        model = BoxKernelClassifier(kernel="linear").fit(X, y)
    assert model.n_iter_[0] < 300
    assert model.score(X, y) > 0.9


def test_a_relevance_vector_machine_that_fits_the_noise_stops_and_can_go_on(monkeypatch):
    monkeypatch.setattr(relevance, "_MOST_VECTORS", 20)
    X, y = problem(RelevanceVectorRegressor, 80, features=20)
    with pytest.warns(ConvergenceWarning, match="fitting the noise.*Raise sigma.*raise max_iter"):
        short = RelevanceVectorRegressor(sigma=2.0).fit(X, y)
    assert RelevanceVectorRegressor(sigma=2.0, max_iter=4000).fit(X, y).n_iter_ > short.n_iter_
