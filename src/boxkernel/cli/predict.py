"""`boxkernel predict`: one row of CSV for each row of data, a batch at a time."""

import csv
import io
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from boxkernel.cli.console import Console, printable
from boxkernel.cli.files import check_output, check_standard_output, layout_of
from boxkernel.persistence.archive import blaming
from boxkernel.persistence.atomic import replacing
from boxkernel.persistence.model_file import load
from boxkernel.readers.reading import read_batches
from boxkernel.runtime.wording import counted, listed
from boxkernel.table.doubts import Doubts
from boxkernel.table.numbers import is_number
from boxkernel.workflow.table_model import TableModel, check_threshold


def run(args: Namespace, console: Console) -> None:
    check_output(args.output, "CSV", args.data, args.model_file)
    check_standard_output(args.data, args.model_file)
    model = load(args.model_file)
    with _trusting(args.model_file):
        model = TableModel.around(model)
        _check_options(model, args)
    if args.threshold is not None:
        model = replace(model, threshold=args.threshold)
    batches = _batches(model, args, console)
    if args.output is None:
        for rows in batches:
            shown = [list(map(printable, row)) for row in rows] if sys.stdout.isatty() else rows
            sys.stdout.write(_csv(shown))
        return
    n_lines = 0
    with replacing(args.output) as stream:
        for rows in batches:
            stream.write(_csv(rows).encode())
            n_lines += len(rows)
    console.note(f"Predicted {counted(n_lines - 1, 'row')}, for {args.output}.")


def _check_options(model: TableModel, args: Namespace) -> None:
    check_threshold(args.threshold, model.target)
    if (args.proba or args.threshold is not None) and not hasattr(model, "predict_proba"):
        advice = "Fit it with --probability" if model.target.classify else "It is a regression"
        raise ValueError(f"{args.model_file} gives no probabilities. {advice}.")
    if args.interval is not None and not hasattr(model, "predict_interval"):
        advice = "Fit it with --model auto, ridge or rvm"
        if model.target.classify:
            advice = "It predicts classes, for which there is --proba"
        raise ValueError(f"{args.model_file} gives no intervals. {advice}.")


def _trusting(model_file: str) -> AbstractContextManager[None]:
    """A sound model refuses rows only in these two ways, so any other error is the file's."""
    return blaming(model_file, ValueError, MemoryError)


def _batches(model: TableModel, args: Namespace, console: Console) -> Iterator[list[Any]]:
    """Rows of output. The header comes with the first batch, so a refused file prints nothing."""
    doubts, n_rows = Doubts(), 0
    on_screen = args.output is None and sys.stdout.isatty()
    with console.progress("Predicting", "rows", show=not on_screen) as bar:
        for table in read_batches(args.data, layout_of(args, model.schema)):
            aligned = model.schema.align(table)
            if list(aligned.columns) != list(table.columns):
                console.note("With no header to go by, columns were matched by position.")
            named = table if table.has_header else aligned
            ids = named.require_all(args.id, "--id")
            columns = [(name, list(map(as_text, named.typed(name)))) for name in ids]
            with _trusting(args.model_file):
                X = model.schema.matrix(aligned, doubts)
                answers = _predictions(model.of_matrices(), X, args)
            if clash := [name for name, _ in answers if name in ids]:
                raise ValueError(f"--id names {listed(clash)}, which the output has already.")
            columns += answers
            header = [] if n_rows else [[as_text(name) for name, _ in columns]]
            yield [*header, *zip(*(cells for _, cells in columns), strict=True)]
            n_rows += len(table)
            bar.update(len(table))
    doubts.note(table.source)


def _predictions(model: TableModel, X: Any, args: Namespace) -> list[tuple[str, list[str]]]:
    predicted = model.predict(X)
    if model.target.classify:
        labels = np.array([as_text(label) for label in model.target.labels], dtype=object)
        columns = [("prediction", labels[np.searchsorted(model.classes_, predicted)].tolist())]
    elif predicted.ndim == 1:
        columns = [("prediction", _figures(predicted))]
    else:
        columns = [(f"prediction_{j}", _figures(part)) for j, part in enumerate(predicted.T, 1)]
    if args.proba:
        probabilities = zip(model.target.labels, model.predict_proba(X).T, strict=True)
        columns += [(f"probability_{label}", _figures(chance)) for label, chance in probabilities]
    if args.interval is not None:
        if predicted.ndim > 1:
            raise ValueError("--interval needs a model of one target.")
        lower, upper = model.predict_interval(X, args.interval).T
        columns += [("lower", _figures(lower)), ("upper", _figures(upper))]
    return columns


def _figures(values: np.ndarray) -> list[str]:
    return [f"{value:.12g}" for value in values.tolist()]


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell such as =1+1 as a formula, unless an apostrophe leads it."""
    first = cell.lstrip()[:1]
    is_formula = first in ("=", "@") or (first in ("+", "-") and not is_number(cell))
    return f"'{cell}" if is_formula and len(cell) > 1 else cell


def _csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
