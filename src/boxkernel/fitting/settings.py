"""All that a fit is told, apart from its data."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from boxkernel.fitting.formulation import Formulation
from boxkernel.kernels import Kernel
from boxkernel.model.coding import Coding
from boxkernel.runtime.progress import gap_display
from boxkernel.solvers.solution import Stop


@dataclass(frozen=True, kw_only=True)
class Limits:
    """When to stop. `name` is the estimator's, for messages and the progress display."""

    name: str
    tol: float
    max_iter: int
    max_time: float | None = None
    memory_limit: int | str | None = None
    verbose: int = 0
    #: What opens the warning that max_iter was reached.
    preface: str = ""

    @classmethod
    def among(cls, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """The estimator's parameters that are also fields of this class."""
        return {f.name: parameters[f.name] for f in fields(cls) if f.name in parameters}

    def stop(self, began: float) -> Stop:
        """The Stop for a fit that `began` at that time, on the clock of time.monotonic."""
        deadline = math.inf if self.max_time is None else began + self.max_time
        return Stop(self.tol, self.max_iter, deadline)

    @contextmanager
    def stopping(self, began: float) -> Iterator[Stop]:
        """As `stop`, with a display of the progress."""
        with gap_display(self.name, show=bool(self.verbose)) as report:
            yield replace(self.stop(began), report=report)


@dataclass(frozen=True, kw_only=True)
class Settings(Limits):
    """The problem to solve, the kind of Coding for its target, and the options of a fit."""

    formulation: Formulation
    coding: type[Coding]
    kernel: Kernel
    several_targets: bool = False
    spectrum: str | None = None
    rank: int | None = None
    class_weight: Mapping[Any, float] | str | None = None
    probability: bool = False
    random_state: int | np.random.RandomState | None = None
    warm_start: bool = False


def generator_of(random_state: Any) -> np.random.Generator:
    """A random generator. None gives a fixed seed, so the same call gives the same model."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    return np.random.default_rng(random_state or 0)
