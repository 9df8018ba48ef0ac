"""The members' scores on rows that they were fitted without, for blending and calibration.

A new row may be unlike any training row, or may repeat one. So each distinct row is held out whole,
and one that recurs is also held out a copy at a time, in proportion to how often it recurs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxkernel.auto.distinct import DistinctRows
from boxkernel.gp.likelihood import Observations
from boxkernel.gp.solving import LeftOut
from boxkernel.gp.warp import Warp
from boxkernel.runtime.arrays import Floats, Indices, Mask

_ENOUGH = 20_000  # held-out cases
#: Up to this many copies of a row do not show that it will come again.
_FEW_COPIES = 3


class HeldOut(NamedTuple):
    """A fair sample of the cases."""

    #: Each case's distinct row.
    rows: Indices
    targets: NDArray
    #: They add up to the number of draws that the cases stand for.
    weights: Floats
    #: Whether the row's other copies stayed in the fit.
    is_repeat: Mask

    def take(self, cases: slice | Mask) -> "HeldOut":
        return HeldOut(
            self.rows[cases], self.targets[cases], self.weights[cases], self.is_repeat[cases]
        )


def held_out_cases(distinct: DistinctRows, scored: Mask) -> HeldOut:
    """The cases of the first distinct rows, as far as those were `scored`."""
    rows, targets, weights, *_ = distinct.cases
    draws = distinct.draws[rows]
    as_repeat = np.maximum(draws - _FEW_COPIES, 0) / draws
    as_new = 1 / draws
    if distinct.folds:
        as_new, as_repeat = as_new + as_repeat, 0 * as_repeat
    usable = np.flatnonzero(np.isin(rows, np.flatnonzero(scored)))
    step = 1 + len(usable) // _ENOUGH
    new, repeats = usable[::step], usable[as_repeat[usable] > 0]
    # The commonest cases weigh most, so they are kept when the others are thinned.
    is_heavy = weights[repeats] * as_repeat[repeats] > step
    heavy, light = repeats[is_heavy], repeats[~is_heavy][::step]
    cases, shares = (
        np.r_[new, light, heavy],
        np.r_[as_new[new], as_repeat[light], as_repeat[heavy] / step],
    )
    return HeldOut(
        rows[cases], targets[cases], weights[cases] * shares, np.arange(len(cases)) >= len(new)
    )


def held_out_scores(
    left_out: LeftOut, held: HeldOut, data: Observations, warp: Warp | None = None
) -> Floats:
    """The scores of a machine that was fitted to `data`, which are on the scale of any `warp`."""
    assert data.draws is not None
    cases, outputs = held.targets[:, None], data.targets.shape[1]
    if outputs > 1:
        cases = cases == np.arange(outputs)
    observed = (cases if warp is None else warp(cases)) - data.targets[held.rows]
    scores, again = left_out.scores[held.rows], held.is_repeat
    rows = held.rows[again]
    leverages, targets = left_out.leverages[rows, None].clip(0, 1 - 1e-6), left_out.targets[rows]
    fitted = scores[again] + leverages * (targets - scores[again])
    share = leverages / data.draws[rows, None]
    copy = targets + left_out.gains[rows, None] * observed[again]
    scores[again] = fitted - (copy - fitted) * share / (1 - share)
    return scores
