"""Trees against plain formulas: their scores, and the cuts and values that growing chooses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from boxkernel.ensemble import growing
from boxkernel.ensemble.growing import Growth
from boxkernel.ensemble.trees import Axes, Trees
from boxkernel.likelihoods import Gaussian, Softmax


@pytest.mark.parametrize(("outputs", "scores"), [(1, 1), (1, 2), (3, 3)])
def test_a_score_is_the_sum_of_the_values_of_a_rows_leaves(outputs, scores):
    random = np.random.default_rng(0)
    edges = np.sort(random.normal(size=(3, 9)).round(1), axis=1)
    edges[0, 5:] = np.inf
    axes = Axes(np.array([3, 0, 2]), edges, random.integers(11, size=(3, 11), dtype=np.uint8))
    along, cuts = (
        random.integers(3, size=(20, 4)),
        random.integers(11, size=(20, 4), dtype=np.uint8),
    )
    values, offsets = random.normal(size=(20, 16, outputs)).astype(np.float32), np.ones(scores)
    X = random.normal(size=(1100, 4)).round(1)
    X[::7, 0] = np.nan
    cells = X[:, axes.columns]
    places = np.where(np.isnan(cells), 0, 1 + (edges < cells[..., None]).sum(axis=2))
    leaves = (axes.ranks[np.arange(3), places][:, along] > cuts) @ 2 ** np.arange(4)
    sums = values[np.arange(20), leaves].sum(axis=1, dtype=float) * ([-1, 1] if scores == 2 else 1)
    trees = Trees(axes, along, cuts, values, 0.5 * Softmax(scores).basis, offsets)
    found = trees.scores(None, X, None)
    assert_allclose(found, 0.5 * sums + 1, atol=1e-12)
    assert_array_equal(trees.scores(None, X[700:701], None), found[700:701])


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_each_cut_is_the_best_and_each_value_a_share_of_a_newton_step(classes, monkeypatch):
    monkeypatch.setattr(growing, "_SHARE_OF_ROWS", 1.0)
    monkeypatch.setattr(growing, "_SHARE_OF_AXES", 1.0)
    random = np.random.default_rng(0)
    ranks, w = random.integers(8, size=(5, 900), dtype=np.uint8), random.uniform(0.5, 2, 900)
    signal = (ranks[1] > 4) * (ranks[3] > 2) + 0.1 * ranks[0] + 0.3 * random.normal(size=900)
    labels = np.eye(max(classes, 1))[np.digitize(signal, [0.5, 1][: max(classes - 1, 0)])]
    targets = signal[:, None] if not classes else labels[:, classes == 2 :].copy()
    start, likelihood = np.zeros(targets.shape[1]), Softmax(classes) if classes else Gaussian()
    growth = Growth(
        ranks,
        labels if classes else targets,
        w,
        likelihood,
        start,
        ranks[:, :50].copy(),
        random,
        np.zeros(len(ranks)),
    )
    growth.grow(1)
    p = softmax(np.zeros(max(classes, 1)))[0]
    g = w[:, None] * {0: targets, 2: 2 * (targets - p), 3: targets - p}[classes]
    h = w * {0: 1, 2: 4 * p * (1 - p), 3: 2 * p * (1 - p)}[classes]

    def steps(leaves):
        sums = np.array([np.bincount(leaves, each, 64) for each in g.T]).T
        return sums, sums / (np.bincount(leaves, h, 64)[:, None] + 5)

    (along, cuts, values), leaves = growth.grown[0], np.zeros(900, dtype=int)
    for k in range(6):
        gains = [[np.vdot(*steps(leaves + 2**k * (r > c))) for c in range(7)] for r in ranks]
        assert gains[along[k]][cuts[k]] == pytest.approx(np.max(gains), rel=1e-5)
        leaves += 2**k * (ranks[along[k]] > cuts[k])
    assert_allclose(values, 0.125 * steps(leaves)[1], atol=1e-6)
    assert_allclose(growth.scores, values[leaves[:50]])
