import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from boxkernel import BoxKernelClassifier, KernelSearchCV, MetricLearner
from boxkernel.auto import metric_learner
from tests.machines import RELATIVE_WEIGHTS


@pytest.mark.usefixtures("few_steps")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", ["diagonal", "full"])
@pytest.mark.slow
def test_scikit_learns_checks_pass(kind):
    check_estimator(MetricLearner(kind=kind), expected_failed_checks=RELATIVE_WEIGHTS)


def test_the_box_machine_sees_through_noise_in_any_units():
    X = np.random.default_rng(0).normal(size=(900, 32))
    y, clean = np.hypot(X[:, 0], X[:, 1]) > 1.2, X[:, :2]
    X = X * np.logspace(-3, 3, 32) + 100
    model = make_pipeline(MetricLearner(), BoxKernelClassifier()).fit(X[:300], y[:300])
    best = BoxKernelClassifier().fit(clean[:300], y[:300]).score(clean[300:], y[300:])
    assert model.score(X[300:], y[300:]) > best - 0.01
    assert model[0].feature_importances_[:2].sum() > 0.97
    assert_allclose(model[0].transform(X), X @ model[0].components_.T)


@pytest.mark.parametrize("width", [4, 160])
def test_a_full_map_finds_a_slanted_direction(width):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, width))).add_prefix("x")
    learner = MetricLearner(kind="full").set_output(transform="pandas")
    assert learner.fit_transform(X, np.tanh(X.x0 - X.x1)).shape == X.shape
    along, across = (np.linalg.norm(learner.components_[:, :2] @ [1, sign]) for sign in (-1, 1))
    assert along > 3 * across


@pytest.mark.usefixtures("few_steps")
def test_wide_sparse_rows_stay_sparse_and_cost_no_more(monkeypatch):
    random, shapes, learn = np.random.default_rng(0), [], metric_learner.learn
    y = random.integers(2, size=6000)
    columns = np.c_[70_000 + y, random.integers(70_000, size=(6000, 5))]
    X = sparse.csr_array(
        (np.ones(36_000), (np.arange(6000).repeat(6), columns.ravel())), (6000, 10**5)
    )
    monkeypatch.setattr(
        metric_learner, "learn", lambda *given: shapes.append(given[2].shape) or learn(*given)
    )
    learner = MetricLearner().fit(X, y)
    assert shapes == [(4000, 2000)]
    assert sparse.issparse(learner.transform(X))
    assert set(np.argsort(learner.feature_importances_)[-2:]) == {70_000, 70_001}


@pytest.mark.usefixtures("few_steps")
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_search_learns_the_metric_once_a_fold(monkeypatch):
    X, fits, learn = np.random.default_rng(0).normal(size=(60, 3)), [], metric_learner.learn
    monkeypatch.setattr(metric_learner, "learn", lambda *given: fits.append(1) or learn(*given))
    KernelSearchCV(make_pipeline(MetricLearner(), BoxKernelClassifier()), cv=3).fit(X, X[:, 0] > 0)
    assert len(fits) == 3 + 2  # and on all rows, to scale the default grid and for the final model


def test_an_unknown_kind_is_named():
    with pytest.raises(ValueError, match='kind must be "diagonal" or "full"'):
        MetricLearner(kind="diag").fit(np.eye(4), [0, 0, 1, 1])
