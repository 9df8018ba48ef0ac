"""The figures of one model's folds, under the names that the command line's JSON gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, mean_absolute_error, r2_score

from boxkernel.selection.intervals import paired_interval
from boxkernel.workflow.backtest import Backtest, backtest_of
from boxkernel.workflow.measures import (
    ACCURACY,
    DEVIANCE,
    RMSE,
    Estimate,
    Scoring,
    area_under_roc,
    average_precision,
    estimate,
    log_loss,
)
from boxkernel.workflow.outcomes import COVERAGE, Answers, Outcome, constant_guess, pooled
from boxkernel.workflow.plan import ValidationPlan

_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_THRESHOLDS_IF_RARE = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7)


@dataclass(frozen=True)
class Evaluation:
    """A model's outcomes on the folds of a plan, to be judged by `measure`."""

    plan: ValidationPlan
    outcomes: Sequence[Outcome]
    measure: Scoring
    threshold: float | None = None

    @cached_property
    def folds(self) -> list[Answers]:
        return [outcome.answers for outcome in self.outcomes]

    @cached_property
    def guesses(self) -> list[Answers]:
        return [constant_guess(self.plan, fold) for fold in self.plan.folds]

    @cached_property
    def whole(self) -> Answers:
        return pooled(self.folds)

    @cached_property
    def score(self) -> Estimate:
        return estimate(self.measure, self.folds, self.plan)

    @cached_property
    def constant(self) -> Estimate:
        """The score of a constant guess."""
        return estimate(self.measure, self.guesses, self.plan)

    @cached_property
    def backtest(self) -> Backtest | None:
        """The scores beside the seasonal naive forecast's, where the rows form regular series."""
        return backtest_of(self.plan, self.outcomes)

    def lead_over(self, other: Estimate, level: float = 0.95) -> tuple[float, float, float]:
        """By how much this score exceeds another of the same folds, and that lead's interval."""
        leads = self.score.parts - other.parts
        leads = leads[~np.isnan(leads)]
        if not len(leads):
            return np.nan, -np.inf, np.inf
        return paired_interval(leads, self.plan.test_share, level)

    @property
    def beats_constant(self) -> bool:
        """Whether it is better than a constant guess, beyond the noise."""
        # Under five folds a 95% interval is so wide that no model could pass.
        level = 0.95 if len(self.score.parts) >= 5 else 0.8
        return self.lead_over(self.constant, level)[1] > 0

    @cached_property
    def importance(self) -> np.ndarray | None:
        """For each column, the mean over folds of what shuffling it loses."""
        found = [outcome.importance for outcome in self.outcomes if outcome.importance is not None]
        return np.mean(found, axis=0) if found else None

    @cached_property
    def figures(self) -> dict[str, Any]:
        outcomes = self.outcomes
        sizes = [each.support_vectors for each in outcomes if each.support_vectors is not None]
        return (self._classification() if self.plan.test.labels else self._regression()) | {
            "scoring": self.measure.name,
            "score": self.score.value,
            "score_std": self.score.spread,
            "constant_score": self.constant.value,
            "beats_constant": self.beats_constant,
            # The median, since the first fit also loads or compiles the solver.
            "seconds": np.median([outcome.seconds for outcome in outcomes]),
            "support_vectors": np.mean(sizes) if sizes else None,
            "tuned": [outcome.tuned for outcome in outcomes if outcome.tuned],
        }

    def _with_constant(self, measure: Scoring) -> tuple[Estimate, float]:
        """The model's score by any measure, and that of a constant guess."""
        if measure is self.measure:
            return self.score, self.constant.value
        constant = estimate(measure, self.guesses, self.plan)
        return estimate(measure, self.folds, self.plan), constant.value

    def _regression(self) -> dict[str, Any]:
        truth, predicted, weights = self.whole.truth, self.whole.predicted, self.whole.weights
        rmse, constant = self._with_constant(RMSE)
        counts = {}
        if self.plan.train.schema.exposure:
            deviance, of_one_rate = self._with_constant(DEVIANCE)
            counts = {
                "poisson_deviance": -deviance.value,
                "baseline_poisson_deviance": -of_one_rate,
            }
        return counts | {
            "rmse": -rmse.value,
            "rmse_std": rmse.spread,
            "fold_scores": list(-rmse.folds),
            "baseline_rmse": -constant,
            "mae": mean_absolute_error(truth, predicted, sample_weight=weights),
            "r2": r2_score(truth, predicted, sample_weight=weights) if np.ptp(truth) else None,
            "intervals": self._intervals(),
        }

    def _intervals(self) -> dict[str, float] | None:
        """The shares of true values in, below and above their intervals, and the median width."""
        tested = [(each.answers, each.bounds) for each in self.outcomes if each.bounds is not None]
        if not tested:
            return None
        answers = pooled([answers for answers, _ in tested])
        lower, upper = np.concatenate([bounds for _, bounds in tested]).T
        below, above = answers.mean(answers.truth < lower), answers.mean(answers.truth > upper)
        return {
            "level": COVERAGE,
            "coverage": 1 - below - above,
            "below": below,
            "above": above,
            "width": float(np.median(upper - lower)),
        }

    def _classification(self) -> dict[str, Any]:
        whole = self.whole
        labels = self.plan.test.labels
        accuracy, constant = self._with_constant(ACCURACY)
        confusion = confusion_matrix(
            whole.truth, whole.predicted, labels=range(len(labels)), sample_weight=whole.weights
        )
        with np.errstate(invalid="ignore"):
            precision, recall = (confusion.diagonal() / confusion.sum(axis) for axis in (0, 1))
        rows = np.bincount(whole.truth, minlength=len(labels))
        return {
            "accuracy": accuracy.value,
            "accuracy_std": accuracy.spread,
            "fold_scores": list(accuracy.folds),
            "majority_rate": constant,
            "balanced_accuracy": np.nanmean(recall),
            **self._ranking(),
            "log_loss": None if whole.probabilities is None else log_loss(whole),
            "classes": labels,
            "per_class": {
                label: {"precision": precision[k], "recall": recall[k], "rows": rows[k]}
                for k, label in enumerate(labels)
            },
            "confusion_matrix": confusion.astype(int if self.plan.test.weights is None else float),
            "threshold": self.threshold,
            "thresholds": self._thresholds(),
        }

    def _ranking(self) -> dict[str, Any]:
        """AUC and average precision: for two classes, and for more if one is rare."""
        event = self.plan.event
        found: dict[str, Any] = dict.fromkeys(("event", "auc", "macro_auc", "average_precision"))
        if event is not None:
            found["event"] = self.plan.test.labels[event]
        if event is not None or self.plan.rare is not None:
            area = "macro_auc" if event is None else "auc"
            for key, measure in ((area, area_under_roc), ("average_precision", average_precision)):
                found[key] = estimate(measure(event), self.folds, self.plan).value
        return found

    def _thresholds(self) -> list[dict[str, float]] | None:
        """For each threshold on the event's probability, the events caught and the false alarms."""
        whole, event = self.whole, self.plan.event
        if event is None or whole.probabilities is None:
            return None
        tried = set(_THRESHOLDS_IF_RARE if self.plan.rare == event else _THRESHOLDS)
        if self.threshold is not None:
            tried.add(self.threshold)
        is_event = whole.truth == event
        weights = whole.weights / self.plan.repeats
        table = []
        for threshold in sorted(tried):
            flagged = whole.probabilities[:, event] >= threshold
            (_, false), (missed, caught) = confusion_matrix(
                is_event, flagged, labels=[False, True], sample_weight=weights
            )
            table.append(
                {
                    "threshold": threshold,
                    "flagged": whole.mean(flagged),
                    "caught": caught,
                    "missed": missed,
                    "false_alarms": false,
                    "recall": caught / (caught + missed) if is_event.any() else np.nan,
                    "precision": caught / (caught + false) if flagged.any() else np.nan,
                }
            )
        return table
