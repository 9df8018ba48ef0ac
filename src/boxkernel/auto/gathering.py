"""What the automatic fits on Dask share: gathering a table, and checking a chunk of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from boxkernel.distributed import computed
from boxkernel.distributed.tables import Chunk, bytes_of_table
from boxkernel.fitting.inputs import check_weights
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.memory import Budget, MemoryLimitError
from boxkernel.runtime.messages import Message, text_of

_WAY_ON = (
    " To learn where the rows lie, start a distributed.Client() and use AutoBoxClassifier or "
    "AutoKernelForecaster. For numbers, use KernelRidgeRegressor(rank=300). Or fit this model to a "
    "sample of the rows: it then predicts on all of them lazily."
)


@contextmanager
def gathered(budget: Budget, X: Any, *columns: Any) -> Iterator[list[Any]]:
    """Yields them computed. A refusal for want of memory, here or within, names the way on."""
    try:
        if hasattr(X, "columns") or not np.isnan(X.nbytes):
            budget.require(bytes_of_table(X), "Computing the Dask table X in this process")
        yield computed(X, *columns)
    except MemoryLimitError as error:
        raise MemoryLimitError(Message(text_of(error), _WAY_ON)) from None


def weights_of(chunk: Chunk) -> Floats:
    """Its weights, checked. That one chunk has none at all is no fault."""
    if not len(chunk) or (chunk.weights is not None and not np.any(chunk.weights)):
        return np.zeros(len(chunk))
    return check_weights(chunk.weights, len(chunk))
