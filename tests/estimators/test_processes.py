"""Ctrl-C, threads and fork, for every estimator."""

import _thread
import itertools
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal

from boxkernel.kernels import Kernel
from tests.machines import each_machine, problem, scores


def fitted_scores(machine, seed):
    X, y = problem(machine, 520, seed=seed)
    return scores(machine().fit(X, y), X)


@each_machine()
@pytest.mark.slow
def test_fits_in_several_threads_equal_those_in_turn(machine):
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(fitted_scores, [machine] * 3, range(3)))
    assert_array_equal(together, [fitted_scores(machine, seed) for seed in range(3)])


@each_machine()
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.slow
def test_a_fit_after_fork_equals_the_parents(machine):
    expected = fitted_scores(machine, 0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fitted_scores, (machine, 0)).get(120), expected)


@each_machine("kernel")
@pytest.mark.slow
def test_ctrl_c_ends_a_fit_and_the_estimator_fits_again(machine, monkeypatch):
    """The signal comes from within a tile, on whichever thread. benchmarks/ times the delay."""
    X, y = problem(machine, 3000, apart=0.3)
    tiles, finish = itertools.count(1), Kernel.finish

    def interrupting(self, block):
        if next(tiles) == 5:
            _thread.interrupt_main()
        return finish(self, block)

    model = machine(sigma=0.3)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Kernel, "finish", interrupting)
        model.fit(X, y)
    assert not hasattr(model, "dual_coef_")
    assert_array_equal(
        scores(model.fit(X[:60], y[:60]), X), scores(machine(sigma=0.3).fit(X[:60], y[:60]), X)
    )
