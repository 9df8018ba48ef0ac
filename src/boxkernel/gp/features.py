"""The features that the kernels see. Each one comes from a single column of the table."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from boxkernel.gp.prior import FeatureLayout
from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Rows


@dataclass(frozen=True, eq=False)
class Features:
    """A map from rows x of numbers and category codes to features f:

    u = asinh((x[numbers] - medians) / widths), or 0 where x is missing
    f = [clip(u[sources], lows, highs), x[categories] == levels, isnan(x[incomplete])]
        * scales + shifts
    """

    numbers: Indices
    medians: Floats
    widths: Floats
    sources: Indices
    lows: Floats
    highs: Floats
    categories: Indices
    levels: Floats
    incomplete: Indices
    scales: Floats
    shifts: Floats
    #: For each feature, the column of x that it comes from.
    origins: Indices

    @property
    def layout(self) -> FeatureLayout:
        """The first feature of a number is the number itself, and the others are its ramps."""
        ramps = np.zeros(len(self.origins), dtype=bool)
        ramps[: len(self.sources)] = np.diff(self.sources, prepend=-1) == 0
        return FeatureLayout(self.origins, ramps)

    def __call__(self, rows: Rows, dtype: type[np.floating] = np.float64) -> Floats:
        u = squashed(columns_of(rows, self.numbers), self.medians, self.widths).astype(dtype)
        ramps = u.take(self.sources, axis=1)
        np.maximum(ramps, self.lows.astype(dtype), out=ramps)
        np.minimum(ramps, self.highs.astype(dtype), out=ramps)
        indicators = columns_of(rows, self.categories) == self.levels
        missing = np.isnan(columns_of(rows, self.incomplete))
        features = np.hstack([ramps, indicators, missing], dtype=dtype)
        features *= self.scales.astype(dtype)
        features += self.shifts.astype(dtype)
        return features


def squashed(values: Floats, medians: Floats, widths: Floats) -> Floats:
    """u, which is linear in the bulk of a column and logarithmic in its tails."""
    with np.errstate(over="ignore"):
        u = np.arcsinh(((values - medians) / widths).clip(-1e30, 1e30))
    u[np.isnan(u)] = 0.0
    return u


def columns_of(rows: Rows, columns: Indices) -> Floats:
    """Some columns of a dense or sparse matrix, as a dense one."""
    return dense(rows[:, columns]) if sparse.issparse(rows) else rows.take(columns, axis=1)
