"""One side of a comparison, in a process of its own that may be stopped or may crash."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.harness import timed, with_peak_memory

#: "fit" in seconds, and "peak" in MB. A side that did not end has "ended", which says why.
Figures = dict[str, Any]


def timed_fit(fit: Callable[[], Any], runs: int, patience: float) -> Figures:
    """The least time of that many runs. The process is stopped if one takes over `patience`."""

    def watched() -> None:
        signal.setitimer(signal.ITIMER_REAL, patience)
        fit()
        signal.setitimer(signal.ITIMER_REAL, 0)

    peak, (seconds, _) = with_peak_memory(lambda: timed(watched, runs, patience=float("inf")))
    return {"fit": seconds, "peak": peak}


def _send(pipe: Connection, function: Callable[..., Figures], *arguments: Any) -> None:
    pipe.send(function(*arguments))


def apart(function: Callable[..., Figures], *arguments: Any, patience: float) -> Figures:
    """function(*arguments, patience). A side that is stopped counts as if it had ended then."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_send, args=(theirs, function, *arguments, patience))
    process.start()
    process.join()
    if ours.poll():
        return ours.recv()
    if process.exitcode == -signal.SIGALRM:
        return {"fit": patience, "ended": f"over {patience:.3g}"}
    return {"fit": float("inf"), "ended": f"crashed ({process.exitcode})"}


def seconds(side: Figures) -> float | str:
    """A side's time, for a table."""
    return side.get("ended", side["fit"])
