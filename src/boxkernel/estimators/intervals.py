"""The methods of every estimator that has a predictive distribution."""

from functools import partial
from typing import Any

import numpy as np

from boxkernel.distributed import is_dask
from boxkernel.model.predictive import check_coverage


def predict_interval(self: Any, X: Any, coverage: float = 0.9) -> Any:
    """Rows by (lower, upper), which hold the share `coverage` of new targets.

    Several targets give rows by targets by (lower, upper).
    """
    model, coverage = self.__model__(), check_coverage(coverage)
    if not is_dask(X):
        return model.predictive(X).interval(coverage)
    from boxkernel.distributed.chunks import lazily

    shape = model.coding.predict(np.empty((0, model.coding.machines))).shape
    return lazily(partial(predict_interval, self, coverage=coverage), X, np.empty((*shape, 2)))
