"""Pictures of forecasts: each series' history, its forecast and the band around that."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from boxkernel.forecast.panel import Panel
from boxkernel.forecast.steps import Step
from boxkernel.plots.style import PLAIN, add_legend, colours, in_dates, short
from boxkernel.runtime.arrays import Floats, Indices

MOST_SERIES = 12
_HORIZONS_SHOWN, _FEWEST_SHOWN = 4, 48  # of the history, in horizons and in steps
_GREY = "#6b737d"


class Outlook(NamedTuple):
    """The forecast of one series for some periods. `band` is those by (lower, upper), or None."""

    name: str
    series: int
    periods: Indices
    predicted: Floats
    band: Floats | None


def forecast_figure(
    outlooks: Sequence[Outlook], history: Panel | None, step: Step, target: str, band_name: str
) -> Figure:
    """A chart for each series, each on a scale of its own."""
    across = min(math.ceil(math.sqrt(len(outlooks))), 3)
    down = math.ceil(len(outlooks) / across)
    figure = Figure(figsize=(max(4.4 * across, 7), 0.6 + 2.4 * down), layout="constrained")
    for k, outlook in enumerate(outlooks):
        axes = figure.add_subplot(down, across, k + 1)
        entries = draw_forecast(axes, outlook, history, step, band_name)
        axes.set_title(short(outlook.name), loc="left", fontsize="medium", **PLAIN)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supylabel(short(target), fontsize="medium", **PLAIN)
    add_legend(figure, entries, loc="outside upper right", ncols=3, frameon=False)
    return figure


def draw_forecast(
    axes: Axes, outlook: Outlook, history: Panel | None, step: Step, band_name: str
) -> list[tuple[Artist, str]]:
    """Draw one series, and return the entries of its legend."""
    entries: list[tuple[Artist, str]] = []
    first, last = outlook.periods[[0, -1]]
    if history is not None:
        shown = max(_HORIZONS_SHOWN * (last - first + 1), _FEWEST_SHOWN)
        periods = np.arange(first - shown, last + 1)
        values = history.at(np.full(len(periods), outlook.series), periods)
        # The dots show a value that has a gap on both sides.
        (line,) = axes.plot(times_of(step, periods), values, ".-", color=_GREY, lw=1, ms=2)
        entries.append((line, "actual"))
    times, blue = times_of(step, outlook.periods), colours(1)[0]
    (line,) = axes.plot(times, outlook.predicted, ".-", color=blue, lw=1.5, ms=3)
    entries.append((line, "forecast"))
    if outlook.band is not None:
        # A band over one time has no area, so it needs an edge to be seen.
        edge = 0 if len(times) > 1 else 6
        lower, upper = outlook.band.T
        band = axes.fill_between(times, lower, upper, color=blue, alpha=0.22, lw=edge)
        entries.append((band, band_name))
    if step.unit != "number":
        in_dates(axes.xaxis)
    return entries


def times_of(step: Step, periods: Indices) -> NDArray:
    """The periods as numbers, or as dates on the local clock."""
    times = step.times(periods)
    return times if step.unit == "number" else (1e3 * times).astype("datetime64[ms]")
