"""Learning a Forecast: the known effects, then the mixture, then its correction by backtests."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boxkernel.ensemble.plan import Plan
from boxkernel.forecast.backtest import backtest, checked_correction, coupling_of
from boxkernel.forecast.calendar import LONGEST_PERIOD
from boxkernel.forecast.effects import KnownEffects, learn_effects
from boxkernel.forecast.mixture import learn_mixture
from boxkernel.forecast.model import Forecast
from boxkernel.forecast.panel import Panel
from boxkernel.forecast.roles import Roles
from boxkernel.gp.features import Features
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.progress import progress_bar

_SHORTEST_CONTEXT, _LONGEST_CONTEXT = 60, 520
_TEACHERS = 768  # series, from which the mixture is learnt
_ORIGINS, _CELLS = 12_000, 2_400_000  # the most windows in the backtests, and values in those
#: Bytes: for each entry of a kernel's matrix, over all kernels; for a row; and for an origin.
_FOR_ENTRY, _FOR_ROW, _FOR_ORIGIN = 1200, 160, 24_000


class Series(NamedTuple):
    """The rows of some series: their features and targets, and a map of the columns known ahead."""

    roles: Roles
    rows: Rows
    y: Floats
    known: Features | None
    #: 0 for amounts, which cannot be negative, and otherwise minus infinity.
    floor: float


def learn_forecast(series: Series, horizon: int | None, plan: Plan) -> Forecast:
    """Without a horizon, it is backtested for two short seasons, or 12 steps."""
    random, clock = np.random.default_rng([plan.seed, 2**18]), plan.clock
    roles, room = series.roles, plan.budget.allowed - _FOR_ROW * len(series.y)
    advice = Message("Raise ", Setting("memory_limit"), ", or use fewer rows.")
    least = _FOR_ENTRY * _SHORTEST_CONTEXT**2
    plan.budget.require(_FOR_ROW * len(series.y) + 2 * least, "The forecast", advice)
    with own_cores(), progress_bar("forecasting", 4, show=plan.verbose) as bar:
        if roles.step.unit == "number":
            raw = Panel.of(
                roles.series(series.rows), roles.step.index(roles.times(series.rows)), series.y
            )
            roles = replace(
                roles, step=replace(roles.step, periods=raw.apparent_periods(LONGEST_PERIOD))
            )
        effects, panel = adjusted(series._replace(roles=roles), plan.within(0.3))
        bar.update()
        periods = tuple(p for p in roles.step.periods if p <= LONGEST_PERIOD)
        short = round(min(periods, default=1))
        wanted = max(_SHORTEST_CONTEXT, 12 * short, 3 * round(max([*periods, horizon or 1])))
        context = min(wanted, _LONGEST_CONTEXT, math.isqrt(room // (2 * _FOR_ENTRY)))
        context = min(context, max(2 * int(panel.lengths.max()), _SHORTEST_CONTEXT))
        periods = tuple(p for p in periods if p <= context)
        some = np.sort(random.permutation(len(panel))[:_TEACHERS])
        windows = panel.windows(panel.mended(periods), some, panel.ends[some], context)
        halfway = clock.share(0.5)
        mixture = learn_mixture(windows, periods, random, lambda: not halfway.is_up)
        bar.update()
        horizon = horizon or max(2 * short, 12)
        most = min(_ORIGINS, _CELLS // context, room // (2 * _FOR_ORIGIN))
        cases = backtest(panel, mixture, horizon, most, random, clock.share(0.5))
        bar.update()
        correction = None
        if cases is not None and not clock.is_up:
            correction = checked_correction(cases, panel.ends, horizon, random)
        bar.update()
    history = Panel.of(*panel.rows(context + 1))
    coupling = 0.0 if cases is None else coupling_of(cases)
    return Forecast(roles, history, effects, mixture, correction, horizon, series.floor, coupling)


def adjusted(series: Series, plan: Plan) -> tuple[KnownEffects | None, Panel]:
    """The known effects, and the series without them."""
    roles, rows, y, known, floor = series
    numbers, index = roles.series(rows), roles.step.index(roles.times(rows))
    random = np.random.default_rng([plan.seed, 2**19])
    located = numbers, index, y
    effects = learn_effects(
        roles.step, located, rows, known, random, lambda: not plan.clock.is_up, is_amount=floor == 0
    )
    if effects is not None:
        y = effects.added(y[:, None], -effects(roles.step, numbers, index, rows), numbers)[:, 0]
    return effects, Panel.of(numbers, index, y)
