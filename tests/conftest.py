import logging
from dataclasses import replace

import pytest

from boxkernel.auto import metric_learner
from boxkernel.ensemble import plan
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
def planned(monkeypatch):
    """Change the plan that every automatic fit starts from."""
    return lambda **sizes: monkeypatch.setattr(plan, "USUAL", replace(plan.USUAL, **sizes))


@pytest.fixture
def few_steps(monkeypatch, planned):
    """For tests of what does not depend on how well the metric is learnt."""
    planned(steps=6)
    monkeypatch.setattr(metric_learner, "_STEPS", 6)


@pytest.fixture
def small_blocks(planned):
    """Send small tables down the automatic models' path for over 4,000 rows."""
    planned(smallest=8, exact=32, large=24, block=16, rank=8)


@pytest.fixture(autouse=True)
def fixtures_of_a_case(request):
    """pytest's own `usefixtures` has no effect on a single case of a test."""
    for mark in request.node.iter_markers("fixtures"):
        for name in mark.args:
            request.getfixturevalue(name)
