"""scikit-learn's scores by name, aimed at the class that matters."""

import warnings
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor

from boxkernel.model.coding import usual_event
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import quoted
from boxkernel.workflow.dataset import Answered
from boxkernel.workflow.target import named_event

#: The scores of one class, which scikit-learn takes to be the label 1.
OF_ONE_CLASS = ("average_precision", "f1", "precision", "recall", "jaccard")


def event_of(data: Answered, label: str | None = None) -> int | None:
    """Of two classes, the place of the one to be caught. `label` is the user's choice."""
    if label is not None:
        return named_event(label, data.target)
    return usual_event(np.bincount(data.y, data.weights)) if len(data.target.labels) == 2 else None


def scorer_for(name: str, positive: Any = None) -> Any:
    """`positive` is the event's label, if there are two classes."""
    if positive is None or name not in OF_ONE_CLASS:
        return metrics.get_scorer(name)
    method = ("decision_function", "predict_proba") if name == "average_precision" else "predict"
    options = {} if name == "average_precision" else {"zero_division": 0}
    score = getattr(metrics, f"{name}_score")
    return metrics.make_scorer(score, response_method=method, pos_label=positive, **options)


def needs_probabilities(name: str | None) -> bool:
    return any(part in (name or "") for part in ("log_loss", "brier", "roc_auc_ov"))


def checked_scorer(name: str, data: Answered, event: int | None) -> Any:
    """The scorer, tried on a constant guess, since scikit-learn's own refusals are obscure."""
    y, classify = data.answers(np.arange(len(data.y))), data.target.classify
    X, guess = np.zeros((len(y), 1)), DummyClassifier() if classify else DummyRegressor()
    try:
        scorer = scorer_for(name, None if event is None else data.target.classes.tolist()[event])
        with warnings.catch_warnings(action="ignore"):
            scorer(guess.fit(X, y), X, y)
    except (ValueError, AttributeError):
        usual = "r2, neg_mean_absolute_error"
        if classify:
            usual = "accuracy, balanced_accuracy, f1_macro"
            usual += ", roc_auc, average_precision" * (len(data.labels) == 2)
        raise ValueError(
            Message(
                Setting("scoring", name),
                f" is not a score for the target {quoted(data.target.name)}. Choose from {usual}, "
                "or the other names of scikit-learn's that suit it.",
            )
        ) from None
    return scorer
