import errno
import os
import signal
import subprocess
import sys
from unittest import mock

import pytest

from boxkernel.persistence.atomic import replacing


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


def test_a_protected_folder_on_windows_is_an_error_at_once(tmp_path):
    """Windows calls such a folder writable, so `tempfile` takes the refusal for a name in use."""
    attempts = []

    def refuse(name, *arguments, **options):
        attempts.append(name)
        assert len(attempts) < 10, "it keeps trying"
        raise PermissionError(errno.EACCES, "Permission denied", os.fspath(name))

    with (
        mock.patch("tempfile._os", mock.Mock(wraps=os, open=refuse)) as windows,
        mock.patch("os.open", refuse),
        mock.patch("builtins.open", refuse),
    ):
        windows.name = "nt"
        with pytest.raises(PermissionError) as caught, replacing(tmp_path / "model"):
            pass
    assert (caught.value.filename, len(attempts)) == (str(tmp_path / "model"), 1)


def test_a_new_file_has_the_usual_mode(tmp_path):
    with replacing(tmp_path / "model"), open(tmp_path / "plain", "wb"):
        pass
    assert (tmp_path / "model").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_process_that_is_killed_leaves_the_old_file_whole(tmp_path):
    program = """
import signal, sys
from boxkernel.persistence.atomic import replacing
with replacing(sys.argv[1]) as stream:
    stream.write(bytes(100_000))
    signal.raise_signal(signal.SIGKILL)
"""
    (tmp_path / "model").write_bytes(b"old")
    ended = subprocess.run([sys.executable, "-c", program, tmp_path / "model"], check=False)
    assert ended.returncode == -signal.SIGKILL
    assert (tmp_path / "model").read_bytes() == b"old"
