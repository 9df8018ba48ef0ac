"""The Gram that keeps the columns which are asked for again and again."""

import numpy as np

from boxkernel.gram.base import ALL, Gram
from boxkernel.gram.repeated import RepeatedGram
from boxkernel.gram.stored import StoredGram, combine_rows
from boxkernel.kernels.measure import gather
from boxkernel.runtime.arrays import Floats, Indices

# Beyond this, writing to fresh memory costs more than the hits save.
_MOST_BYTES = 2**31


def cached(gram: Gram) -> Gram:
    """The form that suits a solver that returns to some columns, and never reads the rest."""
    if isinstance(gram, RepeatedGram):
        return RepeatedGram(cached(gram.source), gram.index)
    if isinstance(gram, StoredGram):
        # A small subset would still read whole columns of the stored matrix.
        return gram if 2 * gram.size > len(gram.transposed) else CachedGram(gram, admit=1)
    return CachedGram(gram, admit=2)


class CachedGram(Gram):
    """Up to half of the spare memory, as a ring of columns in which the oldest makes way.

    A column is kept from its `admit`-th request on. Most are asked for once or twice, on their
    variable's way to a bound, and storing one costs about as much as computing a cheap one.
    """

    def __init__(self, source: Gram, *, admit: int) -> None:
        self.source, self.admit = source, admit
        self.size, self.symmetric = source.size, source.symmetric
        capacity = min(max(source.spare, 0) // 2, _MOST_BYTES) // (8 * self.size)
        self.ring = np.empty((min(capacity, self.size), self.size))
        self.spare = source.spare - self.ring.nbytes
        self.owners = np.full(len(self.ring), -1)
        self.slots = np.full(self.size + 1, -1)  # the last entry stands for no owner
        self.requests = np.zeros(self.size, dtype=np.intp)
        self.next = 0

    def matmul(
        self, coef: Floats, columns: Indices | None = None, rows: Indices | None = None
    ) -> Floats:
        if columns is None or coef.ndim > 1:
            return self.source.matmul(coef, columns, rows)
        if rows is None:
            self.requests[columns] += 1
            self._keep(columns[(self.slots[columns] < 0) & (self.requests[columns] >= self.admit)])
        slots = self.slots[columns]
        held = slots >= 0
        total = combine_rows(self.ring, slots[held], coef[held])[ALL if rows is None else rows]
        if not held.all():
            total += self.source.matmul(coef[~held], columns[~held], rows)
        return total

    def _keep(self, columns: Indices) -> None:
        columns = columns[: len(self.ring)]
        if self.next + len(columns) > len(self.ring):
            self.next = 0
        part = slice(self.next, self.next + len(columns))
        if len(columns):
            self.slots[self.owners[part]] = -1
            self.source.columns(columns, out=self.ring[part])
            self.owners[part], self.slots[columns] = columns, np.arange(part.start, part.stop)
            self.next = part.stop

    def block(self, rows: Indices, columns: Indices) -> Floats:
        slots = self.slots[rows]
        held = slots >= 0
        if not self.symmetric or 2 * np.count_nonzero(held) <= len(rows):
            return self.source.block(rows, columns)
        block = np.empty((len(rows), len(columns)))
        gather(self.ring, np.where(held, slots, slots.max()), columns, block)
        if not held.all():
            block[~held] = self.source.block(rows[~held], columns)
        return block

    def columns(self, index: Indices, rows: slice = ALL, out: Floats | None = None) -> Floats:
        return self.source.columns(index, rows, out)

    def rmatmul(self, vector: Floats, columns: Indices | None = None) -> Floats:
        return self.source.rmatmul(vector, columns)

    def subset(self, index: Indices) -> Gram:
        return self.source.subset(index).within(self.spare)
