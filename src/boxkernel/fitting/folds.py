"""Folds of rows: shuffled, with groups kept whole, running forward in time, or the caller's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from boxkernel.runtime.arrays import Indices
from boxkernel.runtime.messages import Message, Setting

#: Row numbers: those to train on, and those to test.
Fold = tuple[Indices, Indices]
Folds = Sequence[Fold]
FOLDS = 5


def make_folds(
    y: ArrayLike,
    n_splits: int,
    *,
    classify: bool,
    seed: int = 0,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
) -> list[Fold]:
    """Shuffled (train, test) row numbers, stratified by class where `classify` is set.

    No one of the `groups` is on both sides of a fold. With `times`, nothing is shuffled, and each
    fold trains on rows that are earlier than all that it tests. Where there are too few rows,
    groups or times for `n_splits` folds, there are fewer folds.
    """
    labels = np.asarray(y)
    if n_splits < 2:
        raise ValueError(f"Cross-validation needs at least 2 folds, not {n_splits}.")
    if len(labels) < 2:
        raise ValueError(f"Cross-validation needs at least 2 rows, not {len(labels)}.")
    if times is not None:
        return _forward_folds(np.asarray(times), n_splits, groups)
    random = np.random.default_rng(seed)
    classes = _codes(labels) if classify else np.zeros(len(labels), int)
    if groups is None:
        fold_of = _deal_rows(classes, n_splits, random)
    else:
        fold_of = _deal_groups(classes, _codes(groups), n_splits, random)
    return _folds_of(fold_of)


def calibration_folds(codes: Indices, random: np.random.Generator) -> list[Fold]:
    """Folds that are stratified by these classes. The only row of a class is never held out."""
    fold_of = _deal_rows(codes, FOLDS, random)
    fold_of[np.bincount(codes)[codes] == 1] = -1
    return _folds_of(fold_of)


def check_folds(folds: Any, X: Any, y: Any = None, groups: Any = None) -> list[Fold] | None:
    """The caller's folds, or a splitter's, as row numbers. Folds with an empty side are dropped."""
    if folds is None:
        return None
    rows, name = X.shape[0] if hasattr(X, "shape") else len(X), Setting("folds")
    if hasattr(folds, "get_n_splits"):
        try:
            folds = list(folds.split(np.arange(rows), y, groups))
        except ValueError as error:
            raise ValueError(Message(name, f" could not split the rows: {error}")) from None
    try:
        pairs = [(_row_numbers(train, rows), _row_numbers(test, rows)) for train, test in folds]
    except (TypeError, ValueError):
        rule = " must list pairs of (training, test) row numbers of X, or be a splitter."
        raise ValueError(Message(name, rule)) from None
    if any(np.isin(test, train).any() for train, test in pairs):
        raise ValueError(Message(name, " has a row on both the training side and the test side."))
    if not (pairs := [pair for pair in pairs if all(map(len, pair))]):
        raise ValueError(Message(name, " has no fold with both training rows and test rows."))
    return pairs


def _row_numbers(given: Any, rows: Any) -> Indices:
    """One side of a fold as row numbers. `rows` is the count, which Dask may not know."""
    numbers, known = np.asarray(given), isinstance(rows, int)
    if numbers.dtype == bool and (not known or numbers.shape == (rows,)):
        return np.flatnonzero(numbers)
    whole = numbers.dtype.kind in "iu" or not numbers.size
    if numbers.ndim != 1 or not whole or (numbers < 0).any() or (known and (numbers >= rows).any()):
        raise ValueError
    return np.unique(numbers).astype(np.intp)


def _folds_of(fold_of: Indices) -> list[Fold]:
    """From the fold in which each row is tested, which is -1 for none."""
    tested = np.unique(fold_of[fold_of >= 0])
    return [(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in tested]


def _codes(values: ArrayLike) -> np.ndarray:
    return np.unique(np.ravel(values), return_inverse=True)[1]


def _deal_rows(classes: np.ndarray, n_splits: int, random: np.random.Generator) -> np.ndarray:
    """Deal the rows in turn, class after class, so that folds differ by at most one row in each.

    That holds however small a class is. scikit-learn's StratifiedKFold warns or refuses there.
    """
    order = random.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    fold_of = np.empty(len(classes), dtype=np.intp)
    fold_of[order] = np.arange(len(classes)) % n_splits
    return fold_of


def _deal_groups(
    classes: np.ndarray, groups: np.ndarray, n_splits: int, random: np.random.Generator
) -> np.ndarray:
    """Each group joins the fold that holds least of its classes, and large groups choose first."""
    if groups.max() == 0:
        raise ValueError("Cross-validation by group needs at least 2 groups, not 1.")
    shares = sparse.csr_array((1 / np.bincount(classes)[classes], (groups, classes)))
    # The order is blurred, so that another seed gives other folds.
    sizes = shares.sum(axis=1) * random.uniform(0.5, 1, shares.shape[0])
    held, fold_of = np.zeros((n_splits, shares.shape[1])), np.empty(len(sizes), dtype=np.intp)
    for group in np.argsort(-sizes):
        cells = slice(*shares.indptr[group : group + 2])
        present, share = shares.indices[cells], shares.data[cells]
        fold_of[group] = np.lexsort((held.sum(axis=1), held[:, present] @ share))[0]
        held[fold_of[group], present] += share
    return fold_of[groups]


def _forward_folds(times: np.ndarray, n_splits: int, groups: ArrayLike | None) -> list[Fold]:
    """scikit-learn's TimeSeriesSplit, on rows in any order, and never between equal times."""
    moments, counts = _codes(times), np.unique(times, return_counts=True)[1]
    if len(counts) < 2:
        raise ValueError("Cross-validation by time needs at least 2 different times, not 1.")
    n_splits = min(n_splits, len(counts) - 1)
    steps = np.arange(n_splits)
    wanted = len(times) - len(times) // (n_splits + 1) * (n_splits - steps)
    nearest = np.searchsorted(np.cumsum(counts) - counts / 2, wanted)
    # Each cut is a moment of its own, with at least one moment before the first.
    cuts = np.maximum.accumulate((nearest - steps).clip(1, len(counts) - n_splits)) + steps
    folds = []
    for start, end in zip(cuts, [*cuts[1:], len(counts)], strict=True):
        train, test = moments < start, (start <= moments) & (moments < end)
        if groups is not None:
            train &= ~np.isin(groups, np.asarray(groups)[test])
        folds.append((np.flatnonzero(train), np.flatnonzero(test)))
    return folds
