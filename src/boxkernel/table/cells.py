"""The two forms in which a table holds a column: trimmed text, or stored numbers."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boxkernel.table.numbers import (
    clear_text,
)

_KEPT_AS_TYPED = (pa.types.is_integer, pa.types.is_floating, pa.types.is_duration)


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_large_string(cells.type)


def text_cells(texts: Iterable[str | None]) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))


def typed_cells(values: Any) -> pa.Array:
    """A column of Parquet or of a data frame: numbers and durations stay, and all else is text."""
    try:
        cells = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return text_cells([None if pd.isna(x) is True else clear_text(x) for x in values])
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(cells.type) and cells.type.scale > 0:
        # By way of text, which rounds as a file does.
        return cells.cast(pa.large_string()).cast(pa.float64())
    if any(test(cells.type) for test in _KEPT_AS_TYPED):
        return cells
    if not pa.types.is_boolean(cells.type):
        with suppress(pa.ArrowException):
            return pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    return text_cells([None if value is None else str(value) for value in cells.to_pylist()])
