"""The methods of every estimator that has a predictive distribution."""

from functools import partial
from typing import Any

import numpy as np

from boxkernel.distributed import is_dask
from boxkernel.model.predictive import central, check_levels


def predict_quantiles(self: Any, X: Any, quantiles: Any) -> Any:
    """Rows by quantiles. A new target lies below its quantile 0.1 with a probability of 0.1.

    Several targets give rows by targets by quantiles.
    """
    model, levels = self.__model__(), check_levels(quantiles)
    if not is_dask(X):
        return model.predictive(X).quantile(levels)
    from boxkernel.distributed.chunks import lazily

    shape = model.coding.predict(np.empty((0, model.coding.machines))).shape
    empty = np.empty((*shape, len(levels)))
    return lazily(partial(predict_quantiles, self, quantiles=levels), X, empty)


def predict_interval(self: Any, X: Any, coverage: float = 0.9) -> Any:
    """Rows by (lower, upper), which hold the share `coverage` of new targets.

    Several targets give rows by targets by (lower, upper).
    """
    return predict_quantiles(self, X, central(coverage))
