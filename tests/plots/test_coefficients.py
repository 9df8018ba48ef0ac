"""The path that is drawn, against separate fits."""

import runpy

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import boxkernel as bk
from boxkernel.plots import CoefficientPathDisplay
from tests.data import ROOT
from tests.selection.searching import blobs

X, Y = blobs(45, classes=3)


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (bk.BoxKernelClassifier(tol=1e-9), "margin", [1, 0.2, 3]),
        (bk.SupportVectorClassifier(tol=1e-9), "C", [1, 0.2, 30]),
        (bk.KernelLassoClassifier(tol=1e-9), "alpha", [0.01, 0.003, 10]),
        (bk.KernelRidgeClassifier(rank=9), "alpha", [0.1, 1]),
    ],
)
def test_coefficients_and_counts_are_those_of_separate_fits(model, name, values, ax):
    weights, pipeline = np.arange(len(Y)) % 3, make_pipeline(StandardScaler(), model)
    display = CoefficientPathDisplay.from_estimator(
        pipeline, X, Y, values=values, sample_weight=weights, machine=2, ax=ax
    )
    expected, counts = np.zeros((len(values), len(Y))), []
    for row, value in zip(expected, sorted(values), strict=True):
        alone = clone(model).set_params(**{name: value}).fit(scale(X), Y, weights)
        row[alone.support_] = alone.dual_coef_[2]
        counts.append(len(alone.support_))
    assert_allclose(display.coefficients, expected, atol=1e-4)
    assert_array_equal(display.count_ax_.lines[0].get_xydata().T, [sorted(values), counts])
    drawn = np.array(ax.collections[0].get_segments())[..., 1]
    assert_allclose(np.abs(drawn).sum(axis=0), np.abs(expected).sum(axis=1), rtol=1e-4)
    assert ax.get_xlabel() == name
    assert not hasattr(model, "dual_coef_")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (bk.RelevanceVectorClassifier(), {}, "needs a kernel machine with a margin"),
        (bk.BoxKernelClassifier(), {"values": [1]}, "two or more"),
        (bk.BoxKernelClassifier(), {"values": [0, 1]}, "above 0"),
        (bk.BoxKernelClassifier(), {"machine": 3}, "from 0 to 2"),
        (bk.NuSupportVectorClassifier(), {"values": [0.5, 2]}, "nu must be"),
    ],
)
def test_what_cannot_be_drawn_is_named(model, options, message, ax):
    with pytest.raises(ValueError, match=message):
        CoefficientPathDisplay.from_estimator(model, X, Y, ax=ax, **options)


def test_with_no_axes_given_a_figure_is_made():
    plt.switch_backend("agg")
    display = CoefficientPathDisplay.from_estimator(bk.BoxKernelClassifier(), X, Y == 0)
    assert display.figure_ is plt.gcf()
    assert_allclose(display.values, np.geomspace(0.1, 4, 30))
    plt.close(display.figure_)


@pytest.mark.slow
def test_the_example_draws_the_manuals_pictures(tmp_path):
    plt.switch_backend("agg")
    runpy.run_path(str(ROOT / "examples" / "tuning_pictures.py"))["main"](tmp_path)
    plt.close("all")
    for name in ("regions.png", "tuning.png"):
        assert plt.imread(tmp_path / name).shape == plt.imread(ROOT / "docs/images" / name).shape
