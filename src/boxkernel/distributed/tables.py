"""A raw table on a cluster, with the columns that a fit takes beside it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boxkernel.distributed.chunks import place
from boxkernel.distributed.cluster import ClusterBlocks
from boxkernel.runtime.arrays import Indices
from boxkernel.runtime.memory import Budget

#: A fit needs about this many times the bytes of its table.
_COPIES = 12
_ROW = re.compile(r"\brow (\d+(?:,\d{3})*)")
_FEWEST_SAMPLED = 2000  # rows


@dataclass(frozen=True)
class Chunk:
    """Some rows, with their `numbers` in the whole table. The weights and groups may be None."""

    X: Any
    y: NDArray
    weights: Any
    groups: Any
    numbers: Indices

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Indices) -> "Chunk":
        return Chunk(*(_taken(part, rows) for part in vars(self).values()))

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Make a refusal name its row by the place in the whole table, and not in this Chunk."""
        try:
            yield
        except ValueError as error:
            error.args = (_ROW.sub(lambda m: f"row {self._number(m[1])}", str(error)),)
            raise

    def _number(self, place: str) -> str:
        return str(self.numbers[k]) if (k := int(place.replace(",", ""))) < len(self) else place

    @classmethod
    def joined(cls, chunks: Sequence["Chunk"]) -> Self:
        filled = [vars(chunk).values() for chunk in chunks if len(chunk)]
        return cls(*map(_joined, zip(*filled or [vars(chunks[0]).values()], strict=True)))


@dataclass(frozen=True)
class ClusterTable:
    """The `chunks` are Chunks. They have those `lengths`, and together take `size` bytes."""

    chunks: ClusterBlocks
    lengths: list[int]
    size: int

    @classmethod
    def of(cls, client: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        (rows, *columns), lengths = place(
            client, X, y=y, sample_weight=sample_weight, groups=groups
        )
        if rows is None or not sum(lengths):
            raise ValueError("X has no rows; at least one is required.")
        firsts = replace(rows, items=(np.cumsum(lengths) - lengths).tolist())
        chunks = rows.map(_chunk, *columns, firsts)
        return cls(chunks, lengths, chunks.reduce(_size)[0])

    @property
    def count(self) -> int:
        return sum(self.lengths)

    def sample_size(self, most: int, budget: Budget) -> int:
        """The rows that the client may learn from."""
        room = budget.allowed * self.count // (_COPIES * self.size + 1)
        return min(max(room, _FEWEST_SAMPLED), most)

    def gathered(self, pick: Any, *arguments: Any) -> Chunk:
        """pick(chunk, *arguments) gives a smaller Chunk. These come to this process, as one."""
        picked = self.chunks.map(pick, *arguments)
        return Chunk.joined(picked.client.gather(picked.items))


def bytes_of_table(X: Any) -> int:
    """The memory of a frame or an array. For a Dask frame, that takes a pass over it."""
    if not hasattr(X, "memory_usage"):
        return int(X.nbytes)
    total = X.memory_usage(deep=True).sum()
    return int(total.compute() if hasattr(total, "compute") else total)


def _chunk(X: Any, y: NDArray, weights: Any, groups: Any, first: int) -> Chunk:
    return Chunk(X, y, weights, groups, first + np.arange(X.shape[0]))


def _size(chunk: Chunk) -> tuple[int]:
    return (bytes_of_table(chunk.X),)


def _taken(part: Any, rows: Indices) -> Any:
    return None if part is None else getattr(part, "iloc", part)[rows]


def _joined(parts: Sequence[Any]) -> Any:
    if not isinstance(parts[0], pd.DataFrame):
        return None if parts[0] is None else np.concatenate(parts)
    # Categories that differ among the chunks would turn into plain values.
    return pd.concat(parts).astype(dict.fromkeys(parts[0].select_dtypes("category"), "category"))
