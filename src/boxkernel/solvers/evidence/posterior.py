"""The posterior of a relevance vector machine, for given basis functions and prior precisions.

Both likelihoods come down to a weighted ridge problem, whose intercept has a flat prior:

    minimise  misfit = sum_i h_i (z_i - (F b)_i - c)^2  +  sum_j a_j b_j^2

In regression h and z are the weights and the targets. The precisions a are in units of the noise's,
so that the best noise variance is misfit / freedom and changes nothing else. In classification h
and z are those of Newton's method at the posterior's mode: Laplace's approximation.

The problem is solved by a QR factorisation, at a cost of 4 n m^2, as kernel columns are too nearly
dependent for the normal equations.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import linalg
from scipy.optimize import minimize_scalar
from scipy.special import expit

from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.cores import checkpoint

# The least variance of the noise, as a share of the targets'. Exact targets would drive it to 0.
_LEAST_NOISE = 1e-6
# A sparsity is lost in rounding below these shares of a column's square, centred and as it is.
_DEPENDENT, _CONSTANT = 1e-11, 1e-18
_NEWTON_STEPS = 100


class Posterior:
    """Of the functions `index`, whose values at the training rows are the rows of `functions`."""

    def __init__(
        self, index: Indices, functions: Floats, precisions: Floats, h: Floats, z: Floats
    ) -> None:
        self.index, self.functions, self.precisions = index, functions, precisions
        self.total, self.root = float(h.sum()), np.sqrt(h)
        self.shares = h / self.total
        self.means = functions @ self.shares
        stacked = np.hstack([self._whiten(functions, self.means), np.diag(np.sqrt(precisions))])
        q, r = linalg.qr(stacked.T, mode="economic", overwrite_a=True, check_finite=False)
        #: inverse @ inverse.T is the covariance, in units of the noise's variance.
        self.inverse = linalg.lapack.dtrtri(r)[0] if len(index) else r
        self.basis = q[: len(h)]
        level = float(z @ self.shares)
        targets = self.root * (z - level)
        projection = targets @ self.basis
        self.coef = self.inverse @ projection
        self.intercept = level - float(self.means @ self.coef)
        self.residual = targets - self.basis @ projection
        self.misfit = float(self.residual @ self.residual + precisions @ self.coef**2)
        #: The logarithm of the prior's volume over the posterior's, apart from the intercept.
        self.occam = float(np.log(np.abs(r.diagonal()) / np.sqrt(precisions)).sum())
        self.log_evidence = math.nan

    def _whiten(self, functions: Floats, means: Floats) -> Floats:
        centred = functions - means[:, None]
        centred *= self.root
        return centred

    def _project(self, functions: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Whitened functions, their parts along the model's, their squares and their floors."""
        means = functions @ self.shares
        white = self._whiten(functions, means)
        squares = np.einsum("ij,ij->i", white, white)
        floors = _DEPENDENT * squares + _CONSTANT * self.total * means**2 + 1e-200
        return white, white @ self.basis, squares, floors

    def price(self, functions: Floats) -> Floats:
        """The sparsity, the quality and the floor of functions outside the model."""
        white, along, squares, floors = self._project(functions)
        sparsity = squares - np.einsum("ij,ij->i", along, along)
        return np.array([sparsity, white @ self.residual, floors])

    def tableau(self, functions: Floats) -> tuple[Floats, Floats]:
        """The tableau of `evidence_moves` over the model and these functions, and the floors."""
        white, along, _, floors = self._project(functions)
        coupling, quality = along @ self.inverse.T, white @ self.residual
        tableau = np.block(
            [
                [-self.inverse @ self.inverse.T, coupling.T, self.coef[:, None]],
                [coupling, white @ white.T - along @ along.T, quality[:, None]],
                [self.coef, quality, self.misfit],
            ]
        )
        # A function that has left the model waits for the next round to come back.
        return np.ascontiguousarray(tableau), np.r_[np.full(len(self.index), np.inf), floors]

    def leverage(self) -> float:
        """The effective number of parameters, over the number of rows."""
        return float(1 + np.sum(self.basis**2)) / len(self.basis)

    def covariance_factor(self) -> Floats:
        """C, where C.T @ C is the covariance of (coef, intercept) over the noise's variance."""
        factor = linalg.block_diag(self.inverse.T, 1 / math.sqrt(self.total))
        factor[:-1, -1] = -self.means @ self.inverse
        return factor


