"""How many threads a fit may use, and the hold on BLAS while it uses them.

A library's limit holds either for the whole process, and is then restored by the last call to end,
or for each thread, as under OpenMP, and is then restored by the call that set it.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

#: Libraries, each with its limit.
_Limits = list[tuple[Any, int]]
_controller = cache(ThreadpoolController)
_cpu_count = cache(joblib.cpu_count)


@cache
def _libraries() -> list[Any]:
    """Every BLAS, and OpenMP if one of them takes its limit from there."""
    blas = _controller().select(user_api="blas").lib_controllers
    on_openmp = any(getattr(library, "threading_layer", None) == "openmp" for library in blas)
    return blas + (_controller().select(user_api="openmp").lib_controllers if on_openmp else [])


def _limits_beside_blas() -> list[int]:
    """What the user has asked for, where no BLAS can be seen, as with Apple's Accelerate."""
    names = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    stated = (re.match(r"\s*[1-9]\d*", os.environ.get(name, "")) for name in names)
    openmp = _controller().select(user_api="openmp").lib_controllers
    return [int(match[0]) for match in stated if match] + [each.num_threads for each in openmp]


def _set_limit(library: Any, limit: int) -> None:
    """Set a library's limit from any thread.

    A newer threadpoolctl obeys only the first thread that set a limit, until that lets go.
    """
    if library.num_threads != limit:
        let_go = getattr(library, "clear_controlling_thread", lambda force: None)
        let_go(force=True)
        library.set_num_threads(limit)
        let_go(force=True)


def _restore(limits: _Limits) -> None:
    for library, limit in limits:
        _set_limit(library, limit)


@cache
def _is_shared(library: Any) -> bool:
    """Whether a limit of 1 from another thread holds here too. It varies with build and version."""
    other = threading.Thread(target=_set_limit, args=(library, 1))
    with suppress(RuntimeError):  # no thread can start
        other.start()
        other.join()
        return bool(library.num_threads == 1)
    return True


class _Hold:
    """Counts the calls in progress."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.owners = 0
        self.width = 1
        self.shared: dict[Any, int] = {}

    def take(self) -> _Limits:
        """Returns the limits that belong to this thread."""
        with self.lock:
            limits = [(library, library.num_threads) for library in _libraries()]
            if self.owners == 0:
                asked = [limit for _, limit in limits] or _limits_beside_blas()
                self.width = min([_cpu_count(), *asked])
            self.owners += 1
            per_thread = []
            for library, limit in limits:
                if limit > 1 and _is_shared(library):
                    self.shared.setdefault(library, limit)
                elif limit > 1:
                    per_thread.append((library, limit))
                _set_limit(library, 1)
            return per_thread

    def give_back(self, per_thread: _Limits) -> None:
        with self.lock:
            self.owners -= 1
            if self.owners == 0:
                _restore(list(self.shared.items()))
                self.shared.clear()
            _restore(per_thread)


_hold = _Hold()


def _start_afresh() -> None:
    """A forked child inherits the parent's counters and locks, but none of its threads."""
    global _hold
    _restore(list(_hold.shared.items()))
    _hold = _Hold()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def own_cores() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads that may be used instead."""
    hold = _hold
    per_thread = hold.take()
    try:
        yield hold.width
    finally:
        hold.give_back(per_thread)
