"""The Formulations of the support vector machines."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from boxkernel.fitting.exact import FEW_ROWS
from boxkernel.fitting.formulation import Examples, Formulation, Path, Starts
from boxkernel.fitting.inputs import check_targets
from boxkernel.fitting.least_squares import target_spread
from boxkernel.gram import Gram
from boxkernel.kernels import Kernel
from boxkernel.model.coding import Classes, Coding
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.solvers.margin import smo
from boxkernel.solvers.margin.certified import LOOSEST_GAP
from boxkernel.solvers.margin.one_class import solve_one_class
from boxkernel.solvers.margin.regression import solve_nu_svr, solve_svr
from boxkernel.solvers.margin.svm import Margin, largest_nu, solve_nu_svm, solve_svm
from boxkernel.solvers.solution import Solution, Status, Stop

_COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_LEAST_CACHE = 2**24  # bytes, for the working sets of two threads


@dataclass(frozen=True, kw_only=True)
class SupportVectors(Formulation):
    """A reduction to SMO, which solves one machine at a time and needs only some columns."""

    #: The most bytes of kernel values that a single fit keeps.
    cache: float = math.inf
    needs_symmetry = True

    @abstractmethod
    def solve_one(
        self, gram: Gram, t: Floats, weights: Floats, stop: Stop, start: Solution | None
    ) -> Solution:
        """The machine for the targets t."""

    def solve(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        machines = zip(targets, starts, strict=True)
        return [self.solve_one(gram, t, weights, stop, start) for t, start in machines]

    def least_memory(self, kernel: Kernel, rows: int, machines: int) -> int:
        return smo.least_memory(rows)

    def prepare(self, gram: Gram, coding: Coding, weights: Floats, fits: int) -> Gram:
        if fits == 1:
            gram = gram.within(int(min(gram.spare, max(self.cache, _LEAST_CACHE))))
        shared = fits > 1 if coding.machines == 1 else gram.size < FEW_ROWS
        return gram.for_reuse() if shared else gram


@dataclass(frozen=True)
class SoftMargin(SupportVectors):
    """The SVM. An infinite C is the hard margin."""

    C: float

    @property
    def path(self) -> Path:
        return Path("C", _COSTS)

    def solve_one(
        self, gram: Gram, t: Floats, weights: Floats, stop: Stop, start: Solution | None
    ) -> Solution:
        return solve_svm(gram, t, weights, float(self.C), stop, start)


@dataclass(frozen=True)
class NuMargin(SupportVectors):
    """The SVM, set by the share of margin errors."""

    nu: float

    @property
    def path(self) -> Path:
        values = (0.7, 0.5, 0.3, 0.2, 0.1, 0.05)
        return Path("nu", values, lambda found: min(1.0, 0.9 * _feasible_nu(found) / values[0]))

    def solve_one(
        self, gram: Gram, t: Floats, weights: Floats, stop: Stop, start: Solution | None
    ) -> Solution:
        return solve_nu_svm(gram, t, weights, float(self.nu), stop)

    def check(self, coding: Coding, weights: Floats) -> None:
        assert isinstance(coding, Classes)
        counts, labels = np.where(coding.present, coding.counts, np.nan), coding.labels
        small, large = np.nanargmin(counts), np.nanargmax(counts)
        most = largest_nu(counts[small], counts[large])
        if self.nu > most * (1 + 1e-12):
            cause = (
                f"The specified nu is infeasible: class {labels[small]} has a weight of "
                f"{counts[small]:g} beside {counts[large]:g} for class {labels[large]}. "
            )
            limit = (
                f" is too high. The largest feasible nu is {math.floor(most * 1e6 + 1e-6) / 1e6:g}."
            )
            raise ValueError(Message(cause, Setting("nu", float(self.nu)), limit))

    def review(self, solutions: list[Solution]) -> None:
        nu = Setting("nu", float(self.nu))
        # A fit that stopped short has said so already.
        gaps = [solution.gap for solution in solutions if solution.status is Status.OPTIMAL]
        if (gap := max(gaps, default=0.0)) > LOOSEST_GAP:
            cause = f" leaves a margin too narrow to resolve, and a relative gap of {gap:.3g}."
            warn(Message(nu, cause, " Scale the features, or raise nu."), ConvergenceWarning)
        elif not margin_widths(solutions).all():
            effect = " allows, so there is no margin and the scores mean nothing. Raise nu."
            warn(Message("The classes overlap by more than ", nu, effect))


@dataclass(frozen=True)
class Tube(SupportVectors):
    """Support vector regression: errors within `epsilon` cost nothing."""

    C: float
    epsilon: float

    @property
    def path(self) -> Path:
        return Path("C", _COSTS, target_spread)

    def solve_one(
        self, gram: Gram, t: Floats, weights: Floats, stop: Stop, start: Solution | None
    ) -> Solution:
        return solve_svr(gram, t, weights, float(self.C), float(self.epsilon), stop, start)


@dataclass(frozen=True)
class NuTube(SupportVectors):
    """Support vector regression, with the tube set by the share of rows that lie outside."""

    C: float
    nu: float

    @property
    def path(self) -> Path:
        return Path("C", _COSTS, target_spread)

    def check(self, coding: Coding, weights: Floats) -> None:
        if math.isinf(self.C):
            raise ValueError(Message(Setting("C"), " must be finite where nu sets the tube."))

    def solve_one(
        self, gram: Gram, t: Floats, weights: Floats, stop: Stop, start: Solution | None
    ) -> Solution:
        return solve_nu_svr(gram, t, weights, float(self.C), float(self.nu), stop)


@dataclass(frozen=True)
class OneClass(SupportVectors):
    """The region that holds all but the share `nu` of the rows."""

    nu: float

    @property
    def path(self) -> Path:
        return Path("nu", (0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01))

    def solve_one(
        self, gram: Gram, t: Floats, weights: Floats, stop: Stop, start: Solution | None
    ) -> Solution:
        return solve_one_class(gram, weights, float(self.nu), stop)


def margin_widths(solutions: list[Solution]) -> Floats:
    """The width of each machine's margin. That of a constant machine is infinite."""
    return np.array([s.width if isinstance(s, Margin) else math.inf for s in solutions])


def _feasible_nu(examples: Examples) -> float:
    """The largest nu that every fold allows. The smallest and the largest class set it."""
    y = check_targets(None, examples.y, len(examples.weights), numeric=False, several=False)
    codes = np.unique(y, return_inverse=True)[1]
    parts = [np.arange(len(y)), *examples.folds]
    counts = (np.bincount(codes[rows], examples.weights[rows]) for rows in parts)
    return min(2 / (1 + each.max() / each[each > 0].min(initial=np.inf)) for each in counts)
