"""Blocks that live on the workers of a cluster.

Each block is a future whose recipe the scheduler keeps, and nothing is scattered. So the blocks of
a worker that dies are computed again, from the caller's chunks through every step so far.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

from distributed import Client, default_client

from boxkernel.gram.blocks import Blocks, add
from boxkernel.runtime.arrays import spans
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.memory import Budget

_FAN_IN = 16  # terms that one task, or the client, adds up
_WORKER_SHARE = 0.5  # of a worker's memory: Dask starts to spill to disk at 0.6


class ClientLimit(int):
    """A memory limit for the client alone. Each worker then keeps to its own."""


def current_client() -> Client | None:
    """The client that the user has started, if there is one."""
    try:
        return default_client()
    except ValueError:
        return None


@dataclass(frozen=True)
class ClusterBlocks(Blocks):
    """The items are futures. If `paired`, an item is the first part of its future's result."""

    client: Client = field(kw_only=True)
    paired: bool = False

    def map(self, function: Callable[..., Any], *arguments: Any) -> "ClusterBlocks":
        operands = (self, *arguments)
        slots = [_Slot(x.paired) if isinstance(x, ClusterBlocks) else x for x in operands]
        futures = [x.items for x in operands if isinstance(x, ClusterBlocks)]
        name = function.__name__.strip("_")
        items = self.client.map(_Call(function, slots), *futures, key=name, pure=False)
        return replace(self, items=items, paired=False)

    def reduce(
        self, function: Callable[..., Any], *arguments: Any, combine: Callable[..., Any] = add
    ) -> Any:
        return self._combined(self.map(function, *arguments).items, combine)

    def map_reduce(
        self, function: Callable[..., Any], *arguments: Any, combine: Callable[..., Any] = add
    ) -> tuple["ClusterBlocks", Any]:
        pairs = self.map(function, *arguments)
        terms = self.client.map(itemgetter(1), pairs.items, key="term", pure=False)
        return replace(pairs, paired=True), self._combined(terms, combine)

    def regrouped(self, count: int) -> "ClusterBlocks":
        """Each item is a list of `count` pieces. New item k lists the piece k of every old one."""
        pieces = [self.client.map(itemgetter(k), self.items, pure=False) for k in range(count)]
        return replace(self, items=self.client.map(list, pieces, key="regroup", pure=False))

    def _combined(self, terms: list[Any], combine: Callable[..., Any]) -> Any:
        fold = functools.partial(functools.reduce, combine)
        while len(terms) > _FAN_IN:
            groups = [terms[part] for part in spans(len(terms), _FAN_IN)]
            terms = self.client.map(fold, groups, key="combine", pure=False)
        return fold(self.client.gather(terms))

    def budgets(self, memory_limit: object) -> list[int]:
        """The bytes that a fit may use on each worker."""
        self.client.wait_for_workers(1)
        memory_limit = None if isinstance(memory_limit, ClientLimit) else memory_limit
        return list(self.client.run(_budget, memory_limit, on_error="ignore").values())


def _budget(memory_limit: object, dask_worker: Any) -> int:
    worker_limit = dask_worker.memory_manager.memory_limit
    if memory_limit is None and worker_limit:
        return int(_WORKER_SHARE * worker_limit)
    return Budget.of(memory_limit).allowed


@dataclass(frozen=True)
class _Slot:
    """The place of an argument that differs from block to block."""

    paired: bool


@dataclass(frozen=True)
class _Call:
    """A function with its common arguments, which Dask would otherwise search for tasks."""

    function: Callable[..., Any]
    slots: list[Any]

    def __call__(self, *items: Any) -> Any:
        rest = iter(items)

        def fill(slot: _Slot) -> Any:
            return next(rest)[0] if slot.paired else next(rest)

        with own_cores():
            return self.function(*[fill(x) if isinstance(x, _Slot) else x for x in self.slots])
