"""A classifier's regions in two dimensions, with its support vectors and margins."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from boxkernel.estimators.classifier import KernelClassifier
from boxkernel.fitting.wrappers import model_of, unwrap
from boxkernel.plots.style import INK, PLAIN, add_legend, axes_or_new, colours, drawable, short
from boxkernel.runtime.arrays import Floats
from boxkernel.selection.pipelines import transformed

_PADDING = 0.06
_MOST_IN_LEGEND = 12


@dataclass(kw_only=True, repr=False, eq=False)
class DecisionRegionsDisplay:
    """Where a classifier predicts each class. Make one with `from_estimator`.

    Attributes
    ----------
    xx0, xx1 : ndarray
        The grid's two coordinates.
    scores : ndarray of shape (*xx0.shape, classes)
        The highest is the predicted class's.
    margins : list of masked arrays
        For each of an SVM's machines its score, where its two classes are the leading two.
    support_vectors : ndarray of shape (n, 2)
    ax_, figure_
        Where `plot` drew.
    """

    xx0: Floats
    xx1: Floats
    scores: Floats
    classes: NDArray
    margins: list[np.ma.MaskedArray]
    support_vectors: Floats
    X: Floats
    y: NDArray | None
    xlabel: str
    ylabel: str

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        grid_resolution: int = 300,
        xlabel: str | None = None,
        ylabel: str | None = None,
        legend: bool = True,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted classifier, Pipeline or search over the range of X, which has two columns.

        The rows of X are drawn too, in their classes' colours if `y` is given. The axes are named
        after a data frame's columns, unless `xlabel` and `ylabel` are given.
        """
        check_is_fitted(estimator)
        if not is_classifier(estimator):
            raise ValueError(f"Regions need a classifier, not a {type(estimator).__name__}.")
        if not isinstance(grid_resolution, int | np.integer) or grid_resolution < 2:
            raise ValueError(f"grid_resolution must be at least 2, got {grid_resolution!r}.")
        rows = check_array(_dense(X), dtype=float, input_name="X")
        if rows.shape[1] != 2:
            raise ValueError(f"Regions are drawn for two features, but X has {rows.shape[1]}.")
        check_consistent_length(rows, y)
        xx0, xx1 = np.meshgrid(*(_span(column, grid_resolution) for column in rows.T))
        grid = np.column_stack([xx0.ravel(), xx1.ravel()])
        steps, machine = unwrap(estimator)
        if hasattr(X, "columns"):
            grid = type(X)(dict(zip(X.columns, grid.T, strict=True)))
        grid = transformed(grid, steps)
        scores = _class_scores(machine, grid)
        names = getattr(X, "columns", ("first feature", "second feature"))
        display = cls(
            xx0=xx0,
            xx1=xx1,
            scores=scores.reshape(*xx0.shape, -1),
            classes=machine.classes_,
            margins=[margin.reshape(xx0.shape) for margin in _margins(machine, grid, scores)],
            support_vectors=_support_vectors(machine, steps, X, rows),
            X=rows,
            y=None if y is None else column_or_1d(y),
            xlabel=str(names[0]) if xlabel is None else xlabel,
            ylabel=str(names[1]) if ylabel is None else ylabel,
        )
        return display.plot(ax, legend=legend)

    def plot(self, ax: Axes | None = None, *, legend: bool = True) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax, palette = axes_or_new(ax), colours(len(self.classes))
        self._draw_regions(ax, palette)
        entries = self._draw_rows(ax, palette)
        dashed = [
            ax.contour(
                self.xx0, self.xx1, margin, levels, colors=INK, linestyles="dashed", linewidths=0.7
            )
            for margin in self.margins
            if (
                levels := [v for v in (-1, 1) if margin.count() and margin.min() < v < margin.max()]
            )
        ]
        if dashed:
            entries.append((Line2D([], [], color=INK, linestyle="--", linewidth=0.7), "margin"))
        ax.set(xlim=self.xx0[0, [0, -1]], ylim=self.xx1[[0, -1], 0])
        ax.set_xlabel(drawable(self.xlabel), **PLAIN)
        ax.set_ylabel(drawable(self.ylabel), **PLAIN)
        if legend and entries:
            add_legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw_regions(self, ax: Axes, palette: Floats) -> None:
        """A class's lead over all others crosses zero between grid points, so edges are smooth."""
        second, first = np.moveaxis(np.sort(self.scores)[..., -2:], -1, 0)
        winner = self.scores.argmax(axis=-1)
        tiny = 1e-12 * (np.abs(self.scores).max() or 1)  # gives a tie to the predicted class
        for k in np.unique(winner):
            lead = np.where(winner == k, first - second + tiny, self.scores[..., k] - first - tiny)
            tint = 0.8 + 0.2 * palette[k]
            ax.contourf(self.xx0, self.xx1, lead, [0, 2 * lead.max()], colors=[tint], zorder=0)
            if lead.min() < 0:
                ax.contour(self.xx0, self.xx1, lead, [0], colors=INK, linewidths=0.9)

    def _draw_rows(self, ax: Axes, palette: Floats) -> list[tuple[Artist, str]]:
        size = float(np.clip(4000 / len(self.X), 3, 16))
        place = {label: k for k, label in enumerate(self.classes.tolist())}
        labels = [None] * len(self.X) if self.y is None else self.y.tolist()
        shades = np.vstack([palette, [0.4, 0.4, 0.4, 1]])[[place.get(v, -1) for v in labels]]
        ax.scatter(self.X[:, 0], self.X[:, 1], size, shades, linewidths=0, zorder=3)
        entries: list[tuple[Artist, str]] = [
            (Line2D([], [], color=colour, marker="o", linestyle=""), short(label))
            for label, colour in zip(place, palette, strict=True)
            if len(place) <= _MOST_IN_LEGEND
        ]
        if count := len(self.support_vectors):
            x0, x1 = self.support_vectors.T
            ax.scatter(x0, x1, 3.5 * size, facecolors="none", edgecolors=INK, lw=0.6, zorder=4)
            ring = Line2D([], [], color=INK, marker="o", fillstyle="none", linestyle="")
            entries.append((ring, f"{count:,} support vector{'s' * (count > 1)}"))
        return entries


