"""The least square kernel machine with box constraints."""

from collections.abc import Callable
from typing import Any

from numpy.random import RandomState

from boxkernel.estimators.classifier import KernelClassifier
from boxkernel.estimators.declaration import estimator
from boxkernel.fitting.least_squares import Box


@estimator
class BoxKernelClassifier(KernelClassifier):
    """Basak's least square kernel machine with box constraints.

    It fits labels t of -1 and +1 by least squares, with each coefficient held between 0 and
    ``t * weight / margin``. The model is sparse and has no intercept, and the problem is convex
    for any similarity, definite, symmetric or neither. Several classes go one-against-all.

    Attributes
    ----------
    support_, support_vectors_, dual_coef_ : the rows that the model keeps, and their coefficients
    gap_ : array with an entry for each machine
        The relative duality gap: a proof of how near the optimum the fit is.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = BoxKernelClassifier().fit(*load_iris(return_X_y=True))
    >>> bool(model.gap_.max() <= 1e-6)
    True
    """

    margin: float = 0.5
    kernel: str | Callable[..., Any] = "cauchy"
    rank: int | None = None
    class_weight: dict[Any, float] | str | None = None
    probability: bool = False
    random_state: int | RandomState | None = None
    warm_start: bool = False

    def _formulation(self) -> Box:
        return Box(self.margin)
