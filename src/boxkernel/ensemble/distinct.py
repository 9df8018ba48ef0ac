"""The training rows, grouped by equal features.

Each group becomes one distinct row, with the group's mean target and summed weight. The distinct
rows are in a random order that does not depend on how they came, so shuffled data give the very
same model.

Every row is a draw of its target, and weights say only how the rows compare. The one exception is
a few copies of an amount that no other row has. That hardly recurs by chance, so it is taken for a
record that was entered again. Many copies show instead that the features fix the amount.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from boxkernel.fitting.folds import FOLDS, Folds, check_folds, make_folds
from boxkernel.kernels.duplicates import distinct_rows
from boxkernel.kernels.products import dense
from boxkernel.likelihoods import Likelihood, Observations
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.messages import Message, Setting

_EFFECT_FOLDS = 10
_PARTS = 5  # into which the draws of a row are divided, for the effects of codes
_SORTABLE = 2**21  # cells
_MISSING = -1.2345e300  # stands for NaN, which would not equal itself


class Cases(NamedTuple):
    """The rows that have the same features and the same target, in the order of distinct rows."""

    rows: Indices
    targets: NDArray
    weights: Floats
    draws: Floats
    #: One original row for each case.
    numbers: Indices


@dataclass(frozen=True)
class DistinctRows:
    """`index` holds one original row for each group."""

    index: Indices
    cases: Cases
    likelihood: Likelihood
    #: Up to this many equal rows may be one record.
    entries: int
    groups: Indices | None
    times: Floats | None
    #: Validation folds, for grouped or timed rows, where leave-one-out errors are too optimistic.
    folds: Folds | None
    #: For each original row its distinct row, or -1 if it has no weight.
    places: Indices

    @classmethod
    def of(
        cls,
        matrix: Rows,
        y: NDArray,
        likelihood: Likelihood,
        weights: Floats,
        random: np.random.Generator,
        groups: Any = None,
        folds: Folds | None = None,
        times: Floats | None = None,
        *,
        has_codes: bool = False,
    ) -> "DistinctRows":
        """Group the rows that have equal features.

        A row gets the effect of its code from other rows. So where a table `has_codes` and most
        of its rows recur, each is left in a few parts.
        """
        codes = None if groups is None else _group_codes(groups, weights)
        kept, matrix = np.flatnonzero(weights), _comparable(matrix)
        is_amount, entries = likelihood.is_amount, _most_entries(matrix)
        folds = check_folds(folds, y, y, groups) or _drawn_folds(y, is_amount, kept, codes, times)
        # Equal rows stay apart if they lie in different groups or folds.
        sides = np.zeros(len(y)) if codes is None else codes * (len(folds or ()) + 1.0)
        sides += _tested_in(folds or (), len(y))
        first, places = distinct_rows(matrix, kept, sides[kept])
        if has_codes and 2 * len(first) <= len(kept):
            parts = _PARTS * sides[kept] + _parts(places, y[kept], weights[kept], entries)
            first, places = distinct_rows(matrix, kept, parts)
        order = _shuffled(matrix, kept[first], random)
        index, places = kept[first[order]], np.argsort(order)[places]
        place_of = np.full(len(y), -1)
        place_of[kept] = places
        cases = _cases(places, kept, y[kept], weights[kept], entries if is_amount else 0)
        return cls(
            index,
            cases,
            likelihood,
            entries,
            _at(codes, index),
            _at(times, index),
            _renumbered(folds or (), place_of),
            place_of,
        )

    @cached_property
    def usual_cases(self) -> Indices:
        """The heaviest case of each distinct row."""
        order = np.lexsort((-self.cases.weights, self.cases.rows))
        return order[np.unique(self.cases.rows[order], return_index=True)[1]]

    @property
    def draws(self) -> Floats:
        return np.bincount(self.cases.rows, self.cases.draws).astype(float)

    def observations(self, warp: Callable[[Floats], Floats] | None = None) -> Observations:
        """The mean targets, after any `warp` of a regression's."""
        rows, targets, weights, *_ = self.cases
        totals, draws = np.bincount(rows, weights).astype(float), self.draws
        encoded = self.likelihood.encoded(warp(targets) if warp else targets)
        starts, means = np.flatnonzero(np.diff(rows, prepend=-1)), encoded
        if len(starts) < len(rows):
            means = np.add.reduceat(encoded * (weights / totals[rows])[:, None], starts)
        misses = np.square(encoded - means[rows]).sum(axis=1)
        # A few copies that all agree may still be one record, and say nothing about the noise.
        is_fixed = (draws > self.entries) & self.likelihood.is_amount
        repeats = np.where((np.bincount(rows) > 1) | is_fixed, draws - 1, 0.0)
        scatter = np.bincount(rows, weights * misses).astype(float)
        return Observations(means, totals, self.groups, draws, repeats, scatter)

    @property
    def effect_folds(self) -> Indices:
        """The fold in which each row gets its effects. A group or a period is never split."""
        if self.groups is not None:
            return self.groups % _EFFECT_FOLDS
        if self.times is not None and np.ptp(self.times) > 0:
            cuts = np.quantile(self.times, np.arange(1, _EFFECT_FOLDS) / _EFFECT_FOLDS)
            return np.searchsorted(cuts, self.times)
        return np.arange(len(self.index)) % _EFFECT_FOLDS


