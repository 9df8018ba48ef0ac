"""The predictive distribution of the automatic regressor: target = mean + scale * error.

    scale^2 = size^2 (1 + drift * horizon) + disagreement + novelty

The size is regressed on the held-out errors. It depends on the features, on the prediction, and on
the Gaussian process's own variance at the row. The horizon is how far a row lies after the training
rows. The disagreement is the variance among the members. Novelty is that of cells beyond their
range, missing where training had none, or of a new level.

Divided by that scale, held-out errors are alike everywhere, and their signed quantiles are those of
the error. This is normalised conformal prediction (Papadopoulos, Gammerman and Vovk, 2008).
"""

from dataclasses import dataclass

import numpy as np

from boxkernel.gp.blend import Blend
from boxkernel.gp.features import columns_of
from boxkernel.gp.novelty import Novelty
from boxkernel.gp.remoteness import Remoteness
from boxkernel.model.predictive import Errors, Predictive
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.cores import own_cores

_TREND_DOUBT = 0.25  # the standard deviation of a continued trend, as a share of it


@dataclass(frozen=True, eq=False)
class Size:
    """log(size) = [features, ramps of the prediction, 1] @ coef, kept within `limits`."""

    knots: Floats
    coef: Floats
    limits: Floats

    def __call__(self, features: Floats, mean: Floats) -> Floats:
        return np.exp((size_design(features, mean, self.knots) @ self.coef).clip(*self.limits))


@dataclass(frozen=True, eq=False)
class Horizon:
    """A row's horizon is how far its value in `column` lies past `last`, the latest in training."""

    column: int
    last: float
    drift: float

    def factor(self, rows: Rows) -> Floats:
        ahead = np.nan_to_num(columns_of(rows, np.array([self.column]))[:, 0] - self.last)
        return np.sqrt(1 + self.drift * np.maximum(ahead, 0))


@dataclass(frozen=True, eq=False)
class Widening:
    """All that makes a scale larger than its Size."""

    remoteness: Remoteness
    #: The range of the log of the remoteness on held-out rows, which the Size has as a feature.
    usual: Floats
    novelty: Novelty
    #: The variance of the predictions, in which the Novelty is measured.
    signal: float
    horizon: Horizon | None

    def variance(
        self, size: Size, blend: Blend, rows: Rows, features: Floats, mean: Floats
    ) -> Floats:
        remoteness = self.remoteness(features)
        sizes = size(np.c_[features, np.log(remoteness).clip(*self.usual)], mean)
        sizes *= np.sqrt(remoteness) * (self.horizon.factor(rows) if self.horizon else 1.0)
        novelty = self.signal * self.novelty.variance(rows)
        trend = (_TREND_DOUBT * self.novelty.trend(rows)) ** 2
        return (
            sizes**2
            + disagreement(blend, np.array(blend.results(rows, features)))
            + novelty
            + trend
        )


@dataclass(frozen=True, eq=False)
class Spread:
    """No quantile is below the `floor`."""

    size: Size
    errors: Errors
    widening: Widening | None = None
    floor: float = -np.inf

    def predictive(self, blend: Blend, rows: Rows, mean: Floats) -> Predictive:
        """The distribution of the targets of some encoded rows."""
        scale = np.empty(len(mean))
        with own_cores():
            for strip in blend.strips(len(mean)):
                scale[strip] = self._scale(blend, rows[strip], mean[strip])
        return Predictive(mean, scale, self.errors, self.floor)

    def _scale(self, blend: Blend, rows: Rows, mean: Floats) -> Floats:
        features = blend.features(rows)
        if self.widening is None:
            return self.size(features, mean)
        return np.sqrt(self.widening.variance(self.size, blend, rows, features, mean))


def disagreement(blend: Blend, results: Floats) -> Floats:
    """The weighted variance among the members' results, which are members by rows by 1."""
    weights, results = np.array([*blend.weights.values()]), results[..., 0]
    return weights @ (results - weights @ results) ** 2


def size_design(features: Floats, mean: Floats, knots: Floats) -> Floats:
    ramps = ((mean[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return np.column_stack([features, ramps, np.ones(len(features))])
