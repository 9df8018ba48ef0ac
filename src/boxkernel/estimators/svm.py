"""The maximum margin machines. Several classes go one-against-one."""

from typing import Any

from numpy.random import RandomState

from boxkernel.estimators.classifier import KernelClassifier
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.regressor import KernelRegressor
from boxkernel.fitting.fit import Fit
from boxkernel.fitting.margins import NuMargin, SoftMargin, Tube, margin_widths
from boxkernel.kernels.products import dense
from boxkernel.model.coding import OneAgainstOne
from boxkernel.runtime.arrays import Floats


def linear_weights(machine: Any) -> Floats:
    """Under the linear kernel, each machine's weight on each feature."""
    if machine.kernel != "linear":
        raise AttributeError("coef_ is only available when using a linear kernel")
    machine._check_fitted()
    weights = dense(machine._weights()[0] @ machine.support_vectors_)
    weights.flags.writeable = False  # it is worked out anew each time, so a change would be lost
    return weights


@estimator
class SupportVectorClassifier(KernelClassifier):
    """The support vector machine, with a soft or a hard margin.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin error. ``float("inf")`` is the hard margin, which raises a
        ValueError if the classes are not separable.
    tol : float, default=1e-3
        The largest violation of the optimality conditions, as in ``SVC``.

    Attributes
    ----------
    margin_width_ : ndarray
        For each pair of classes, the distance ``2 / |w|`` between the two edges of its margin.
    """

    C: float = 1.0
    tol: float = 1e-3
    max_iter: int = 20_000_000
    spectrum: str | None = None
    class_weight: dict[Any, float] | str | None = None
    probability: bool = False
    random_state: int | RandomState | None = None
    warm_start: bool = False

    _coding = OneAgainstOne
    coef_ = property(linear_weights)

    def _formulation(self) -> SoftMargin:
        return SoftMargin(self.C)

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        self.margin_width_ = margin_widths(fit.solutions)


@estimator
class NuSupportVectorClassifier(KernelClassifier):
    """The support vector machine, set by the share of margin errors instead of their price.

    `nu` cannot exceed twice the share of the smaller class of any pair.

    Parameters
    ----------
    tol : float, default=1e-3
        The largest violation of the optimality conditions, as in ``NuSVC``.

    Attributes
    ----------
    margin_width_ : ndarray
        For each pair of classes, the distance ``2 / |w|`` between the two edges of its margin.
    """

    nu: float = 0.3
    tol: float = 1e-3
    max_iter: int = 20_000_000
    spectrum: str | None = None
    probability: bool = False
    random_state: int | RandomState | None = None

    _coding = OneAgainstOne
    coef_ = property(linear_weights)

    def _formulation(self) -> NuMargin:
        return NuMargin(self.nu)

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        self.margin_width_ = margin_widths(fit.solutions)


@estimator
class SupportVectorRegressor(KernelRegressor):
    """Support vector regression: only the rows on or outside a tube round the function are kept.

    `C`, `epsilon` and `tol` are in the units of the target, as in ``SVR``.

    Parameters
    ----------
    tol : float, default=1e-3
        The largest violation of the optimality conditions.
    """

    C: float = 1.0
    epsilon: float = 0.1
    tol: float = 1e-3
    max_iter: int = 20_000_000
    spectrum: str | None = None
    warm_start: bool = False

    coef_ = property(linear_weights)

    def _formulation(self) -> Tube:
        return Tube(self.C, self.epsilon)
