"""Long fits say so, show that they are alive, and end on time. The clock here is a false one."""

import time

import pytest
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from boxkernel import (
    BoxKernelClassifier,
    KernelLassoRegressor,
    RelevanceVectorClassifier,
    SupportVectorClassifier,
    SupportVectorRegressor,
)
from boxkernel.fitting import long_fits
from boxkernel.gram.streamed import StreamedGram
from boxkernel.kernels.tiles import Tiler
from boxkernel.solvers.solution import LONG_PASS
from tests.machines import each_machine, problem
from tests.oracles import blobs, box_certificate, full_coef, kernel_of, signs


@pytest.fixture
def clock(monkeypatch):
    """Time passes only as kernel values are computed: a second for each four million."""
    computed, fill = [], Tiler.fill

    def counted(self, a, b, out):
        computed.append(out.size)
        return fill(self, a, b, out)

    monkeypatch.setattr(Tiler, "fill", counted)
    monkeypatch.setattr(time, "monotonic", lambda: sum(computed) / 4e6)
    return time.monotonic


@each_machine("kernel")
@pytest.mark.filterwarnings("ignore:nu=")
@pytest.mark.slow
def test_a_pass_ends_soon_after_max_time_and_a_sample_stands_in(machine, clock):
    X, y = problem(machine, 12_000, 2, apart=3)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = machine(max_time=0.1).fit(X, y)
    assert clock() < 3  # a pass takes 18 or more
    assert model.gap_[0] > model.tol
    if machine not in (SupportVectorClassifier, SupportVectorRegressor):  # which begin with no pass
        assert model.score(X[:500], y[:500]) > (0.6 if is_classifier(model) else 0.25)


def test_the_huber_loss_ends_on_time_too(clock):
    X, y = problem(KernelLassoRegressor, 12_000)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        KernelLassoRegressor(loss="huber", max_time=0.1).fit(X, y)
    assert clock() < 3


def test_the_gap_after_a_pass_that_was_cut_short_still_bounds_the_error(clock, monkeypatch):
    monkeypatch.setattr(StreamedGram, "for_reuse", lambda gram: gram)
    X, y = blobs(LONG_PASS + 500)
    best = BoxKernelClassifier().fit(X, y)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        short = BoxKernelClassifier(max_time=clock() / 2).fit(X, y)
    K, t = kernel_of(best, X, X), signs(best, y)[0]
    least, found = (box_certificate(K, t, full_coef(m, len(y))[0], 0.5)[0] for m in (best, short))
    assert 0 < (found - least) / found <= short.gap_[0]


def test_the_progress_display_moves_within_a_pass(clock, capsys):
    X, y = blobs(12_000)
    with pytest.warns(ConvergenceWarning):
        BoxKernelClassifier(max_time=2, verbose=1, memory_limit="200MB").fit(X, y)
    lines = [line for line in capsys.readouterr().err.split("\r") if " 0 steps" in line]
    assert len({line.rpartition(",")[2] for line in lines if "tiles" in line}) > 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("machine", [BoxKernelClassifier, RelevanceVectorClassifier])
def test_a_long_fit_begins_with_a_note_of_its_cost_and_of_rank(machine, clock, caplog, monkeypatch):
    X, y = blobs(20_000)
    for seconds, notes in [(1e-4, 0), (0.5, 1)]:
        monkeypatch.setattr(long_fits.timeit, "repeat", lambda *_, s=seconds, **__: [s])
        machine(max_time=0.01).fit(X, y)
        assert len(caplog.records) == notes
    assert "20,000 rows may take" in caplog.text
    assert ("50 min" if machine is BoxKernelClassifier else "2 h") in caplog.text
    assert "rank=500" in caplog.text
