"""The grid that is chosen from the data, and the warning about its edges."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import boxkernel as bk
from boxkernel import BoxKernelClassifier, KernelSearchCV
from tests.selection.searching import blobs, fine_score, wave

pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")

X, Y = blobs(40)


def tried(search, name):
    return np.unique(search.cv_results_[f"param_{name}"].data)


@pytest.mark.parametrize(
    ("machine", "names"),
    [
        (BoxKernelClassifier(), {"margin", "sigma"}),
        (BoxKernelClassifier(kernel="linear"), {"margin"}),
        (bk.SupportVectorClassifier(kernel="poly"), {"C", "sigma"}),
        (bk.NuSupportVectorClassifier(), {"nu", "sigma"}),
        (bk.LeastSquaresSVMClassifier(rank=10), {"C", "sigma"}),
        (bk.KernelRidgeClassifier(), {"alpha", "sigma"}),
        (bk.KernelLassoClassifier(), {"alpha", "sigma"}),
        (bk.RelevanceVectorClassifier(), {"sigma"}),
        (bk.KernelRidgeRegressor(), {"alpha", "sigma"}),
        (bk.KernelLassoRegressor(), {"alpha", "sigma"}),
        (bk.RelevanceVectorRegressor(), {"sigma"}),
        (bk.AdaptiveRidgeRegressor(), {"alpha"}),
    ],
    ids=lambda value: "" if isinstance(value, set) else repr(value),
)
@pytest.mark.slow
def test_every_machine_has_a_default_grid_on_which_no_fit_fails(machine, names):
    data = (X, Y) if is_classifier(machine) else wave(40)
    search = KernelSearchCV(machine, scoring=fine_score, cv=2, error_score="raise").fit(*data)
    assert search.best_params_.keys() == names
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0


@pytest.mark.parametrize(
    ("machine", "rows"),
    [
        (BoxKernelClassifier(), X * 1e4),
        (BoxKernelClassifier(metric="cityblock"), X),
        (BoxKernelClassifier(metric="mahalanobis"), X),
        (BoxKernelClassifier(metric="precomputed"), cdist(X, X, "chebyshev")),
        (bk.KernelRidgeClassifier(metric="cityblock", rank=40), X),
    ],
)
def test_the_widths_double_around_that_of_scale(machine, rows):
    weights = 1 + np.arange(len(Y)) % 3
    search = KernelSearchCV(machine, {"sigma": "auto"}, cv=2).fit(rows, Y, weights)
    scale = clone(machine).fit(rows, Y, weights).sigma_
    assert_allclose(tried(search, "sigma"), scale * 2.0 ** np.arange(-3, 4), rtol=6e-3)


def test_widths_are_in_the_units_that_reach_the_machine():
    model = make_pipeline(StandardScaler(), BoxKernelClassifier())
    search = KernelSearchCV(model, {"boxkernelclassifier__sigma": "auto"}, cv=2).fit(1e3 * X, Y)
    assert tried(search, "boxkernelclassifier__sigma")[3] == pytest.approx(np.sqrt(4 / 2), 0.01)


@pytest.mark.parametrize(
    "machine", [bk.KernelLassoRegressor(), bk.KernelRidgeRegressor(), bk.AdaptiveRidgeRegressor()]
)
def test_penalties_follow_the_units_of_the_data(machine):
    X, y = wave(40)
    small, large = (
        KernelSearchCV(machine, {"alpha": "auto"}, cv=2).fit(X / unit, y * unit).cv_results_
        for unit in (1, 1000)
    )
    assert_allclose(small["mean_test_score"], large["mean_test_score"], atol=1e-3)


def test_the_values_of_nu_are_feasible_in_every_fold():
    labels = np.arange(len(X)) < 3
    machine = bk.NuSupportVectorClassifier()
    search = KernelSearchCV(machine, {"nu": "auto"}, cv=2, error_score="raise").fit(X, labels)
    assert 0.05 < tried(search, "nu").max() < 2 * 1 / 20


def search_scored_by(function, grid=None):
    """The warnings of a search whose scores are a function of the model."""
    search = KernelSearchCV(BoxKernelClassifier(), grid, cv=2, scoring=lambda m, X, y: function(m))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search.fit(X[:16], Y[:16])
    assert all(warning.filename == __file__ for warning in caught)
    return search, [str(warning.message) for warning in caught]


def test_a_best_point_on_the_edge_is_named():
    search, (message,) = search_scored_by(lambda model: model.sigma - model.margin)
    assert (
        f"margin=0.1 is the least and sigma={tried(search, 'sigma')[-1]:g} is the larg" in message
    )


def test_no_edge_is_named_for_an_inner_point_or_the_users_own_values():
    assert search_scored_by(lambda model: -abs(model.margin - 1), {"margin": "auto"})[1] == []
    assert search_scored_by(lambda model: model.margin, {"margin": [1, 2]})[1] == []


def test_a_tie_goes_to_the_smoothest_model_and_is_no_edge():
    search, messages = search_scored_by(lambda model: 1.0)
    assert search.best_params_ == {"margin": 4.0, "sigma": tried(search, "sigma").max()}
    assert messages == []
