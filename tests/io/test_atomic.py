import os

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
