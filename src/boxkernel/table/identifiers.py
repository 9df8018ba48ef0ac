"""Numbers that only tell the rows apart: identifiers and row numbers.

A name alone proves nothing, since NO is also nitric oxide. Nor does a shape, since an experiment
may well run 1 to 25 cycles. So the name, the shape, the order of the rows and the target are
weighed together.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.table.parsing import parse_numbers
from boxkernel.table.table import Table

FEW_LEVELS = 12
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|row\W?(names?|number)?|no\.?|nr\.?|#)"
    r"|.*[a-z](Id|ID)|Unnamed: \d+(\.\d+)?|__index_level_\d+__|level_0"
)
_CODE_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|code|zip|zipcode|postcode|plz|sku)|id[\W_].*)|.*[a-z](Id|ID|Code)"
)
# These also name measurements: nitric oxide, a price index, a count.
_DOUBTFUL_NAME = re.compile(r"index|idx|no|nr|#", re.IGNORECASE)
_SIGNIFICANT = 3.5  # standard errors
_SAMPLE, _MOST_OTHERS = 5000, 30  # rows and columns, for what the other columns explain


@dataclass(frozen=True)
class Outcomes:
    """The target of each row, as a class's number or as an amount."""

    values: np.ndarray
    are_classes: bool

    @classmethod
    def of(cls, y: Any, rows: int) -> Self | None:
        """None if y is not one known value for each row. The estimator will refuse such a y."""
        y = np.asarray(y)
        if y.shape not in ((rows,), (rows, 1)) or pd.isna(y).any():
            return None
        codes, distinct = pd.factorize(y.ravel())
        if y.dtype.kind in "iuf" and len(distinct) > min(30, rows / 2):
            return cls(y.ravel().astype(float), False)
        return cls(codes, True)

    def follow(self, column: Floats) -> bool:
        """Whether rows that are near in the column have like targets, beyond chance."""
        y = self._standardised(np.argsort(column, kind="stable"))
        return max(_trends(y)) * np.sqrt(len(y)) > _SIGNIFICANT

    def follow_given_others(self, table: Table, name: str, column: Floats) -> bool:
        """As `follow`, for what the table's other numbers leave unexplained."""
        if self.follow(column):
            return True
        rows = np.argsort(column, kind="stable")[:: 1 + len(column) // _SAMPLE]
        y = self._standardised(rows) if self.are_classes else self.values[rows, None]
        if not np.abs(y).max() < 1e100:
            return False
        others = _other_numbers(table, name, rows, y)
        left = y - others @ np.linalg.lstsq(others, y, rcond=None)[0]
        if not (left.std(axis=0) > 1e-9 * y.std(axis=0)).all() or not y.std(axis=0).all():
            return False
        return max(_trends(left / left.std(axis=0))) * np.sqrt(len(y)) > _SIGNIFICANT

    def rise_or_fall_with(self, column: Floats) -> bool:
        """Whether the targets have a strong trend along the column."""
        y = self._standardised(np.argsort(column, kind="stable"))
        return _trends(y)[1] > max(0.3, _SIGNIFICANT / len(y) ** 0.5)

    def ignore(self, values: Floats, rows: Indices) -> bool:
        """Whether there are rows enough to show that the targets do not depend on these values."""
        if len(rows) < 100:
            return False
        y, values = self._standardised(rows), values[:, : len(rows) // 10]
        basis = np.linalg.qr(values - values.mean(axis=0))[0]
        # By chance alone, each of these sums is chi-squared.
        explained, freedoms = np.sum((basis.T @ y) ** 2, axis=0), basis.shape[1]
        return bool(explained.max() <= freedoms + _SIGNIFICANT * np.sqrt(2 * freedoms))

    def _standardised(self, rows: Indices) -> Floats:
        """Some rows' ranks, or indicators of their commonest classes."""
        y = self.values[rows]
        commonest = np.argsort(-np.bincount(y))[:FEW_LEVELS] if self.are_classes else None
        y = rankdata(y)[:, None] if commonest is None else (y[:, None] == commonest).astype(float)
        return (y - y.mean(axis=0)) / np.where(y.std(axis=0) > 0, y.std(axis=0), 1.0)

    def are_sorted_by(self, column: Floats) -> bool:
        """Whether the column could have numbered the rows after they were sorted by the target."""
        steps = np.diff(self.values[np.argsort(column, kind="stable")])
        if self.are_classes:
            return bool(np.count_nonzero(steps) <= min(2 * self.values.max() + 1, len(steps) / 3))
        if steps.min() < 0 < steps.max():
            return False
        # A law of nature moves smoothly, where sorted amounts move by fits and starts.
        gaps = np.diff(np.sort(column))
        slopes = steps[gaps > 0] / gaps[gaps > 0]
        return bool(np.abs(np.diff(slopes)).sum() >= 0.6 * np.abs(slopes).sum())


def _trends(y: Floats) -> tuple[float, float]:
    """The correlation of standardised targets with the next row's, and with a straight line."""
    serial = np.mean(y[1:] * y[:-1], axis=0)
    linear = np.linspace(-(3**0.5), 3**0.5, len(y)) @ y / len(y)
    return serial.max(), np.abs(linear).max()


def _other_numbers(table: Table, name: str, rows: Indices, y: Floats) -> Floats:
    """A column of ones, and some rows of the other columns of numbers, less the target itself."""
    names = [other for other in table.columns if other != name][: min(_MOST_OTHERS, len(rows) // 5)]
    sample = replace(table, columns={other: table.columns[other] for other in names}).take(rows)
    found = [np.ones(len(rows))]
    for other in names:
        with suppress(ValueError):  # whoever uses the column will refuse it
            values = parse_numbers(sample, other)[0]
            known = values[np.abs(values) < 1e100]
            if len(known) and known.std() > 0:
                scaled = np.where(np.abs(values) < 1e100, values - known.mean(), 0) / known.std()
                if (
                    np.abs(scaled @ (y - y.mean(axis=0))).max()
                    < 0.9999 * len(y) * y.std(axis=0).max()
                ):
                    found.append(scaled)
    return np.column_stack(found)


def names_an_identifier(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


def are_codes(name: str, values: Floats) -> bool:
    """Whether numbers stand for users, shops or the like: whole, recurring, and named as codes."""
    if not _CODE_NAME.fullmatch(name) or np.any(np.nan_to_num(values) % 1):
        return False
    _, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return len(counts) > FEW_LEVELS and counts[counts > 1].sum() > counts.sum() / 4


def numbering(table: Table, name: str, values: Floats, outcomes: Outcomes | None = None) -> str:
    """Whether a column of numbers is "an identifier" or "a row number". If neither, ""."""
    known = values[~np.isnan(values)]
    if np.any(known != np.rint(known)) or np.abs(known).max() > 1e100:
        return ""
    if name.startswith("Unnamed: 0"):  # pandas wrote its index
        return "an identifier"
    is_first = name == next(iter(table.columns), None)
    span = known.max() - known.min() + 1
    if not (
        names_an_identifier(name) or span == len(values) or (is_first and not table.has_header)
    ):
        return ""
    distinct = len(np.unique(known))
    in_order = bool((np.diff(known) >= 0).all() or (np.diff(known) <= 0).all())
    is_sorted = outcomes is not None and outcomes.are_sorted_by(values)
    # UCI's files have no header, and open with serial numbers of five digits and more.
    is_serial = is_first and not table.has_header and distinct >= 20 and np.median(known) > 9999
    if (names_an_identifier(name) or is_serial) and distinct >= 0.85 * len(known):
        # A number out of a larger register may tell a row's age or origin. This file's own cannot.
        is_foreign = not in_order and span > 4 * distinct
        if outcomes is None:
            tells = False
        elif is_serial:
            tells = is_foreign and not is_sorted and outcomes.rise_or_fall_with(values)
        elif _DOUBTFUL_NAME.fullmatch(name) and not in_order and span > distinct:
            repeats = distinct < 0.97 * len(known)
            can_leak = is_sorted and not is_foreign
            tells = repeats or (not can_leak and outcomes.follow_given_others(table, name, values))
        else:
            tells = is_foreign and not is_sorted and outcomes.follow(values)
        return "" if tells else "an identifier"
    starts_so = known.min() in (0, 1) or (is_first and known.min() > 9999)
    if not (starts_so and distinct == len(values) == span >= 20):
        return ""
    if not in_order:
        return (
            "a row number" if is_first and is_sorted and outcomes and outcomes.are_classes else ""
        )
    if outcomes is None or is_sorted:
        return "a row number"
    return "" if outcomes.follow_given_others(table, name, values) else "a row number"
