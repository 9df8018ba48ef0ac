"""The members' scores on rows that they were fitted without, for stacking and calibration.

A new row may be unlike any training row, or may repeat one. So each distinct row is held out whole,
and one that recurs is also held out a copy at a time, in proportion to how often it recurs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.gp.solving import LeftOut
from boxkernel.likelihoods import Observations
from boxkernel.runtime.arrays import Floats, Indices, Mask

_ENOUGH, _ENOUGH_IN_FOLDS = 20_000, 5000  # held-out cases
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


def held_out_cases(distinct: DistinctRows, count: int) -> HeldOut:
    """Enough cases of the first `count` distinct rows, which are in random order."""
    rows, targets, weights, *_ = distinct.cases
    draws = distinct.draws[rows]
    as_repeat = np.maximum(draws - _FEW_COPIES, 0) / draws
    as_new = 1 / draws
    if distinct.folds:
        as_new, as_repeat = as_new + as_repeat, 0 * as_repeat
    usable = np.flatnonzero(np.isin(rows, _tested(distinct, count)))
    new = usable[: np.searchsorted(rows[usable], rows[usable[:_ENOUGH][-1]], "right")]
    share = len(new) / len(usable)
    # The commonest cases weigh most, so they are all kept, at their share of the weight.
    is_heavy = share * weights * as_repeat > 1
    light, heavy = new[(as_repeat[new] > 0) & ~is_heavy[new]], usable[is_heavy[usable]]
    cases = np.r_[new, light, heavy]
    shares = np.r_[as_new[new], as_repeat[light], share * as_repeat[heavy]]
    is_repeat = np.arange(len(cases)) >= len(new)
    return HeldOut(rows[cases], targets[cases], weights[cases] * shares, is_repeat)


def _tested(distinct: DistinctRows, count: int) -> Indices:
    """The rows that enough of the folds test, the latest times first. Without folds, all rows."""
    found = np.empty(0, dtype=np.intp)
    for trained, tested in reversed(distinct.folds or ()):
        if trained[0] < count and len(found) < _ENOUGH_IN_FOLDS:
            found = np.union1d(found, tested[tested < count])
    return found if len(found) else np.arange(count)


def held_out_scores(
    left_out: LeftOut, held: HeldOut, targets: Floats, data: Observations
) -> Floats:
    """The scores of a machine that was fitted to the first rows of `data`, or else NaN.

    `targets` are those of the held cases, encoded as in `data`.
    """
    assert data.draws is not None
    known = held.rows < len(left_out.scores)
    scores, again = np.full(targets.shape, np.nan), held.is_repeat & known
    scores[known], rows = left_out.scores[held.rows[known]], held.rows[again]
    leverages, fitted_to = left_out.leverages[rows, None].clip(0, 1 - 1e-6), left_out.targets[rows]
    fitted = scores[again] + leverages * (fitted_to - scores[again])
    share = leverages / data.draws[rows, None]
    copy = fitted_to + left_out.gains[rows, None] * (targets[again] - data.targets[rows])
    scores[again] = fitted - (copy - fitted) * share / (1 - share)
    return scores
