"""The Likelihood: how targets of one kind arise from scores. Members know no more of a target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxkernel.runtime.arrays import Floats, Indices


@dataclass(frozen=True)
class Observations:
    """Distinct rows. `targets` is rows by outputs: the mean of each row's encoded targets."""

    targets: Floats
    weights: Floats
    groups: Indices | None = None
    #: How many draws of the target each row stands for. None means one each.
    draws: Floats | None = None
    #: The degrees of freedom among a row's draws, and their sum of squares about its target.
    repeats: Floats | None = None
    scatter: Floats | None = None

    @property
    def mean(self) -> Floats:
        """The weighted mean of each output."""
        return self.weights @ self.targets / self.weights.sum()

    def __getitem__(self, rows: Indices | slice) -> "Observations":
        parts = {name: part[rows] for name, part in vars(self).items() if part is not None}
        return Observations(**parts)

    def groups_of(self, rows: Indices) -> Indices | None:
        """The groups of some rows, if there are groups."""
        return None if self.groups is None else self.groups[rows]


class Slopes(NamedTuple):
    """The derivatives of the loss at each row's scores."""

    #: Minus the gradient, as rows by outputs.
    descent: Floats
    #: The curvature in the most sharply curved direction, which all the outputs then share.
    curvature: Floats
    #: The sum of the curvatures in all directions.
    trace: Floats


class Likelihood(ABC):
    """Scores and encoded targets are both rows by `outputs`."""

    #: Whether a target is an amount, which seldom recurs by chance, and not a label.
    is_amount = True
    #: Under normal scores of variance v, the mean target is near that at scores / sqrt(1 + blur v).
    blur = 0.0

    @property
    def outputs(self) -> int:
        return 1

    @property
    def basis(self) -> Floats:
        """Free scores times this matrix give all the scores. `slopes` takes the free ones too."""
        return np.eye(self.outputs)

    def encoded(self, y: NDArray) -> Floats:
        return np.asarray(y, dtype=float)[:, None]

    @abstractmethod
    def mean(self, scores: Floats) -> Floats:
        """The expected encoded target, which is what the scores mean."""

    @abstractmethod
    def constant(self, mean: Floats) -> Floats:
        """The scores whose expected target is `mean`."""

    @abstractmethod
    def loss(self, scores: Floats, targets: Floats) -> Floats:
        """Minus the log likelihood of each row, up to a constant."""

    @abstractmethod
    def slopes(self, scores: Floats, targets: Floats) -> Slopes:
        """The derivatives of `loss`."""

    def variance(self, means: Floats) -> Floats | float:
        """Up to a factor, the variance by which stacking divides each row's squared error."""
        return 1.0

    def unit(self, targets: Floats) -> float:
        """The unit in which these targets have a loss of the usual size."""
        return 1.0

    def calibration(self, scores: Floats, y: NDArray, weights: Floats) -> tuple[float, Floats]:
        """The factor and the offsets that make held-out scores right."""
        return 1.0, np.zeros(self.outputs)
