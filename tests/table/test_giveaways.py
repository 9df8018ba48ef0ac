"""A table in Python that still holds its target, or a copy of it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from boxkernel import AutoKernelClassifier, AutoKernelRegressor, TableEncoder, TableWarning


def table():
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    return pd.DataFrame({"x": x, "price": x + noise, "kind": np.where(noise > x, "a", "b")})


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    ("machine", "target"), [(AutoKernelClassifier, "kind"), (AutoKernelRegressor, "price")]
)
def test_the_column_that_y_was_taken_from_is_left_out(machine, target, library):
    frame = pytest.importorskip(library).DataFrame(table())
    with pytest.warns(TableWarning, match=f"Left out as the target: '{target}'"):
        model = machine().fit(frame, frame[target])
    others = table().drop(columns=target)
    assert model.left_out_ == {target: "the target"}
    assert_array_equal(model.predict(others), machine().fit(others, frame[target]).predict(others))


@pytest.mark.parametrize("target", ["kind", "price"])
def test_a_copy_or_a_kept_target_stays_with_a_warning(target):
    X = table()
    for encoder, y in [
        (TableEncoder(), X[target].to_numpy()),
        (TableEncoder(keep=target), X[target]),
    ]:
        with pytest.warns(TableWarning, match=f"read straight off '{target}'"):
            assert not encoder.fit(X, y).left_out_


def test_a_later_value_of_a_column_may_be_learnt_from_that_column():
    X = table()
    with warnings.catch_warnings(action="error"):
        assert not TableEncoder().fit(X[:-1], X["price"].shift(-1)[:-1]).left_out_


def test_a_column_that_differs_in_one_late_row_is_no_giveaway():
    y = np.arange(300) % 2
    X = pd.DataFrame({"nearly": np.r_[y[:-1], 0], "x": np.random.default_rng(0).normal(size=300)})
    with warnings.catch_warnings(action="error"):
        assert not TableEncoder().fit(X, y).left_out_
