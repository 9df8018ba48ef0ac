"""The chart of a forecast: predictions and actual values over time."""

import numpy as np

from boxkernel.cli.report.canvas import BLUE, GREY, Chart, canvas, clipped, legend
from boxkernel.cli.report.charts import in_units
from boxkernel.plots.style import in_dates
from boxkernel.table.columns.date import Date
from boxkernel.workflow.figures import Evaluation

#: The most points on a line. The share of a class is noisier than an amount, so it gets fewer.
_OF_AMOUNTS, _OF_SHARES = 120, 30


def over_time(result: Evaluation) -> Chart:
    """Of the test rows. For classes, it shows the share of the event or of the commonest class."""
    data, answers = result.plan.test, result.whole
    name = data.schema.time
    times = data.X.values(name)[np.concatenate([test for _, test in result.plan.folds])]
    actual, predicted, label, most = answers.truth, answers.predicted, data.target.name, _OF_AMOUNTS
    if data.target.classify:
        event = result.plan.event
        shown = np.bincount(answers.truth).argmax() if event is None else event
        actual, label, most = actual == shown, f"share of {data.labels[shown]}", _OF_SHARES
        given = answers.probabilities
        predicted = predicted == shown if given is None else given[:, shown]
    known = ~np.isnan(times)
    moments, places = np.unique(times[known], return_inverse=True)
    periods, weights = places * min(most, len(moments)) // len(moments), answers.weights[known]

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(periods, weights * values[known]) / np.bincount(periods, weights)

    figure, axes = canvas(clipped(name, 40), clipped(label, 40))
    x, column = means(times), data.schema.column(name)
    if isinstance(column, Date):
        x = column.local(x).astype(np.int64).astype("datetime64[s]")
        in_dates(axes.xaxis)
    in_units(axes.yaxis, "accuracy" if data.target.classify else "")  # a share is shown in %
    (true_line,) = axes.plot(x, means(actual), color=GREY, linewidth=1)
    (model_line,) = axes.plot(x, means(predicted), color=BLUE, linewidth=1)
    legend(axes, (true_line, "actual"), (model_line, "predicted"), guess=None)
    caption = "Each period was predicted from earlier rows."
    if result.plan.has_test_file:
        caption = "These are the rows of the test file."
    if len(x) < known.sum():
        caption += " A point is the mean of the rows around that time."
    return Chart("Predictions and actual values over time", caption, figure)
