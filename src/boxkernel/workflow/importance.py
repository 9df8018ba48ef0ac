"""Which of a table's own columns matter: how much a model loses when each is shuffled."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import metrics
from sklearn.inspection import permutation_importance

from boxkernel.runtime.warning import redirected
from boxkernel.workflow.scorers import rare_class
from boxkernel.workflow.table_model import TableModel


class Importance(NamedTuple):
    """`losses` is columns by repeats, in the order of the schema's names, and in `scoring`."""

    losses: np.ndarray
    scoring: str


def usual_scoring(y: np.ndarray, *, classify: bool) -> str:
    """A score that moves with the model's answers even where one class is rare."""
    if not classify:
        return "neg_root_mean_squared_error"
    classes, places = np.unique(y, return_inverse=True)
    if len(classes) == 2:
        return "roc_auc"
    return "accuracy" if rare_class(places) is None else "balanced_accuracy"


def column_importance(
    model: TableModel,
    matrix: Any,
    y: np.ndarray,
    *,
    scoring: str | None = None,
    sample_weight: np.ndarray | None = None,
    repeats: int = 5,
    seed: int = 0,
) -> Importance:
    """scikit-learn's permutation importance on rows that `model.schema` has read.

    That matrix has one column for each of the user's, so a category is shuffled as a whole. `y`
    holds values, or classes as in `model.classes_`.
    """
    if scoring is None:
        known = np.r_[y, model.classes_] if model.target.classify else y
        scoring = usual_scoring(known, classify=model.target.classify)
    is_sparse, scorer = sparse.issparse(matrix), metrics.get_scorer(scoring)
    reader = model.of_matrices()

    def score(_: Any, rows: Any, truth: Any, sample_weight: Any = None) -> float:
        rows = sparse.csr_matrix(rows) if is_sparse else rows
        with redirected(lambda _: None):  # of shuffled rows, which say nothing of the user's
            return scorer(reader, rows, truth, sample_weight=sample_weight)

    found = permutation_importance(
        reader,
        matrix.toarray() if is_sparse else matrix,
        y,
        scoring=score,
        n_repeats=repeats,
        random_state=seed,
        sample_weight=sample_weight,
    )
    return Importance(found.importances, scoring)
