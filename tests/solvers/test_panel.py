import numpy as np
import pytest

from boxkernel import BoxKernelClassifier
from boxkernel.gram.stored import StoredGram
from boxkernel.solvers.least_squares import working_set
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.panel import Panel
from tests.data import real_set
from tests.oracles import blobs, box_certificate, full_coef, plain_kernel, signs

ROWS = 1100


@pytest.mark.parametrize("centred", [False, True])
def test_products_keep_more_digits_than_float32_has(centred):
    random = np.random.default_rng(0)
    X, _ = blobs(ROWS)
    K, weights = plain_kernel("cauchy", X, X, 3.0), random.uniform(0.5, 2, ROWS)
    design = Design(StoredGram(K, symmetric=True, spare=2**30), weights, centred)
    panel, index = Panel(design, 200), random.permutation(ROWS)[:200]
    panel.products(index[:100], 0)
    kept = np.array([0, 99, 2, 50])
    panel.keep(kept)
    index = np.concatenate([index[kept], index[100:]])
    columns = K[:, index] - centred * np.average(K[:, index], axis=0, weights=weights)
    expected = (columns.T * weights @ columns)[4:]
    assert np.abs(design.products(index, 4) - expected).max() < 1e-12 * expected.max()
    assert np.abs(panel.products(index, 4) - expected).max() < 2e-8 * expected.max()


@pytest.mark.parametrize(("size", "margin"), [(1.0, 0.002), (1e30, 0.5e30), (1e-30, 0.5e-30)])
def test_a_fit_that_float32_cannot_steer_is_still_certified(size, margin):
    X, y = blobs(ROWS, features=2)
    K = size * plain_kernel("cauchy", X, X)
    model = BoxKernelClassifier(kernel="precomputed", margin=margin).fit(K, y)
    assert box_certificate(K, signs(model, y)[0], full_coef(model, ROWS)[0], margin)[1] <= 1e-6
    assert model.n_iter_[0] < 100


@pytest.mark.parametrize("name", ["phoneme", "spambase"])
def test_a_fit_goes_on_in_float64_when_float32_holds_it_back(name, monkeypatch):
    monkeypatch.setattr("boxkernel.solvers.least_squares.panel._ROUNDING", 0.0)
    X, y = real_set(name, 3000)
    panels, leave = [], working_set._Rounds.leave_panel
    monkeypatch.setattr(
        working_set._Rounds, "leave_panel", lambda self: panels.append(self.panel) or leave(self)
    )
    model = BoxKernelClassifier(sigma=0.3 * np.sqrt(X.shape[1] / 2), margin=0.05).fit(X, y)
    assert [type(panel) for panel in panels] == [Panel]
    assert model.gap_[0] <= 1e-6
