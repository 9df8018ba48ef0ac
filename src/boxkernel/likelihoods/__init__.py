"""One Likelihood for each kind of target."""

from boxkernel.likelihoods.base import Likelihood, Observations, Slopes
from boxkernel.likelihoods.gaussian import Gaussian
from boxkernel.likelihoods.poisson import Poisson
from boxkernel.likelihoods.softmax import Softmax

__all__ = ["Gaussian", "Likelihood", "Observations", "Poisson", "Slopes", "Softmax"]
