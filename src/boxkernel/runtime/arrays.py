"""Names for the kinds of array that cross module boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
#: A dense matrix, a CSR matrix, or a one-dimensional object array of the user's items.
Rows: TypeAlias = Any


def spans(length: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` that cover range(length)."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def even_spans(length: int, most: int) -> list[slice]:
    """As `spans`, but alike in length and even in number, so that two cores finish together."""
    count = 2 * -(-length // (2 * most))
    return spans(length, -(-length // count)) if length else []


def bytes_of(rows: Rows) -> int:
    """The memory of some rows. Those of a sparse matrix have an index for each value."""
    return 12 * rows.nnz if hasattr(rows, "nnz") else getattr(rows, "nbytes", 0)
