"""Compiled code: its cache only ever saves time, and Ctrl-C passes through it."""

import importlib
import inspect
import signal
import sys
import threading

import numpy as np
import pytest
from numba.core import caching
from numba.extending import intrinsic

from boxkernel.gp import serving
from boxkernel.kernels import formulas
from boxkernel.runtime import compiler
from boxkernel.runtime.arrays import Floats

HELPER = "from boxkernel.runtime.compiler import inlined\n@inlined\ndef step(x): return x + {}\n"
MAIN = """from boxkernel.runtime.compiler import compiled
from cached_helper import step
@compiled
def twice(x): return step(step(x))
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports a compiled function and its helper as a new process would."""
    (tmp_path / "cached_main.py").write_text(MAIN)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(caching.config, "CACHE_DIR", str(tmp_path / "cache"))

    def forget():
        compiler._fingerprint.cache_clear()
        for name in ("cached_main", "cached_helper"):
            sys.modules.pop(name, None)

    def load(step=1):
        (tmp_path / "cached_helper.py").write_text(HELPER.format(step))
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("cached_main").twice

    yield load
    forget()


def comes_from_disk(function):
    return function(0) == 2 and bool(function.stats.cache_hits)


def test_a_change_in_a_helper_alone_gives_the_new_code(load):
    assert not comes_from_disk(load())
    assert comes_from_disk(load())
    assert load(step=10)(0) == 20


def test_the_stamp_covers_code_that_is_called_through_its_module(monkeypatch):
    def stamp():
        compiler._fingerprint.cache_clear()
        return compiler._fingerprint(serving.__name__)

    before, source = stamp(), inspect.getsource
    with monkeypatch.context() as patch:
        patch.setattr(inspect, "getsource", lambda m: source(m) + "# new" * (m is formulas))
        assert stamp() != before
    assert stamp() == before


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("content", [b"", b"garbage"])
def test_a_damaged_cache_is_replaced(load, tmp_path, pattern, content):
    load()(0)
    (damaged,) = tmp_path.rglob(pattern)
    damaged.write_bytes(content)
    assert load()(0) == 2
    assert comes_from_disk(load())


def test_with_the_compiler_off_there_is_a_result_or_one_clear_message(monkeypatch):
    monkeypatch.setattr(caching.config, "DISABLE_JIT", True)
    machine_code = intrinsic(lambda context: None)
    assert compiler.compiled(lambda x: x / 0)(np.float64(1)) == np.inf
    with pytest.raises(RuntimeError, match="NUMBA_DISABLE_JIT"):
        compiler.compiled(lambda: machine_code())()


def test_a_full_disk_does_no_harm(load, monkeypatch):
    def no_room(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", no_room)
    assert load()(0) == 2


def test_ctrl_c_in_a_call_that_returns_arrays_in_a_tuple_stays_ctrl_c():
    @compiler.compiled
    def sines(count: int) -> tuple[Floats, Floats, float]:
        total = 0.0
        for k in range(count):
            total += np.sin(k)
        return np.ones(2), np.ones(3), total

    assert sines(2)[2] == pytest.approx(np.sin(1))
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        while True:
            sines(10**6)
