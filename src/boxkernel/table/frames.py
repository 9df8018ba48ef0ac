"""Tables from data that is already in memory: frames and arrays."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from boxkernel.table.cells import typed_cells
from boxkernel.table.table import Table, distinct_names


def from_frame(data: Any, source: str = "X") -> Table:
    """A frame keeps its column names. Unnamed columns are named 1, 2, and so on."""
    if not hasattr(data, "columns") and np.ndim(data) != 2:
        raise ValueError("Expected a data frame, or an array of rows and columns.")
    if hasattr(data, "columns") and not isinstance(data, pd.DataFrame):
        data = data.to_pandas() if hasattr(data, "to_pandas") else data
    frame = pd.DataFrame(data)
    has_header = list(frame.columns) != list(range(frame.shape[1]))
    names = [str(name) if has_header else str(name + 1) for name in frame.columns]
    names = distinct_names(names, source)
    columns = dict(zip(names, (typed_cells(column) for _, column in frame.items()), strict=True))
    return Table(
        source,
        columns,
        np.arange(len(frame)),
        line_word="row",
        has_header=has_header,
        nominal=frozenset(compress(names, map(_is_category, frame.dtypes))),
    )


def _is_category(dtype: Any) -> bool:
    is_dictionary = isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype)
    return is_dictionary or isinstance(dtype, pd.CategoricalDtype)
