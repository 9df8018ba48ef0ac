"""Prediction intervals that widen where errors are larger.

The size of the held-out errors is regressed on the features and on the prediction. Divided by that
size, they are alike everywhere, and their quantiles give the interval: normalised conformal
prediction (Papadopoulos, Gammerman and Vovk, 2008).
"""

from dataclasses import dataclass, replace

import numpy as np

from boxkernel.gp.blend import Blend
from boxkernel.model.predictive import Predictive, SymmetricErrors, ranked_errors
from boxkernel.runtime.arrays import Floats, Rows

_KNOTS = 6
_STEPS = 8
#: Prior variances in the log of the size: of all features together, and of each ramp.
_OF_FEATURES, _OF_RAMP = 0.1, 0.1


@dataclass(frozen=True, eq=False)
class Spread:
    """log(size) = [features, ramps of the prediction, 1] @ coef, kept within `limits`."""

    knots: Floats
    coef: Floats
    limits: Floats
    #: Absolute held-out errors over their sizes, in order.
    errors: Floats

    @classmethod
    def of(cls, features: Floats, predictions: Floats, errors: Floats, weights: Floats) -> "Spread":
        """Gamma regression by Fisher scoring, which under a log link needs one inverse."""
        knots = np.unique(np.quantile(predictions, np.linspace(0, 1, _KNOTS + 1)))
        design = _design(features, predictions, knots)
        typical = np.average(np.abs(errors), weights=weights)
        if typical == 0:
            return cls(knots, np.zeros(design.shape[1]), np.zeros(2), errors)
        of_features = max(features.var(axis=0).sum(), 1.0) / _OF_FEATURES
        prior = np.r_[[of_features] * features.shape[1], [1 / _OF_RAMP] * (len(knots) - 1), 1e-3]
        hessian = design.T @ (weights[:, None] * design) + np.diag(prior)
        inverse, coef = np.linalg.inv(hessian), np.zeros(len(prior))
        for _ in range(_STEPS):
            # The cap keeps one wild error from widening its whole neighbourhood.
            misfits = np.minimum(np.abs(errors) / typical / np.exp(design @ coef), 4.0) - 1
            coef += inverse @ (design.T @ (weights * misfits) - prior * coef)
        logs = design @ coef + np.log(typical)
        coef[-1] += np.log(typical)
        spread = cls(knots, coef, np.array([logs.min(), logs.max()]), errors)
        # Each row's error has moved its fitted size, so that influence is taken out again.
        leverages = (weights * np.einsum("ij,ij->i", design @ inverse, design)).clip(0, 0.5)
        scaled = errors / np.exp(logs - misfits * leverages / (1 - leverages))
        return replace(spread, errors=ranked_errors(scaled, weights))

    def predictive(self, blend: Blend, rows: Rows, mean: Floats) -> Predictive:
        """The distribution of the targets of some encoded rows."""
        logs = np.empty(len(mean))
        for strip in blend.strips(len(mean)):
            logs[strip] = _design(blend.features(rows[strip]), mean[strip], self.knots) @ self.coef
        return Predictive(mean, np.exp(logs.clip(*self.limits)), SymmetricErrors(self.errors))


def _design(features: Floats, predictions: Floats, knots: Floats) -> Floats:
    ramps = ((predictions[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return np.column_stack([features, ramps, np.ones(len(features))])
