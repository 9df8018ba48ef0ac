"""The regions that are drawn, against the model's own predictions."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import boxkernel as bk
from boxkernel import BoxKernelClassifier, SupportVectorClassifier
from boxkernel.plots import DecisionRegionsDisplay
from boxkernel.plots.style import colours

X, Y = make_blobs(60, centers=3, cluster_std=1.2, random_state=0)


def draw(model, X, y, ax, **options):
    return DecisionRegionsDisplay.from_estimator(model, X, y, grid_resolution=80, ax=ax, **options)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def margin_points(ax):
    dashed = [c for c in ax.collections if isinstance(c, ContourSet) and c.linestyles == "dashed"]
    return [np.vstack([line for level in c.allsegs for line in level]) for c in dashed]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        BoxKernelClassifier(),
        SupportVectorClassifier(),
        bk.RelevanceVectorClassifier(),
        bk.KernelRidgeClassifier(rank=8),
        make_pipeline(StandardScaler(), bk.KernelSearchCV(BoxKernelClassifier(), {}, cv=2)),
        KNeighborsClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.slow
def test_each_pixel_has_the_tint_of_its_predicted_class(model, classes, ax):
    draw(model.fit(X, Y % classes), X, Y % classes, ax, legend=False)
    for collection in ax.collections:
        collection.set_visible(getattr(collection, "filled", False))
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    points = np.random.default_rng(0).uniform(X.min(0), X.max(0), (400, 2))
    columns, rows = ax.transData.transform(points).astype(int).T
    pixels = np.asarray(canvas.buffer_rgba())[::-1][rows, columns] / 255
    tints = (0.8 + 0.2 * colours(classes))[model.predict(points)]
    assert np.mean(np.abs(pixels - tints).max(axis=1) < 0.02) > 0.96  # the rest lie on an edge


def test_the_margins_lie_where_the_score_is_one_and_only_an_svm_has_them(ax):
    model = SupportVectorClassifier(C=10).fit(X, Y % 2)
    draw(model, X, Y % 2, ax)
    (points,) = margin_points(ax)
    scores = model.decision_function(points)
    assert_allclose(np.abs(scores), 1, atol=0.02)
    assert scores.min() < 0 < scores.max()
    assert legend_of(ax) == ["0", "1", f"{len(model.support_)} support vectors", "margin"]
    ax.clear()
    draw(BoxKernelClassifier().fit(X, Y), X, Y, ax)
    assert margin_points(ax) == []


def test_with_three_classes_each_margin_is_that_of_its_pair(ax):
    draw(SupportVectorClassifier(sigma=2.0).fit(X, Y), X, Y, ax)
    for left_out, points in zip((2, 1, 0), margin_points(ax), strict=True):
        pair = SupportVectorClassifier(sigma=2.0).fit(X[left_out != Y], Y[left_out != Y])
        assert_allclose(np.abs(pair.decision_function(points)), 1, atol=0.02)


@pytest.mark.parametrize(
    ("front", "shown"),
    [("passthrough", X[:5]), (StandardScaler(), X[::-1]), (PolynomialFeatures(), X)],
)
def test_support_vectors_are_in_the_coordinates_of_the_picture(front, shown, ax):
    model = make_pipeline(front, BoxKernelClassifier()).fit(X, Y)
    display = draw(model, shown, None, ax)
    assert_allclose(display.support_vectors, X[model[-1].support_])
    assert_allclose(ax.collections[-1].get_offsets(), X[model[-1].support_])


def test_a_control_character_leaves_the_svg_well_formed(ax):
    rows, labels = pd.DataFrame(X, columns=["a\x01", "b\uffff"]), np.array(["x\x1b", "y", "z"])[Y]
    model = BoxKernelClassifier().fit(rows, labels)
    DecisionRegionsDisplay.from_estimator(model, rows, labels, ax=ax)
    ax.figure.savefig(svg := io.BytesIO(), format="svg")
    assert ElementTree.fromstring(svg.getvalue()).tag.endswith("svg")
    assert ax.get_xlabel() == r"a\x01"


def test_names_are_drawn_as_they_are_written(ax):
    frame = pd.DataFrame(X, columns=[r"$\nonsense$", "cost in $ or $"])
    labels = np.array(["_hidden", r"$\broken{$", "two\nlines"])[Y]
    draw(BoxKernelClassifier().fit(frame, labels), frame, labels, ax)
    FigureCanvasAgg(ax.figure).draw()
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(frame)
    assert legend_of(ax)[:3] == [r"$\broken{$", "_hidden", "two lines"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "rows", "labels"),
    [
        (BoxKernelClassifier(), X * [1, 0], Y),
        (SupportVectorClassifier(), X * 0, Y),
        (SupportVectorClassifier(class_weight={0: 0}), sparse.csr_array(X), Y),
        (bk.KernelLassoClassifier(alpha=100), X, Y),
        (bk.KernelRidgeClassifier(), X, np.arange(60) % 15),
    ],
)
def test_degenerate_models_fill_the_picture(model, rows, labels, ax):
    display = draw(model.fit(rows, labels), rows, labels, ax)
    predicted = model.predict(np.column_stack([display.xx0.ravel(), display.xx1.ravel()]))
    assert sum(getattr(c, "filled", False) for c in ax.collections) == len(set(predicted))


def test_what_cannot_be_drawn_is_named(ax):
    model = BoxKernelClassifier().fit(X, Y)
    with pytest.raises(NotFittedError):
        draw(BoxKernelClassifier(), X, Y, ax)
    with pytest.raises(ValueError, match="need a classifier"):
        draw(bk.KernelRidgeRegressor().fit(X, Y), X, Y, ax)
    with pytest.raises(ValueError, match="two features, but X has 4"):
        draw(model, np.hstack([X, X]), Y, ax)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        draw(model, X, Y[1:], ax)
    with pytest.raises(ValueError, match="grid_resolution must be"):
        DecisionRegionsDisplay.from_estimator(model, X, grid_resolution=1, ax=ax)
