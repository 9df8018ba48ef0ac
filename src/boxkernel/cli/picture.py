"""The picture that `boxkernel forecast --plot` writes."""

import os
import warnings
from argparse import Namespace

import numpy as np
import pandas as pd

from boxkernel.auto.forecaster import AutoKernelForecaster
from boxkernel.cli.console import Console
from boxkernel.forecast.panel import Panel
from boxkernel.persistence.atomic import replacing
from boxkernel.plots.forecasts import MOST_SERIES, Outlook, forecast_figure


def plot_forecast(
    frame: pd.DataFrame,
    forecaster: AutoKernelForecaster,
    history: Panel | None,
    target: str,
    args: Namespace,
    console: Console,
) -> None:
    """Draw the first series of the forecast's `frame`, with a band between its outer quantiles."""
    forecast, labels = forecaster.forecast_, forecaster.labels_
    assert forecast is not None
    ends, low, high = forecast.history.ends, min(args.quantiles), max(args.quantiles)
    horizon, outlooks = len(frame) // len(ends), []
    for k, series in enumerate(labels.order(len(ends))[:MOST_SERIES]):
        rows = frame.iloc[k * horizon : (k + 1) * horizon]
        name = ", ".join(str(cells[series]) for cells in labels.series.values())
        periods = ends[series] + 1 + np.arange(horizon)
        band = rows[[f"quantile_{low}", f"quantile_{high}"]].to_numpy() if low < high else None
        outlooks.append(Outlook(name, series, periods, rows["prediction"].to_numpy(), band))
    if len(ends) > MOST_SERIES:
        console.note(f"{args.plot} shows the first {MOST_SERIES} of {len(ends):,} series.")
    if history is None:
        console.note(
            f"{args.plot} shows no history, since this model keeps it only net of known effects. "
            "Forecast from the table to see it."
        )
    band_name = f"quantiles {low:g} to {high:g}"
    figure = forecast_figure(outlooks, history, forecast.roles.step, target, band_name)
    with replacing(args.plot) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(stream, format=os.path.splitext(args.plot)[1][1:].lower())
