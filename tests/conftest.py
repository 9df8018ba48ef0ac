import logging

import pytest

from boxkernel.auto import members, metric_learner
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


@pytest.fixture
def few_steps(monkeypatch):
    """For tests of what does not depend on how well the metric is learnt."""
    monkeypatch.setattr(members, "_STEPS", 6)
    monkeypatch.setattr(metric_learner, "_STEPS", 6)


@pytest.fixture
def small_cells(monkeypatch):
    """Send small tables down the automatic models' path for over 4,000 rows."""
    for name, size in {"_SMALLEST": 8, "_EXACT": 32, "_CELL": 16, "_RANK": 8}.items():
        monkeypatch.setattr(members, name, size)


@pytest.fixture(autouse=True)
def fixtures_of_a_case(request):
    """pytest's own `usefixtures` has no effect on a single case of a test."""
    for mark in request.node.iter_markers("fixtures"):
        for name in mark.args:
            request.getfixturevalue(name)
