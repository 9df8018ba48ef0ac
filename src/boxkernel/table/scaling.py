"""Where the values of a column lie, and how widely. Every model scales its numbers from here."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from boxkernel.runtime.arrays import Floats, Rows

SCALES = ("standard", "range", "none")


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
