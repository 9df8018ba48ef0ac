"""The table among numbered rows of cells: what delimited text and workbooks have in common."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np

from boxkernel.readers.batches import batch_rows
from boxkernel.readers.cells import DecimalMark
from boxkernel.readers.header import MOST_TITLE_ROWS, Row, count_subheaders, find_start, usual_width
from boxkernel.readers.layout import Layout
from boxkernel.readers.notes import note
from boxkernel.readers.numerals import is_number, point_lead, readings
from boxkernel.readers.table import Table, distinct_names, fold
from boxkernel.runtime.limits import MAX_COLUMNS, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted

Numbered = tuple[int, Row]
SAMPLE_ROWS = 200
_USUAL_MARKS = {",": ".", ";": ","}
_UNEVEN_TEXT = Message(
    "Look for a missing cell, a separator outside quotes or a footnote; ",
    *(Setting("separator"), " and ", Setting("skip"), " settle the layout."),
)
_UNEVEN_SHEET = "Clear the cells to the right of the table, or give their column a name."


def read_grid(
    rows: Iterable[Numbered], source: str, layout: Layout, *, separator: str | None
) -> Iterator[tuple[Table, list[str], Row]]:
    """Batches of the rows of a text file, or of a sheet where `separator` is None.

    Each is a Table that is still to get its columns, their names, and its cells row by row.
    """
    line_word = "line" if separator else "row"
    empty: deque[Numbered] = deque()
    filled = _setting_aside(rows, empty)
    sample = _sample(filled, source)
    if separator is None:
        sample = _squared(sample)
    names, header, start = _heading(sample, source, layout, separator)
    width, top = len(names), [cells for _, cells in sample[start:]]
    body: Iterator[Numbered] = chain(sample[start:], filled)
    if width > 2 and separator != " ":
        is_footnote = _footnote_test(names[0], top, layout, is_sheet=not separator)
        body = _without_footnotes(body, is_footnote, source, line_word)
    above = sample[start - 1][0] if start else 0
    body = _with_empty(body, empty, above, width, blank_is_row=width == 1 or not separator)
    # Files that were joined end to end have their header again.
    may_repeat = header is not None and width > 1 and not any(map(is_number, header))
    repeated, skipped = header if may_repeat else None, Counter[str]()

    def fitted(line: int, cells: Row) -> Row:
        if (0 < len(cells) < width and separator) or any(map(str.strip, cells[width:])):
            problem = (
                f"{source}, {line_word} {line}: {counted(len(cells), 'cell')}, where the table has "
                f"{width}. "
            )
            raise ValueError(Message(problem, _UNEVEN_TEXT if separator else _UNEVEN_SHEET))
        return (cells + [""] * width)[:width]

    lead = {".": np.inf, ",": -np.inf}.get(layout.decimal or "", 0)
    size = batch_rows(width)
    while True:
        # One flat list: thousands of row lists would keep the garbage collector busy.
        lines, flat = [], []
        for line, cells in body:
            if not cells and not layout.keeps_empty_rows:
                skipped["with no cell filled"] += 1
            elif repeated and cells and repeated[-1] in cells[-1] and _stripped(cells) == repeated:
                skipped["where the header is repeated"] += 1
            else:
                lines.append(line)
                flat += cells if len(cells) == width else fitted(line, cells)
                if len(lines) == size:
                    break
        if not lines:
            for kind, count in skipped.items():
                note(f"Skipped {counted(count, line_word)} of {source} {kind}.")
            return
        if abs(lead) <= 1:
            marked = (cell for cell in flat if "." in cell or "," in cell)
            lead += point_lead(map(readings, islice(marked, 5000)))
        decimal = DecimalMark(lead, _USUAL_MARKS.get(separator or "", ""))
        table = Table(source=source, lines=np.array(lines), line_word=line_word, decimal=decimal)
        table.has_header = header is not None
        yield table, names, flat


def _heading(
    sample: list[Numbered], source: str, layout: Layout, separator: str | None
) -> tuple[list[str], Row | None, int]:
    """The columns' names, the header if there is one, and the number of rows above the data."""
    line_word, rows = "line" if separator else "row", [cells for _, cells in sample]
    start, has_header = find_start(rows, layout)
    if start:
        skipped = f"Skipped {counted(start, line_word)} above the table in {source}"
        where = f", which starts at {line_word} {sample[start][0]} ("
        note(Message(skipped, where, Setting("skip"), ")."))
    names = _names(rows[start:], has_header)
    if not has_header:
        return names, None, start
    if separator and _has_row_names(rows[start:], separator):
        note(f"The header of {source} is one name short, so each row's first cell is its name.")
        names.insert(0, "")
    if layout.header is None and all(map(is_number, names)):
        guess = f"Took the first row of {source} for a header, although of numbers ("
        note(Message(guess, Setting("header", False), ")."))
    count = count_subheaders(names, rows[start + 1 :], layout)
    for line, _ in sample[start + 1 :][:count]:
        note(f"Skipped {line_word} {line} of {source}, which gives units or more of the header.")
    return distinct_names(names, source), rows[start], start + 1 + count


