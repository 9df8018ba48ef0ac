import numpy as np
import pytest
from numpy.testing import assert_allclose

from boxkernel.solvers.pivoting.tableau import Tableau
from boxkernel.solvers.pivoting.triangle import in_place

FREE, SIZE = 300, 400


def assert_swept(tableau, H, gradient):
    F, N = np.flatnonzero(tableau.swept), np.flatnonzero(~tableau.swept)
    assert (len(F), len(N)) == (FREE, len(H) - FREE)
    inverse = np.linalg.inv(H[np.ix_(F, F)])
    columns = np.c_[H[np.ix_(F, N)], gradient[F]]
    rest = np.pad(H[np.ix_(N, N)], (0, 1)) - columns.T @ inverse @ columns
    expected = np.block([[-inverse, inverse @ columns], [columns.T @ inverse, rest]])
    back = np.argsort(np.r_[F, N, len(H)])
    expected = expected[np.ix_(back, back)]
    assert_allclose(np.tril(tableau.matrix)[:, :-1], np.tril(expected)[:, :-1], atol=1e-8)


@pytest.mark.parametrize(("wear", "sweeps"), [(0.0, 0), (0.1, 1)])
def test_new_variables_join_a_sound_tableau_and_a_worn_one_is_rebuilt(wear, sweeps, monkeypatch):
    random = np.random.default_rng(0)
    A = random.normal(size=(600, SIZE + 40))
    H, gradient = A.T @ A, random.normal(size=SIZE + 40)
    inside = np.r_[random.permutation(SIZE) < FREE, [False] * 40]
    tableau = Tableau()
    assert tableau.prepare(H[:SIZE, :SIZE].copy(), gradient[:SIZE], inside[:SIZE], 0.0)
    assert_swept(tableau, H[:SIZE, :SIZE], gradient)

    kept = in_place(np.delete(np.arange(SIZE), np.flatnonzero(~inside)[:30]))
    index, calls, sweep = np.r_[kept, SIZE : SIZE + 40], [], Tableau._sweep
    monkeypatch.setattr(Tableau, "_sweep", lambda self: calls.append(1) or sweep(self))
    tableau.store *= 1 + wear
    tableau.keep(kept)
    assert tableau.prepare(np.tril(H[np.ix_(index, index)]), gradient[index], inside[index], 0.0)
    assert_swept(tableau, H[np.ix_(index, index)], gradient[index])
    assert len(calls) == sweeps
