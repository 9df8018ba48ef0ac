"""Kernel ridge's predictive distribution, which widens away from its training rows.

Kernel ridge is the mean of a Gaussian process whose noise is the ridge. Among the training rows, an
error is distributed as the held-out errors were. Where the process's posterior variance is larger
than on nine tenths of those rows, the excess is added.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from boxkernel.kernels.measure import Points
from boxkernel.kernels.tiles import Tiler
from boxkernel.model.expansion import Expansion
from boxkernel.model.predictive import Predictive, SymmetricErrors
from boxkernel.model.variance import REFERENCES, PosteriorVariance
from boxkernel.runtime.arrays import Floats, Rows, spans
from boxkernel.runtime.cores import own_cores

_STRIP = 128  # rows
_ORDINARY = 0.9


class _References(NamedTuple):
    tiler: Tiler
    points: Points
    posterior: PosteriorVariance
    #: The largest posterior variance that is ordinary, and the mean variance of the prior.
    usual: float
    prior: float


@dataclass(frozen=True, eq=False)
class RidgeSpread:
    """The errors of an expansion, for any rows that it takes."""

    expansion: Expansion
    errors: SymmetricErrors
    #: The ridge for one of the expansion's centres.
    noise: float
    #: The root mean square of each target about the intercept, which is the prediction far away.
    spread: Floats

    def predictive(self, rows: Rows, mean: Floats) -> Predictive:
        with own_cores():
            variances = [self._variance(rows, strip) for strip in spans(rows.shape[0], _STRIP)]
        usual, prior = self._references.usual, self._references.prior
        excess = np.maximum(np.concatenate(variances) - usual, 0) / max(prior - usual, 0.05 * prior)
        added = (
            excess[:, None]
            * (self.spread / np.maximum(self.errors.std, 1e-300 + 1e-9 * self.spread)) ** 2
        )
        return Predictive(mean, np.sqrt(1 + added).reshape(mean.shape), self.errors)

    def _variance(self, rows: Rows, strip: slice) -> Floats:
        tiler, references, posterior, _, prior = self._references
        queries = tiler.measure.prepare(rows, np.arange(strip.start, strip.stop))
        diagonal = np.full(len(queries), prior)
        if not tiler.kernel.formula.radial:
            diagonal = np.abs(tiler.block(queries, queries).diagonal())
        return posterior(tiler.block(queries, references), diagonal)

    @cached_property
    def _references(self) -> _References:
        expansion, count = self.expansion, len(self.expansion.numbers)
        index = np.sort(np.random.default_rng(0).permutation(count)[:REFERENCES])
        measure, references = expansion.kernel.bind(
            expansion.centres, index, expansion.numbers[index]
        )
        tiler = Tiler(expansion.kernel, measure)
        matrix = tiler.block(references, references)
        posterior = PosteriorVariance.of(
            matrix, np.full(len(index), self.noise * len(index) / count)
        )
        usual = float(np.quantile(posterior.left_out(), _ORDINARY))
        prior = float(np.abs(matrix.diagonal()).mean()) or 1.0
        return _References(tiler, references, posterior, usual, prior)
