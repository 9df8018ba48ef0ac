"""Parquet files, read in batches with Arrow."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from boxkernel.readers.batches import batch_rows
from boxkernel.table.table import Table, distinct_names, typed_cells


def read_parquet(stream: IO[bytes], source: str) -> Iterator[Table]:
    try:
        # A buffer keeps Arrow from reading a whole row group, which may be the whole file.
        file = ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        names = distinct_names(file.schema_arrow.names, source)
        start = 1
        for batch in file.iter_batches(batch_rows(len(names)), use_threads=False):
            batch.validate(full=True)
            columns = dict(zip(names, map(typed_cells, batch.columns), strict=True))
            rows = np.arange(start, start + len(batch))
            yield Table(source, columns, rows, line_word="row")
            start += len(batch)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"{source} is a damaged or unsupported Parquet file: {error}") from None
