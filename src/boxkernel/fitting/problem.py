"""The Problem: checked rows with their Gram, on which any number of fits can be made."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import NDArray

from boxkernel.fitting.folds import Folds
from boxkernel.fitting.formulation import Starts
from boxkernel.fitting.settings import Settings
from boxkernel.kernels import Kernel
from boxkernel.model.coding import Classes, Coding
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.solvers.solution import Solution, Stop


class Support(NamedTuple):
    """Coefficients (machines by centres), the centres' row numbers in X, and those rows."""

    coef: Rows
    numbers: Indices
    vectors: Rows


class HeldOut(NamedTuple):
    """Some rows' logits, classes and weights, and the machines that were fitted without them."""

    logits: Floats
    codes: Indices
    weights: Floats
    solutions: list[Solution]


@dataclass(frozen=True)
class Problem(ABC):
    """Exact or of low rank. `kernel` is fitted to the rows, and `weights` include class weights."""

    kernel: Kernel
    coding: Coding
    class_factors: Floats | None
    weights: Floats

    @abstractmethod
    def solve(self, settings: Settings, stop: Stop, starts: Starts) -> list[Solution]:
        """One Solution for each machine."""

    @property
    @abstractmethod
    def targets(self) -> NDArray:
        """The targets of the rows that `weights` are of: all of them, or a fair sample."""

    @abstractmethod
    def support(self, solutions: list[Solution]) -> Support:
        """Those machines, in terms of the caller's rows."""

    @abstractmethod
    def hold_out(
        self, settings: Settings, coding: Classes, stop: Stop, folds: Folds | None
    ) -> Iterator[HeldOut]:
        """Fit again without each fold's rows. With no folds given, they are drawn by class."""
