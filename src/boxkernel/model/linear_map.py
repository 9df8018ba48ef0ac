"""A linear map of rows, as a step of an encoder."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from boxkernel.runtime.arrays import Floats, Rows


@dataclass(frozen=True, eq=False)
class LinearMap:
    """``X @ components.T``, with X first kept within `limits`. A diagonal map keeps sparse rows."""

    components: Rows
    is_diagonal: bool
    limits: Floats | None

    def transform(self, X: Rows) -> Rows:
        X = within(X, self.limits)
        if sparse.issparse(self.components) or not self.is_diagonal:
            return X @ self.components.T
        scales = self.components.diagonal()
        return X.multiply(scales).tocsr() if sparse.issparse(X) else X * scales


def within(X: Rows, limits: Floats | None) -> Rows:
    """A copy of X with each column clipped to its two limits, or X itself if there are none."""
    if limits is None:
        return X
    if not sparse.issparse(X):
        return np.clip(X, *limits)
    X = X.copy()
    X.data = np.clip(X.data, *limits[:, X.indices])
    return X
