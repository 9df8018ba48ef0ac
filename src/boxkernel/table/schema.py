"""The columns that a model expects, and how any table with those columns is parsed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed
from boxkernel.table.columns.base import Column, Feature, Values
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.number import Number
from boxkernel.table.doubts import Doubts
from boxkernel.table.inputs import as_rows, as_table, by_label, renamed
from boxkernel.table.notes import notes_as_warnings
from boxkernel.table.numbers import MISSING
from boxkernel.table.short_cuts import plain_columns, plain_row
from boxkernel.table.table import Table
from boxkernel.table.words import TextMap, Texts

_PLAIN = Number()


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The columns that a model uses, in order, with all that training settled about them."""

    names: list[str]
    #: Each column that is not a plain number. A sparse file may have millions that are.
    columns: dict[str, Column] = field(default_factory=dict)
    #: "features"; "pairs", which are similarities or distances to the training rows; or "text",
    #: which is one column of strings to compare.
    form: str = "features"
    #: The user's own words for a missing cell.
    missing: tuple[str, ...] = ()
    sparse: bool = False
    allows_missing: bool = True
    #: The columns that had missing cells in training.
    incomplete: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)
    # What the training table looked like. A table with no header is understood by this.
    file_columns: list[str]
    has_header: bool
    target: str = ""
    #: The column that orders the rows, if those to predict come later.
    time: str = ""

    @classmethod
    def of(cls, table: Table, names: list[str], form: str = "features", **more: Any) -> Self:
        """The Schema of these columns of a training table."""
        return cls(
            names=names,
            form=form,
            missing=table.missing,
            sparse=table.matrix is not None and form == "features",
            allows_missing=form != "pairs",
            file_columns=table.names,
            has_header=table.has_header,
            **more,
        )

    def column(self, name: str) -> Column:
        return self.columns.get(name, _PLAIN)

    @property
    def given_names(self) -> list[str]:
        """The columns of the X that an estimator was fitted on. Of a file, it gets those in use."""
        return self.names if self.target else self.file_columns

    @property
    def categories(self) -> dict[str, list[str]]:
        """The levels of each column of categories."""
        return {name: c.levels for name, c in self.columns.items() if isinstance(c, Category)}

    @cached_property
    def features(self) -> list[Feature]:
        """What each column of `TypedTable.features` is."""
        plain = _PLAIN.features
        return [
            f
            for n in self.names
            for f in (self.columns[n].features if n in self.columns else plain)
        ]

    @cached_property
    def origins(self) -> Indices:
        """For each feature, the place in `names` of the column that it comes from."""
        counts = [len(self.columns[n].features) if n in self.columns else 1 for n in self.names]
        return np.arange(len(counts)).repeat(counts)

    @cached_property
    def trends(self) -> list[int]:
        """The features that measure time, in which every later row is beyond the training rows."""
        timed = {self.time, *(name for name, column in self.columns.items() if column.has_trend)}
        places = [k for k, name in enumerate(self.names) if name in timed]
        return self.origins.searchsorted(places).tolist()

    @cached_property
    def categorical(self) -> list[int]:
        """The features that are places among levels."""
        return [j for j, feature in enumerate(self.features) if feature.levels is not None]

    def read(self, X: Any) -> "TypedTable":
        """As `parse`, for a Python caller's rows, with a warning for each kind of guess."""
        if isinstance(X, TypedTable):
            return X
        return self.read_plain_row(X) or self.read_batch(X)

    def read_plain_row(self, X: Any) -> "TypedTable | None":
        """A short cut for one row. It gives up wherever a cell needs a guess or a message."""
        return None if (row := plain_row(self, X)) is None else TypedTable(self, row)

    def read_batch(self, X: Any) -> "TypedTable":
        """Any rows. Only the columns that are not plain go through a Table."""
        if not (values := plain_columns(self, X)):
            return self._read_table(X)
        texts = {}
        if others := [name for name in self.names if name not in values]:
            parsed = replace(self, names=others)._read_table(X[others])
            values, texts = values | dict(zip(others, parsed.matrix.T, strict=True)), parsed.texts
        return TypedTable(self, np.array([values[name] for name in self.names]).T.copy(), texts)

    def _read_table(self, X: Any) -> "TypedTable":
        doubts = Doubts()
        with notes_as_warnings():
            rows = self.parse(self.table_of(X), doubts)
            for name in doubts.missing.keys() & self.incomplete:
                del doubts.missing[name]
            doubts.note("X")
        return rows

    def parse(self, table: Table, doubts: Doubts | None = None) -> "TypedTable":
        """Parse each cell of an aligned table."""
        doubts = doubts or Doubts()
        found = self._find(table)
        if self.form == "text":
            return TypedTable(self, np.array(table.typed(found[0]), dtype=object))
        matrix, texts = self._values(table, found, doubts)
        rows, columns = missing_cells(matrix)
        if len(rows) and not self.allows_missing:
            where = table.where(rows[0], found[columns[0]])
            raise ValueError(f"{where}: the cell is missing, and this model cannot fill it in.")
        for j, count in zip(*np.unique(columns, return_counts=True), strict=True):
            doubts.missing[self.names[j]] += int(count)
        return TypedTable(self, matrix, texts)

    def parse_training(self, table: Table, doubts: Doubts) -> "TypedTable":
        """As `parse`, with a Schema that knows which columns are `incomplete`."""
        rows = self.parse(table, doubts)
        return replace(rows, schema=replace(self, incomplete=tuple(doubts.missing)))

    def relearnt(self, table: Table) -> "Schema":
        """The same columns, with the levels or the sparse indices of another aligned table."""
        if table.is_indexed and self.form == "features":
            names = sorted({*table.indices_used().tolist(), *map(int, self.columns)})
            self = replace(self, names=list(map(str, names)))
        found = dict(zip(self.names, self._find(table), strict=True))
        columns = {name: c.relearnt(table, found[name]) for name, c in self.columns.items()}
        return replace(self, columns=columns)

    def align(self, table: Table) -> Table:
        """The table under the training table's names. Without two headers, order decides."""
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
        if self.has_header and table.is_file:
            header = Setting("header", True)
            problem = Message(problem, " If the file has a header, give ", header, ".")
        raise ValueError(problem)

    def empty_rows(self, table: Table) -> Indices:
        """The rows of a table that hold nothing to predict from."""
        return table.empty_rows(self._levels_like_missing)

    @cached_property
    def _levels_like_missing(self) -> set[str]:
        return set().union(*(set(MISSING).intersection(x) for x in self.categories.values()))

    def table_of(self, X: Any) -> Table:
        """A Python caller's rows as a Table, under the training table's names."""
        rows = as_rows(X)
        names = [name for name in self.file_columns if name != self.target]
        rows = by_label(rows, self.names if self.has_header else None)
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

        The precomputed form has an index 0, for the row's number, unless it is too narrow for one.
        """
        if self.form == "pairs":
            shifted = rows.shape[1] <= max(map(int, self.names))
        else:
            shifted = "0" not in self.names[:1]
        return sparse.hstack([sparse.csr_matrix((rows.shape[0], int(shifted))), rows], "csr")

    @cached_property
    def _indices(self) -> Indices:
        """The training file's columns, where they go by number."""
        return np.array([name for name in (*self.names, *self.left_out) if name.isdigit()], int)

    def _find(self, table: Table) -> list[str]:
        """The table's spelling of each of the names."""
        found = [table.find(name) for name in self.names]
        if absent := [name for name, spelt in zip(self.names, found, strict=True) if not spelt]:
            is_one_row = len(table) == 1 and not table.is_file
            advice = " For a missing cell, give None." if is_one_row else ""
            raise ValueError(
                f"{table.source} lacks {counted(len(absent), 'column')} that the model needs: "
                f"{listed(absent, 30)}. It has {table.overview()}.{advice}"
            )
        return list(filter(None, found))

    def _values(
        self, table: Table, found: list[str], doubts: Doubts
    ) -> tuple[Rows, dict[str, Texts]]:
        pairs = enumerate(zip(self.names, found, strict=True))
        parsed = [j for j, (name, spelt) in pairs if spelt in table.columns or name in self.columns]
        matrix: Rows = np.empty((len(table), len(parsed)))
        texts = {}
        for k, j in enumerate(parsed):
            matrix[:, k], strings = self.column(self.names[j]).parse(table, found[j], doubts)
            if strings is not None:
                texts[self.names[j]] = strings
        if len(parsed) < len(found):
            matrix = _with_sparse_columns(table, found, parsed, matrix)
            if table.is_indexed and self.form == "features":
                doubts.indices_known = self._indices
                doubts.indices_used = np.union1d(doubts.indices_used, table.indices_used())
                doubts.check_index_base(table.source)
        return sparse.csr_matrix(matrix) if self.sparse else dense(matrix), texts


