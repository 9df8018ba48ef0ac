"""Workbooks of Excel (xlsx, xlsb, xls) and OpenDocument (ods), read with calamine."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, time
from itertools import islice
from string import ascii_uppercase
from typing import IO, Any

import pyarrow as pa
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from boxkernel.readers.arrays import to_arrow
from boxkernel.readers.grid import Numbered, read_grid
from boxkernel.readers.header import count_wanted, wanted_names
from boxkernel.readers.layout import Layout
from boxkernel.readers.notes import TableWarning, note
from boxkernel.readers.table import Table, fold
from boxkernel.runtime.limits import MAX_UNPACKED_BYTES, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import listed, quoted

_NO_DATES = 0, time(), date(1899, 12, 30), date(1899, 12, 31)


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
    yield from _tables(
        islice(_rows(sheet, _values(sheet, source)), layout.skip, None), source, layout
    )


def _tables(rows: Iterable[tuple[int, list[Any]]], source: str, layout: Layout) -> Iterator[Table]:
    """The table is found from what the cells show, and its columns are made of what they hold."""
    held: dict[int, list[Any]] = {}

    def shown() -> Iterator[Numbered]:
        for line, values in rows:
            if values:
                held[line] = values
            yield line, _shown(values)

    for table, names, _ in read_grid(shown(), source, layout, separator=None):
        blank = [None] * len(names)
        columns = zip(*(held.pop(line, []) + blank for line in table.lines.tolist()), strict=False)
        yield replace(table, columns=dict(zip(names, map(_column, columns), strict=False)))


def _column(values: tuple[Any, ...]) -> pa.Array:
    """Among dates, the day 0 stands for none. Calamine gives it as the time of day 00:00."""
    if any(isinstance(value, date) for value in values):
        return to_arrow([None if value in _NO_DATES else value for value in values])
    return to_arrow(list(values))


def _shown(values: list[Any]) -> list[str]:
    """A stored fraction has an exponent, so that it says nothing of the decimal mark of text."""
    return ["" if x is None else f"{x:.0e}" if isinstance(x, float) else str(x) for x in values]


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
        rows = list(islice((_shown(row) for _, row in _rows(sheet, sheet.iter_rows()) if row), 50))
        is_table = sum(sum(map(bool, cells)) > 1 for cells in rows) > 1
        return is_table, any(count_wanted(cells, wanted) for cells in rows)

    best = next(sheets)
    # A sheet is parsed whole, so none is opened once a better cannot come.
    while merit(best) < (True, bool(wanted)) and (sheet := next(sheets, None)) is not None:
        best = max(best, sheet, key=merit)
    return best


def _rows(sheet: CalamineSheet, rows: Iterable[list[Any]]) -> Iterator[tuple[int, list[Any]]]:
    """From the first row and column, each to its last filled cell.

    A cell that is merged down several rows gives its value to each of them.
    """
    margin = [None] * (sheet.start or (0, 0))[1]
    tall = sorted(_tall_cells(sheet), reverse=True)
    # For each column, the last row of its latest merged cell, and that cell's value.
    merged: dict[int, tuple[int, Any]] = {}
    for line, values in enumerate(rows, 1):
        cells = [*margin, *map(_value, values)]
        for j, (bottom, value) in merged.items():
            if line - 1 <= bottom:
                cells[j] = value
        while tall and tall[-1][0] < line:
            _, j, bottom = tall.pop()
            if j < len(cells):
                merged[j] = bottom, cells[j]
        while cells and cells[-1] is None:
            cells.pop()
        yield line, cells


def _tall_cells(sheet: CalamineSheet) -> Iterator[tuple[int, int, int]]:
    """The first row, column and last row of each cell that is merged down."""
    with suppress(MergedCellsNotSupported):  # calamine does not read those of ods
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if bottom > top:
                yield top, left, bottom


def _value(value: Any) -> Any:
    """A sheet stores a whole number as a float, and a date as its midnight."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e20 else value
    if isinstance(value, str):
        return value.replace("\r\n", "\n") or None
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    return None if isinstance(value, CellError) else value
