"""Scores as people read them: by a name, in their unit, and with errors as positive amounts."""

import math
from typing import Any

import numpy as np

from boxkernel.runtime.wording import quoted
from boxkernel.workflow.figures import Evaluation

_SHARES = ("accuracy", "balanced_accuracy", "precision", "recall")
_SHORT = {
    "roc_auc": "AUC",
    "r2": "R²",
    "neg_root_mean_squared_error": "RMSE",
    "neg_mean_absolute_error": "MAE",
    "neg_mean_squared_error": "MSE",
    "neg_mean_poisson_deviance": "Poisson deviance",
}


def shown(value: float | None, form: str) -> str:
    """A figure, or a dash where it is not defined."""
    return "-" if value is None or np.isnan(value) else format(value, form)


def amount(value: float, digits: int = 4) -> str:
    """A figure in the target's units, which may be of any size."""
    value = float(f"{value:.{digits}g}") if digits < 4 else value
    return shown(value, ",.0f" if 1000 <= abs(value) < 1e15 else "z.4g")


def count(value: float) -> str:
    """A number of rows. Weights and repeats can make it a fraction."""
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def is_error(scoring: str) -> bool:
    """Whether the score is an error, which scikit-learn negates so that more is better."""
    return scoring.startswith("neg_") or scoring == "max_error"


def short_name(scoring: str) -> str:
    return _SHORT.get(scoring, scoring.removeprefix("neg_").replace("_", " "))


def difference(scoring: str, value: float, digits: int = 3) -> str:
    if scoring in _SHARES:
        return shown(value, "z.1%" if abs(value or 0) < 1.001 else "z.0%")
    return amount(value, digits) if is_error(scoring) else shown(value, "z.3f")


def is_share(scoring: str) -> bool:
    return scoring in _SHARES


def figure(scoring: str, value: float) -> str:
    return difference(scoring, -value if is_error(scoring) else value, 4)


def with_spread(scoring: str, value: float, spread: float) -> str:
    return f"{figure(scoring, value)} ± {difference(scoring, spread, 2)}"


def headline(result: Evaluation) -> str:
    return with_spread(result.measure.name, result.score.value, result.score.spread)


def caught(result: Evaluation) -> str:
    """How many rows of the event, or of the rare class, were predicted rightly: "3 of 68"."""
    place = result.plan.sought
    row = result.figures["confusion_matrix"][place] / result.plan.repeats
    return f"{count(row[place])} of {count(row.sum())}"


def falls_short(level: float, coverage: float, rows: int) -> bool:
    """Whether the coverage is low by more than chance explains, and by enough to matter."""
    noise = math.sqrt(level * (1 - level) / rows)
    return level - coverage > max(3 * noise, 0.03)


def guess_of(result: Evaluation) -> str:
    if result.plan.train.schema.exposure:
        return "a constant rate"
    return "the commonest class" if result.plan.train.target.classify else "the mean"


def unseen_figures(unseen: Evaluation | None) -> dict[str, Any] | None:
    """The figures for new values of a repeating identifier."""
    return None if unseen is None else {"column": unseen.plan.unseen, **unseen.figures}


def unseen_remarks(result: Evaluation, unseen: Evaluation | None, subject: str) -> list[str]:
    """The scores for known and for new values of a repeating identifier, side by side."""
    if unseen is None:
        return []
    name, scoring = quoted(unseen.plan.unseen), result.measure.name
    known, new = (figure(scoring, each.score.value) for each in (result, unseen))
    line = (
        f"Rows share their {name}. By {short_name(scoring)}, {subject} scores {known} for a known "
        f"{name} and {new} for a new one."
    )
    if not unseen.beats_constant:
        line += (
            f" For a new one, that is not clearly better than always answering {guess_of(result)}."
        )
    return [line]
