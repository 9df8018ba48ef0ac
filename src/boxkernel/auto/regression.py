"""What the automatic regressor and the forecaster share."""

from dataclasses import replace
from typing import Any

import numpy as np

from boxkernel.auto.bounds import Bounds, floor_of, range_of
from boxkernel.auto.estimators import AutoKernelMachine, members
from boxkernel.auto.extrapolation import with_trends
from boxkernel.auto.peaks import train_with_peaks
from boxkernel.auto.series import table_scales, table_share
from boxkernel.auto.training import Sample, Trained
from boxkernel.ensemble.conformal import learn_spread
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators import intervals
from boxkernel.estimators.contract import RegressorMixin
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.regressor import r_squared
from boxkernel.forecast.learning import Series, learn_forecast
from boxkernel.forecast.model import Forecast
from boxkernel.forecast.scorer import TableShare
from boxkernel.runtime.arrays import Floats, Indices


@estimator
class AutoRegressor(RegressorMixin, AutoKernelMachine):
    """A model of one number: of the table, of its series, or of both."""

    bounds: Bounds = None

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The expected target of each row and, if asked, the standard deviation of a new target."""
        if return_std:
            return intervals.mean_and_std(self, X)
        return self._apply(X, self._served().coding().predict)

    predict_interval = intervals.predict_interval
    predict_quantiles = intervals.predict_quantiles
    score = r_squared
    members_ = property(members)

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
