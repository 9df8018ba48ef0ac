"""A typo does not set a column's scale, and a heavy tail is no typo."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline

import boxkernel as bk
from boxkernel.features.scaling import fences
from tests.export.runtime import assert_same

SHAPES = {
    "normal": lambda random, n: 5 + random.normal(size=n),
    "log-normal": lambda random, n: random.lognormal(0, 2, n),
    "Pareto": lambda random, n: random.pareto(1.2, n),
    "mostly zeros": lambda random, n: random.lognormal(0, 1, n) * (random.random(n) < 0.1),
    "counts": lambda random, n: random.poisson(0.3, n).astype(float),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [30, 500])
def test_clean_columns_seldom_have_fences(shape, rows):
    random = np.random.default_rng(0)
    assert (
        np.mean([np.isfinite(fences(SHAPES[shape](random, rows))[1]) for _ in range(400)]) < 0.015
    )


@pytest.mark.parametrize("typos", [[5000], [-5000], [4000, 6000], [1e200]])
def test_fences_part_typos_from_all_other_values(typos):
    clean = SHAPES["normal"](np.random.default_rng(0), 500)
    low, high = fences(np.r_[clean, typos, np.nan])
    assert 0 > low - clean.min() > -5 and 0 < high - clean.max() < 5


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "step", [bk.TableEncoder(), bk.TableEncoder(scale="range"), bk.MetricLearner()], ids=str
)
def test_a_typo_in_a_cell_leaves_the_fit_as_good(step, form):
    X = 3 + np.random.default_rng(0).normal(size=(1000, 6))
    y, typed = np.hypot(X[:, 0] - 3, X[:, 1] - 3) > 1.2, X[:500].copy()
    typed[7, 0] *= 1000
    model = make_pipeline(step, bk.BoxKernelClassifier())
    clean, found = (
        model.fit(form(rows), y[:500]).score(form(X[500:]), y[500:]) for rows in (X[:500], typed)
    )
    assert_allclose(found, clean, atol=0.02)
    assert_same(model, form(typed[:20]))
