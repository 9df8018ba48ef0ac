"""The command line: parse, call, print.

Each command is a module with a function `run(args, console)`, imported once it is chosen, so that
`--help` loads nothing but the standard library.
"""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from boxkernel.cli.console import Console, paragraph
from boxkernel.cli.options import in_option_words
from boxkernel.cli.parser import parse
from boxkernel.runtime.messages import text_of

BAD_INPUT = 2
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143  # as shells report their signals


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds as Ctrl-C does: threads stop, and no draft file is left."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    try:
        with _unwinding_on_sigterm():
            _run(sys.argv[1:] if argv is None else argv, owns_process=argv is None)
    except KeyboardInterrupt as stop:
        return TERMINATED if isinstance(stop, _Terminated) else INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ValueError, OSError, MemoryError) as error:
        print(paragraph(f"boxkernel: error: {_message(error)}", sys.stderr), file=sys.stderr)
        return BAD_INPUT
    return 0


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Make SIGTERM unwind the command, as Ctrl-C does.

    Nothing changes if the caller has a handler already, or if this is not the main thread.
    """

    def unwind(*_: object) -> None:
        raise _Terminated

    is_main = threading.current_thread() is threading.main_thread()
    if is_ours := is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _imported(name: str) -> ModuleType:
    """What imports make stays to the end, and searching it for garbage takes as long again."""
    gc.disable()
    module = import_module(name)
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    return module


def _run(argv: Sequence[str], *, owns_process: bool) -> None:
    try:
        args = parse(argv)
        command = (_imported if owns_process else import_module)(f"boxkernel.cli.{args.command}")
        with Console(quiet=args.quiet, verbose=args.verbose) as console:
            command.run(args, console)
    finally:
        sys.stdout.flush()  # so that a closed pipe shows here, after --help too


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError) and not isinstance(error, ValueError):
        return f"Out of memory. Use fewer rows, --memory-limit or --rank. {error}"
    return " ".join(in_option_words(text_of(error)).splitlines())