def _setting_aside(rows: Iterable[Numbered], empty: deque[Numbered]) -> Iterator[Numbered]:
    """The filled rows, which alone show the layout. The others go to `empty`."""
    for row in rows:
        if (row[1] and row[1][0].strip()) or any(map(str.strip, row[1])):
            yield row
        else:
            empty.append(row)


def _with_empty(
    rows: Iterable[Numbered], empty: deque[Numbered], above: int, width: int, *, blank_is_row: bool
) -> Iterator[Numbered]:
    """The rows, with the empty ones below the line `above` back in their places, with no cells.

    Bare separators are always a row. A blank line is one only amid a sheet or a single column.
    """
    is_amid = False
    for row in rows:
        while empty and empty[0][0] < row[0]:
            line, cells = empty.popleft()
            if line > above and (
                _is_written(cells, width) or (blank_is_row and (is_amid or width == 1))
            ):
                yield line, []
        is_amid = True
        yield row
    yield from ((line, []) for line, cells in empty if _is_written(cells, width))


def _is_written(cells: Row, width: int) -> bool:
    """Whether an empty row was written as a row: as bare separators, or as "" in one column."""
    return len(cells) > 1 or (width == 1 and len(cells) == 1)


def _stripped(cells: Row) -> Row:
    return [cell.strip("\ufeff \t") for cell in cells]


def _footnote_test(
    name: str, top: list[Row], layout: Layout, *, is_sheet: bool
) -> Callable[[Row, bool], bool]:
    """Whether a last row is a footnote, given whether an empty row stands above it.

    A footnote is a phrase in the first column alone. A row with only its text filled looks the
    same, so where that column holds phrases, a file to predict keeps it.
    """
    firsts = [cells[0] for cells in top if cells[0] and any(cells[1:])]
    is_worded = fold(name) in map(fold, layout.worded)
    has_phrases = any(map(_is_phrase, firsts)) or (is_worded and not firsts)
    has_values = not is_worded and all(re.match(r"\W*\d", cell) for cell in firsts)

    def test(cells: Row, stands_apart: bool) -> bool:
        if not _is_phrase(cells[0].strip()) or any(map(str.strip, cells[1:])):
            return False
        if (len(cells) == 1 and not is_sheet) or (firsts and has_values and not has_phrases):
            return True
        return stands_apart and not (has_phrases and layout.keeps_empty_rows)

    return test


def _is_phrase(text: str) -> bool:
    return " " in text and any(map(str.isalpha, text))


def _without_footnotes(
    rows: Iterable[Numbered], is_footnote: Callable[[Row, bool], bool], source: str, line_word: str
) -> Iterator[Numbered]:
    held: list[Numbered] = []
    last, before = 0, list[str]()
    for line, cells in rows:
        # The first test spares nearly every row the others.
        if last and not (len(cells) > 1 and cells[1]) and len(held) < MOST_TITLE_ROWS:
            end = last + sum(cell.count("\n") for cell in before) * (line_word == "line")
            if is_footnote(cells, bool(held) or line > end + 1):
                held.append((line, cells))
                continue
        if held:
            yield from held
            held.clear()
        last, before = line, cells
        yield line, cells
    if held:
        note(f"Skipped the footnotes of {source}, from {line_word} {held[0][0]}.")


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


def _used_width(rows: list[Row]) -> int:
    """The table's width, without the empty columns that spreadsheets leave on the right."""
    return max(next(j for j in range(len(cells), 0, -1) if cells[j - 1]) for cells in rows)


def _names(rows: list[Row], has_header: bool) -> Row:
    used = _used_width(rows)
    if not has_header:
        width = min(usual_width(rows), used) if len(rows) >= 5 else usual_width(rows)
        return [str(j + 1) for j in range(width)]
    first, *others = rows[0][:used]
    return [first.removeprefix("# "), *others]  # NumPy writes its header as a comment


def _has_row_names(rows: list[Row], separator: str) -> bool:
    """Whether the first column holds row names, to which R gives no header.

    A header that has lost a name, or a stray separator, must not be taken for that.
    """
    header, *body = rows
    if not len(header) + 1 == _used_width(rows) == usual_width(rows[-20:]):
        return False
    firsts = [cells[0] for cells in body if len(cells) > len(header)]
    has_fractions = any(is_number(cell) and not cell.isdigit() for cell in firsts)
    return separator in " \t" or (len(set(firsts)) == len(firsts) and not has_fractions)
