"""What the automatic regressor and the forecaster share."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from boxkernel.auto.bounds import Bounds, floor_of, range_of
from boxkernel.auto.estimators import Blending
from boxkernel.auto.extrapolation import with_trends
from boxkernel.auto.peaks import train_with_peaks
from boxkernel.auto.series import table_scales, table_share
from boxkernel.auto.training import Sample, Trained
from boxkernel.ensemble.conformal import learn_spread
from boxkernel.ensemble.novelty import Continued
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators import intervals
from boxkernel.estimators.contract import RegressorMixin
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.regressor import r_squared
from boxkernel.forecast.learning import Series, learn_forecast
from boxkernel.forecast.model import Forecast
from boxkernel.forecast.scorer import Forecasted, Table, TableShare
from boxkernel.forecast.snapping import Snapping
from boxkernel.model.bounds import Bounded, unbounded
from boxkernel.model.coding import Regression
from boxkernel.model.predictive import Uncertainty
from boxkernel.model.scorer import Scorer
from boxkernel.runtime.arrays import Floats, Indices


@estimator
class AutoRegressor(RegressorMixin, Blending):
    """A model of one number: of the table, of its series, or of both."""

    bounds: Bounds = None

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The expected target of each row and, if asked, the standard deviation of a new target."""
        if not return_std:
            scores = self._scores(X)
            return self._fitted_coding().predict(scores)
        predictive = self.__model__().predictive(X)
        return predictive.mean, predictive.std

    predict_interval = intervals.predict_interval
    predict_quantiles = intervals.predict_quantiles
    score = r_squared

    @property
    def members_(self) -> dict[str, float]:
        """Each member's weight in the blend, by its name. In a forecast, that is at the horizon."""
        if (forecast := self.forecast_) is None:
            return super().members_
        share = 0.0 if self.table_share_ is None else self.table_share_.ahead(forecast.horizon)
        table = (
            {name: float(share) * own for name, own in super().members_.items()} if share else {}
        )
        return {"mixture over time": float(1 - share), **table}

    def _steps(self) -> list[Any]:
        if self.forecast_ is None or self.table_share_ is None:
            return [self.effects_]
        return [Snapping(self.forecast_), self.effects_]

    def _scorer(self) -> Scorer:
        scorer = self._unbounded_scorer()
        return scorer if self.bounds_ is None else Bounded(scorer, *self.bounds_)

    def _unbounded_scorer(self) -> Scorer:
        if self.forecast_ is None:
            return self._table_scorer()
        if self.table_share_ is None:
            return Forecasted(self.forecast_, None)
        table = Table(self._table_scorer(), self._table_uncertainty(), self.table_share_)
        return Forecasted(self.forecast_, table)

    def _table_scorer(self) -> Scorer:
        if self.novelty_ is None:
            return self.blend_
        return Continued(self.blend_, self.novelty_, self.spread_.floor)

    def _table_uncertainty(self) -> Uncertainty:
        return partial(self.spread_.predictive, self.blend_, self.novelty_)

    def _uncertainty(self) -> Uncertainty:
        inner = unbounded(scorer := self._scorer())
        found = inner.predictive if isinstance(inner, Forecasted) else self._table_uncertainty()
        return partial(scorer.predictive, found) if isinstance(scorer, Bounded) else found

    def _fitted_coding(self) -> Regression:
        return Regression(1, 1)

    def _learn_bounds(self, y: Floats) -> float:
        """Returns the floor of the models inside, which work in units of their own."""
        self.bounds_ = range_of(self.bounds)
        return floor_of(self.bounds_, y)

    def _learn_series(self, series: Series, horizon: int | None, plan: Plan) -> None:
        self.forecast_: Forecast | None = learn_forecast(series, horizon, plan)
        self.table_share_: TableShare | None = None

    def _learn_table(
        self, sample: Sample, series: Series, used: Indices, plan: Plan, random: np.random.Generator
    ) -> None:
        """The table model, as a member of the forecast. The `series` are the rows that are used."""
        assert self.forecast_ is not None
        scales = table_scales(series.roles, series.rows, series.y)
        of_rows = scales[series.roles.series(sample.table.features())]
        scaled = sample._replace(targets=sample.targets / of_rows)
        trained = self._learn_blend(scaled, series.floor, plan.within(0.8), random)
        self.support_targets_ = self.support_targets_ * of_rows[self.support_]
        self.table_share_ = table_share(self.forecast_, series, trained, scales, used, plan)

    def _learn_blend(
        self, sample: Sample, floor: float, plan: Plan, random: np.random.Generator
    ) -> Trained:
        trained, excess = train_with_peaks(sample, plan)
        self._keep_blend(trained, random)
        assert self.novelty_ is not None
        schema, _, task, ensemble = trained
        predicted = ensemble.expected[:, 0]
        blend, self.novelty_ = with_trends(self.blend_, self.novelty_, ensemble.held, predicted)
        time = schema.first_feature(schema.time) if schema.time else None
        spread = learn_spread(task, ensemble, excess[task.distinct.index], time, floor)
        mean = float(np.average(excess, weights=sample.weights / sample.weights.max()))
        self.blend_ = replace(blend, intercept=blend.intercept + mean)
        self.spread_: Any = replace(spread, excess=mean)
        return trained
