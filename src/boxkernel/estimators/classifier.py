"""Kernel machines for labels: one machine for two classes, and otherwise one for each class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from boxkernel.distributed import computed
from boxkernel.estimators.base import KernelMachine, Starts, stack, warn_if_short
from boxkernel.estimators.parameters import generator_of
from boxkernel.fitting.inputs import check_targets
from boxkernel.fitting.probability import assign_folds, fit_temperature, probabilities
from boxkernel.fitting.training_set import TrainingSet
from boxkernel.gram import Gram
from boxkernel.gram.sample import Block
from boxkernel.runtime.arrays import Floats, Indices, Mask
from boxkernel.solvers.solution import Solution, Status, Stop

#: From the rows to fit and the rows to score, to those scores and the machines that gave them.
Refit = Callable[[Indices, Indices], tuple[Floats, list[Solution]]]


def one_against_all(classes: int, codes: Indices) -> Floats:
    """The targets of each machine. Two classes need only one."""
    return np.where(codes == np.arange(1 if classes == 2 else 0, classes)[:, None], 1.0, -1.0)


@dataclass(kw_only=True, repr=False, eq=False)
class KernelClassifier(ClassifierMixin, KernelMachine):
    """`class_count_` is the weight of each class. A class of no weight is never predicted."""

    def decision_function(self, X: Any) -> Floats:
        """A score for each class; for two classes one score, positive for ``classes_[1]``."""

        def finish(scores: Floats) -> Floats:
            return scores[:, 0] if len(self.classes_) == 2 else self._class_scores(scores)

        return self._apply(X, finish)

    def predict(self, X: Any) -> NDArray:
        """The class with the highest score."""
        return self._apply(X, lambda scores: self.classes_[self._class_scores(scores).argmax(1)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`."""
        y, predicted, sample_weight = computed(y, self.predict(X), sample_weight)
        return accuracy_score(y, predicted, sample_weight=sample_weight)

    def _class_scores(self, scores: Floats, present: Mask | None = None) -> Floats:
        """A column for each class, from a column for each machine."""
        if len(self.classes_) == 2:
            return scores * np.array([-0.5, 0.5])
        present = self.class_count_ > 0 if present is None else present
        scores = self._combine(scores, present)
        if present.all():
            return scores
        return np.where(present, scores, 2 * np.minimum(scores.min(1, keepdims=True), 0) - 1)

    def _combine(self, scores: Floats, present: Mask) -> Floats:
        return scores

    def _logits(self, scores: Floats) -> Floats:
        """What the temperature divides. They are in the order of the classes' scores."""
        return self._class_scores(scores)

    def _encode(self, y: Any, weights: Floats) -> tuple[NDArray, Floats | None]:
        y = check_targets(self, y, len(weights), numeric=False, several=False)
        try:
            self.classes_, codes = np.unique(y, return_inverse=True)
        except TypeError as error:
            raise ValueError("y mixes kinds of label. Use all text or all numbers.") from error
        if y.dtype.kind not in "biuU":  # these are always classes, and the check is slow
            check_classification_targets(y)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds only one class, {y[0]!s}. At least two classes are needed.")
        counts = np.bincount(codes, weights).astype(float)
        factors = self._class_factors(counts)
        self.class_count_ = counts if factors is None else counts * factors
        return codes, None if factors is None else factors[codes]

    def _class_factors(self, counts: Floats) -> Floats | None:
        given = getattr(self, "class_weight", None)
        if given is None:
            return None
        if given == "balanced":
            return counts.sum() / np.count_nonzero(counts) / np.where(counts > 0, counts, np.inf)
        labels = self.classes_.tolist()
        # A fold may lack a class, so a stray key is an error only where it looks like a typo.
        strays = [label for label in given if label not in labels]
        if strays and any(label not in given for label in labels):
            raise ValueError(f"class_weight names {strays}, but the classes in y are {labels}.")
        return np.array([given.get(label, 1.0) for label in labels], dtype=float)

    def _count_machines(self, data: TrainingSet) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _machine_targets(self, codes: Indices) -> Floats:
        """Machines by rows: +1 for the machine's class and -1 for all others."""
        return one_against_all(len(self.classes_), codes)

    def _encoder(self) -> Callable[[Indices], Floats]:
        """`_machine_targets`, light enough to be sent to a cluster."""
        return partial(one_against_all, len(self.classes_))

    def _solve(
        self, gram: Gram, targets: NDArray, weights: Floats, stop: Stop, starts: Starts
    ) -> list[Solution]:
        signs = self._machine_targets(targets)
        solutions = [Solution.constant(t[0]) for t in signs]
        if mixed := [k for k, t in enumerate(signs) if t.min() < t.max()]:
            solved = self._solve_machines(
                gram, signs[mixed], weights, stop, [starts[k] for k in mixed]
            )
            for k, solution in zip(mixed, solved, strict=True):
                solutions[k] = solution
        return solutions

    def _probabilities(self, X: Any, temperature: float) -> Floats:
        return self._apply(
            X, lambda s: probabilities(self._logits(s), temperature, self.class_count_ > 0)
        )


@dataclass(kw_only=True, repr=False, eq=False)
class CalibratedClassifier(KernelClassifier):
    """Adds probabilities, by a temperature that is fitted to out-of-fold scores."""

    probability: bool = False
    random_state: int | np.random.RandomState | None = None

    def _has_probabilities(self) -> bool:
        if not self.probability:
            raise AttributeError("predict_proba needs probability=True.")
        return True

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. The likeliest class is always that of `predict`."""
        if not hasattr(self, "temperature_"):
            raise NotFittedError("Call fit with probability=True before predict_proba.")
        return self._probabilities(X, self.temperature_)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _finish(self, data: TrainingSet, gram: Gram, solutions: list[Solution], stop: Stop) -> None:
        super()._finish(data, gram, solutions, stop)
        if not self.probability:
            return

        def refit(train: Indices, test: Indices) -> tuple[Floats, list[Solution]]:
            codes, weights, cold = data.targets[train], data.weights[train], [None] * len(solutions)
            fitted = self._solve(gram.subset(train), codes, weights, stop, cold)
            coef, support = stack(fitted, len(train))
            intercepts = [solution.intercept for solution in fitted]
            return gram.matmul(coef.T, train[support], test) + intercepts, fitted

        folds = assign_folds(data.targets, generator_of(self.random_state))
        self._calibrate(data, folds, refit, solutions)

    def _calibrate(
        self, data: TrainingSet | Block, folds: Indices, refit: Refit, solutions: list[Solution]
    ) -> None:
        codes = data.targets
        scores, attempts = np.zeros((len(codes), len(self.classes_))), []
        for fold in np.unique(folds[folds >= 0]):
            held_out, fitted = refit(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
            scores[folds == fold] = self._logits(held_out)
            attempts += fitted
        if all(solution.status is Status.OPTIMAL for solution in solutions):
            warn_if_short(self, attempts, "further fits, which only set the probabilities")
        held = folds >= 0
        self.temperature_ = fit_temperature(
            scores[held], codes[held], data.weights[held], self.class_count_ > 0
        )
