"""Cutting an embedding to its principal components."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from boxkernel.ensemble.components import condensed
from boxkernel.gp.covariance import Covariance, Term


@pytest.mark.parametrize("leading", [1.0, 30.0, 150.0])
def test_idle_dimensions_go_and_neighbours_stay_as_far_apart(leading):
    """Even if one direction has over 99.9% of the variance, the next few still part neighbours."""
    sample = np.random.default_rng(0).normal(size=(2000, 60)).astype(np.float32)
    term = Term("cauchy", 1.0, np.arange(60), np.r_[leading, [1.0] * 5, [0.01] * 54])
    (small,) = condensed(Covariance((term,), np.arange(0), np.empty(0), 0.1, 0.0), sample).terms
    assert small.embed(sample).shape[1] == 6
    before, after = (
        np.sort(cdist(t.embed(sample[:50]), t.embed(sample)))[:, 1:6] for t in (term, small)
    )
    assert abs(after / before - 1).max() < 0.05