class Likelihood(Protocol):
    """How the targets depend on the scores."""

    weights: Floats
    #: The degrees of freedom from which the noise's variance is estimated, and its least value.
    noise: tuple[float, float]

    def posterior(
        self, index: Indices, functions: Floats, precisions: Floats, near: Posterior | None
    ) -> Posterior:
        """The posterior with its evidence. `near` is that of a similar model."""


def noise_variance(likelihood: Likelihood, misfit: float) -> float:
    """The variance that gives the most evidence."""
    return max(misfit / likelihood.noise[0], likelihood.noise[1])


class Gaussian:
    """Targets of variance 1, with Gaussian noise."""

    def __init__(self, t: Floats, weights: Floats) -> None:
        self.t, self.weights = t, weights
        total = float(weights.sum())
        # The intercept uses up one row, if the weights add up to enough rows to spare one.
        self.noise = max(total - 1, total / 2), _LEAST_NOISE

    def posterior(
        self, index: Indices, functions: Floats, precisions: Floats, near: Posterior | None
    ) -> Posterior:
        """The exact posterior."""
        post = Posterior(index, functions, precisions, self.weights, self.t)
        post.log_evidence = -0.5 * (self._deviance(post.misfit) + math.log(post.total)) - post.occam
        return post

    def rescaled(self, post: Posterior) -> Posterior:
        """The posterior after the best common factor on all precisions, if that is any better.

        This trades the noise against the whole prior, which single moves do only slowly.
        """
        root = np.sqrt(post.precisions)
        half = root[:, None] * post.inverse
        shares, axes = np.linalg.eigh(half @ half.T)
        squares = ((root * post.coef) @ axes) ** 2

        def deviance(log_factor: float) -> float:
            growth = 1 + math.expm1(log_factor) * shares
            misfit = post.misfit + math.expm1(log_factor) * np.sum(squares / growth)
            return self._deviance(misfit) + np.sum(np.log(growth) - log_factor)

        best = minimize_scalar(deviance, bounds=(-2, 2), method="bounded")
        if not best.fun < deviance(0.0):
            return post
        return self.posterior(post.index, post.functions, post.precisions * math.exp(best.x), None)

    def _deviance(self, misfit: float) -> float:
        variance = noise_variance(self, misfit)
        return self.noise[0] * math.log(2 * math.pi * variance) + misfit / variance


@dataclass
class Bernoulli:
    """Labels t of -1 and +1, whose log odds are the scores."""

    t: Floats
    weights: Floats
    noise: tuple[float, float] = (math.inf, 1.0)

    def posterior(
        self, index: Indices, functions: Floats, precisions: Floats, near: Posterior | None
    ) -> Posterior:
        """Laplace's approximation, by Newton's method from the scores of `near`."""
        scores = np.zeros(len(self.t))
        if near is not None:
            scores = near.coef @ near.functions + near.intercept
        coef, cost = np.zeros(len(index)), math.inf
        for _ in range(_NEWTON_STEPS):
            checkpoint()
            post = Posterior(index, functions, precisions, *self._linearise(scores))
            step, change = post.coef - coef, post.coef @ functions + post.intercept - scores
            if cost == math.inf:  # the scores of `near` are not this model's: start here, or at 0
                if self._cost(post.coef, scores + change, precisions) < self.weights.sum():
                    coef, scores = post.coef, scores + change
                else:
                    scores = np.zeros(len(scores))
                cost = self._cost(coef, scores, precisions)
                continue
            if np.sum((post.root * change) ** 2) + precisions @ step**2 < 1e-12:
                break
            for length in 0.5 ** np.arange(20):
                trial = coef + length * step, scores + length * change
                if (lower := self._cost(*trial, precisions)) < cost:
                    break
            else:
                break
            (coef, scores), cost = trial, lower
        post.log_evidence = 0.5 * math.log(2 * math.pi / post.total) - cost - post.occam
        return post

    def _linearise(self, scores: Floats) -> tuple[Floats, Floats]:
        wrong = expit(-self.t * scores)
        curvature = np.maximum(wrong * expit(self.t * scores), 1e-12)
        return self.weights * curvature, scores + self.t * wrong / curvature

    def _cost(self, coef: Floats, scores: Floats, precisions: Floats) -> float:
        loss = self.weights @ np.logaddexp(0.0, -self.t * scores)
        return float(loss + 0.5 * precisions @ coef**2)
