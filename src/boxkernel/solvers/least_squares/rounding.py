"""How far rounding moves the correlations g = K.T W (t - K b), on which each certificate rests.

A solver that stops at the first small gap can be lucky in its rounding, above all where one row is
far heavier than the rest. So a gap is taken at the worst g within this estimate. It treats the
errors of the kernel's values as independent, and reads only a few rows of K.
"""

import numpy as np

from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.least_squares.design import Design

_HEAVIEST, _OTHERS = 3, 4  # the rows that are read
_ERROR = np.finfo(float).eps  # relative, in a kernel value
_ALONE = 10  # the margin on what a heavy row adds, whose error is averaged with no other


class Rounding:
    """Call it with the coefficients, for the likely error in the correlation of each."""

    def __init__(self, design: Design, targets: Floats, variables: int) -> None:
        heaviest = np.argsort(-design.weights, kind="stable")[:_HEAVIEST]
        rows = np.append(heaviest, (2 * np.arange(_OTHERS) + 1) * len(targets) // (2 * _OTHERS))
        squares = (design.weights / (top := design.weights.max())) ** 2
        rest = max(squares.sum() - squares[heaviest].sum(), 0.0) / _OTHERS
        # The others stand for all the rest in a sum of squares.
        self.weights = top * np.sqrt(np.append(squares[heaviest], np.full(_OTHERS, rest)))
        self.weights[: len(heaviest)] += _ALONE * (
            design.weights[heaviest] - design.weights[rows].min()
        )
        block, self.targets = design.gram.block(rows, np.arange(variables)), np.abs(targets[rows])
        self.squares = self.passed_on = block**2
        if design.centred:  # the intercept takes up what the rows have in common
            self.passed_on = (block - np.average(block, axis=0, weights=self.weights)) ** 2

    def __call__(self, coef: Floats) -> Floats:
        unit = _ERROR * self.weights
        in_residuals = (unit**2 * (self.squares @ coef**2)) @ self.passed_on
        return np.sqrt(in_residuals + (unit * self.targets) ** 2 @ self.squares)
