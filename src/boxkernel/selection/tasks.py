"""The unit of a search's work: the candidates of one path, fitted and scored on one fold.

A path is a run of candidates that differ only in the margin, C, nu or alpha. They share a kernel
matrix, and each fit starts from the one before.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import signature
from numbers import Real
from typing import Any

from sklearn import config_context
from sklearn.base import clone

from boxkernel.estimators.access import fit_path, settings_of
from boxkernel.estimators.base import Measured
from boxkernel.fitting.folds import Fold
from boxkernel.runtime.arrays import Indices
from boxkernel.runtime.cores import checkpoint
from boxkernel.selection.grid import Candidate
from boxkernel.selection.notices import Notice, held_back
from boxkernel.selection.pairs import FoldPairs
from boxkernel.selection.pipelines import Data, Prepared, machine_in, with_machine
from boxkernel.selection.scoring import SOLE, Scoring

Scores = dict[str, float | Exception]


@dataclass(frozen=True)
class Walk:
    """Candidates along a path. `members` are their numbers, from the most regularised down."""

    first: Candidate
    members: list[int]
    #: The path's parameter for each; none for a candidate that is on no path.
    values: list[Any]


def walks_of(candidates: list[Candidate]) -> list[Walk]:
    """Group the candidates into walks. A candidate that is on no path makes a walk alone."""
    groups: dict[Hashable, list[tuple[float, int, Any]]] = {}
    for number, candidate in enumerate(candidates):
        prefix, machine = machine_in(candidate.estimator)
        settings = settings_of(machine)
        if settings is None or (path := settings.formulation.path) is None:
            groups[number] = [(0.0, number, None)]
            continue
        value: Real = getattr(machine, path.name)
        step = float(value if path.rises else -value), number, value
        groups.setdefault(candidate.key_without({prefix + path.name}), []).append(step)
    walks = []
    for group in groups.values():
        _, members, values = zip(*sorted(group), strict=True)
        walks.append(
            Walk(candidates[members[0]], list(members), list(values) if len(group) > 1 else [])
        )
    return walks


@dataclass
class Outcome:
    """The result of one candidate on one fold. A failed fit has its error as its test score."""

    #: The scores on the "test" rows and, if asked for, on the "train" rows.
    scores: dict[str, Scores]
    fit_time: float = 0.0
    score_time: float = 0.0
    notices: list[Notice] = field(default_factory=list)

    @classmethod
    def failed(cls, error: Exception, fit_time: float = 0.0) -> "Outcome":
        """The traceback is dropped, because its frames hold a kernel matrix."""
        return cls({"test": {SOLE: error.with_traceback(None)}}, fit_time)

    @property
    def errors(self) -> list[Exception]:
        return [
            v for side in self.scores.values() for v in side.values() if isinstance(v, Exception)
        ]


@dataclass(frozen=True)
class Terms:
    """What all the tasks of a search have in common."""

    data: Data
    scoring: Scoring
    #: "test", and "train" if those rows are scored too.
    sides: tuple[str, ...]
    raise_errors: bool
    #: scikit-learn's settings, which other threads and processes do not inherit.
    config: dict[str, Any]


class Front:
    """A Pipeline's earlier steps on one fold, fitted by the first of the `users` to need them."""

    def __init__(self, users: int = 1) -> None:
        self._users, self._lock = users, threading.Lock()
        self._prepared: Prepared | None = None

    def fitted(self, fit: Callable[[], Prepared]) -> Prepared:
        """The fitted steps. They are released after the last user, to free the fold's rows."""
        with self._lock:
            prepared, self._users = self._prepared or fit(), self._users - 1
            self._prepared = prepared if self._users > 0 else None
        return prepared

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Front, ()  # another process fits the steps again


@dataclass(frozen=True)
class Task:
    """One walk on one fold. `known` is set if its pairs are in a table."""

    terms: Terms
    walk: Walk
    fold_number: int
    fold: Fold
    known: FoldPairs | None = None
    front: Front = field(default_factory=Front)
    #: This task's share of the memory. With None, the machine's limit holds.
    memory_limit: int | None = None

    def holding(self, X: Any, table: Any) -> "Task":
        """This task with X and the table of pairs replaced, so that they can travel apart."""
        terms = replace(self.terms, data=replace(self.terms.data, X=X))
        if self.known is None:
            return replace(self, terms=terms)
        known = replace(self.known, pairs=replace(self.known.pairs, values=table))
        return replace(self, terms=terms, known=known)

    def run(self) -> list[Outcome]:
        """An outcome for each member of the path."""
        outcomes: list[Outcome] = []
        with config_context(**self.terms.config), held_back() as notices:
            try:
                for outcome in self._outcomes():
                    outcome.notices, notices[:] = notices.copy(), []
                    outcomes.append(outcome)
            except Exception as error:
                if self.terms.raise_errors:
                    raise
                outcomes += [Outcome.failed(error) for _ in self.walk.members[len(outcomes) :]]
        return outcomes

    def _outcomes(self) -> Iterator[Outcome]:
        began, known, sides = time.perf_counter(), self.known, self.terms.sides
        estimator, train = clone(self.walk.first.estimator), self.fold[0]
        machine = machine_in(estimator)[1]
        prepared = (known and known.prepared) or self.front.fitted(
            lambda: Prepared.of(estimator, self.terms.data.part(estimator, train, train))
        )
        scorers = {side: self._scorer(side, machine, prepared) for side in sides}
        for model in self._fits(machine, prepared):
            fit_time = time.perf_counter() - began
            if isinstance(model, Exception):
                outcome = Outcome.failed(model, fit_time)
            else:
                outcome = Outcome({"test": scorers["test"](model)}, fit_time)
                outcome.score_time = time.perf_counter() - began - fit_time
                outcome.scores |= {side: scorers[side](model) for side in sides[1:]}
            if self.terms.raise_errors and outcome.errors:
                raise outcome.errors[0]
            yield outcome
            checkpoint()
            began = time.perf_counter()

    def _fits(self, machine: Any, prepared: Prepared) -> Iterator[Any]:
        if (settings := settings_of(machine)) is None:
            return iter([machine.fit(prepared.X, prepared.y, **prepared.params)])
        if unknown := prepared.params.keys() - signature(machine.fit).parameters.keys():
            raise TypeError(f"{type(machine).__name__}.fit takes no {', '.join(sorted(unknown))}.")
        changes = {
            "memory_limit": self.memory_limit or settings.memory_limit,
            "verbose": 0,
            "probability": settings.probability and self.terms.scoring.needs_probabilities,
        }
        known = self.known.pairs.of(self.known.train) if self.known else None
        fit = partial(fit_path, values=self.walk.values, known=known, changes=changes)
        return fit(machine, prepared.X, prepared.y, **prepared.params)

    def _scorer(self, side: str, machine: Any, prepared: Prepared) -> Callable[[Any], Scores]:
        """A function that scores this task's models on the test rows or the training rows."""
        (train, test), known, scoring = self.fold, self.known, self.terms.scoring
        rows: Indices = test if side == "test" else train
        part = self.terms.data.part(prepared.estimator, rows, train)
        if part.score_params or not scoring.predictions_only:  # these need the whole estimator
            front, given = prepared.estimator, (part.X, part.y, part.weights, part.score_params)
            return lambda model: scoring(with_machine(front, model), *given)
        if known is None:
            X = prepared.transform(part.X)
        else:
            places = known.test if side == "test" else known.train
            X = Measured(known.pairs.of(places), known.pairs.of(known.train))
        quick = scoring.on_folds(machine, part.y)
        return lambda model: quick(model, X, part.y, part.weights)
