"""Numbers that only tell rows or things apart: identifiers, row numbers and codes.

A name proves little, since `lines_of_code` is an amount. Nor does a shape, since an experiment may
well run 1 to 25 cycles. So a column is left out only if the target agrees.
"""

import re
from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from boxkernel.diagnosis.outcomes import FEW_LEVELS, Outcomes
from boxkernel.readers.cells import Cells
from boxkernel.runtime.arrays import Floats

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|row\W?(names?|number)?)"
    r"|.*[a-z](Id|ID)|Unnamed: \d+(\.\d+)?|__index_level_\d+__|level_0"
)
_CODE_NAME = re.compile(r"(?i:(.*[\W_])?(code|zip|zipcode|postcode|plz|sku))|.*[a-z]Code")
_TIME_NAME = re.compile(r"(?i)t|(.*[\W_])?(time|hour|day|week|month|year|age)s?([\W_].*)?")
# Exports write ="01234" to keep a spreadsheet from dropping the zero.
_PADDED = r'^(=")?0+[1-9][0-9]*"?$'


def names_an_identifier(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


def is_padded(cells: Cells) -> bool:
    """Whether whole numbers have leading zeros up to one width, as codes have."""
    may_be = cells.declared is None and cells.matching(pc.match_substring_regex, _PADDED).any()
    return bool(may_be) and len({len(text.strip('="')) for text in cells.sample}) == 1


def may_be_codes(cells: Cells, values: Floats) -> bool:
    """Whether whole numbers recur, and are written or named as those of shops or places are."""
    is_named = names_an_identifier(cells.name) or _CODE_NAME.fullmatch(cells.name)
    padded = is_padded(cells)
    if not (is_named or padded) or np.any(np.nan_to_num(values) % 1):
        return False
    _, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return (padded or len(counts) > FEW_LEVELS) and counts[counts > 1].sum() > counts.sum() / 4


def numbering(
    cells: Cells,
    values: Floats,
    is_first: bool,
    outcomes: Outcomes | None = None,
    others: Callable[[], list[Floats]] = list,
) -> str:
    """Whether a column of numbers is "an identifier" or "a row number". If neither, "".

    `others` gives the table's other columns of numbers, which may hide what this one does.
    """
    known = values[~np.isnan(values)]
    if np.any(known != np.rint(known)) or np.abs(known).max() > 1e100:
        return ""
    if cells.name.startswith("Unnamed: 0"):  # pandas wrote its index
        return "an identifier"
    steps = np.diff(known)
    in_order = bool((steps >= 0).all() or (steps <= 0).all())
    is_named = names_an_identifier(cells.name) or is_padded(cells)
    if not (is_named or is_first or in_order):
        return ""
    distinct = np.unique(known)
    # A counter may have lost some rows, or count in tens. A number out of a register is sparser.
    step = np.diff(distinct).min() if len(distinct) > 1 else 1
    is_dense = np.ptp(known) / step < 4 * len(distinct)
    leaks = outcomes is not None and outcomes.are_sorted_by(values)
    # UCI's files have no header, and open with serial numbers of five digits and more.
    is_serial = is_first and not cells.origin.has_header and np.median(known) > 9999
    if (is_named or (is_serial and len(known) >= 20)) and len(distinct) >= 0.85 * len(known):
        # A register's number may tell a row's age or origin. This file's own cannot.
        may_tell = outcomes is not None and not (in_order or is_dense or leaks)
        tells = may_tell and outcomes and outcomes.follow(values, strongly=not is_named)
        return "" if tells else "an identifier"
    is_counter = is_dense or np.median(np.diff(distinct)) == step
    if not (is_counter and distinct[0] >= 0 and len(distinct) >= max(20, 0.85 * len(values))):
        return ""
    # A running total over days looks just like a sorted target, so there only the name can tell.
    is_time = _TIME_NAME.fullmatch(cells.name)
    if leaks and outcomes and not is_time and (in_order or outcomes.are_classes):
        return "a row number"
    counts_rows = in_order and is_dense and step == 1 and distinct[0] in (0, 1)
    is_idle = counts_rows and not (outcomes and outcomes.follow_given(values, others()))
    return "a row number" if is_idle else ""