def _dense(X: Any) -> Any:
    return X.toarray() if sparse.issparse(X) else X


def _span(values: Floats, count: int) -> Floats:
    padding = _PADDING * np.ptp(values) or max(abs(values[0]) * _PADDING, 1.0)
    return np.linspace(values.min() - padding, values.max() + padding, count)


def _class_scores(machine: Any, X: Any) -> Floats:
    if not isinstance(machine, KernelClassifier):
        return (machine.predict(X)[:, None] == machine.classes_).astype(float)
    scores = machine.decision_function(X)
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def _margins(machine: Any, X: Any, scores: Floats) -> list[np.ma.MaskedArray]:
    if not hasattr(machine, "margin_width_"):
        return []
    leaders = np.sort(np.argsort(scores)[:, -2:])
    pairwise = model_of(machine).scores(X)
    return [
        np.ma.masked_array(pairwise[:, k], (leaders != pair).any(axis=1))
        for k, pair in enumerate(combinations(range(scores.shape[1]), 2))
    ]


def _support_vectors(machine: Any, steps: list[Any], X: Any, rows: Floats) -> Floats:
    """The support vectors in the coordinates of X: rows of X, or else mapped back by the steps."""
    vectors = np.asarray(_dense(getattr(machine, "support_vectors_", ())), dtype=float)
    if not vectors.size:
        return np.empty((0, 2))
    if steps and machine.support_.max() < len(rows):
        seen = np.asarray(_dense(transformed(X, steps)), dtype=float)
        if np.allclose(seen[machine.support_], vectors):
            return rows[machine.support_]
    if not all(hasattr(step, "inverse_transform") for step in steps):
        return np.empty((0, 2))
    for step in reversed(steps):
        vectors = step.inverse_transform(vectors)
    return np.asarray(vectors)
