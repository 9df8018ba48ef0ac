"""The effects of many rows at once, against Shapley values that are worked out in full."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import boxkernel as bk
from boxkernel.explanation.effects import forget
from boxkernel.explanation.surrogate import Surrogate
from boxkernel.explanation.walks import Game

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(150, 7)), index=np.arange(150) + 100).add_prefix("x")
y = X.x0 * X.x1 + np.sin(2 * X.x2) + (X.x3 > 0) * X.x4 * X.x0


def exact(score, row, background):
    """By Shapley's own formula, over every coalition."""
    width = len(row)
    coalitions = np.array(list(itertools.product([False, True], repeat=width)))
    mixes = np.where(coalitions[:, None], row, background).reshape(-1, width)
    worth = np.reshape(score(mixes), (len(coalitions), -1)).mean(axis=1)
    values = np.zeros(width)
    for coalition, own in zip(coalitions, worth, strict=True):
        size = coalition.sum()
        values[coalition] += own / (width * math.comb(width - 1, max(size - 1, 0)))
        values[~coalition] -= own / (width * math.comb(width - 1, min(size, width - 1)))
    return values


@pytest.fixture(scope="module")
def ridge():
    return bk.KernelRidgeRegressor(alpha=0.05).fit(X.to_numpy(), y)


@pytest.mark.slow
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_effects_are_near_the_exact_values_and_add_up(ridge, form):
    rows = RANDOM.normal(size=(12, 7))
    explanation = bk.explain(ridge, form(rows))
    expected = np.array([exact(ridge.predict, row, X.to_numpy()) for row in rows])
    assert np.abs(explanation.effects.to_numpy() - expected).sum() < 0.08 * np.abs(expected).sum()
    assert_allclose(explanation.effects.sum(axis=1) + explanation.baselines, ridge.predict(rows))
    assert_allclose(explanation.baselines, ridge.predict(X.to_numpy()).mean())


def test_the_trees_effects_are_exact():
    background = np.where(RANDOM.random((30, 4)) < 0.1, np.nan, RANDOM.normal(size=(30, 4)))
    game = Game(lambda rows: np.nan_to_num(rows[:, :2] * rows[:, 2:] * rows[:, :1]), 2, False)
    trees = Surrogate.of(game, background, np.ones((30, 4, 2)), np.arange(4), RANDOM)
    rows = RANDOM.normal(size=(3, 4))
    for output, (row, found) in itertools.product(
        (0, 1), zip(rows, trees.effects(rows), strict=True)
    ):
        expected = exact(lambda mixes, k=output: trees.scores(mixes)[:, k], row, background)
        assert_allclose(found[:, output], expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("classes", [2, 3])
def test_a_row_has_the_same_effects_alone_and_in_any_batch(classes):
    notes = [f"caller {k} was {'angry' if v > 0 else 'calm'} today" for k, v in enumerate(X.x0)]
    table = X.assign(kind=np.where(X.x1 > 0, "a", "b"), note=notes)
    labels = pd.qcut(y, classes, labels=False)
    model = bk.AutoKernelClassifier(text=["note"], random_state=0).fit(table, labels)
    whole = bk.explain(model, table[:40], background=table[100:])
    assert whole.effects.index.equals(table.index[:40]) and list(whole.effects) == list(table)
    forget()
    part = bk.explain(model, table[30:35][::-1], background=table[100:])
    pd.testing.assert_frame_equal(part.effects, whole.effects[30:35][::-1], rtol=1e-7)
    for k in range(5):
        reasons = part.row(k)
        assert_allclose(reasons.columns["effect"][list(table)], part.effects.iloc[k], atol=1e-9)
        assert reasons.score == pytest.approx(part.baselines.iloc[k] + part.effects.iloc[k].sum())


def test_a_refitted_model_gets_its_own_effects():
    model = bk.AdaptiveRidgeRegressor()
    for name in ("x0", "x5"):
        effects = bk.explain(model.fit(X, X[name]), X).effects
        assert_allclose(effects, model.coef_ * (X - X.mean()), atol=1e-12)


@pytest.mark.slow
def test_a_column_that_the_model_ignores_has_no_effect():
    def kernel(a, b):
        return (1 + a[:, :3] @ b[:, :3].T) ** 3

    effects = bk.explain(bk.KernelRidgeRegressor(kernel=kernel).fit(X, y), X[:20]).effects
    assert np.abs(effects.iloc[:, 3:]).max(axis=None) < 0.02 * np.abs(effects).max(axis=None)


@pytest.mark.slow
@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("kind", [bk.AutoKernelRegressor, bk.KernelRidgeRegressor])
def test_each_of_several_targets_has_effects(kind):
    model = kind().fit(X, pd.DataFrame({"a": 100 * X.x0 + X.x1, "b": X.x2 + X.x3 / 10}))
    explanation = bk.explain(model, X[:9])
    totals = explanation.effects.T.groupby(level="target").sum().T + explanation.baselines
    assert_allclose(totals, model.predict(X[:9]))
    assert explanation.effects.columns.names == ["target", "column"]


def test_wide_sparse_rows_are_explained_one_at_a_time():
    rows = sparse.random(60, 50_000, 2e-4, "csr", random_state=0)
    model = bk.KernelRidgeRegressor(kernel="linear").fit(rows, np.arange(60.0))
    explanation = bk.explain(model, rows)
    with pytest.raises(ValueError, match=r"50,000 columns.*`row`"):
        _ = explanation.effects
    slopes = model.dual_coef_ @ model.support_vectors_
    expected = slopes * (rows[[3]].toarray() - np.asarray(rows.mean(axis=0)))
    found = explanation.row(3).columns["effect"][[f"x{j}" for j in range(50_000)]]
    assert_allclose(found, expected[0], atol=1e-9)
