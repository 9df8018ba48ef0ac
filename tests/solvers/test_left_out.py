"""The box machine's closed-form leave-one-out scores, against fits without each row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons

from boxkernel.solvers.least_squares.left_out import left_out_scores


def solved(K, t, w, margin):
    root = np.sqrt(w)
    x = lsq_linear(root[:, None] * K * t, root * t, (0, w / margin), "bvls", tol=1e-14).x
    return t * x, (x > 1e-12) & (x < w / margin - 1e-12)


@pytest.mark.parametrize(("sigma", "margin"), [(0.3, 0.5), (1.0, 1.0), (3.0, 50.0)])
def test_it_is_exact_wherever_no_other_coefficient_changes_its_side(sigma, margin):
    X, y = make_moons(50, noise=0.3, random_state=0)
    K, t = 1 / (1 + cdist(X, X, "sqeuclidean") / sigma**2), 2.0 * y - 1
    w = np.random.default_rng(0).uniform(0.5, 2, 50)
    coef, is_free = solved(K, t, w, margin)
    found, held, refitted = left_out_scores(K, t, w, coef, is_free), [], []
    for i, rest in enumerate(~np.eye(50, dtype=bool)):
        free, b = is_free & rest, np.where(rest & ~is_free, coef, 0.0)
        root = np.sqrt(w * rest)
        b[free] = np.linalg.lstsq(root[:, None] * K[:, free], root * (t - K @ b), rcond=None)[0]
        held.append(K[i] @ b)
        refitted.append(K[i, rest] @ solved(K[rest][:, rest], t[rest], w[rest], margin)[0])
    assert_allclose(found, held, atol=1e-4)
    assert abs(found - refitted).mean() < 0.5 * abs(K @ coef - refitted).mean()
