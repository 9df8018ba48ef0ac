"""Text tables: cells parted by commas, semicolons, tabs, bars or white space.

The standard library's reader does the splitting, since it alone tells the line of each row and
takes title rows of another width in its stride.
"""

import csv
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, chain, islice

from boxkernel.readers.grid import SAMPLE_ROWS, Numbered, read_grid
from boxkernel.readers.header import count_wanted, usual_width, wanted_names
from boxkernel.readers.layout import Layout
from boxkernel.runtime.limits import MAX_LINE_CHARACTERS
from boxkernel.table.numbers import is_number
from boxkernel.table.table import Table

SEPARATORS = "\t;,| "  # in order of preference where several fit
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
        separator = max(SEPARATORS, key=lambda mark: _merit(sample, mark, layout))
    rows = _split(chain(head, lines), separator, source, skipped)
    yield from read_grid(rows, source, layout, separator=separator)


def _split(lines: Iterable[str], separator: str, source: str, line: int) -> Iterator[Numbered]:
    if separator == " ":
        return _split_at_spaces(lines, line)
    return _split_at(separator, lines, source, line)


def _split_at(separator: str, lines: Iterable[str], source: str, start: int) -> Iterator[Numbered]:
    # An open quote swallows the rest of the file, and the mark put after its end shows that.
    reader = csv.reader(chain(lines, ["\0"]), delimiter=separator, skipinitialspace=True)
    line = start + 1
    with suppress(csv.Error):
        for cells in reader:
            if cells and cells[-1].endswith("\0"):
                if cells == ["\0"]:
                    return
                break
            last = start + reader.line_num
            if last > line and _hides_rows(cells, separator):
                raise ValueError(
                    f'{source}, line {line}: a stray quote (") joins the rows from there to line '
                    f"{last}. Remove it, or write its cell in quotes with the stray one doubled."
                )
            if len(cells) != 1 or not _REMARK.match(cells[0]):
                yield line, cells
            line = last + 1
    raise ValueError(f'{source}, line {line}: a quote (") is opened and never closed.')


def _hides_rows(cells: list[str], separator: str) -> bool:
    """Two stray quotes in a column make one cell of lines that are each as wide as the table."""
    joined = [cell for cell in cells if "\n" in cell]
    if len(joined) != 1 or len(cells) == 1:
        return False
    whole = separator.join(cell if "\n" in cell else "x" for cell in cells)
    lines = [line for line in whole.split("\n") if line]
    if len(lines) < 2 or any(line.count(separator) != len(cells) - 1 for line in lines):
        return False
    # A few lines of prose may have that many commas by chance, but a space follows each of those.
    marks = re.findall(rf"(?<=\S){re.escape(separator)}\s", joined[0])
    return separator == "\t" or len(lines) > 4 or len(marks) < joined[0].count(separator)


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
    even = [row for row in rows if len(row) == width]
    cells = [cell for row in even[-20:] for cell in row[:50]]
    whole = sum(not _UNSPLIT.search(cell) or is_number(cell) for cell in cells) / len(cells)
    wanted = wanted_names(layout)
    named = any(count_wanted(row, wanted) for row in even[:20])
    evenness = len(even) / len(rows) * (0.1 if width == 1 else 0.8 if separator == " " else 1)
    return evenness + whole / 2 + named
