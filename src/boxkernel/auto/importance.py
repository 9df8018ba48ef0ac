"""Which columns a Blend relies on, from the gradient of its scores at some training rows."""

import numpy as np
from scipy import sparse

from boxkernel.gp.blend import Blend, Member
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
    fit = member.expansion
    numbers, coef = fit.cell(cell)
    centres = blend.features(blend.rows[numbers], np.float32)
    probes = centres[-count:]  # the cell's rows come last, and in random order
    others = blend.features(blend.rows[random.integers(blend.rows.shape[0], size=len(probes))])
    # One random mix of the outputs for each row costs as little as a single output.
    mixes = random.choice([-1.0, 1.0], (len(probes), coef.shape[1]))
    if member.warp is not None:
        mixes *= member.warp.slope(blend.scores_of(member, probes.astype(float)))
    gradient = mixes @ fit.linear[cell].T
    for term in fit.terms:
        z = term.embed(centres)
        weights = term.block(z[-count:], z, slopes=True)[1] * (mixes @ coef.T)
        by_z = 2 * (weights @ z - weights.sum(axis=1, keepdims=True) * z[-count:])
        gradient[:, term.inputs] += term.pull_back(by_z) * term.scales
    return gradient * (others - probes)
