"""What a kernel's formula is applied to: one number for each pair of rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.compiler import compiled

#: Rows in the form that their measure works on. They have a length, and can be indexed.
Points = Any


@dataclass(frozen=True, slots=True)
class Picked:
    """Some rows of `source`, by reference. `notes` holds one number for each row of `source`."""

    source: Rows
    index: Indices
    notes: Any = None

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: slice | Indices) -> "Picked":
        return Picked(self.source, self.index[which], self.notes)


class Measure(ABC):
    """Squared distances under a radial kernel; otherwise inner products or kernel values."""

    #: Whether a pair is worth storing instead of being measured again.
    costly = False
    #: The user's own functions are not called from several threads unless the user asks.
    thread_safe = True
    #: About how many multiplications a pair takes, which sets the shape of tiles.
    depth = 1

    @abstractmethod
    def prepare(self, X: Rows, index: Indices, numbers: Indices | None = None) -> Points:
        """The rows X[index]. `numbers` are their training row numbers, where `index` is not."""

    @abstractmethod
    def fill(self, a: Points, b: Points, out: Floats) -> None:
        """Measure each row of `a` against each row of `b`, into the contiguous `out`."""

    def block(self, a: Points, b: Points) -> Floats:
        """The same, in a new array."""
        out = np.empty((len(a), len(b)))
        self.fill(a, b, out)
        return out


class Lookup(Measure):
    """Reads a matrix with one column for each training row, squaring it if it holds distances."""

    def __init__(self, *, square: bool = False) -> None:
        self.square = square

    def prepare(self, X: Rows, index: Indices, numbers: Indices | None = None) -> Picked:
        return Picked(X, index if numbers is None else numbers)

    def fill(self, a: Picked, b: Picked, out: Floats) -> None:
        if a.source.dtype == float and a.source.flags.c_contiguous:
            gather(a.source, a.index, b.index, out)
        else:
            out[:] = a.source[np.ix_(a.index, b.index)]
        if self.square:
            np.square(out, out=out)


@compiled
def gather(matrix: Floats, rows: Indices, columns: Indices, out: Floats) -> None:
    """out = matrix[np.ix_(rows, columns)], several times faster and without the GIL."""
    for i in range(rows.size):
        row = matrix[rows[i]]
        for j in range(columns.size):
            out[i, j] = row[np.uint64(columns[j])]


@compiled
def mirror(matrix: Floats, offset: int) -> None:
    """Copy the lower triangle of the square matrix[:, offset:] to its upper triangle."""
    for start in range(0, len(matrix), 32):  # in bands, to stay in the cache
        for j in range(start, len(matrix)):
            for i in range(start, min(start + 32, j)):
                matrix[i, offset + j] = matrix[j, offset + i]
