"""The features' formula, against NumPy's."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from boxkernel.gp.features import squashed


def test_a_number_is_squashed_by_asinh_at_any_size():
    sizes = np.geomspace(1e-200, 1e29, 5000)
    values = np.c_[sizes, -sizes]
    assert_allclose(squashed(values, np.zeros(2), np.ones(2)), np.arcsinh(values), rtol=1e-12)


def test_a_missing_number_is_typical_and_a_huge_one_stays_finite():
    values = np.array([[np.nan], [3.0], [1e308], [-1e308]])
    found = squashed(values, np.array([3.0]), np.array([1e-9]))[:, 0]
    assert_array_equal(found[:2], 0)
    assert_allclose(found[2:], np.arcsinh([1e30, -1e30]))
