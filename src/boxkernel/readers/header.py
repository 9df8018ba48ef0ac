"""Where a table begins among rows of cells, and whether its first row names the columns."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from boxkernel.readers.layout import Layout
from boxkernel.table.numbers import MISSING, is_number
from boxkernel.table.table import fold

Cells = list[str]
MOST_TITLE_ROWS = 50


def usual_width(rows: Sequence[Cells]) -> int:
    """The commonest number of cells, weighted by itself so that short titles do not prevail."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: counts[width] * min(width, 4))


def wanted_names(layout: Layout) -> set[str]:
    """The expected names that could not just as well be numbers in a row of data."""
    return {fold(name) for name in layout.expected[:1000] if name and not is_number(name)}


def count_wanted(row: Cells, wanted: set[str]) -> int:
    return len(wanted.intersection(map(fold, row[:1000] + row[1000:][-1000:])))


def find_start(rows: Sequence[Cells], layout: Layout) -> tuple[int, bool]:
    """The number of title rows, and whether a header follows them."""
    lower = rows[len(rows) // 2 :]
    width = usual_width(lower)
    numeric = _numeric_columns([row for row in lower if len(row) == width][-20:])
    start = 0
    if layout.skip is None:
        top = rows[:MOST_TITLE_ROWS]
        if layout.header is not False and (named := _named_row(top, width, layout)) is not None:
            return named, True
        start = _first_full_row(top, width, numeric)
    if layout.header is not None:
        return start, layout.header
    return start, _is_header(rows[start:], width, numeric, layout)


def _numeric_columns(rows: Sequence[Cells]) -> list[int]:
    def lead(cells: Sequence[str]) -> int:
        return sum(1 if is_number(cell) else -1 for cell in cells if cell not in MISSING)

    columns = islice(zip(*rows, strict=True), 500)
    return [j for j, cells in enumerate(columns) if lead(cells) > 0]


def _filled(row: Cells) -> int:
    return sum(map(bool, row))


def _named_row(rows: Sequence[Cells], width: int, layout: Layout) -> int | None:
    """The row with most of the expected names; of several, the fullest, and then the first."""
    wanted = wanted_names(layout)
    found = [(count_wanted(row, wanted), _filled(row)) for row in rows]
    best = max(range(len(rows)), key=found.__getitem__)
    names, filled = found[best]
    # A name such as "a" can also be a value, but then it comes again and again.
    if names == 0 or sum(count == names for count, _ in found) > 2:
        return None
    return best if filled > width / 2 or names > 1 or width <= 2 else None


def _first_full_row(rows: Sequence[Cells], width: int, numeric: list[int]) -> int:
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


def _is_word_row(row: Cells, numeric: list[int]) -> bool:
    cells = [row[j] for j in numeric if j < len(row) and row[j] not in MISSING]
    return sum(map(is_number, cells)) < len(cells) / 2


def has_units(rows: Sequence[Cells], missing: Sequence[str]) -> bool:
    """Whether the first of these rows gives units, such as mm and kg, above columns of numbers.

    One word alone may be a slip in a row of data, and so may words beside a filled text cell.
    """
    if len(rows) < 4:
        return False
    first, *body = rows
    numeric = _numeric_columns([row for row in body if len(row) == len(first)][:20])
    words = {j: cell for j, cell in enumerate(first) if cell not in (*MISSING, *missing)}
    return (
        len(words.keys() & numeric) >= 2
        and not any(map(is_number, words.values()))
        and all(j in numeric or cell[0] in "-([" for j, cell in words.items())
        and not any(_is_word_row(row, numeric) for row in body)
    )


def _is_header(rows: Sequence[Cells], width: int, numeric: list[int], layout: Layout) -> bool:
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


def _counts_up(row: Cells) -> bool:
    """Whether a row is 0, 1, 2, ... with perhaps one name, as pandas heads an array."""
    numbers = [cell for cell in row if cell.isdigit()]
    counting = numbers == [str(j) for j in range(len(numbers))]
    return counting and len(numbers) >= max(4, len(row) - 2)
