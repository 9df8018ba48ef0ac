"""Windows: the latest values of some series, last first, on each of the scales that suits them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxkernel.runtime.arrays import Floats, Indices, Mask

#: A series is modelled as it is, by its root, or by its logarithm.
POWERS = 1.0, 0.5, 0.0


def powered(values: Floats, power: float) -> Floats:
    """Box and Cox's transform, under which a change near 1 keeps its size."""
    if power == 1:
        return values - 1
    return (values**power - 1) / power if power else np.log(values)


def unpowered(values: Floats, power: float) -> Floats:
    if power == 1:
        return values + 1
    return (
        np.maximum(power * values + 1, 0) ** (1 / power) if power else np.exp(values.clip(max=50))
    )


def tamed(values: NDArray, power: float, tops: Floats) -> NDArray:
    """`unpowered` less 1, which keeps its digits. Past the `tops` it goes on along its tangent."""
    if power == 1:
        return values
    inside = np.minimum(values, powered(tops, power).astype(values.dtype))
    beyond = (values - inside) * (tops ** (1 - power)).astype(values.dtype)
    if not power:
        return np.expm1(inside) + beyond
    root = np.maximum(inside, -2)
    return root + root * root / 4 + beyond


class Scaled(NamedTuple):
    """Windows on one scale. Those that it does not suit have zeros."""

    suits: Mask
    last: Floats
    changes: Floats
    #: The log of the transform's slope, summed over the values after the first.
    jacobians: Floats


@dataclass(frozen=True, eq=False)
class Windows:
    """`values[i, k]` lies k steps before the end of series i. It is NaN before the start."""

    values: Floats
    #: Where a value is only a guess at a gap.
    is_gap: Mask | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Indices | slice) -> "Windows":
        return Windows(self.values[rows], None if self.is_gap is None else self.is_gap[rows])

    @cached_property
    def counts(self) -> Indices:
        """The changes in each window."""
        return np.count_nonzero(~np.isnan(self.values), axis=1) - 1

    def back(self, lags: Indices) -> Floats:
        """Series by lags, which all share or each has a row of. A short one repeats its first."""
        return np.take_along_axis(self.values, np.minimum(lags, self.counts[:, None]), 1)

    @cached_property
    def units(self) -> Floats:
        """The size of each window's values. They are divided by it, to suit single precision."""
        sizes = np.nanmean(np.abs(self.values), axis=1)
        return np.where(sizes > 0, sizes, 1.0)

    @cached_property
    def scaled(self) -> list[Scaled]:
        """For each of `POWERS`."""
        values = self.values / self.units[:, None]
        is_positive = np.nanmin(values, axis=1) > 0
        positive = np.where(is_positive[:, None], values, 1.0)
        # The density is that of the later values, given the first.
        later = ~np.isnan(values[:, 1:])
        logs = np.log(np.where(later, positive[:, :-1], 1.0)).sum(axis=1)
        found = []
        for power in POWERS:
            own = powered(values if power == 1 else positive, power)
            changes: NDArray = np.nan_to_num(own[:, :-1] - own[:, 1:]).astype(np.float32)
            found.append(Scaled(is_positive | (power == 1), own[:, 0], changes, (power - 1) * logs))
        return found
