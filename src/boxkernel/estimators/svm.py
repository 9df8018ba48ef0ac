"""The maximum margin machines. Several classes go one-against-one."""

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from boxkernel.estimators.base import Starts
from boxkernel.estimators.classifier import CalibratedClassifier
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram import Gram
from boxkernel.runtime.arrays import Floats, Mask
from boxkernel.runtime.cores import in_parallel, own_cores
from boxkernel.runtime.warning import warn
from boxkernel.solvers.margin import smo
from boxkernel.solvers.margin.svm import (
    LEAST_MARGIN,
    NotSeparableError,
    largest_nu,
    solve_nu_svm,
    solve_svm,
)
from boxkernel.solvers.solution import Solution, Stop

_FEW_ROWS = 500  # on fewer, a fit is mostly Python: threads would only fight over the GIL
_UNRESOLVED = 0.25  # a gap at which the scores are mostly error


@cache
def _sides(classes: int) -> Floats:
    """Machines by classes: -1 for the first class of a machine's pair, and +1 for the second."""
    first, second = np.triu_indices(classes, 1)
    return np.eye(classes)[second] - np.eye(classes)[first]


@dataclass(kw_only=True, repr=False, eq=False)
class _Pairwise(CalibratedClassifier):
    """One machine for each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ..."""

    tol: float = 1e-3
    max_iter: int = 20_000_000
    spectrum: str | None = None

    _needs_symmetry = True

    def _solve_pair(
        self, gram: Gram, t: Floats, weights: Floats, stop: Stop, start: Solution | None
    ) -> Solution:
        raise NotImplementedError

    def _count_machines(self, data: TrainingSet) -> int:
        return math.comb(len(self.classes_), 2)

    def _least_memory(self, rows: int) -> int:
        return smo.least_memory(rows)

    def _ready(self, gram: Gram, data: TrainingSet, fits: int) -> Gram:
        shared = fits > 1 if len(self.classes_) == 2 else gram.size < _FEW_ROWS
        return gram.for_reuse() if shared else gram

    def _solve(
        self, gram: Gram, targets: NDArray, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        members = [np.flatnonzero(targets == code) for code in range(len(self.classes_))]
        pairs = list(combinations(range(len(members)), 2))

        def solve(machine: int) -> Solution:
            first, second = (members[code] for code in pairs[machine])
            if not (len(first) and len(second)):
                return Solution.constant(np.sign(len(second) - len(first)))
            rows, start = np.concatenate([first, second]), starts[machine]
            if start is not None and start.rows is None:
                start = replace(start, coef=start.coef[rows])
            part = gram.subset(rows)
            part.spare //= min(threads, len(pairs))
            t = np.repeat([-1.0, 1.0], [len(first), len(second)])
            try:
                return replace(self._solve_pair(part, t, weights[rows], stop, start), rows=rows)
            except NotSeparableError:
                raise ValueError(self._inseparable(*pairs[machine])) from None

        with own_cores() as threads:
            if gram.size < _FEW_ROWS:
                return [solve(machine) for machine in range(len(pairs))]
            return in_parallel(solve, range(len(pairs)))

    def _inseparable(self, first: int, second: int) -> str:
        return (
            f"Classes {self.classes_[first]} and {self.classes_[second]} are not separable under "
            f"this kernel: no margin is wider than {LEAST_MARGIN:g} of the kernel's scale, so a "
            "hard margin (C=inf) has no solution. Use a finite C, or standardise the features."
        )

    def _combine(self, scores: Floats, present: Mask) -> Floats:
        """Votes, with ties broken by the summed scores squashed to under a third, as in SVC."""
        sides = _sides(len(self.classes_))
        votes = (scores > 0).astype(float) @ sides + np.arange(len(self.classes_))[::-1]
        confidence = scores @ sides
        return votes + confidence / (3 * (np.abs(confidence) + 1))

    def _logits(self, scores: Floats) -> Floats:
        """Each class's worst result against another, since votes say nothing of how near it was."""
        ranking, present = self._class_scores(scores), self.class_count_ > 0
        if len(present) == 2 or present.sum() < 2:
            return ranking
        sides = _sides(len(present))
        played = np.abs(sides) @ present == 2
        worst = [(scores[:, (m := played & (s != 0))] * s[m]).min(axis=1) for s in sides.T[present]]
        # Where votes and results disagree on the order, the votes decide, as they do in predict.
        values = -np.sort(-np.column_stack(worst), axis=1)
        values[:, 0] = np.maximum(values[:, 0], np.nextafter(values[:, 1], np.inf))
        order = np.argsort(-ranking, axis=1, kind="stable")[:, : len(worst)]
        logits = np.repeat(values[:, -1:] - 1, len(present), axis=1)
        np.put_along_axis(logits, order, values, axis=1)
        return logits

    def _finish(self, data: TrainingSet, gram: Gram, solutions: list[Solution], stop: Stop) -> None:
        self.margin_width_ = np.array([s.extras.get("margin_width_", math.inf) for s in solutions])
        super()._finish(data, gram, solutions, stop)


@dataclass(kw_only=True, repr=False, eq=False)
class SupportVectorClassifier(_Pairwise):
    """The support vector machine, with a soft or a hard margin.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin error. ``float("inf")`` is the hard margin, which raises a
        ValueError if the classes are not separable.
    tol : float, default=1e-3
        The largest violation of the optimality conditions, as in ``SVC``.
    max_iter : int, default=20_000_000
        The most SMO steps for each machine. Reaching it warns.

    Attributes
    ----------
    margin_width_ : ndarray
        For each machine, the distance ``2 / |w|`` between the two edges of its margin.

    docs/parameters.md describes the parameters and attributes that all machines share.
    """

    C: float = 1.0
    class_weight: dict[Any, float] | str | None = None
    warm_start: bool = False

    _path = ("C", (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0))

    def _solve_pair(
        self, gram: Gram, t: Floats, weights: Floats, stop: Stop, start: Solution | None
    ) -> Solution:
        return solve_svm(gram, t, weights, float(self.C), stop, start)


@dataclass(kw_only=True, repr=False, eq=False)
class NuSupportVectorClassifier(_Pairwise):
    """The support vector machine, set by the share of margin errors instead of their price.

    Parameters
    ----------
    nu : float, default=0.3
        At most this share of the rows are margin errors, and at least this share are support
        vectors. It cannot exceed twice the share of the smaller class of any pair.

    `tol`, `max_iter` and `margin_width_` are those of `SupportVectorClassifier`.
    docs/parameters.md describes the parameters and attributes that all machines share.
    """

    nu: float = 0.3

    _path = ("nu", (0.7, 0.5, 0.3, 0.2, 0.1, 0.05))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows X and their labels y. A weight of k counts as k copies of a row."""
        super().fit(X, y, sample_weight)
        if (gap := self.gap_.max()) > _UNRESOLVED:
            warn(
                f"nu={self.nu:g} leaves a margin too narrow to resolve, and a relative gap of "
                f"{gap:.3g}. Scale the features, or raise nu.",
                ConvergenceWarning,
            )
        elif not self.margin_width_.all():
            warn(
                f"The classes overlap by more than nu={self.nu:g} allows, so there is no margin "
                "and the scores mean nothing. Raise nu.",
            )
        return self

    def _check_problem(self, data: TrainingSet) -> None:
        counts = np.where(self.class_count_ > 0, self.class_count_, np.nan)
        small, large = np.nanargmin(counts), np.nanargmax(counts)
        most = largest_nu(counts[small], counts[large])
        if self.nu > most * (1 + 1e-12):
            raise ValueError(
                f"nu={self.nu:g} is infeasible: class {self.classes_[small]} has a weight of "
                f"{counts[small]:g} beside {counts[large]:g} for class {self.classes_[large]}. "
                f"The largest feasible nu is {math.floor(most * 1e6 + 1e-6) / 1e6:g}."
            )

    def _solve_pair(
        self, gram: Gram, t: Floats, weights: Floats, stop: Stop, start: Solution | None
    ) -> Solution:
        return solve_nu_svm(gram, t, weights, float(self.nu), stop)
