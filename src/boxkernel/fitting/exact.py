"""The exact Problem: all the merged rows, and their whole Gram."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from boxkernel.distributed import is_dask
from boxkernel.fitting.folds import Folds, calibration_folds
from boxkernel.fitting.formulation import Formulation, LowRankFormulation, Starts
from boxkernel.fitting.inputs import check_rows, check_weights
from boxkernel.fitting.long_fits import forecast, with_stand_ins
from boxkernel.fitting.plan import Shape
from boxkernel.fitting.problem import HeldOut, Problem, Support
from boxkernel.fitting.settings import Settings, generator_of
from boxkernel.fitting.targets import encode
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram import Gram
from boxkernel.gram.binding import bind, depth_of
from boxkernel.gram.spectrum import repair
from boxkernel.kernels.table import Pairs
from boxkernel.model.coding import Classes, Coding, Task
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.cores import in_parallel, own_cores
from boxkernel.runtime.memory import Budget, MemoryLimitError
from boxkernel.runtime.messages import Message, text_of
from boxkernel.solvers.solution import Solution, Stop, Unsolvable

#: On fewer rows a fit is mostly Python, and threads would only fight over the GIL.
FEW_ROWS = 500
_MANY_MACHINES = 28  # beyond which the coefficients of pairs are mostly zeros
_STRIP = 2**17  # entries of held-out scores at a time


@dataclass(frozen=True)
class ExactProblem(Problem):
    """Solutions have a coefficient for each of the merged rows in `data`."""

    data: TrainingSet
    gram: Gram
    shape: Shape

    @classmethod
    def of(
        cls,
        settings: Settings,
        owner: Any,
        X: Any,
        y: Any,
        weights: Any,
        fits: int,
        known: Pairs | None,
    ) -> "ExactProblem":
        """See `fitting.fit.prepare`."""
        if is_dask(X):
            raise ValueError(
                "An exact fit needs its rows in memory, so call X.compute(). The box machine and "
                "the ridge machines fit Dask collections when they have a rank, such as rank=300."
            )
        kernel, formulation, began = settings.kernel, settings.formulation, time.monotonic()
        X = check_rows(owner, X, kernel, fitting=True)
        weights = check_weights(weights, X.shape[0])
        coding, y, factors = targets = encode(settings, owner, y, weights)
        merge = X.ndim == 2 and not kernel.comparison.precomputed
        data = TrainingSet.of(X, y, weights, targets.row_factors, merge=merge)
        if fits == 1:
            formulation.check(coding, data.weights)
        shape = Shape(len(y), depth_of(kernel, X), coding.machines, coding.per_row, y[0].size)
        with _advising(settings, shape):
            kernel, gram = bind(
                kernel,
                X,
                data.index,
                data.weights,
                memory=shape.spare(settings, len(data.index), Budget.of(settings.memory_limit)),
                reserved=shape.solver(settings, len(data.index)),
                needs_symmetry=formulation.needs_symmetry,
                verbose=bool(settings.verbose),
                known=known,
            )
            if settings.spectrum and not kernel.definite:
                gram = repair(gram, data.weights, settings.spectrum)
            forecast(settings, gram, coding.machines, fits)
            with settings.stop(began).cutting_short(gram.size):
                gram = formulation.prepare(gram, coding, data.weights, fits)
        return cls(kernel, coding, factors, data.weights, data, gram, shape)

    def solve(self, settings: Settings, stop: Stop, starts: Starts) -> list[Solution]:
        solver = _Solver(settings.formulation, self.coding, self.gram, self.weights, stop)
        with _advising(settings, self.shape):
            return solver.solve(self.data.targets, starts)

    def support(self, solutions: list[Solution]) -> Support:
        coef, numbers = self.data.spread(*self.gram.export(*self._stack(solutions, self.gram.size)))
        vectors = np.empty((0, 0)) if self.kernel.comparison.precomputed else self.data.X[numbers]
        coef = sparse.csr_array(coef) if sparse.issparse(coef) else np.ascontiguousarray(coef)
        return Support(coef, numbers, vectors)

    @property
    def targets(self) -> NDArray:
        return self.data.targets

    def hold_out(
        self, settings: Settings, coding: Classes, stop: Stop, folds: Folds | None
    ) -> Iterator[HeldOut]:
        codes, cold = self.data.targets, [None] * coding.machines
        if folds is None:
            drawn = calibration_folds(codes, generator_of(settings.random_state))
            parts = [[(rows, self.weights[rows]) for rows in fold] for fold in drawn]
        else:
            parts = [[self.data.part(rows) for rows in fold] for fold in folds]
        for (train, weights), (test, test_weights) in parts:
            if len(train) and len(test):
                solver = _Solver(
                    settings.formulation, coding, self.gram.subset(train), weights, stop
                )
                solutions = solver.solve(codes[train], cold)
                logits = self._logits(coding, solutions, train, test)
                yield HeldOut(logits, codes[test], test_weights, solutions)

    def _logits(
        self, coding: Classes, solutions: list[Solution], train: Indices, test: Indices
    ) -> Floats:
        coef, used = self._stack(solutions, len(train))
        intercepts = np.array([solution.intercept for solution in solutions])
        if not sparse.issparse(coef):
            return coding.logits(self.gram.matmul(coef.T, train[used], test) + intercepts)
        strips = spans(len(test), 1 + _STRIP // max(coef.shape))
        blocks = (self.gram.block(train[used], test[strip]) for strip in strips)
        return np.vstack([coding.logits((coef @ block).T + intercepts) for block in blocks])

    def _stack(self, solutions: list[Solution], rows: int) -> tuple[Rows, Indices]:
        """The coefficients (machines by support), and the rows that any machine uses."""
        supports, values = zip(*(solution.support() for solution in solutions), strict=True)
        used = np.zeros(rows, dtype=bool)
        used[everyone := np.concatenate(supports)] = True
        machines = np.arange(len(solutions)).repeat([len(support) for support in supports])
        places, shape = (machines, (np.cumsum(used) - 1)[everyone]), (len(solutions), used.sum())
        if self.coding.per_row < len(solutions) > _MANY_MACHINES:
            return sparse.csr_array((np.concatenate(values), places), shape), np.flatnonzero(used)
        coef = np.zeros(shape)
        coef[places] = np.concatenate(values)
        return coef, np.flatnonzero(used)


@contextmanager
def _advising(settings: Settings, shape: Shape) -> Iterator[None]:
    """Add to a refusal for want of memory a rank that would work, if the machine takes one."""
    try:
        yield
    except MemoryLimitError as error:
        if not isinstance(settings.formulation, LowRankFormulation):
            raise
        advice = shape.rank_advice(Budget.of(settings.memory_limit))
        raise MemoryLimitError(Message(text_of(error), " ", advice)) from None


@dataclass(frozen=True)
class _Solver:
    """Takes a Formulation through the tasks of a Coding."""

    formulation: Formulation
    coding: Coding
    gram: Gram
    weights: Floats
    stop: Stop

    def solve(self, y: NDArray, starts: Starts) -> list[Solution]:
        tasks = list(self.coding.tasks(y))
        if tasks[0].rows is None:
            return self._in_time(self.gram, tasks[0].targets, self.weights, starts)
        with own_cores() as threads:
            spare = self.gram.spare // min(threads, len(tasks))

        def solve(k: int) -> Solution:
            return self._apart(tasks[k], starts[k], spare)

        every = range(len(tasks))
        return list(map(solve, every)) if self.gram.size < FEW_ROWS else in_parallel(solve, every)

    def _in_time(
        self, gram: Gram, targets: Floats, weights: Floats, starts: Starts
    ) -> list[Solution]:
        def on_sample(rows: Indices, machines: list[int], stop: Stop) -> list[Solution]:
            part, cold = targets[:, rows][machines], [None] * len(machines)
            solver = replace(self, stop=stop)
            return solver._together(gram.subset(rows).for_reuse(), part, weights[rows], cold)

        solutions = self._together(gram, targets, weights, starts)
        return with_stand_ins(solutions, gram.size, self.stop, on_sample)

    def _together(
        self, gram: Gram, targets: Floats, weights: Floats, starts: Starts
    ) -> list[Solution]:
        """Solve the machines that share their rows. One whose rows have one label is a constant."""
        if not self.coding.signs:
            return self.formulation.solve(gram, targets, weights, self.stop, starts)
        solutions = [Solution.constant(t[0]) for t in targets]
        if mixed := [k for k, t in enumerate(targets) if t.min() < t.max()]:
            starts = [starts[k] for k in mixed]
            solved = self.formulation.solve(gram, targets[mixed], weights, self.stop, starts)
            for k, solution in zip(mixed, solved, strict=True):
                solutions[k] = solution
        return solutions

    def _apart(self, task: Task, start: Solution | None, spare: int) -> Solution:
        """Fit one machine on the rows of its task, such as a pair of classes."""
        rows = task.rows
        assert rows is not None
        if not len(rows) or task.targets.min() == task.targets.max():
            return Solution.constant(task.targets[0, 0] if len(rows) else 0.0)
        if start is not None and start.rows is None:
            start = replace(start, coef=start.coef[rows])
        gram, weights = self.gram.subset(rows).within(spare), self.weights[rows]
        try:
            (solution,) = self._in_time(gram, task.targets, weights, [start])
        except Unsolvable as error:
            classes = "Classes {} and {} ".format(*task.labels)
            raise ValueError(Message(classes, text_of(error))) from None
        return replace(solution, rows=rows)
