"""Which columns a Blend relies on, from the gradient of its scores at some training rows."""

import numpy as np
from scipy import sparse

from boxkernel.gp.blend import Blend, Member
from boxkernel.gp.gradient import cell_gradient
from boxkernel.runtime.arrays import Floats

_PROBES, _PROBED_CELLS = 256, 16


def importances(blend: Blend, credit: sparse.csr_array, random: np.random.Generator) -> Floats:
    """Each column's share of the change in the scores if it were taken from another row.

    The change is to first order. `credit` shares each encoded column among the table's columns.
    """
    total = np.zeros(credit.shape[1])
    by_column = credit[blend.features.origins].T
    for member in blend.members:
        cells = random.permutation(len(member.expansion.offsets))[:_PROBED_CELLS]
        for cell in cells:
            by_feature = _changes(blend, member, cell, _PROBES // len(cells), random)
            total += member.weight * np.abs(by_column @ by_feature.T).mean(axis=1) / len(cells)
    total = (total / (total.max() or 1.0)) ** 2
    return total / total.sum() if total.any() else np.full(len(total), 1 / len(total))


def _changes(
    blend: Blend, member: Member, cell: int, count: int, random: np.random.Generator
) -> Floats:
    """Rows by features: the gradient at some of a cell's rows, times the step to a random row."""
    # The cell's rows come last, and in random order.
    probes = blend.features(blend.rows[member.expansion.cell(cell)[0][-count:]], np.float32)
    others = blend.features(blend.rows[random.integers(blend.rows.shape[0], size=len(probes))])
    # One random mix of the outputs for each row costs as little as a single output.
    mixes = random.choice([-1.0, 1.0], (len(probes), len(blend.intercept)))
    return cell_gradient(blend, member, cell, probes, mixes) * (others - probes)
