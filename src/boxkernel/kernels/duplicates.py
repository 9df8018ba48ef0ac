"""Equal rows, and an order of rows that does not depend on how they were shuffled or stored."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from boxkernel.runtime.arrays import Floats, Indices, Mask, Rows, spans

_ODD = np.uint64(0x9E3779B97F4A7C15)
_ENTRIES = 2**15  # at a time


def distinct_rows(
    X: Rows, index: Indices, labels: NDArray | None = None
) -> tuple[Indices, Indices]:
    """Group the rows X[index] that are equal, and whose `labels` (one for each) are too.

    Returns one position in `index` for each group, ordered by label and then by a hash of the
    row, and the group of each position.
    """
    keys = [row_hashes(X, index)]
    if labels is not None:
        keys += list(labels.reshape(len(index), -1).T)
    order = np.lexsort(keys)
    ranked = [key[order] for key in keys]
    repeats = 1 + np.flatnonzero(np.logical_and.reduce([key[1:] == key[:-1] for key in ranked]))
    first = np.ones(len(index), dtype=bool)
    first[repeats] = _differ(X, index[order[repeats]], index[order[repeats - 1]])
    groups = np.empty(len(index), dtype=np.intp)
    groups[order] = np.cumsum(first) - 1
    return order[first], groups


def _parts(X: Rows, count: int) -> list[slice]:
    width = 1 + (X.nnz // X.shape[0] if sparse.issparse(X) and X.nnz else X.shape[1])
    return spans(count, 1 + _ENTRIES // width)


def row_hashes(X: Rows, index: Indices) -> NDArray[np.uint64]:
    """A sum over the entries of each row, to which zeros add nothing, stored or not."""
    hashes = np.empty(len(index), dtype=np.uint64)
    for part in _parts(X, len(index)):
        rows = X[index[part]]
        if sparse.issparse(rows):
            running = np.zeros(rows.nnz + 1, dtype=np.uint64)
            np.cumsum(_scramble(rows.data, rows.indices), out=running[1:])
            hashes[part] = np.diff(running[rows.indptr])
        else:
            hashes[part] = _scramble(rows, np.arange(X.shape[1])).sum(axis=1)
    return hashes


def _scramble(values: Floats, columns: Indices) -> NDArray[np.uint64]:
    bits = np.add(values, 0.0, dtype=float).view(np.uint64)  # adding 0 turns -0 into 0
    for factor in (_ODD, (2 * columns.astype(np.uint64) + np.uint64(1)) * _ODD, _ODD):
        bits ^= bits >> np.uint64(31)
        bits *= factor
    return bits


def _differ(X: Rows, first: Indices, second: Indices) -> Mask:
    """Which of these pairs of rows differ. Rows with equal hashes still may."""
    differ = np.empty(len(first), dtype=bool)
    for part in _parts(X, len(first)):
        differ[part] = np.asarray((X[first[part]] != X[second[part]]).sum(axis=1)).ravel() > 0
    return differ
