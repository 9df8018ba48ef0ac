"""The ways to compare two rows: the half of a kernel that comes before its formula."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from boxkernel.kernels.callables import BatchFunction, BatchMetric, ItemFunction, NamedMetric
from boxkernel.kernels.measure import Lookup, Measure
from boxkernel.kernels.products import Products
from boxkernel.runtime.arrays import Floats, Indices, Rows


class Comparison(ABC):
    """Says what X holds, and makes the Measure that compares some of its rows."""

    #: Every value comes from a product of feature rows, which is quick to compute again.
    euclidean: ClassVar[bool] = False
    #: X is a matrix over pairs of rows, not the rows themselves.
    precomputed: ClassVar[bool] = False
    #: X may be any sequence of objects.
    takes_items: ClassVar[bool] = False

    @property
    def learnt(self) -> bool:
        """Whether the value for two rows depends on the other training rows."""
        return False

    @abstractmethod
    def measure(self, X: Rows, index: Indices) -> Measure:
        """The Measure that suits the rows X[index]."""


@dataclass(frozen=True)
class Euclidean(Comparison):
    """Squared distances between feature rows, or else their inner products."""

    distances: bool
    euclidean = True

    def measure(self, X: Rows, index: Indices) -> Measure:
        return Products(X, index, distances=self.distances)


@dataclass(frozen=True)
class Precomputed(Comparison):
    """The caller's matrix of distances, or else of kernel values."""

    distances: bool
    precomputed = True

    def measure(self, X: Rows, index: Indices) -> Measure:
        return Lookup(square=self.distances)


@dataclass(frozen=True)
class Named(Comparison):
    """One of SciPy's metrics, with what it has learnt from the training rows."""

    name: str
    parameters: dict[str, Floats]

    @property
    def learnt(self) -> bool:
        return self.name in ("seuclidean", "mahalanobis")

    def measure(self, X: Rows, index: Indices) -> Measure:
        return NamedMetric(self.name, self.parameters)


@dataclass(frozen=True)
class Function(Comparison):
    """The user's own function, in the `role` of "kernel" or "metric"."""

    function: Callable[..., Any]
    role: str
    takes_items = True

    def measure(self, X: Rows, index: Indices) -> Measure:
        if self.role == "kernel":
            return BatchFunction(self.function, "kernel")
        if isinstance(self.function, BatchMetric):
            return BatchFunction(self.function.function, "metric")
        return ItemFunction(self.function)
