"""The Kernel: a formula applied to a comparison of two rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from boxkernel.kernels import formulas
from boxkernel.kernels.callables import BatchFunction, BatchMetric, ItemFunction, NamedMetric
from boxkernel.kernels.measure import Lookup, Measure, Points
from boxkernel.kernels.products import Products, is_wide
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.messages import Message, Setting

# Rounding in the matrix product shifts d^2 / sigma^2 by about 1e-16 of the rows' spread in those
# units. Past the first of these, close pairs are measured again; past the second, centring rounds.
_WIDE_SPREAD, _MOST_SPREAD = 1e4, 1e7


class Comparison(NamedTuple):
    """What a kernel's way of comparing two rows means for a fit."""

    #: Every value comes from a product of feature rows, which is quick to compute again.
    euclidean: bool = False
    #: X is a matrix over pairs of rows, not the rows themselves.
    precomputed: bool = False
    #: X may be any sequence of objects.
    takes_items: bool = False
    #: The value for two rows depends on the other training rows.
    learnt: bool = False


class Formula(NamedTuple):
    """`apply` turns a flat block of measurements into a kernel's values, in place."""

    apply: Callable[[Floats, "Kernel"], None]
    #: Whether it takes squared distances, and not inner products.
    radial: bool = False
    has_width: bool = True
    #: Whether it is positive semidefinite on Euclidean rows.
    definite: Callable[["Kernel"], bool] = lambda kernel: False
    #: Whether it takes the root of small values, which turns an error of 1e-16 into one of 1e-8.
    rooted: bool = False


def _radial(function: Callable[[Floats, float], None], *, definite: bool = True) -> Formula:
    return Formula(lambda d2, k: function(d2, k.gamma), radial=True, definite=lambda k: definite)


def _linear(products: Floats, kernel: "Kernel", *advice: str | Setting) -> None:
    if not np.isfinite(np.vdot(products, products)):  # solvers square the values
        start = f"The {kernel.name} kernel overflows on these rows. Scale the features"
        raise ValueError(Message(start, *advice, "."))


def _polynomial(products: Floats, kernel: "Kernel") -> None:
    formulas.polynomial(products, kernel.gamma, kernel.coef0, kernel.degree)
    _linear(products, kernel, ", raise ", Setting("sigma"), " or lower ", Setting("degree"))


_AS_GIVEN = Formula(lambda values, kernel: None, has_width=False)
_FORMULAS = {
    "gaussian": _radial(formulas.gaussian),
    "cauchy": _radial(formulas.cauchy),
    "gaussian_exponential": _radial(formulas.gaussian_exponential, definite=False),
    "exponential": _radial(formulas.exponential)._replace(rooted=True),
    "linear": Formula(_linear, has_width=False, definite=lambda k: True),
    "polynomial": Formula(_polynomial, definite=lambda k: k.coef0 >= 0),
    "sigmoid": Formula(lambda p, k: formulas.sigmoid(p, k.gamma, k.coef0)),
    "precomputed": _AS_GIVEN,
}
NAMES = tuple(_FORMULAS)
RADIAL = tuple(name for name, formula in _FORMULAS.items() if formula.radial)
ALIASES = {"rbf": "gaussian", "poly": "polynomial"}


@dataclass(frozen=True, eq=False)
class Kernel:
    """k(x, y) = formula(comparison(x, y)). `sigma` is None if it has no meaning or no value yet."""

    name: str | Callable[..., Any]
    sigma: float | None = None
    degree: int = 3
    coef0: float = 0.0
    metric: str | Callable[..., Any] = "euclidean"
    #: What a SciPy metric learns from the training rows: `V` or `VI`.
    metric_params: dict[str, Floats] = field(default_factory=dict)

    @property
    def formula(self) -> Formula:
        """The formula of this name. The values of a callable kernel are used as they are."""
        return _AS_GIVEN if callable(self.name) else _FORMULAS[self.name]

    @property
    def comparison(self) -> Comparison:
        """How two rows are compared, before the formula is applied."""
        if callable(self.name) or callable(self.metric):
            return Comparison(takes_items=True)
        if "precomputed" in (self.name, self.metric):
            return Comparison(precomputed=True)
        if self.metric == "euclidean":
            return Comparison(euclidean=True)
        return Comparison(learnt=self.metric in ("seuclidean", "mahalanobis"))

    @property
    def definite(self) -> bool:
        """Whether the matrix is positive semidefinite on any rows."""
        return self.comparison.euclidean and self.formula.definite(self)

    @property
    def gamma(self) -> float:
        """1 / (2 sigma^2)"""
        return min(0.5 / self.sigma / self.sigma, 1e300) if self.sigma else 0.0

    def bind(
        self, X: Rows, index: Indices, numbers: Indices | None = None
    ) -> tuple[Measure, Points]:
        """The measure that suits the rows X[index], and those rows prepared for it."""
        measure = self._measure(X, index)
        points = measure.prepare(X, index, numbers)
        if isinstance(measure, Products):
            spread = measure.norms(points).max(initial=0.0)
            if not spread < 1e300:
                raise ValueError("The kernel overflows on features this large. Scale them.")
            # With no width yet, the distances may come to serve any radial kernel.
            spread = spread * self.gamma
            measure.careful = self.formula.rooted or not self.sigma or spread > _WIDE_SPREAD
            if measure.distances and spread > _MOST_SPREAD and not is_wide(X):
                measure = NamedMetric("euclidean", {}, costly=False)  # slower, but cannot cancel
                points = measure.prepare(X, index, numbers)
        return measure, points

    def _measure(self, X: Rows, index: Indices) -> Measure:
        if callable(self.name):
            return BatchFunction(self.name, "kernel")
        if isinstance(self.metric, BatchMetric):
            return BatchFunction(self.metric.function, "metric")
        if callable(self.metric):
            return ItemFunction(self.metric)
        if self.comparison.precomputed:
            return Lookup(square=self.metric == "precomputed")
        if self.metric == "euclidean":
            return Products(X, index, distances=self.formula.radial)
        return NamedMetric(self.metric, self.metric_params)

    def finish(self, block: Floats) -> Floats:
        """Turn a contiguous block of measurements into kernel values, in place."""
        self.formula.apply(block.reshape(-1), self)
        return block

    def __call__(self, a: Rows, b: Rows) -> Floats:
        """The whole block k(a[i], b[j]). Fits and predictions work in tiles instead."""
        measure, right = self.bind(b, np.arange(b.shape[0]))
        return self.finish(measure.block(measure.prepare(a, np.arange(a.shape[0])), right))
