"""Joint draws from a forecast, by a Gaussian copula.

Within a series, steps are correlated as under its likeliest kernel. Between series, a share of the
noise is common to all.
"""

import numpy as np

from boxkernel.forecast.model import Forecast, Located
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.limits import check_limit

_MOST_STEPS = 5000


def normal_scores(forecast: Forecast, located: Located, count: int, seed: int) -> Floats:
    """Rows by draws. Each series has its own stream, so its draws do not depend on other rows."""
    found, most = np.empty((len(located.series), count)), int(located.ahead.max(initial=1))
    check_limit(most, _MOST_STEPS, owner="A joint sample", unit="steps ahead")
    width = -(-most // forecast.horizon) * forecast.horizon
    common = np.random.default_rng([seed, 0]).normal(size=(width, count))
    roots: dict[tuple[int, int], Floats] = {}
    order = np.argsort(located.series, kind="stable")
    for rows in (
        np.split(order, 1 + np.flatnonzero(np.diff(located.series[order]))) if len(order) else ()
    ):
        series = int(located.series[rows[0]])
        own = np.random.default_rng([seed, series + 2]).normal(size=(width, count))
        noise = np.sqrt(forecast.coupling) * common + np.sqrt(1 - forecast.coupling) * own
        if series < 0:  # whose level is in doubt, and is the same at every step
            found[rows] = noise[0]
            continue
        windows, posterior = forecast.state(series)
        key = int(np.bincount(posterior.components[0]).argmax()), int(windows.counts[0])
        if key not in roots:
            roots[key] = forecast.mixture.process(key[0]).correlation_root(key[1], width)
        found[rows] = roots[key][located.ahead[rows] - 1] @ noise
    return found
