"""scikit-learn's scores by name, aimed at the class that matters."""

import warnings
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor

from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import quoted
from boxkernel.table.spelling import canonical
from boxkernel.workflow.dataset import Answered

#: The scores of one class, which scikit-learn takes to be the label 1.
OF_ONE_CLASS = ("average_precision", "f1", "precision", "recall", "jaccard")


def rare_class(y: np.ndarray, weights: np.ndarray | None = None) -> int | None:
    """Among places in the labels, the smallest class, if it has under half of an even share."""
    sizes = np.bincount(y, weights)
    present = np.flatnonzero(sizes)
    least = present[sizes[present].argmin()]
    return int(least) if sizes[least] < 0.5 * sizes.sum() / len(present) else None


def event_of(data: Answered) -> int | None:
    """Of two classes, the one to be caught: the rare one, or else the second."""
    if len(data.target.labels) != 2:
        return None
    rare = rare_class(data.y, data.weights)
    return 1 if rare is None else rare


def positive_class(name: str, data: Answered) -> int | None:
    """The class that a score such as f1 is of: the label 1, or else an event that is evident."""
    classes = data.target.classes.tolist()
    if name not in OF_ONE_CLASS or len(classes) != 2:
        return None
    if 1 in classes:
        return classes.index(1)
    is_evident = rare_class(data.y, data.weights) is not None or name == "average_precision"
    return event_of(data) if is_evident or canonical(data.target.labels[1]) == "yes" else None


def scorer_for(name: str, positive: Any = None) -> Any:
    if positive is None:
        return metrics.get_scorer(name)
    method = ("decision_function", "predict_proba") if name == "average_precision" else "predict"
    options = {} if name == "average_precision" else {"zero_division": 0}
    score = getattr(metrics, f"{name}_score")
    return metrics.make_scorer(score, response_method=method, pos_label=positive, **options)


def needs_probabilities(name: str | None) -> bool:
    return any(part in (name or "") for part in ("log_loss", "brier", "roc_auc_ov"))


def checked_scorer(name: str, data: Answered) -> Any:
    """The scorer, tried on a constant guess, since scikit-learn's own refusals are obscure."""
    y, classify = data.answers(np.arange(len(data.y))), data.target.classify
    X, guess = np.zeros((len(y), 1)), DummyClassifier() if classify else DummyRegressor()
    place = positive_class(name, data)
    try:
        scorer = scorer_for(name, None if place is None else data.target.classes.tolist()[place])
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
