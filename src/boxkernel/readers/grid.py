"""From numbered rows of cells to Tables: what delimited text and workbooks have in common."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from boxkernel.readers.batches import batch_rows
from boxkernel.readers.header import MOST_TITLE_ROWS, Cells, find_start, has_units, usual_width
from boxkernel.readers.layout import Layout
from boxkernel.runtime.limits import MAX_COLUMNS, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted
from boxkernel.table.cells import text_cells
from boxkernel.table.notes import note
from boxkernel.table.numbers import is_number, point_lead, readings, shown_mark
from boxkernel.table.table import Table, distinct_names

Numbered = tuple[int, Cells]
SAMPLE_ROWS = 200
_UNEVEN_TEXT = Message(
    "Look for a missing cell, a separator outside quotes or a footnote; ",
    *(Setting("separator"), " and ", Setting("skip"), " settle the layout."),
)
_UNEVEN_SHEET = "Clear the cells to the right of the table, or give their column a name."


def read_grid(
    rows: Iterable[Numbered], source: str, layout: Layout, *, separator: str | None
) -> Iterator[Table]:
    """Tables from the rows of a text file, or of a sheet where `separator` is None."""
    line_word = "line" if separator else "row"
    empty: deque[Numbered] = deque()
    if layout.keeps_empty_rows:
        filled = _setting_aside(rows, empty)
    else:
        filled = _without_empty(rows, source, line_word)
    sample = _sample(filled, source)
    if separator is None:
        sample = _squared(sample)
    start, has_header = find_start([cells for _, cells in sample], layout)
    if start:
        skipped = f"Skipped {counted(start, line_word)} above the table in {source}"
        where = f", which starts at {line_word} {sample[start][0]} ("
        note(Message(skipped, where, Setting("skip"), ")."))
    top = [cells for _, cells in sample[start:]]
    names = _names(top, has_header)
    if has_header and separator and _has_row_names(top, separator):
        note(f"The header of {source} is one name short, so each row's first cell is its name.")
        names.insert(0, "")
    if has_header and layout.header is None and all(map(is_number, names)):
        guess = f"Took the first row of {source} for a header, although of numbers ("
        note(Message(guess, Setting("header", False), ")."))
    names, width = distinct_names(names, source), len(names)

    def fitted(line: int, cells: Cells) -> Cells:
        if (len(cells) < width and separator) or any(map(str.strip, cells[width:])):
            problem = (
                f"{source}, {line_word} {line}: {counted(len(cells), 'cell')}, where the table has "
                f"{width}. "
            )
            raise ValueError(Message(problem, _UNEVEN_TEXT if separator else _UNEVEN_SHEET))
        return (cells + [""] * width)[:width]

    header = sample[start][1] if has_header else None
    start += has_header
    if has_header and has_units([cells for _, cells in sample[start:]], layout.missing):
        note(f"Skipped {line_word} {sample[start][0]} of {source}, a row of units.")
        start += 1
    decimal = layout.decimal
    lead = 0.0 if decimal is None else np.inf if decimal == "." else -np.inf
    body: Iterator[Numbered] = chain(sample[start:], filled)
    if header is not None and width > 1 and not any(map(is_number, header)):
        body = _without_repeats(body, header, source, line_word)
    if width > 2 and separator != " ":
        body = _without_footnotes(body, source, line_word)
    if layout.keeps_empty_rows:
        above = sample[start - 1][0] if start else 0
        body = _with_empty(body, empty, above, width, blank_is_row=width == 1 or not separator)
    while True:
        # One flat list: thousands of row lists would keep the garbage collector busy.
        lines, flat = [], []
        for line, cells in islice(body, batch_rows(width)):
            lines.append(line)
            flat += cells if len(cells) == width else fitted(line, cells)
        if not lines:
            return
        if decimal is None:
            decimal, lead = _decimal_mark(flat, separator)
        n = len(lines)
        by_column = text_cells(flat).take(np.arange(n * width).reshape(n, width).T.ravel())
        yield Table(
            source,
            {name: by_column.slice(j * n, n) for j, name in enumerate(names)},
            np.array(lines),
            line_word=line_word,
            has_header=has_header,
            decimal=decimal,
            point_lead=lead,
            separator=separator,
        )


def _without_empty(rows: Iterable[Numbered], source: str, line_word: str) -> Iterator[Numbered]:
    """Bare separators amid the data may be meant as a row of missing values, so they get a note."""
    n_filled = n_skipped = pending = first = 0
    for line, cells in rows:
        if any(map(str.strip, cells)):
            n_filled, n_skipped, pending = n_filled + 1, n_skipped + pending, 0
            yield line, cells
        elif n_filled > 1 and (len(cells) > 1 or cells == [""]):
            pending, first = pending + 1, first or line
    if n_skipped:
        note(f"Skipped {counted(n_skipped, 'empty row')} of {source}, from {line_word} {first}.")


def _setting_aside(rows: Iterable[Numbered], empty: deque[Numbered]) -> Iterator[Numbered]:
    """The filled rows, which alone show the layout. The others go to `empty`."""
    for row in rows:
        if any(map(str.strip, row[1])):
            yield row
        else:
            empty.append(row)


def _with_empty(
    rows: Iterable[Numbered], empty: deque[Numbered], above: int, width: int, *, blank_is_row: bool
) -> Iterator[Numbered]:
    """The rows, with the empty ones below the line `above` back in their places.

    Bare separators are always a row. A blank line is one only amid a sheet or a single column.
    """
    is_amid = False
    for row in rows:
        while empty and empty[0][0] < row[0]:
            line, cells = empty.popleft()
            if line > above and (
                _is_written(cells, width) or (blank_is_row and (is_amid or width == 1))
            ):
                yield line, [""] * width
        is_amid = True
        yield row
    yield from ((line, [""] * width) for line, cells in empty if _is_written(cells, width))


def _is_written(cells: Cells, width: int) -> bool:
    """Whether an empty row was written as a row: as bare separators, or as "" in one column."""
    return len(cells) > 1 or (width == 1 and cells == [""])


def _without_repeats(
    rows: Iterable[Numbered], header: Cells, source: str, line_word: str
) -> Iterator[Numbered]:
    """The rows without any repeat of the header, which files joined end to end have."""
    repeats = 0
    for line, cells in rows:
        if cells[-1].strip() == header[-1] and [c.strip("\ufeff \t") for c in cells] == header:
            repeats += 1
        else:
            yield line, cells
    if repeats:
        note(f"Skipped {counted(repeats, line_word)} of {source} where the header is repeated.")


def _without_footnotes(rows: Iterable[Numbered], source: str, line_word: str) -> Iterator[Numbered]:
    """Footnotes end the file, and are each a phrase that stands alone: in its line, or else in
    the first cell of a row below an empty one."""
    held: list[Numbered] = []
    last = 0
    for line, cells in rows:
        stands_apart = last and (held or len(cells) == 1 or line > last + 1)
        if stands_apart and len(held) < MOST_TITLE_ROWS and _is_phrase(cells):
            held.append((line, cells))
            continue
        if held:
            yield from held
            held.clear()
        last = line
        yield line, cells
    if held:
        note(f"Skipped the footnotes of {source}, from {line_word} {held[0][0]}.")


def _is_phrase(cells: Cells) -> bool:
    first, *others = map(str.strip, cells)
    return " " in first and any(map(str.isalpha, first)) and not any(others)


def _sample(rows: Iterator[Numbered], source: str) -> list[Numbered]:
    sample = []
    for line, cells in islice(rows, SAMPLE_ROWS):
        check_limit(len(cells), MAX_COLUMNS, owner=source, unit="columns")
        sample.append((line, [cell.strip() for cell in cells]))
    if not sample:
        raise ValueError(f"{source} has no rows.")
    return sample


def _squared(rows: list[Numbered]) -> list[Numbered]:
    """The rows padded to one width, since a sheet leaves out the empty cells that end a row."""
    width = max(len(cells) for _, cells in rows)
    return [(line, cells + [""] * (width - len(cells))) for line, cells in rows]


def _used_width(rows: list[Cells]) -> int:
    """The table's width, without the empty columns that spreadsheets leave on the right."""
    return max(next(j for j in range(len(cells), 0, -1) if cells[j - 1]) for cells in rows)


