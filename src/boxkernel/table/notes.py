"""Notes on how a table was understood: logged for a file, and warnings for a Python caller."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from boxkernel.runtime.warning import warn

log = logging.getLogger(__name__)
_as_warnings, _withheld = (ContextVar(name, default=False) for name in ("as_warnings", "withheld"))


class TableWarning(UserWarning):
    """A column was left out, or some cells had to be guessed at."""


def note(message: str) -> None:
    if _withheld.get():
        return
    if _as_warnings.get():
        warn(message, TableWarning)
    else:
        log.info(message)


def notes_as_warnings() -> AbstractContextManager[None]:
    """Within this block, and in this thread only, each note is a `TableWarning`."""
    return _switched_on(_as_warnings)


def notes_withheld() -> AbstractContextManager[None]:
    """For an estimator that reads a table again, and would repeat what has been said of it."""
    return _switched_on(_withheld)


@contextmanager
def _switched_on(switch: ContextVar[bool]) -> Iterator[None]:
    token = switch.set(True)
    try:
        yield
    finally:
        switch.reset(token)
