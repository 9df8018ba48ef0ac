"""The progress display, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from tqdm import tqdm

from boxkernel.runtime.cores import watched

_BEAT = 0.5  # seconds


class _Bar(tqdm):
    # tqdm's own lock is a semaphore, which a worker process that is stopped would leak.
    _lock = threading.RLock()
    monitor_interval = 0


def progress_bar(description: str, total: int | None = None, *, show: bool) -> Any:
    """A tqdm bar that does nothing unless `show` is true. Use it as a context manager."""
    return _Bar(desc=description, total=total, disable=not show, file=sys.stderr, unit=" steps")


@contextmanager
def gap_display(description: str, *, show: bool) -> Iterator[Callable[[float], None] | None]:
    """Yields a function that counts a solver's steps and shows its gap, or None if not `show`.

    One step over a large matrix can take a minute, so the pieces of work within are counted too.
    """
    if not show:
        yield None
        return
    with progress_bar(description, show=True) as bar:
        notes, pieces, due = {}, count(1), time.monotonic() + _BEAT

        def report(gap: float) -> None:
            notes["gap"] = f"gap {gap:.1e}"
            bar.set_postfix_str(", ".join(notes.values()), refresh=False)
            bar.update()

        def beat() -> None:
            nonlocal due
            done = next(pieces)
            if (now := time.monotonic()) > due:
                due, notes["work"] = now + _BEAT, f"{done:,} tiles"
                bar.set_postfix_str(", ".join(notes.values()))

        with watched(beat):
            yield report
