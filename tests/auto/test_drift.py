"""A column far beyond its range changes an answer only as far as it matters, and is named."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from boxkernel import (
    AutoBoxClassifier,
    AutoKernelClassifier,
    AutoKernelRegressor,
    TableWarning,
    load,
    save,
)
from tests.persistence.make_stored_models import STORED, orders

pytestmark = pytest.mark.slow


def payments(seed, **moved):
    """The risk depends on the amount and on the night, and not on the rest."""
    random = np.random.default_rng(seed)
    minutes = random.integers(30 * 1440, size=600)
    X = pd.DataFrame(
        {
            "amount": random.uniform(20, 200, 600),
            "created": pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min"),
            "order": random.integers(5000, 90_000, 600),
            "income": random.uniform(20, 90, 600),
        }
    )
    risk = X.amount.to_numpy() / 60 + (minutes % 1440 < 360) + random.normal(0, 0.1, 600)
    return X.assign(**moved), risk


IDLE = {
    "created": lambda X: X.created + pd.Timedelta(days=182),
    "order": lambda X: X.order + 10**7,
    "income": lambda X: X.income * 1000,
}


@pytest.mark.parametrize("kind", [AutoKernelClassifier, AutoBoxClassifier])
def test_an_idle_column_that_moves_on_leaves_the_recall(kind):
    X, risk = payments(0)
    model = kind().fit(X, risk > 3)
    for name, move in IDLE.items():
        later, risk = payments(1, **{name: move})
        with warnings.catch_warnings(action="error"):
            assert model.predict(later)[risk > 3].mean() > 0.8, name


def test_an_idle_column_that_moves_on_leaves_the_intervals():
    model = AutoKernelRegressor().fit(*payments(0))
    usual = np.diff(model.predict_interval(payments(1)[0])).mean()
    for name, move in IDLE.items():
        later = payments(1, **{name: move})[0]
        assert np.diff(model.predict_interval(later)).mean() < 1.5 * usual, name


@pytest.mark.parametrize("factor", [100, 1 / 100])
def test_a_leading_column_in_another_unit_is_named(factor, tmp_path):
    X, risk = payments(0)
    save(AutoKernelClassifier().fit(X, risk > 3), tmp_path / "m")
    model, later = load(tmp_path / "m"), payments(1, amount=lambda X: X.amount * factor)[0]
    with pytest.warns(
        TableWarning, match=r"'amount' lies far .* 20\.\d+ to 199\.\d, in 600 of 600"
    ):
        found = model.predict_proba(later)[:, 1]
    if factor > 1:
        assert_allclose(found, np.mean(risk > 3), atol=0.02)


@pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")
@pytest.mark.parametrize("name", ["orders-blend", "orders-low-rank"])
def test_a_stored_model_no_longer_decays(name):
    model, X = load(STORED / "0.3.0" / f"{name}.model"), orders(700)[0]
    later = X.assign(day=pd.to_datetime(X.day) + pd.Timedelta(weeks=1043))
    assert np.mean(model.predict(later) == model.predict(X)) > 0.95
