"""Checks on X, y and the weights. X may hold features, a precomputed matrix, or any items."""

from collections.abc import Mapping, Set, Sized
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

from boxkernel.diagnosis.far_values import warn_of_codes
from boxkernel.kernels import Kernel
from boxkernel.kernels.table import TRIANGLE, is_triangle, resemblance
from boxkernel.runtime.arrays import Floats, Rows
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import listed, quoted

_MISTAKES = {
    (False, "distance"): Message(
        "The precomputed kernel has a zero diagonal and positive values elsewhere, like a "
        "distance matrix. For distances, use a radial kernel with ",
        Setting("metric", "precomputed"),
        ".",
    ),
    (True, "similarity"): Message(
        "The precomputed distances are largest on the diagonal, like a similarity matrix. For "
        "similarities, use ",
        Setting("kernel", "precomputed"),
        ".",
    ),
}


def check_rows(estimator: Any, X: Any, kernel: Kernel, *, fitting: bool) -> Rows:
    """X in a form that the kernel's measure reads. Its values are neither copied nor changed."""
    if kernel.comparison.takes_items and (items := _items_in(estimator, X, fitting)) is not None:
        return items
    # A precomputed matrix has a check of its own, which names the pair at fault.
    given, finite = X, not kernel.comparison.precomputed
    try:
        if not _is_small_and_plain(X):
            X = check_array(
                X,
                accept_sparse="csr",
                ensure_all_finite=finite,
                input_name="X",
                estimator=estimator,
            )
    except ValueError:
        if fitting and (cause := _why_no_table(X, kernel) or _why_raw(X, kernel)):
            raise ValueError(cause) from None
        raise
    if X.dtype.kind not in "biuf":  # a list that holds None arrives as objects
        X = check_array(X, dtype=float, ensure_all_finite=finite, input_name="X")
    if kernel.comparison.precomputed:
        X = _check_matrix(estimator, X, kernel.metric == "precomputed", fitting)
    named = given if hasattr(given, "columns") else X
    validate_data(estimator, named, reset=fitting, skip_check_array=True)
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _is_small_and_plain(X: Any) -> bool:
    """Whether X would pass scikit-learn's check as it is, which takes longer than a prediction."""
    values = X.data if type(X) in (sparse.csr_matrix, sparse.csr_array) else X
    if type(values) is not np.ndarray or values.dtype != float or X.ndim != 2:
        return False
    return 0 < values.size < 10_000 and bool(np.isfinite(values).all())


def _why_no_table(X: Any, kernel: Kernel) -> str | None:
    """The cause, where scikit-learn's advice to reshape would mislead."""
    if not _is_flat(X) or len(X) == 0:
        return None
    if kernel.metric == "precomputed" and all(isinstance(x, Real) for x in X):
        return (
            "Precomputed distances must be a square matrix, got one dimension. If they are "
            "condensed, as from pdist, apply scipy.spatial.distance.squareform."
        )
    strings = all(isinstance(x, str | bytes) for x in X)
    ragged = len({len(x) for x in X if isinstance(x, Sized)}) > 1
    if kernel.comparison.precomputed or not (strings or ragged):
        return None
    return (
        f"X holds {'strings' if strings else 'rows of unequal length'}, not a table of numbers. "
        "To compare such items, give metric= a function of two of them."
    )


def _why_raw(X: Any, kernel: Kernel) -> str | None:
    """The cause, where a frame needs preparing. scikit-learn would name no column, nor our cure."""
    if not isinstance(X, pd.DataFrame) or kernel.comparison.precomputed:
        return None
    if len(words := X.select_dtypes(exclude=["number", "bool"]).columns):
        problem = f"X has cells that are not numbers in {listed(list(map(str, words)))}."
    elif len(gaps := X.columns[X.isna().any()]):
        problem = f"X contains NaN in {listed(list(map(str, gaps)))}."
    else:
        return None
    return f"{problem} Put a TableEncoder before this machine, or use an automatic model."


