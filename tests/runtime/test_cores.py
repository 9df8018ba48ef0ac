import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from boxkernel import BoxKernelClassifier, KernelRidgeClassifier, SupportVectorClassifier
from boxkernel.runtime import threads
from boxkernel.runtime.cores import in_parallel, own_cores
from tests.oracles import blobs


@pytest.fixture(autouse=True)
def no_other_owner(monkeypatch):
    """BLAS gets its threads back from the last owner, so an earlier test's must not count."""
    monkeypatch.setattr(threads, "_hold", threads._Hold())


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_results_come_in_order_and_calls_may_nest():
    def row(i):
        return in_parallel(lambda j: i * j, range(4))

    assert in_parallel(row, range(9)) == [[i * j for j in range(4)] for i in range(9)]


def test_an_error_in_any_piece_reaches_the_caller_and_blas_gets_its_threads_back():
    before = blas_threads()
    with pytest.raises(ZeroDivisionError), own_cores():
        assert set(blas_threads()) == {1}
        in_parallel(lambda i: 1 / (i - 7), range(20))
    assert blas_threads() == before


def test_any_thread_may_take_the_cores_and_another_give_them_back():
    before, turn = blas_threads(), own_cores()
    with own_cores():
        pass
    with ThreadPoolExecutor(1) as other:
        other.submit(turn.__enter__).result()
        assert set(other.submit(blas_threads).result()) == {1}
        turn.__exit__(None, None, None)
        assert blas_threads() == before


def test_a_limit_of_one_thread_is_respected():
    with threadpool_limits(1):
        assert set(in_parallel(lambda _: threading.get_ident(), range(200))) == {
            threading.get_ident()
        }


@pytest.mark.parametrize(
    "machine", [BoxKernelClassifier, SupportVectorClassifier, KernelRidgeClassifier]
)
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.slow
def test_the_model_does_not_depend_on_the_number_of_threads(machine, classes):
    X, y = blobs(1300, classes)
    with threadpool_limits(1):
        alone = machine().fit(X, y)
    assert_array_equal(machine().fit(X, y).dual_coef_, alone.dual_coef_)


@pytest.mark.slow
def test_code_compiles_where_no_cache_can_be_written(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from numba.core import caching\n"
        "def refuse(self): raise PermissionError\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
        "from boxkernel.runtime.compiler import compiled\n"
        "@compiled\n"
        "def double(x): return 2 * x\n"
        "print(double(21))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout == "42\n", done.stderr
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.slow
def test_a_fit_may_outlive_the_main_thread():
    script = (
        "import threading, numpy as np\n"
        "from boxkernel import BoxKernelClassifier\n"
        "from boxkernel.runtime.cores import interruptible\n"
        "X = np.random.default_rng(0).normal(size=(1500, 3))\n"
        "def late():\n"
        "    threading.main_thread().join()\n"
        "    gap = BoxKernelClassifier().fit(X, X[:, 0] > 0).gap_[0]\n"
        "    print(interruptible(lambda: gap <= 1e-6))\n"
        "threading.Thread(target=late).start()\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr


class LimitForEachThread(threading.local):
    """As a BLAS on OpenMP."""

    num_threads = 4

    def set_num_threads(self, limit):
        self.num_threads = limit


def test_overlapping_fits_each_restore_a_limit_that_belongs_to_their_thread(monkeypatch):
    library, second = LimitForEachThread(), own_cores()
    monkeypatch.setattr(threads, "_libraries", lambda: [library])
    with ThreadPoolExecutor(1) as other:

        def limits():
            return library.num_threads, other.submit(lambda: library.num_threads).result()

        with own_cores():
            other.submit(second.__enter__).result()
            assert limits() == (1, 1)
        assert limits() == (4, 1)
        other.submit(second.__exit__, None, None, None).result()
        assert limits() == (4, 4)


@pytest.mark.parametrize(("value", "width"), [("1", 1), ("3,2", 3), ("", 8), ("many", 8)])
def test_the_environment_is_obeyed_where_no_blas_is_seen(value, width, monkeypatch):
    nothing = ThreadpoolController().select(user_api="none")
    monkeypatch.setattr(threads, "_controller", lambda: nothing)
    monkeypatch.setattr(threads, "_libraries", list)
    monkeypatch.setattr(threads, "_cpu_count", lambda: 8)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    with own_cores() as found:
        assert found == width
