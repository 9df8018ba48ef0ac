"""The part of `interior_point` that is done row by row, once for each block.

Each task takes the block's factor, which keeps a cluster from moving it away from its rows. The
loops are compiled because NumPy's many temporaries are dear on Dask's workers, which hand freed
memory straight back to the operating system.

A row's x z and u s are steered to `mu * share + extra`. Newton's equations then give
dx = mobility * (g + dg + lower / x - upper / u), where `lower` and `upper` are those two aims.
"""

from typing import NamedTuple

import numpy as np

from boxkernel.gram.low_rank import Factor, MachineTargets
from boxkernel.runtime import blas
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.compiler import compiled, inlined

#: The share of the mean mu that a row keeps when it rests on a bound.
LEAST_SHARE = 0.01
_NEAREST = 1e-3  # to a bound, that a path is started again


class Point(NamedTuple):
    """`state` has the rows x, u, z and s. u is 1 - x, kept apart so that it keeps its digits."""

    a: Floats
    w: Floats
    state: Floats
    g: Floats


class Goal(NamedTuple):
    """The mean mu, and the factor on a row's freedom that makes the shares average 1."""

    mu: float
    scale: float


def start(factor: Factor, w: Floats, encode: MachineTargets, machine: int, margin: float) -> Point:
    """The middle of the box, with mu = 1."""
    a = encode(factor.block.targets)[machine] * (w > 0) / margin
    return Point(a, w, np.outer([0.5, 0.5, 2.0, 2.0], np.ones(len(w))), np.zeros(len(w)))


def restart(factor: Factor, point: Point, x: Floats, prices: Floats, mu: float) -> Point:
    """A point just inside the box from x, whose z and s agree with g at these prices."""
    g, x = point.a * factor.scores(prices), x[factor.block.index].clip(_NEAREST, 1 - _NEAREST)
    z = np.maximum(-g, 0) + mu / np.maximum(x, 0.1)
    s = np.maximum(g, 0) + mu / np.maximum(1 - x, 0.1)
    return point._replace(state=np.array([x, 1 - x, z, s]))


def linearise(
    factor: Factor, point: Point, move: Floats | None, length: float, prices: Floats
) -> tuple[Point, tuple]:
    """The next point with g computed afresh, and its terms of the Newton system and of the gap."""
    a, w, state, _ = point
    state = state if move is None else _advance(state, move, length)
    (scales, coef, pulls), products, freedom = _weigh(a, w, state)
    rank, g, scaled = len(prices), np.empty(len(w)), factor.scratch()
    normal, total, pull = np.zeros((rank, rank)), np.zeros(rank), np.zeros(rank)
    for part, rows in factor.strips():
        g[part] = a[part] * (rows @ prices)
        total += coef[part] @ rows
        pull += (pulls[part] * g[part]) @ rows
        blas.add_square(normal, np.multiply(rows, scales[part, None], out=scaled[: len(rows)]).T)
    terms = normal, total, pull, _slack(w, state, g), w.sum(), products, freedom
    return Point(a, w, state, g), terms


def predict(factor: Factor, point: Point, prices: Floats, scale: float) -> tuple[Floats, tuple]:
    """The extra aims that cancel the second-order error of a step straight to mu = 0.

    The terms are that step's speed and its error, and the pulls of a unit mu and of the extras.
    """
    guess, speed = move(factor, point, np.empty((2, 0)), Goal(0.0, 0.0), prices)
    extra, pushes, error = _second_order(point.a, point.w, point.state, guess, scale)
    return extra, (speed, error, factor.sum_of(pushes))


def move(
    factor: Factor, point: Point, extra: Floats, goal: Goal, prices: Floats
) -> tuple[Floats, float]:
    """The direction, with rows dx, dz and ds, and how fast it nears a bound."""
    return _direction(point.a, point.state, point.g, factor.scores(prices), extra, *goal)


def recentre(
    factor: Factor, point: Point, move: Floats, extra: Floats, goal: Goal, length: float
) -> tuple[Floats, tuple]:
    """Extra aims that bring back the products which block a step of that length, and their pull."""
    extra, push = _recentred(point.a, point.w, point.state, move, extra, *goal, length)
    return extra, (factor.sum_of(push),)


