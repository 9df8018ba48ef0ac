"""The Formulation: all that one kind of machine adds to a fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from boxkernel.gram import Gram
from boxkernel.gram.low_rank import LowRankGram
from boxkernel.kernels import Kernel
from boxkernel.model.coding import Coding
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.solvers.solution import Solution, Stop

#: For each machine, a nearby problem's Solution or None.
Starts = Sequence[Solution | None]


class Examples(NamedTuple):
    """What a search knows when it chooses values. `rows` gives X as it reaches the machine."""

    rows: Callable[[], Any]
    y: Any
    weights: Floats
    #: The training rows of each fold.
    folds: list[Indices]


@dataclass(frozen=True)
class Path:
    """The parameter along which fits share a Gram, each starting from the one before."""

    name: str
    #: What a search tries by default, from the most regularised to the least, in `unit`s.
    values: tuple[float, ...]
    unit: Callable[[Examples], float] = lambda examples: 1.0

    @property
    def rises(self) -> bool:
        """Whether a larger value regularises less."""
        return self.values[0] < self.values[-1]


class Formulation(ABC):
    """A problem with its parameters: how to solve it, in what memory, and along which path."""

    needs_symmetry: ClassVar[bool] = False

    @property
    def path(self) -> Path | None:
        """None if there is nothing to tune."""
        return None

    @abstractmethod
    def solve(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        """One Solution for each row of `targets`, which holds -1 and +1 in a classifier."""

    @abstractmethod
    def least_memory(self, kernel: Kernel, rows: int, machines: int) -> int:
        """The bytes below which `solve` cannot work."""

    def passes(self, machines: int) -> float:
        """Roughly the time of a large fit, as a multiple of that to compute its matrix once."""
        return 1

    def prepare(self, gram: Gram, coding: Coding, weights: Floats, fits: int) -> Gram:
        """The form of Gram that suits that many fits."""
        return gram.for_reuse()

    def check(self, coding: Coding, weights: Floats) -> None:  # noqa: B027
        """Refuse parameters that do not suit these rows, before any kernel value is computed."""

    def deferred(self, fit: Any) -> dict[str, Callable[[], Any]]:
        """Fitted attributes, by name, that are worked out from a Fit only if they are asked for."""
        return {}

    def review(self, solutions: list[Solution]) -> None:  # noqa: B027
        """Warn of solutions that are optimal and yet of no use."""


class LowRankFormulation(Formulation):
    """One that can also be solved on a low-rank approximation of the kernel."""

    #: Whether that reads the factor only once, so that keeping it would gain nothing.
    one_pass: ClassVar[bool] = False

    @abstractmethod
    def solve_low_rank(
        self, gram: LowRankGram, machines: Sequence[int], stop: Stop
    ) -> list[Solution]:
        """One Solution for each of those machines, with coefficients on the landmarks."""
