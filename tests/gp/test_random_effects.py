"""The sparse ridge, against a dense solve and the variances that made its data."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from boxkernel.gp.random_effects import SparseRidge


def crossed(rows=3000, levels=(200, 100, 150), spreads=(1.0, 0.3, 0.0)):
    random = np.random.default_rng(0)
    parts = [sparse.eye(n, format="csr")[random.integers(n, size=rows)] for n in levels]
    X, Z = sparse.hstack(parts, "csr", np.float32), np.c_[random.normal(size=rows), np.ones(rows)]
    y = X @ (np.repeat(spreads, levels) * random.normal(size=sum(levels))) + Z @ [2, 5]
    ends = np.cumsum([0, *levels])
    blocks = list(map(slice, ends, ends[1:]))
    ridge = SparseRidge(Z.astype(np.float32), X, blocks, lambda: True)
    return ridge, (y + random.normal(size=rows))[:, None], random


def test_the_fit_is_that_of_the_normal_equations():
    ridge, y, random = crossed()
    weights, penalties = random.uniform(0, 2, len(y)), np.array([1.0, 5.0, 50.0])
    A = np.c_[ridge.X.toarray(), ridge.Z].astype(float)
    prior = np.diag(np.r_[penalties.repeat([200, 100, 150]), 3, 3])
    expected = np.linalg.solve(A.T @ (weights[:, None] * A) + prior, A.T @ (weights[:, None] * y))
    assert_allclose(A @ np.vstack(ridge.fit(y, weights, penalties)), A @ expected, atol=0.05)


def test_each_block_gets_its_own_variance():
    ridge, y, random = crossed()
    strong, weak, idle = ridge.penalties(y, np.ones(len(y)), random)
    assert_allclose([strong, weak], [1, 1 / 0.3**2], rtol=0.4)
    assert idle > 4 * weak


def test_a_row_of_no_weight_has_no_influence():
    ridge, y, _ = crossed()
    weights = 1.0 * (np.arange(len(y)) % 10 > 0)
    other = np.where(weights[:, None] > 0, y, 1e6)
    assert_array_equal(*(np.vstack(ridge.fit(t, weights, np.ones(3))) for t in (y, other)))
