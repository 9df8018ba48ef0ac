"""The training rows, grouped by equal features.

Each group becomes one distinct row, with the group's mean target and summed weight. Kept apart,
equal rows would teach the model that there is no noise. The distinct rows are in a random order
that does not depend on how they came, so repeated and shuffled data give the very same model.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from boxkernel.fitting.folds import FOLDS, Folds, check_folds, make_folds
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gp.likelihood import Observations
from boxkernel.gp.solving import LeftOut
from boxkernel.kernels.duplicates import distinct_rows
from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Mask, Rows
from boxkernel.runtime.messages import Message, Setting

_EFFECT_FOLDS = 10
_FEW_ROWS = 32
_SORTABLE = 2**21  # cells
_MISSING = -1.2345e300  # stands for NaN, which would not equal itself


@dataclass(frozen=True)
class DistinctRows:
    """`index` holds one original row for each group. A case is a group's rows of one target."""

    index: Indices
    data: Observations
    #: Each group's weight, in rows. If weights are not whole numbers, their median is one row.
    copies: Floats
    case_rows: Indices
    case_targets: NDArray
    case_copies: Floats
    #: Validation folds, for grouped or timed rows, where leave-one-out errors are too optimistic.
    folds: Folds | None
    #: Whether new rows will mostly repeat a training row, as where there are just a few categories.
    recurring: bool
    #: The fold in which each row gets its effects. A group or a period is never split.
    effect_folds: Indices

    @classmethod
    def of(
        cls,
        matrix: Rows,
        y: NDArray,
        classes: int,
        weights: Floats,
        random: np.random.Generator,
        groups: Any = None,
        folds: Folds | None = None,
        times: Floats | None = None,
    ) -> "DistinctRows":
        """y holds places among so many `classes`, or numbers if that is 0."""
        codes = None if groups is None else _group_codes(groups, weights)
        folds = check_folds(folds, y, y, groups)
        if folds is None and (codes is not None or times is not None):
            kept = np.flatnonzero(weights)
            by_group, by_time = (None if role is None else role[kept] for role in (codes, times))
            drawn = make_folds(y[kept], FOLDS, classify=classes > 0, groups=by_group, times=by_time)
            folds = [(kept[train], kept[test]) for train, test in drawn]
        sides = np.zeros(len(y)) if codes is None else codes * (len(folds or ()) + 1.0)
        tested = np.zeros(len(y))
        for number, (_, test) in enumerate(folds or (), 1):
            tested[test] = number
        sides += tested

        matrix = _comparable(matrix)
        cases = TrainingSet.of(matrix, np.c_[y, sides], weights, None, merge=True)
        first, places = distinct_rows(matrix, cases.index, sides[cases.index])
        order = _shuffled(matrix, cases.index[first], random)
        index, places = cases.index[first[order]], np.argsort(order)[places]
        unit = np.median(weights[weights > 0]) if (weights % 1).any() else 1.0
        targets, case_copies = y[cases.index], cases.weights / unit
        copies = np.bincount(places, case_copies).astype(float)
        shares = case_copies / copies[places]
        means = np.zeros((len(index), max(classes, 1)))
        outputs = targets if classes else 0 * places
        np.add.at(means, (places, outputs), shares if classes else shares * targets)

        # Copies that disagree are separate draws, and not one record entered twice.
        disputed = copies[np.bincount(places) > 1].sum() > copies.sum() / 2
        recurring = disputed or (len(index) <= _FEW_ROWS and np.median(copies) >= 3)
        data = Observations(means, copies / copies.mean(), None if codes is None else codes[index])
        if recurring:
            misses = 1 - means[places, outputs] if classes else (targets - means[places, 0]) ** 2
            scatter = np.bincount(places, case_copies * misses).astype(float)
            data = replace(data, weights=copies, scatter=scatter)
        if folds is not None:
            place_of = np.where(cases.members >= 0, places[cases.members], -1)
            folds = _renumbered(folds, place_of)
        by_place = np.argsort(places, kind="stable")
        ordered = places[by_place], targets[by_place], case_copies[by_place]
        effect_folds = _effect_folds(index, codes, times)
        return cls(index, data, copies, *ordered, folds, bool(recurring), effect_folds)

    def cases_at(self, scored: Mask, most: int) -> tuple[Indices, Floats]:
        """A fair sample of the cases of the `scored` rows, with weights whose mean is 1."""
        cases = np.flatnonzero(np.isin(self.case_rows, np.flatnonzero(scored)))
        if self.recurring:  # each copy is an error of its truth
            ends = np.cumsum(self.case_copies[cases])
            count = int(np.clip(ends[-1], 1, most))
            return cases[ends.searchsorted((np.arange(count) + 0.5) * ends[-1] / count)], np.ones(
                count
            )
        cases = cases[:: 1 + len(cases) // most]
        return cases, self.case_copies[cases] / self.case_copies[cases].mean()

    def held_out(self, left_out: LeftOut, cases: Indices) -> Floats:
        """Held-out scores of some cases. If rows recur, only one copy of a row is held out."""
        places = self.case_rows[cases]
        scores = left_out.scores[places]
        if not self.recurring or self.folds is not None:
            return scores
        means, truth = self.data.targets[places], self.case_targets[cases, None]
        truth = truth if means.shape[1] == 1 else truth == np.arange(means.shape[1])
        leverages = left_out.leverages[places, None].clip(0, 1 - 1e-6)
        fitted, share = (
            scores + leverages * (means - scores),
            leverages / self.copies[places, None].clip(1),
        )
        return fitted - (truth - fitted) * share / (1 - share)


def _effect_folds(index: Indices, groups: Indices | None, times: Floats | None) -> Indices:
    if groups is not None:
        return groups[index] % _EFFECT_FOLDS
    if times is not None:
        cuts = np.quantile(times[index], np.arange(1, _EFFECT_FOLDS) / _EFFECT_FOLDS)
        return np.searchsorted(cuts, times[index])
    return np.arange(len(index)) % _EFFECT_FOLDS


def _group_codes(groups: Any, weights: Floats) -> Indices:
    groups, name = np.asarray(groups), Setting("groups")
    if groups.shape != weights.shape:
        raise ValueError(Message(name, f" must have shape {weights.shape}, got {groups.shape}."))
    codes = pd.factorize(groups, sort=True)[0]
    if codes.min() < 0:
        raise ValueError(Message(name, f" is missing in row {codes.argmin()}."))
    if np.ptp(codes[weights > 0]) == 0:
        raise ValueError(Message(name, " holds one group, and at least two are needed."))
    return codes


def _renumbered(folds: Folds, place_of: Indices) -> Folds | None:
    """The folds that have distinct rows on both sides."""
    found = []
    for train, test in folds:
        tested = np.setdiff1d(place_of[test], [-1])
        trained = np.setdiff1d(place_of[train], np.r_[-1, tested])
        if len(trained) and len(tested):
            found.append((trained, tested))
    return found or None


def _comparable(matrix: Rows) -> Rows:
    values = matrix.data if sparse.issparse(matrix) else matrix
    if not np.isnan(values).any():
        return matrix
    matrix = matrix.copy()
    np.nan_to_num(matrix.data if sparse.issparse(matrix) else matrix, copy=False, nan=_MISSING)
    return matrix


def _shuffled(matrix: Rows, index: Indices, random: np.random.Generator) -> Indices:
    """Where sorting is cheap, it also keeps the order from depending on the columns' units."""
    order = random.permutation(len(index))
    if len(index) * matrix.shape[1] > _SORTABLE:
        return order
    return np.lexsort(dense(matrix[index]).T)[order]
