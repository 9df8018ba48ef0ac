"""The caller's rows as the blocks of a low-rank fit, and the share of the factor that they keep.

Rows are checked and merged as for an exact fit: all together here, or chunk by chunk on a cluster.
"""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxkernel.distributed import is_dask
from boxkernel.fitting.inputs import check_rows, check_targets, check_weights
from boxkernel.fitting.plan import IDLE_ROW_BYTES, Shape, count_blocks
from boxkernel.fitting.settings import Settings
from boxkernel.fitting.targets import Targets, encode
from boxkernel.fitting.training_set import NO_WEIGHT, TrainingSet
from boxkernel.gram.binding import depth_of
from boxkernel.gram.blocks import Blocks
from boxkernel.gram.sample import Block, keys_of
from boxkernel.model.coding import Classes
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.memory import Budget


class Spare(NamedTuple):
    """`share` of the factor fits in memory. `room` is the bytes free here if none is stored."""

    share: float
    room: int


def blocked_rows(
    settings: Settings, owner: Any, X: Any, y: Any, weights: Any, seed: int
) -> tuple[Blocks, Targets, Spare]:
    """Check the rows and divide them into blocks, with no copy. `owner` records X's columns."""
    budget, kernel, rank = Budget.of(settings.memory_limit), settings.kernel, settings.rank or 0
    if is_dask(X):
        from boxkernel.distributed.chunks import bring_here
        from boxkernel.distributed.cluster import current_client

        if kernel.comparison.precomputed:
            raise ValueError("A precomputed matrix cannot be a Dask collection. Call X.compute().")
        if (client := current_client()) is not None:
            return _on_cluster(client, settings, owner, X, y, weights, seed)
        X, y, weights = bring_here(budget, X, y, weights)
    on_disk = isinstance(X, np.memmap)
    X = check_rows(owner, X, kernel, fitting=True)
    weights = check_weights(weights, X.shape[0])
    targets = encode(settings, owner, y, weights)
    spare = _shape(X.shape[0], depth_of(kernel, X), targets).spare_at_rank(rank, budget)
    merge = X.ndim == 2 and not kernel.comparison.precomputed
    data = TrainingSet.of(X, targets.y, weights, targets.row_factors, merge=merge)
    # The canonical order would have the disk seek for every row.
    order = np.argsort(data.index) if on_disk else np.arange(len(data.index))
    parts = Blocks(np.array_split(order, count_blocks(len(order), rank)))
    share = spare / (8 * len(order) * min(rank, len(order)))
    room = spare + IDLE_ROW_BYTES * X.shape[0]
    return parts.map(_block, data, merge, seed), targets, Spare(share, room)


def _shape(rows: int, width: int, targets: Targets) -> Shape:
    return Shape(rows, width, targets.coding.machines, targets.coding.per_row, targets.y[0].size)


def _block(part: Indices, data: TrainingSet, by_value: bool, seed: int) -> Block:
    index, targets = data.index[part], data.targets[part]
    keys = keys_of(data.X if by_value else None, index, targets, seed)
    return Block(data.X, index, index, targets, data.weights[part], keys)


class _Summary(NamedTuple):
    """What the client learns of a chunk. `labels` is one row of targets in a regression."""

    attributes: dict[str, Any]
    width: int
    labels: NDArray
    totals: Floats


def _on_cluster(
    client: Any, settings: Settings, owner: Any, X: Any, y: Any, sample_weight: Any, seed: int
) -> tuple[Blocks, Targets, Spare]:
    from boxkernel.distributed.chunks import place

    (rows, *columns), lengths = place(client, X, y=y, sample_weight=sample_weight)
    if rows is None or not sum(lengths):
        raise ValueError("X has no rows; at least one is required.")
    chunks, found = rows.map_reduce(_check, *columns, owner, settings, combine=list.__add__)
    summaries = [summary for summary in found if summary]
    vars(owner).update(summaries[0].attributes)
    labels = np.concatenate([summary.labels for summary in summaries])
    totals = check_weights(np.concatenate([summary.totals for summary in summaries]), len(labels))
    targets, rank = encode(settings, owner, labels, totals), settings.rank or 0
    coding, _, factors = targets
    classes = coding.labels if isinstance(coding, Classes) else None
    if isinstance(coding, Classes) and not coding.present.any():
        raise ValueError(NO_WEIGHT)

    firsts = replace(rows, items=(np.cumsum(lengths) - lengths).tolist())
    del rows, columns  # Dask would count X once for each step that refers to it, and spill
    blocks, sizes = chunks.map_reduce(_merge, firsts, classes, factors, seed, combine=list.__add__)
    blocks = replace(blocks, items=[item for item, n in zip(blocks.items, sizes, strict=True) if n])
    budgets = blocks.budgets(settings.memory_limit)
    each = max(*sizes, -(-sum(sizes) // len(budgets)))
    shape = _shape(each, summaries[0].width, targets)
    spare = shape.spare_at_rank(rank, Budget(min(budgets))) - 8 * each * shape.width
    share = max(spare, 0) / (8 * each * min(rank, sum(sizes)))
    return blocks, targets, Spare(share, Budget.of(settings.memory_limit).allowed // 2)


def _check(
    X: Any, y: Any, weights: Any, owner: Any, settings: Settings
) -> tuple[tuple | None, list[_Summary | None]]:
    if not (count := X.shape[0]):
        return None, [None]
    owner, kernel = copy.copy(owner), settings.kernel
    X = check_rows(owner, X, kernel, fitting=True)
    if X.ndim != 2:
        raise ValueError("A Dask X must hold only numbers.")
    # That one chunk has no weight is no fault.
    weightless = weights is not None and np.shape(weights) == (count,) and not np.any(weights)
    weights = np.zeros(count) if weightless else check_weights(weights, count)
    if issubclass(settings.coding, Classes):
        y = check_targets(owner, y, count, numeric=False, several=False)
        labels, codes = np.unique(y, return_inverse=True)
        totals = np.bincount(codes, weights).astype(float)
    else:
        y = encode(settings, owner, y, weights).y
        labels, totals = y[:1], weights.sum(keepdims=True)
    attributes = {name: value for name, value in vars(owner).items() if name.endswith("_in_")}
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