def _is_flat(X: Any) -> bool:
    """Whether X is a sequence that declares no second dimension."""
    return isinstance(X, list | tuple) or (getattr(X, "ndim", None) == 1 and not sparse.issparse(X))


def _check_matrix(estimator: Any, X: Rows, distances: bool, fitting: bool) -> Floats:
    """Precomputed similarities or distances, as a dense array."""
    if sparse.issparse(X):
        if distances and X.nnz < X.shape[0] * (X.shape[1] - 1):
            warn(
                "The precomputed distances are sparse, and each absent entry counts as a distance "
                "of 0. A graph of nearest neighbours is not enough: give every distance.",
            )
        X = X.toarray()
    least, most = float(X.min()), float(X.max())
    if not np.isfinite([least, most]).all():
        place = X.argmax() if np.isfinite(least) else X.argmin()
        raise ValueError(f"Input X contains NaN or infinity: {_entry(X, place)}.")
    _check_shape(X.shape, None if fitting else estimator.n_features_in_, estimator)
    rounding = 16 * float(np.finfo(X.dtype).eps) * most if X.dtype.kind == "f" else 0.0
    if distances and least < -rounding:
        raise ValueError(f"Negative values in data: {_entry(X, X.argmin())}, not a distance.")
    if fitting and (mistake := _MISTAKES.get((distances, resemblance(X)))):
        warn(mistake)
    if fitting and distances and is_triangle(X):
        warn(TRIANGLE)
    return X


def _entry(X: Floats, place: np.intp) -> str:
    i, j = np.unravel_index(place, X.shape)
    return f"the precomputed value for row {i} and training row {j} is {X[i, j]:g}"


def _check_shape(shape: tuple[int, ...], columns: int | None, estimator: Any) -> None:
    if columns is None and shape[0] != shape[1]:
        raise ValueError(
            f"A precomputed training matrix must be square, of shape {(shape[0], shape[0])}, "
            f"got {shape}."
        )
    if columns is not None and shape[1] != columns:
        raise ValueError(
            f"X has {shape[1]} features, but {type(estimator).__name__} is expecting {columns} "
            "features as input: a precomputed matrix needs a column for each training row, "
            f"so shape {(shape[0], columns)}."
        )


def _items_in(estimator: Any, X: Any, fitting: bool) -> NDArray[np.object_] | None:
    """X as items, or None if it is to be checked as a table of numbers."""
    if fitting and _is_numeric_table(X):
        return None
    if not fitting and hasattr(estimator, "n_features_in_"):
        return _as_series(X, estimator.n_features_in_)
    if hasattr(X, "columns"):  # a function reads a record by position, so the order matters
        validate_data(estimator, X, reset=fitting, skip_check_array=True)
        vars(estimator).pop("n_features_in_", None)  # which marks a model of feature rows
    return as_items(X)


def _is_numeric_table(X: Any) -> bool:
    if sparse.issparse(X):
        return True
    if isinstance(X, list | tuple) and not all(isinstance(x, list | tuple | np.ndarray) for x in X):
        return False
    try:
        table = np.asarray(X)
    except ValueError:  # rows of unequal length
        return False
    if table.ndim == 2 and table.dtype == object:  # as from a frame with flags beside numbers
        return all(isinstance(cell, Real | np.bool_) for cell in table.flat)
    return table.ndim == 2 and table.dtype.kind in "biufc"


def _as_series(X: Any, width: int) -> NDArray[np.object_] | None:
    """X as series, or None if it is a table of that width.

    The training series may all have had one length by chance. Later ones may still differ.
    """
    if not _is_flat(X):
        return None
    try:
        series = [np.asarray(x, dtype=float) for x in X]
    except (TypeError, ValueError):
        return None
    if not series or any(x.ndim != 1 for x in series):
        return None
    fits_table = isinstance(X, list | tuple) and all(len(x) == width for x in series)
    return None if fits_table else as_items(series)


