"""Parquet files, read in batches with Arrow."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from boxkernel.readers.batches import batch_rows
from boxkernel.table.cells import typed_cells
from boxkernel.table.table import Table, distinct_names


def read_parquet(stream: IO[bytes], source: str) -> Iterator[Table]:
    try:
        # A buffer keeps Arrow from reading a whole row group, which may be the whole file.
        file = ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        names = distinct_names(file.schema_arrow.names, source)
        declared = _declarations(file.schema_arrow, names)
        start = 1
        for batch in file.iter_batches(batch_rows(len(names)), use_threads=False):
            batch.validate(full=True)
            columns = dict(zip(names, map(typed_cells, batch.columns), strict=True))
            rows = np.arange(start, start + len(batch))
            yield Table(source, columns, rows, line_word="row", has_nulls=True, **declared)
            start += len(batch)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"{source} is a damaged or unsupported Parquet file: {error}") from None


def _declarations(schema: pa.Schema, names: list[str]) -> dict[str, Any]:
    """The categories and the index of the frame that was saved, as the fields of a Table."""
    categories, index = _from_pandas(schema)
    fields = dict(zip(names, schema, strict=True))
    return {
        "nominal": frozenset(
            name
            for name, f in fields.items()
            if pa.types.is_dictionary(f.type) or f.name in categories
        ),
        "flaws": {name: "the frame's index" for name, f in fields.items() if f.name in index},
    }


def _from_pandas(schema: pa.Schema) -> tuple[set[str], set[str]]:
    """Only pandas' own record shows its index, and which columns of numbers were categories."""
    try:
        record = schema.pandas_metadata
        categories = {
            c["field_name"] for c in record["columns"] if c["pandas_type"] == "categorical"
        }
        return categories, {name for name in record["index_columns"] if isinstance(name, str)}
    except (KeyError, TypeError, ValueError):  # another program wrote the file
        return set(), set()
