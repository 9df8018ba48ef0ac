"""Warnings: given at the caller's own line, or sent to a handler in place of the screen."""

import inspect
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

Handler = Callable[[Warning], None]


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """As `warnings.warn`, from the first frame outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("boxkernel."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class _Switchboard:
    """`warnings.catch_warnings` is not safe in threads, so all threads share one use of it."""

    def __init__(self) -> None:
        self.lock, self.stack = threading.Lock(), ExitStack()
        #: The handlers in force, oldest first, each with its thread or None for any thread.
        self.lines: list[tuple[int | None, Handler]] = []

    def connect(self, line: tuple[int | None, Handler]) -> None:
        with self.lock:
            if not self.lines:
                self.stack.enter_context(warnings.catch_warnings(action="always"))
                self.show, warnings.showwarning = warnings.showwarning, self.receive
            self.lines.append(line)

    def disconnect(self, line: tuple[int | None, Handler]) -> None:
        with self.lock:
            self.lines = [other for other in self.lines if other is not line]
            if not self.lines:
                self.stack.close()

    def receive(self, message: Any, *details: Any, **more: Any) -> None:
        for thread, handler in reversed(self.lines):
            if thread in (None, threading.get_ident()):
                return handler(message)
        return self.show(message, *details, **more)


_switchboard = _Switchboard()


@contextmanager
def redirected(handler: Handler, *, all_threads: bool = False) -> Iterator[None]:
    """Send every warning of this thread, or of all, to `handler`. The innermost handler wins."""
    line = None if all_threads else threading.get_ident(), handler
    _switchboard.connect(line)
    try:
        yield
    finally:
        _switchboard.disconnect(line)
