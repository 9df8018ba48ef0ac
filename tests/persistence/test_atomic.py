import errno
import os
import signal
import subprocess
import sys

import pytest

from boxkernel.persistence.atomic import replacing


@pytest.fixture(autouse=True, params=["linked", "copied"])
def system(request, monkeypatch):
    """Only Linux can give a name to an open file."""
    if request.param == "copied":
        monkeypatch.setattr(os, "O_TMPFILE", 0, raising=False)
    return request.param


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    with pytest.raises(failure), replacing(path) as stream:
        stream.write(b"half of the new")
        raise failure
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {"model": b"old"}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and modes")
def test_a_link_and_the_file_mode_are_kept(tmp_path):
    path, link = tmp_path / "model", tmp_path / "latest"
    path.touch(0o600)
    link.symlink_to(path)
    with replacing(link) as stream:
        stream.write(b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_an_error_names_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError, match="model"), replacing(tmp_path / "absent" / "model"):
        pass


def test_a_full_disk_is_reported_with_the_path(tmp_path, monkeypatch):
    def full(number):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space") as caught, replacing(tmp_path / "model"):
        pass
    assert (caught.value.filename, list(tmp_path.iterdir())) == (str(tmp_path / "model"), [])


def test_a_new_file_has_the_usual_mode(tmp_path):
    with replacing(tmp_path / "model"), open(tmp_path / "plain", "wb"):
        pass
    assert (tmp_path / "model").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_process_that_is_ended_leaves_no_draft(tmp_path, system):
    program = f"""
import os, signal, sys
from boxkernel.persistence.atomic import replacing
if {system == "copied"}:
    os.O_TMPFILE = 0
with replacing(sys.argv[1]) as stream:
    stream.write(bytes(100_000))
    signal.raise_signal(signal.SIGTERM)
"""
    (tmp_path / "model").write_bytes(b"old")
    ended = subprocess.run([sys.executable, "-c", program, tmp_path / "model"], check=False)
    assert ended.returncode == -signal.SIGTERM
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {"model": b"old"}
