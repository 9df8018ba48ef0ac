"""scikit-learn's classifiers that only move the threshold of another one."""

from dataclasses import replace
from typing import Any

from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from boxkernel.model.coding import Classes

THRESHOLD_CLASSIFIERS = (FixedThresholdClassifier, TunedThresholdClassifierCV)


def with_threshold_of(wrapper: Any, coding: Classes) -> Classes:
    """The Coding that predicts as the wrapper does."""
    label = positive_label(wrapper)
    event = 1 if label is None else coding.labels.tolist().index(label)
    on_score = wrapper.response_method == "decision_function" or coding.temperature is None
    is_fixed = isinstance(wrapper, FixedThresholdClassifier)
    threshold = wrapper.threshold if is_fixed else wrapper.best_threshold_
    if threshold == "auto":
        threshold = 0.0 if on_score else 0.5
    return replace(
        coding, threshold=float(threshold), named_event=event, threshold_on_score=on_score
    )


def positive_label(wrapper: Any) -> Any:
    """The class that the threshold is on. None stands for the second."""
    if isinstance(wrapper, FixedThresholdClassifier):
        return wrapper.pos_label
    # A tuned one takes it from its scorer, and has no public record of it.
    return wrapper._curve_scorer._get_pos_label()


def set_positive_label(tuned: Any, label: Any) -> None:
    """Give a loaded TunedThresholdClassifierCV all that its `predict` needs of its scorer."""
    scoring = make_scorer(accuracy_score, pos_label=label)
    stand_in = TunedThresholdClassifierCV(tuned.estimator, scoring=scoring)
    tuned._curve_scorer = stand_in._get_curve_scorer()
