"""Measures that someone else computes: SciPy's metrics and the user's own functions.

Their results are checked, and a fault is reported with the pair of rows that caused it.
"""

import math
import reprlib
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import scipy
from scipy import sparse

from boxkernel.kernels.measure import Measure, Picked
from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Mask, Rows

# A distance such as 1 - cosine can fall this far below zero by rounding alone.
_ROUNDING = 1e-12
_LEAST = 1e-150  # a smaller distance counts as this one, whose square can still be told from 0
# Where SciPy divides by zero. A row with no direction, or no mass, is unrelated to every row.
_UNRELATED = {"cosine": 1.0, "correlation": 1.0, "jensenshannon": math.sqrt(math.log(2))}
# These give NaN for rows that are both empty, or that rounding puts a hair less than 0 apart.
_NAN_IF_EQUAL = ("braycurtis", "dice", "sokalsneath", "jensenshannon", "mahalanobis")
_ROW_BY_ROW = (
    "\nIt seems to take two single rows. For such a function f, give kernel=lambda A, B: "
    "[[f(a, b) for b in B] for a in A], or wrap it in scikit-learn's pairwise_kernels."
)


@dataclass(frozen=True)
class BatchMetric:
    """Marks a function as a metric on two batches of items, not on two items.

    ``function(a, b)`` returns the ``len(a)`` by ``len(b)`` matrix of distances. A batch is a
    two-dimensional array if X is one, and otherwise a list.

    >>> from rapidfuzz import distance, process
    >>> edits = BatchMetric(lambda a, b: process.cdist(a, b, scorer=distance.Levenshtein.distance))
    """

    function: Callable[[Any, Any], Any]

    def __call__(self, a: Any, b: Any) -> float:
        """The distance between two single items."""
        return float(np.asarray(self.function(_batch_of_one(a), _batch_of_one(b))).item())


def _batch_of_one(item: Any) -> Any:
    return item[None] if isinstance(item, np.ndarray) and item.ndim == 1 else [item]


class _Checked(Measure):
    costly = True
    #: What is blamed for a bad value. A metric's values are squared, and must not be negative.
    role = "metric"

    def prepare(self, X: Rows, index: Indices, numbers: Indices | None = None) -> Picked:
        return Picked(X[index], np.arange(len(index)), index if numbers is None else numbers)

    def fill(self, a: Picked, b: Picked, out: Floats) -> None:
        self.compute(a, b, out)
        bad = ~(np.abs(out) < 1e150) | ((out < -_ROUNDING) & (self.role == "metric"))
        if bad.any():
            i, j = np.argwhere(bad)[0]
            value = "NaN" if np.isnan(out[i, j]) else f"{out[i, j]:g}"
            raise ValueError(
                f"The {self.role} returned {value} for {_pair(a, b, i, j)}. Its values must be "
                f"finite, below 1e150{' and not negative' if self.role == 'metric' else ''}."
            )
        if self.role == "metric":
            if 0 < out.max(initial=0) < _LEAST:
                out[out > 0] = _LEAST
            np.square(out, out=out)

    @abstractmethod
    def compute(self, a: Picked, b: Picked, out: Floats) -> None:
        """The values as their function gives them."""

    def failure(self, error: Exception, where: str) -> ValueError:
        return ValueError(f"The {self.role} raised {type(error).__name__} for {where}: {error}")


def _pair(a: Picked, b: Picked, i: int, j: int) -> str:
    first, second = a.notes[a.index[i]], b.notes[b.index[j]]
    if a.source is b.source:
        return f"rows {first} and {second}"
    return f"row {first} and training row {second}"


def _batch(points: Picked) -> Any:
    rows = points.source[points.index]
    return list(rows) if rows.dtype == object else rows.astype(float, copy=False)


