"""Where the values of a column lie, and how widely. Every model scales its numbers from here."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Rows

SCALES = ("standard", "range", "none")
_ONE_TYPO_IN, _FEWEST, _TAIL = 200, 12, 20  # values
#: A leap is this many times the tail's mean step in the log of the distance, and this factor.
_LEAP, LEAST_LEAP = 7.0, 8.0


def medians(numbers: Rows) -> Floats:
    """The median of the known values in each column, or 0 where there are none."""
    found, columns = np.zeros(numbers.shape[1]), np.arange(numbers.shape[1])
    if sparse.issparse(numbers):
        # Only a column that is at least half filled can have a median other than 0.
        numbers = numbers.tocsc()
        columns = np.flatnonzero(numbers.getnnz(axis=0) >= numbers.shape[0] / 2)
        numbers = numbers[:, columns].toarray()
    for j, values in zip(columns, numbers.T, strict=True):
        known = values[~np.isnan(values)]
        found[j] = np.median(known) if len(known) else 0.0
    return found


def bulk(column: Floats) -> tuple[float, float]:
    """The median, and about three standard deviations of the middle nine tenths of the values."""
    known = column[~np.isnan(column)]
    if not len(known):
        return 0.0, 1.0
    low, median, high = np.quantile(known, [0.05, 0.5, 0.95])
    return median, (high - low) / 1.1 or np.abs(known - median).max() / 3 or 1.0


def fences(values: Floats) -> tuple[float, float]:
    """The bounds beyond which a value is taken for a typo. They are infinite if none is.

    A typo is one of a very few values that a wide leap parts from all the rest. The leap is
    measured against the steps within the column's own tail (Hill's estimator), so a heavy tail
    stays whole.
    """
    values = values[~np.isnan(values)]
    median, most = np.median(values) if len(values) else 0.0, 1 + len(values) // _ONE_TYPO_IN
    distances = np.abs(values - median)
    distances = distances[distances > 0]
    if len(distances) < _FEWEST:
        return -np.inf, np.inf
    tail = min(_TAIL, len(distances) // 2)
    count = min(most + tail + 1, len(distances))
    logs = np.log(-np.sort(np.partition(-distances, count - 1)[:count]))
    for typos in range(count - tail - 1, 0, -1):
        rest = logs[typos : typos + tail + 1]
        if logs[typos - 1] - rest[0] > max(
            _LEAP * np.mean(rest[:-1] - rest[-1]), np.log(LEAST_LEAP)
        ):
            reach = 1.5 * np.exp(rest[0])
            return median - reach, median + reach
    return -np.inf, np.inf


def limits(numbers: Rows) -> Floats | None:
    """The `fences` of each column, as 2 by columns, or None if no column has a typo."""
    found, columns = (
        np.full((2, numbers.shape[1]), [[-np.inf], [np.inf]]),
        np.arange(numbers.shape[1]),
    )
    if sparse.issparse(numbers):
        numbers = numbers.tocsc()
        columns = np.flatnonzero(np.diff(numbers.indptr) >= max(_FEWEST, numbers.shape[0] / 20))
    for j in columns:
        found[:, j] = fences(dense(numbers[:, j : j + 1])[:, 0].astype(float))
    return found if np.isfinite(found).any() else None


def deviations(numbers: Floats, reach: float) -> Floats:
    """Each column's standard deviation, raised until no value is over `reach` of them out.

    A rare large value would otherwise put its row far from all the others.
    """
    centred = numbers - numbers.mean(axis=0)
    peaks = np.abs(centred).max(axis=0)
    return peaks * np.maximum((centred / np.where(peaks > 0, peaks, 1.0)).std(axis=0), 1 / reach)


def scaling(numbers: Rows, scale: str) -> tuple[Floats, Floats]:
    """What to subtract from each column, and what to divide it by. Sparse rows are not shifted."""
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}.")
    width, is_sparse = numbers.shape[1], sparse.issparse(numbers)
    if scale == "none" or width == 0:
        return np.zeros(width), np.ones(width)
    low, high = (
        end.toarray().ravel() if is_sparse else end for end in (numbers.min(0), numbers.max(0))
    )
    if max(-low.min(), high.max()) > 1e150:
        raise ValueError("A column holds numbers beyond 1e150, whose squares overflow.")
    if scale == "range":
        offset, divisor = (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)
    else:
        moments = StandardScaler(with_mean=False).fit(numbers)
        offset, divisor = moments.mean_, moments.scale_
    return np.zeros(width) if is_sparse else offset, divisor


def usual_scale(X: Rows) -> str:
    """The scaling that suits a matrix of numbers: "standard", unless it is wide and mostly zeros.

    Standardising stretches a column by its rarity. Among word counts or indicators, the rarest
    would then decide every distance. Such columns stay as they are if they share a unit.
    """
    n_rows, width = X.shape
    filled = np.count_nonzero(X.data if sparse.issparse(X) else X) / (n_rows * width)
    if width < 50 or filled > 0.3:
        return "standard"
    peaks = abs(sparse.csr_matrix(X)).nanmax(axis=0).toarray().ravel()
    peaks = peaks[peaks > 0]
    if not len(peaks) or peaks.max() <= 30 * np.median(peaks):
        return "none"
    return "range" if filled < 0.05 else "standard"
