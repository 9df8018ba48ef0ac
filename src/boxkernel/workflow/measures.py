"""Scores of predictions, their mean over folds, and the noise of that mean."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import kl_div
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score, roc_auc_score

from boxkernel.runtime.messages import Message, Setting
from boxkernel.workflow.outcomes import Answers, constant_guess, pooled
from boxkernel.workflow.plan import ValidationPlan
from boxkernel.workflow.scorers import checked_scorer, scorer_for

_BLOCKS = 30  # of a test file, for the jackknife


@dataclass(frozen=True)
class Scoring:
    """A score under scikit-learn's name and sign: more is better, and NaN is undefined.

    Folds with fewer than `fewest_rows` rows are pooled before they are scored. Their mean would be
    another quantity: over single rows, the RMSE becomes the mean absolute error.
    """

    name: str
    of: Callable[[Answers], float]
    fewest_rows: int = 10
    #: To first order, what each row adds to the score.
    by_row: Callable[[Answers], np.ndarray] | None = None


@dataclass(frozen=True)
class Estimate:
    """A score and its spread. It is the mean of `parts`, which are paired between models."""

    value: float
    spread: float
    parts: np.ndarray
    folds: np.ndarray


def estimate(measure: Scoring, folds: Sequence[Answers], plan: ValidationPlan) -> Estimate:
    """The score, with its standard deviation over folds or its standard error on a single test."""
    scores = np.array([measure.of(fold) for fold in folds])
    if len(folds) == 1:
        parts = _parts_of_rows(measure, folds[0])
        return Estimate(scores[0], parts.std() / np.sqrt(max(len(parts), 1)), parts, scores)
    known = scores[~np.isnan(scores)]
    if len(known) > 1 and np.mean(list(map(len, folds))) >= measure.fewest_rows:
        return Estimate(known.mean(), known.std(ddof=1), scores, scores)
    rounds = np.array_split(np.arange(len(folds)), plan.repeats)
    parts = np.concatenate([_jackknife(measure, [folds[k] for k in ks]) for ks in rounds])
    spread = (known if len(known) > 1 else parts).std(ddof=1)
    return Estimate(parts.mean(), spread, parts, scores)


def _parts_of_rows(measure: Scoring, answers: Answers) -> np.ndarray:
    if measure.by_row is None:
        n_blocks = min(_BLOCKS, len(answers))
        order = np.argsort(answers.truth, kind="stable")
        return _jackknife(measure, [answers[order[k::n_blocks]] for k in range(n_blocks)])
    terms = measure.by_row(answers)
    deviations = (terms - answers.mean(terms)) * answers.weights / answers.weights.mean()
    return measure.of(answers) + deviations


def _jackknife(measure: Scoring, blocks: Sequence[Answers]) -> np.ndarray:
    """Tukey's pseudo-values, moved so that their mean is the score of all the blocks together."""
    whole = pooled(blocks)
    block_of = np.arange(len(blocks)).repeat(list(map(len, blocks)))
    score = measure.of(whole)
    if len(blocks) == 1:
        return np.array([score])
    without = np.array([measure.of(whole[block_of != k]) for k in range(len(blocks))])
    without = np.where(np.isnan(without), score, without)
    return score + (len(blocks) - 1) * (without.mean() - without)


def _is_right(answers: Answers) -> np.ndarray:
    return (answers.truth == answers.predicted).astype(float)


def _rmse(answers: Answers) -> float:
    return float(np.sqrt(answers.mean((answers.truth - answers.predicted) ** 2)))


def _adds_to_rmse(answers: Answers) -> np.ndarray:
    # The root moves by half the relative change of the mean square.
    return -((answers.truth - answers.predicted) ** 2) / (2 * _rmse(answers) or 1)


def _adds_to_deviance(answers: Answers) -> np.ndarray:
    return -2 * kl_div(answers.truth, answers.predicted)


