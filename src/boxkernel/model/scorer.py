"""The Scorer: a fitted function from encoded rows to scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxkernel.runtime.arrays import Floats, Indices, Rows


class Terms(NamedTuple):
    """Some training rows, by number: their similarity to a row, and what each adds to its score."""

    numbers: Indices
    similarities: Floats
    contributions: Floats


class Scorer(ABC):
    """Scores are always rows by outputs."""

    @abstractmethod
    def scores(self, rows: Rows) -> Floats:
        """The scores of encoded rows."""

    def apply(self, rows: Rows, then: Callable[[Floats], NDArray]) -> NDArray:
        """then(scores). A Scorer with many outputs passes them a strip of rows at a time."""
        return then(self.scores(rows))

    def terms(self, row: Rows, direction: Floats) -> Terms:
        """The training rows' terms in ``scores(row) @ direction``, if it keeps training rows."""
        return Terms(np.empty(0, dtype=np.intp), np.empty(0), np.empty(0))


@dataclass(frozen=True, eq=False)
class Linear(Scorer):
    """One score, ``x @ coef + intercept``."""

    coef: Floats
    intercept: float

    def scores(self, rows: Rows) -> Floats:
        return (rows @ self.coef + self.intercept)[:, None]


class Identity(Scorer):
    """A transformer's scores are its encoded rows."""

    def scores(self, rows: Rows) -> Floats:
        return rows
