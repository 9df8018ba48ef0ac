"""Joining a Forecast to the table model: the columns known ahead, and each one's weight."""

from dataclasses import replace

import numpy as np

from boxkernel.auto.features import learn_features
from boxkernel.auto.training import Trained
from boxkernel.ensemble.plan import Plan
from boxkernel.forecast.learning import Series, adjusted
from boxkernel.forecast.model import Forecast
from boxkernel.forecast.panel import Panel
from boxkernel.forecast.roles import Roles
from boxkernel.forecast.scorer import TableShare
from boxkernel.gp.features import Features
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.table.schema import TypedTable

_SAMPLE, _MOST_LEVELS = 20_000, 64
_ALIKE = 4.0  # the ratio of sizes, up to which series need no scaling for the table model
_FOLDS = 3
_FEWEST_CASES, _NEGLIGIBLE = 30, 0.02


def varying_columns(table: TypedTable, series: Indices) -> list[str]:
    """The columns but the time that change within a series. They must be known ahead."""
    order = np.argsort(series, kind="stable")
    is_same = np.diff(series[order]) == 0
    names = [name for name in table.schema.names if name != table.schema.time]
    values = (np.nan_to_num(table.values(name)[order], nan=-1e300) for name in names)
    return [n for n, own in zip(names, values, strict=True) if np.diff(own)[is_same].any()]


def known_features(table: TypedTable, rows: Rows, names: list[str]) -> Features | None:
    """The numbers and small categories of those columns. The table model sees the rest too."""
    schema, numbers, categories = table.schema, [], []
    for j, feature in enumerate(schema.features):
        name = schema.names[schema.origins[j]]
        # These effects cannot promise a direction, so a monotone column is left to the table model.
        if name not in names or name in schema.monotone:
            continue
        if feature.role or schema.column(name).has_trend:
            continue
        if feature.levels is None:
            numbers.append(j)
        elif len(feature.levels) <= _MOST_LEVELS:
            categories.append(j)
    if not (numbers or categories):
        return None
    sample = rows[:: 1 + rows.shape[0] // _SAMPLE]
    amounts, levels = np.array(numbers, np.intp), np.array(categories, np.intp)
    return learn_features(sample, np.ones(sample.shape[0]), amounts, levels, levels[:0], 0)


def table_scales(roles: Roles, rows: Rows, y: Floats) -> Floats:
    """What the table model divides each series by. The last is for a new series."""
    series = roles.series(rows)
    sizes = np.bincount(series, np.abs(y)) / np.bincount(series)
    sizes = np.where(sizes > 0, sizes, np.median(sizes[sizes > 0]) if sizes.any() else 1.0)
    if sizes.max() <= _ALIKE * sizes.min():
        return np.ones(len(sizes) + 1)
    return np.r_[sizes, np.median(sizes)]


def table_share(
    forecast: Forecast, series: Series, trained: Trained, scales: Floats, used: Indices, plan: Plan
) -> TableShare:
    """The table model's weight by the steps ahead, from both models' errors on its own folds.

    The `series` are those rows of its table that are `used`.
    """
    found = [np.empty((4, 0))]
    is_blind = forecast.effects is not None and forecast.effects.has_holidays_in_weeks
    for fold in (trained.task.distinct.folds or ())[-_FOLDS:]:
        if not (is_blind or plan.clock.is_up):
            found.append(_errors(forecast, series, trained, scales, used, fold[1], plan))
    ahead, weights, *errors = np.hstack(found)
    knots = 4.0 ** np.arange(np.log(ahead.max(initial=1)) // np.log(4) + 1)
    shares = np.zeros(len(knots))
    for k, knot in enumerate(knots if len(ahead) else ()):
        distances = np.abs(np.log(ahead / knot))
        near = distances <= max(np.log(4), np.sort(distances)[:_FEWEST_CASES][-1])
        own, table = np.square(errors)[:, near] @ weights[near] + 1e-100
        # A few origins are a noisy judge, so this is gentler than the weights of least error.
        shares[k] = 1 / (1 + min(table / own, 1e9) ** 2)
    # Far beyond the steps that were tested, a table model's trend is not to be trusted.
    farthest = max(ahead.max(initial=1), knots[-1])
    knots, shares = np.r_[knots, 2 * farthest, 4 * farthest], np.r_[shares, shares[-1], 0.0]
    of_new = float(np.all(scales == 1))
    span = int(np.ptp(forecast.roles.step.index(forecast.roles.times(series.rows)))) + 1
    return TableShare(
        scales,
        knots,
        np.where(shares > _NEGLIGIBLE, shares, 0.0),
        of_new,
        span,
        forecast.history.ends,
    )


def _errors(
    forecast: Forecast,
    series: Series,
    trained: Trained,
    scales: Floats,
    used: Indices,
    tested: Indices,
    plan: Plan,
) -> Floats:
    """For the cases of one fold: the steps ahead, a weight, and each model's scaled error."""
    ensemble, (_, rows, y, known, floor), roles = trained.ensemble, series, forecast.roles
    cases = np.flatnonzero(np.isin(ensemble.held.rows, tested))
    originals = trained.task.distinct.index[ensemble.held.rows[cases]]
    cases, originals = (own[np.isin(originals, used)] for own in (cases, originals))
    asked, times = used.searchsorted(originals), roles.times(rows)
    earlier = np.flatnonzero(times < times[asked].min(initial=np.inf))
    if not len(asked) or not len(earlier):
        return np.empty((4, 0))
    then = replace(roles, names=roles.names[:0]).extended(rows[earlier])
    effects, panel = adjusted(Series(then, rows[earlier], y[earlier], known, floor), plan)
    history = Panel.of(*panel.rows(forecast.mixture.context + 1))
    past = replace(forecast, roles=then, history=history, effects=effects, correction=None)
    is_known = then.series(rows[asked]) >= 0
    cases, asked = cases[is_known], asked[is_known]
    located = past.locate(rows[asked])
    own = past.predict(rows[asked], replace(located, ahead=np.maximum(located.ahead, 1)))[0]
    table = ensemble.expected[cases, 0] * scales[roles.series(rows[asked])]
    units = np.maximum(panel.scales(1), 1e-3 * panel.sizes)[located.series]
    errors = (np.maximum([own, table], forecast.floor) - y[asked]) / units
    return np.vstack([np.maximum(located.ahead, 1), ensemble.held.weights[cases], errors])
