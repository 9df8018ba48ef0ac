"""The `bounds` of an automatic regression: reading them, and holding the targets to them."""

import math
from collections.abc import Mapping
from typing import Any

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Message, Setting

Bounds = tuple[float | None, float | None] | Mapping[Any, Any] | None
Range = tuple[float, float]


def range_of(bounds: Bounds) -> Range | None:
    """The bounds of one target, with an infinity for each that is None."""
    if isinstance(bounds, Mapping):
        raise ValueError(Message(Setting("bounds"), " of one target must be a pair (low, high)."))
    if bounds is None:
        return None
    low, high = bounds
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def floor_of(bounds: Range | None, y: Floats) -> float:
    """0 for an amount, which cannot be negative. Targets outside the bounds are refused."""
    if bounds is None:
        return 0.0 if y.min() >= 0 else -math.inf
    if len(outside := y[y != y.clip(*bounds)]):
        count = f", as {len(outside) - 1:,} more do" * (len(outside) > 1)
        problem = f"The target {outside[0]:.10g} lies outside "
        limits = f", {bounds[0]:.10g} to {bounds[1]:.10g}{count}. Correct it, or widen them."
        raise ValueError(Message(problem, Setting("bounds"), limits))
    return 0.0 if bounds[0] >= 0 else -math.inf
