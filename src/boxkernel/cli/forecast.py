"""`boxkernel forecast`: the next steps of each series as CSV, from a table or a saved model."""

import os
import zipfile
from argparse import Namespace
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from boxkernel.auto.forecaster import AutoKernelForecaster
from boxkernel.cli.console import Console
from boxkernel.cli.files import (
    check_output,
    check_picture,
    check_standard_output,
    layout_of,
    load_model,
)
from boxkernel.cli.options import LIMITS, flag
from boxkernel.cli.rows import as_figures, as_text, write_rows
from boxkernel.cli.series import forecaster_recipe, read_series
from boxkernel.forecast.panel import Panel
from boxkernel.persistence.archive import MANIFEST, blaming
from boxkernel.readers.reading import read_table
from boxkernel.readers.table import Table
from boxkernel.runtime.wording import counted, listed

_FOR_TRAINING = (
    "target",
    "time",
    "series",
    "drop",
    "keep",
    "categorical",
    "text",
    "bounds",
    *LIMITS,
)


class _Source(NamedTuple):
    """A fitted forecaster, with the true past of its series and their future rows, where known."""

    forecaster: AutoKernelForecaster
    target: str
    history: Panel | None
    future: Table | None = None


def run(args: Namespace, console: Console) -> None:
    inputs = [path for path in (args.data, args.future) if path is not None]
    check_output(args.output, "CSV", *inputs)
    check_picture(args.plot, *inputs)
    check_standard_output(*inputs)
    if args.future == args.data == "-":
        raise ValueError("Standard input cannot be both DATA and --future.")
    source = _saved(args) if _is_model_file(args.data) else _fitted(args, console)
    forecaster, future = source.forecaster, _future(source, args, console)
    with blaming(args.data, ValueError, MemoryError):
        frame = forecaster.forecast(args.horizon, future=future, quantiles=args.quantiles)
    if args.plot is not None:
        from boxkernel.cli.picture import plot_forecast  # Matplotlib is slow to load

        plot_forecast(frame, forecaster, source.history, source.target, args, console)
    header = [as_text(str(name)) for name in frame.columns]
    rows = zip(*(_cells(column) for _, column in frame.items()), strict=True)
    write_rows([[header, *rows]], args.output)
    if args.output is not None:
        console.note(f"Forecast {counted(len(frame), 'row')}, for {args.output}.")


def _is_model_file(path: str) -> bool:
    """A workbook is an archive too, but has no manifest. A pipe cannot be looked into."""
    if os.path.isfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    return path.endswith(".model")


def _saved(args: Namespace) -> _Source:
    if given := [flag(name) for name in _FOR_TRAINING if getattr(args, name) not in (None, [])]:
        raise ValueError(f"{args.data} is fitted already, so it takes no {' or '.join(given)}.")
    model = load_model(args.data, "used to forecast")
    if not isinstance(forecaster := model.estimator, AutoKernelForecaster):
        raise ValueError(
            f"{args.data} is not a forecaster. Fit one with --time and --horizon, or give this "
            "model its rows with predict."
        )
    assert forecaster.forecast_ is not None
    # The values that the model keeps are without the effects of holidays and other columns.
    history = forecaster.forecast_.history if forecaster.forecast_.effects is None else None
    return _Source(forecaster, model.training.get("target", ""), history)


def _fitted(args: Namespace, console: Console) -> _Source:
    if args.horizon is None:
        raise ValueError(f"Give --horizon, the number of steps to forecast from {args.data}.")
    table, data = read_series(args)
    model = forecaster_recipe(args, data).fit_final(data, verbose=console.shows_progress)
    forecaster, forecast = model.machine, model.machine.forecast_
    past = forecast.locate(data.X.under(model.schema).features())
    history = Panel.of(past.series, past.index, data.y)
    empty = table.take(np.flatnonzero(table[data.target.name].levels()[1] < 0))
    future = None
    if len(empty):
        ahead = forecast.locate(model.schema.parse(empty).features()).ahead
        future = empty.take(np.flatnonzero(ahead > 0)) if ahead.max() > 0 else None
    return _Source(forecaster, data.target.name, history, future)


def _future(source: _Source, args: Namespace, console: Console) -> pa.Table | None:
    """The columns that are known ahead: those of --future, or else of DATA's later rows."""
    schema, needed, table = source.forecaster.schema_, source.forecaster.known_ahead_, source.future
    if not needed:
        if args.future is not None:
            console.note("The forecast uses no column that is known ahead, so --future is unused.")
        return None
    if args.future is not None:
        table = schema.align(read_table(args.future, layout_of(args, schema)))
        schema.parse(table)  # so that a bad cell is refused by its file and line
    if table is None:
        return None
    console.note(f"The forecast takes {listed(needed)} from {table.source}.")
    found = zip(schema.names, table.find_all(schema.names), strict=True)
    return pa.table({name: table[own].array for name, own in found})


def _cells(column: pd.Series) -> list[str]:
    """pandas writes times that are all at midnight as plain dates."""
    texts = as_figures(column.to_numpy()) if column.dtype.kind == "f" else column.astype(str)
    cells = zip(texts, column.isna(), strict=True)
    return ["" if is_missing else as_text(text) for text, is_missing in cells]
