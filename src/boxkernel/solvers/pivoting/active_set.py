"""An exact active-set method for a small quadratic programme in a box.

    minimise  g.d + d.H d / 2   over the step d,   subject to  lower <= x + d <= upper

The method keeps a set F of variables at their joint minimum, whatever the others are. It takes the
variable j outside F that promises the largest decrease and moves it, with F following, until

    j reaches its own minimum, and joins F;   j reaches a bound;   or
    a member of F reaches a bound, and leaves F, after which j moves on.

It ends when no variable outside F has a gradient that points into the box. All that a move needs
is one column of the `tableau` T, which is H swept on F.

A change of F alters T by rank one. These updates are held back and applied together by BLAS, so
that a pivot costs m^2 operations at the speed of a matrix product, where triangular solves with a
Cholesky factor would wait on memory. The diagonal of T_NN also gives each move's true gain, which
the gradient alone does not when columns are nearly dependent.

Rounding errors grow with the pivots, so callers pass a fresh gradient each time and check the step.
"""

import numpy as np

from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.compiler import compiled, inlined
from boxkernel.solvers.argmax import argmax
from boxkernel.solvers.pivoting.tableau import Tableau
from boxkernel.solvers.solution import Stop

_HELD = 48  # rank-one updates held back, or more in a large tableau
_MOVES = 50  # for each variable, as a guard against cycling
# Rows of the array that holds the state of each variable.
_X, _LOWER, _UPPER, _GRADIENT, _DIAGONAL, _FREE = range(6)


