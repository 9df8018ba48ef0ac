"""Work that goes through joblib: the user's own functions hold the GIL, so they need processes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import (
    LokyBackend,
    MultiprocessingBackend,
    SequentialBackend,
    ThreadingBackend,
    get_active_backend,
)


def hand_out(
    function: Callable[..., Any],
    calls: Iterable[tuple[Any, ...]],
    n_jobs: int | None,
    prefer: str | None = None,
) -> Iterator[Any]:
    """function(*arguments) for each call, in order: one by one where the back end can."""
    streams = getattr(get_active_backend(prefer=prefer)[0], "supports_return_generator", False)
    parallel = Parallel(n_jobs, prefer=prefer, return_as="generator" if streams else "list")
    return iter(parallel(delayed(function)(*arguments) for arguments in calls))


def is_local(backend: object) -> bool:
    """Whether a back end's workers share this computer's memory."""
    local = (LokyBackend, MultiprocessingBackend, SequentialBackend, ThreadingBackend)
    return isinstance(backend, local)
