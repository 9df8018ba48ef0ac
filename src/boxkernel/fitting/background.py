"""The few training rows that a model keeps, so that a row's reasons do not depend on its batch.

A machine's support vectors cannot serve, since they are the hard rows and not the usual ones.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from boxkernel.distributed import is_dask
from boxkernel.fitting.inputs import check_weights
from boxkernel.kernels.products import with_columns
from boxkernel.runtime.arrays import Indices, Rows
from boxkernel.table.schema import TypedTable

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 16, 200, 2**13


def background_of(X: Any, sample_weight: Any = None) -> Rows | None:
    """A sample of the rows that a fit has accepted. It is None unless they have columns here."""
    if isinstance(X, TypedTable):
        return _of_table(X, sample_weight)
    if is_dask(X) or is_dask(sample_weight):
        return None
    try:
        if sparse.issparse(X):
            X = sparse.csr_matrix(X)
            return X[_drawn(X, sample_weight)].astype(float)
        X = X if hasattr(X, "columns") else np.asarray(X)
        if len(X.shape) != 2:
            return None
        return np.array(_safe_indexing(X, _drawn(X, sample_weight)), dtype=float)
    except (TypeError, ValueError):  # items that only a callable can compare
        return None


def keep_background(estimator: Any, X: Any, sample_weight: Any = None) -> None:
    """Give a fitted estimator its `background_`. A precomputed matrix has no columns to explain."""
    kernel = getattr(estimator, "kernel_", None)
    is_pairwise = kernel is not None and kernel.comparison.precomputed
    estimator.background_ = None if is_pairwise else background_of(X, sample_weight)


def _of_table(table: TypedTable, sample_weight: Any) -> Rows | None:
    """Free text is never kept, so its cells are missing in the sample."""
    if table.schema.form != "features":
        return None
    rows = table.matrix[_drawn(table.matrix, sample_weight)]
    texts = [table.schema.names.index(name) for name in table.texts]
    return with_columns(rows, texts, np.nan)


def _drawn(X: Any, sample_weight: Any) -> Indices:
    """Row numbers, drawn in proportion to weight. A few rows of equal weight are all kept."""
    count, width = X.shape
    width = 1 + X.nnz // count if sparse.issparse(X) else width
    size = int(np.clip(_MOST_CELLS // max(width, 1), _FEWEST_ROWS, _MOST_ROWS))
    weights = check_weights(sample_weight, count)
    rows = np.flatnonzero(weights)
    if len(rows) <= size and np.ptp(weights[rows]) == 0:
        return rows
    rows = np.random.default_rng(0).permutation(rows)
    ends = np.cumsum(weights[rows] / weights.max())
    return np.sort(rows[np.searchsorted(ends, (np.arange(size) + 0.5) / size * ends[-1])])
