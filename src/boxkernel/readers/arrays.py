"""A column of any library, or of Python objects, as an Arrow array of its own type."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boxkernel.runtime.arrays import Floats

TEXT = pa.large_string()
_OF_ONE_TYPE = ("string", "integer", "floating", "mixed-integer-float", "decimal", "boolean")


def to_arrow(values: Any) -> pa.Array:
    """Categories stay a dictionary array. Objects of several types become text."""
    if isinstance(values, pd.Series):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, pd.Categorical):
        codes = pa.array(values.codes, mask=values.codes < 0)
        return pa.DictionaryArray.from_arrays(codes, to_arrow(values.categories.array), safe=False)
    if isinstance(values, pd.arrays.NumpyExtensionArray):
        values = values.to_numpy()
    if isinstance(values, list) or getattr(values, "dtype", None) == np.dtype(object):
        return _of_objects(list(values))
    try:
        is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
        array = values if is_arrow else pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError):
        return _of_objects(list(values))
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    # Arrow cannot take rows from a view of strings.
    return pa.array(array.to_pylist(), TEXT) if array.type == pa.string_view() else array


def _of_objects(values: list[Any]) -> pa.Array:
    objects = np.fromiter(values, object, len(values))
    objects[pd.isna(objects)] = None
    kind = pd.api.types.infer_dtype(objects, skipna=True)
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        if kind in (*_OF_ONE_TYPE, "timedelta", "time", "empty"):
            return pa.array(objects, TEXT if kind in ("string", "empty") else None)
        if kind == "period":
            return pa.array(pd.array(objects))
        # Arrow would take the first value's zone, or its lack of a clock time, for the rest.
        if kind in ("date", "datetime") and len({getattr(x, "tzinfo", None) for x in values}) == 1:
            has_clock = any(isinstance(x, datetime) for x in objects)
            return pa.array([_with_clock(x) for x in objects] if has_clock else objects)
    return pa.array([None if value is None else _text(value) for value in objects], TEXT)


def _with_clock(day: date | None) -> date | None:
    return datetime.combine(day, time()) if type(day) is date else day


def _text(value: object) -> str:
    """The number 1.234 gains a 0, so that it cannot pass for 1234."""
    text = str(value)
    is_unclear = isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)
    return text + "0" if is_unclear else text


def plain(array: pa.Array) -> pa.Array:
    """The values as numbers, times, durations or text, whatever the layout that stored them."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return plain(array.dictionary).take(array.indices)
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return as_text(array).cast(pa.float64())  # which rounds as a file does
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    return array if is_number or pa.types.is_temporal(kind) else as_text(array)


def as_text(array: pa.Array) -> pa.Array:
    """The values as pandas writes them, except that a whole number has no decimals."""
    kind = array.type
    if kind == TEXT:
        return array
    if getattr(kind, "extension_name", "").startswith("pandas."):  # periods and intervals
        return to_arrow([None if x is pd.NaT or x != x else str(x) for x in array.to_pandas()])
    if not pa.types.is_boolean(kind):
        with suppress(pa.ArrowException):
            text = array.cast(TEXT)
            if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
                return pc.replace_substring_regex(text, r" 00:00:00(\.0+)?$|\.0+$", "")
            return text
    return pa.array([None if value is None else str(value) for value in array.to_pylist()], TEXT)


def cast_to_floats(texts: pa.Array) -> Floats | None:
    with suppress(pa.ArrowInvalid):
        if len(texts) > 1000:  # Arrow is slow to give up on a whole column of words
            texts[:100].cast(pa.float64())
        return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def joined(parts: list[pa.Array]) -> pa.Array:
    """One array. The batches of a sheet's column may differ in type."""
    if all(part.type == parts[0].type for part in parts):
        return pa.concat_arrays(parts)
    return _of_objects([value for part in parts for value in part.to_pylist()])
