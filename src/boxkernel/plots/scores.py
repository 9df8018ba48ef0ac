"""A search's scores over its width and its margin."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from sklearn.utils.validation import check_is_fitted

from boxkernel.plots.style import PLAIN, axes_or_new, drawable, short
from boxkernel.runtime.arrays import Floats

_FIRST = ("sigma", "margin", "C", "nu", "alpha")
_MOST_TICKS, _MOST_CELLS = 12, 100


@dataclass(kw_only=True, repr=False, eq=False)
class SearchScoresDisplay:
    """The mean test score at each point of a search's grid. Make one with `from_search`.

    Attributes
    ----------
    scores : ndarray of shape (len(y_values), len(x_values))
        The best over any other parameters, and NaN where no candidate has a score.
    best : (row, column) or None
        The cell of the candidate that was chosen.
    ax_, figure_, im_
        Where `plot` drew, and its image.
    """

    scores: Floats
    x_values: list[Any]
    y_values: list[Any]
    best: tuple[int, int] | None
    xlabel: str
    ylabel: str
    score_name: str

    @classmethod
    def from_search(
        cls,
        search: Any,
        *,
        x: str | None = None,
        y: str | None = None,
        score: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted KernelSearchCV or GridSearchCV.

        `x` and `y` are keys of its grid: by default the width, and the margin, C, nu or alpha.
        `score` names one of several scorers: by default the one that decided.
        """
        check_is_fitted(search)
        if not hasattr(search, "cv_results_"):
            raise ValueError(f"from_search needs a search, not a {type(search).__name__}.")
        results = search.cv_results_
        names = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
        if score is None:
            score = search.refit if search.refit in names else names[0]
        if score not in names:
            raise ValueError(f"score must be one of {names}, got {score!r}.")
        x, y = _axes(results["params"], x, y)
        x_values, columns = _levels(results["params"], x)
        y_values, rows = _levels(results["params"], y)
        scores = np.full((len(y_values), len(x_values)), np.nan)
        np.fmax.at(scores, (rows, columns), results[f"mean_test_{score}"])
        best = getattr(search, "best_index_", None)
        named = score == "score" and isinstance(search.scoring, str)
        return cls(
            scores=scores,
            x_values=x_values,
            y_values=y_values,
            best=None if best is None else (rows[best], columns[best]),
            xlabel=_without_prefix(x),
            ylabel=_without_prefix(y),
            score_name=search.scoring if named else score,
        ).plot(ax)

    def plot(self, ax: Axes | None = None, *, cmap: Any = "viridis", colorbar: bool = True) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax, finite = axes_or_new(ax), self.scores[np.isfinite(self.scores)]
        # A few hopeless corners would leave one colour for all the scores that matter.
        low, high = np.quantile(finite, [0.25 * (finite.size > 8), 1]) if finite.size else (0, 1)
        low = low if low < high or not finite.size else finite.min()
        self.im_ = ax.imshow(
            self.scores, cmap=cmap, norm=Normalize(low, high), origin="lower", aspect="auto"
        )
        if colorbar:
            extend = "min" if (finite < low).any() else "neither"
            bar = ax.figure.colorbar(self.im_, ax=ax, extend=extend)
            bar.set_label(drawable(f"mean test {self.score_name}"), **PLAIN)
        if self.scores.size <= _MOST_CELLS and len(self.x_values) <= _MOST_TICKS:
            self._write_scores(ax)
        if self.best is not None:
            corner = self.best[1] - 0.5, self.best[0] - 0.5
            ax.add_patch(Rectangle(corner, 1, 1, fill=False, ec="#d7191c", lw=2.5, clip_on=False))
        for axis, values in ((ax.xaxis, self.x_values), (ax.yaxis, self.y_values)):
            ticks = range(0, len(values), -(-len(values) // _MOST_TICKS))
            axis.set_ticks(ticks, [short(values[k]) for k in ticks], **PLAIN)
        if sum(len(label.get_text()) + 1 for label in ax.get_xticklabels()) > 36:
            for label in ax.get_xticklabels():
                label.set(rotation=35, ha="right", rotation_mode="anchor")
        ax.set_xlabel(drawable(self.xlabel), **PLAIN)
        ax.set_ylabel(drawable(self.ylabel), **PLAIN)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _write_scores(self, ax: Axes) -> None:
        shades = self.im_.to_rgba(self.scores)
        dark = (shades[..., :3] @ [0.3, 0.59, 0.11] < 0.5) & np.isfinite(self.scores)
        unit = _unit(self.scores)
        if unit != 1:
            ax.set_title(f"cells × {unit:g}", loc="right", size="small")
        for (row, column), value in np.ndenumerate(self.scores / unit):
            text = "" if np.isnan(value) else f"{value:.3f}" if abs(value) < 10 else f"{value:.3g}"
            colour = "white" if dark[row, column] else "black"
            ax.text(column, row, text, color=colour, ha="center", va="center", size="x-small")


def _unit(scores: Floats) -> float:
    """A power of ten in which the best score fits its cell, and still shows its digits."""
    finite = scores[np.isfinite(scores)]
    best = abs(finite.max()) if finite.size else 0.0
    return 1.0 if best == 0 or 0.1 <= best < 10 else 10.0 ** np.floor(np.log10(best))


def _without_prefix(key: str | None) -> str:
    return (key or "").rpartition("__")[2]


def _axes(params: list[dict[str, Any]], x: str | None, y: str | None) -> list[str | None]:
    keys = list(dict.fromkeys(key for point in params for key in point))
    for name, key in (("x", x), ("y", y)):
        if key is not None and key not in keys:
            raise ValueError(f"{name} must be one of the grid's keys, {keys}, got {key!r}.")

    def rank(key: str) -> tuple[bool, int]:
        name = _without_prefix(key)
        return len(_levels(params, key)[0]) < 2, [*_FIRST, name].index(name)

    spare = iter(sorted((key for key in keys if key not in (x, y)), key=rank))
    return [key or next(spare, None) for key in (x, y)]


def _levels(params: list[dict[str, Any]], key: str | None) -> tuple[list[Any], list[int]]:
    """A parameter's distinct values, numbers first and in order, and each candidate's place."""
    values = [point.get(key, "not set") if key else "" for point in params]
    names = [value if isinstance(value, Real) else repr(value) for value in values]
    distinct = dict(zip(names, values, strict=True))
    order = sorted(distinct, key=lambda name: (1, 0) if isinstance(name, str) else (0, name))
    return [distinct[name] for name in order], [order.index(name) for name in names]
