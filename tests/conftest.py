import logging

import pytest

from boxkernel.readers.layout import Layout
from boxkernel.readers.reading import read_table
from boxkernel.workflow.dataset import make_dataset


@pytest.fixture
def table(tmp_path):
    """Read some text or bytes as a file, whose name tells nothing of its format."""

    def read(content, **layout):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(str(path), Layout(**layout))

    return read


@pytest.fixture
def dataset(table, caplog):
    caplog.set_level(logging.INFO, "boxkernel")

    def make(content, target="y", layout=None, **options):
        read = table(content, expected=(target,), **(layout or {}))
        return make_dataset(read, target=target, **options)

    return make