def as_items(X: Any) -> NDArray[np.object_]:
    """A one-dimensional object array of the entries of a sequence, each as it is."""
    unfit = isinstance(X, str | bytes | Mapping | Set) or sparse.issparse(X)
    if unfit or not hasattr(X, "__len__") or getattr(X, "ndim", 1) == 0:
        raise ValueError(
            f"X must be a sequence with one item for each row, got {type(X).__name__}."
        )
    X = np.asarray(X) if hasattr(X, "to_numpy") else X
    if len(X) == 0:
        raise ValueError("X has no rows; at least one is required.")
    return np.fromiter(X, dtype=object, count=len(X))


def check_targets(estimator: Any, y: Any, rows: int, *, numeric: bool, several: bool) -> NDArray:
    """y as an array with one entry, or for `several` targets one row, for each row of X."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if isinstance(y, str):
        raise ValueError(f"y must be the column itself, and not its name: X[{quoted(y)}].")
    y = plain_targets(y)
    if numeric:
        _refuse_words(y)
    # Plain labels need neither check, and on small data those take as long as the solver.
    if numeric or type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind not in "biuU":
        y = check_array(y, ensure_2d=False, dtype=float if numeric else None, input_name="y")
        y = y if several else column_or_1d(y, warn=True)
    if y.dtype == object and any(label is None for label in y):
        raise ValueError("y contains None. Every row needs a label.")
    if len(y) != rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {rows} rows "
            f"and y has {len(y)}."
        )
    if numeric and estimator is not None:
        warn_of_codes(y)
    return y


def _refuse_words(y: Any) -> None:
    """Numbers that are written as text may pass, as they do in scikit-learn."""
    cells = np.ravel(y) if isinstance(y, np.ndarray | pd.Series | list) else np.empty(0)
    if cells.dtype.kind in "OU":
        unread = cells[pd.isna(pd.to_numeric(cells, errors="coerce"))]
        if word := next((str(cell) for cell in unread if isinstance(cell, str)), None):
            raise ValueError(f"y holds {quoted(word)}, not a number. Classes need a classifier.")


def plain_targets(y: Any) -> Any:
    """A column of categories, or of another type of pandas or Arrow, as an array of its values."""
    if hasattr(y, "to_pandas") and hasattr(y, "null_count") and hasattr(y, "type"):  # Arrow's own
        y = y.to_pandas()
    if hasattr(y, "iloc") and y.shape[1:] == (1,) and hasattr(y.dtypes.iloc[0], "na_value"):
        return plain_targets(y.iloc[:, 0])[:, None]
    if not hasattr(getattr(y, "dtype", None), "na_value") or y.ndim != 1:
        return y
    if np.any(y.isna()):
        raise ValueError("y contains NaN or a missing value. Every row needs a label.")
    values = np.asarray(y, dtype=getattr(y.dtype, "numpy_dtype", None))
    if hasattr(getattr(y.dtype, "categories", None), "left"):  # the intervals of pandas's cut
        return values.astype(str)
    numbers = values.dtype == object and all(isinstance(v, Real | np.bool_) for v in values)
    return np.array(values.tolist()) if numbers else values


def check_weights(sample_weight: Any, rows: int) -> Floats:
    """One finite weight of at least 0 for each row."""
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have shape {(rows,)}, got {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"Negative values in sample_weight: row {weights.argmin()}.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one must be above zero.")
    return weights


def with_gaps(estimator: Any, y: Any, count: int) -> Floats:
    """A column of numbers to predict, with NaN where one is missing."""
    is_gap = np.asarray(pd.isna(y if hasattr(y, "ndim") else np.asarray(y, dtype=object)))
    if not is_gap.any():
        return check_targets(estimator, y, count, numeric=True, several=False)
    filled = np.where(is_gap, 0.0, np.asarray(y, dtype=object))
    return np.where(
        is_gap.ravel(), np.nan, check_targets(estimator, filled, count, numeric=True, several=False)
    )
