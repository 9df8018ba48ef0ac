"""Which of a table's own columns matter: how much a model loses when each is shuffled."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.inspection import permutation_importance

from boxkernel.fitting.fitted import Model
from boxkernel.kernels.products import dense
from boxkernel.model.coding import Classes, rare_class
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.warning import redirected


def usual_scoring(y: np.ndarray, *, classify: bool) -> str:
    """A score that moves with the model's answers even where one class is rare."""
    if not classify:
        return "neg_root_mean_squared_error"
    classes, sizes = np.unique(y, return_counts=True)
    if len(classes) == 2:
        return "roc_auc"
    return "accuracy" if rare_class(sizes) is None else "balanced_accuracy"


class _Predictor(BaseEstimator):
    """Lets scikit-learn's scorers ask a Model about a matrix of shuffled values."""

    def __init__(self, model: Model, rows_of: Callable[[Rows], Any]) -> None:
        self.model = model
        self.rows_of = rows_of

    def fit(self, X: Any, y: Any) -> NoReturn:
        raise NotImplementedError("scikit-learn asks for this method, and does not call it.")

    def predict(self, X: Rows) -> np.ndarray:
        return self.model.coding.predict(self._scores(X))

    def _scores(self, X: Rows) -> Floats:
        return self.model.scores(self.rows_of(X))


class _Classifier(ClassifierMixin, _Predictor):
    def __init__(self, model: Model, rows_of: Callable[[Rows], Any], coding: Classes) -> None:
        super().__init__(model, rows_of)
        self.coding, self.classes_ = coding, coding.labels

    def decision_function(self, X: Rows) -> Floats:
        return self.coding.decision(self._scores(X))

    def predict_proba(self, X: Rows) -> Floats:
        return self.coding.probabilities(self._scores(X))


def column_importance(
    model: Model,
    matrix: Rows,
    rows_of: Callable[[Rows], Any],
    y: np.ndarray,
    *,
    scoring: Any,
    sample_weight: np.ndarray | None = None,
    repeats: int = 5,
    seed: int = 0,
) -> Floats:
    """scikit-learn's permutation importance, as columns by repeats.

    The matrix has one column for each of the user's, so a category is shuffled as a whole.
    `rows_of` turns such a matrix into the model's input.
    """

    def given(shuffled: Floats) -> Any:
        return rows_of(sparse.csr_matrix(shuffled) if sparse.issparse(matrix) else shuffled)

    coding = model.coding
    asked = (
        _Classifier(model, given, coding)
        if isinstance(coding, Classes)
        else _Predictor(model, given)
    )
    with redirected(lambda _: None):  # warnings about shuffled rows say nothing of the user's
        options = {"n_repeats": repeats, "random_state": seed, "sample_weight": sample_weight}
        return permutation_importance(
            asked, dense(matrix), y, scoring=scoring, **options
        ).importances
