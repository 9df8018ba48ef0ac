import pytest

from boxkernel.auto import members, metric_learner


@pytest.fixture
def few_steps(monkeypatch):
    """For tests of what does not depend on how well the metric is learnt."""
    monkeypatch.setattr(members, "_STEPS", 6)
    monkeypatch.setattr(metric_learner, "_STEPS", 6)
