"""Files are read in batches of rows, so that predicting needs no more memory for a longer one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import numpy as np
from scipy import sparse

from boxkernel.readers.arrays import joined
from boxkernel.readers.table import Table

BATCH_CELLS = 200_000
Row = TypeVar("Row")


def batch_rows(width: int) -> int:
    """Rows a batch: few enough to bound memory, and enough to pay for a pass over the columns."""
    return min(max(BATCH_CELLS // max(width, 1), 128), 20_000)


def batches(rows: Iterator[Row], width: int) -> Iterator[list[Row]]:
    while batch := list(islice(rows, batch_rows(width))):
        yield batch


def concatenate(parts: list[Table]) -> Table:
    first = parts[0]
    if len(parts) == 1:
        return first
    weights = [np.ones(len(part)) if part.weights is None else part.weights for part in parts]
    is_weighted = any(part.weights is not None for part in parts)
    matrices = [part.matrix for part in parts]
    return replace(
        first,
        columns={name: joined([part.columns[name] for part in parts]) for name in first.columns},
        lines=np.concatenate([part.lines for part in parts]),
        weights=np.concatenate(weights) if is_weighted else None,
        decimal=parts[-1].decimal,
        matrix=None if first.matrix is None else sparse.vstack(matrices, format="csr"),
    )
