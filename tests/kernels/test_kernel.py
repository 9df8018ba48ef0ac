import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from boxkernel.kernels import RADIAL, Kernel, formulas
from boxkernel.kernels.duplicates import distinct_rows
from tests.oracles import KERNELS, plain_kernel


def rows(count, features, density, seed):
    random = np.random.default_rng(seed)
    return random.normal(size=(count, features)) * (random.random((count, features)) < density)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("features", "density"), [(4, 1.0), (60, 0.08), (5000, 0.001)])
@pytest.mark.slow
def test_every_route_gives_the_plain_formula(name, container, features, density):
    A, B = rows(17, features, density, 0), rows(300, features, density, 1)
    block = Kernel(name, 1.7, 3, 0.4)(container(A), container(B))
    assert_allclose(block, plain_kernel(name, A, B, 1.7, 3, 0.4), rtol=1e-10, atol=1e-12)


def test_the_vectorised_exponential_is_exact_to_rounding():
    u = np.concatenate([np.linspace(0, 299, 100_001), np.geomspace(1e-300, 1, 1000)])
    values = u.copy()
    formulas.gaussian(values, 1.0)
    assert np.all(np.abs(values / np.exp(-u) - 1) < 4e-16 * (4 + u))
    far = np.array([301.0, 1e300, np.inf])
    formulas.gaussian(far, 1.0)
    assert_array_equal(far, 0)


def test_the_sigmoid_keeps_its_digits_near_zero():
    x = np.geomspace(1e-200, 50, 5000) * np.resize([1, -1], 5000)
    values = x.copy()
    formulas.sigmoid(values, 1.0, 0.0)
    assert_allclose(values, np.tanh(x), rtol=1e-12)


@pytest.mark.parametrize("name", RADIAL)
def test_near_rows_in_clusters_far_apart_keep_their_distance(name):
    X = rows(40, 3, 1.0, 0)
    X[::2] += 1e7
    assert_allclose(Kernel(name, 1.0)(X, X), plain_kernel(name, X, X), atol=1e-9)


@pytest.mark.parametrize("name", RADIAL)
def test_a_row_is_exactly_as_similar_to_itself_as_can_be(name):
    X = 3 + rows(50, 7, 1.0, 0)
    assert_array_equal(Kernel(name, 0.5)(X, X).diagonal(), 1)


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(arrays(float, (12, 3), elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 1e-300])), st.data())
def test_equal_rows_are_grouped_in_an_order_of_their_own(X, data):
    index = np.arange(len(X))
    first, groups = distinct_rows(X, index)
    assert_array_equal(X[first][groups], X)
    assert len(first) == len(np.unique(X + 0.0, axis=0))
    shuffled = X[data.draw(st.permutations(index))]
    again, _ = distinct_rows(sparse.csr_array(shuffled), index)
    assert_array_equal(shuffled[again], X[first])
