"""Tipping and Faul's moves (2003) on a small pool of basis functions.

Each coefficient has a Gaussian prior of precision a_j, which is infinite outside the model. With
all others held, the log evidence depends on a_j through two numbers, the sparsity s_j and the
quality q_j that the function would have if it were left out:

    l(a_j) = (q_j^2 / (s_j + a_j) - log(1 + s_j / a_j)) / 2

Its maximum is at a_j = s_j^2 / (q_j^2 - s_j) if q_j^2 > s_j, and at infinity otherwise. A move
sets the one precision that gains most, and so adds, re-estimates or deletes a function.

All that moves need is the matrix H + diag(a), bordered by the targets and swept on the model F:

    T_FF = -covariance,   T_Ft = mean,   T_jj = s_j and T_jt = q_j outside F,   T_tt = the misfit

Any of the three moves changes T by rank one, at a cost of m^2 for a pool of m. As in `active_set`,
these updates are held back and applied together by BLAS.
"""

import math

import numpy as np

from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats, spans
from boxkernel.runtime.compiler import compiled, inlined
from boxkernel.solvers.solution import Stop

_HELD = 48  # rank-one updates held back
# A copy of a function that is in the model gains as much as re-estimating that one does.
_THRIFT = 0.999


@compiled
def best_gains(
    diagonal: Floats, border: Floats, precisions: Floats, floors: Floats, beta: float
) -> Floats:
    """The log evidence that each function's best move would add."""
    return _best_moves(diagonal, border, precisions, floors, beta)[1]


@inlined
def _best_moves(
    diagonal: Floats, border: Floats, precisions: Floats, floors: Floats, beta: float
) -> tuple[Floats, Floats]:
    """Each function's best precision, and its gain in log evidence, from its entries in T.

    `beta` is the noise's precision, which is the unit of the others. A function whose sparsity is
    under its floor is a combination of the model's functions, to rounding, and is not added.
    """
    best, gains = np.full(len(precisions), np.inf), np.zeros(len(precisions))
    for j in range(len(precisions)):
        a = precisions[j]
        if a < np.inf:
            s, q = -1 / diagonal[j] - a, -border[j] / diagonal[j]
        elif diagonal[j] > floors[j]:
            s, q = diagonal[j], border[j]
        else:
            continue
        ratio = beta * q * q / s if s > 0 else 0.0
        if ratio > 1:
            best[j] = s / (ratio - 1)
        gains[j] = _gain(s, ratio, a) if s > 0 else 0.0
    return best, gains


@inlined
def _gain(s: float, ratio: float, a: float) -> float:
    """l(best) - l(a), in a form whose terms do not grow with the ratio q^2 / s."""
    if ratio <= 1:
        return 0.0 if a == np.inf else 0.5 * (math.log1p(s / a) - ratio * s / (s + a))
    excess = ratio / (1 + s / a) - 1
    return 0.5 * (excess - math.log1p(excess))


def make_moves(
    tableau: Floats,
    precisions: Floats,
    floors: Floats,
    noise: tuple[float, float],
    stop: Stop,
) -> None:
    """Make up to `stop.max_iter` moves that gain over `stop.tol`, in place.

    `noise` holds the degrees of freedom and the least variance: after each move the variance is
    its best, max(misfit / freedom, least variance).
    """
    edges = np.array([tableau.diagonal(), tableau[-1]])
    for part in spans(stop.max_iter, _HELD):
        held, scaled = np.empty((2, part.stop - part.start, len(tableau)))
        made = _move(tableau, held, scaled, edges, precisions, floors, noise, stop.tol)
        if made < _HELD or stop.out_of_time():
            break
        blas.add_product(tableau, scaled.T, held)


@compiled
def _move(
    tableau: Floats,
    held: Floats,
    scaled: Floats,
    edges: Floats,
    precisions: Floats,
    floors: Floats,
    noise: tuple[float, float],
    least: float,
) -> int:
    """Move until `held` is full, and count the moves.

    The true T is `tableau + scaled.T @ held`, and `edges` holds its diagonal and its border.
    """
    for made in range(len(held)):
        beta = 1 / max(edges[0, -1] / noise[0], noise[1])
        best, gains = _best_moves(edges[0], edges[1], precisions, floors, beta)
        j, most = -1, 0.0
        for i in range(len(gains)):
            gain = gains[i] if precisions[i] < np.inf else _THRIFT * gains[i]
            if gains[i] > least and gain > most:
                j, most = i, gain
        if j < 0:
            return made
        _sweep(tableau, held[: made + 1], scaled[: made + 1], edges, j, precisions[j], best[j])
        precisions[j] = best[j]
    return len(held)


@inlined
def _sweep(
    tableau: Floats, held: Floats, scaled: Floats, edges: Floats, j: int, old: float, new: float
) -> None:
    """Sweep j out with its old precision and in with its new one, as the last update held."""
    was = -edges[0, j] if old < np.inf else 0.0
    s = 1 / was - old if old < np.inf else edges[0, j]
    now, column = 1 / (s + new), held[-1]
    for i in range(len(column)):
        column[i] = tableau[j, i]
    for k in range(len(held) - 1):
        weight, row = scaled[k, j], held[k]
        for i in range(len(column)):
            column[i] += weight * row[i]
    out, into = 1 / was if old < np.inf else 1.0, now if new < np.inf else 1.0
    quality = out * column[-1]
    for i in range(len(column)):
        column[i] *= out
        scaled[-1, i] = (was - now) * column[i]
        edges[0, i] += scaled[-1, i] * column[i]
        edges[1, i] += scaled[-1, i] * quality
        tableau[i, j] = tableau[j, i] = into * column[i]
    # Row and column j are written at once, as an update would cancel.
    for k in range(len(held)):
        held[k, j] = scaled[k, j] = 0.0
    edges[0, j], edges[1, j] = -now if new < np.inf else s, into * quality
