import numpy as np
import pytest
from numpy.testing import assert_allclose

from boxkernel import BoxKernelClassifier
from boxkernel.kernels import Kernel
from boxkernel.model.expansion import Expansion
from tests.oracles import blobs, peak_of, plain_kernel


@pytest.mark.parametrize(("machines", "density"), [(1, 1.0), (4, 1.0), (30, 0.05)])
@pytest.mark.parametrize("queries", [1, 5, 20, 900])
@pytest.mark.parametrize("centres", [0, 3, 1000])
@pytest.mark.parametrize("kernel", ["cauchy", "gaussian"])
def test_scores_are_the_plain_sum(kernel, machines, density, queries, centres):
    random = np.random.default_rng(0)
    Z, X = random.normal(size=(centres, 4)), random.normal(size=(queries, 4))
    Z[-1:] = Z[:1]  # equal centres are merged
    coef = random.normal(size=(machines, centres)) * (random.random((machines, centres)) < density)
    intercept = random.normal(size=machines)
    expansion = Expansion(Kernel(kernel, 1.5), Z, np.arange(centres), coef, intercept)
    expected = plain_kernel(kernel, X, Z, 1.5) @ coef.T + intercept
    assert_allclose(expansion.apply(X, lambda scores: scores), expected, atol=1e-11)


@pytest.mark.slow
def test_prediction_takes_no_memory_for_each_row_beyond_the_output():
    model = BoxKernelClassifier().fit(*blobs(400, classes=4))

    def peak(rows):
        X = np.ones((rows, 3))
        return peak_of(lambda: model.predict(X)) - 8 * rows

    assert peak(400_000) < peak(20_000) + 2 * 2**20
