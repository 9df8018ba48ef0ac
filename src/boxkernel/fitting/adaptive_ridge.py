"""The fit of adaptive ridge regression, which works on the features and needs no Gram."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from boxkernel.distributed import computed
from boxkernel.fitting.fit import warn_if_short
from boxkernel.fitting.formulation import Examples, Path
from boxkernel.fitting.inputs import check_rows, check_targets, check_weights
from boxkernel.fitting.settings import Limits
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.kernels import Kernel
from boxkernel.kernels.scales import refuse_underflow, variances
from boxkernel.runtime.arrays import Rows
from boxkernel.runtime.memory import Budget
from boxkernel.solvers.least_squares import working_set
from boxkernel.solvers.least_squares.adaptive_ridge import solve_adaptive_ridge
from boxkernel.solvers.solution import Solution

#: Tells check_rows that X holds plain features.
FEATURES = Kernel("linear")
_VECTORS = 32  # that the solver keeps, as long as a row or a column


def _sum_of_squares(examples: Examples) -> float:
    """An input's sum of squares about its mean, averaged over the inputs."""
    X, weights = check_array(examples.rows(), accept_sparse="csr", input_name="X"), examples.weights
    return float(weights.sum() * variances(X, np.arange(len(weights)), weights).mean()) or 1.0


PENALTIES = Path("alpha", (10.0, 1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5), _sum_of_squares)


def fit_adaptive_ridge(
    limits: Limits,
    alpha: float,
    intercept: bool,
    owner: Any,
    X: Any,
    y: Any,
    weights: Any,
    began: float,
) -> tuple[Solution, float]:
    """The Solution and the total weight. The columns of X are recorded on `owner`."""
    X, y, weights = computed(X, y, weights)
    X = check_rows(owner, X, FEATURES, fitting=True)
    y = check_targets(owner, y, X.shape[0], numeric=True, several=False)
    if not max(abs(y).max(), float(X.max()), -float(X.min())) < 1e150:
        raise ValueError("X or y is too large to be squared. Scale them.")
    data = TrainingSet.of(X, y, check_weights(weights, len(y)), None, merge=True)
    refuse_underflow(X, data.index)
    spare = _spare(X, Budget.of(limits.memory_limit))
    with limits.stopping(began) as stop:
        rows = X[data.index].astype(float, copy=False)
        solution = solve_adaptive_ridge(
            rows, data.targets, data.weights, alpha, stop, intercept=intercept, spare=spare
        )
    warn_if_short(limits, [solution])
    return solution, float(data.weights.sum())


def _spare(X: Rows, budget: Budget) -> int:
    """The budget less a copy of X and the solver's vectors, or a refusal."""
    held = 8 * ((2 * X.nnz if sparse.issparse(X) else X.size) + _VECTORS * sum(X.shape))
    purpose = f"A fit on {X.shape[0]:,} rows of {X.shape[1]:,} inputs"
    budget.require(held + working_set.least_memory(min(X.shape)), purpose)
    return budget.allowed - held
