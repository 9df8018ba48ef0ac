"""The predictive variance under a learnt Covariance, which grows away from the training rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boxkernel.gp.covariance import Covariance
from boxkernel.model.variance import PosteriorVariance
from boxkernel.runtime.arrays import Floats, spans
from boxkernel.runtime.caches import WithCaches
from boxkernel.runtime.cores import in_parallel

_STRIP = 256  # rows


@dataclass(frozen=True, eq=False)
class PredictiveVariance(WithCaches):
    """`references` are the features of some training rows, which have these `weights`."""

    covariance: Covariance
    references: Floats
    weights: Floats

    def __call__(self, features: Floats) -> Floats:
        """The variance of a new target at these features, in the units of the Covariance."""
        posterior, size = self._posterior, sum(term.amplitude for term in self.covariance.terms)

        def of_strip(strip: slice) -> Floats:
            regressors = self.covariance.regressors(features[strip])
            return posterior(self._block(features[strip]), size + np.sum(regressors**2, axis=1))

        parts = in_parallel(of_strip, spans(len(features), _STRIP))
        return self.covariance.noise + np.concatenate([np.empty(0), *parts])

    def left_out(self) -> Floats:
        """The same for each reference, given the others."""
        return self.covariance.noise + self._posterior.left_out()

    def _block(self, features: Floats) -> Floats:
        embedded, regressors = self._prepared
        linear = self.covariance.regressors(features) @ regressors.T
        return self.covariance.radial(self.covariance.embed(features), embedded) + linear

    @cached_property
    def _prepared(self) -> tuple[list[Floats], Floats]:
        return self.covariance.embed(self.references), self.covariance.regressors(self.references)

    @cached_property
    def _posterior(self) -> PosteriorVariance:
        return PosteriorVariance.of(
            self._block(self.references), self.covariance.noise / self.weights
        )
