"""The automatic regressor. It also forecasts, where its rows form regular series."""

import numpy as np

from boxkernel.auto.exposure import train_rates
from boxkernel.auto.privacy import without_lone_levels
from boxkernel.auto.series import known_features, varying_columns
from boxkernel.auto.several import SeveralTargets
from boxkernel.auto.training import Sample
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.tables import Directions
from boxkernel.forecast.learning import Series
from boxkernel.forecast.roles import apparent_series
from boxkernel.runtime.arrays import Indices
from boxkernel.serving.automatic import served_regressor


@estimator
class AutoKernelRegressor(SeveralTargets):
    """Predict a number from the rows of a raw table, with nothing to tune.

    It takes the same tables as `AutoKernelClassifier`, and has the same `members_`,
    `feature_importances_`, `columns_` and `left_out_`. It has one predictive distribution, from
    which `predict`, `predict_quantiles` and `predict_interval` all come.

    With `time`, rows that form regular series are forecast as by `AutoKernelForecaster`.

    y may have several columns, in which a row may lack some of its targets. The answers are then
    rows by targets, `feature_importances_` is targets by columns, and `bounds` may be a dict with
    a pair for each target.

    Attributes
    ----------
    estimators_ : dict or None
        Of several targets: the regressor of each, by its name in y or else by its position.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> AutoKernelRegressor().fit(X, y).predict_interval(X[:3]).shape
    (3, 2)
    """

    monotonic_cst: Directions = None
    exposure: str | int | None = None

    _serving = served_regressor

    def _learn_one(self, sample: Sample, plan: Plan, random: np.random.Generator) -> None:
        floor = self._learn_bounds(sample.targets[sample.weights > 0])
        if self.schema_.exposure:
            trained, self.spread_, unit = train_rates(sample, plan)
            self._keep_blend(trained, random)
            self.support_targets_ = unit * self.support_targets_
        elif (found := _series_of(sample, floor)) is None:
            self._learn_blend(sample, floor, plan, random)
        else:
            sample, series, used = found
            self._learn_series(series, None, plan.within(0.3))
            self._learn_table(sample, series, used, plan, random)


def _series_of(sample: Sample, floor: float) -> tuple[Sample, Series, Indices] | None:
    """The sample with its keys named, its series, and their rows, if the rows form regular series.

    A model for new groups, or for the caller's own folds, has no use for a series' past. Nor can a
    forecast be monotone in the time, or in a column that names its series.
    """
    schema = sample.table.schema
    if not schema.time or sample.groups is not None or sample.folds is not None:
        return None
    table = without_lone_levels(sample.table, sample.weights)
    used = np.flatnonzero(sample.weights)
    if (found := apparent_series(table[used], rows := table.features()[used])) is None:
        return None
    keys, roles = found
    if schema.monotone.keys() & {schema.time, *keys}:
        return None
    known = known_features(table, rows, varying_columns(table[used], roles.series(rows)))
    series = Series(roles, rows, sample.targets[used], known, floor)
    return sample._replace(table=table, keys=keys), series, used
