"""The compiled choice of an SMO working set, against plain formulas and sorting."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from boxkernel.solvers.margin.pair_choice import choose, violations

LOWER, UPPER, EDGES = np.zeros(90), np.ones(90), np.array([0, 30, 90])


def state(seed):
    random = np.random.default_rng(seed)
    return random.choice([0, 0.5, 1], 90), random.normal(size=90)


@pytest.mark.parametrize("seed", range(5))
def test_the_violation_is_that_of_the_worst_pair_in_any_group(seed):
    b, g = state(seed)
    rise, fall, violation = violations(b, g, LOWER, UPPER, EDGES)
    group = np.arange(90) >= 30
    allowed = (b < 1)[:, None] & (b > 0) & (group[:, None] == group)
    assert violation == (g[:, None] - g)[allowed].max()
    assert rise.max() == pytest.approx(violation / 2) == fall.max()
    assert_array_equal(np.isfinite([rise, fall]), [b < 1, b > 0])


def test_a_group_that_cannot_move_has_no_violations():
    b, g = state(0)
    b[:30] = 0
    rise, fall, _ = violations(b, g, LOWER, UPPER, EDGES)
    assert np.isneginf([rise[:30], fall[:30]]).all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_overflow_is_never_taken_for_an_optimum(value):
    b, g = state(0)
    g[40] = value
    assert np.isnan(violations(b, g, LOWER, UPPER, EDGES)[2])


@pytest.mark.parametrize("size", [1, 16, 41, 400])
@pytest.mark.parametrize("step", [1, 3, 100])
def test_the_keenest_variables_are_chosen(size, step):
    rise, fall, _ = violations(*state(size), LOWER, UPPER, EDGES)
    last = np.arange(1, 90, step)

    def keenest(urge, among, count):
        return set(sorted((k for k in among if urge[k] > -np.inf), key=lambda k: -urge[k])[:count])

    expected = keenest(np.maximum(rise, fall), last, size // 2)
    each = (size - len(expected)) // 4
    for start, end in pairwise(EDGES):
        for urge in (rise, fall):
            expected |= keenest(urge, set(range(start, end)) - expected, each)
    assert set(np.flatnonzero(choose(rise, fall, EDGES, last, size))) == expected
