"""The caller's rows as the automatic fit sees them.

Rows with equal features become one site, with their mean target and their summed weight. Kept
apart, they would teach the evidence that there is no noise. Sites are in a random order that does
not depend on how the rows came, so weighted, repeated and shuffled data give the very same model.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from boxkernel.fitting.folds import make_folds
from boxkernel.fitting.problem import Folds
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gp.likelihood import Observations
from boxkernel.gp.posterior import LeftOut
from boxkernel.kernels.duplicates import distinct_rows
from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Mask, Rows
from boxkernel.runtime.messages import Message, Setting

_FOLDS = 5
_FEW_SITES = 32
_SORTABLE = 2**21  # cells
_GAP = -1.2345e300  # stands for NaN, which would not equal itself


@dataclass(frozen=True)
class Examples:
    """`index` holds one of the caller's rows for each site. A case is a site with one target."""

    index: Indices
    data: Observations
    #: Each site's weight, in rows. Where weights are not whole numbers, a row has their median.
    copies: Floats
    case_sites: Indices
    case_targets: NDArray
    case_copies: Floats
    #: Sites to train on and to score, where leaving out one row would flatter.
    folds: Folds | None
    #: Whether new rows will mostly repeat a site, as where there are just a few categories.
    recurring: bool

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
    ) -> "Examples":
        """y holds places among so many `classes`, or numbers if that is 0."""
        codes = None if groups is None else _group_codes(groups, weights)
        if folds is None and codes is not None:
            kept = np.flatnonzero(weights)
            drawn = make_folds(y[kept], _FOLDS, classify=classes > 0, groups=codes[kept])
            folds = [(kept[train], kept[test]) for train, test in drawn]
        folds = None if folds is None else _checked(folds, len(y))
        sides = np.zeros(len(y)) if codes is None else codes * (len(folds or ()) + 1.0)
        tested = np.zeros(len(y))
        for number, (_, test) in enumerate(folds or (), 1):
            tested[test] = number
        sides += tested

        matrix = _without_gaps(matrix)
        cases = TrainingSet.of(matrix, np.c_[y, sides], weights, None, merge=True)
        first, sites = distinct_rows(matrix, cases.index, sides[cases.index])
        order = _shuffled(matrix, cases.index[first], random)
        index, sites = cases.index[first[order]], np.argsort(order)[sites]
        unit = np.median(weights[weights > 0]) if (weights % 1).any() else 1.0
        targets, case_copies = y[cases.index], cases.weights / unit
        copies = np.bincount(sites, case_copies).astype(float)
        shares = case_copies / copies[sites]
        means = np.zeros((len(index), max(classes, 1)))
        outputs = targets if classes else 0 * sites
        np.add.at(means, (sites, outputs), shares if classes else shares * targets)

        # Copies that disagree are separate draws, and not one record entered twice.
        disputed = copies[np.bincount(sites) > 1].sum() > copies.sum() / 2
        recurring = disputed or (len(index) <= _FEW_SITES and np.median(copies) >= 3)
        data = Observations(means, copies / copies.mean(), None if codes is None else codes[index])
        if recurring:
            misses = 1 - means[sites, outputs] if classes else (targets - means[sites, 0]) ** 2
            scatter = np.bincount(sites, case_copies * misses).astype(float)
            data = replace(data, weights=copies, scatter=scatter)
        if folds is not None:
            site_of = np.where(cases.members >= 0, sites[cases.members], -1)
            folds = _among_sites(folds, site_of)
        by_site = np.argsort(sites, kind="stable")
        ordered = sites[by_site], targets[by_site], case_copies[by_site]
        return cls(index, data, copies, *ordered, folds, bool(recurring))

    def cases_at(self, scored: Mask, most: int) -> tuple[Indices, Floats]:
        """A fair sample of the cases at some sites, with weights whose mean is 1."""
        cases = np.flatnonzero(np.isin(self.case_sites, np.flatnonzero(scored)))
        if self.recurring:  # each copy is an error of its own
            ends = np.cumsum(self.case_copies[cases])
            count = int(np.clip(ends[-1], 1, most))
            return cases[ends.searchsorted((np.arange(count) + 0.5) * ends[-1] / count)], np.ones(
                count
            )
        cases = cases[:: 1 + len(cases) // most]
        return cases, self.case_copies[cases] / self.case_copies[cases].mean()

    def held_out(self, left_out: LeftOut, cases: Indices) -> Floats:
        """The scores of some cases from the other sites or, if sites recur, from all other rows."""
        sites = self.case_sites[cases]
        scores = left_out.scores[sites]
        if not self.recurring or self.folds is not None:
            return scores
        means, own = self.data.targets[sites], self.case_targets[cases, None]
        own = own if means.shape[1] == 1 else own == np.arange(means.shape[1])
        leverages = left_out.leverages[sites, None].clip(0, 1 - 1e-6)
        fitted, share = (
            scores + leverages * (means - scores),
            leverages / self.copies[sites, None].clip(1),
        )
        return fitted - (own - fitted) * share / (1 - share)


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


def _checked(folds: Folds, rows: int) -> Folds:
    try:
        return [(np.arange(rows)[train], np.arange(rows)[test]) for train, test in folds]
    except (IndexError, TypeError, ValueError):
        problem = f" must list pairs of training and test row numbers, all below {rows}."
        raise ValueError(Message(Setting("folds"), problem)) from None


def _among_sites(folds: Folds, site_of: Indices) -> Folds | None:
    """The folds that have sites on both sides."""
    found = []
    for train, test in folds:
        tested = np.setdiff1d(site_of[test], [-1])
        trained = np.setdiff1d(site_of[train], np.r_[-1, tested])
        if len(trained) and len(tested):
            found.append((trained, tested))
    return found or None


def _without_gaps(matrix: Rows) -> Rows:
    values = matrix.data if sparse.issparse(matrix) else matrix
    if not np.isnan(values).any():
        return matrix
    matrix = matrix.copy()
    np.nan_to_num(matrix.data if sparse.issparse(matrix) else matrix, copy=False, nan=_GAP)
    return matrix


def _shuffled(matrix: Rows, index: Indices, random: np.random.Generator) -> Indices:
    """Where sorting is cheap, it also keeps the order from depending on the columns' units."""
    order = random.permutation(len(index))
    if len(index) * matrix.shape[1] > _SORTABLE:
        return order
    return np.lexsort(dense(matrix[index]).T)[order]
