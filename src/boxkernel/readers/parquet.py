"""Parquet files, read in batches with Arrow."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pandas.core.arrays.arrow.extension_types  # noqa: F401  # so that periods and intervals are known
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from boxkernel.readers.arrays import plain, to_arrow
from boxkernel.readers.batches import batch_rows
from boxkernel.readers.table import Declarations, Table, distinct_names


def read_parquet(stream: IO[bytes], source: str) -> Iterator[Table]:
    try:
        # A buffer keeps Arrow from reading a whole row group, which may be the whole file. In
        # nanoseconds, the year 9999 of an old timestamp would wrap around.
        file = ParquetFile(
            stream, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        fields = dict(
            zip(
                distinct_names(file.schema_arrow.names, source),
                file.schema_arrow.names,
                strict=True,
            )
        )
        categories, index = _from_pandas(file.schema_arrow)
        flaws = {name: "the frame's index" for name, field in fields.items() if field in index}
        declared, start = Declarations(flaws=flaws, has_nulls=True), 1
        for batch in file.iter_batches(batch_rows(len(fields)), use_threads=False):
            batch.validate(full=True)
            columns = dict(zip(fields, map(to_arrow, batch.columns), strict=True))
            for name in (name for name, field in fields.items() if field in categories):
                columns[name] = plain(columns[name]).dictionary_encode()
            lines = np.arange(start, start + len(batch))
            yield Table(source=source, lines=lines, columns=columns, declared=declared)
            start += len(batch)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"{source} is a damaged or unsupported Parquet file: {error}") from None


def _from_pandas(schema: pa.Schema) -> tuple[set[str], set[str]]:
    """Only pandas' own record shows which columns of numbers were categories, and its index."""
    try:
        record = schema.pandas_metadata
        categories = {
            c["field_name"] for c in record["columns"] if c["pandas_type"] == "categorical"
        }
        return categories, {name for name in record["index_columns"] if isinstance(name, str)}
    except (KeyError, TypeError, ValueError):  # another program wrote the file
        return set(), set()
