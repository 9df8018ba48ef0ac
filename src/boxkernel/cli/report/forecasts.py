"""The report's parts on regular series: their scores, and charts of their forecasts."""

import numpy as np

from boxkernel.cli.backtest import score_rows, simple_rule
from boxkernel.cli.report.canvas import GUESS, Chart, canvas, clipped, legend
from boxkernel.cli.report.charts import in_units
from boxkernel.forecast.panel import Panel
from boxkernel.plots.forecasts import Outlook, draw_forecast, times_of
from boxkernel.workflow.backtest import Backtest

_TYPICAL, _WORST = 4, 2  # series that are drawn


def cards(backtest: Backtest) -> list[tuple[str, str, str]]:
    return [(own, name, f"seasonal naive: {naive}") for name, own, naive in score_rows(backtest)]


def terms(backtest: Backtest) -> dict[str, str]:
    return {
        "Seasonal naive forecast": (
            f"The simple rule of {simple_rule(backtest)} before each test. A series with no "
            "more than a season behind it repeats its last value."
        ),
        "MASE": (
            "The mean absolute scaled error. Each miss is divided by the simple rule's usual miss "
            "in that series' past, so small and large series count alike. Lower is better."
        ),
        "Weighted quantile loss": (
            "The error of the whole range of outcomes, as a share of the actual values. Large "
            "series count most. Lower is better."
        ),
    }


def charts(backtest: Backtest) -> list[Chart]:
    """The worst series, and some others from all over the table."""
    tested = np.unique(backtest.rows.series)
    worst = [series for series, _, _ in backtest.worst[:_WORST]]
    others = np.setdiff1d(tested, worst)
    others = others[:: max(len(others) // _TYPICAL, 1)][:_TYPICAL]
    history = _with_tested_rows(backtest)
    drawn = [_chart(backtest, history, series, "") for series in others]
    remark = " This series is among the worst." if len(tested) > _WORST else ""
    return drawn + [_chart(backtest, history, series, remark) for series in worst]


def _with_tested_rows(backtest: Backtest) -> Panel:
    """The whole of each series. A test file's rows are not among the training rows."""
    rows = backtest.rows
    series, periods, y = backtest.series.panel.rows()
    return Panel.of(np.r_[series, rows.series], np.r_[periods, rows.period], np.r_[y, rows.truth])


def _chart(backtest: Backtest, history: Panel, series: int, remark: str) -> Chart:
    rows, data, step = backtest.rows, backtest.series.data, backtest.series.roles.step
    own = np.flatnonzero(rows.series == series)
    own = own[rows.fold[own] == rows.fold[own].max()]
    own = own[np.argsort(rows.period[own])]
    band = rows.deciles[own][:, [0, -1]]
    name, periods = backtest.series.name(series), rows.period[own]
    has_band = np.isfinite(band).all()
    outlook = Outlook(name, series, periods, rows.median[own], band if has_band else None)
    figure, axes = canvas(clipped(data.schema.time, 40), clipped(data.target.name, 40), 3.2)
    entries = draw_forecast(axes, outlook, history, step, "80% interval")
    axes.plot(times_of(step, periods), rows.naive[own], **GUESS)
    in_units(axes.yaxis)
    legend(axes, *entries, guess="seasonal naive")
    caption = "The latest test of this series, forecast from the rows before it."
    return Chart(f"History and forecast: {clipped(name, 40)}", caption + remark, figure)
