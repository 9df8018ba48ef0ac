"""An expansion in cells: the fitted function of one Gaussian process."""

from dataclasses import dataclass, replace

import numpy as np

from boxkernel.gp.cells import Cuts
from boxkernel.gp.covariance import Term
from boxkernel.runtime.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class CellExpansion:
    """With k the sum of the `terms`, a row with the features f in cell c has the scores

        k(f, landmarks) @ landmark_coef[c] + k(f, centres[part]) @ coef[part]
            + f @ linear[c] + offsets[c],          where part = starts[c] : starts[c + 1].

    Landmarks and centres are numbers of training rows. An exact fit has one cell and no landmarks.
    All cells have the same `linear` and `offsets`.
    """

    terms: tuple[Term, ...]
    #: They lie in the embedding of the first term.
    cuts: Cuts
    landmarks: Indices
    landmark_coef: Floats
    starts: Indices
    centres: Indices
    coef: Floats
    linear: Floats
    offsets: Floats

    @classmethod
    def plain(cls, term: Term, coef: Floats, offsets: Floats) -> "CellExpansion":
        """One cell, with one kernel around every training row and no linear part."""
        assert term.mixing is not None
        (width, dimensions), (count, outputs) = term.mixing.shape, coef.shape
        return cls(
            (term,),
            Cuts(np.empty((0, dimensions)), np.empty(0)),
            landmarks=np.empty(0, dtype=np.intp),
            landmark_coef=np.empty((1, 0, outputs)),
            starts=np.array([0, count]),
            centres=np.arange(count),
            coef=coef,
            linear=np.zeros((1, width, outputs)),
            offsets=offsets,
        )

    def part(self, number: int) -> slice:
        """Where a cell's own rows lie among the centres."""
        return slice(self.starts[number], self.starts[number + 1])

    def cell(self, number: int) -> tuple[Indices, Floats]:
        """The training rows that score a cell's rows, landmarks first, and their coefficients."""
        part = self.part(number)
        coef = np.vstack([self.landmark_coef[number], self.coef[part]])
        return np.r_[self.landmarks, self.centres[part]], coef

    def cells_of(self, features: Floats) -> Indices:
        """The cell of each row."""
        if len(self.offsets) == 1:
            return np.zeros(len(features), dtype=np.intp)
        return self.cuts.cells_of(self.terms[0].embed(features))

    def times(self, factor: float, shift: Floats) -> "CellExpansion":
        """The same expansion with its scores multiplied by `factor`, and then shifted."""
        return replace(
            self,
            landmark_coef=factor * self.landmark_coef,
            coef=factor * self.coef,
            linear=factor * self.linear,
            offsets=factor * self.offsets + shift,
        )