DEVIANCE = Scoring(
    "neg_mean_poisson_deviance",
    lambda answers: answers.mean(_adds_to_deviance(answers)),
    1,
    _adds_to_deviance,
)
ACCURACY = Scoring("accuracy", lambda answers: answers.mean(_is_right(answers)), 1, _is_right)
RMSE = Scoring("neg_root_mean_squared_error", lambda answers: -_rmse(answers), 30, _adds_to_rmse)


def _over_classes(score: Any, event: int | None) -> Callable[[Answers], float]:
    """The score of the event against the rest, or with no event its mean over the classes."""

    def of(answers: Answers) -> float:
        present = np.unique(answers.truth)
        if len(present) < 2 or answers.scores is None:
            return np.nan
        truth, scores, weights = answers.truth, answers.scores, answers.weights
        classes = present if event is None else [event]
        return float(
            np.mean([score(truth == k, scores[:, k], sample_weight=weights) for k in classes])
        )

    return of


def area_under_roc(event: int | None) -> Scoring:
    return Scoring("roc_auc", _over_classes(roc_auc_score, event), 1)


def average_precision(event: int | None) -> Scoring:
    return Scoring("average_precision", _over_classes(average_precision_score, event))


class _Replay(BaseEstimator):
    """Gives a scorer the answers that a model gave."""

    def __init__(self, answers: Answers) -> None:
        self.answers = answers

    def predict(self, X: Any) -> np.ndarray:
        return self.answers.predicted


class _ReplayOfClasses(ClassifierMixin, _Replay):
    @property
    def classes_(self) -> np.ndarray:
        return np.arange(np.shape(self.answers.scores)[1])  # type: ignore[arg-type]

    def decision_function(self, X: Any) -> Any:
        scores: Any = self.answers.scores
        return scores[:, 1] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> Any:
        return self.answers.probabilities


def usual_measure(plan: ValidationPlan) -> Scoring:
    if plan.train.target.classify:
        return ACCURACY
    return DEVIANCE if plan.train.schema.exposure else RMSE


def named_measure(
    name: str | None, plan: ValidationPlan, threshold: float | None = None
) -> Scoring:
    """Any of scikit-learn's scores that suits the target; by default the accuracy or the RMSE.

    A threshold gives up accuracy on purpose, so its answers are judged by balanced accuracy.
    """
    name = name or (None if threshold is None else "balanced_accuracy")
    if name is None or name == usual_measure(plan).name:
        return usual_measure(plan)
    checked_scorer(name, plan.train, plan.event)
    measure = _measure(name, plan)
    if np.isnan(measure.of(pooled([constant_guess(plan, fold) for fold in plan.folds]))):
        problem = f" is not defined on the rows of {plan.test.source}: "
        causes = "they lack a class or a spread, or it takes no weights."
        raise ValueError(Message(Setting("scoring", name), problem, causes))
    return measure


def _measure(name: str, plan: ValidationPlan) -> Scoring:
    if name == "roc_auc":
        return area_under_roc(plan.event)
    if name == "average_precision":
        return average_precision(plan.event)
    if name == "neg_log_loss":
        return Scoring(name, lambda answers: -log_loss(answers), 1)
    scorer = scorer_for(name, plan.event)
    replay = _ReplayOfClasses if plan.train.labels else _Replay
    weighted = plan.test.weights is not None

    def of(answers: Answers) -> float:
        weights = {"sample_weight": answers.weights} if weighted else {}
        try:
            with warnings.catch_warnings(action="ignore"):
                return float(scorer(replay(answers), answers.truth, answers.truth, **weights))
        except (ValueError, TypeError):  # such as a fold that lacks a class
            return np.nan

    return Scoring(name, of)


def log_loss(answers: Answers) -> float:
    assert answers.probabilities is not None
    given = answers.probabilities[np.arange(len(answers)), answers.truth]
    return -answers.mean(np.log(given.clip(1e-15)))
