"""Each kind of Scorer as a graph, from encoded rows to scores."""

from functools import singledispatch

import numpy as np

from boxkernel.ensemble.blend import Blend
from boxkernel.ensemble.counts import Exposed
from boxkernel.ensemble.novelty import Continued, Hedged
from boxkernel.export.blend import blend_scores
from boxkernel.export.extrapolation import continued_scores, hedged_scores
from boxkernel.export.forecast import forecast_scores
from boxkernel.export.graph import Tensor, where
from boxkernel.export.kernels import check_kernel, expansion
from boxkernel.forecast.scorer import Forecasted
from boxkernel.likelihoods.poisson import LOG_LIMIT
from boxkernel.model.bounds import Bounded
from boxkernel.model.expansion import Expansion
from boxkernel.model.scorer import Identity, Linear, Scorer


@singledispatch
def scores_of(scorer: Scorer, X: Tensor) -> Tensor:
    """Rows by outputs."""
    raise NotImplementedError(type(scorer))


@scores_of.register
def _(scorer: Identity, X: Tensor) -> Tensor:
    return X


@scores_of.register
def _(scorer: Linear, X: Tensor) -> Tensor:
    return X @ scorer.coef[:, np.newaxis] + scorer.intercept


@scores_of.register
def _(scorer: Expansion, X: Tensor) -> Tensor:
    check_kernel(scorer.kernel)
    return expansion(X, scorer.kernel, scorer.centres, scorer.coef, scorer.intercept)


@scores_of.register
def _(scorer: Forecasted, X: Tensor) -> Tensor:
    return forecast_scores(scorer, X, scorer.table and scores_of(scorer.table.scorer, X))


@scores_of.register
def _(scorer: Bounded, X: Tensor) -> Tensor:
    """Max and Min need not pass on a NaN, which marks a row that has no answer."""
    scores = scores_of(scorer.inner, X)
    return where(scores < scorer.low, scorer.low, where(scores > scorer.high, scorer.high, scores))


@scores_of.register
def _(scorer: Exposed, X: Tensor) -> Tensor:
    logs, exposures = blend_scores(scorer.blend, X), X.columns([scorer.column])
    rates = logs.at_least(-LOG_LIMIT).at_most(LOG_LIMIT).then("Exp")
    return where(exposures > 0, exposures * rates, np.nan)


scores_of.register(Blend, blend_scores)
scores_of.register(Continued, continued_scores)
scores_of.register(Hedged, hedged_scores)
