"""Quick ways from a Python caller's cells to their values, without a Table.

A short cut gives up wherever a cell needs a guess or a message. The Table then has the last word.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from boxkernel.runtime.arrays import Floats
from boxkernel.table.inputs import one_row

if TYPE_CHECKING:
    from boxkernel.table.schema import Schema


def plain_row(schema: "Schema", X: Any) -> Floats | None:
    """A matrix of one row, if X is one row and all its cells are plain."""
    if not _is_simple(schema) or (cells := one_row(X)) is None:
        return None
    values = [_plain_value(schema, name, cells.get(name, ...)) for name in schema.names]
    return None if None in values else np.array([values], dtype=float)


def plain_columns(schema: "Schema", X: Any) -> dict[str, Floats]:
    """The values of each column that is plain, if X is a frame that has all the names."""
    if not (_is_simple(schema) and isinstance(X, pd.DataFrame) and len(X) > 1):
        return {}
    labels = X.columns.tolist()
    # A name with spaces around it, or a repeated one, may take another column's place.
    if len({str(label).strip() for label in labels}) < len(labels):
        return {}
    if not set(schema.names) <= set(labels):
        return {}
    columns, incomplete, found = dict(X.items()), set(schema.incomplete), {}
    for name in schema.names:
        values = schema.column(name).plain_values(columns[name])
        if values is not None and (name in incomplete or not np.isnan(values).any()):
            found[name] = values
    return found


def _is_simple(schema: "Schema") -> bool:
    return schema.form == "features" and schema.has_header and not (schema.sparse or schema.missing)


def _plain_value(schema: "Schema", name: str, cell: Any) -> float | None:
    if isinstance(cell, np.number | np.bool_) and not isinstance(cell, np.timedelta64):
        cell = cell.item()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return math.nan if name in schema.incomplete else None
    return schema.column(name).plain_value(cell)
