"""The kernels' formulas, each applied in place to a flat block of measurements.

The radial ones take squared distances d2, the others inner products p. `gamma` is 1 / (2 sigma^2).
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.compiler import compiled, inlined

# The series of 2^r for |r| <= 1/2. Chebyshev's economisation makes eleven terms exact to rounding.
_TAYLOR = Polynomial([math.log(2) ** k / math.factorial(k) for k in range(20)])
_SHORTER = _TAYLOR.convert([-0.5, 0.5], Chebyshev).truncate(11).convert(kind=Polynomial)
_SERIES = (1.0, *map(float, _SHORTER.coef[1:]))
_LOG2_E = 1 / math.log(2)
# Values below exp(-300) become 0, so that no product of two is denormal, which is slow.
VANISHING = 300.0
# Added to a whole number k, this leaves in the last bits the exponent of the float 2^k.
_BIAS = 2.0**52 + 1023


@inlined
def _decay(u: float) -> float:
    """exp(-u) for u >= 0, in operations that vectorise, as the C library's exp does not."""
    return _power_of_two(-u * _LOG2_E)


@inlined
def _power_of_two(x: float) -> float:
    x = x if x > -VANISHING * _LOG2_E else -1023.0  # whose exponent bits are those of 0
    k = np.rint(x)
    c, r = _SERIES, x - k
    s = r * r  # two short chains, which the processor overlaps
    even = c[0] + s * (c[2] + s * (c[4] + s * (c[6] + s * (c[8] + s * c[10]))))
    odd = c[1] + s * (c[3] + s * (c[5] + s * (c[7] + s * c[9])))
    return (even + r * odd) * np.int64(np.float64(k + _BIAS).view(np.int64) << 52).view(np.float64)


@compiled
def gaussian(d2: Floats, gamma: float) -> None:
    """exp(-d^2 / (2 sigma^2))"""
    for i in range(d2.size):
        d2[i] = _decay(gamma * d2[i])


@compiled
def add_gaussians(
    total: Floats, products: Floats, a_norms: Floats, b_norms: Floats, gamma: float, coef: Floats
) -> None:
    """total += gaussian(distances) @ coef in one pass, which is most of an SVM's time."""
    rate = gamma * _LOG2_E
    offsets = np.empty(b_norms.size)
    for j in range(b_norms.size):
        offsets[j] = rate * b_norms[j]
    for i in range(a_norms.size):
        row, offset, part = products[i], rate * a_norms[i], 0.0
        for j in range(b_norms.size):
            part += coef[j] * _power_of_two(2.0 * rate * row[j] - offsets[j] - offset)
        total[i] += part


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
