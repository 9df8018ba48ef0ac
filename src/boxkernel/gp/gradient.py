"""The gradient of a Blend's scores in its features."""

import numpy as np

from boxkernel.gp.blend import Blend, Member, by_cell
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.cores import in_parallel


def gradient(blend: Blend, probes: Floats, mixes: Floats) -> Floats:
    """Rows by features: at each of the `probes`, the gradient of its mix of the outputs."""
    total = np.zeros(probes.shape)
    jobs = [(m, *job) for m in blend.members for job in by_cell(m.expansion.cells_of(probes))]
    parts = in_parallel(
        lambda job: cell_gradient(blend, job[0], job[1], probes[job[2]], mixes[job[2]]), jobs
    )
    for (member, _, rows), part in zip(jobs, parts, strict=True):
        total[rows] += member.weight * part
    return total


def cell_gradient(blend: Blend, member: Member, cell: int, probes: Floats, mixes: Floats) -> Floats:
    """The same for one member, before its weight, at probes that lie in one of its cells."""
    fit = member.expansion
    numbers, coef = fit.cell(cell)
    centres = blend.features(blend.rows[numbers], np.float32)
    if member.warp is not None:
        mixes = mixes * member.warp.slope(blend.scores_of(member, probes.astype(float)))
    total = mixes @ fit.linear[0].T
    for term in fit.terms:
        at, z = term.embed(probes.astype(np.float32)), term.embed(centres)
        weights = term.block(at, z, slopes=True)[1] * (mixes @ coef.T)
        by_z = 2 * (weights @ z - weights.sum(axis=1, keepdims=True) * at)
        total[:, term.inputs] += term.pull_back(by_z) * term.scales
    return total
