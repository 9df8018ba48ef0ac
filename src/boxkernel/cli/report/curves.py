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


def curves(own: Evaluation) -> list[Chart]:
    """Probabilities, unlike raw scores, are on one scale in all folds, so the rows are pooled."""
    whole, event = own.whole, own.plan.event
    sizes = np.bincount(whole.truth)
    if whole.probabilities is None or np.count_nonzero(sizes) < 2:
        return []
    largest = np.sort(
        np.argsort(-sizes, kind="stable")[: min(_MOST_CURVES, np.count_nonzero(sizes))]
    )
    inks: dict[int, Any] = dict(zip(largest.tolist(), colours(len(largest)), strict=True))
    if event is not None:
        inks = {event: BLUE}
    of = "each class" if event is None else named(own.plan.test.labels[event])
    if event is None and len(inks) < np.count_nonzero(sizes):
        of += f" (the {len(inks)} largest)"
    return [_roc(own, inks, of), _precision(own, inks, of), _calibration(own, of)]


def _finish(axes: Axes, limit: float = 1.0) -> None:
    axes.set(xlim=(-0.02 * limit, 1.02 * limit), ylim=(-0.02 * limit, 1.02 * limit))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if limit > 0.1 else None))


def _draw(own: Evaluation, axes: Axes, inks: dict[int, Any], curve: Any, **style: Any) -> None:
    whole, lines = own.whole, []
    assert whole.probabilities is not None
    for k, ink in inks.items():
        x, y = curve(whole.truth == k, whole.probabilities[:, k], sample_weight=whole.weights)
        (line,) = axes.plot(x, y, color=ink, **style)
        lines.append((line, clipped(own.plan.test.labels[k], 12) if len(inks) > 1 else "model"))
    legend(axes, *lines)
    _finish(axes)


def _roc(own: Evaluation, inks: dict[int, Any], of: str) -> Chart:
    figure, axes = canvas("false alarms, as a share of the other rows", "share caught")
    axes.plot([0, 1], [0, 1], **GUESS)
    _draw(own, axes, inks, lambda *rows, **more: roc_curve(*rows, **more)[:2])
    caption = f"A looser threshold catches more of {of}, and raises more false alarms. "
    return Chart("Catches against false alarms (ROC curve)", caption + "Top left is best.", figure)


def _precision(own: Evaluation, inks: dict[int, Any], of: str) -> Chart:
    figure, axes = canvas("share caught (recall)", "share of alarms that are right (precision)")
    axes.axhline(own.whole.mean(np.isin(own.whole.truth, list(inks))) / len(inks), **GUESS)
    _draw(
        own,
        axes,
        inks,
        lambda *rows, **more: precision_recall_curve(*rows, **more)[1::-1],
        drawstyle="steps-post",
    )
    caption = f"The more of {of} is caught, the fewer alarms are right. Top right is best."
    return Chart("How often an alarm is right (precision-recall curve)", caption, figure)


def _calibration(own: Evaluation, of: str) -> Chart:
    """Of the event's probability, or among more classes of the likeliest one's."""
    whole, event = own.whole, own.plan.event
    assert whole.probabilities is not None
    called = whole.probabilities.argmax(axis=1) if event is None else np.full(len(whole), event)
    said, happened = whole.probabilities[np.arange(len(whole)), called], whole.truth == called
    n_bins = np.clip(len(whole) // own.plan.repeats // _FEWEST_ROWS_A_BIN, 2, _MOST_BINS)
    bins = [rows for rows in np.array_split(np.argsort(said), n_bins) if len(rows)]
    x, y = ([whole[rows].mean(values[rows]) for rows in bins] for values in (said, happened))
    figure, axes = canvas("probability that the model gave", "how often it came true")
    (ideal,) = axes.plot([0, 1], [0, 1], linewidth=1, color=GREY)
    axes.axhline(own.figures["majority_rate"] if event is None else whole.mean(happened), **GUESS)
    (line,) = axes.plot(x, y, "o-", color=BLUE, markersize=4)
    legend(axes, (line, "model"), (ideal, "perfect"))
    _finish(axes, min(1.0, 1.15 * max(*x, *y)) or 1.0)
    subject = "the likeliest class" if event is None else of
    caption = f"Rows grouped by the probability of {subject}. On the grey line, 30% means 30%."
    return Chart("Whether the probabilities hold (calibration)", caption, figure)
