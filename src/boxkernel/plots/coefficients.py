"""A machine's coefficients, and their count, along its margin, C, nu or alpha."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from sklearn.base import clone
from sklearn.utils import indexable

from boxkernel.estimators.access import fit_path, path_of
from boxkernel.estimators.base import KernelMachine
from boxkernel.fitting.inputs import check_weights
from boxkernel.plots.style import INK, add_legend, axes_or_new, colours
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.selection.grid import path_values
from boxkernel.selection.pipelines import Data, Prepared, machine_in

_STEPS = 30
_MOST_LINES = 500


@dataclass(kw_only=True, repr=False, eq=False)
class CoefficientPathDisplay:
    """How a model changes with its regularisation. Make one with `from_estimator`.

    Attributes
    ----------
    values : ndarray
        The values of `parameter`, ascending.
    coefficients : ndarray of shape (len(values), training rows)
        Those of one machine.
    counts : ndarray
        The number of support vectors of the whole model, at each value.
    ax_, count_ax_, figure_
        Where `plot` drew. The count has axes of its own, on the right.
    """

    parameter: str
    values: Floats
    coefficients: Floats
    counts: Indices

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        values: Any = None,
        sample_weight: Any = None,
        machine: int = 0,
        ax: Axes | None = None,
    ) -> Self:
        """Fit copies of a kernel machine, or of a Pipeline that ends in one, and draw them.

        `values` are margins (or C, nu, alpha): by default 30, over the range that a search tries.
        With several classes or targets, `machine` is the row of `dual_coef_` to draw.
        """
        estimator = clone(estimator)
        model = machine_in(estimator)[1]
        if not isinstance(model, KernelMachine) or (path := path_of(model)) is None:
            raise ValueError(
                f"A path needs a kernel machine with a margin, C, nu or alpha, and "
                f"{type(model).__name__} is not one."
            )
        X, y = indexable(X, y)
        weights = None if sample_weight is None else check_weights(sample_weight, len(y))
        data = Data(X, np.asarray(y), weights, {})
        if values is None:
            tried = path_values(path, estimator, data, [])
            values = np.geomspace(tried[0], tried[-1], _STEPS)
        values = np.unique(np.asarray(values, dtype=float))
        if len(values) < 2 or not np.all(np.isfinite(values) & (values > 0)):
            raise ValueError(f"values must be two or more finite numbers above 0, got {values}.")
        order = np.arange(len(values))[:: 1 if path.rises else -1]
        rows = Prepared.of(estimator, data).X
        fits = fit_path(model, rows, y, weights, values[order], changes={"probability": False})
        coefficients, counts = np.zeros((len(values), len(data))), np.zeros(len(values), dtype=int)
        for k, fitted in zip(order, fits, strict=True):
            if isinstance(fitted, Exception):
                raise fitted
            if machine not in range(count := len(fitted.dual_coef_)):
                raise ValueError(f"machine must be from 0 to {count - 1}, got {machine!r}.")
            coefficients[k, fitted.support_] = fitted.dual_coef_[machine]
            counts[k] = len(fitted.support_)
        display = cls(parameter=path.name, values=values, coefficients=coefficients, counts=counts)
        return display.plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure. Of over 500 coefficients, an even sample is drawn."""
        ax, (colour, count_colour) = axes_or_new(ax), colours(2)
        used = self.coefficients.T[self.coefficients.any(axis=0)]
        used = used[np.argsort(used.sum(axis=1))]
        used = used[np.linspace(0, len(used) - 1, min(len(used), _MOST_LINES), dtype=int)]
        lines = [np.column_stack([self.values, line]) for line in used]
        ax.set(xscale="log", xlabel=self.parameter, ylabel="coefficient")
        decades = np.log10(self.values[-1] / self.values[0])
        if decades > 0.7:  # a narrower range is left to Matplotlib, which labels minor ticks
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.2 else (1,)))
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter(NullFormatter())
        alpha = float(np.clip(50 / max(len(used), 1), 0.25, 0.8))
        ax.add_collection(LineCollection(lines, colors=[colour], linewidths=0.7, alpha=alpha))
        ax.axhline(0, color=INK, linewidth=0.5)
        reach = 1.05 * np.abs(self.coefficients).max() or 1.0
        ax.set(xlim=self.values[[0, -1]], ylim=(-reach, reach))
        right = ax.twinx()
        (count,) = right.plot(self.values, self.counts, color=count_colour, linewidth=2.2)
        right.set(ylabel="support vectors", ylim=(0, 1.05 * max(self.counts.max(), 1)))
        right.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        entries = [(Line2D([], [], color=colour), "coefficients"), (count, "support vectors")]
        add_legend(
            right, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False
        )
        self.ax_, self.count_ax_, self.figure_ = ax, right, ax.figure
        return self