@dataclass(frozen=True, eq=False)
class TypedTable:
    """A table that has been parsed. The estimators take it in place of X, and read nothing again.

    `matrix` has one value for each cell, in the order of the schema's names. Strings that are
    compared whole stay as they are, in a vector.
    """

    schema: Schema
    matrix: Rows
    #: The cells of each column of text, to which its values refer.
    texts: dict[str, Texts] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def size(self) -> int:
        return self.matrix.size

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> "TypedTable":
        """Some rows. scikit-learn asks for them as `table[rows, ...]`."""
        return self.with_values(self.matrix[rows[0] if isinstance(rows, tuple) else rows])

    def with_values(self, matrix: Rows) -> "TypedTable":
        """A table of other values of the same columns, such as shuffled ones."""
        return replace(self, matrix=matrix)

    def as_input(self) -> Any:
        """What an estimator takes. A machine compares pairs and strings with no encoding."""
        return self if self.schema.form == "features" else self.matrix

    def features(self) -> Rows:
        """Rows by the schema's `features`."""
        schema = self.schema
        places = {name: j for j, name in enumerate(schema.names) if name in schema.columns}
        rich = [name for name in places if type(schema.columns[name]) not in (Number, Category)]
        if not rich:
            return self.matrix
        parts, done = [], 0
        for name in rich:
            values = Values(self.values(name), self.texts.get(name))
            parts += [self.matrix[:, done : places[name]], schema.columns[name].expand(values)]
            done = places[name] + 1
        parts.append(self.matrix[:, done:])
        return (
            sparse.hstack(list(map(sparse.csr_matrix, parts)), "csr")
            if schema.sparse
            else np.hstack(parts)
        )

    def values(self, name: str) -> Floats:
        return dense(self.matrix[:, [self.schema.names.index(name)]])[:, 0]

    def mapped(self, text: TextMap) -> Floats:
        """The numbers that a map gives for its column of text."""
        return text.apply(self.texts[text.column], self.values(text.column))

    def cells(self, row: int) -> list[Any]:
        """A row as the user would know it. An unseen category is None, and a missing cell NaN."""
        values = zip(self.schema.names, dense(self.matrix[[row]])[0].tolist(), strict=True)
        return [
            value
            if np.isnan(value)
            else self.schema.column(name).shown(value, self.texts.get(name))
            for name, value in values
        ]


