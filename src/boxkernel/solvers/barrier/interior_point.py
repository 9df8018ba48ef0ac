"""The box machine under K = L S L.T, by a primal-dual interior-point method.

Write each coefficient as b = a w x, with a = t / margin and x between 0 and 1. With R R.T = L.T W L
and R d = L.T W t, the objective is a constant plus that of a problem with only r equations:

    minimise  |d - A x|^2 / 2,   where  A x = (S R).T L.T (a w x).

Any vector y of length r prices the rows, by g = a (L S R y), and bounds the distance from the
optimum by the gap  |d - A x - y|^2 / 2 + sum_j w_j (max(g_j, 0) - g_j x_j).  At y = d - A x this is
the certificate of `solvers.box`.

The method follows a path  y = d - A x,  g = s - z,  x z = (1 - x) s = mu  towards mu = 0, with
Mehrotra's (1992) predictor and corrector, and one of Gondzio's (1996) correctors. Where classes
separate well, nearly every x ends at 0, and with one mu for all rows that crowd bends the path into
many short steps. So a row's mu shrinks as it nears a bound, which halves the steps on such data.

Weights enter only the sums over rows, so a row of weight k moves as its k copies would. A step
solves one r by r system, whose matrix costs n r^2 (Ferris and Munson 2002).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from boxkernel.gram.blocks import Blocks, add
from boxkernel.gram.low_rank import LowRankGram, MachineTargets, root_of, symmetric
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.barrier import interior_rows as rows
from boxkernel.solvers.solution import Progress

_INSIDE = 0.99  # of the way to the nearest bound
_PATIENCE = 15


@dataclass(frozen=True)
class Reduced:
    """One machine's problem in r equations. `lift` is S R, and `least` is the constant."""

    encode: MachineTargets
    machine: int
    margin: float
    lift: Floats
    d: Floats
    least: float

    @classmethod
    def of(cls, gram: LowRankGram, lift: Floats, machine: int, margin: float) -> "Reduced":
        """Reduce one machine's problem.

        The sums are over all rows, and not only the working set.
        """
        sums = gram.moments
        d = solve_triangular(sums.root, sums.correlations[:, machine], lower=True)
        least = 0.5 * max(sums.target_squares[machine] - d @ d, 0.0)
        return cls(gram.encode, machine, margin, lift, d, least)

    @property
    def unfitted(self) -> float:
        """The objective at x = 0."""
        return self.least + 0.5 * float(self.d @ self.d)

    def at_least_rounding(self, gap: float) -> float:
        """The gap, or the objective's rounding error if that is more. It is always above 0."""
        return max(gap, np.spacing(self.unfitted))


class Iterate(NamedTuple):
    """A point on the path. `total` is L.T b, and `floor` is a lower bound on the optimum.

    The bound is for the rows that the path was given.
    """

    total: Floats
    objective: float
    floor: float
    y: Floats
    points: Blocks

    @property
    def x(self) -> Floats:
        """Each row's place in the box, if the rows are in this process."""
        return np.concatenate([part.state[0] for part in self.points.items])


class Start(NamedTuple):
    """Where a path begins, in place of the middle of the box."""

    x: Floats
    y: Floats
    mu: float


class _Direction(NamedTuple):
    """A step of `length` reaches the nearest bound."""

    dy: Floats
    moves: Blocks
    length: float


def follow_path(
    problem: Reduced, factors: Blocks, weights: Blocks, start: Start | None = None
) -> Iterator[Iterate]:
    """Each point on the way to the optimum over these rows, until rounding halts progress."""
    d, lift, y = problem.d, problem.lift, np.zeros(len(problem.d))
    points = factors.map(rows.start, weights, problem.encode, problem.machine, problem.margin)
    if start is not None:
        points, y = factors.map(rows.restart, points, start.x, lift @ start.y, start.mu), start.y
    progress, moves, length = Progress(_PATIENCE), None, 0.0
    while True:
        points, (normal, total, pull, slack, *spread) = factors.map_reduce(
            rows.linearise, points, moves, length, lift @ y
        )
        residual = d - lift.T @ total
        objective = problem.least + 0.5 * residual @ residual
        gap = 0.5 * np.sum((residual - y) ** 2) + slack
        # Far from the optimum, the difference of these two is all rounding.
        floor = objective - gap if objective < 2 * problem.unfitted else -np.inf
        yield Iterate(total, objective, floor, y, points)
        if progress.stalled(objective, gap) or not np.isfinite(gap):
            return
        newton = _Newton(factors, points, lift, symmetric(normal), residual - y - lift.T @ pull)
        direction = newton.corrected(*spread)
        moves, length = direction.moves, min(_INSIDE * direction.length, 1.0)
        y = y + length * direction.dy


class _Newton:
    """The system of one step, factorised once for all its directions."""

    def __init__(
        self, factors: Blocks, points: Blocks, lift: Floats, normal: Floats, right: Floats
    ) -> None:
        self.factors, self.points, self.lift, self.right = factors, points, lift, right
        blas.multiply_by_triangle(normal, lift)
        blas.premultiply_by_triangle(normal, lift, transpose=True)
        normal[np.diag_indices(len(lift))] += 1
        self.root = root_of(normal)

    def corrected(self, weight: float, products: float, freedom: float) -> _Direction:
        """Predict how far mu can fall, aim for that, and then try to lengthen a short step."""
        scale, prices = (1 - rows.LEAST_SHARE) * weight / freedom, self._solve(self.right)[1]
        extras, (speed, error, pulls) = self.factors.map_reduce(
            rows.predict, self.points, prices, scale, combine=_join_predictions
        )
        length = 1 / max(speed, 1.0)
        left = np.clip(1 - length + length**2 * error / products, 0.0, 1.0)
        goal = rows.Goal(products / (2 * weight) * left**3, scale)
        right = self.right - self.lift.T @ (goal.mu * pulls[0] + pulls[1])
        first = self._direction(right, extras, goal)
        if first.length > 0.9:
            return first
        wanted = min(1.5 * first.length + 0.2, 1.0)
        extras, (pull,) = self.factors.map_reduce(
            rows.recentre, self.points, first.moves, extras, goal, wanted
        )
        second = self._direction(right - self.lift.T @ pull, extras, goal)
        return second if second.length > first.length else first

    def _direction(self, right: Floats, extras: Blocks, goal: rows.Goal) -> _Direction:
        dy, prices = self._solve(right)
        moves, speed = self.factors.map_reduce(
            rows.move, self.points, extras, goal, prices, combine=max
        )
        return _Direction(dy, moves, 1 / max(speed, 0.5))

    def _solve(self, right: Floats) -> tuple[Floats, Floats]:
        """The change in y, and in the prices that L turns into g."""
        dy = cho_solve((self.root.T, False), right, check_finite=False)
        return dy, self.lift @ dy


def _join_predictions(a: tuple, b: tuple) -> tuple:
    return max(a[0], b[0]), *add(a[1:], b[1:])
