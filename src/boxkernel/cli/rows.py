"""Rows of CSV as a command's answer, with cells that are safe in spreadsheets and terminals."""

import csv
import io
import sys
from collections.abc import Iterable, Sequence

import numpy as np

from boxkernel.cli.console import printable
from boxkernel.persistence.atomic import replacing
from boxkernel.readers.numerals import is_number


def write_rows(batches: Iterable[Sequence[Sequence[str]]], path: str | None) -> int:
    """Write to standard output as the batches come, or to a file whole. Returns the row count."""
    count = 0
    if path is None:
        for rows in batches:
            shown = [list(map(printable, row)) for row in rows] if sys.stdout.isatty() else rows
            sys.stdout.write(_csv(shown))
            count += len(rows)
        return count
    with replacing(path) as stream:
        for rows in batches:
            stream.write(_csv(rows).encode())
            count += len(rows)
    return count


def as_figures(values: np.ndarray) -> list[str]:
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
