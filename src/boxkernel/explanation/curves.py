"""What-if curves: the mean answer when one column is set to each of some values in every row.

That is the model's partial dependence on the column (Friedman 2001).
"""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.inspection import partial_dependence

from boxkernel.explanation.subject import Subject
from boxkernel.fitting.fitted import Model
from boxkernel.kernels.products import dense, with_columns
from boxkernel.model.coding import Classes, Regression
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.wording import quoted
from boxkernel.table.columns.base import Column
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.date import Date
from boxkernel.table.columns.text import Text

_POINTS = 20
#: As in scikit-learn, a curve leaves out the extremes, where few rows support it.
_RANGE = 0.05, 0.95
_DAY = 86_400.0


class _Response(RegressorMixin, BaseEstimator):
    """Lets scikit-learn ask for any function of two columns."""

    def __init__(self, function: Callable[[Floats, Floats], Floats]) -> None:
        self.function = function

    def fit(self, X: Any, y: Any) -> NoReturn:
        raise NotImplementedError("scikit-learn asks for this method, and does not call it.")

    def predict(self, X: Floats) -> Floats:
        return self.function(*X.T)

    def __sklearn_is_fitted__(self) -> bool:
        return True


def has_curve(subject: Subject, name: str) -> bool:
    """Free text has no values to go through, and nor has a column that is always missing."""
    j = subject.names.index(name)
    return not isinstance(_column(subject, j), Text) and len(_known(subject, j)) > 0


def what_if(subject: Subject, name: str, rows: Indices, weights: Floats | None) -> pd.DataFrame:
    """By value of the column, the mean answer over these of the subject's rows."""
    if not has_curve(subject, name):
        raise ValueError(f"The column {quoted(name)} holds free text or nothing, so has no curve.")
    j, matrix = subject.names.index(name), subject.matrix[rows]
    grid = _grid(_known(subject, j))
    values = grid.index.to_numpy(float)
    period = _period(_column(subject, j), values)

    def answers(numbers: Floats, asked: Floats) -> Floats:
        changed = matrix[numbers.astype(int)]
        asked = _in_phase(asked, _values(changed, j), period)
        changed = with_columns(changed, [j], asked[:, None])
        return _response(subject.model, subject.scores(changed))

    # scikit-learn takes its grid from the values that it finds in the column, so each must occur.
    numbers = np.tile(np.arange(len(rows)), -(-len(values) // len(rows)))
    found = partial_dependence(
        _Response(answers),
        np.column_stack([numbers, np.resize(values, len(numbers))]),
        [1],
        sample_weight=None if weights is None else weights[numbers],
        method="brute",
    )
    curve = pd.DataFrame(found["average"].T, found["grid_values"][0], _outputs(subject.model))
    return curve.loc[values].set_axis(_shown(_column(subject, j), grid).rename(name))


def _column(subject: Subject, j: int) -> Column | None:
    schema = subject.model.encoder.schema
    return None if schema is None else schema.column(subject.names[j])


def _values(matrix: Rows, j: int) -> Floats:
    return dense(matrix[:, [j]])[:, 0]


def _known(subject: Subject, j: int) -> pd.Series:
    """The column's cells in the rows and the background, indexed by their values in the matrix."""
    parts = [part for part in (subject.matrix, subject.background) if part is not None]
    values = np.concatenate([_values(part, j) for part in parts])
    values = values[~np.isnan(values)]
    column = _column(subject, j)
    if subject.frame is not None:
        cells = subject.frame.iloc[values.astype(int), j].infer_objects()
        return cells.set_axis(values).dropna()
    if isinstance(column, Category):
        values = values[values >= 0]
        return pd.Series(np.array(column.levels, dtype=object)[values.astype(int)], values)
    return pd.Series(values, values)


def _grid(cells: pd.Series) -> pd.Series:
    """Some distinct cells: spread over the range of amounts, or else the commonest."""
    distinct = cells.drop_duplicates()
    if cells.dtype.kind not in "iufmM":
        commonest = distinct[distinct.isin(cells.value_counts().index[:_POINTS])]
        return commonest.sort_values(key=lambda levels: levels.astype(str))
    if len(distinct) <= _POINTS:
        return distinct.sort_values()
    ordered = cells.sort_values()
    low, high = ordered.iloc[[round(share * (len(cells) - 1)) for share in _RANGE]]
    inner = (distinct[distinct.between(low, high)] if low < high else distinct).sort_values()
    return inner.iloc[np.unique(np.linspace(0, len(inner) - 1, _POINTS).round().astype(int))]


def _period(column: Column | None, grid: Floats) -> float | None:
    """A week or a day, for dates that lie further apart than that."""
    if not isinstance(column, Date) or len(grid) < 2:
        return None
    step = np.ptp(grid) / (len(grid) - 1)
    return next((period for period in (7 * _DAY, _DAY) if period < step), None)


def _in_phase(asked: Floats, own: Floats, period: float | None) -> Floats:
    """Move each row's date by whole periods, to near the one that is asked for.

    Otherwise a curve over years would jump with the weekday and the hour of each of its points.
    """
    if period is None:
        return asked
    return np.where(np.isnan(own), asked, own + np.round((asked - own) / period) * period)


def _shown(column: Column | None, grid: pd.Series) -> pd.Index:
    """Dates become timestamps, and clock times the time since midnight."""
    if not isinstance(column, Date):
        return pd.Index(grid.tolist())
    texts = [column.shown(value) for value in grid]
    if column.format.is_clock:
        return pd.to_timedelta(texts)
    return pd.to_datetime(texts, format="ISO8601")


def _response(model: Model, scores: Floats) -> Floats:
    """Rows by `_outputs`."""
    coding = model.coding
    if not isinstance(coding, Classes):
        return scores if isinstance(coding, Regression) else -scores
    if model.has_probabilities:
        found = coding.probabilities(scores)
        return found[:, [coding.event]] if len(coding.labels) == 2 else found
    if len(coding.labels) == 2:
        return coding.event_sign * coding.decision(scores)[:, None]
    return coding.class_scores(scores)


def _outputs(model: Model) -> list[str]:
    """They are named as the columns of `boxkernel predict` are."""
    coding = model.coding
    if isinstance(coding, Classes):
        kind = "probability" if model.has_probabilities else "score"
        labels = [model.labels[coding.event]] if len(model.labels) == 2 else model.labels
        return [f"{kind}_{label}" for label in labels]
    if not isinstance(coding, Regression):
        return ["score_outlier"]
    return [f"prediction{suffix}" for suffix in model.suffixes]
