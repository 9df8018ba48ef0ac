"""The predictive distribution of the automatic regressor: target = mean + scale * error.

    scale^2 = size^2 (1 + drift * horizon) + disagreement + novelty

The size is regressed on the held-out errors. It depends on the features, on the prediction, and on
the Gaussian process's own variance at the row. The horizon is how far a row lies after the training
rows. The disagreement is the variance among the members. Novelty is that of cells beyond their
range, missing where training had none, or of a new level.

Divided by that scale, held-out errors are alike everywhere, and their signed quantiles are those of
the error. This is normalised conformal prediction (Papadopoulos, Gammerman and Vovk, 2008). Where
they still differ with the scale, each stratum of scales has its own quantiles.
"""

from dataclasses import dataclass

import numpy as np

from boxkernel.ensemble.blend import Blend
from boxkernel.ensemble.novelty import Novelty
from boxkernel.gp.features import columns_of
from boxkernel.gp.variance import PredictiveVariance
from boxkernel.model.predictive import Predictive, SymmetricErrors, TabulatedErrors
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.cores import in_parallel, own_cores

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
class Spread:
    """The ranges of a Blend. Without a `variance`, the scale is the size alone."""

    size: Size
    errors: TabulatedErrors | SymmetricErrors
    #: No quantile is below this.
    floor: float = -np.inf
    variance: PredictiveVariance | None = None
    #: The range of that variance's log on held-out rows. The Size has the log as a feature.
    usual: Floats | None = None
    #: The variance of the predictions, in which the Novelty is measured.
    signal: float = 0.0
    horizon: Horizon | None = None
    #: What rare, unforeseen peaks add to the mean. The errors are measured without it.
    excess: float = 0.0

    def predictive(
        self, blend: Blend, novelty: Novelty | None, rows: Rows, mean: Floats
    ) -> Predictive:
        """The distribution of the targets of some encoded rows."""
        scale, bulk = np.empty(len(mean)), mean - self.excess

        def fill(strip: slice) -> None:
            scale[strip] = self._scale(blend, novelty, rows[strip], bulk[strip])

        with own_cores():
            in_parallel(fill, blend.strips(len(mean)))
        return Predictive(mean, scale, self.errors.at(scale), self.floor, self.excess)

    def _scale(self, blend: Blend, novelty: Novelty | None, rows: Rows, mean: Floats) -> Floats:
        features = blend.features(rows)
        if self.variance is None or self.usual is None or novelty is None:
            return self.size(features, mean)
        variance = self.variance(features)
        sizes = self.size(np.c_[features, np.log(variance).clip(*self.usual)], mean)
        sizes *= np.sqrt(variance) * (self.horizon.factor(rows) if self.horizon else 1.0)
        among = disagreement(blend, np.array(blend.results(rows, features)))
        trend = _TREND_DOUBT * novelty.trend(rows)
        return np.sqrt(sizes**2 + among + self.signal * novelty.variance(rows) + trend**2)


def disagreement(blend: Blend, results: Floats) -> Floats:
    """The weighted variance among the members' results, which are members by rows by 1."""
    weights, results = np.array([*blend.weights.values()]), results[..., 0]
    return weights @ (results - weights @ results) ** 2


def size_design(features: Floats, mean: Floats, knots: Floats) -> Floats:
    ramps = ((mean[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return np.column_stack([features, ramps, np.ones(len(features))])
