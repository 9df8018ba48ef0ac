"""Which columns a Blend relies on, from the gradient of its scores at some training rows."""

import numpy as np
from scipy import sparse

from boxkernel.gp.blend import Blend, Member
from boxkernel.gp.gradient import cell_gradient
from boxkernel.gp.grids import Grids
from boxkernel.runtime.arrays import Floats

_PROBES, _PROBED_CELLS = 256, 16


def encoded_importances(blend: Blend) -> Floats:
    """As `importances`, for each encoded column. So a date's trend is apart from its weekday."""
    identity = sparse.eye_array(blend.rows.shape[1], format="csr")
    return importances(blend, identity, np.random.default_rng(0))


def importances(blend: Blend, credit: sparse.csr_array, random: np.random.Generator) -> Floats:
    """Each column's share of the change in the scores if it were taken from another row.

    A kernel's change is to first order. `credit` shares each encoded column among the table's.
    """
    total = np.zeros(credit.shape[1])
    by_column = credit[blend.features.origins].T
    for member in blend.members:
        cells = random.permutation(len(member.expansion.offsets))[:_PROBED_CELLS]
        for cell in cells:
            by_feature = _changes(blend, member, cell, _PROBES // len(cells), random)
            total += member.weight * np.abs(by_column @ by_feature.T).mean(axis=1) / len(cells)
    if grids := blend.grids:
        changes = np.abs(credit[grids.axes.columns].T @ _grid_changes(blend, grids, random))
        total += grids.weight * changes.mean(axis=1)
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


def _grid_changes(blend: Blend, grids: Grids, random: np.random.Generator) -> Floats:
    """Axes by rows: the change in a random mix of the outputs, if that axis is another row's."""
    count, width = blend.rows.shape[0], len(grids.axes.columns)
    own, others = (grids.axes(blend.rows[random.integers(count, size=_PROBES)]) for _ in range(2))
    swapped = np.where(np.eye(width, dtype=bool)[..., None], others[:, None], own[:, None])
    scores = grids.scores_at(swapped.reshape(width, -1)).reshape(width, _PROBES, -1)
    mixes = random.choice([-1.0, 1.0], scores.shape[1:])
    return ((scores - grids.scores_at(own)) * mixes).sum(axis=2)
