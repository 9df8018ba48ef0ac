"""What all kernel machines share. Every fit validates, builds the Gram, solves, and keeps.

Parameters are dataclass fields, so that each is declared once and an estimator inherits those it
can honour. A new machine supplies `_solve_machines`, and its own fields.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags

from boxkernel.distributed import is_dask
from boxkernel.estimators.parameters import check_parameters, kernel_of
from boxkernel.fitting.inputs import check_rows, check_weights
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram import Gram
from boxkernel.gram.binding import bind, depth_of, footprint, least_for_tiles
from boxkernel.gram.spectrum import repair
from boxkernel.kernels import Kernel
from boxkernel.model.expansion import Expansion
from boxkernel.runtime import memory
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.progress import gap_display
from boxkernel.runtime.warning import warn
from boxkernel.solvers.solution import Solution, Status, Stop

Starts = Sequence[Solution | None]

_ADVICE = {
    Status.MAX_ITER: "Scale the features, or raise max_iter.",
    Status.MAX_TIME: "Scale the features, or raise max_time.",
    Status.STALLED: "Scale the features, regularise more, or raise tol.",
}


@dataclass(kw_only=True, repr=False, eq=False)
class KernelMachine(BaseEstimator):
    """The kernel, the limits, and the steps of a fit."""

    kernel: str | Callable[..., Any] = "gaussian"
    sigma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    metric: str | Callable[..., Any] = "euclidean"
    tol: float = 1e-6
    max_iter: int = 1000
    max_time: float | None = None
    memory_limit: int | str | None = None
    verbose: int = 0

    #: The parameter along which fits share a Gram, and the values that a search tries by
    #: default, from the most regularised to the least.
    _path: ClassVar[tuple[str, tuple[float, ...]] | None] = None
    _needs_symmetry: ClassVar[bool] = False
    #: The rows that a search has measured into a precomputed matrix. They are merged and ordered
    #: as in a fit on the rows themselves, so that the problem is the very same.
    _stands_for = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows X and their targets y. A weight of k counts as k copies of a row."""
        # The work is done on a draft, so that an error or Ctrl-C leaves this model as it was.
        draft, began = self._draft(), time.monotonic()
        with own_cores():
            data, gram = draft._pose(X, y, sample_weight)
            draft._fit_posed(data, gram, self._warm_starts(data, draft), began)
        self.__dict__ = draft.__dict__
        return self

    def _fit_path(
        self, X: Any, y: Any, sample_weight: Any, values: Sequence[float]
    ) -> Iterator["Self | ValueError"]:
        """For each value of the path parameter, a fitted copy or the error that refused it.

        The fits share one Gram, and each starts from the one before.
        """
        assert self._path is not None
        posed = self._draft()
        with own_cores():
            data, gram = posed._pose(X, y, sample_weight, fits=len(values))
        starts: Starts = [None] * posed._count_machines(data)
        for value in values:
            model = copy.copy(posed)
            setattr(model, self._path[0], value)
            try:
                check_parameters(model)
                model._check_problem(data)
                with own_cores():
                    starts = model._fit_posed(data, gram, starts, time.monotonic())
            except ValueError as error:
                yield error
            else:
                yield model

    def _draft(self) -> Self:
        """An unfitted copy that keeps what scikit-learn has attached, such as metadata requests."""
        draft = object.__new__(type(self))
        for name, value in vars(self).items():
            if not (name.endswith("_") or name in self._fitted_privates):
                setattr(draft, name, value)
        return draft

    _fitted_privates: ClassVar[tuple[str, ...]] = ("_kernel", "_expansion", "_last_fit")

    def _pose(self, X: Any, y: Any, sample_weight: Any, fits: int = 1) -> tuple[Any, Any]:
        """Validate the input, and give the training set and its Gram for that many fits."""
        check_parameters(self)
        if is_dask(X):
            raise ValueError(
                "An exact fit needs its rows in memory, so call X.compute(). The box machine and "
                "the ridge machines fit Dask collections when they have a rank, such as rank=300."
            )
        kernel = kernel_of(self)
        X = check_rows(self, X, kernel, fitting=True)
        weights = check_weights(sample_weight, X.shape[0])
        y, factors = self._encode(y, weights)
        rows = X if self._stands_for is None else self._stands_for
        merge = rows.ndim == 2 and (rows is not X or not kernel.precomputed)
        data = replace(TrainingSet.of(rows, y, weights, factors, merge=merge), X=X)
        if fits == 1:
            self._check_problem(data)
        with self._advising(data):
            return data, self._bind(kernel, data, fits)

    def _bind(self, kernel: Kernel, data: TrainingSet, fits: int) -> Gram:
        spare, least = self._spare_memory(kernel, data)
        self._kernel, gram = bind(
            kernel,
            data.X,
            data.index,
            data.weights,
            memory=spare,
            reserved=least,
            needs_symmetry=self._needs_symmetry,
            verbose=bool(self.verbose),
        )
        self.sigma_ = self._kernel.sigma
        if spectrum := getattr(self, "spectrum", None):
            gram = gram if self._kernel.definite else repair(gram, data.weights, spectrum)
        return self._ready(gram, data, fits)

    def _spare_memory(self, kernel: Kernel, data: TrainingSet) -> tuple[int, int]:
        """The budget less what is spoken for, and the least that the solver needs; or a refusal."""
        rows, machines = len(data.index), self._count_machines(data)
        fixed = footprint(kernel, data.X, rows) + 16 * machines * (rows + len(data.y))
        if getattr(self, "probability", False):  # a fold's copy of the rows, and its scores
            fixed += 8 * rows * (2 * depth_of(kernel, data.X) + 4 * machines + 8)
        allowed = memory.budget(self.memory_limit)
        purpose = f"A fit of {machines:,} machine{'s' * (machines > 1)} on {rows:,} rows"
        least = self._solver_memory(rows, machines)
        memory.require(fixed + least + least_for_tiles(), allowed, purpose)
        return allowed - fixed, least

    def _fit_posed(
        self, data: TrainingSet, gram: Gram, starts: Starts, began: float
    ) -> list[Solution]:
        with self._advising(data), self._stopping(began) as stop:
            solutions = self._solve(gram, data.targets, data.weights, stop, starts)
            coef, support = data.spread(*gram.export(*stack(solutions, gram.size)))
            vectors = np.empty((0, 0)) if self._kernel.precomputed else data.X[support]
            self._keep(solutions, coef, support, vectors)
            self._last_fit = len(data.y), [solution.bound for solution in solutions]
            self._finish(data, gram, solutions, stop)
        return solutions

    @contextmanager
    def _advising(self, data: TrainingSet) -> Iterator[None]:
        try:
            yield
        except memory.MemoryLimitError as error:
            raise memory.MemoryLimitError(f"{error} {self._memory_advice(data)}".strip()) from None

    @contextmanager
    def _stopping(self, began: float) -> Iterator[Stop]:
        deadline = math.inf if self.max_time is None else began + self.max_time
        with gap_display(type(self).__name__, show=bool(self.verbose)) as report:
            yield Stop(self.tol, self.max_iter, deadline, report)

    def _keep(
        self, solutions: list[Solution], coef: Floats, support: Indices, vectors: Any
    ) -> None:
        """Set the fitted attributes, and warn if a machine stopped short."""
        self.dual_coef_, self.support_, self.support_vectors_ = coef, support, vectors
        self.intercept_ = np.array([solution.intercept for solution in solutions], dtype=float)
        self.gap_ = np.array([solution.gap for solution in solutions], dtype=float)
        self.n_iter_ = np.array([solution.n_iter for solution in solutions])
        self._expansion = self._expand()
        warn_if_short(self, solutions)

    def _warm_starts(self, data: TrainingSet, draft: Self) -> Starts:
        """This model's coefficients, row by row, if it is to start from them and can."""
        machines = draft._count_machines(data)
        rows, bounds = getattr(self, "_last_fit", (0, []))
        if not getattr(self, "warm_start", False) or (rows, len(bounds)) != (len(data.y), machines):
            return [None] * machines
        blank = Solution.constant(0.0)
        return [
            replace(blank, coef=data.collect(coef, self.support_), rows=None, bound=bound)
            for coef, bound in zip(self.dual_coef_, bounds, strict=True)
        ]

    def _expand(self) -> Expansion:
        return Expansion(
            self._kernel, self.support_vectors_, self.support_, self.dual_coef_, self.intercept_
        )

    @cached_property
    def _expansion(self) -> Expansion:
        """A loaded model builds this on first use."""
        return self._expand()

    def _apply(self, X: Any, then: Callable[[Floats], NDArray]) -> Any:
        """then(scores of the machines) for the rows X, lazily if they are a Dask collection."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if is_dask(X):
            from boxkernel.distributed.chunks import lazily

            return lazily(partial(self._apply, then=then), X, then(np.empty((0, len(self.gap_)))))
        return self._expansion.apply(check_rows(self, X, self._kernel, fitting=False), then)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = "precomputed" in (self.kernel, self.metric)
        tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    # Classifiers and regressors supply these.

    def _encode(self, y: Any, weights: Floats) -> tuple[NDArray, Floats | None]:
        """The targets as numbers, and each row's class weight if there are any."""
        raise NotImplementedError

    def _count_machines(self, data: TrainingSet) -> int:
        raise NotImplementedError

    def _solve(
        self, gram: Gram, targets: NDArray, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        """One Solution for each machine."""
        raise NotImplementedError

    # Each kind of machine supplies the first of these, and may override the rest.

    def _solve_machines(
        self, gram: Gram, targets: Floats, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        """One Solution for each row of `targets`, which holds -1 and +1 in a classifier."""
        raise NotImplementedError

    def _check_problem(self, data: TrainingSet) -> None:
        """Refuse parameters that do not suit these rows, before any kernel value is computed."""

    def _least_memory(self, rows: int) -> int:
        """The bytes below which the solver cannot work."""
        return 2**17

    def _solver_memory(self, rows: int, machines: int) -> int:
        """The same, for a solver that works on all machines at once."""
        return self._least_memory(rows)

    def _memory_advice(self, data: TrainingSet) -> str:
        """What else would work, when there is too little memory."""
        return ""

    def _ready(self, gram: Gram, data: TrainingSet, fits: int) -> Gram:
        """The form of Gram that suits the solver."""
        return gram.for_reuse()

    def _finish(self, data: TrainingSet, gram: Gram, solutions: list[Solution], stop: Stop) -> None:
        """Set any further fitted attributes."""


def stack(solutions: list[Solution], rows: int) -> tuple[Floats, Indices]:
    """The coefficients (machines by support) on the rows that any machine uses, and those rows."""
    parts = [solution.support() for solution in solutions]
    used = np.zeros(rows, dtype=bool)
    for support, _ in parts:
        used[support] = True
    column = np.cumsum(used) - 1
    coef = np.zeros((len(parts), int(used.sum())))
    for row, (support, values) in zip(coef, parts, strict=True):
        row[column[support]] = values
    return coef, np.flatnonzero(used)


def warn_if_short(estimator: Any, solutions: list[Solution], parts: str = "machines") -> None:
    """One warning, with the largest gap left, if any of those parts did not reach its tolerance."""
    short = [solution for solution in solutions if solution.status is not Status.OPTIMAL]
    if short:
        worst = max(short, key=lambda solution: solution.gap)
        which = f" in {len(short)} of its {len(solutions)} {parts}" if len(solutions) > 1 else ""
        warn(
            f"{type(estimator).__name__} did not converge{which}: it stopped because "
            f"{worst.status.value}, with a relative gap of {worst.gap:.3g} left "
            f"(tol={estimator.tol:g}). {_ADVICE[worst.status]}",
            ConvergenceWarning,
        )
