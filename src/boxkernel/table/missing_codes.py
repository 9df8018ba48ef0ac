"""Numbers that stand for a missing value, such as -9999."""

import re

import numpy as np

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import counted
from boxkernel.table.notes import CodedTargetWarning

SMALLEST_CODE = 99
# Nines, the neighbours that surveys give them, and the ends of 16-bit and 32-bit integers.
_USUAL = re.compile(r"9{2,}[678]?|7{4,}|8{4,}|3276[78]|65535|214748364[78]")
#: The gap between a code and the other values is at least this many times their range.
_USUAL_GAP, _UNUSUAL_GAP = 3, 100
_MANY_VALUES = 20


def warn_of_codes(targets: Floats) -> None:
    for code in missing_codes(targets.ravel()):
        warn(
            f"The target is {code:.10g} in {counted(int(np.sum(targets == code)), 'row')}, far "
            "from all its other values. If that stands for a missing value, leave those rows out.",
            CodedTargetWarning,
        )


def missing_codes(values: Floats) -> tuple[float, ...]:
    """The values of a vector that stand for a missing one, in rising order. Most have none.

    A code is repeated, and lies far from all the other values. So 0 is never one, and nor is a cap
    that the other values come close to.
    """
    known = rest = values[np.isfinite(values)]
    suspects: list[float] = []
    # One code may hide another, so they are taken off the ends until neither end is suspect.
    while len(rest) and (ends := [x for x in {rest.min(), rest.max()} if _is_suspect(x, rest)]):
        suspects += map(float, ends)
        rest = rest[~np.isin(rest, ends)]
    if not suspects or not len(rest) or rest.min() == rest.max():
        return ()
    return tuple(x for x in sorted(suspects) if np.sum(known == x) > 1 and _is_apart(x, rest))


def is_usual_code(value: float) -> bool:
    digits = f"{abs(value):.6g}".replace(".", "") if value % 1 else f"{abs(value):.0f}"
    return abs(value) >= SMALLEST_CODE and _USUAL.fullmatch(digits) is not None


def _is_suspect(end: float, values: Floats) -> bool:
    """A number that does not look like a code needs a far wider gap, from many other values."""
    if is_usual_code(end):
        return True
    if abs(end) < SMALLEST_CODE or not 2 < np.sum(values == end) < len(values):
        return False
    others = values[values != end]
    is_far = abs(end) / _UNUSUAL_GAP > np.abs(others).max()
    return bool(is_far and len(np.unique(others)) >= _MANY_VALUES)


def _is_apart(code: float, others: Floats) -> bool:
    """Among amounts that are never negative, a negative code is apart at any distance."""
    low, high = others.min(), others.max()
    return bool(code < 0 <= low or max(low - code, code - high) / _USUAL_GAP > high - low)
