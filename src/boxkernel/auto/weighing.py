"""From solved members and their held-out scores to a weighed and calibrated Blend."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boxkernel.auto.blending import blend_labels, blend_numbers
from boxkernel.auto.distinct import DistinctRows
from boxkernel.auto.held_out import HeldOut, held_out_scores
from boxkernel.auto.partitioning import Grown
from boxkernel.gp.blend import Blend, Member
from boxkernel.gp.expansion import CellExpansion
from boxkernel.gp.likelihood import Observations
from boxkernel.gp.prior import KernelSpec
from boxkernel.gp.solving import LeftOut
from boxkernel.gp.warp import Warp
from boxkernel.runtime.arrays import Floats

_NEGLIGIBLE = 1e-4  # a weight


class Candidate(NamedTuple):
    """A member as yet without a weight, and its results on the held cases."""

    member: Member
    results: Floats
    in_logits: bool


def candidate(
    spec: KernelSpec,
    data: Observations,
    expansion: CellExpansion,
    left_out: LeftOut,
    held: HeldOut,
    warp: Warp | None,
) -> Candidate:
    """If the member was fitted on the `warp`'s scale, that is calibrated and carries it back."""
    warp = warp if spec.warped else None
    scores = held_out_scores(left_out, held, data, warp)
    if warp is not None:
        warp = warp.calibrated(scores[:, 0], held.targets, held.weights)
        scores = warp.mean(scores)
    return Candidate(Member(spec.name, 1.0, expansion, warp), scores, spec.softmax)


def weighed(
    blend: Blend,
    distinct: DistinctRows,
    held: HeldOut,
    kernels: list[Candidate],
    grown: Grown | None,
) -> tuple[Blend, Floats, Floats, int]:
    """The Blend of these members, less those of next to no weight. One kernel always stays.

    It also gives their held-out results, the blend of those, and the place of the heaviest kernel.
    """
    scores = np.array([each.results for each in kernels] + ([grown.held_out] if grown else []))
    if distinct.classes:
        in_logits = [each.in_logits for each in kernels] + [True] * bool(grown)
        blending = blend_labels(
            scores, held.targets, held.weights, in_logits, has_grids=bool(grown)
        )
    else:
        forecasts = distinct.times is not None
        blending = blend_numbers(scores, held.targets, held.weights, forecasts=forecasts)
    heaviest = int(blending.weights[: len(kernels)].argmax())
    kept = np.union1d(np.flatnonzero(blending.weights > _NEGLIGIBLE), [heaviest])
    weights, factors, shifts = blending.weights / blending.weights[kept].sum(), *blending[1:3]
    members = tuple(
        replace(m, weight=float(weights[k]), expansion=m.expansion.times(factors[k], shifts[k]))
        for k, (m, _, _) in enumerate(kernels)
        if k in kept
    )
    grids = None
    if grown and len(kernels) in kept:
        grids = replace(
            grown.grids.times(float(factors[-1]), shifts[-1]), weight=float(weights[-1])
        )
    blend = replace(blend, members=members, intercept=blending.intercept, grids=grids)
    return blend, scores[kept], blending(scores), heaviest
