"""Columns that only tell the rows apart: identifiers and row numbers."""

import re

import numpy as np

from boxkernel.runtime.arrays import Floats
from boxkernel.table.table import Table

FEW_LEVELS = 12
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|idx|row\W?(names?|number)?|no\.?|nr\.?|#)"
    r"|.*[a-z](Id|ID)|Unnamed: \d+(\.\d+)?|__index_level_\d+__|level_0"
)


def names_an_identifier(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


def numbering(table: Table, name: str, values: Floats) -> str:
    """Whether a column of numbers is "an identifier" or "a row number". If neither, ""."""
    known = values[~np.isnan(values)]
    if np.any(known != np.rint(known)) or np.abs(known).max() > 1e100:
        return ""
    distinct = len(np.unique(known))
    is_first = name == next(iter(table.columns))
    if names_an_identifier(name) and (distinct > len(known) / 2 or name.startswith("Unnamed: 0")):
        return "an identifier"
    is_run = distinct == len(values) == known.max() - known.min() + 1
    if is_run and distinct >= 20 and (known.min() in (0, 1) or (is_first and known.min() > 9999)):
        return "a row number"
    # With no name to go by: UCI's files open with serial numbers of five digits and more.
    if is_first and not table.has_header and distinct >= max(20, 0.9 * len(known)):
        return "an identifier" if np.median(known) > 9999 else ""
    return ""
