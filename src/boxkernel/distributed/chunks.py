"""Dask arrays and data frames, as chunks of whole rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from boxkernel.distributed import is_dask
from boxkernel.distributed.cluster import ClusterBlocks
from boxkernel.runtime.memory import Budget


def _chunks(X: Any) -> list[Any]:
    """A delayed object for each chunk of rows."""
    if not isinstance(X, da.Array):
        return X.to_delayed()
    # An optimised graph only names persisted chunks, and the cluster drops them once X is gone.
    whole_rows = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _length(chunk: Any) -> list[int]:
    return [chunk.shape[0]]


def _check_table(X: Any) -> None:
    if X.ndim != 2:
        raise ValueError(f"A Dask X must be a table of rows and features, got {X.ndim} dimensions.")


def place(client: Any, X: Any, **columns: Any) -> tuple[list[ClusterBlocks | None], list[int]]:
    """The chunks of X on the cluster, each of `columns` cut to match, and the chunks' lengths.

    Rows are matched by position, as in scikit-learn, whatever a frame's index says.
    """
    _check_table(X)
    rows = ClusterBlocks(client.compute(_chunks(X)), client=client)
    lengths = rows.reduce(_length, combine=list.__add__)
    placed: list[ClusterBlocks | None] = [rows]
    for name, column in columns.items():
        if column is None:
            placed.append(None)
        else:
            placed.append(replace(rows, items=client.compute(_cut(column, name, lengths))))
    return placed, lengths


def _cut(column: Any, name: str, lengths: list[int]) -> list[Any]:
    if not is_dask(column):
        column = np.asarray(column)
        column = np.broadcast_to(column, sum(lengths)) if column.ndim == 0 else column
        matched = len(column) == sum(lengths)
        column = da.from_array(column, (tuple(lengths), *column.shape[1:]) if matched else -1)
    elif not isinstance(column, da.Array):
        column = column.map_partitions(np.asarray)
    if math.isnan(column.size):
        column = column.persist().compute_chunk_sizes()
    if len(column) != sum(lengths):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {sum(lengths)} rows and {name} has {len(column)}."
        )
    return _chunks(column.rechunk({0: tuple(lengths)}))


def bring_here(budget: Budget, X: Any, *others: Any) -> tuple[Any, ...]:
    """Compute the collections into this process, for a fit that has no cluster."""
    _check_table(X)
    if isinstance(X, da.Array) and not math.isnan(X.nbytes):
        advice = "Start a cluster with distributed.Client(), or pass a memory map."
        budget.require(X.nbytes, "Computing the Dask array X in this process", advice)
    return dask.compute(X, *others, traverse=False)


def lazily(function: Callable[[Any], NDArray], X: Any, empty: NDArray) -> da.Array:
    """function(chunk) for each chunk of X, as one array. `empty` is the result for no rows."""
    _check_table(X)
    # Frozen now, since the model may be fitted again before the result is computed. One task
    # holds it, so that it travels once to each worker.
    shared, chunks = dask.delayed(cloudpickle.dumps((function, empty)), pure=False), _chunks(X)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [math.nan] * len(chunks)
    return da.concatenate(
        [
            da.from_delayed(dask.delayed(_call)(shared, chunk), (n, *empty.shape[1:]), meta=empty)
            for chunk, n in zip(chunks, lengths, strict=True)
        ]
    )


def _call(frozen: bytes, chunk: Any) -> NDArray:
    function, empty = cloudpickle.loads(frozen)
    return function(chunk) if chunk.shape[0] else empty
