"""The automatic forecaster: parameters, and the frames that go in and come out."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from boxkernel.auto.bounds import floor_of
from boxkernel.auto.frames import Labels, labels_of, time_column, with_new_levels, with_one_spelling
from boxkernel.auto.regression import AutoRegressor
from boxkernel.auto.series import known_features, varying_columns
from boxkernel.auto.training import Sample, warn_of_time
from boxkernel.distributed import computed, on_cluster
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.tables import Columns, resolved
from boxkernel.features.effects import Effects
from boxkernel.fitting.inputs import with_gaps
from boxkernel.forecast.future import Future
from boxkernel.forecast.learning import Series
from boxkernel.forecast.mixture import LEVELS
from boxkernel.forecast.model import Forecast
from boxkernel.forecast.quantiles import at_scores
from boxkernel.forecast.roles import declared_roles, refuse_twins
from boxkernel.forecast.sampling import normal_scores
from boxkernel.likelihoods import Gaussian, Likelihood
from boxkernel.model.predictive import check_levels
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import listed
from boxkernel.serving.automatic import ServedForecaster
from boxkernel.table.schema import Schema, TypedTable

#: Without columns that are known ahead, the table model helps only a few long series.
_FEW_SERIES, _LONG = 10, 100
_TABLE_ROWS = 20_000


@estimator
class AutoKernelForecaster(AutoRegressor):
    """Forecast one series or many, from a long table with a row for each series and time.

    The step and the seasons come from the times. Any other column that changes within a series,
    such as a price, is used too, and must be known for the rows to forecast. A missing target is a
    gap. `predict`, `predict_quantiles` and `predict_interval` take rows that give a series and a
    later time, and `forecast` makes such rows itself.

    Parameters
    ----------
    time : str or int
        The column of dates or whole numbers.

    Attributes
    ----------
    step_ : str
        The time from one row to the next, such as "1 month".
    known_ahead_ : list of str
        The columns that a forecast needs, beside the series and the time.
    members_ : dict of str to float
        Each member's weight at the horizon.
    columns_, left_out_ : dict of str to str
        How each column was read, and the reason for each that is not used.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where X has named columns.

    Examples
    --------
    >>> import pandas as pd
    >>> months = pd.DataFrame({"month": pd.date_range("2021-01", periods=36, freq="MS")})
    >>> sales = [100 + 50 * (month.month == 12) for month in months["month"]]
    >>> model = AutoKernelForecaster(time="month", horizon=12).fit(months, sales)
    >>> model.forecast()["prediction"].round().tolist()[-2:]
    [100.0, 150.0]
    """

    series: Columns = ()
    horizon: int | None = None

    _serving = ServedForecaster

    if TYPE_CHECKING:  # or else it would be a parameter
        labels_: Labels = field(init=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Fit to a long table, whose rows may come in any order. A row of no weight is a gap."""
        if self.time is None:
            raise ValueError(Message(Setting("time"), " must name the column of dates or times."))
        return super().fit(X, y, sample_weight)

    @property
    def step_(self) -> str:
        return str(self._forecast.roles.step)

    def forecast(
        self, horizon: int | None = None, *, future: Any = None, quantiles: Any = (0.1, 0.9)
    ) -> pd.DataFrame:
        """The next steps of each series: a frame of the series, the time and the predictions.

        `prediction` is the mean, and `quantile_0.1` and so on follow it. `future` is a table of the
        columns that are known ahead, with a row for each series and time to come.
        """
        horizon = self.horizon or self._forecast.horizon if horizon is None else horizon
        if isinstance(horizon, bool) or not isinstance(horizon, int | np.integer) or horizon < 1:
            rule = f" must be a number of steps from 1 up, not {horizon!r}."
            raise ValueError(Message(Setting("horizon"), rule))
        levels = check_levels(quantiles) if np.size(quantiles) else np.empty(0)
        order = self.labels_.order(len(self._forecast.history))
        table, series = self._future.next_rows(order, horizon)
        if self.known_ahead_:
            table, series = self._future.filled(table, series, future)
        columns = self.labels_.of(series) | {self.schema_.time: time_column(self.labels_, table)}
        shards = vars(self).get("_cache")
        found = (
            shards.answers(self, table, series, levels) if shards else self._answers(table, levels)
        )
        names = ["prediction", *(f"quantile_{level}" for level in levels)]
        answers = dict(zip(names, found.T, strict=True))
        if clash := [name for name in answers if name in columns]:
            raise ValueError(
                f"The forecast has its own column {listed(clash)}. Rename the table's."
            )
        return pd.DataFrame(columns | answers)

    def sample(self, X: Any, n: int) -> Floats:
        """Rows by n joint draws. Sums of them over time, or over series, have honest ranges."""
        if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 1:
            raise ValueError(f"n must be a number of draws from 1 up, not {n!r}.")
        forecast, table = self._forecast, self._served().read(X)
        scores = normal_scores(forecast, forecast.locate(table.features()), n, self.seed_)
        predictive = self.__model__().predictive(table)
        return at_scores(predictive.quantile(LEVELS), scores).clip(
            predictive.floor, predictive.ceiling
        )

    def update(self, X: Any, y: Any) -> Self:
        """Take in later rows, which may be of new series. Nothing is learnt again."""
        X, y = computed(X, y)
        merged, apart = with_new_levels(self._future.schema, list(self.labels_.series), X)
        if merged is not apart:
            with suppress(ValueError):  # names that share a time are different series after all
                return self._updated(merged, X, y)
        return self._updated(apart, X, y)

    def _updated(self, schema: Schema, X: Any, y: Any) -> Self:
        forecast, keys, table = self._forecast, list(self.labels_.series), schema.read(X)
        y = with_gaps(self, y, len(table))
        known = np.flatnonzero(~np.isnan(y))
        if not len(known):
            return self
        table, y = table[known], y[known]
        rows, floor = table.features(), min(forecast.floor, floor_of(self.bounds_, y))
        located = self._future.ahead(table, "Fit again to change the past.")
        roles = forecast.roles.extended(rows)
        series = roles.series(rows)
        times = table.values(schema.time) if roles.step.is_fine else located.index
        refuse_twins(table, keys, series, times)
        updated = forecast.updated(rows, y)
        labels = self.labels_.extended(X, table, known, series)
        self.schema_, self.labels_, self.forecast_ = schema, labels, replace(updated, floor=floor)
        vars(self).pop("_cache", None)
        return self

    def _answers(self, table: TypedTable, levels: Floats) -> Floats:
        """For each row, the mean and then those quantiles."""
        predictive = self.__model__().predictive(table)
        return np.column_stack(
            [predictive.mean, *([predictive.quantile(levels)] if len(levels) else [])]
        )

    def _fit_on_cluster(
        self, given: Sequence[Any], plan: Plan, random: np.random.Generator
    ) -> bool:
        """Some series teach the model. The workers take in the others, as `update` does."""
        from boxkernel.auto.shards import fit_in_shards

        table = on_cluster(*given) if np.size(self.series) else None
        if table is None or table.count <= (size := table.sample_size(plan.sampled, plan.budget)):
            return False
        self._cache = fit_in_shards(self, table, size, plan, random)
        return True

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_cache"}

    @property
    def _forecast(self) -> Forecast:
        check_is_fitted(self, "forecast_")
        assert self.forecast_ is not None
        return self.forecast_

    @property
    def _future(self) -> Future:
        return self._served().future

    def _targets(self, y: Any, weights: Floats) -> tuple[Floats, Likelihood]:
        return with_gaps(self, y, len(weights)), Gaussian()

    def _learn(self, sample: Sample, plan: Plan, random: np.random.Generator) -> None:
        table, y = sample.table, sample.targets
        used = np.flatnonzero(~np.isnan(y) & (sample.weights > 0))
        if not len(used):
            raise ValueError("y has no value to learn from.")
        keys = resolved(table.schema, self.series, Setting("series"))
        table, y, weights = table[used], y[used], sample.weights[used]
        floor = self._learn_bounds(y)
        if (merged := with_one_spelling(table, keys)) is not table:
            with suppress(ValueError):  # names that share a time are different series after all
                declared_roles(merged, merged.features(), keys)
                table = merged
        roles = declared_roles(table, rows := table.features(), keys)
        numbers = roles.series(rows)
        self.known_ahead_ = varying_columns(table, numbers)
        static = set(table.schema.names) - {table.schema.time, *keys, *self.known_ahead_}
        if static:
            table = table.without(static, "the same throughout each series")
            roles = declared_roles(table, rows := table.features(), keys)
        self.labels_ = labels_of(sample.source, table, used, keys, numbers)
        self.schema_, self.effects_ = table.schema, Effects()
        self.blend_ = self.novelty_ = None
        self.seed_ = plan.seed
        series = Series(roles, rows, y, known_features(table, rows, self.known_ahead_), floor)
        is_long = len(roles.names) <= _FEW_SERIES and len(y) >= _LONG * len(roles.names)
        wants_table = bool(self.known_ahead_) or is_long
        self._learn_series(series, self.horizon, plan.within(0.5) if wants_table else plan)
        if wants_table and not plan.clock.is_up:
            some = Sample(table, y, Gaussian(), weights * _drawn(numbers, random), None, None, keys)
            self._learn_table(some, series, np.arange(len(y)), plan, random)
        elif plan.clock.is_up:
            warn_of_time("It keeps the forecast that it had by then.")

    def _keep_background(self, table: TypedTable, weights: Floats) -> None:
        """Reasons are measured from rows that it can answer, so these get the next time."""
        super()._keep_background(table, weights)
        moments = self._future.moments(np.arange(len(self._forecast.history)), 1)
        self.background_[:, self.schema_.names.index(self.schema_.time)] = moments.max()


def _drawn(series: Indices, random: np.random.Generator) -> Floats:
    """1 for the rows of enough series for the table model to learn from, and 0 for the others."""
    order, lengths = random.permutation(series.max() + 1), np.bincount(series)
    count = 1 + np.searchsorted(np.cumsum(lengths[order]), _TABLE_ROWS)
    return np.isin(series, order[:count]).astype(float)
