"""The relevance vector machines: one prior variance for each coefficient, set by the evidence."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from boxkernel.estimators import intervals
from boxkernel.estimators.classifier import KernelClassifier
from boxkernel.estimators.declaration import estimator
from boxkernel.estimators.regressor import KernelRegressor
from boxkernel.fitting.fit import Fit
from boxkernel.fitting.relevance import Relevance, covariance_factors
from boxkernel.fitting.settings import Settings
from boxkernel.model.coding import Classes, LogOdds
from boxkernel.model.expansion import Expansion
from boxkernel.model.predictive import NormalErrors, Predictive, Uncertainty
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.warning import warn
from boxkernel.solvers.evidence.relevance import solve_classification, solve_regression


@estimator
class RelevanceVectorRegressor(KernelRegressor):
    """Tipping's relevance vector machine: sparse Bayesian regression with no penalty to tune.

    The noise and a prior variance for each row's coefficient are those of a local maximum of the
    evidence. Most variances are 0; `support_` holds the other rows, the relevance vectors. A model
    with no more evidence than noise would give by chance is reduced to its intercept.

    Parameters
    ----------
    tol : float, default=1e-6
        The fit ends when no change of one variance adds more than this to the log evidence.
        `gap_` is the largest gain left.
    max_iter : int, default=1000
        The most passes over the kernel matrix for each machine.

    Attributes
    ----------
    noise_std_, log_evidence_ : arrays with an entry for each target
    leverage_ : array with an entry for each target
        The effective number of parameters over the number of distinct rows. Above 0.25 the model
        has fitted much of the noise, and ``return_std=True`` warns.
    covariance_factor_ : array of shape (targets, rank, support vectors + 1)
        For each target a matrix C, where ``C.T @ C`` is the posterior covariance of `dual_coef_`
        followed by `intercept_`.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> y = np.sinc(X[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> mean, std = RelevanceVectorRegressor(sigma=0.7).fit(X, y).predict([[0]], return_std=True)
    >>> float(mean.round(1)[0]), float(std.round(1)[0])
    (1.0, 0.1)
    """

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean at the rows X, and if asked the standard deviation of a new target there."""
        return intervals.mean_and_std(self, X) if return_std else super().predict(X)

    predict_interval = intervals.predict_interval
    predict_quantiles = intervals.predict_quantiles

    def _uncertainty(self) -> Uncertainty:
        return self._posterior

    def _posterior(self, rows: Rows, mean: Floats) -> Predictive:
        if (leverage := self.leverage_.max()) > 0.25:
            warn(
                f"The model has {leverage:.2g} effective parameters for each training row, so it "
                "has fitted noise, and its standard deviations are too small. Use a larger "
                "sigma, or tune it with KernelSearchCV."
            )

        def total(parts: Floats) -> Floats:
            parts = parts.reshape(len(parts), *self.covariance_factor_.shape[:2])
            return np.hypot(np.hypot.reduce(parts, axis=2), self.noise_std_)

        std = self._remember("deviations", self._deviations).apply(rows, total)
        return Predictive(mean, std.reshape(mean.shape), NormalErrors())

    def _deviations(self) -> Expansion:
        """An Expansion whose squared scores add up to the variance of the fitted function."""
        factor = np.concatenate(self.covariance_factor_)
        return Expansion(
            self.kernel_, self.support_vectors_, self.support_, factor[:, :-1], factor[:, -1]
        )

    def _formulation(self) -> Relevance:
        return Relevance(solve_regression)

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        self.log_evidence_ = -fit.each("objective")
        self.covariance_factor_ = covariance_factors(fit)
        self.noise_std_, self.leverage_ = fit.each("noise"), fit.each("leverage")


@estimator
class RelevanceVectorClassifier(KernelClassifier):
    """The relevance vector machine for labels: sparse Bayesian logistic regression on a kernel.

    Its scores are log odds, so it has probabilities with no further fitting. Several classes go
    one-against-all.

    Parameters
    ----------
    tol : float, default=1e-6
        The fit ends when no change of one variance adds more than this to Laplace's approximation
        of the log evidence, or when three passes in a row have together added no more.
    max_iter : int, default=1000
        The most passes over the kernel matrix for each machine.

    Attributes
    ----------
    log_evidence_ : array with an entry for each machine
    """

    class_weight: dict[Any, float] | str | None = None

    _coding = LogOdds

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Fit to the rows X and their labels y. A weight of k counts as k copies of a row."""
        return self._fit(X, y, sample_weight)

    def predict_proba(self, X: Any) -> Floats:
        """Each machine's probability, scaled to sum to 1. Under class weights it is calibrated."""
        return self._apply(X, self._fitted_coding().probabilities)

    def _fitted_coding(self) -> Classes:
        coding = super()._fitted_coding()
        return replace(coding, temperature=coding.temperature or 1.0)

    def _formulation(self) -> Relevance:
        return Relevance(solve_classification)

    def _settings(self) -> Settings:
        """Calibrate under class weights, which count as evidence and so inflate the log odds."""
        return replace(super()._settings(), probability=self.class_weight is not None)

    def _keep(self, fit: Fit) -> None:
        super()._keep(fit)
        self.log_evidence_ = -fit.each("objective")