def _most_entries(matrix: Rows) -> int:
    """Measurements hardly recur by chance, whole numbers often do, and a lone key always does."""
    values = matrix[:1000].data if sparse.issparse(matrix) else matrix[:1000]
    if np.any(values != np.rint(values)):
        return 20
    return 5 if matrix.shape[1] > 1 else 1


def _parts(places: Indices, y: NDArray, weights: Floats, entries: int) -> Indices:
    """The draws of a row take turns. Copies that may be one record stay together."""
    order = np.lexsort((weights, y, places))
    is_first = np.r_[True, (np.diff(places[order]) != 0) | (y[order][1:] != y[order][:-1])]
    cases = np.cumsum(is_first) - 1
    is_draw = is_first | (np.bincount(cases)[cases] > entries)
    return (np.cumsum(is_draw) % _PARTS)[np.argsort(order)]


def _cases(places: Indices, numbers: Indices, y: NDArray, weights: Floats, entries: int) -> Cases:
    """Weights are scaled so that a draw has 1 on average."""
    has_repeats = places.max() < len(y) - 1
    order = np.lexsort((weights, y, places)) if has_repeats else np.argsort(places)
    places, y, weights = places[order], y[order], weights[order] / weights.max()
    starts = np.flatnonzero(np.r_[True, (places[1:] != places[:-1]) | (y[1:] != y[:-1])])
    draws, totals = np.diff(starts, append=len(y)).astype(float), np.add.reduceat(weights, starts)
    if entries:
        _, values, counts = np.unique(y[starts], return_inverse=True, return_counts=True)
        draws[(counts[values] == 1) & (draws <= entries)] = 1.0
    totals *= draws.sum() / totals.sum()
    return Cases(places[starts], y[starts], totals, draws, numbers[order[starts]])


def _drawn_folds(
    y: NDArray, is_amount: bool, kept: Indices, groups: Indices | None, times: Floats | None
) -> Folds | None:
    if groups is None and times is None:
        return None
    groups, times = _at(groups, kept), _at(times, kept)
    drawn = make_folds(y[kept], FOLDS, classify=not is_amount, groups=groups, times=times)
    return [(kept[train], kept[test]) for train, test in drawn]


def _at(values: NDArray | None, rows: Indices) -> NDArray | None:
    return None if values is None else values[rows]


def _tested_in(folds: Folds, rows: int) -> Floats:
    """The number, from 1, of the last fold that tests each row."""
    numbers = np.zeros(rows)
    for number, (_, test) in enumerate(folds, 1):
        numbers[test] = number
    return numbers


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
    """The rows in random order.

    A small table is sorted first, so that the order does not depend on its columns' units.
    """
    order = random.permutation(len(index))
    if len(index) * matrix.shape[1] > _SORTABLE:
        return order
    return np.lexsort(dense(matrix[index]).T)[order]
