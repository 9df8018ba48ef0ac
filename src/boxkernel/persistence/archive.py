"""The model file's container: a ZIP archive of JSON, NumPy arrays and their checksum."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from boxkernel.persistence.codec import ARRAY_KINDS
from boxkernel.runtime.limits import MAX_MANIFEST_BYTES, MAX_UNPACKED_BYTES, check_limit

FORMAT_VERSION = 3
MANIFEST, CHECKSUM = "boxkernel.json", "sha256"
_PROBE = 4096  # bytes
_FIRST_NAME = slice(30, 30 + len(MANIFEST))  # where ZIP puts the name of its first member


def write_archive(stream: IO[bytes], manifest: dict[str, Any], arrays: list[np.ndarray]) -> None:
    """Equal models give equal bytes: the members carry no date."""
    text = json.dumps({"format": FORMAT_VERSION, **manifest}, allow_nan=False).encode()
    _check_sizes(len(text), len(text) + sum(array.nbytes + 256 for array in arrays), "The model")
    digest = hashlib.sha256()
    with zipfile.ZipFile(stream, "w") as archive:

        def add(name: str, content: Any) -> None:
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            method = zipfile.ZIP_DEFLATED if _shrinks(content) else zipfile.ZIP_STORED
            archive.writestr(member, content, method, compresslevel=1)
            digest.update(content)

        add(MANIFEST, text)
        for k, array in enumerate(arrays):
            buffer = io.BytesIO()
            np.lib.format.write_array(buffer, array, version=(1, 0), allow_pickle=False)
            add(f"arrays/{k}.npy", buffer.getbuffer())
        add(CHECKSUM, digest.hexdigest().encode())


def _shrinks(content: Any) -> bool:
    """Coefficients hardly do, and compressing them would take most of the time."""
    middle = content[len(content) // 2 :][:_PROBE]
    return len(content) < _PROBE or len(zlib.compress(middle, 1)) < 0.8 * len(middle)


def read_archive(stream: IO[bytes], source: str) -> tuple[dict[str, Any], list[np.ndarray]]:
    if not stream.seekable():
        stream = io.BytesIO(stream.read())
    archive = _open(stream, source)
    with blaming(source):
        manifest_size = archive.getinfo(MANIFEST).file_size
    _check_sizes(manifest_size, sum(member.file_size for member in archive.infolist()), source)
    digest = hashlib.sha256()

    def read(name: str) -> bytes:
        with archive.open(name) as member:
            content = member.read(archive.getinfo(name).file_size + 1)
        digest.update(content)
        return content

    with blaming(source):
        manifest = json.loads(read(MANIFEST))
        is_newer = manifest["format"] > FORMAT_VERSION
    if is_newer:
        raise newer_version(source, manifest)
    with blaming(source):
        arrays = [_array(read(f"arrays/{k}.npy")) for k in range(len(archive.infolist()) - 2)]
        if digest.hexdigest().encode() != read(CHECKSUM):
            raise ValueError("its checksum does not match")
    return manifest, arrays


def newer_version(source: str, manifest: dict[str, Any]) -> ValueError:
    return ValueError(
        f"{source} was written by a newer version of boxkernel ({manifest.get('boxkernel')!s:.40}, "
        f"file format {manifest['format']}). Upgrade boxkernel to open it."
    )


@contextmanager
def blaming(source: str, *spared: type[Exception]) -> Iterator[None]:
    """Word any error but the `spared` as damage: ZIP, JSON and arrays raise a dozen kinds."""
    try:
        yield
    except spared:
        raise
    except Exception as error:
        reason = str(error) if type(error) is ValueError else repr(error)
        raise ValueError(f"{source} is a damaged model file: {reason[:200]}.") from error


def _open(stream: IO[bytes], source: str) -> zipfile.ZipFile:
    head = stream.read(_FIRST_NAME.stop)
    if not head:
        raise ValueError(f"{source} is empty, not a boxkernel model file.")
    begins_well = b"PK\x03\x04".startswith(head[:4]) and MANIFEST.encode().startswith(
        head[_FIRST_NAME]
    )
    if begins_well and not zipfile.is_zipfile(stream):
        raise ValueError(f"{source} is truncated: its end is missing. Copy or save it again.")
    if not begins_well:
        is_pickle = head.startswith(b"\x80")
        hint = " It looks like a pickle, which could run code; use boxkernel.save."
        raise ValueError(f"{source} is not a boxkernel model file.{hint if is_pickle else ''}")
    with blaming(source):
        return zipfile.ZipFile(stream)


def _check_sizes(manifest: int, total: int, owner: str) -> None:
    check_limit(total, MAX_UNPACKED_BYTES, owner=owner, unit="bytes when unpacked")
    check_limit(manifest, MAX_MANIFEST_BYTES, owner=owner, unit="bytes of JSON")


def _array(content: bytes) -> np.ndarray:
    """An array of numbers or text. Its header is held against its size before anything is made."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in ARRAY_KINDS:
        raise ValueError(f"it holds an array of {dtype}, where only numbers and text may be")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("an array does not have the size that it declares")
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)
