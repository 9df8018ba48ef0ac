"""Rows of totals. Their numbers show them, in any language. A word such as Total does not."""

from contextlib import suppress

import numpy as np

from boxkernel.readers.numbers import Numerals
from boxkernel.readers.table import Table
from boxkernel.runtime.arrays import Floats, Indices

_LAST_ROWS = 3  # a total may have an average or a count below it
_SAMPLE = 1000  # rows
_ROUNDING = 1e-3  # as a share of the total


def summing_rows(table: Table) -> Indices:
    """A row near the end that sums those above it, with its subtotals and any row of means."""
    promising = [_numbers(table, name) for name in _promising(table)]
    for row in range(len(table) - 1, max(len(table) - 1 - _LAST_ROWS, 2), -1):
        for values in promising:
            if (subtotals := _subtotals(values, row)) is not None:
                added = np.setdiff1d(np.arange(row), subtotals)
                if len(found := _confirmed(table, row, added)):
                    return np.r_[subtotals, found].astype(np.intp)
    return np.arange(len(table))[-1:] if _ends_in_means(table) else np.empty(0, np.intp)


def _ends_in_means(table: Table) -> bool:
    """Whether the last row has a name of its own, and then the means of at least two columns."""
    last = table.take(np.arange(len(table))[-1:])
    if len(table) <= 10 or not table.columns or _numbers(last, next(iter(table.columns))).any():
        return False
    names = [name for name in table.columns if _numbers(last, name).any()]
    columns = (_numbers(table, name, np.nan) for name in names)
    return len(names) > 1 and all(
        _is_near(x[-1], float(np.nanmean(x))) and np.nanstd(x) > abs(x[-1]) / 20 for x in columns
    )


def _numbers(table: Table, name: str, missing: float = 0.0) -> Floats:
    with suppress(ValueError):  # whoever uses the column will refuse it
        values, words = Numerals().scan(cells := table[name])
        values = Numerals.of(cells)[1].values if words.any() else values
        return np.nan_to_num(values, nan=missing, posinf=0, neginf=0).clip(-1e150, 1e150)
    return np.zeros(len(table))


def _promising(table: Table) -> list[str]:
    """The columns whose last rows hold a number that stands out. The others need not be read."""
    step = 1 + len(table) // _SAMPLE
    rows = np.arange(len(table))
    sample = table if step == 1 else table.take(np.r_[rows[:-_LAST_ROWS:step], rows[-_LAST_ROWS:]])
    sizes = {name: np.abs(_numbers(sample, name)) for name in table.columns}
    if len(table) <= 100:  # here a sum of both signs may be as small as its terms
        return [name for name, size in sizes.items() if size[-_LAST_ROWS:].any()]
    return [name for name, x in sizes.items() if x[-_LAST_ROWS:].max() > x[:-_LAST_ROWS].max()]


def _is_near(value: float, expected: float) -> bool:
    return value != 0 and abs(value - expected) <= _ROUNDING * abs(value)


def _subtotals(values: Floats, row: int) -> list[int] | None:
    """The subtotals above a row, or None if the row is no total."""
    whole = values[:row].sum()
    if _is_near(values[row], whole):
        return []
    if np.isclose(values[row], values[row - 1] * (row - 1), 0.01) and _is_near(
        values[row], whole - values[row - 1]
    ):
        return [row - 1]  # a row of means
    if not _is_near(values[row], whole / 2):
        return None
    found: list[int] = []
    running = 0.0
    for k, value in enumerate(values[:row].tolist()):
        if _is_near(value, running) and k - (found[-1] if found else -1) > 2:
            found, running = [*found, k], 0.0
        else:
            running += value
    return found if found[-1:] == [row - 1] else None


def _confirmed(table: Table, row: int, added: Indices) -> Indices:
    """The row and any means below it, if too many of its numbers are sums for that to be chance."""
    columns = [x for name in table.columns if (x := _numbers(table, name))[row]]
    sums = [x for x in columns if _is_sum(x[row], x[added])]
    averaged = sum(_is_near(x[row], x[added].mean()) and np.ptp(x[added]) > 0 for x in columns)
    if len(sums) == 1:
        terms = np.abs(sums[0][added])
        is_total = len(columns) - averaged <= 4 and abs(sums[0][row]) > 3 * terms.max()
    else:
        is_total = len(sums) >= max(2, len(columns) / 3)
    if not is_total:
        return np.empty(0, np.intp)
    below = [k for k in range(row + 1, len(table)) if any(x[k] for x in columns)]
    means = [k for k in below if all(_sums_up(x[k], x[added]) for x in sums)]
    # Among a few rows a sum may be chance, unless it closes the table.
    is_sure = len(means) == len(below) or len(added) >= 10
    return np.array([row, *means] if is_sure else [], np.intp)


def _sums_up(value: float, terms: Floats) -> bool:
    return bool(np.isclose(value, [terms.mean(), terms.min(), terms.max()], 0.01).any())


def _is_sum(value: float, terms: Floats) -> bool:
    """A repeat of one huge term is near the sum too, and so is each value of a doubling series."""
    if not _is_near(value, terms.sum()) or np.count_nonzero(terms) <= 2:
        return False
    largest = terms[np.abs(terms).argmax()]
    return not np.isclose(value, [largest, 2 * terms[-1]], rtol=2 * _ROUNDING, atol=0).any()
