"""The methods of every estimator that has a predictive distribution."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from boxkernel.distributed import is_dask
from boxkernel.model.predictive import Predictive, central, check_levels
from boxkernel.runtime.arrays import Floats


def predict_quantiles(self: Any, X: Any, quantiles: Any) -> Any:
    """Rows by quantiles. A new target lies below its quantile 0.1 with a probability of 0.1.

    Several targets give rows by targets by quantiles.
    """
    levels = check_levels(quantiles)
    return _read(self, X, lambda predictive: predictive.quantile(levels), len(levels))


def predict_interval(self: Any, X: Any, coverage: float = 0.9) -> Any:
    """Rows by (lower, upper), which hold the share `coverage` of new targets.

    Several targets give rows by targets by (lower, upper).
    """
    return predict_quantiles(self, X, central(coverage))


def mean_and_std(self: Any, X: Any) -> tuple[Any, Any]:
    both = _read(self, X, lambda predictive: np.stack([predictive.mean, predictive.std], -1), 2)
    return both[..., 0], both[..., 1]


def _read(self: Any, X: Any, figures: Callable[[Predictive], Floats], count: int) -> Any:
    """That many figures of each row's distribution. A Dask collection gets a lazy result."""
    model = self.__model__()
    if not is_dask(X):
        return figures(model.predictive(X))
    from boxkernel.distributed.chunks import lazily

    shape = model.coding.predict(np.empty((0, model.coding.machines))).shape
    return lazily(partial(_read, self, figures=figures, count=count), X, np.empty((*shape, count)))
