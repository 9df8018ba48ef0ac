"""A model's forecasts of the tested rows, scored beside the seasonal naive forecast's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from boxkernel.fitting.folds import Fold
from boxkernel.forecast.panel import Panel
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.workflow.outcomes import DECILES, Outcome
from boxkernel.workflow.plan import ValidationPlan
from boxkernel.workflow.series import RegularSeries, seasonal_naive

_WORST = 5  # series


class Tested(NamedTuple):
    """The rows that were forecast. `deciles` are the model's, and are NaN if it has none."""

    fold: Indices
    series: Indices
    period: Indices
    truth: Floats
    weights: Floats
    scale: Floats
    median: Floats
    deciles: Floats
    naive: Floats
    naive_deciles: Floats


@dataclass(frozen=True, eq=False)
class Backtest:
    """The scores of the tested rows that lie after the training rows of their own series."""

    series: RegularSeries
    rows: Tested
    #: The other tested rows. The simple rule cannot forecast them.
    n_unscored: int

    @cached_property
    def figures(self) -> dict[str, Any]:
        rows, series = self.rows, self.series
        mase, naive_mase = (float(self._mase(own)[0]) for own in (rows.median, rows.naive))
        loss, naive_loss = self._loss(rows.deciles), self._loss(rows.naive_deciles)
        return {
            "step": str(series.roles.step),
            "season": series.season,
            "series": series.keys,
            "n_series": len(np.unique(rows.series)),
            "n_unscored_rows": self.n_unscored,
            "mase": mase,
            "naive_mase": naive_mase,
            "wql": loss,
            "naive_wql": naive_loss,
            "coverage": self._coverage(rows.deciles),
            "naive_coverage": self._coverage(rows.naive_deciles),
            "beats_naive": self._beats_naive(mase, naive_mase),
            "worst_series": [
                {"series": series.name(k), "mase": own, "naive_mase": naive}
                for k, own, naive in self.worst
            ],
        }

    @cached_property
    def worst(self) -> list[tuple[int, float, float]]:
        """The series with the largest MASE, each with that and the simple rule's."""
        rows = self.rows
        own, naive = (self._mase(each, rows.series) for each in (rows.median, rows.naive))
        order = np.argsort(-own, kind="stable")[:_WORST]
        return [(int(k), own[k], naive[k]) for k in order if not np.isnan(own[k])]

    def _beats_naive(self, mase: float, naive_mase: float) -> bool:
        """Series that repeat exactly have no MASE, so then the plain errors decide."""
        if not np.isnan(mase):
            return mase < naive_mase
        rows = self.rows
        return bool(abs(rows.median - rows.truth).sum() < abs(rows.naive - rows.truth).sum())

    def _mase(self, predicted: Floats, groups: Indices | None = None) -> Floats:
        """The mean absolute scaled error of each group of rows, less those whose scale is 0."""
        rows = self.rows
        groups = np.zeros(len(predicted), np.intp) if groups is None else groups
        weights = np.where(rows.scale > 0, rows.weights, 0.0)
        errors = np.abs(predicted - rows.truth) / np.where(rows.scale > 0, rows.scale, 1.0)
        with np.errstate(invalid="ignore"):
            return np.bincount(groups, weights * errors) / np.bincount(groups, weights)

    def _loss(self, deciles: Floats) -> float:
        """The weighted quantile loss: twice the mean pinball loss, over the size of the targets."""
        rows = self.rows
        misses = rows.truth[:, None] - deciles
        pinball = np.maximum(DECILES * misses, (DECILES - 1) * misses).mean(axis=1)
        size = rows.weights @ np.abs(rows.truth)
        return float(2 * rows.weights @ pinball / size) if size else np.nan

    def _coverage(self, deciles: Floats) -> float:
        """The share of true values from the first decile to the last, which should be 80%."""
        if np.isnan(deciles).any():
            return np.nan
        is_held = (deciles[:, 0] <= self.rows.truth) & (self.rows.truth <= deciles[:, -1])
        return float(np.average(is_held, weights=self.rows.weights))


def backtest_of(plan: ValidationPlan, outcomes: Sequence[Outcome]) -> Backtest | None:
    """The Backtest of these folds, or None unless they test later rows of regular series."""
    if (series := plan.series) is None:
        return None
    folds = enumerate(zip(plan.folds, outcomes, strict=True))
    parts = [_tested(series, plan, k, fold, outcome) for k, (fold, outcome) in folds]
    rows = Tested._make(map(np.concatenate, zip(*parts, strict=True)))
    unscored = sum(len(test) for _, test in plan.folds) - len(rows.truth)
    return Backtest(series, rows, unscored) if len(rows.truth) else None


def _tested(
    series: RegularSeries, plan: ValidationPlan, number: int, fold: Fold, outcome: Outcome
) -> Tested:
    """The simple rule sees only the fold's training rows, so it looks as far ahead as the model."""
    (train, test), answers = fold, outcome.answers
    known, places = np.unique(series.cells[0][train], return_inverse=True)
    past = Panel.of(places, series.cells[1][train], plan.train.y[train])
    owners, periods = series.locate(plan.test.X[test])
    places = np.searchsorted(known, owners).clip(max=len(known) - 1)
    kept = (known[places] == owners) & (periods > past.ends[places])
    naive = seasonal_naive(past, series.season, places[kept], periods[kept])
    median, deciles = answers.predicted, np.full((len(test), len(DECILES)), np.nan)
    if outcome.deciles is not None:
        median, deciles = outcome.deciles[:, len(DECILES) // 2], outcome.deciles
    return Tested(
        fold=np.full(kept.sum(), number),
        series=owners[kept],
        period=periods[kept],
        truth=answers.truth[kept],
        weights=answers.weights[kept],
        scale=naive.scale,
        median=median[kept],
        deciles=deciles[kept],
        naive=naive.mean,
        naive_deciles=naive.mean[:, None] + naive.std[:, None] * ndtri(DECILES),
    )
