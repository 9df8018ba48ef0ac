"""Stacking: the members' weights, from their held-out errors.

Held-out errors are noisy, so the weights lie half way between those of least error and a prior.
The prior gives each kind of member an even share, and then fades a member that is plainly worse.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from boxkernel.runtime.arrays import Floats, Indices

_FADING = 4  # the power of a member's error, over the least, that divides its prior


@dataclass(frozen=True)
class Stack:
    """`products` holds the weighted inner products of the members' held-out errors."""

    kinds: Indices
    products: Floats
    #: A forecast's errors come from a few periods, and show only which members are plainly worse.
    is_forecast: bool

    @classmethod
    def of(
        cls, errors: Floats, weights: Floats, kinds: Sequence[Hashable], is_forecast: bool
    ) -> "Stack":
        """`errors` are members by held cases by outputs."""
        errors = errors / (np.abs(errors).max() or 1.0)
        rows = (errors * np.sqrt(weights)[:, None]).reshape(len(errors), -1)
        products = rows @ rows.T + 1e-200 * np.eye(len(rows))
        numbers = np.array([kinds.index(kind) for kind in kinds])
        return cls(numbers, products / products.diagonal().min(), is_forecast)

    @cached_property
    def weights(self) -> Floats:
        """They are at least 0, and sum to 1."""
        squares = self.products.diagonal()
        prior = (squares.min() / squares) ** _FADING
        if self.is_forecast:
            return prior / prior.sum()
        prior /= np.bincount(self.kinds)[self.kinds]
        return (prior / prior.sum() + _least_error(self.products)) / 2

    @property
    def error(self) -> float:
        """The squared error of the weighted mean."""
        return float(self.weights @ self.products @ self.weights)

    @property
    def gain(self) -> float:
        """The share by which the blend's error lies below the mean of its members' errors."""
        return 1 - self.error / float(self.products.diagonal().mean())

    def of_some(self, members: Indices) -> "Stack":
        return Stack(self.kinds[members], self.products[np.ix_(members, members)], self.is_forecast)

    def useful(self, price: float = 0.0) -> Indices:
        """The members that are left if those go that lower the error by under that share.

        One of each kind stays.
        """
        kept = np.arange(len(self.kinds))
        while len(spare := kept[np.bincount(self.kinds[kept])[self.kinds[kept]] > 1]):
            errors = [self.of_some(kept[kept != member]).error for member in spare]
            if min(errors) > (1 + price) * self.error:
                break
            kept = kept[kept != spare[np.argmin(errors)]]
        return kept


def _least_error(products: Floats) -> Floats:
    """The weights, of at least 0 and summing to 1, under which the squared error is least."""
    root = np.linalg.cholesky(products + 1e-9 * np.diag(1 + products.diagonal())).T
    # The quadratic is homogeneous, so a penalty on the sum changes only the solution's scale.
    shares = nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1.0])[0]
    return shares / shares.sum()
