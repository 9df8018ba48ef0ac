"""The caller's rows as the blocks of a low-rank fit, and the share of the factor that they keep.

Rows are checked and merged as for an exact fit: all together here, or chunk by chunk on a cluster.
"""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from boxkernel.distributed import is_dask
from boxkernel.fitting.inputs import check_rows, check_targets, check_weights
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram.binding import depth_of
from boxkernel.gram.blocks import Blocks
from boxkernel.gram.footprint import Shape, count_blocks
from boxkernel.gram.sample import Block, keys_of
from boxkernel.kernels import Kernel
from boxkernel.runtime import memory
from boxkernel.runtime.arrays import Floats, Indices, Rows


def blocked_rows(
    machine: Any, kernel: Kernel, X: Any, y: Any, sample_weight: Any, seed: int
) -> tuple[Blocks, float]:
    """Also sets the machine's attributes that describe X and y. X is not copied."""
    allowed = memory.budget(machine.memory_limit)
    if is_dask(X):
        from boxkernel.distributed.chunks import bring_here
        from boxkernel.distributed.cluster import current_client

        if kernel.precomputed:
            raise ValueError("A precomputed matrix cannot be a Dask collection. Call X.compute().")
        if (client := current_client()) is not None:
            return _on_cluster(client, machine, kernel, X, y, sample_weight, seed)
        X, y, sample_weight = bring_here(allowed, X, y, sample_weight)
    on_disk = isinstance(X, np.memmap)
    X = check_rows(machine, X, kernel, fitting=True)
    weights = check_weights(sample_weight, X.shape[0])
    y, factors = machine._encode(y, weights)
    shape = Shape(X.shape[0], depth_of(kernel, X), len(machine._encoder()(y[:1])), y[0].size)
    spare = shape.spare(machine.rank, allowed)
    merge = X.ndim == 2 and not kernel.precomputed
    data = TrainingSet.of(X, y, weights, factors, merge=merge)
    # The canonical order would have the disk seek for every row.
    order = np.argsort(data.index) if on_disk else np.arange(len(data.index))
    parts = Blocks(np.array_split(order, count_blocks(len(order), machine.rank)))
    share = spare / (8 * len(order) * min(machine.rank, len(order)))
    return parts.map(_block, data, merge, seed), share


def _block(part: Indices, data: TrainingSet, by_value: bool, seed: int) -> Block:
    index, targets = data.index[part], data.targets[part]
    keys = keys_of(data.X if by_value else None, index, targets, seed)
    return Block(data.X, index, index, targets, data.weights[part], keys)


class _Summary(NamedTuple):
    """What the client learns of a chunk. `labels` is one row of targets in a regression."""

    attributes: dict[str, Any]
    depth: int
    labels: NDArray
    totals: Floats


def _on_cluster(
    client: Any, machine: Any, kernel: Kernel, X: Any, y: Any, sample_weight: Any, seed: int
) -> tuple[Blocks, float]:
    from boxkernel.distributed.chunks import place

    (rows, *columns), lengths = place(client, X, y=y, sample_weight=sample_weight)
    if rows is None or not sum(lengths):
        raise ValueError("X has no rows; at least one is required.")
    chunks, found = rows.map_reduce(_check, *columns, machine, kernel, combine=list.__add__)
    summaries = [summary for summary in found if summary]
    vars(machine).update(summaries[0].attributes)
    labels = np.concatenate([summary.labels for summary in summaries])
    totals = check_weights(np.concatenate([summary.totals for summary in summaries]), len(labels))
    targets, factors = machine._encode(labels, totals)
    by_class = None
    if factors is not None:
        if not (totals * factors).any():
            raise ValueError("class_weight and sample_weight leave every row with zero weight.")
        by_class = factors[np.unique(targets, return_index=True)[1]]

    firsts = replace(rows, items=(np.cumsum(lengths) - lengths).tolist())
    classes = machine.classes_ if is_classifier(machine) else None
    blocks, sizes = chunks.map_reduce(_merge, firsts, classes, by_class, seed, combine=list.__add__)
    blocks = replace(blocks, items=[item for item, n in zip(blocks.items, sizes, strict=True) if n])
    budgets = blocks.budgets(machine.memory_limit)
    each = max(*sizes, -(-sum(sizes) // len(budgets)))
    shape = Shape(each, summaries[0].depth, len(machine._encoder()(targets[:1])), targets[0].size)
    spare = shape.spare(machine.rank, min(budgets)) - 8 * each * shape.depth
    return blocks, max(spare, 0) / (8 * each * min(machine.rank, sum(sizes)))


def _check(
    X: Any, y: Any, weights: Any, machine: Any, kernel: Kernel
) -> tuple[tuple | None, list[_Summary | None]]:
    if not (count := X.shape[0]):
        return None, [None]
    machine = copy.copy(machine)
    X = check_rows(machine, X, kernel, fitting=True)
    if X.ndim != 2:
        raise ValueError("A Dask X must hold only numbers.")
    # That one chunk has no weight is no fault.
    weightless = weights is not None and np.shape(weights) == (count,) and not np.any(weights)
    weights = np.zeros(count) if weightless else check_weights(weights, count)
    if is_classifier(machine):
        y = check_targets(machine, y, count, numeric=False, several=False)
        labels, codes = np.unique(y, return_inverse=True)
        totals = np.bincount(codes, weights).astype(float)
    else:
        y = machine._encode(y, weights)[0]
        labels, totals = y[:1], weights.sum(keepdims=True)
    attributes = {name: value for name, value in vars(machine).items() if name.endswith("_in_")}
    return (X, y, weights), [_Summary(attributes, depth_of(kernel, X), labels, totals)]


def _merge(
    chunk: tuple[Rows, NDArray, Floats] | None,
    first: int,
    classes: NDArray | None,
    by_class: Floats | None,
    seed: int,
) -> tuple[Block | None, list[int]]:
    if chunk is None:
        return None, [0]
    X, y, weights = chunk
    y = y if classes is None else np.searchsorted(classes, y)
    factors = None if by_class is None else by_class[y]
    if not (weights if factors is None else weights * factors).any():
        return None, [0]
    data = TrainingSet.of(X, y, weights, factors, merge=True)
    block = _block(np.arange(len(data.index)), data, True, seed)
    return replace(block, numbers=first + block.index), [len(block.index)]