@inlined
def _row(state: Floats, j: int) -> tuple[float, float, float, float, float]:
    """x, u, z, s, and the mobility: how far x follows a change in g."""
    x, u, z, s = state[0, j], state[1, j], state[2, j], state[3, j]
    return x, u, z, s, x * u / (z * u + s * x)


@inlined
def _freedom(x: float, u: float) -> float:
    """(x u)^(3/4), which a row's share of mu goes by. The usual path has the power 0."""
    return np.sqrt(x * u * np.sqrt(x * u))


@compiled
def _advance(state: Floats, move: Floats, length: float) -> Floats:
    out = np.empty(state.shape)
    for j in range(state.shape[1]):
        dx = length * move[0, j]
        out[0, j], out[2, j] = state[0, j] + dx, state[2, j] + length * move[1, j]
        out[1, j], out[3, j] = state[1, j] - dx, state[3, j] + length * move[2, j]
    return out


@compiled
def _weigh(a: Floats, w: Floats, state: Floats) -> tuple[Floats, float, float]:
    out, products, freedom = np.empty((3, a.size)), 0.0, 0.0
    for j in range(a.size):
        x, u, z, s, mobility = _row(state, j)
        out[0, j] = abs(a[j]) * np.sqrt(w[j] * mobility)
        out[1, j], out[2, j] = a[j] * w[j] * x, a[j] * w[j] * mobility
        products += w[j] * (x * z + u * s)
        freedom += w[j] * _freedom(x, u)
    return out, products, freedom


@compiled
def _slack(w: Floats, state: Floats, g: Floats) -> float:
    total = 0.0
    for j in range(w.size):
        total += w[j] * abs(g[j]) * state[1 if g[j] > 0 else 0, j]
    return total


@compiled
def _direction(
    a: Floats, state: Floats, g: Floats, change: Floats, extra: Floats, mu: float, scale: float
) -> tuple[Floats, float]:
    out, speed = np.empty((3, a.size)), 0.0
    for j in range(a.size):
        x, u, z, s, mobility = _row(state, j)
        lower = upper = 0.0
        if extra.size:
            aim = mu * (LEAST_SHARE + scale * _freedom(x, u))
            lower, upper = (aim + extra[0, j]) / x, (aim + extra[1, j]) / u
        dx = mobility * (g[j] + a[j] * change[j] + lower - upper)
        dz, ds = lower - z * (1 + dx / x), upper - s * (1 - dx / u)
        out[0, j], out[1, j], out[2, j] = dx, dz, ds
        speed = max(speed, -dx / x, dx / u, -dz / z, -ds / s)
    return out, speed


@compiled
def _second_order(
    a: Floats, w: Floats, state: Floats, guess: Floats, scale: float
) -> tuple[Floats, Floats, float]:
    extra, pushes, error = np.empty((2, a.size)), np.empty((2, a.size)), 0.0
    for j in range(a.size):
        x, u, _, _, mobility = _row(state, j)
        lower, upper = -guess[0, j] * guess[1, j], guess[0, j] * guess[2, j]
        extra[0, j], extra[1, j] = lower, upper
        push = a[j] * w[j] * mobility
        pushes[0, j] = push * (LEAST_SHARE + scale * _freedom(x, u)) * (1 / x - 1 / u)
        pushes[1, j] = push * (lower / x - upper / u)
        error -= w[j] * (lower + upper)
    return extra, pushes, error


@compiled
def _recentred(
    a: Floats,
    w: Floats,
    state: Floats,
    move: Floats,
    extra: Floats,
    mu: float,
    scale: float,
    length: float,
) -> tuple[Floats, Floats]:
    out, push = np.empty(extra.shape), np.empty(a.size)
    for j in range(a.size):
        x, u, z, s, mobility = _row(state, j)
        aim, dx = mu * (LEAST_SHARE + scale * _freedom(x, u)), length * move[0, j]
        lower = _towards((x + dx) * (z + length * move[1, j]), aim)
        upper = _towards((u - dx) * (s + length * move[2, j]), aim)
        out[0, j], out[1, j] = extra[0, j] + lower, extra[1, j] + upper
        push[j] = a[j] * w[j] * mobility * (lower / x - upper / u)
    return out, push


@inlined
def _towards(product: float, aim: float) -> float:
    """The change that brings a product within a factor of 10 of its aim, if it is not huge."""
    return max(min(max(product, 0.1 * aim), 10 * aim) - product, -10 * aim)
