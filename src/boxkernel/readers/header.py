"""Where a table begins among rows of cells, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from boxkernel.readers.cells import MISSING
from boxkernel.readers.layout import Layout
from boxkernel.readers.numerals import is_number
from boxkernel.readers.table import fold

Row = list[str]
MOST_TITLE_ROWS = 50
_EMPTY = {"", *MISSING}
# What the exports of surveys write below their questions.
_SURVEY_MARK = re.compile(r'(Open-Ended )?Response|Other \(please specify\)|\{"ImportId".*')


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells, weighted by itself so that short titles do not prevail."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: counts[width] * min(width, 4))


def wanted_names(layout: Layout) -> set[str]:
    """The expected names that could not just as well be numbers in a row of data."""
    return {fold(name) for name in layout.expected[:1000] if name and not is_number(name)}


def count_wanted(row: Row, wanted: set[str]) -> int:
    return len(wanted.intersection(map(fold, row[:1000] + row[1000:][-1000:])))


def find_start(rows: Sequence[Row], layout: Layout) -> tuple[int, bool]:
    """The number of title rows, and whether a header follows them."""
    lower = rows[len(rows) // 2 :]
    width = usual_width(lower)
    numeric = numeric_columns([row for row in lower if len(row) == width][-20:])
    start = 0
    if layout.skip is None:
        top = rows[:MOST_TITLE_ROWS]
        if layout.header is not False and (named := _named_row(top, width, layout)) is not None:
            return named, True
        start = _first_full_row(top, width, numeric)
    if layout.header is not None:
        return start, layout.header
    return start, _is_header(rows[start:], width, numeric, layout)


def numeric_columns(rows: Sequence[Row]) -> list[int]:
    def lead(cells: Sequence[str]) -> int:
        return sum(1 if is_number(cell) else -1 for cell in cells if cell not in _EMPTY)

    columns = islice(zip(*rows, strict=True), 500)
    return [j for j, cells in enumerate(columns) if lead(cells) > 0]


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _named_row(rows: Sequence[Row], width: int, layout: Layout) -> int | None:
    """The row with most of the expected names; of several, the fullest, and then the first."""
    wanted = wanted_names(layout)
    found = [(count_wanted(row, wanted), _filled(row)) for row in rows]
    best = max(range(len(rows)), key=found.__getitem__)
    names, filled = found[best]
    # A name such as "a" can also be a value, but then it comes again and again.
    is_value = sum(count == names for count, _ in found) > 2 and not (best == 0 and layout.worded)
    if names == 0 or is_value:
        return None
    return best if filled > min(1, width / 2) or len(rows[best]) == width <= 2 else None


def _first_full_row(rows: Sequence[Row], width: int, numeric: list[int]) -> int:
    """The first row that is not a title. A title has words, and leaves most columns empty."""
    usual = sorted(map(_filled, rows))[len(rows) // 2]
    for i, row in enumerate(rows):
        has_numbers = len(row) == width and any(is_number(row[j]) for j in numeric)
        if has_numbers and (is_number(row[0]) or _filled(row) > 2):
            return i
        if len(row) >= width - 1 and _filled(row) >= max(usual - (not row[0]), min(2, width)):
            return i
        if len(row) >= width - 1 and _filled(row) > max(1, width / 2) and not has_numbers:
            return i  # a header that leaves some columns unnamed
        if has_numbers and not any(_is_word_row(later, numeric) for later in rows[i + 1 :]):
            return i  # a row of data with missing values, since no header follows it
    return 0


def _is_word_row(row: Row, numeric: list[int]) -> bool:
    cells = [row[j] for j in numeric if j < len(row) and row[j] not in _EMPTY]
    return sum(map(is_number, cells)) < len(cells) / 2


def count_subheaders(names: Row, rows: Sequence[Row], layout: Layout) -> int:
    """How many of the first rows go on with the header: with units, or with a survey's answers."""
    worded, empty = set(map(fold, layout.worded)), _EMPTY.union(layout.missing)
    for count in (2, 1):
        body = [row for row in rows[count:] if len(row) == len(names)]
        numeric = [j for j in numeric_columns(body[:20]) if fold(names[j]) not in worded]
        # Between a header and a second one stands the text of a survey's questions.
        if body and _is_subheader(rows[count - 1], body, numeric, empty, may_be_units=count == 1):
            return count
    return 0


def _is_subheader(
    row: Row, body: list[Row], numeric: list[int], empty: set[str], *, may_be_units: bool
) -> bool:
    """One word alone may be a slip in a row of data, and so may words beside a filled text cell."""
    cells = {j: cell for j, cell in enumerate(row[: len(body[0])]) if cell not in empty}
    if any(is_number(cells.get(j, "")) for j in numeric):
        return False
    unique = {j for j, cell in cells.items() if all(other[j] != cell for other in body)}
    if marks := [j for j in unique if _SURVEY_MARK.fullmatch(cells[j])]:
        return (len(marks) > 1 or bool(numeric)) and (may_be_units or "{" in cells[marks[0]])
    return (
        may_be_units
        and len(body) >= 3
        and len(cells.keys() & numeric) >= 2
        and all(j in numeric or cell[0] in "-([" for j, cell in cells.items())
        and not any(_is_word_row(other, numeric) for other in body)
    )


def _is_header(rows: Sequence[Row], width: int, numeric: list[int], layout: Layout) -> bool:
    first, body = rows[0], [row for row in rows[1:] if len(row) == width]
    if _is_word_row(first, numeric) or count_wanted(first, wanted_names(layout)):
        return True
    if not layout.usually_header:
        return False
    if _counts_up(first) or (len(layout.expected) > 3 and set(layout.expected) <= set(first)):
        return True
    if not first[0] and [row[0] for row in body[:3]] in (["0", "1", "2"], ["1", "2", "3"]):
        return True  # pandas and R leave the name of their row numbers blank
    if numeric:
        return False
    # In a table of words, columns that repeat their values repeat the first row's if it is data.
    columns = zip(first, map(set, zip(*body, strict=True)), strict=False)
    return not any(cell in values for cell, values in columns if len(values) <= len(body) / 2)


def _counts_up(row: Row) -> bool:
    """Whether a row is 0, 1, 2, ... with perhaps one name, as pandas heads an array."""
    numbers = [cell for cell in row if cell.isdigit()]
    counting = numbers == [str(j) for j in range(len(numbers))]
    return counting and len(numbers) >= max(4, len(row) - 2)
