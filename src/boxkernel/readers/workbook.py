"""Excel workbooks (xlsx), read row by row with openpyxl."""

import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import IO, Any

import openpyxl
from openpyxl.worksheet._reader import DATA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.xml.functions import iterparse

from boxkernel.readers.grid import Numbered, read_grid
from boxkernel.readers.header import count_wanted, wanted_names
from boxkernel.readers.layout import Layout
from boxkernel.runtime.limits import MAX_UNPACKED_BYTES, check_limit
from boxkernel.runtime.wording import listed, quoted
from boxkernel.tabular.table import Table, fold

log = logging.getLogger(__name__)


def read_workbook(stream: IO[bytes], source: str, layout: Layout) -> Iterator[Table]:
    sheets = _open(stream, source)
    titles = [sheet.title for sheet in sheets]
    if layout.sheet is None:
        sheet = _likeliest(sheets, source, layout)
        if len(sheets) > 1:
            log.info(f"Read the sheet {quoted(sheet.title)} of {listed(titles)} (--sheet).")
    elif fold(layout.sheet) in map(fold, titles):
        sheet = sheets[list(map(fold, titles)).index(fold(layout.sheet))]
    else:
        raise ValueError(f"{source} has no sheet {quoted(layout.sheet)}, only {listed(titles)}.")
    rows = (row for row in _rows(sheet, source) if row[0] > (layout.skip or 0))
    yield from read_grid(rows, source, layout, separator=None)


def _damaged(source: str, error: Exception) -> ValueError:
    return ValueError(f"{source} is not an xlsx workbook, or is damaged ({error}).")


def _open(stream: IO[bytes], source: str) -> list[Any]:
    # The ZIP and XML parsers raise errors of many kinds on a damaged file.
    try:
        size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
    except Exception as error:
        raise _damaged(source, error) from None
    check_limit(size, MAX_UNPACKED_BYTES, owner=source, unit="bytes when unpacked")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not used
            sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
    except Exception as error:
        raise _damaged(source, error) from None
    if not sheets:
        raise ValueError(f"{source} has no sheets.")
    return sheets


def _likeliest(sheets: list[Any], source: str, layout: Layout) -> Any:
    """The first visible sheet that names an expected column, or else that holds a table."""
    wanted = wanted_names(layout)

    def merit(sheet: Any) -> tuple[bool, bool, bool]:
        rows = [cells for _, cells in islice(_rows(sheet, source), 50)]
        named = any(count_wanted(cells, wanted) for cells in rows)
        is_table = sum(sum(map(bool, cells)) > 1 for cells in rows) > 1
        return sheet.sheet_state == "visible", is_table, named

    return max(sheets, key=merit) if len(sheets) > 1 else sheets[0]


def _rows(sheet: Any, source: str) -> Iterator[Numbered]:
    try:
        for line, cells in _parsed_rows(sheet):
            texts = {cell["column"]: _text(cell["value"]) for cell in cells}
            yield line, [texts.get(j + 1, "") for j in range(max(texts, default=0))]
    except Exception as error:
        raise _damaged(source, error) from None


def _parsed_rows(sheet: Any) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """openpyxl's own parser of a row, without `iter_rows`, which keeps a record of every row."""
    book = sheet.parent
    with sheet._get_source() as xml:
        parser = WorkSheetParser(
            xml,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for event, element in iterparse(xml, ("start", "end")):
            if element.tag == DATA_TAG:
                rows = element
            elif element.tag == ROW_TAG and event == "end":
                yield parser.parse_row(element)
                parser.row_dimensions.clear()
                rows.clear()


def _text(value: Any) -> str:
    if isinstance(value, datetime):  # a sheet stores a date as its midnight
        return str(value).removesuffix(" 00:00:00")
    text = "" if value is None else str(value)
    # A stored 1.234 must not pass for 1234 in a sheet whose text cells have decimal commas.
    is_unclear = isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)
    return text + "0" if is_unclear else text
