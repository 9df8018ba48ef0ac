"""One fold: a model is trained, and its answers on the test rows are kept for every later use."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from boxkernel.fitting.fitted import Model
from boxkernel.fitting.folds import Fold
from boxkernel.fitting.wrappers import model_of
from boxkernel.model.coding import Classes
from boxkernel.runtime.warning import redirected
from boxkernel.workflow.importance import column_importance, usual_scoring
from boxkernel.workflow.plan import ValidationPlan
from boxkernel.workflow.table_model import TableModel
from boxkernel.workflow.training import Recipe

# Shuffling a column costs a prediction of every test row, for each repeat.
MOST_COLUMNS_SHUFFLED, _MOST_ROWS_SHUFFLED, _FEWEST_ROWS_SHUFFLED, _SHUFFLES = 200, 1000, 5, 3
#: The share of true values that the intervals under test are to hold.
COVERAGE = 0.9
#: The levels of the quantiles by which a forecast is scored.
DECILES = np.arange(1, 10) / 10


@dataclass(frozen=True)
class Answers:
    """Classes are places in the test set's labels. The two matrices are rows by those classes."""

    truth: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray
    scores: np.ndarray | None = None
    probabilities: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: np.ndarray) -> "Answers":
        return Answers(**{name: part[rows] for name, part in self.parts.items()})

    @property
    def parts(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if part is not None}

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))


def pooled(folds: Sequence[Answers]) -> Answers:
    names = folds[0].parts
    return Answers(**{name: np.concatenate([getattr(f, name) for f in folds]) for name in names})


@dataclass(frozen=True)
class Outcome:
    """One fold's results. `importance` is what shuffling each column loses, if it was measured."""

    answers: Answers
    seconds: float
    support_vectors: int | None
    tuned: dict[str, Any]
    importance: np.ndarray | None = None
    #: The test rows by (lower, upper), if intervals were asked for and the model has them.
    bounds: np.ndarray | None = None
    #: A report keeps the model of one fold, to draw its curves.
    model: Model | None = None
    #: The test rows by `DECILES`, if there are `bounds` and the rows have times.
    deciles: np.ndarray | None = None


def run_fold(
    recipe: Recipe,
    plan: ValidationPlan,
    fold: Fold,
    *,
    verbose: bool = False,
    shuffle: bool = False,
    intervals: bool = False,
) -> Outcome:
    train, test = fold
    start = time.perf_counter()
    fitted = recipe.fit(plan.train, train, verbose=verbose)
    seconds = time.perf_counter() - start
    model, X = model_of(fitted), plan.test.features(test, train)
    importance = _importance(model, plan, test, recipe.seed) if shuffle else None
    answers = _answers(model, X, plan, test)
    bounds, deciles = _ranges(recipe, fitted, X, plan, train) if intervals else (None, None)
    kept = model if shuffle and fold is plan.folds[plan.n_folds - 1] else None
    size = model.facts().support_size
    return Outcome(answers, seconds, size, fitted.tuned, importance, bounds, kept, deciles)


def _ranges(
    recipe: Recipe, fitted: TableModel, X: Any, plan: ValidationPlan, train: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The intervals and deciles that the model would give, had `fit` made it from `train`."""
    # A fold may have too few groups or times to hold some out. It is still scored.
    with redirected(lambda warning: None, all_threads=True), suppress(ValueError):
        recipe.add_intervals(fitted, plan.train, train)
        if (model := model_of(fitted)).uncertainty:
            predictive = model.predictive(X)
            deciles = None if plan.train.times is None else predictive.quantile(DECILES)
            return predictive.interval(COVERAGE), deciles
    return None, None


def _weights(plan: ValidationPlan, test: np.ndarray) -> np.ndarray:
    return np.ones(len(test)) if plan.test.weights is None else plan.test.weights[test]


def _answers(model: Model, X: Any, plan: ValidationPlan, test: np.ndarray) -> Answers:
    truth, weights, coding = plan.test.y[test], _weights(plan, test), model.coding
    predicted, places = model.answers(X, coding.predict), plan.train.target.places
    if not isinstance(coding, Classes):
        return Answers(truth, predicted, weights)
    known, shape = places(coding.labels), (len(test), len(plan.test.labels))
    probabilities = None
    if model.has_probabilities:
        probabilities = np.zeros(shape)
        probabilities[:, known] = model.answers(X, coding.probabilities)
    decisions = model.answers(X, coding.decision)
    decisions = np.c_[-decisions, decisions] if decisions.ndim == 1 else decisions
    lowest = decisions[np.isfinite(decisions)].min() - 1  # for a class that training lacks
    scores = np.full(shape, lowest)
    scores[:, known] = np.maximum(decisions, lowest)
    return Answers(truth, places(predicted), weights, scores, probabilities)


def constant_guess(plan: ValidationPlan, fold: Fold) -> Answers:
    """The training rows' mean or rate, or their commonest class and their class shares."""
    train, test = fold
    y, truth, weights = plan.train.y[train], plan.test.y[test], _weights(plan, test)
    trained = None if plan.train.weights is None else plan.train.weights[train]
    if (exposures := plan.train.exposures) is not None and plan.test.exposures is not None:
        rate = np.average(y, weights=trained) / np.average(exposures[train], weights=trained)
        return Answers(truth, rate * plan.test.exposures[test], weights)
    if not plan.train.target.classify:
        return Answers(truth, np.full(len(test), np.average(y, weights=trained)), weights)
    sizes = np.bincount(y, trained, len(plan.test.labels))
    probabilities = np.tile(sizes / sizes.sum(), (len(test), 1))
    return Answers(
        truth, np.full(len(test), sizes.argmax()), weights, 0 * probabilities, probabilities
    )


def importance_scoring(plan: ValidationPlan) -> str:
    return usual_scoring(plan.train.y, classify=plan.train.target.classify)


def _importance(
    model: Model, plan: ValidationPlan, test: np.ndarray, seed: int
) -> np.ndarray | None:
    data = plan.test
    if data.schema.form != "features" or len(data.schema.names) > MOST_COLUMNS_SHUFFLED:
        return None
    if isinstance(model.coding, Classes):
        test = test[np.isin(data.y[test], plan.train.target.places(model.coding.labels))]
    rows = np.random.default_rng(seed).permutation(test)[:_MOST_ROWS_SHUFFLED]
    if len(rows) < _FEWEST_ROWS_SHUFFLED or np.ptp(data.y[rows]) == 0:
        return None
    losses = column_importance(
        model,
        data.X.matrix[rows],
        data.X.with_values,
        data.answers(rows),
        scoring=importance_scoring(plan),
        sample_weight=None if data.weights is None else data.weights[rows],
        repeats=_SHUFFLES,
        seed=seed,
    )
    return losses.mean(axis=1)
