"""The steps of every fit: prepare the Problem once, then solve and calibrate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from boxkernel.fitting.calibration import calibrate
from boxkernel.fitting.exact import ExactProblem
from boxkernel.fitting.folds import Folds
from boxkernel.fitting.formulation import Starts
from boxkernel.fitting.low_rank import LowRankProblem
from boxkernel.fitting.problem import HeldOut, Problem, Support
from boxkernel.fitting.settings import Limits, Settings
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.kernels.products import dense
from boxkernel.kernels.table import Pairs
from boxkernel.model.coding import Classes, Coding
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.solvers.solution import Solution, Status

_ADVICE = {
    Status.MAX_ITER: Message("Scale the features, or raise ", Setting("max_iter"), "."),
    Status.MAX_TIME: Message("Scale the features, or raise ", Setting("max_time"), "."),
    Status.STALLED: Message("Scale the features, regularise more, or raise ", Setting("tol"), "."),
    Status.OVERFIT: Message(
        "Raise ",
        Setting("sigma"),
        " or use kernel ridge. To go on, raise ",
        Setting("max_iter"),
        ".",
    ),
}


@dataclass(frozen=True)
class Fit:
    """What an estimator takes its fitted attributes from. `coding` holds any calibration."""

    settings: Settings
    problem: Problem
    solutions: list[Solution]
    support: Support
    coding: Coding

    def each(self, name: str) -> np.ndarray:
        """One field of every machine's Solution."""
        return np.array([getattr(solution, name) for solution in self.solutions])


class Previous(NamedTuple):
    """What a fit with `warm_start` needs of the one before it."""

    rows: int
    support: Support
    bounds: list[float]

    @classmethod
    def of(cls, fit: Fit) -> "Previous":
        """What a later fit can start from. A fit of low rank offers no rows."""
        rows = len(fit.problem.data.y) if isinstance(fit.problem, ExactProblem) else 0
        return cls(rows, fit.support, [solution.bound for solution in fit.solutions])


def prepare(
    settings: Settings,
    owner: Any,
    X: Any,
    y: Any,
    weights: Any,
    *,
    fits: int = 1,
    known: Pairs | None = None,
) -> Problem:
    """Check the data, merge equal rows, and bind the Gram in the form that suits so many fits.

    scikit-learn records the columns of X on the estimator `owner`. `known` holds the pairs of X,
    if a search has measured them.
    """
    if settings.rank is None:
        return ExactProblem.of(settings, owner, X, y, weights, fits, known)
    return LowRankProblem.of(settings, owner, X, y, weights, fits)


def warm_starts(settings: Settings, problem: Problem, previous: Previous | None) -> Starts:
    """The previous coefficients, row by row, if the fit is to start from them and can."""
    cold = [None] * problem.coding.machines
    if previous is None or not settings.warm_start:
        return cold
    if not isinstance(problem, ExactProblem):
        warn(Message("A fit with a rank starts afresh, despite ", Setting("warm_start"), "."))
        return cold
    if (previous.rows, len(previous.bounds)) != (len(problem.data.y), len(cold)):
        return cold
    return _Resumed(previous, problem.data)


@dataclass(frozen=True)
class _Resumed(Sequence[Solution]):
    """The warm starts. Each is made on demand, since those of many pairs would not fit at once."""

    previous: Previous
    data: TrainingSet

    def __len__(self) -> int:
        return len(self.previous.bounds)

    def __getitem__(self, k: Any) -> Any:
        bound, (coef, numbers, _) = self.previous.bounds[k], self.previous.support
        row = self.data.collect(dense(coef[k : k + 1])[0], numbers)
        return replace(Solution.constant(0.0), coef=row, rows=None, bound=bound)


def solve(
    settings: Settings, problem: Problem, starts: Starts, began: float, folds: Folds | None = None
) -> Fit:
    """Fit every machine, and on `folds` the probabilities. `max_time` counts from `began`."""
    with settings.stopping(began) as stop:
        solutions, coding = problem.solve(settings, stop, starts), problem.coding
        converged = not warn_if_short(settings, solutions)
        if settings.probability and isinstance(coding, Classes):
            held_out = problem.hold_out(settings, coding, stop, folds)
            # One warning is enough, so the folds are watched only if the fit itself converged.
            held_out = _warning_if_short(settings, held_out) if converged else held_out
            coding = calibrate(coding, held_out, problem.class_factors)
    return Fit(settings, problem, solutions, problem.support(solutions), coding)


def _warning_if_short(limits: Limits, held_out: Iterator[HeldOut]) -> Iterator[HeldOut]:
    """Pass the folds on, and warn at the end if some of their fits did not converge."""
    attempts = []
    for part in held_out:
        attempts += [Solution(np.empty(0), 0.0, s.gap, s.n_iter, s.status) for s in part.solutions]
        yield part
    warn_if_short(limits, attempts, "further fits, which only set the probabilities")


def warn_if_short(limits: Limits, solutions: list[Solution], parts: str = "machines") -> bool:
    """One warning, with the largest gap left, if any of those parts did not reach its tolerance."""
    short = [solution for solution in solutions if solution.status is not Status.OPTIMAL]
    if short:
        worst = max(short, key=lambda solution: solution.gap)
        which = f" for {len(short)} of {len(solutions)} {parts}" if len(solutions) > 1 else ""
        message = Message(
            limits.preface * (worst.status is Status.MAX_ITER),
            f"{limits.name} did not converge{which}: it stopped because ",
            worst.status.value,
            f", with a relative gap of {worst.gap:.3g} left (",
            Setting("tol", float(limits.tol)),
            "). ",
            _ADVICE[worst.status],
        )
        warn(message, ConvergenceWarning)
    return bool(short)
