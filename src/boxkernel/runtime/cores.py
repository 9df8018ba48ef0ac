"""One pool of threads that owns the cores while a fit or a prediction runs.

BLAS is held to one thread meanwhile and the work is cut into pieces here instead. Elementwise
kernel formulas then run in parallel too, the two BLAS libraries of NumPy and SciPy do not fight,
and results do not depend on the number of cores. The pool is as wide as BLAS was allowed to be,
so `threadpoolctl` and OMP_NUM_THREADS limit it.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from boxkernel.runtime.threads import own_cores

__all__ = ["checkpoint", "in_parallel", "interruptible", "own_cores", "watched"]

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Abandoned(BaseException):
    """Unwinds a thread whose job was interrupted or has failed in another thread."""


_thread = threading.local()
_watchers: ContextVar[tuple[Callable[[], object], ...]] = ContextVar("watchers", default=())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="boxkernel")


def _start_afresh() -> None:
    """A forked child has none of the parent's threads."""
    _pool.cache_clear()
    _thread.abandoned = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def watched(watcher: Callable[[], object]) -> Iterator[None]:
    """Call `watcher` at each checkpoint of the work within, in any thread. It may raise."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


def checkpoint() -> None:
    """A place where long work can be watched, and ends if its job was given up, as on Ctrl-C."""
    abandoned = getattr(_thread, "abandoned", None)
    if abandoned is not None and abandoned.is_set():
        raise _Abandoned
    for watcher in _watchers.get():
        watcher()


def in_parallel(
    function: Callable[[Item], Result], items: Sequence[Item], most_threads: int = sys.maxsize
) -> list[Result]:
    """`[function(item) for item in items]` on all cores. A nested call stays in its thread."""
    wanted = min(len(items), most_threads)
    if wanted > 1 and getattr(_thread, "abandoned", None) is None:
        with own_cores() as width:
            if width > 1:
                return _share_out(function, items, min(width, wanted))
    results = []
    for item in items:
        checkpoint()
        results.append(function(item))
    return results


def interruptible(call: Callable[[], Result]) -> Result:
    """Wait for one long library call in a way that Ctrl-C can end. The call itself runs on."""
    outcome: Future[Result] = Future()

    try:
        threading.Thread(target=_settle, args=(outcome, call), daemon=True).start()
    except RuntimeError:  # the main thread has ended
        return call()
    while not wait([outcome], timeout=0.1).done:
        checkpoint()
    return outcome.result()


def _settle(outcome: Future[Result], call: Callable[[], Result]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)


def _share_out(
    function: Callable[[Item], Result], items: Sequence[Item], width: int
) -> list[Result]:
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))
    abandoned = threading.Event()

    def work() -> None:
        _thread.abandoned = abandoned
        try:
            with own_cores():
                for position in waiting:
                    checkpoint()
                    results[position] = function(items[position])
        except _Abandoned:
            pass
        except BaseException:
            abandoned.set()
            raise
        finally:
            _thread.abandoned = None

    # The caller works too, so it depends neither on a busy pool nor on a closed one.
    helpers: list[Future[None]] = [Future() for _ in range(width - 1)]
    with suppress(RuntimeError):
        for helper in helpers:
            _pool().submit(copy_context().run, _settle, helper, work)
    try:
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        abandoned.set()
    return results
