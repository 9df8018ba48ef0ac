"""The Scorer of a model of series: a Forecast, blended with a model of the table."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from boxkernel.forecast.model import Forecast, Located
from boxkernel.forecast.quantiles import GRID, GRID_WEIGHTS, at_scores
from boxkernel.model.predictive import Predictive, Uncertainty
from boxkernel.model.scorer import Scorer, Terms
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans

_STRIP = 2**17  # rows


@dataclass(frozen=True, eq=False)
class TableShare:
    """The table model's part in a forecast. It predicts the target over its series' scale."""

    #: For each series, and last for a new one.
    scales: Floats
    #: Its weight at these steps ahead. Between them, the weight is linear in their logarithm.
    steps: Floats
    weights: Floats
    #: Its weight for a new series.
    of_new: float
    #: The steps that training spanned.
    span: int
    #: The period in which each series ended then.
    ends: Indices

    def ahead(self, steps: Indices | int) -> Floats:
        return np.interp(np.log(np.maximum(steps, 1)), np.log(self.steps), self.weights)

    def doubt(self, ahead: Indices) -> Floats:
        """The factor by which ranges widen, since few stretches of that length have been seen.

        The table model's errors are shared by a whole period, however many series there are. So
        their size is known only as from span / ahead draws, and Student's t allows for that.
        """
        freedoms, places = np.unique(self.span / np.maximum(ahead, 1e-3), return_inverse=True)
        return (stdtrit((freedoms - 1).clip(3), 0.95) / ndtri(0.95))[places]

    def at(self, located: Located) -> Floats:
        """It alone answers for a row that does not lie ahead.

        It knows nothing of an update, so a series that has had one, or came with one, is left to
        the Forecast.
        """
        found, series = self.ahead(located.ahead), located.series
        ends = self.ends[series.clip(0, len(self.ends) - 1)]
        found[(series >= len(self.ends)) | (located.index - located.ahead != ends)] = 0.0
        return np.where(located.ahead < 1, 1.0, np.where(located.series < 0, self.of_new, found))


class Table(NamedTuple):
    scorer: Scorer
    uncertainty: Uncertainty
    share: TableShare


@dataclass(frozen=True, eq=False)
class Forecasted(Scorer):
    """The mean and each quantile are weighted means of the two models'."""

    forecast: Forecast
    table: Table | None

    def scores(self, rows: Rows) -> Floats:
        total = np.zeros(rows.shape[0])
        for strip in spans(len(total), _STRIP):
            total[strip] = self._means(rows[strip])
        return total[:, None]

    def _means(self, rows: Rows) -> Floats:
        located, weights, factors = self._shares(rows)
        total, own, other = np.zeros(len(weights)), *map(np.flatnonzero, (weights, factors))
        total[own] = weights[own] * self.forecast.predict(rows[own], located.take(own))[0]
        if self.table and len(other):
            total[other] += factors[other] * self.table.scorer.scores(rows[other])[:, 0]
        return total

    def predictive(self, rows: Rows, mean: Floats) -> Predictive:
        located, weights, factors = self._shares(rows)
        own, other, table = np.flatnonzero(weights), np.flatnonzero(factors), None
        means, quantiles = self.forecast.predict(rows[own], located.take(own))
        if self.table and len(other):
            table = self.table.uncertainty(rows[other], self.table.scorer.scores(rows[other])[:, 0])
        errors = _Blended(
            mean, self.forecast.floor, own, weights[own], quantiles, other, factors[other], table
        )
        # Past the context a forecast only repeats itself, and its errors go on growing.
        scale = np.sqrt(
            1 + weights * np.maximum(located.ahead / self.forecast.mixture.context - 1, 0)
        )
        if self.table:
            # Where the two models disagree, a mixture of them is wider than either.
            among = weights[own] / np.maximum(1 - weights[own], 1e-9) * (means - mean[own]) ** 2
            scale[own] *= np.sqrt(1 + among / (errors.std[own] ** 2 + 1e-300))
            scale *= self.table.share.doubt(located.ahead)
        return Predictive(mean, scale, errors, self.forecast.floor)

    def terms(self, row: Rows, direction: Floats) -> Terms:
        factor = self._shares(row)[2][0]
        return (
            self.table.scorer.terms(row, factor * direction)
            if self.table
            else super().terms(row, direction)
        )

    def _shares(self, rows: Rows) -> tuple[Located, Floats, Floats]:
        """The weight of the Forecast for each row, and the factor on the table model."""
        located = self.forecast.locate(rows)
        if self.table is None:
            ahead = np.maximum(located.ahead, 1)
            return replace(located, ahead=ahead), np.ones(len(ahead)), np.zeros(len(ahead))
        share = self.table.share
        weights = share.at(located)
        places = np.where(located.series < len(share.scales) - 1, located.series, -1)
        return located, 1 - weights, weights * share.scales[places]


@dataclass(frozen=True, eq=False)
class _Blended:
    """The errors about the `mean`, from the Forecast of some rows and the table model of others."""

    mean: Floats
    floor: float
    own: Indices
    weights: Floats
    quantiles: Floats
    other: Indices
    factors: Floats
    table: Predictive | None

    def quantile(self, levels: Floats) -> Floats:
        total = np.zeros((len(self.mean), len(levels)))
        found = np.maximum(at_scores(self.quantiles, ndtri(levels)), self.floor)
        total[self.own] = self.weights[:, None] * found
        if self.table is not None:
            total[self.other] += self.factors[:, None] * self.table.quantile(levels)
        return total - self.mean[:, None]

    @property
    def std(self) -> Floats:
        return np.sqrt(self.quantile(ndtr(GRID)) ** 2 @ GRID_WEIGHTS)
