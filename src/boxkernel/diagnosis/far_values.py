"""Numbers that recur far from all the others. Such a one may stand for a missing value, or not."""

import re
from itertools import product

import numpy as np

from boxkernel.readers.notes import CodedTargetWarning
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import counted

SMALLEST = 99
_GAP = 3  # times the range of the other values
_MOST = 3  # at each end
# Nines, the neighbours that surveys give them, and the ends of 16-bit and 32-bit integers.
_CODE = re.compile(r"9{2,}[678]?|7{4,}|8{4,}|3276[78]|65535|214748364[78]")


def far_values(values: Floats) -> tuple[list[float], tuple[float, ...]]:
    """The far values in rising order, and the range of the others. Most columns have neither."""
    ends = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    if not any(abs(end) >= SMALLEST and np.count_nonzero(values == end) > 1 for end in ends):
        return [], ()
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    for below, above in sorted(product(range(_MOST + 1), repeat=2), key=sum, reverse=True)[:-1]:
        if len(distinct) < below + above + 2:
            continue
        places = np.r_[:below, len(distinct) - above : len(distinct)]
        far, (low, high) = distinct[places], distinct[[below, -1 - above]].tolist()
        # Among amounts that are never negative, a negative one is far at any distance.
        is_far = (np.maximum(low - far, far - high) / _GAP > high - low) | ((far < 0) & (low >= 0))
        if np.all(is_far & (np.abs(far) >= SMALLEST) & (counts[places] > 1)):
            return far.tolist(), (low, high)
    return [], ()


def looks_like_a_code(value: float) -> bool:
    digits = f"{abs(value):.6g}".replace(".", "") if value % 1 else f"{abs(value):.0f}"
    return abs(value) >= SMALLEST and _CODE.fullmatch(digits) is not None


def coded_targets(targets: Floats) -> dict[str, str]:
    """For each far target that looks like a code for a missing value, where it stands."""
    return {
        f"{x:.10g}": f"is {x:.10g} in {counted(int(np.sum(targets == x)), 'row')}, far from all "
        "its other values. If that stands for a missing value, "
        for x in filter(looks_like_a_code, far_values(targets.ravel())[0])
    }


def warn_of_codes(targets: Floats) -> None:
    for where in coded_targets(targets).values():
        warn(f"The target {where}leave those rows out.", CodedTargetWarning)
