"""Workbooks of Excel (xlsx, xlsb, xls) and OpenDocument (ods), read with calamine."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from itertools import islice
from string import ascii_uppercase
from typing import IO, Any

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from boxkernel.readers.grid import Numbered, read_grid
from boxkernel.readers.header import count_wanted, wanted_names
from boxkernel.readers.layout import Layout
from boxkernel.runtime.limits import MAX_UNPACKED_BYTES, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import listed, quoted
from boxkernel.table.notes import TableWarning, note
from boxkernel.table.numbers import clear_text
from boxkernel.table.table import Table, fold


def read_workbook(stream: IO[bytes], source: str, layout: Layout) -> Iterator[Table]:
    book = _open(stream, source)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if not titles:
        raise ValueError(f"{source} has no sheets.")
    if layout.sheet is None:
        shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        sheet = _likeliest((_sheet(book, title, source) for title in shown or titles), layout)
        if len(titles) > 1:
            choice = f"Read the sheet {quoted(sheet.name)} of {listed(titles)} ("
            note(Message(choice, Setting("sheet"), ")."))
    elif named := [title for title in titles if fold(title) == fold(layout.sheet)]:
        sheet = _sheet(book, named[0], source)
    else:
        raise ValueError(f"{source} has no sheet {quoted(layout.sheet)}, only {listed(titles)}.")
    rows = _rows(sheet, _values(sheet, source))
    yield from read_grid(islice(rows, layout.skip, None), source, layout, separator=None)


@contextmanager
def _blaming(problem: str) -> Iterator[None]:
    """Report any error of a parser as this problem.

    A damaged file raises errors of many kinds, and those from Rust are not even Exceptions.
    """
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise ValueError(f"{problem} ({str(error)[:200]}).") from None


def _open(stream: IO[bytes], source: str) -> CalamineWorkbook:
    problem = f"{source} is an old or encrypted Excel file that cannot be read: save it as xlsx"
    if stream.read(2) == b"PK":
        problem = f"{source} is not an xlsx workbook, or is damaged"
        with _blaming(problem):
            archive = zipfile.ZipFile(stream)
        size = sum(member.file_size for member in archive.infolist())
        check_limit(size, MAX_UNPACKED_BYTES, owner=source, unit="bytes when unpacked")
    stream.seek(0)
    with _blaming(problem):
        return CalamineWorkbook.from_filelike(stream)


def _values(sheet: CalamineSheet, source: str) -> Iterator[list[Any]]:
    """Each row's values, with a warning at the first formula that failed.

    #N/A is no failure, as people mean it as a missing cell.
    """
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for line, values in enumerate(rows, 1):
        yield values
        if CellError not in map(type, values):
            continue
        for j, cell in enumerate(values, (sheet.start or (0, 0))[1]):
            if isinstance(cell, CellError) and cell.value != "#N/A":
                warn(
                    f"A sheet of {source} holds the error {quoted(cell.value)} in its cell "
                    f"{_letters(j)}{line}. Any such cell in the table is read as missing.",
                    TableWarning,
                )
                yield from rows
                return


def _letters(column: int) -> str:
    """A column's name in a spreadsheet: A for 0, and AA for 26."""
    before, last = divmod(column, 26)
    return (_letters(before - 1) if before else "") + ascii_uppercase[last]


def _sheet(book: CalamineWorkbook, title: str, source: str) -> CalamineSheet:
    with _blaming(f"{source}: the sheet {quoted(title)} is damaged, or its cells span too much"):
        try:
            return book.get_sheet_by_name(title, load_merged_cells=True)
        except MergedCellsNotSupported:
            return book.get_sheet_by_name(title, load_merged_cells=False)


def _likeliest(sheets: Iterator[CalamineSheet], layout: Layout) -> CalamineSheet:
    """The first sheet with a table that names an expected column, or else with any table."""
    wanted = wanted_names(layout)

    def merit(sheet: CalamineSheet) -> tuple[bool, bool]:
        rows = list(islice((cells for _, cells in _rows(sheet, sheet.iter_rows()) if cells), 50))
        is_table = sum(sum(map(bool, cells)) > 1 for cells in rows) > 1
        return is_table, any(count_wanted(cells, wanted) for cells in rows)

    best = next(sheets)
    # A sheet is parsed whole, so none is opened once a better cannot come.
    while merit(best) < (True, bool(wanted)) and (sheet := next(sheets, None)) is not None:
        best = max(best, sheet, key=merit)
    return best


def _rows(sheet: CalamineSheet, rows: Iterable[list[Any]]) -> Iterator[Numbered]:
    """From the first row and column, each to its last filled cell.

    A cell that is merged down several rows gives its value to each of them.
    """
    margin = [""] * (sheet.start or (0, 0))[1]
    tall = sorted(_tall_cells(sheet), reverse=True)
    # For each column, the last row of its latest merged cell, and that cell's value.
    merged: dict[int, tuple[int, str]] = {}
    for line, values in enumerate(rows, 1):
        cells = [*margin, *map(_text, values)]
        for j, (bottom, value) in merged.items():
            if line - 1 <= bottom:
                cells[j] = value
        while tall and tall[-1][0] < line:
            _, j, bottom = tall.pop()
            if j < len(cells):
                merged[j] = bottom, cells[j]
        while cells and not cells[-1]:
            cells.pop()
        yield line, cells


def _tall_cells(sheet: CalamineSheet) -> Iterator[tuple[int, int, int]]:
    """The first row, column and last row of each cell that is merged down."""
    with suppress(MergedCellsNotSupported):  # calamine does not read those of ods
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if bottom > top:
                yield top, left, bottom


def _text(value: Any) -> str:
    if isinstance(value, CellError):
        return ""
    if isinstance(value, datetime):  # a sheet stores a date as its midnight
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e20:
        return str(int(value))
    if isinstance(value, timedelta) and not value.days:  # or else it would pass for a time of day
        return f"0 days {value}"
    return clear_text(value).replace("\r\n", "\n")
