"""The charts of scores, mistakes and columns."""

from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from boxkernel.cli.report.canvas import BLUE, GREY, GUESS, Chart, canvas, clipped, legend, wrapped
from boxkernel.cli.report.words import model_title, plain_name
from boxkernel.cli.scores import amount, count, is_error, is_share
from boxkernel.plots.style import PLAIN
from boxkernel.workflow.comparison import Comparison
from boxkernel.workflow.figures import Evaluation
from boxkernel.workflow.outcomes import importance_scoring, pooled

_MOST_POINTS, _MOST_LABELS, _MOST_CELLS_MARKED, _MOST_COLUMNS = 3000, 30, 8, 12


def in_units(axis: Axis, scoring: str = "") -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    factor, sign = (100, "%") if is_share(scoring) else (1, "")
    axis.set_major_formatter(FuncFormatter(lambda value, _: amount(factor * value) + sign))


def _direction(scoring: str) -> tuple[int, str]:
    """The sign under which a score is shown, and its label on an axis."""
    sign, better = (-1, "lower") if is_error(scoring) else (1, "higher")
    return sign, f"{plain_name(scoring)} ({better} is better)"


def models(comparison: Comparison) -> Chart:
    ranking, leader = comparison.ranking, comparison.machines[comparison.leader]
    sign, label = _direction(leader.measure.name)
    figure, axes = canvas(label, height=1.2 + 0.36 * len(ranking))
    for k, (name, result) in enumerate(ranking.items()):
        colour = GREY if name in comparison.baselines else BLUE
        folds = sign * result.score.folds
        axes.plot(folds, [k] * len(folds), "o", color=colour, alpha=0.25, markersize=4, mew=0)
        axes.plot(sign * result.score.value, k, "D", color=colour)
    titles = [wrapped(model_title(name)) for name in ranking]
    axes.set_yticks(range(len(ranking)), titles, fontsize=8.5)
    axes.set_ylim(len(ranking) - 0.5, -0.5)
    axes.axvline(sign * leader.constant.value, **GUESS)
    axes.xaxis.label.set(x=1, ha="right")
    in_units(axes.xaxis, leader.measure.name)
    legend(axes)
    caption = "A diamond is a model's score, and dots are its single tests. Baselines are grey."
    return Chart("The models side by side", caption, figure)


def folds(result: Evaluation) -> Chart:
    sign, label = _direction(result.measure.name)
    figure, axes = canvas(
        "test" if result.plan.train.times is None else "test, earliest first", label
    )
    tests = range(1, len(result.folds) + 1)
    (points,) = axes.plot(tests, sign * result.score.folds, "o", color=BLUE)
    axes.plot(tests, sign * result.constant.folds, **GUESS)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    in_units(axes.yaxis, result.measure.name)
    legend(axes, (points, "model"))
    caption = "Each test uses other rows. The closer the points, the more certain the score."
    return Chart("How steady the score is", caption, figure)


def confusion(result: Evaluation) -> Chart:
    figure, axes = canvas("predicted", "true")
    counts = result.figures["confusion_matrix"] / result.plan.repeats
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    if len(counts) <= _MOST_CELLS_MARKED:
        for (i, j), share in np.ndenumerate(shares):
            text = f"{count(counts[i, j])}\n{share:.0%}"
            ink = "white" if share > 0.6 else "black"
            axes.text(j, i, text, ha="center", va="center", color=ink, size=12 - len(counts) * 0.7)
    else:
        figure.colorbar(image, format=PercentFormatter(1))
    if len(counts) <= _MOST_LABELS:
        names = list(map(clipped, result.figures["classes"]))
        style: dict[str, Any] = {**PLAIN, "fontsize": 9 if len(names) <= 12 else 6}
        slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if sum(map(len, names)) > 30 else {}
        axes.set_xticks(range(len(names)), names, **style, **slant)
        axes.set_yticks(range(len(names)), names, **style)
    caption = "Where the rows of each true class went. Those on the diagonal are right."
    return Chart("Right and wrong answers (confusion matrix)", caption, figure)


def residuals(result: Evaluation) -> list[Chart]:
    whole, guess = result.whole, pooled(result.guesses)
    step = -(-len(whole) // _MOST_POINTS)
    thinned = f" One row in {step} is shown." if step > 1 else ""
    truth, predicted = whole.truth, whole.predicted
    errors = predicted - truth
    dots: dict[str, Any] = {"color": BLUE, "alpha": 0.4, "mew": 0}
    scatter, axes = canvas("true value", "prediction")
    axes.plot(truth[::step], predicted[::step], ".", **dots)
    ideal = axes.axline((truth.mean(), truth.mean()), slope=1, linewidth=1, color=GREY)
    axes.axhline(guess.mean(guess.predicted), **GUESS)
    legend(axes, (ideal, "perfect"))
    spread, axes = canvas("prediction", "prediction less the true value")
    axes.plot(predicted[::step], errors[::step], ".", **dots)
    zero = axes.axhline(0, linewidth=1, color=GREY)
    for side in (-1, 1):
        axes.axhline(side * result.figures["baseline_rmse"], **GUESS)
    legend(axes, (zero, "perfect"), guess="RMSE of a constant guess")
    histogram, axes = canvas("prediction less the true value", "rows")
    edges = np.histogram_bin_edges(np.r_[errors, guess.predicted - truth], 40).tolist()
    weights = whole.weights / result.plan.repeats
    heights = np.histogram(errors, edges, weights=weights)[0]
    bars = axes.stairs(heights, edges, fill=True, color=BLUE)
    axes.stairs(np.histogram(guess.predicted - truth, edges, weights=weights)[0], edges, **GUESS)
    legend(axes, (bars, "model"))
    for figure in (scatter, spread, histogram):
        in_units(figure.axes[0].xaxis)
        in_units(figure.axes[0].yaxis)
    nearer = "The nearer the grey line, the better."
    widening = "A widening cloud means that large predictions are less certain."
    return [
        Chart("Predictions against the truth", nearer + thinned, scatter),
        Chart("Errors by size of prediction (residuals)", widening + thinned, spread),
        Chart("How large the errors are", "A narrow peak at zero is good.", histogram),
    ]


def columns(result: Evaluation) -> Chart:
    losses = result.importance
    scoring = importance_scoring(result.plan)
    assert losses is not None
    order = np.argsort(-losses, kind="stable")[:_MOST_COLUMNS]
    change = "rise" if is_error(scoring) else "fall"
    figure, axes = canvas(f"{change} in {plain_name(scoring)}", height=1 + 0.26 * len(order))
    axes.barh(range(len(order)), losses[order], 0.65, color=BLUE)
    names = [clipped(result.plan.train.schema.names[j], 26) for j in order]
    axes.set_yticks(range(len(order)), names, fontsize=9, **PLAIN)
    axes.invert_yaxis()
    in_units(axes.xaxis, scoring)
    first = (
        f"The first {len(order)} of {len(losses):,} columns. " if len(order) < len(losses) else ""
    )
    caption = first + "The longer the bar, the more the model relies on that column."
    return Chart("What is lost when a column is shuffled", caption, figure)