def minimise_in_box(
    hessian: Floats,
    gradient: Floats,
    x: Floats,
    bounds: tuple[Floats, Floats],
    *,
    damping: float,
    stop: Stop,
    effort: float,
    last: Tableau | None = None,
) -> tuple[Floats, float]:
    """The minimiser x + d, with `damping` times the diagonal of H added to H, and the damping.

    The damping is raised if H is too near singular on the variables inside the box. The search
    ends once the best move gains less than `effort` times the gain so far. `last` carries the
    tableau from one call to the next. Only the lower triangle of H is read.
    """
    tableau = last or Tableau()
    while not tableau.prepare(hessian, gradient, (bounds[0] < x) & (x < bounds[1]), damping):
        if damping >= 1.0:
            return x, damping
        damping *= 30
    matrix, store = tableau.matrix, tableau.store

    # One more variable goes from 0 to 1 and brings in the gradient of F, which is not yet 0.
    state = np.zeros((6, len(x) + 1))
    state[:4, :-1] = x, *bounds, gradient
    state[_GRADIENT, :-1][tableau.swept] = 0.0
    state[_UPPER, -1], state[_FREE, :-1], state[_DIAGONAL] = 1.0, tableau.swept, matrix.diagonal()

    most = max(_HELD, len(x) // 12)
    held, scaled = np.empty((2, most, len(x) + 1))
    moving, gained = len(x), 0.0
    for _ in range(1 + _MOVES * len(x) // most):
        moving, gained, count = _pivot(store, held, scaled, state, moving, gained, effort)
        tableau.swept = state[_FREE, :-1] > 0
        if count == most or tableau.lasts:
            blas.add_to_triangle(matrix, scaled[:count].T, held[:count])
        if count < most or stop.out_of_time():
            break
    return np.clip(state[_X, :-1], *bounds), damping


@compiled
def _pivot(
    tableau: Floats,
    held: Floats,
    scaled: Floats,
    state: Floats,
    moving: int,
    gained: float,
    effort: float,
) -> tuple[int, float, int]:
    """Move variables until none gains, or until `held` is full of pivots.

    The true tableau is `tableau + scaled.T @ held`. Returns the variable that is still moving
    (or -1), the gain so far and the number of pivots.
    """
    x, gradient, free = state[_X], state[_GRADIENT], state[_FREE]
    size = x.size
    column, other, work = np.empty(size), np.empty(size), np.empty(size)
    count, stale = 0, True
    for _ in range(_MOVES * size):
        if moving < 0:
            moving, stale = _best_move(state, work, effort * gained), True
            if moving < 0:
                break
        j = moving
        if stale:
            _fetch(tableau, held, scaled, count, j, column)
            stale = False
        border = j == size - 1
        sign = 1.0 if border or gradient[j] < 0.0 else -1.0
        room = state[_UPPER, j] - x[j] if sign > 0.0 else x[j] - state[_LOWER, j]
        ideal = abs(gradient[j]) / column[j] if column[j] > 0.0 and not border else np.inf
        blocker, allowed = _first_blocker(state, column, sign, work)
        length = min(ideal, room, allowed)
        if not length < np.inf or not (border or column[j] > 0.0):
            # Rounding has used up this variable's curvature: leave it where it is.
            state[_LOWER, j] = state[_UPPER, j] = x[j]
            moving = -1
            continue
        step = sign * length
        if not border:
            gained -= step * (gradient[j] + 0.5 * step * column[j])
        for i in range(size):
            x[i] -= free[i] * step * column[i]
            gradient[i] += (1.0 - free[i]) * step * column[i]
        x[j] += step

        if length == room:
            x[j] = state[_UPPER, j] if sign > 0.0 else state[_LOWER, j]
            if border:
                state[_LOWER, j] = x[j]
            moving = -1
            continue
        if length == ideal:
            _sweep(tableau, held, scaled, count, j, column, state)
            moving = -1
        else:
            falling = sign * column[blocker] > 0.0
            x[blocker] = state[_LOWER, blocker] if falling else state[_UPPER, blocker]
            _fetch(tableau, held, scaled, count, blocker, other)
            ratio = other[j] / other[blocker]
            for i in range(size):
                column[i] -= ratio * other[i]
            column[blocker] = -ratio
            _sweep(tableau, held, scaled, count, blocker, other, state)
        count += 1
        if count == len(held):
            break
    return moving, gained, count


@inlined
def _best_move(state: Floats, gains: Floats, least: float) -> int:
    """The variable outside F whose move gains the most, or -1 if none gains over `least`."""
    x, lower, upper = state[_X], state[_LOWER], state[_UPPER]
    gradient, diagonal, free = state[_GRADIENT], state[_DIAGONAL], state[_FREE]
    for i in range(x.size):
        slope, above, below = abs(gradient[i]), upper[i] - x[i], x[i] - lower[i]
        room = above if gradient[i] < 0.0 else below
        ideal = slope / (abs(diagonal[i]) + 1e-300)
        length = ideal if ideal < room else room
        gain = length * (slope - 0.5 * length * diagonal[i])
        gains[i] = gain if (free[i] == 0.0) & (length > 1e-14 * abs(x[i])) else 0.0
    best = argmax(gains)
    return best if gains[best] > least else -1


@inlined
def _first_blocker(state: Floats, column: Floats, sign: float, rates: Floats) -> tuple[int, float]:
    """The member of F that first reaches a bound, and the length of the move until then."""
    x, lower, upper, free = state[_X], state[_LOWER], state[_UPPER], state[_FREE]
    for i in range(x.size):
        speed, above, below = -sign * free[i] * column[i], upper[i] - x[i], x[i] - lower[i]
        room = above if speed > 0.0 else below
        rates[i] = abs(speed) / (room if room > 1e-200 else 1e-200)
    first = argmax(rates)
    return first, 1.0 / rates[first]


@inlined
def _fetch(tableau: Floats, held: Floats, scaled: Floats, count: int, j: int, out: Floats) -> None:
    """Column j of the true tableau."""
    for i in range(j):
        out[i] = tableau[j, i]
    for i in range(j, out.size):
        out[i] = tableau[i, j]
    for k in range(count):
        weight, row = scaled[k, j], held[k]
        for i in range(out.size):
            out[i] += weight * row[i]


@inlined
def _sweep(
    tableau: Floats, held: Floats, scaled: Floats, count: int, j: int, column: Floats, state: Floats
) -> None:
    """Move j into or out of F. Row and column j are written at once, as an update would cancel."""
    diagonal = state[_DIAGONAL]
    inverse = 1.0 / column[j]
    for i in range(column.size):
        held[count, i] = column[i]
        scaled[count, i] = -inverse * column[i]
        diagonal[i] -= inverse * column[i] * column[i]
    for k in range(count + 1):
        held[k, j] = scaled[k, j] = 0.0
    factor = -inverse if state[_FREE, j] else inverse
    for i in range(j):
        tableau[j, i] = factor * column[i]
    for i in range(j, column.size):
        tableau[i, j] = factor * column[i]
    tableau[j, j] = diagonal[j] = -inverse
    state[_FREE, j], state[_GRADIENT, j] = 1.0 - state[_FREE, j], 0.0
