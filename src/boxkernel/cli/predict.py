"""`boxkernel predict`: one row of CSV for each row of data, a batch at a time."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from os.path import isfile
from typing import Any

import numpy as np

from boxkernel.cli.console import Console
from boxkernel.cli.files import (
    check_output,
    check_standard_output,
    layout_of,
    load_model,
    with_event,
)
from boxkernel.cli.rows import as_figures, as_text, write_rows
from boxkernel.fitting.fitted import Model
from boxkernel.model.coding import Classes
from boxkernel.persistence.archive import blaming
from boxkernel.persistence.model_file import load_for_predicting
from boxkernel.readers.batches import batch_rows
from boxkernel.readers.reading import read_batches, read_table
from boxkernel.readers.table import Table
from boxkernel.readers.totals import summing_rows
from boxkernel.runtime.arrays import Indices
from boxkernel.runtime.wording import counted, listed
from boxkernel.table.doubts import Doubts
from boxkernel.table.schema import TypedTable
from boxkernel.workflow.target import Target, check_threshold


def run(args: Namespace, console: Console) -> None:
    check_output(args.output, "CSV", args.data, args.model_file)
    check_standard_output(args.data, args.model_file)
    model = load_model(args.model_file, "used to predict", load_for_predicting)
    _check_options(model, args)
    model = _with_threshold(model, args)
    n_lines = write_rows(_batches(model, args, console), args.output)
    if args.output is not None:
        console.note(f"Predicted {counted(n_lines - 1, 'row')}, for {args.output}.")


def _check_options(model: Model, args: Namespace) -> None:
    check_threshold(args.threshold, Target(model.training.get("target", ""), model.labels))
    if args.positive and not args.reasons:
        raise ValueError("--positive chooses among reasons, so it needs --reasons N.")
    if (args.proba or args.threshold is not None) and not model.has_probabilities:
        advice = "Fit it with --probability" if model.labels else "It is a regression"
        raise ValueError(f"{args.model_file} gives no probabilities. {advice}.")
    if (args.interval is not None or args.quantiles) and model.uncertainty is None:
        advice = "Fit it with --model auto, ridge or rvm"
        if model.labels:
            advice = "It predicts classes, for which there is --proba"
        raise ValueError(f"{args.model_file} gives no intervals. {advice}.")


def _with_threshold(model: Model, args: Namespace) -> Model:
    """A threshold that is given takes the place of a stored one."""
    if args.threshold is None or not isinstance(model.coding, Classes):
        return with_event(model, args.event)
    model = with_event(replace(model, coding=replace(model.coding, threshold=None)), args.event)
    assert isinstance(model.coding, Classes)
    coding = replace(model.coding, threshold=args.threshold, threshold_on_score=False)
    return replace(model, coding=coding)


def _trusting(model_file: str) -> AbstractContextManager[None]:
    """Blame the model file for an unexpected error.

    A sound model refuses rows only with a ValueError or a MemoryError.
    """
    return blaming(model_file, ValueError, MemoryError)


def _batches(model: Model, args: Namespace, console: Console) -> Iterator[list[Any]]:
    """Rows of output. The header comes with the first batch, so a refused file prints nothing."""
    schema, doubts, n_rows = model.schema, Doubts(), 0
    on_screen = args.output is None and sys.stdout.isatty()
    with console.progress("Predicting", "rows", show=not on_screen) as bar:
        layout = replace(layout_of(args, schema), keeps_empty_rows=True)

        @cache
        def totals() -> Indices:
            # Sums need the whole file, and only a pipe cannot be read again.
            is_whole = (not n_rows and len(table) < batch_rows(len(table.columns))) or not isfile(
                args.data
            )
            whole = table if is_whole else read_table(args.data, layout)
            whole = whole.take(np.delete(np.arange(len(whole)), whole.empty_rows()))
            return whole.lines[summing_rows(whole)]

        for table in read_batches(args.data, layout):
            aligned = schema.align(table)
            if list(aligned.columns) != list(table.columns):
                console.note("With no header to go by, columns were matched by position.")
            named = table if table.has_header else aligned
            ids = named.require_all(args.id, "--id")
            columns = [(name, list(map(as_text, named[name].texts()))) for name in ids]
            with _trusting(args.model_file):
                answers = _row_for_row(model, aligned, columns, doubts, totals, args)
            if clash := [name for name, _ in answers if name in ids]:
                raise ValueError(f"--id names {listed(clash)}, which the output has already.")
            columns += answers
            header = [] if n_rows else [[as_text(name) for name, _ in columns]]
            yield [*header, *zip(*(cells for _, cells in columns), strict=True)]
            n_rows += len(table)
            bar.update(len(table))
    doubts.note(table.source)


def _row_for_row(
    model: Model,
    table: Table,
    ids: list[tuple[str, list[str]]],
    doubts: Doubts,
    totals: Callable[[], Indices],
    args: Namespace,
) -> list[tuple[str, list[str]]]:
    """A row whose cells are all missing keeps its place, and gets empty answers.

    So does a row of `totals` that cannot be read, as where the word Total stands among dates.
    """
    schema = model.schema
    # An id is copied as it was typed, so there NA is a value.
    empty = [k for k in schema.empty_rows(table) if not any(cells[k] for _, cells in ids)]
    filled = np.delete(np.arange(len(table)), empty)

    def parsed() -> TypedTable:
        if not len(filled):  # one row is predicted all the same, for the names of the columns
            return schema.parse(table.take(np.array(empty[:1] or [0])))
        return schema.parse(table if len(filled) == len(table) else table.take(filled), doubts)

    try:
        X = parsed()
    except ValueError:
        filled = filled[~np.isin(table.lines[filled], totals())]
        X = parsed()
    if len(filled) == len(table):
        return _answers(model, X, args)
    answers = []
    for name, cells in _answers(model, X, args):
        spread = np.full(len(table), "", dtype=object)
        spread[filled] = cells[: len(filled)]
        answers.append((name, spread.tolist()))
    return answers


def _answers(model: Model, X: TypedTable, args: Namespace) -> list[tuple[str, list[str]]]:
    columns = _predictions(model, X, args)
    if not args.reasons:
        return columns
    from boxkernel.cli.reasons import reason_columns  # which is slow to load

    return columns + reason_columns(model, X, args.reasons, only_positive=args.positive)


def _predictions(model: Model, X: Any, args: Namespace) -> list[tuple[str, list[str]]]:
    rows, coding = model.encoder.transform(X), model.coding
    scores = model.scorer.scores(rows)
    if isinstance(coding, Classes):
        labels = np.array([as_text(label) for label in model.labels], dtype=object)
        columns = [("prediction", labels[coding.winners(scores)].tolist())]
        if args.proba:
            by_class = zip(model.labels, coding.probabilities(scores).T, strict=True)
            columns += [(f"probability_{label}", as_figures(values)) for label, values in by_class]
        return columns
    predicted = coding.predict(scores)
    found = {"prediction": predicted}
    if (args.interval is not None or args.quantiles) and model.uncertainty:
        predictive = model.uncertainty(rows, predicted)
        if args.interval is not None:
            found["lower"], found["upper"] = np.moveaxis(predictive.interval(args.interval), -1, 0)
        if args.quantiles:
            quantiles = np.moveaxis(predictive.quantile(np.array(args.quantiles)), -1, 0)
            found |= {
                f"quantile_{p}": own for p, own in zip(args.quantiles, quantiles, strict=True)
            }
    return [
        (name + suffix, as_figures(values.reshape(len(values), -1)[:, k]))
        for k, suffix in enumerate(model.suffixes)
        for name, values in found.items()
    ]
