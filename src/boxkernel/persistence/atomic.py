"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_OPEN_FILES = "/proc/self/fd"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block has ended without an error."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device has no content to protect, and must not be renamed over.
            with open(path, "wb") as stream:
                yield stream
        else:
            yield from _drafting(target, draft)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


def _drafting(target: Path, draft: Path) -> Iterator[BinaryIO]:
    """The draft gets its name only when it is complete, so a process that is killed leaves none."""
    try:
        with _unnamed(draft) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            _name(stream, draft, target)
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _unnamed(draft: Path) -> BinaryIO:
    """A file beside `draft` that vanishes with the process. Only Linux can name it later."""
    with suppress(AttributeError, OSError):
        return open(os.open(draft.parent, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    try:
        return tempfile.TemporaryFile(dir=draft.parent)
    except OSError as error:
        error.filename = None  # a random name, which would tell the user nothing
        raise


def _name(stream: BinaryIO, draft: Path, target: Path) -> None:
    """Link the file as `draft`, or else copy it there, with the mode of the file it replaces."""
    number = stream.fileno()
    with suppress(OSError, NotImplementedError, AttributeError):
        if target.exists():
            os.fchmod(number, stat.S_IMODE(target.stat().st_mode))
        # With a folder's descriptor, which the full path overrides, the link is followed.
        return os.link(f"{_OPEN_FILES}/{number}", draft, src_dir_fd=number)
    stream.seek(0)
    with open(draft, "xb") as copy:
        if target.exists():
            shutil.copymode(target, draft)
        shutil.copyfileobj(stream, copy)
        copy.flush()
        os.fsync(copy.fileno())