class NamedMetric(_Checked):
    """One of the metrics of `scipy.spatial.distance`."""

    def __init__(self, name: str, parameters: dict[str, Floats], *, costly: bool = True) -> None:
        self.name, self.parameters, self.costly = name, parameters, costly

    def compute(self, a: Picked, b: Picked, out: Floats) -> None:
        left, right = dense(_batch(a)), dense(_batch(b))
        scipy.spatial.distance.cdist(left, right, self.name, out=out, **self.parameters)
        if self.name in _NAN_IF_EQUAL and self._is_defined_on(left, right):
            out[np.isnan(out)] = 0.0
        if self.name in _UNRELATED:
            out[self._blank(left)] = out[:, self._blank(right)] = _UNRELATED[self.name]

    def _is_defined_on(self, *batches: Floats) -> bool:
        """Whether the metric has a value on these rows. Most need counts or shares, from 0 up."""
        least = -1e150 if self.name == "mahalanobis" else 0.0
        return all(((least <= rows) & (rows < 1e150)).all() for rows in batches)

    def _blank(self, rows: Floats) -> Mask:
        return (rows == (rows[:, :1] if self.name == "correlation" else 0)).all(axis=1)


class ItemFunction(_Checked):
    """The user's metric on two items."""

    thread_safe = False

    def __init__(self, function: Callable[[Any, Any], float]) -> None:
        self.function = function

    def compute(self, a: Picked, b: Picked, out: Floats) -> None:
        left, right = (list(dense(x) if sparse.issparse(x) else x) for x in (_batch(a), _batch(b)))
        for i, j in product(range(len(a)), range(len(b))):
            try:
                value = self.function(left[i], right[j])
            except Exception as error:
                raise self.failure(error, _pair(a, b, i, j)) from error
            try:
                out[i, j] = float(value.item() if isinstance(value, np.ndarray) else value)
            except (TypeError, ValueError, OverflowError):
                raise ValueError(
                    f"The metric returned {reprlib.repr(value)} for {_pair(a, b, i, j)}, not one "
                    "number. A function on two batches must be wrapped in BatchMetric."
                ) from None


class BatchFunction(_Checked):
    """The user's kernel or metric on two batches."""

    thread_safe = False

    def __init__(self, function: Callable[[Any, Any], Any], role: str) -> None:
        self.function, self.role = function, role

    def compute(self, a: Picked, b: Picked, out: Floats) -> None:
        try:
            values = self.function(_batch(a), _batch(b))
        except Exception as error:
            failure = self.failure(error, self._culprits(a, b))
            raise ValueError(f"{failure}{self._way_out(a, b)}") from error
        values = values.toarray() if sparse.issparse(values) else np.asarray(values)
        if values.shape != out.shape or values.dtype.kind not in "biuf":
            raise ValueError(
                f"The {self.role} must take two batches of rows and return a matrix of numbers, "
                f"here of shape {out.shape}, but it returned {values.dtype} of shape "
                f"{values.shape}.{self._way_out(a, b)}"
            )
        out[:] = values

    def _way_out(self, a: Picked, b: Picked) -> str:
        """Advice for a function that turns out to take two single rows. Otherwise ""."""
        try:
            first, second = (dense(x) if sparse.issparse(x) else x for x in map(_batch, (a, b)))
            if np.ndim(self.function(first[0], second[0])) > 0:
                return ""
        except Exception:
            return ""
        return _ROW_BY_ROW if self.role == "kernel" else "\nIt needs no BatchMetric round it."

    def _culprits(self, a: Picked, b: Picked) -> str:
        """Halve the batches for as long as one half still fails."""
        if len(a) == len(b) == 1:
            return _pair(a, b, 0, 0)
        half = max(len(a), len(b)) // 2
        for part in (slice(half), slice(half, None)):
            left, right = (a[part], b) if len(a) >= len(b) else (a, b[part])
            try:
                self.function(_batch(left), _batch(right))
            except Exception:
                return self._culprits(left, right)
        return f"batches that begin with {_pair(a, b, 0, 0)}"
