"""The kernels' formulas, each applied in place to a flat block of measurements.

The radial ones take squared distances d2, the others inner products p. `gamma` is 1 / (2 sigma^2).
"""

import math

import numpy as np

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.compiler import compiled, inlined

_TAYLOR = tuple(1.0 / math.factorial(k) for k in range(13))
_LOG2 = math.log(2.0)
# Values below exp(-300) become 0, so that no product of two is denormal, which is slow.
VANISHING = 300.0


@inlined
def _decay(u: float) -> float:
    """exp(-u) for u >= 0, in operations that vectorise, as the C library's exp does not."""
    x = -u if u < VANISHING else 0.0
    k = np.floor(x * (1.0 / _LOG2) + 0.5)
    r = x - k * _LOG2
    # Taylor's series in three short chains, which the processor overlaps.
    c, r4 = _TAYLOR, (r * r) * (r * r)
    low = c[0] + r * (c[1] + r * (c[2] + r * c[3]))
    middle = c[4] + r * (c[5] + r * (c[6] + r * c[7]))
    high = c[8] + r * (c[9] + r * (c[10] + r * (c[11] + r * c[12])))
    series = low + r4 * (middle + r4 * high)
    two_to_k = np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)
    return series * two_to_k if u < VANISHING else 0.0


@compiled
def gaussian(d2: Floats, gamma: float) -> None:
    """exp(-d^2 / (2 sigma^2))"""
    for i in range(d2.size):
        d2[i] = _decay(gamma * d2[i])


@compiled
def cauchy(d2: Floats, gamma: float) -> None:
    """1 / (1 + d^2 / sigma^2)"""
    for i in range(d2.size):
        d2[i] = 1.0 / (1.0 + 2.0 * gamma * d2[i])


@compiled
def gaussian_exponential(d2: Floats, gamma: float) -> None:
    """exp(-min(u, sqrt(u))) with u = d^2 / (2 sigma^2): a Gaussian centre and exponential tails"""
    for i in range(d2.size):
        u = gamma * d2[i]
        d2[i] = _decay(u if u < 1.0 else np.sqrt(u))


@compiled
def exponential(d2: Floats, gamma: float) -> None:
    """exp(-d / sigma)"""
    for i in range(d2.size):
        d2[i] = _decay(np.sqrt(2.0 * gamma * d2[i]))


@compiled
def sigmoid(p: Floats, gamma: float, coef0: float) -> None:
    """tanh(p / (2 sigma^2) + coef0)"""
    for i in range(p.size):
        x = gamma * p[i] + coef0
        e = _decay(2.0 * abs(x))
        # Near 0 the quotient cancels, and the series is exact to rounding.
        near_zero = x * (1.0 - x * x * (1.0 / 3.0 - x * x * (2.0 / 15.0)))
        p[i] = near_zero if abs(x) < 4e-3 else math.copysign((1.0 - e) / (1.0 + e), x)


@compiled
def polynomial(p: Floats, gamma: float, coef0: float, degree: int) -> None:
    """(p / (2 sigma^2) + coef0) ^ degree"""
    base = np.empty(1024)
    for start in range(0, p.size, base.size):
        part = p[start : start + base.size]
        for i in range(part.size):
            base[i] = gamma * part[i] + coef0
            part[i] = 1.0
        for _ in range(degree):  # outside the loop over entries, so that this one vectorises
            for i in range(part.size):
                part[i] *= base[i]
