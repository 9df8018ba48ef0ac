"""How far rounding moves the correlations g = K.T W (t - K b), on which each certificate rests.

A solver that stops at the first small gap can be lucky in its rounding, above all where one row is
far heavier than the rest. So a gap is taken at the worst g within this estimate. It treats the
errors of the kernel's values as independent, and reads only a few rows of K.
"""

import numpy as np

from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.least_squares.design import Design

_HEAVIEST, _OTHERS = 3, 4  # the rows that are read
_ERROR = 4 * np.finfo(float).eps  # relative, in a kernel value


class Rounding:
    """Call it with the coefficients, for the likely error in the correlation of each."""

    def __init__(self, design: Design, targets: Floats, variables: int) -> None:
        heaviest = np.argsort(-design.weights, kind="stable")[:_HEAVIEST]
        rows = np.append(heaviest, (2 * np.arange(_OTHERS) + 1) * len(targets) // (2 * _OTHERS))
        squares = (design.weights / (top := design.weights.max())) ** 2
        rest = max(squares.sum() - squares[heaviest].sum(), 0.0) / _OTHERS
        # The others stand for all the rest in a sum of squares.
        self.weights = top * np.sqrt(np.append(squares[heaviest], np.full(_OTHERS, rest)))
        self.squares = design.gram.block(rows, np.arange(variables)) ** 2
        self.targets = np.abs(targets[rows])

    def __call__(self, coef: Floats) -> Floats:
        errors = _ERROR * self.weights * (self.targets + np.sqrt(self.squares @ coef**2))
        return np.sqrt(errors**2 @ self.squares)
