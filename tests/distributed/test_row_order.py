"""A merged or shuffled frame has a new order of rows each time that it is computed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from boxkernel import (
    AdaptiveRidgeRegressor,
    AutoKernelClassifier,
    AutoKernelRegressor,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    KernelSearchCV,
)
from boxkernel.svm import SVC, SVR

dd = pytest.importorskip("dask.dataframe")

FEATURES = ["a", "b"]
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)), columns=FEATURES)
TABLE = TABLE.assign(key=TABLE.index, y=(TABLE["a"] > 0).astype(int), weight=TABLE["b"].abs())
LOW_RANK = [KernelRidgeClassifier(rank=20), KernelRidgeRegressor(rank=20)]


def parts(frame):
    return frame[FEATURES], frame["y"], frame["weight"]


@pytest.fixture(params=["merged", "shuffled"])
def frame(request):
    if request.param == "shuffled":
        return dd.from_pandas(TABLE, 8).shuffle("key")
    labels = dd.from_pandas(TABLE[["key", "y", "weight"]][::-1], 7, sort=False)
    return dd.from_pandas(TABLE[["key", *FEATURES]], 8).merge(labels, on="key")


@pytest.fixture(params=["no client", "client"])
def anywhere(request):
    if request.param == "client":
        request.getfixturevalue("client")


@pytest.mark.usefixtures("anywhere")
def test_a_score_is_that_of_the_same_rows_in_memory(frame):
    for machine in [*LOW_RANK, AdaptiveRidgeRegressor(), SVC(), SVR()]:
        model = clone(machine).fit(*parts(TABLE[:200]))
        assert model.score(*parts(frame)) == pytest.approx(model.score(*parts(TABLE)))


@pytest.mark.usefixtures("anywhere")
def test_a_fit_is_that_of_the_same_rows_in_memory(frame):
    for machine in [LOW_RANK[1], AdaptiveRidgeRegressor()]:
        lazy, local = (clone(machine).fit(*parts(rows)) for rows in (frame, TABLE))
        assert_allclose(lazy.predict(TABLE[FEATURES]), local.predict(TABLE[FEATURES]), atol=1e-6)


def test_a_score_passes_over_empty_partitions():
    model, frame = clone(LOW_RANK[0]).fit(*parts(TABLE)), dd.from_pandas(TABLE, 8)
    expected = model.score(*parts(TABLE[TABLE["key"] < 300]))
    assert model.score(*parts(frame[frame["key"] < 300])) == pytest.approx(expected)


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
@pytest.mark.slow
def test_a_search_fits_and_scores_as_on_the_same_rows_in_memory(frame, scoring):
    search = KernelSearchCV(LOW_RANK[0], {"alpha": [0.1, 1]}, scoring=scoring, cv=2)
    search.fit(*parts(frame))
    assert search.best_score_ > 0.95
    assert search.score(*parts(frame)) == pytest.approx(search.score(*parts(TABLE)))


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("machine", [AutoKernelClassifier, AutoKernelRegressor])
def test_an_automatic_model_keeps_the_rows_of_a_frame_together(frame, machine):
    frame = frame[frame["key"] < 300]
    model = machine(random_state=0).fit(*parts(frame))
    assert model.score(*parts(frame)) == pytest.approx(model.score(*parts(TABLE[:300])))
    assert model.score(*parts(TABLE[300:600])) > 0.7
