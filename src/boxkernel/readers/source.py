"""From a path or standard input to bytes and lines: compression, encodings and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import math
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

from charset_normalizer import CharsetMatch, from_bytes

from boxkernel.runtime.limits import MAX_LINE_CHARACTERS
from boxkernel.runtime.messages import Message, Setting
from boxkernel.table.notes import note

HEAD_BYTES = 2**18
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


class _Joined(io.RawIOBase):
    """Blocks of bytes as one stream."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.block, self.blocks = io.BytesIO(), filter(None, blocks)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self.block.readinto(buffer):
            return size
        self.block = io.BytesIO(next(self.blocks, b""))
        return self.block.readinto(buffer)


@dataclass(frozen=True)
class Source:
    """An open file, unpacked: its name in messages, its first bytes, and the bytes after them."""

    name: str
    head: bytes
    rest: IO[bytes]

    def whole(self) -> IO[bytes]:
        return io.BufferedReader(_Joined(self._blocks()), HEAD_BYTES)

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
        text = io.TextIOWrapper(io.BufferedReader(_Joined(self._as_utf8(encoding))), "utf-8-sig")
        while line := text.readline(MAX_LINE_CHARACTERS):
            if len(line) >= MAX_LINE_CHARACTERS - 1:
                raise ValueError(
                    f"{self.name} has a line of over {MAX_LINE_CHARACTERS:,} characters."
                )
            yield line.replace("\0", "")

    def _blocks(self) -> Iterator[bytes]:
        """Blocks that end between characters, so that any of them can show the encoding."""
        block = bytearray(self.head)
        while block:
            while block[-1] > 127 and len(block) < 2 * HEAD_BYTES and (more := self.rest.read(4)):
                block += more
            yield bytes(block)
            block = bytearray(self.rest.read(HEAD_BYTES))

    def _as_utf8(self, encoding: str | None) -> Iterator[bytes]:
        """A stream cannot be rewound, so its encoding is asked of the first block that has one."""
        blocks = self._blocks()
        for block in blocks:
            if encoding or not block.isascii() or b"\0" in block:
                break
            yield block
        else:
            return
        encoding = encoding or self._encoding(block)
        try:
            "".encode(encoding)  # which refuses the codecs that are not for text
            yield from map(str.encode, codecs.iterdecode(chain([block], blocks), encoding))
        except (LookupError, UnicodeError) as error:
            problem = f"{self.name} cannot be read as {encoding} ({error}). Name its encoding with "
            raise ValueError(Message(problem, Setting("encoding"), ".")) from None

    def _encoding(self, block: bytes) -> str:
        found = from_bytes(block, cp_isolation=_ENCODINGS, threshold=math.inf)
        encoding = max(found, key=_suits_a_table).encoding
        if not encoding.startswith("utf"):
            self._refuse_a_mixture(block)
            guess = f"{self.name} is not UTF-8, and was read as {encoding} ("
            note(Message(guess, Setting("encoding"), ")."))
        return encoding

    def _refuse_a_mixture(self, block: bytes) -> None:
        """A few stray bytes in UTF-8 would have every other accent misread, and classes split."""
        sound = block.decode(errors="ignore").encode()
        if len(sound) - len(block.decode("ascii", "ignore")) > len(block) - len(sound):
            before = block.decode(errors="replace").partition("\ufffd")[0]
            problem = f"{self.name} mixes UTF-8 with another encoding, after {before[-30:]!r}. "
            raise ValueError(Message(problem, "Save it in one, or give ", Setting("encoding"), "."))


def _suits_a_table(match: CharsetMatch) -> tuple[bool, ...]:
    """The library ranks by prose. A table has lines, and its accents are not UTF-8 by chance."""
    text = str(match)
    is_utf8 = match.encoding == "utf_8" and not text.isascii()
    return "\n" in text or "\r" in text, is_utf8, match.encoding != "latin_1"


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
