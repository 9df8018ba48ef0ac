"""Kernel machines for numbers: one machine for each target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from boxkernel.distributed import computed
from boxkernel.estimators.base import KernelMachine, Starts
from boxkernel.fitting.inputs import check_targets
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram import Gram
from boxkernel.runtime.arrays import Floats
from boxkernel.solvers.solution import Solution, Stop


def by_machine(targets: NDArray) -> Floats:
    """A row for each target, whether there is one or several."""
    return np.atleast_2d(targets.T).copy()


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRegressor(RegressorMixin, KernelMachine):
    """Predictions have as many dimensions as y had, which `target_ndim_` records."""

    def predict(self, X: Any) -> Floats:
        """The fitted function at the rows X."""
        return self._apply(X, lambda scores: scores[:, 0] if self.target_ndim_ == 1 else scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R squared of `predict`."""
        y, predicted, sample_weight = computed(y, self.predict(X), sample_weight)
        return r2_score(y, predicted, sample_weight=sample_weight)

    def _encode(self, y: Any, weights: Floats) -> tuple[NDArray, None]:
        several = self.__sklearn_tags__().target_tags.multi_output
        y = check_targets(self, y, len(weights), numeric=True, several=several)
        if not abs(y).max() < 1e150:
            raise ValueError("y is too large to be squared. Scale the target.")
        self.target_ndim_ = y.ndim
        return y, None

    def _count_machines(self, data: TrainingSet) -> int:
        return data.targets[0].size

    def _solve(
        self, gram: Gram, targets: NDArray, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        return self._solve_machines(gram, self._machine_targets(targets), weights, stop, starts)

    def _machine_targets(self, targets: NDArray) -> Floats:
        """Machines by rows."""
        return by_machine(targets)

    def _encoder(self) -> Callable[[NDArray], Floats]:
        """`_machine_targets`, light enough to be sent to a cluster."""
        return by_machine

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
