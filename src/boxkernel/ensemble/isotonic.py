"""Isotonic regression on the leaves of an oblivious tree, which makes the tree monotone.

Two leaves that differ in one bit lie on either side of one cut. If that cut has a sign, their
values must be in that order. The nearest such values come from ascent on the dual, one pair of
leaves at a time (Hildreth, 1957).
"""

import numpy as np

from boxkernel.ensemble.trees import Singles
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.compiler import compiled

_SWEEPS = 60


@compiled
def put_in_order(values: Singles, weights: Floats, signs: Floats) -> None:
    """`signs` has an entry for each bit. A last sweep raises any value that is still too low."""
    multipliers, shares = np.zeros((len(signs), len(values))), 1 / weights
    for sweep in range(_SWEEPS + 1):
        for k in range(len(signs)):
            for low in range(len(values) if signs[k] else 0):
                if bool(low >> k & 1) == (signs[k] > 0):
                    continue
                high = low ^ (1 << k)
                if sweep == _SWEEPS:
                    values[high] = max(values[high], values[low])
                    continue
                wanted = (values[low] - values[high]) / (shares[low] + shares[high])
                step = max(wanted, -multipliers[k, low])
                multipliers[k, low] += step
                values[low] -= step * shares[low]
                values[high] += step * shares[high]
