"""The curves of a classifier: of the event among two classes, or else of each class."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import precision_recall_curve, roc_curve

from boxkernel.cli.report.canvas import BLUE, GREY, GUESS, Chart, canvas, clipped, legend
from boxkernel.cli.report.words import named
from boxkernel.plots.style import colours
from boxkernel.workflow.figures import Evaluation

_MOST_CURVES, _MOST_BINS, _FEWEST_ROWS_A_BIN = 8, 10, 20


def curves(result: Evaluation) -> list[Chart]:
    """ROC, precision-recall and calibration curves, from the pooled probabilities of all folds."""
    whole, event = result.whole, result.plan.event
    sizes = np.bincount(whole.truth)
    n_classes = np.count_nonzero(sizes)
    if whole.probabilities is None or n_classes < 2:
        return []
    largest = np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_CURVES, n_classes)])
    inks: dict[int, Any] = dict(zip(largest.tolist(), colours(len(largest)), strict=True))
    if event is not None:
        inks = {event: BLUE}
    of = "each class" if event is None else named(result.plan.test.labels[event])
    if event is None and len(inks) < n_classes:
        of += f" (the {len(inks)} largest)"
    return [_roc(result, inks, of), _precision(result, inks, of), _calibration(result, of)]


def _finish(axes: Axes, limit: float = 1.0) -> None:
    axes.set(xlim=(-0.02 * limit, 1.02 * limit), ylim=(-0.02 * limit, 1.02 * limit))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if limit > 0.1 else None))


def _draw(
    result: Evaluation, axes: Axes, inks: dict[int, Any], curve: Any, x: int, y: int, **style: Any
) -> None:
    """Draw a line for each class. `x` and `y` pick from the arrays that `curve` returns."""
    whole = result.whole
    lines = []
    assert whole.probabilities is not None
    for k, ink in inks.items():
        arrays = curve(whole.truth == k, whole.probabilities[:, k], sample_weight=whole.weights)
        (line,) = axes.plot(arrays[x], arrays[y], color=ink, **style)
        lines.append((line, clipped(result.plan.test.labels[k], 12) if len(inks) > 1 else "model"))
    legend(axes, *lines)
    _finish(axes)


def _roc(result: Evaluation, inks: dict[int, Any], of: str) -> Chart:
    figure, axes = canvas("false alarms, as a share of the other rows", "share caught")
    axes.plot([0, 1], [0, 1], **GUESS)
    _draw(result, axes, inks, roc_curve, x=0, y=1)
    caption = f"A looser threshold catches more of {of}, and raises more false alarms. "
    return Chart("Catches against false alarms (ROC curve)", caption + "Top left is best.", figure)


def _precision(result: Evaluation, inks: dict[int, Any], of: str) -> Chart:
    figure, axes = canvas("share caught (recall)", "share of alarms that are right (precision)")
    axes.axhline(result.whole.mean(np.isin(result.whole.truth, list(inks))) / len(inks), **GUESS)
    _draw(result, axes, inks, precision_recall_curve, x=1, y=0, drawstyle="steps-post")
    caption = f"The more of {of} is caught, the fewer alarms are right. Top right is best."
    return Chart("How often an alarm is right (precision-recall curve)", caption, figure)


def _calibration(result: Evaluation, of: str) -> Chart:
    """The calibration curve of the event, or with more classes of the likeliest class."""
    whole, event = result.whole, result.plan.event
    assert whole.probabilities is not None
    called = whole.probabilities.argmax(axis=1) if event is None else np.full(len(whole), event)
    predicted = whole.probabilities[np.arange(len(whole)), called]
    happened = whole.truth == called
    n_bins = np.clip(len(whole) // result.plan.repeats // _FEWEST_ROWS_A_BIN, 2, _MOST_BINS)
    bins = [rows for rows in np.array_split(np.argsort(predicted), n_bins) if len(rows)]
    x, y = ([whole[rows].mean(values[rows]) for rows in bins] for values in (predicted, happened))
    figure, axes = canvas("probability that the model gave", "how often it came true")
    (ideal,) = axes.plot([0, 1], [0, 1], linewidth=1, color=GREY)
    axes.axhline(
        result.figures["majority_rate"] if event is None else whole.mean(happened), **GUESS
    )
    (line,) = axes.plot(x, y, "o-", color=BLUE, markersize=4)
    legend(axes, (line, "model"), (ideal, "perfect"))
    _finish(axes, min(1.0, 1.15 * max(*x, *y)) or 1.0)
    subject = "the likeliest class" if event is None else of
    caption = f"Rows grouped by the probability of {subject}. On the grey line, 30% means 30%."
    return Chart("Whether the probabilities hold (calibration)", caption, figure)
