"""The columns that a model expects, and how any table with those columns becomes a matrix."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from boxkernel.runtime.wording import counted, listed, quoted
from boxkernel.tabular.spelling import Vocabulary
from boxkernel.tabular.table import Table

log = logging.getLogger(__name__)

UNSEEN = -1.0


@dataclass
class Doubts:
    """By column, the cells that a model has to guess at. It adds up over a file's batches."""

    gaps: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)

    def note(self, source: str) -> None:
        if self.gaps:
            log.info(
                f"{source} has {counted(self.gaps.total(), 'missing cell')}: "
                f"{_by_column(self.gaps)}. A gap counts as the training rows' median, or as a "
                "category of its own."
            )
        if self.unseen:
            log.info(
                f"{source} has {counted(self.unseen.total(), 'cell')} with a category that "
                f"training did not see: {_by_column(self.unseen)}. Each counts as none of the rest."
            )


def _by_column(counts: Counter[str], most: int = 6) -> str:
    shown = ", ".join(f"{count:,} in {quoted(name)}" for name, count in counts.most_common(most))
    return shown + " and more elsewhere" * (len(counts) > most)


@dataclass(frozen=True, kw_only=True)
class Schema:
    """`form` says what the columns are: "features", "pairs" (a similarity or distance to each
    training row) or "text" (one column, compared as strings)."""

    names: list[str]
    form: str = "features"
    categories: dict[str, list[str]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    sparse: bool = False
    allows_gaps: bool = True
    left_out: dict[str, str] = field(default_factory=dict)
    # What the training file looked like, by which a file without a header is understood.
    file_columns: list[str]
    has_header: bool
    target: str

    @property
    def categorical(self) -> list[int]:
        return [j for j, name in enumerate(self.names) if name in self.categories]

    @cached_property
    def _vocabularies(self) -> dict[str, Vocabulary]:
        return {name: Vocabulary(known) for name, known in self.categories.items()}

    def align(self, table: Table) -> Table:
        """The table, read as the training file was. Unless both have a header, position rules."""
        table = replace(table, missing=(*self.missing, *table.missing))
        if table.has_header and (self.has_header or all(map(table.find, self.names))):
            return table
        if table.matrix is not None:  # LIBSVM text or sparse ARFF, whose columns have their names
            return table
        unlabelled = [name for name in self.file_columns if name != self.target]
        for names in (self.file_columns, unlabelled, self.names):
            if len(names) == len(table.columns):
                return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))
        raise ValueError(
            f"{table.source} has {counted(len(table.columns), 'column')} and no header to match. "
            f"Expected the training file's {len(self.file_columns):,}, or those less the target, "
            f"or the {len(self.names):,} that the model uses: {listed(self.names)}."
            + (" If the file has a header, give --header." if self.has_header else "")
        )

    def matrix(self, table: Table, doubts: Doubts | None = None) -> Any:
        """One row of numbers for each row of an aligned table.

        A missing cell is NaN, and a category is its place in `categories`.
        """
        doubts = doubts or Doubts()
        found = self._find(table)
        if self.form == "text":
            return np.array(table.typed(found[0]), dtype=object)
        plain = [j for j, name in enumerate(found) if name in table.columns]
        plain = sorted({*plain, *self.categorical})
        X: Any = np.empty((len(table), len(plain)))
        for k, j in enumerate(plain):
            X[:, k] = self._column(table, self.names[j], found[j], doubts)
        if len(plain) < len(found):
            X = _with_sparse_columns(table, found, plain, X)
        X = sparse.csr_matrix(X) if self.sparse else X.toarray() if sparse.issparse(X) else X
        rows, columns = _gaps(X)
        if len(rows) and not self.allows_gaps:
            where = table.where(rows[0], found[columns[0]])
            raise ValueError(f"{where}: the cell is missing, and this model cannot fill it in.")
        for j, count in zip(*np.unique(columns, return_counts=True), strict=True):
            doubts.gaps[self.names[j]] += int(count)
        return X

    def _find(self, table: Table) -> list[str]:
        found = [table.find(name) for name in self.names]
        absent = [name for name, own in zip(self.names, found, strict=True) if own is None]
        if absent:
            raise ValueError(
                f"{table.source} lacks {counted(len(absent), 'column')} that the model needs: "
                f"{listed(absent, 30)}. It has {table.overview()}."
            )
        return [own for own in found if own is not None]

    def _column(self, table: Table, name: str, own: str, doubts: Doubts) -> np.ndarray:
        if name not in self.categories:
            return table.numbers(own, self.units.get(name, ""))
        texts, rows = table.levels(own)
        places = map(self._vocabularies[name].find, texts)
        codes = np.array([*(UNSEEN if place is None else place for place in places), np.nan])
        if UNSEEN in codes:
            doubts.unseen[name] += int(np.sum(codes[rows] == UNSEEN))
        return codes[rows]


def _gaps(X: Any) -> tuple[np.ndarray, ...]:
    """The rows and the columns of the NaNs."""
    if not sparse.issparse(X):
        return np.nonzero(np.isnan(X))
    at = np.flatnonzero(np.isnan(X.data))
    return np.searchsorted(X.indptr, at, side="right") - 1, X.indices[at]


def _with_sparse_columns(
    table: Table, found: list[str], plain: list[int], X: np.ndarray
) -> sparse.csr_matrix:
    """Join the columns X, at the places `plain`, to those of the table's sparse matrix."""
    assert table.matrix is not None
    places = np.delete(np.arange(len(found)), plain)
    wanted = np.array([table.matrix_position(found[j]) for j in places])
    order = np.argsort(wanted)
    # Slicing would allocate for every column, and LIBSVM text may number them in billions.
    entries, dense = table.matrix.tocoo(), sparse.coo_matrix(X)
    at = order[np.searchsorted(wanted, entries.col, sorter=order).clip(max=len(order) - 1)]
    used = wanted[at] == entries.col
    rows = np.r_[entries.row[used], dense.row]
    columns = np.r_[places[at[used]], np.array(plain, dtype=int)[dense.col]]
    values = np.r_[entries.data[used], dense.data]
    return sparse.csr_matrix((values, (rows, columns)), shape=(len(table), len(found)))
