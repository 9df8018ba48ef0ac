"""The automatic regressor, which also forecasts where its rows form regular series."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxkernel.auto.estimators import Blending
from boxkernel.auto.extrapolation import with_trends
from boxkernel.auto.peaks import train_with_peaks
from boxkernel.auto.privacy import without_lone_levels
from boxkernel.auto.series import known_features, table_scales, table_share, varying_columns
from boxkernel.auto.training import Sample, Trained
from boxkernel.ensemble.conformal import learn_spread
from boxkernel.ensemble.novelty import Continued
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators import intervals
from boxkernel.estimators.contract import RegressorMixin
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.regressor import r_squared
from boxkernel.fitting.inputs import check_targets
from boxkernel.forecast.learning import Series, learn_forecast
from boxkernel.forecast.model import Forecast
from boxkernel.forecast.roles import apparent_series
from boxkernel.forecast.scorer import Forecasted, Table, TableShare
from boxkernel.forecast.snapping import Snapping
from boxkernel.likelihoods import Gaussian, Likelihood
from boxkernel.model.coding import Regression
from boxkernel.model.predictive import Uncertainty
from boxkernel.model.scorer import Scorer
from boxkernel.runtime.arrays import Floats, Indices


class AutoRegressor(RegressorMixin, Blending):
    """What the regressor and the forecaster share: a model of the table, of its series, or both."""

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The expected target of each row and, if asked, the standard deviation of a new target."""
        if not return_std:
            return self._scores(X)[:, 0]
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
        scorer = self._scorer()
        return scorer.predictive if isinstance(scorer, Forecasted) else self._table_uncertainty()

    def _fitted_coding(self) -> Regression:
        return Regression(1, 1)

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
        trained = self._learn_blend(
            sample._replace(targets=sample.targets / of_rows), plan.within(0.8), random
        )
        self.support_targets_ = self.support_targets_ * of_rows[self.support_]
        self.table_share_ = table_share(self.forecast_, series, trained, scales, used, plan)

    def _learn_blend(self, sample: Sample, plan: Plan, random: np.random.Generator) -> Trained:
        trained, excess = train_with_peaks(sample, plan)
        self._keep_blend(trained, random)
        assert self.novelty_ is not None
        schema, _, task, ensemble = trained
        predicted = ensemble.expected[:, 0]
        blend, self.novelty_ = with_trends(self.blend_, self.novelty_, ensemble.held, predicted)
        floor = 0.0 if sample.targets[sample.weights > 0].min() >= 0 else -math.inf
        place = schema.names.index(schema.time) if schema.time else None
        time = None if place is None else int(schema.origins.searchsorted(place))
        spread = learn_spread(task, ensemble, excess[task.distinct.index], time, floor)
        mean = float(np.average(excess, weights=sample.weights / sample.weights.max()))
        self.blend_ = replace(blend, intercept=blend.intercept + mean)
        self.spread_ = replace(spread, excess=mean)
        return trained


@estimator
class AutoKernelRegressor(AutoRegressor):
    """Predict a number from the rows of a raw table, with nothing to tune.

    It takes the same tables as `AutoKernelClassifier`, and has the same `members_`,
    `feature_importances_`, `columns_` and `left_out_`. It has one predictive distribution, from
    which `predict`, `predict_quantiles` and `predict_interval` all come.

    With `time`, rows that form regular series are forecast as by `AutoKernelForecaster`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> AutoKernelRegressor().fit(X, y).predict_interval(X[:3]).shape
    (3, 2)
    """

    def _targets(self, y: Any, weights: Floats) -> tuple[NDArray, Likelihood]:
        y = check_targets(self, y, len(weights), numeric=True, several=False)
        if not abs(y).max() < 1e150:
            raise ValueError("y is too large to be squared. Scale the target.")
        return y, Gaussian()

    def _learn(self, sample: Sample, plan: Plan, random: np.random.Generator) -> None:
        self.forecast_ = self.table_share_ = None
        if (found := _series_of(sample)) is None:
            self._learn_blend(sample, plan, random)
            return
        sample, series, used = found
        self._learn_series(series, None, plan.within(0.3))
        self._learn_table(sample, series, used, plan, random)


def _series_of(sample: Sample) -> tuple[Sample, Series, Indices] | None:
    """The sample with its keys named, its series, and their rows, if the rows form regular series.

    A model for new groups, or for the caller's own folds, has no use for a series' past.
    """
    if not sample.table.schema.time or sample.groups is not None or sample.folds is not None:
        return None
    table = without_lone_levels(sample.table, sample.weights)
    used = np.flatnonzero(sample.weights)
    if (found := apparent_series(table[used], rows := table.features()[used])) is None:
        return None
    keys, roles = found
    known = known_features(table, rows, varying_columns(table[used], roles.series(rows)))
    return (
        sample._replace(table=table, keys=keys),
        Series(roles, rows, sample.targets[used], known),
        used,
    )
