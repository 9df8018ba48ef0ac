import numpy as np
import pytest

from boxkernel import BoxKernelClassifier
from boxkernel.gram.stored import StoredGram
from boxkernel.solvers.least_squares import integers
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.panel import Panel
from boxkernel.solvers.least_squares.rounds import Rounds
from tests.data import real_set
from tests.oracles import blobs, box_certificate, full_coef, plain_kernel, signs

ROWS = 1100


@pytest.mark.parametrize("centred", [False, True])
def test_products_tell_near_copies_apart(centred):
    random = np.random.default_rng(0)
    X, _ = blobs(ROWS)
    K, weights = plain_kernel("cauchy", X, X, 3.0), random.uniform(0.5, 2, ROWS)
    design = Design(StoredGram(K, symmetric=True, spare=2**30), weights, centred)
    panel, index = Panel(design.gram, weights, centred, 200), random.permutation(ROWS)
    panel.products(index[:100], np.empty((100, 100)))
    index = np.concatenate([index[[0, 99, 2, 50]], index[100:296]])  # which fills it twice over
    columns = K[:, index] - centred * np.average(K[:, index], axis=0, weights=weights)
    expected, found = (columns.T * weights @ columns)[4:], np.zeros((196, 200))
    assert np.abs(design.products(index, 4) - expected).max() < 1e-12 * expected.max()
    panel.products(index, found)
    assert np.abs(np.tril(found - expected, 4)).max() < 1e-6 * expected.max()
    # What counts is the curvature between near copies, which is far below the largest product.
    for j in range(5, 200):
        i = 4 + ((columns[:, 4:j] - columns[:, [j]]) ** 2).sum(axis=0).argmin()
        curvature = found[i - 4, i] - 2 * found[j - 4, i] + found[j - 4, j]
        assert curvature == pytest.approx(weights @ (columns[:, i] - columns[:, j]) ** 2, rel=1e-4)


@pytest.mark.parametrize(("rows", "length"), [(1, 5), (2, 2049), (7, 100), (150, 4200)])
def test_integer_products_are_exact_on_flat_and_spiky_rows(rows, length):
    values = np.random.default_rng(0).standard_cauchy((rows + 9, length)).astype(np.float32)
    values[0], values[1], values[2] = 1.0, -1.0, 0.0
    matrix, steps = integers.empty_rows(len(values), length), np.empty(len(values))
    integers.round_rows(values, everyone := np.arange(len(values)), matrix, steps)
    assert (np.abs(steps[:, None] * matrix[:, :length] - values) <= 0.51 * steps[:, None]).all()
    found = np.zeros((rows, len(values)))
    integers.add_products(matrix, everyone[:rows], matrix, everyone, len(values), found)
    assert np.array_equal(found, matrix[:rows].astype(float) @ matrix.T.astype(float))


@pytest.mark.parametrize(("sigma", "size"), [(0.05, 1.0), (30.0, 1e-60), (1.0, 1e60)])
def test_estimated_correlations_are_within_their_bounds(sigma, size):
    random, (X, _) = np.random.default_rng(0), blobs(ROWS)
    K = size * plain_kernel("gaussian", X, X, sigma) * random.uniform(0.5, 1, ROWS)
    weights, everyone = random.lognormal(0, 2, ROWS), np.arange(ROWS)
    panel = Panel(StoredGram(K.T.copy(), symmetric=False, spare=0), weights, False, ROWS)
    panel.hold(everyone)
    scale = np.sqrt(weights @ K**2)
    for residual in (random.normal(size=ROWS), np.eye(ROWS)[3], K[:, 7] / size):
        g, errors = panel.correlations(residual, everyone)
        assert (np.abs(g - K.T @ (weights * residual)) <= errors).all()
        assert (errors < 1e-3 * scale * np.sqrt(weights @ residual**2)).all()


def test_machines_that_share_a_panel_report_the_gap_of_the_plain_formula():
    X, y = real_set("satimage", 2000)
    model = BoxKernelClassifier(tol=1e-3).fit(X, y)
    K = plain_kernel("cauchy", X, X, model.sigma_)
    for t, coef, gap in zip(signs(model, y), full_coef(model, 2000), model.gap_, strict=True):
        assert box_certificate(K, t, coef, 0.5)[1] == pytest.approx(gap, rel=1e-4, abs=1e-9)


@pytest.mark.parametrize(("size", "margin"), [(1.0, 0.002), (1e30, 0.5e30), (1e-30, 0.5e-30)])
@pytest.mark.slow
def test_a_fit_that_rounded_columns_cannot_steer_is_still_certified(size, margin):
    X, y = blobs(ROWS, features=2)
    K = size * plain_kernel("cauchy", X, X)
    model = BoxKernelClassifier(kernel="precomputed", margin=margin).fit(K, y)
    assert box_certificate(K, signs(model, y)[0], full_coef(model, ROWS)[0], margin)[1] <= 1e-6
    assert model.n_iter_[0] < 100


@pytest.mark.parametrize("name", ["phoneme", "spambase"])
@pytest.mark.slow
def test_a_fit_goes_on_in_float64_when_the_panel_holds_it_back(name, monkeypatch):
    monkeypatch.setattr("boxkernel.solvers.least_squares.panel._ROUNDING", 10.0)
    X, y = real_set(name, 3000)
    panels, leave = [], Rounds.leave_panel
    monkeypatch.setattr(
        Rounds, "leave_panel", lambda self: panels.append(self.panel) or leave(self)
    )
    model = BoxKernelClassifier(sigma=0.3 * np.sqrt(X.shape[1] / 2), margin=0.05).fit(X, y)
    assert [type(panel) for panel in panels] == [Panel]
    assert model.gap_[0] <= 1e-6


def test_a_fit_with_no_room_for_its_matrix_prices_from_the_panel(monkeypatch):
    X, y = blobs(3000, features=8)
    priced, price = [], Panel.correlations
    monkeypatch.setattr(Panel, "correlations", lambda *a: priced.append(len(a[2])) or price(*a))
    model = BoxKernelClassifier(memory_limit="90MB").fit(X, y)
    assert max(priced) == len(y)
    K = plain_kernel("cauchy", X, X, model.sigma_)
    assert box_certificate(K, signs(model, y)[0], full_coef(model, len(y))[0], 0.5)[1] <= 1e-6
