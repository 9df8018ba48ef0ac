"""The charts of what the leading columns do to the answer."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import PercentFormatter

from boxkernel.cli.report.canvas import BLUE, Chart, canvas, clipped, legend
from boxkernel.cli.report.charts import in_units
from boxkernel.cli.report.words import named
from boxkernel.cli.what_if import cell_text, is_ordered, most_changed, output_name
from boxkernel.explanation.explanation import leading_curves
from boxkernel.explanation.subject import Subject
from boxkernel.plots.style import PLAIN, colours, in_dates
from boxkernel.workflow.figures import Evaluation

_MOST_CHARTS, _MOST_LINES = 4, 6


def what_ifs(result: Evaluation) -> list[Chart]:
    """They are of the last fold's model, over all the rows. One that beats no guess gets none."""
    model, data = result.outcomes[result.plan.n_folds - 1].model, result.plan.test
    if model is None or result.importance is None or result.score.value <= result.constant.value:
        return []
    subject = Subject.of(model, data.X)
    curves = leading_curves(subject, pd.Series(result.importance, subject.names), _MOST_CHARTS)
    return [_chart(most_changed(curve, _MOST_LINES), data.target.name) for curve in curves]


def _chart(curve: pd.DataFrame, target: str) -> Chart:
    name, kind = str(curve.index.name), curve.columns[0].partition("_")[0]
    answer = output_name(curve.columns[0]) if curve.shape[1] == 1 else kind
    answer = clipped(f"predicted {target}" if kind == "prediction" else answer, 40)
    scale: Axis
    if is_ordered(curve):
        figure, axes = canvas(clipped(name, 40), answer, height=3.0)
        places, scale = _along(axes, curve.index), axes.yaxis
    else:
        figure, axes = canvas(answer, height=max(3.0, 1 + 0.22 * len(curve)))
        places, scale = _down(axes, curve.index), axes.xaxis
    inks = [BLUE] if curve.shape[1] == 1 else colours(curve.shape[1])
    lines = []
    for (output, answers), ink in zip(curve.items(), inks, strict=True):
        if is_ordered(curve):
            (line,) = axes.plot(places, answers.to_numpy(), ".-", color=ink)
        else:
            (line,) = axes.plot(answers.to_numpy(), places, "o", color=ink)
        lines.append((line, clipped(str(output).partition("_")[2], 12)))
    if len(lines) > 1:
        legend(axes, *lines, guess=None)
    in_units(scale)
    if kind == "probability":
        scale.set_major_formatter(PercentFormatter(1))
    caption = "The model's mean answer, if every row had this value and kept its other cells."
    return Chart(f"What if {named(name)} were different", caption, figure)


def _along(axes: Axes, values: pd.Index) -> np.ndarray:
    """Set up the horizontal axis for amounts, dates or clock times, and give their places."""
    if isinstance(values, pd.DatetimeIndex):
        in_dates(axes.xaxis)
        return values.to_numpy()
    in_units(axes.xaxis)
    axes.xaxis.set_major_formatter(lambda value, _: cell_text(value))
    if isinstance(values, pd.TimedeltaIndex):
        axes.set_xlabel(f"{axes.get_xlabel()} (hour of the day)", **PLAIN)
        return values.total_seconds().to_numpy() / 3600
    return values.to_numpy()


def _down(axes: Axes, levels: pd.Index) -> np.ndarray:
    """The same for categories, which go down the vertical axis."""
    places = np.arange(len(levels))
    axes.set_yticks(places, [clipped(str(level), 24) for level in levels], fontsize=9, **PLAIN)
    axes.set_ylim(len(levels) - 0.5, -0.5)
    axes.grid(axis="y", linewidth=0.4)
    return places
