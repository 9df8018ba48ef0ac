"""Each kind of Scorer as a graph, from encoded rows to scores."""

from functools import singledispatch

import numpy as np

from boxkernel.ensemble.blend import Blend
from boxkernel.ensemble.novelty import Continued, Hedged
from boxkernel.export.blend import blend_scores
from boxkernel.export.extrapolation import continued_scores, hedged_scores
from boxkernel.export.forecast import forecast_scores
from boxkernel.export.graph import Tensor
from boxkernel.export.kernels import check_kernel, expansion
from boxkernel.forecast.scorer import Forecasted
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


scores_of.register(Blend, blend_scores)
scores_of.register(Continued, continued_scores)
scores_of.register(Hedged, hedged_scores)
