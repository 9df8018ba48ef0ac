"""From a path or standard input to bytes and lines: compression, encodings and line ends."""

import bz2
import codecs
import gzip
import io
import logging
import lzma
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

from boxkernel.runtime.limits import MAX_LINE_CHARACTERS

log = logging.getLogger(__name__)

HEAD_BYTES = 2**18
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# A stream cannot be rewound when its first accent comes late, so each byte falls back alone.
codecs.register_error("boxkernel-windows-1252", _as_windows_1252)


class _Rejoined(io.RawIOBase):
    """A stream with its head, which was read to see what it holds, put back in front."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self.head, self.rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.head.read(len(buffer)) or self.rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@dataclass(frozen=True)
class Source:
    """An open file, unpacked: its name in messages, its first bytes, and the bytes after them."""

    name: str
    head: bytes
    rest: IO[bytes]

    def whole(self) -> IO[bytes]:
        return io.BufferedReader(_Rejoined(self.head, self.rest), HEAD_BYTES)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The whole file for formats that begin at the end; a pipe is copied to disk first."""
        if isinstance(self.rest, io.BufferedReader) and self.rest.seekable():
            self.rest.seek(0)
            yield self.rest
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self.whole(), copy)
            copy.seek(0)
            yield copy

    def lines(self, encoding: str | None) -> Iterator[str]:
        """The lines of a text file, each ending in a line feed whatever it ended in."""
        encoding = encoding or self._encoding()
        errors = "boxkernel-windows-1252" if encoding == "utf-8-sig" else "strict"
        try:
            text = io.TextIOWrapper(self.whole(), encoding, errors)
            line = text.readline(MAX_LINE_CHARACTERS).removeprefix("\ufeff")
            while line:
                if len(line) >= MAX_LINE_CHARACTERS - 1:
                    raise ValueError(
                        f"{self.name} has a line of over {MAX_LINE_CHARACTERS:,} characters."
                    )
                yield line.replace("\0", "")
                line = text.readline(MAX_LINE_CHARACTERS)
        except (LookupError, UnicodeError) as error:
            raise ValueError(
                f"{self.name} cannot be read as {encoding} ({error}). "
                "Name its encoding with --encoding."
            ) from None

    def _encoding(self) -> str:
        for mark, encoding in _MARKS.items():
            if self.head.startswith(mark):
                return encoding
        even, odd = self.head[:4096:2].count(0), self.head[1:4096:2].count(0)
        if max(even, odd) > max(len(self.head[:4096]) / 4, 10 * min(even, odd)):
            return "utf-16-le" if odd > even else "utf-16-be"
        if len(re.findall(rb"[\x01-\x08\x0e-\x19]", self.head)) > len(self.head) / 50:
            raise ValueError(
                f"{self.name} is not text, an xlsx workbook or a Parquet file. Save it as CSV."
            )
        try:
            codecs.getincrementaldecoder("utf-8")().decode(self.head)
        except UnicodeDecodeError:
            log.info(f"{self.name} is not UTF-8, and was read as Windows-1252 (--encoding).")
        return "utf-8-sig"


@contextmanager
def open_source(path: str) -> Iterator[Source]:
    """Open a file, or standard input for "-". Compression is told by content, not by name."""
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        stream = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        source = Source(name, stream.read(HEAD_BYTES), stream)
        unpack = next((f for mark, f in _UNPACKERS.items() if re.match(mark, source.head)), None)
        if unpack is None:
            yield source
            return
        try:
            stream = stack.enter_context(unpack(source.whole()))
            yield Source(name, stream.read(HEAD_BYTES), stream)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"{name} is compressed, and damaged or cut short: {error}.") from None