def _names(rows: list[Cells], has_header: bool) -> Cells:
    used = _used_width(rows)
    if not has_header:
        width = min(usual_width(rows), used) if len(rows) >= 5 else usual_width(rows)
        return [str(j + 1) for j in range(width)]
    first, *others = rows[0][:used]
    return [first.removeprefix("# "), *others]  # NumPy writes its header as a comment


def _has_row_names(rows: list[Cells], separator: str) -> bool:
    """Whether the first column holds row names, to which R gives no header.

    A header that has lost a name, or a stray separator, must not be taken for that.
    """
    header, *body = rows
    if not len(header) + 1 == _used_width(rows) == usual_width(rows[-20:]):
        return False
    firsts = [cells[0] for cells in body if len(cells) > len(header)]
    has_fractions = any(is_number(cell) and not cell.isdigit() for cell in firsts)
    return separator in " \t" or (len(set(firsts)) == len(firsts) and not has_fractions)


def _decimal_mark(cells: Cells, separator: str | None) -> tuple[str | None, float]:
    """The mark that most cells show, and their `point_lead`.

    Failing that the mark is a point, unless a comma is as likely.
    """
    marked = (cell for cell in cells if "." in cell or "," in cell)
    pairs = [readings(cell) for cell in islice(marked, 5000)]
    has_commas = any(abs(point) > abs(comma) for point, comma in pairs)
    lead = point_lead(pairs)
    return shown_mark(lead) or (None if has_commas or separator == ";" else "."), lead
