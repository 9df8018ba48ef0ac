"""From a path or standard input to bytes and lines: compression, encodings and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

from boxkernel.readers.notes import note
from boxkernel.runtime.limits import MAX_LINE_CHARACTERS
from boxkernel.runtime.messages import Message, Setting

HEAD_BYTES = 2**18
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
# Unicode, and the code pages in which Windows saves text.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp874", "cp932"]
_ENCODINGS += ["cp949", "gb18030", "big5", *(f"cp{page}" for page in range(1250, 1258))]
#: Below this confidence chardet has no opinion, as on a few Western words.
_NO_OPINION = 0.03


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
        stream = self.rest
        # On Windows a pipe claims to be seekable, so the type of file decides.
        if isinstance(stream, io.BufferedReader) and _is_regular_file(stream):
            stream.seek(0)
            yield stream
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
            yield line.replace("\0", "") if "\0" in line else line

    def _blocks(self) -> Iterator[bytes]:
        """Blocks that end between characters, so that any of them can show the encoding."""
        block = bytearray(self.head)
        while block:
            while block[-1] > 127 and len(block) < 2 * HEAD_BYTES and (more := self.rest.read(4)):
                block += more
            yield bytes(block)
            block = bytearray(self.rest.read(HEAD_BYTES))

    def _as_utf8(self, encoding: str | None) -> Iterator[bytes]:
        """The text as UTF-8. A stream cannot be rewound, so detection starts where ASCII ends."""
        blocks = self._blocks()
        for block in blocks:
            if encoding or not block.isascii() or b"\0" in block:
                break
            yield block
        else:
            return
        if not encoding:
            block += next(blocks, b"")  # the first accent may be at the end of a block
            encoding = self._detect_encoding(block)
        try:
            "".encode(encoding)  # which refuses the codecs that are not for text
            yield from map(str.encode, codecs.iterdecode(chain([block], blocks), encoding))
        except (LookupError, UnicodeError) as error:
            raise self._refusal(f"is not text, or cannot be read as {encoding} ({error})") from None

    def _detect_encoding(self, block: bytes) -> str:
        import chardet  # which ASCII files never need

        # Numbers and repeated labels drown the evidence, so chardet sees each non-ASCII word once.
        words = dict.fromkeys(re.findall(rb"[@-\xff]+", block))
        sample = b"".join(word + b"\n" for word in words if not word.isascii())
        is_wide = re.search(rb"\0[\r\n]|[\r\n]\0", block)  # UTF-16 cannot be cut that way
        guess = chardet.detect(
            block if is_wide else sample, compat_names=False, include_encodings=_ENCODINGS
        )
        encoding = str(guess["encoding"]) if guess["confidence"] > _NO_OPINION else "cp1252"
        if encoding.startswith("utf"):
            return encoding
        # Stray bytes in UTF-8 would have every other accent misread, and classes split.
        valid = block.decode(errors="ignore").encode()
        if len(valid) - len(block.decode("ascii", "ignore")) > len(block) - len(valid):
            before = block.decode(errors="replace").partition("\ufffd")[0]
            raise self._refusal(f"mixes UTF-8 with another encoding, after {before[-30:]!r}")
        told = f"{self.name} is not UTF-8, and was read as {encoding} ("
        note(Message(told, Setting("encoding"), ")."))
        return encoding

    def _refusal(self, problem: str) -> ValueError:
        advice = Message("Save it as UTF-8, or name its encoding with ", Setting("encoding"), ".")
        return ValueError(Message(f"{self.name} {problem}. ", advice))


def _is_regular_file(stream: IO[bytes]) -> bool:
    return stream.seekable() and stat.S_ISREG(os.fstat(stream.fileno()).st_mode)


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
