import numpy as np
import pytest

from boxkernel import BoxKernelClassifier
from boxkernel.gram.stored import StoredGram
from boxkernel.solvers.least_squares import hinge
from tests.oracles import blobs, box_certificate, full_coef, plain_kernel, signs

ROWS = 1200


def gram_of(kernel, X):
    return StoredGram(plain_kernel(kernel, X, X, 1.5), symmetric=True, spare=2**30)


def test_the_rough_svm_is_feasible_and_near_the_optimum_by_its_duality_gap():
    X, y = blobs(ROWS)
    gram, t = gram_of("cauchy", X), np.where(y == y[0], 1.0, -1.0)
    coef = hinge.rough_svm(gram, t, np.minimum(t, 0), np.maximum(t, 0))
    assert (t * coef).min() == 0
    assert (t * coef).max() == 1
    scores = gram.transposed @ coef
    primal = coef @ scores / 2 + np.maximum(1 - t * scores, 0).sum()
    assert t @ coef - coef @ scores / 2 > 0.8 * primal


@pytest.mark.parametrize("kernel", ["cauchy", "exponential", "linear", "polynomial", "sigmoid"])
def test_it_suits_radial_kernels_of_full_rank(kernel):
    assert hinge.suits(gram_of(kernel, blobs(ROWS)[0])) == (kernel in ("cauchy", "exponential"))


def test_an_even_diagonal_does_not_hide_a_low_rank():
    X = blobs(ROWS)[0]
    assert not hinge.suits(gram_of("linear", X / np.linalg.norm(X, axis=1, keepdims=True)))


def test_the_start_saves_rounds_and_leads_to_the_same_optimum(monkeypatch):
    X, y = blobs(2 * ROWS, features=8)
    weights = np.random.default_rng(0).integers(1, 3, len(y))
    started = BoxKernelClassifier().fit(X, y, weights)
    monkeypatch.setattr(hinge, "suits", lambda gram: False)
    cold = BoxKernelClassifier().fit(X, y, weights)
    assert started.n_iter_[0] < cold.n_iter_[0]
    assert np.abs(started.decision_function(X) - cold.decision_function(X)).max() < 1e-3


def test_a_fit_from_the_start_is_certified_by_the_plain_formula():
    X, y = blobs(ROWS, features=8)
    model = BoxKernelClassifier().fit(X, y)
    K = plain_kernel("cauchy", X, X, model.sigma_)
    assert box_certificate(K, signs(model, y)[0], full_coef(model, ROWS)[0], 0.5)[1] <= 1e-6
