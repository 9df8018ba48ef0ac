"""The scorers of a search, and what they need of a fold's models."""

import copy
import re
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from boxkernel.estimators.classifier import KernelClassifier
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.warning import warn

#: The name of the score where there is only one.
SOLE = "score"
_MadeScorer: type = type(get_scorer("accuracy"))
_one_at_a_time = threading.RLock()


def estimator_score(estimator: Any, X: Any, y: Any = None, **params: Any) -> float:
    """The scorer that `scoring=None` stands for."""
    return estimator.score(X, y, **params)


def _accuracy(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    return float(np.average(model.predict(X) == y, weights=sample_weight))


class Scoring:
    """`scoring` in any of the forms that GridSearchCV takes."""

    def __init__(self, scoring: Any) -> None:
        self.given = scoring
        self.several = not (scoring is None or isinstance(scoring, str) or callable(scoring))
        if not self.several:
            scoring = {SOLE: scoring}
        elif isinstance(scoring, list | tuple | set) and all(isinstance(s, str) for s in scoring):
            scoring = {name: name for name in scoring}
        if not isinstance(scoring, Mapping) or not scoring:
            raise ValueError(
                "scoring must be None, a scorer, its name, a list of names or a dict of scorers, "
                f"got {scoring!r}."
            )
        self.scorers = {
            n: estimator_score if s is None else get_scorer(s) for n, s in scoring.items()
        }

    def params_in(self, routed: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """Each scorer's arguments, from the result of the search's metadata routing."""
        return {name: routed[f"scorer {name}"]["score"] for name in self.scorers}

    def needs_spread(self, name: str, regression: bool) -> bool:
        """Whether that score divides by the targets' spread, as R squared does."""
        scorer = self.scorers.get(name)
        shares = r"make_scorer\((r2|d2_\w+|explained_variance)_score"
        return regression and (scorer is estimator_score or bool(re.match(shares, repr(scorer))))

    def on_folds(self, machine: Any, y: Any) -> "Scoring":
        """The same Scoring with a quicker accuracy.

        On small folds, scikit-learn's checks of the labels take longer than the fits.
        """
        plain = getattr(type(machine), "score", None) is KernelClassifier.score and y.ndim == 1
        if not (plain and self.given in (None, "accuracy")):
            return self
        quick = copy.copy(self)
        quick.scorers = {SOLE: _accuracy}
        return quick

    @property
    def predictions_only(self) -> bool:
        """Whether the scorers look at neither the model nor X, but only at what it predicts."""
        ours = (estimator_score, _accuracy)
        return all(s in ours or isinstance(s, _MadeScorer) for s in self.scorers.values())

    @property
    def needs_probabilities(self) -> bool:
        """True unless every scorer is known to do without them."""
        # A scorer's repr is the only public record of the method that it calls first.
        plain = re.compile(r"response_method=[(\[]?'(predict|decision_function)'")
        return not all(s is estimator_score or plain.search(repr(s)) for s in self.scorers.values())

    def __call__(
        self, model: Any, X: Any, y: Any, weights: Floats | None, routed: Mapping | None = None
    ) -> dict[str, float | Exception]:
        """Each score, or the error that stopped its scorer. `routed` is each one's metadata."""
        scores: dict[str, float | Exception] = {}
        for name, scorer in self.scorers.items():
            try:
                call = partial(scorer, **routed[name]) if routed else scorer
                # The user's function need not be safe in threads.
                with nullcontext() if self.predictions_only else _one_at_a_time:
                    value = _weighted(call, model, X, y, weights)
                found = value if isinstance(value, Mapping) else {name: value}
                scores |= {key: _number(item) for key, item in found.items()}
            except Exception as error:
                scores[name] = error
        return scores


def _weighted(scorer: Any, model: Any, X: Any, y: Any, weights: Floats | None) -> Any:
    given = (model, X) if y is None else (model, X, y)
    if weights is not None:
        try:
            return scorer(*given, sample_weight=weights)
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
        name = getattr(scorer, "__name__", scorer)
        warn(f"The scorer {name} takes no sample_weight, and ignores it.")
    return scorer(*given)


def _number(value: Any) -> float:
    value = value.item() if getattr(value, "size", 0) == 1 else value
    if not isinstance(value, Real):
        raise ValueError(f"A scorer must return a number, got {value!r}.")
    return float(value)
