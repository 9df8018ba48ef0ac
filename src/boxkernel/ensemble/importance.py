"""Which columns a Blend relies on, from how its scores change at some training rows."""

from functools import partial

import numpy as np
from scipy import sparse

from boxkernel.ensemble.blend import Blend, Part
from boxkernel.runtime.arrays import Floats


def encoded_importances(blend: Blend) -> Floats:
    """As `importances`, for each encoded column. So a date's trend is apart from its weekday."""
    identity = sparse.eye_array(blend.rows.shape[1], format="csr")
    return importances(blend, identity, np.random.default_rng(0))


def importances(blend: Blend, credit: sparse.csr_array, random: np.random.Generator) -> Floats:
    """Each column's share of the change in the scores if it were taken from another row.

    `credit` shares each encoded column among the table's.
    """
    total = np.zeros(credit.shape[1])
    for part in blend.parts:
        columns, changes = part.function.changes(blend.basis, partial(_mix, part, random), random)
        total += part.weight * np.abs(credit[columns].T @ changes).mean(axis=1)
    total = (total / (total.max() or 1.0)) ** 2
    return total / total.sum() if total.any() else np.full(len(total), 1 / len(total))


def _mix(part: Part, random: np.random.Generator, scores: Floats) -> Floats:
    """One random mix of the outputs for each row costs as little as a single output."""
    return random.choice([-1.0, 1.0], scores.shape) * part.slope(scores)
