"""Notes on how a table was understood: logged for a file, and warnings for a Python caller."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from boxkernel.runtime.warning import warn

log = logging.getLogger(__name__)
_as_warnings = ContextVar("as_warnings", default=False)


class TableWarning(UserWarning):
    """A column was left out, or some cells had to be guessed at."""


class CodedTargetWarning(TableWarning):
    """A target holds a number that may stand for a missing value."""


def note(message: str) -> None:
    if _as_warnings.get():
        warn(message, TableWarning)
    else:
        log.info(message)


@contextmanager
def notes_as_warnings() -> Iterator[None]:
    """Within this block, and in this thread only, each note is a `TableWarning`."""
    token = _as_warnings.set(True)
    try:
        yield
    finally:
        _as_warnings.reset(token)
