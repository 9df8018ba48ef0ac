"""The columns that a model expects, and how any table with those columns becomes a matrix."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed
from boxkernel.table.doubts import Doubts
from boxkernel.table.inputs import as_rows, as_table, renamed
from boxkernel.table.notes import notes_as_warnings
from boxkernel.table.spelling import Vocabulary, distinct_values
from boxkernel.table.table import Table

UNSEEN = -1.0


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

    @cached_property
    def _indices(self) -> np.ndarray:
        """The training file's columns, where they go by number."""
        return np.array([name for name in (*self.names, *self.left_out) if name.isdigit()], int)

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
                return renamed(table, names)
        problem = (
            f"{table.source} has {counted(len(table.columns), 'column')} and no header to match. "
            f"Expected the training file's {len(self.file_columns):,}, or those less the target, "
            f"or the {len(self.names):,} that the model uses: {listed(self.names)}."
        )
        if self.has_header and table.source != "X":
            problem = Message(
                problem, " If the file has a header, give ", Setting("header", True), "."
            )
        raise ValueError(problem)

    def table_of(self, X: Any) -> Table:
        """A Python caller's rows, aligned."""
        rows = as_rows(X)
        names = [name for name in self.file_columns if name != self.target]
        width = rows.shape[1]
        if not names and isinstance(rows, np.ndarray) and width != len(self.names):
            rows = sparse.csr_matrix(rows, dtype=float)
        if sparse.issparse(rows) and not names:
            rows = self._with_index_zero(rows)
        elif sparse.issparse(rows) and width != len(names):
            raise ValueError(f"X has {width} columns, but the model expects {len(names)}.")
        return self.align(as_table(rows, names or None))

    def _with_index_zero(self, rows: Any) -> Any:
        """Undo `load_svmlight_file`, which shifts the columns of LIBSVM text that has no index 0.

        The precomputed form has one, for the row's number, unless it is too narrow to.
        """
        if self.form == "pairs":
            shifted = rows.shape[1] <= max(map(int, self.names))
        else:
            shifted = "0" not in self.names[:1]
        return sparse.hstack([sparse.csr_matrix((rows.shape[0], int(shifted))), rows], "csr")

    def read(self, X: Any, *, usual_gaps: Collection[str] = ()) -> Any:
        """The `matrix` of a Python caller's rows, with a warning for what had to be guessed at.

        Gaps in the columns `usual_gaps` go unremarked.
        """
        doubts = Doubts()
        with notes_as_warnings():
            matrix = self.matrix(self.table_of(X), doubts)
            for name in usual_gaps:
                del doubts.gaps[name]
            doubts.note("X")
        return matrix

    def frame(self, matrix: Any) -> pd.DataFrame:
        """The way back from a `matrix`, for an estimator that takes the table itself."""
        cells = matrix.toarray() if sparse.issparse(matrix) else matrix
        frame = pd.DataFrame(cells, columns=self.names)
        for name, known in self.categories.items():
            texts = [*known, None, "\N{REPLACEMENT CHARACTER}"]  # a gap, and UNSEEN
            frame[name] = np.array(texts, object)[frame[name].fillna(-2).to_numpy(int)]
        return frame.reindex(columns=self.file_columns)

    def with_gaps(self, matrix: Any) -> list[str]:
        """The columns of a `matrix` that have a missing cell."""
        return [self.names[j] for j in np.unique(_gaps(matrix)[1])]

    def relearnt(self, table: Table) -> "Schema":
        """The same columns, with the categories or the sparse indices of another aligned table."""
        if table.matrix is not None and table.matrix_names is None and self.form == "features":
            used = _indices_used(table.matrix).tolist()
            names = sorted({*used, *map(int, self.categories)})
            self = replace(self, names=list(map(str, names)))
        own = dict(zip(self.names, self._find(table), strict=True))
        return replace(
            self, categories={n: distinct_values(table, own[n]) for n in self.categories}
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
            if table.matrix_names is None and self.form == "features":
                doubts.indices_known = self._indices
                doubts.indices_used = np.union1d(doubts.indices_used, _indices_used(table.matrix))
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
        texts, rows = table.levels(own, self.categories[name])
        places = map(self._vocabularies[name].find, texts)
        codes = np.array([*(UNSEEN if place is None else place for place in places), np.nan])
        if UNSEEN in codes:
            doubts.unseen[name] += int(np.sum(codes[rows] == UNSEEN))
        return codes[rows]


def _indices_used(matrix: Any) -> np.ndarray:
    return np.unique(matrix.indices[matrix.data != 0])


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
