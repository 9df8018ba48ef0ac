"""The features that the kernels see. Each one comes from a single column of the table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from boxkernel.gp.prior import FeatureLayout
from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Mask, Rows
from boxkernel.runtime.caches import WithCaches
from boxkernel.runtime.compiler import compiled, inlined


@dataclass(frozen=True, eq=False)
class Features(WithCaches):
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
        u = squashed(columns_of(rows, self.numbers), self.medians, self.widths)
        features = np.empty((len(u), len(self.scales)), dtype)
        codes, missing = columns_of(rows, self._coded), np.isnan(columns_of(rows, self.incomplete))
        clips = self.sources, self.lows, self.highs
        _fill(
            features, u, *clips, codes, self._owners, self.levels, missing, self.scales, self.shifts
        )
        return features

    def check(self) -> None:
        """Compiled code trusts these arrays to agree."""
        ramps = len(self.sources)
        agree = self.lows.shape == self.highs.shape == (ramps,)
        agree &= self.categories.shape == self.levels.shape
        width = ramps + len(self.levels) + len(self.incomplete)
        agree &= self.scales.shape == self.shifts.shape == (width,)
        agree &= self.medians.shape == self.widths.shape == self.numbers.shape
        if not (agree and np.isin(self.sources, np.arange(len(self.numbers))).all()):
            raise ValueError("the sizes of its features do not agree")

    @cached_property
    def _coded(self) -> Indices:
        return np.unique(self.categories)

    @cached_property
    def _owners(self) -> Indices:
        return self._coded.searchsorted(self.categories)


@compiled
def _fill(
    out: Floats,
    u: Floats,
    sources: Indices,
    lows: Floats,
    highs: Floats,
    codes: Floats,
    owners: Indices,
    levels: Floats,
    missing: Mask,
    scales: Floats,
    shifts: Floats,
) -> None:
    row, indicators = np.empty(len(scales)), len(sources) + len(levels)
    for i in range(len(out)):
        for k in range(len(sources)):
            row[k] = min(max(u[i, np.uintp(sources[k])], lows[k]), highs[k])
        for k in range(len(levels)):
            row[len(sources) + k] = codes[i, np.uintp(owners[k])] == levels[k]
        for k in range(missing.shape[1]):
            row[indicators + k] = missing[i, k]
        for k in range(len(row)):
            out[i, k] = row[k] * scales[k] + shifts[k]


@compiled
def squashed(values: Floats, medians: Floats, widths: Floats) -> Floats:
    """u, which is linear in the bulk of a column and logarithmic in its tails."""
    u = np.empty(values.shape)
    for i in range(len(u)):
        for j in range(len(medians)):
            x = (values[i, j] - medians[j]) / widths[j]
            u[i, j] = 0.0 if np.isnan(x) else np.copysign(_asinh(min(abs(x), 1e30)), x)
    return u


@inlined
def _asinh(x: float) -> float:
    """For x >= 0, to 12 digits. The C library's takes several times as long."""
    return x - x * x * x / 6 if x < 1e-3 else np.log(x + np.sqrt(x * x + 1))


def columns_of(rows: Rows, columns: Indices) -> Floats:
    """Some columns of a dense or sparse matrix, as a dense one."""
    return dense(rows[:, columns]) if sparse.issparse(rows) else rows.take(columns, axis=1)
