"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block has ended without an error."""
    target = Path(os.path.realpath(path))
    # The name is made here, since on Windows `tempfile` retries for ever in a protected folder.
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device has no content to protect, and must not be renamed over.
            with open(path, "wb") as stream:
                yield stream
            return
        with open(draft, "xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
