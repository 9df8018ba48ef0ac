"""The relevance vector machines: one prior variance for each coefficient, set by the evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_expit

from boxkernel.estimators.base import KernelMachine, Starts
from boxkernel.estimators.classifier import KernelClassifier
from boxkernel.estimators.regressor import KernelRegressor
from boxkernel.fitting.inputs import check_rows
from boxkernel.fitting.probability import probabilities
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram import Gram
from boxkernel.model.expansion import Expansion
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.warning import warn
from boxkernel.solvers.evidence import relevance
from boxkernel.solvers.solution import Solution, Stop


@dataclass(kw_only=True, repr=False, eq=False)
class _Relevance(KernelMachine):
    def _check_problem(self, data: TrainingSet) -> None:
        if (total := data.weights.sum()) < 2 < len(data.weights):
            warn(
                f"The weights add up to {total:.3g}. {type(self).__name__} counts a weight of k as "
                "k observations, so that is too little evidence for any model. Scale the weights "
                "to a mean of 1."
            )

    def _least_memory(self, rows: int) -> int:
        return relevance.least_memory(rows)

    def _finish(self, data: TrainingSet, gram: Gram, solutions: list[Solution], stop: Stop) -> None:
        self.log_evidence_ = -np.array([solution.objective for solution in solutions])


@dataclass(kw_only=True, repr=False, eq=False)
class RelevanceVectorRegressor(_Relevance, KernelRegressor):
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

    docs/parameters.md describes the parameters and attributes that all machines share.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> y = np.sinc(X[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> mean, std = RelevanceVectorRegressor(sigma=0.7).fit(X, y).predict([[0]], return_std=True)
    >>> float(mean.round(1)[0]), float(std.round(1)[0])
    (1.0, 0.1)
    """

    _fitted_privates = (*KernelMachine._fitted_privates, "_deviations")

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean at the rows X, and if asked the standard deviation of a new target there."""
        mean = super().predict(X)
        if not return_std:
            return mean
        if (leverage := self.leverage_.max()) > 0.25:
            warn(
                f"The model has {leverage:.2g} effective parameters for each training row, so it "
                "has fitted noise, and its standard deviations are too small. Use a larger "
                "sigma, or tune it with KernelSearchCV."
            )

        def total(parts: Floats) -> Floats:
            parts = parts.reshape(len(parts), *self.covariance_factor_.shape[:2])
            return np.hypot(np.hypot.reduce(parts, axis=2), self.noise_std_)

        std = self._deviations.apply(check_rows(self, X, self._kernel, fitting=False), total)
        return mean, std.reshape(mean.shape)

    @cached_property
    def _deviations(self) -> Expansion:
        """Its scores are independent parts of the fitted function's error."""
        factor = np.concatenate(self.covariance_factor_)
        return Expansion(
            self._kernel, self.support_vectors_, self.support_, factor[:, :-1], factor[:, -1]
        )

    def _solve_machines(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        return [relevance.solve_regression(gram, t, weights, stop) for t in targets]

    def _finish(self, data: TrainingSet, gram: Gram, solutions: list[Solution], stop: Stop) -> None:
        super()._finish(data, gram, solutions, stop)
        self.noise_std_ = np.array([solution.extras["noise"] for solution in solutions])
        self.leverage_ = np.array([solution.extras["leverage"] for solution in solutions])
        rank = max(len(solution.coef) for solution in solutions) + 1
        self.covariance_factor_ = np.zeros((len(solutions), rank, len(self.support_) + 1))
        for out, solution in zip(self.covariance_factor_, solutions, strict=True):
            factor, (support, _) = solution.extras["factor"], solution.support()
            spread, rows = data.spread(factor[:, np.flatnonzero(solution.coef)], support)
            out[: len(factor), np.searchsorted(self.support_, rows)] = spread
            out[: len(factor), -1] = factor[:, -1]


@dataclass(kw_only=True, repr=False, eq=False)
class RelevanceVectorClassifier(_Relevance, KernelClassifier):
    """The relevance vector machine for labels: sparse Bayesian logistic regression on a kernel.

    Its scores are log odds, so it has probabilities with no further fitting. Several classes go
    one-against-all.

    Parameters
    ----------
    tol, max_iter
        As in `RelevanceVectorRegressor`, with Laplace's approximation to the evidence. The fit
        also ends when three passes in a row have together added no more than `tol`.

    Attributes
    ----------
    log_evidence_ : array with an entry for each machine

    docs/parameters.md describes the parameters and attributes that all machines share.
    """

    class_weight: dict[Any, float] | str | None = None

    def predict_proba(self, X: Any) -> Floats:
        """Each machine's probability, scaled to sum to 1. The largest is that of `predict`."""
        if len(getattr(self, "classes_", ())) == 2:
            return self._probabilities(X, 1.0)

        def normalise(scores: Floats) -> Floats:
            scores = self._class_scores(scores)
            logs = log_expit(scores)
            # Large scores all have a probability of 1, so the winner has to be marked.
            logs[np.arange(len(logs)), scores.argmax(1)] = np.nextafter(logs.max(1), np.inf)
            return probabilities(logs, 1.0, self.class_count_ > 0)

        return self._apply(X, normalise)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _solve_machines(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        return [relevance.solve_classification(gram, t, weights, stop) for t in targets]
