"""The effects of what is known ahead: columns such as a price, holidays, and long seasons.

They are taken out of each series before the mixture sees it, and put back into its forecast. One
ridge regression finds them all, as random effects whose variances the evidence chooses. It also has
terms for each series' own level and seasons, and for shocks that all series share. Those are then
thrown away, and only keep such movements from passing for effects.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from boxkernel.forecast.calendar import (
    LONGEST_PERIOD,
    by_series,
    design,
    hats,
    indicators,
    patterns_of,
    well_known,
)
from boxkernel.forecast.panel import Panel
from boxkernel.forecast.steps import Step
from boxkernel.gp.features import Features
from boxkernel.gp.random_effects import SparseRidge
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans

_MOST_ROWS = 120_000  # that the ridge is given
_MARKED = 0.05  # an effect, as a share of the level
_MOST_OWN = 12  # features, on which each series has a slope of its own
_REWEIGHTINGS = 8
_STRIP = 2**16  # rows
_BY_SERIES = ("year", "long season")


@dataclass(frozen=True, eq=False)
class KnownEffects:
    """An effect is added to log(y + units[series]), or else to y / units[series]."""

    is_log: bool
    units: Floats
    #: By the calendar's patterns: the coefficients that all series share, and those of each.
    shared: dict[str, Floats]
    own: dict[str, Floats]
    #: The columns' features and their coefficients, and each series' slopes on the first few.
    features: Features | None
    coef: Floats
    leading: Indices
    slopes: Floats

    def of_calendar(self, step: Step, series: Indices, index: Indices) -> Floats:
        """A series that has no coefficients of its own, such as number -1, gets the shared ones."""
        total = np.zeros(len(series))
        for pattern, coef in self.shared.items():
            rows = design(pattern, step, index)
            total += rows @ coef
            if (own := self.own.get(pattern)) is not None:
                total += by_series(rows, _places(series, own), len(own)) @ own.ravel()
        return total

    def of_columns(self, series: Indices, rows: Rows) -> Floats:
        if self.features is None:
            return np.zeros(len(series))
        f, slopes = self.features(rows), self.slopes[_places(series, self.slopes)]
        return f @ self.coef + np.einsum("ij,ij->i", f[:, self.leading], slopes)

    def __call__(self, step: Step, series: Indices, index: Indices, rows: Rows) -> Floats:
        parts = (
            self.of_calendar(step, series[s], index[s]) + self.of_columns(series[s], rows[s])
            for s in spans(len(series), _STRIP)
        )
        return np.concatenate([np.empty(0), *parts])

    @property
    def has_holidays_in_weeks(self) -> bool:
        """Whether some week stands out by a day that it holds, which its own date cannot show."""
        weekly = "holidays before" in self.shared
        return weekly and sum(np.abs(coef).max() for coef in self.shared.values()) > _MARKED

    def added(self, values: Floats, effects: Floats, series: Indices) -> Floats:
        """`values` are rows by anything. The last of the `units` is for a new series."""
        units, effects = self.units[series, None], effects[:, None]
        if self.is_log:
            return np.maximum((values + units) * np.exp(effects) - units, 0)
        return values + units * effects


def units_of(panel: Panel, *, is_log: bool) -> Floats:
    """Under a logarithm, only a series that has zeros needs one."""
    has_zeros = np.bincount(panel.cells[0], panel.values == 0) > 0
    return panel.sizes * (0.1 * has_zeros if is_log else 1.0)


def _places(series: Indices, table: Floats) -> Indices:
    """The last row of such a table is of zeros."""
    return np.where((series >= 0) & (series < len(table)), series, len(table) - 1)


def learn_effects(
    step: Step,
    located: tuple[Indices, Indices, Floats],
    rows: Rows,
    features: Features | None,
    random: np.random.Generator,
    proceed: Callable[[], bool],
    *,
    is_amount: bool,
) -> KnownEffects | None:
    """`located` holds the series, period and target of each of the rows."""
    series, index, y = located
    patterns = patterns_of(step, index)
    if not patterns and features is None:
        return None
    panel = Panel.of(series, index, y)
    is_log = is_amount and np.mean(y == 0) < 0.1
    units = units_of(panel, is_log=bool(is_log))
    used = _sample(series, index, random)
    is_whole = len(np.unique(series[used])) == len(panel)
    series, index = np.unique(series[used], return_inverse=True)[1], index[used]
    own_units = units[located[0][used]]
    targets = np.log(y[used] + own_units) if is_log else y[used] / own_units
    count = len(panel) + 1 if is_whole and len(panel) > 1 else 0

    designs = {("shared", name): design(name, step, index) for name in patterns}
    for name in _BY_SERIES if count else ():
        if name in patterns:
            designs["own", name] = by_series(designs["shared", name], series, count)
    leading = np.empty(0, dtype=np.intp)
    if features is not None:
        f, ramps = features(rows[used], np.float32), features.layout.ramps
        leading = np.flatnonzero(~ramps)[:_MOST_OWN] if count else leading
        designs["columns", "plain"] = sparse.csr_matrix(f * ~ramps)
        designs["columns", "ramps"] = sparse.csr_matrix(f * ramps)
        for k in leading:
            designs["slopes", str(k)] = by_series(sparse.csr_matrix(f[:, [k]]), series, count)
    found = _regressed(designs, step, series, index, targets, random, proceed)

    def of(kind: str) -> dict[str, Floats]:
        return {name: coef for (own, name), coef in found.items() if own == kind}

    own = {name: coef.reshape(count, -1) for name, coef in of("own").items()}
    coef = np.sum([*of("columns").values()], axis=0) if features else np.empty(0)
    slopes = np.column_stack([np.empty((max(count, 1), 0)), *of("slopes").values()])
    shared, units = of("shared"), np.r_[units, np.median(units)]
    for name, table in own.items():
        shared[name] = shared[name] + _take_mean(table)
    if len(leading):
        coef[leading] += _take_mean(slopes)
    return KnownEffects(bool(is_log), units, shared, own, features, coef, leading, slopes)


def _take_mean(table: Floats) -> Floats:
    """Remove and return what all series have in common, which a new series should get too."""
    mean = table[:-1].mean(axis=0)
    table[:-1] -= mean
    return mean


def _sample(series: Indices, index: Indices, random: np.random.Generator) -> Indices:
    """The rows of some whole series, or the latest of one that is very long."""
    ranks = random.permutation(series.max() + 1)
    return np.sort(np.lexsort((-index, ranks[series]))[:_MOST_ROWS])


def _regressed(
    designs: dict[tuple[str, str], sparse.csr_matrix],
    step: Step,
    series: Indices,
    index: Indices,
    targets: Floats,
    random: np.random.Generator,
    proceed: Callable[[], bool],
) -> dict[tuple[str, str], Floats]:
    """The coefficients of each design. Each series is measured in its own noise."""
    panel = Panel.of(series, index, targets)
    noises = panel.scales(round(min(step.periods, default=1)) if panel.lengths.max() > 400 else 1)
    typical = float(np.median(noises[noises > 0])) if noises.any() else 1.0
    noises = np.where(noises > 0, noises, typical).clip(typical / 5, None)[series]
    y = ((targets - panel.means(panel.values)[series]) / noises)[:, None]
    nuisance = _nuisance(step, series, index)
    scaled = [sparse.diags(typical / noises) @ own for own in designs.values()]
    blocks, ones = [*scaled, *nuisance], np.ones(len(y))
    parts = [slice(*ends) for ends in pairwise(np.cumsum([0, *(b.shape[1] for b in blocks)]))]
    matrix = sparse.hstack(blocks, "csr", np.float32)
    ridge = SparseRidge(ones[:, None].astype(np.float32), matrix, parts, proceed)
    penalties = ridge.penalties(y, ones, random)
    coef = ridge.fit(y, ones, penalties)[0][:, 0]
    # Few days are holidays. So they get the lasso's penalty, by reweighting the ridge.
    holidays = [k for k, (_, name) in enumerate(designs) if "holidays" in name]
    shocks = penalties[-1] if series.max() else np.inf
    bars = {k: _bars(blocks[k], index, shocks) for k in holidays}
    factors = np.ones(len(coef), np.float32)
    for number in range(_REWEIGHTINGS if holidays else 0):
        for k in holidays:
            sizes = np.abs(coef[parts[k]]) if number else 1.0
            factors[parts[k]], penalties[k] = np.sqrt(sizes / bars[k]), 1.0
        reweighted = replace(ridge, X=matrix @ sparse.diags(factors))
        coef = factors * reweighted.fit(y, ones, penalties)[0][:, 0]
    return {key: typical * coef[part] for key, part in zip(designs, parts, strict=False)}


def _bars(holidays: sparse.csr_matrix, index: Indices, shocks: float) -> Floats:
    """The lasso's penalty for each day: some standard errors, and fewer for a well-known holiday.

    The rows of one period share a shock, whose precision is `shocks`.
    """
    periods = np.maximum(holidays[np.unique(index, return_index=True)[1]].getnnz(axis=0), 1)
    of_rows = np.ravel(holidays.power(2).sum(axis=0)) / periods + 1e-9
    return np.where(well_known(), 1.5, 3.0) * np.sqrt(periods / (1 / of_rows + 1 / shocks))


def _nuisance(step: Step, series: Indices, index: Indices) -> list[sparse.csr_matrix]:
    count, periods = series.max() + 1, [p for p in step.periods if p <= LONGEST_PERIOD]
    ages = Panel.of(series, index, np.zeros(len(series))).ends[series] - index
    finest = 2.0 * min(periods, default=1) if step.unit == "second" and step.size <= 86_400 else 3.0
    own = [hats(ages / gap, int(ages.max() / gap) + 2) for gap in finest * 6.0 ** np.arange(3)]
    for period in periods:
        knots = round(period) if period % 1 == 0 else 13
        own.append(hats(index / period * knots, knots))
    own.append(indicators(0 * series, 1))
    found = [_occurring(by_series(each, series, count)) for each in own]
    if count > 1:
        found.append(_occurring(indicators(index - index.min(), int(np.ptp(index)) + 1)))
    return found


def _occurring(design: sparse.csr_matrix) -> sparse.csr_matrix:
    used, columns = np.unique(design.indices, return_inverse=True)
    return sparse.csr_matrix((design.data, columns, design.indptr), (design.shape[0], len(used)))
