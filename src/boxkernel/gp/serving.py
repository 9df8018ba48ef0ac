"""Training rows as the centres of kernels, and the compiled loop that scores against them.

The loop takes four queries and a panel of centres at a time, from their products to their scores.
That tile never leaves the fastest cache, and a block with few queries needs no repacking for BLAS.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeVar

import numpy as np

from boxkernel.gp.covariance import Term
from boxkernel.gp.features import Features
from boxkernel.kernels import formulas
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.compiler import compiled, inlined
from boxkernel.runtime.cores import checkpoint

Ready = TypeVar("Ready")
_KERNELS = "cauchy", "gaussian", "exponential"
_PANEL = 256  # centres
_QUERIES = 256  # between two chances for Ctrl-C
#: A distance below this share of the norms has lost digits in the product, and is measured again.
_CLOSE = 1e-5


class Centres(NamedTuple):
    """Some training rows in one term's embedding. Zeros fill the last panel and dimensions."""

    term: Term
    size: int
    #: Panels by dimensions by centres.
    points: Floats
    norms: Floats

    @classmethod
    def of(cls, term: Term, features: Floats) -> Self:
        points = term.embed(features)
        panels = _in_panels(np.pad(points, [(0, 0), (0, -points.shape[1] % 4)]))
        return cls(term, len(points), panels, np.einsum("pkj,pkj->pj", panels, panels))

    def weighted(self, coef: Floats) -> "Weighted":
        if len(coef) != self.size:
            raise ValueError("The model's coefficients do not agree with its centres.")
        weights = _in_panels(self.term.amplitude * coef)
        return Weighted(self.points, self.norms, weights, _KERNELS.index(self.term.kernel))


class Weighted(NamedTuple):
    """Centres with their coefficients, which are panels by outputs by centres."""

    points: Floats
    norms: Floats
    coef: Floats
    kernel: int

    def add_scores(self, total: Floats, z: Floats, rows: Indices) -> None:
        """For those rows, total += the kernel between z and the centres, times the coefficients."""
        if self.coef.shape[1] != total.shape[1]:
            raise ValueError("The model's coefficients do not agree with its outputs.")
        for start in range(0, len(rows) if len(self.points) else 0, _QUERIES):
            checkpoint()
            _add_scores(total, z, rows[start : start + _QUERIES], *self)


@dataclass(frozen=True, eq=False)
class Basis:
    """The encoded training rows that fitted functions refer to, and the map to their features."""

    features: Features
    rows: Rows
    _ready: dict[Hashable, object] = field(default_factory=dict)

    def features_of(self, numbers: Indices, dtype: type[np.floating] = np.float64) -> Floats:
        return self.features(self.rows[numbers], dtype)

    def centres(self, terms: tuple[Term, ...], numbers: Indices) -> list[Centres]:
        """For each term, those rows in its embedding."""
        features = self.features_of(numbers)
        return [Centres.of(term, features) for term in terms]

    def kept(self, key: Hashable, make: Callable[[], Ready]) -> Ready:
        """What `make` gives, which then stays ready between predictions."""
        if key not in self._ready:
            self._ready[key] = make()
        return self._ready[key]  # type: ignore[return-value]


def _in_panels(rows: Floats) -> Floats:
    shape = math.ceil(len(rows) / _PANEL), rows.shape[1], _PANEL
    panels = _aligned(math.prod(shape)).reshape(shape)
    for k, panel in enumerate(panels):
        part = rows[k * _PANEL : (k + 1) * _PANEL]
        panel[:, : len(part)] = part.T
    return panels


@compiled
def _aligned(size: int) -> Floats:
    """Zeros that start on a cache line. Wide vectors that straddle two take a third longer."""
    room = np.zeros(size + 8)
    start = (64 - np.intp(room.ctypes.data) % 64) % 64 // 8
    return room[start : start + size]


@compiled
def _add_scores(
    total: Floats,
    z: Floats,
    rows: Indices,
    points: Floats,
    norms: Floats,
    coef: Floats,
    kernel: int,
) -> None:
    """The inner loops slice no array, as counting references would take a third of the time."""
    queries, sizes = np.zeros((len(rows) + 3, points.shape[1])), np.zeros(len(rows) + 3)
    for i in range(len(rows)):
        for k in range(z.shape[1]):
            queries[i, k] = -2 * z[rows[i], k]
            sizes[i] += z[rows[i], k] ** 2
    tile = _aligned(4 * _PANEL)
    for p in range(len(points)):
        panel, panel_norms, weights = points[p], norms[p], coef[p]
        for top in range(0, len(rows), 4):
            _distances(tile, queries, sizes, top, panel, panel_norms)
            _mend_close(tile, queries, sizes, top, panel)
            if kernel == 0:
                formulas.cauchy(tile, 0.5)
            elif kernel == 1:
                formulas.gaussian(tile, 0.5)
            else:
                formulas.exponential(tile, 0.5)
            for c in range(len(weights)):
                sums = _sums(tile, weights, c)
                for i in range(min(len(rows) - top, 4)):
                    total[rows[top + i], c] += sums[i]


@inlined
def _distances(
    tile: Floats, queries: Floats, sizes: Floats, top: int, panel: Floats, norms: Floats
) -> None:
    """Squared ones, from queries times -2. Each load of four dimensions serves four queries."""
    for i in range(4):
        size = sizes[top + i]
        for j in range(_PANEL):
            tile[np.uintp(i * _PANEL + j)] = size + norms[j]
    for k in range(0, len(panel), 4):
        a, b = _four(queries, top, k), _four(queries, top + 1, k)
        c, d = _four(queries, top + 2, k), _four(queries, top + 3, k)
        for j in range(_PANEL):
            centre = panel[k, j], panel[k + 1, j], panel[k + 2, j], panel[k + 3, j]
            tile[j] = _plus_dot(tile[j], a, centre)
            tile[j + _PANEL] = _plus_dot(tile[j + _PANEL], b, centre)
            tile[j + 2 * _PANEL] = _plus_dot(tile[j + 2 * _PANEL], c, centre)
            tile[j + 3 * _PANEL] = _plus_dot(tile[j + 3 * _PANEL], d, centre)


@inlined
def _four(queries: Floats, i: int, k: int) -> tuple[float, ...]:
    return queries[i, k], queries[i, k + 1], queries[i, k + 2], queries[i, k + 3]


@inlined
def _plus_dot(total: float, a: tuple[float, ...], b: tuple[float, ...]) -> float:
    return total + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inlined
def _mend_close(tile: Floats, queries: Floats, sizes: Floats, top: int, panel: Floats) -> None:
    for i in range(4):
        least, is_close = 2 * _CLOSE * sizes[top + i], False
        for j in range(_PANEL):
            is_close |= tile[np.uintp(i * _PANEL + j)] < least
        for j in range(_PANEL if is_close else 0):
            if tile[i * _PANEL + j] < least:
                tile[i * _PANEL + j] = 0.0
                for k in range(len(panel)):
                    tile[i * _PANEL + j] += (queries[top + i, k] / 2 + panel[k, j]) ** 2


@inlined
def _sums(tile: Floats, weights: Floats, output: int) -> tuple[float, ...]:
    a = b = c = d = 0.0
    for j in range(_PANEL):
        a += weights[output, j] * tile[j]
        b += weights[output, j] * tile[j + _PANEL]
        c += weights[output, j] * tile[j + 2 * _PANEL]
        d += weights[output, j] * tile[j + 3 * _PANEL]
    return a, b, c, d
