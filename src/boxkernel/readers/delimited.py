"""Text tables: cells parted by commas, semicolons, tabs, bars or white space.

The standard library's reader does the splitting, since it alone tells the line of each row and
takes title rows of another width in its stride.
"""

import csv
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, chain, islice, tee

import numpy as np
import pyarrow as pa

from boxkernel.readers.arrays import TEXT
from boxkernel.readers.grid import SAMPLE_ROWS, Numbered, read_grid
from boxkernel.readers.header import count_wanted, usual_width, wanted_names
from boxkernel.readers.layout import Layout
from boxkernel.readers.numerals import is_number
from boxkernel.readers.table import Table
from boxkernel.runtime.limits import MAX_LINE_CHARACTERS

SEPARATORS = "\t;,| "  # in order of preference where several fit
#: The separator of a single column, whose cells may hold any other. No decoded text has it.
_NONE = "\ud800"
_SAMPLE_CHARACTERS = 2**20  # on which each separator is tried
# A cell in quotes, or a run of anything but spaces; a no-break space may part thousands.
_SPACED_CELL = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S+(?:(?<=\d)[\xa0\u202f]\d{3}\b\S*)*)')
_UNSPLIT = re.compile(r"[\t;,|]|\d +[-+]?\d")
_REMARK = re.compile(r"```|#( |$)")


def read_delimited(lines: Iterator[str], source: str, layout: Layout) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    skipped = sum(1 for _ in islice(lines, layout.skip or 0))
    head = list(islice(lines, SAMPLE_ROWS))
    separator = layout.separator
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\W*', head[0])):
        separator, head[0] = separator or declared[1], "\n"
    if not separator:
        sample = head[: 1 + bisect(list(accumulate(map(len, head))), _SAMPLE_CHARACTERS)]
        separator = max((*SEPARATORS, _NONE), key=lambda mark: _merit(sample, mark, layout))
    rows = _split(chain(head, lines), separator, source, skipped)
    for table, names, flat in read_grid(rows, source, layout, separator=separator):
        n = len(table)
        cells = pa.array(flat, TEXT).take(np.arange(len(flat)).reshape(n, -1).T.ravel())
        yield replace(table, columns={name: cells.slice(j * n, n) for j, name in enumerate(names)})


def _split(lines: Iterable[str], separator: str, source: str, line: int) -> Iterator[Numbered]:
    if separator == " ":
        return _split_at_spaces(lines, line)
    return _split_at(separator, lines, source, line)


def _split_at(separator: str, lines: Iterable[str], source: str, start: int) -> Iterator[Numbered]:
    # An open quote swallows the rest of the file, and the mark put after its end shows that.
    lines, raw = tee(chain(lines, ["\0"]))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line, is_below_top, fence = start + 1, False, None
    with suppress(csv.Error):
        for cells in reader:
            if cells and cells[-1].endswith("\0"):
                if cells == ["\0"]:
                    return
                break
            last, text = start + reader.line_num, next(raw)
            if last > line and _hides_rows(cells, [text, *islice(raw, last - line)], separator):
                raise ValueError(
                    f'{source}, line {line}: a stray quote (") joins the rows from there to line '
                    f"{last}. Remove it, or write its cell in quotes with the stray one doubled."
                )
            # Amid a single column, a line that looks like a remark is a row.
            is_row = len(cells) != 1 or not _REMARK.match(text)
            if is_row or (separator == _NONE and is_below_top and text.strip() != fence):
                is_below_top |= bool(cells)
                yield line, cells
            elif text.startswith("```"):
                fence = "```"
            line = last + 1
    raise ValueError(f'{source}, line {line}: a quote (") is opened and never closed.')


def _hides_rows(cells: list[str], lines: list[str], separator: str) -> bool:
    """Whether two stray quotes have made one cell of lines that are each as wide as the table.

    A cell that is quoted as RFC 4180 says is believed, unless its quotes stand alone, as ditto
    marks do. Text with tabs has no such rule, and programs seldom quote it.
    """
    joined = [cell for cell in cells if "\n" in cell]
    if len(joined) != 1 or len(cells) == 1:
        return False
    whole = separator.join(cell if "\n" in cell else "x" for cell in cells)
    parts = [part for part in whole.split("\n") if part]
    if len(parts) < 2 or any(part.count(separator) != len(cells) - 1 for part in parts):
        return False
    try:
        next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    stand_alone = {joined[0][0], joined[0][-1]} <= {separator, "\n"}
    has_rows = any(part.strip(separator) for part in parts[1:-1])
    return separator == "\t" or (stand_alone and has_rows)


def _split_at_spaces(lines: Iterable[str], start: int) -> Iterator[Numbered]:
    def cells(text: str) -> list[str]:
        return [inner.replace('""', '"') or bare for inner, bare in _SPACED_CELL.findall(text)]

    remark, in_table = (0, ""), False
    for line, text in enumerate(lines, start + 1):
        if _REMARK.match(text):
            remark = (line, text.lstrip("#")) if text.startswith("#") else remark
        elif row := cells(text):
            # NumPy writes its header as the last remark above the table.
            if not in_table and len(cells(remark[1])) == len(row) and is_number(row[0]):
                yield remark[0], cells(remark[1])
            in_table = True
            yield line, row


def _merit(head: list[str], separator: str, layout: Layout) -> float:
    """How well a separator parts these lines: into rows of one width, of cells left whole."""
    rows = []
    # The head may end inside a quoted cell, and the separator may be the wrong one.
    with suppress(ValueError):
        for _, cells in _split(head, separator, "", 0):
            if any(map(str.strip, cells)):
                rows.append([cell.strip() for cell in cells])
    if not rows:
        return 0.0
    width = usual_width(rows)
    if width == 1 and separator != _NONE:
        return 0.0
    even = [row for row in rows if len(row) == width]
    cells = [cell for row in even[-20:] for cell in row[:50]]
    whole = sum(not _UNSPLIT.search(cell) or is_number(cell) for cell in cells) / len(cells)
    wanted = wanted_names(layout)
    named = max(count_wanted(row, wanted) for row in even[:20])
    evenness = len(even) / len(rows) * (0.1 if width == 1 else 0.8 if separator == " " else 1)
    return evenness + whole / 2 + 2 * named
