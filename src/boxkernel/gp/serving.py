"""Training rows as the centres of kernels, and the compiled loop that scores against them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from boxkernel.gp.covariance import Term
from boxkernel.gp.features import Features
from boxkernel.kernels import formulas
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.compiler import compiled, inlined
from boxkernel.runtime.cores import checkpoint

_KERNELS = "cauchy", "gaussian", "exponential"
_HEIGHT, _WIDTH = 64, 512  # of a tile, which stays in the cache
_CALL = 2**22  # kernel values between two chances for Ctrl-C
#: A distance below this share of the norms has lost digits in the product, and is measured again.
_CLOSE = 1e-5
_MOST_KEPT = 2**25  # coordinates of one kernel's centres that stay ready between predictions


class Centres(NamedTuple):
    """Some training rows in one term's embedding."""

    term: Term
    points: Floats
    norms: Floats

    @classmethod
    def of(cls, term: Term, features: Floats) -> "Centres":
        points = np.ascontiguousarray(term.embed(features))
        return cls(term, points, np.einsum("ij,ij->i", points, points))

    def add_scores(self, total: Floats, z: Floats, coef: Floats) -> None:
        """total += the term's kernel between z and the centres, times `coef`."""
        if not len(self.norms):
            return
        if coef.shape[0] != len(self.norms) or coef.shape[1] != total.shape[1]:
            raise ValueError("The model's coefficients do not agree with its centres.")
        by_output = np.multiply(coef.T, self.term.amplitude, order="C")
        kernel = _KERNELS.index(self.term.kernel)
        for part in spans(len(z), max(_CALL // len(self.norms), _HEIGHT)):
            checkpoint()
            _add_scores(total[part], z[part], self.points, self.norms, by_output, kernel)


@dataclass(frozen=True, eq=False)
class Basis:
    """The encoded training rows that fitted functions refer to, and the map to their features."""

    features: Features
    rows: Rows
    _ready: dict[tuple[Term, int | None], list[Centres]] = field(default_factory=dict)

    def features_of(self, numbers: Indices, dtype: type[np.floating] = np.float64) -> Floats:
        return self.features(self.rows[numbers], dtype)

    def centres(
        self, terms: tuple[Term, ...], block: int | None, numbers: Indices
    ) -> list[Centres]:
        """For each term, a block's rows in its embedding. The landmarks belong to no block."""
        if (ready := self._ready.get((terms[0], block))) is None:
            features = self.features_of(numbers)
            ready = [Centres.of(term, features) for term in terms]
            if (block or 0) * sum(centres.points.size for centres in ready) <= _MOST_KEPT:
                self._ready[terms[0], block] = ready
        return ready


@compiled
def _add_scores(
    total: Floats, z: Floats, points: Floats, norms: Floats, coef: Floats, kernel: int
) -> None:
    room = np.empty(min(len(z), _HEIGHT) * _WIDTH)
    for top in range(0, len(z), _HEIGHT):
        queries = z[top : top + _HEIGHT]
        for left in range(0, len(points), _WIDTH):
            centres = points[left : left + _WIDTH]
            tile = room[: len(queries) * len(centres)].reshape(len(queries), len(centres))
            np.dot(queries, centres.T, tile)
            for i in range(len(queries)):
                values = tile[i]
                _to_distances(values, queries[i], centres, norms[left : left + _WIDTH])
                if kernel == 0:
                    formulas.cauchy(values, 0.5)
                elif kernel == 1:
                    formulas.gaussian(values, 0.5)
                else:
                    formulas.exponential(values, 0.5)
                for c in range(len(coef)):
                    total[top + i, c] += _dot(values, coef[c, left : left + _WIDTH])


@inlined
def _to_distances(products: Floats, query: Floats, centres: Floats, norms: Floats) -> None:
    norm, close = _dot(query, query), 0
    for j in range(len(products)):
        products[j] = norm + norms[j] - 2.0 * products[j]
        close += products[j] < _CLOSE * (norm + norms[j])
    for j in range(len(products) if close else 0):
        if products[j] < _CLOSE * (norm + norms[j]):
            products[j] = 0.0
            for k in range(len(query)):
                products[j] += (query[k] - centres[j, k]) ** 2


@inlined
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total
