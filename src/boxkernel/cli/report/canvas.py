"""What the charts share. Each is a figure that no global state knows of."""

import textwrap
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from boxkernel.cli.console import printable
from boxkernel.plots.style import PLAIN, add_legend

BLUE, GREY, ORANGE = "#1f5fa8", "#6b737d", "#b4530f"
#: A constant guess looks the same on every chart.
GUESS: dict[str, Any] = {"linestyle": "--", "linewidth": 1.2, "color": ORANGE}


class Chart(NamedTuple):
    title: str
    caption: str
    figure: Figure


def canvas(x_label: str, y_label: str = "", height: float = 3.7) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.8, height), layout="constrained")
    axes = figure.subplots()
    axes.set_xlabel(printable(x_label), **PLAIN)
    axes.set_ylabel(printable(y_label), **PLAIN)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def legend(axes: Axes, *entries: tuple[Any, str], guess: str | None = "constant guess") -> None:
    """Add a legend above the chart, where it covers nothing."""
    every = [*entries, (Line2D([], [], **GUESS), guess)] if guess else list(entries)
    across = 2 if len(every) > 3 else 3
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": across, "frameon": False}
    add_legend(axes, every, columnspacing=1, handlelength=1.6, borderpad=0, **place)


def clipped(name: str, most: int = 18) -> str:
    name = printable(name)
    return name if len(name) <= most else name[: most - 1] + "…"


def wrapped(name: str) -> str:
    return textwrap.fill(name, 24)