def missing_cells(matrix: Rows) -> tuple[Indices, ...]:
    """The rows and the columns of the NaNs."""
    if not sparse.issparse(matrix):
        return np.nonzero(np.isnan(matrix))
    at = np.flatnonzero(np.isnan(matrix.data))
    return np.searchsorted(matrix.indptr, at, side="right") - 1, matrix.indices[at]


def _with_sparse_columns(
    table: Table, found: list[str], parsed: list[int], values: np.ndarray
) -> sparse.csr_matrix:
    """Join the `values` of the `parsed` columns to the other columns, from the sparse matrix."""
    assert table.matrix is not None
    places = np.delete(np.arange(len(found)), parsed)
    wanted = np.array([table.matrix_position(found[j]) for j in places])
    order = np.argsort(wanted)
    # Slicing would allocate for every column, and LIBSVM text may number them in billions.
    entries, others = table.matrix.tocoo(), sparse.coo_matrix(values)
    at = order[np.searchsorted(wanted, entries.col, sorter=order).clip(max=len(order) - 1)]
    used = wanted[at] == entries.col
    rows = np.r_[entries.row[used], others.row]
    columns = np.r_[places[at[used]], np.array(parsed, dtype=int)[others.col]]
    data = np.r_[entries.data[used], others.data]
    return sparse.csr_matrix((data, (rows, columns)), shape=(len(table), len(found)))
