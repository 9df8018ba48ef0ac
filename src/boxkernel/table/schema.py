"""The columns that a model expects, and how any table with those columns is parsed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from boxkernel.kernels.products import dense
from boxkernel.readers.cells import MISSING
from boxkernel.readers.frames import as_rows, as_table, by_label, row_table
from boxkernel.readers.notes import notes_as_warnings
from boxkernel.readers.table import Table
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.caches import WithCaches
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed
from boxkernel.table.columns.base import UNSEEN, Column, Feature
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.number import Exposure, Number
from boxkernel.table.columns.text import Text
from boxkernel.table.doubts import Doubts
from boxkernel.table.texts import Texts

_PLAIN = Number()
#: The reason for which a target is left out of the columns.
THE_TARGET = "the target"


@dataclass(frozen=True, kw_only=True)
class Schema(WithCaches):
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
    #: The columns with which the answer may only rise (1) or only fall (-1).
    monotone: dict[str, int] = field(default_factory=dict)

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
    def targets(self) -> list[str]:
        """The columns of the training file that are predicted."""
        others = [name for name, why in self.left_out.items() if why == THE_TARGET]
        return [self.target, *others] if self.target else []

    @cached_property
    def exposure(self) -> str:
        """The column to which the target is proportional, if there is one."""
        return next((name for name, c in self.columns.items() if isinstance(c, Exposure)), "")

    def described(self, name: str) -> str:
        """How a column is read, and any constraint on it."""
        direction = {0: "", 1: ", increasing", -1: ", decreasing"}[self.monotone.get(name, 0)]
        return f"{self.column(name)}{direction}"

    def first_feature(self, name: str) -> int:
        return int(self.origins.searchsorted(self.names.index(name)))

    @cached_property
    def signs(self) -> dict[int, int]:
        """The direction of each feature that is monotone. Such a column has no other feature."""
        return {self.first_feature(name): sign for name, sign in self.monotone.items()}

    @property
    def categories(self) -> dict[str, list[str]]:
        """The levels of each column of categories."""
        return {name: levels for name, c in self.columns.items() if (levels := c.categories)}

    @cached_property
    def features(self) -> list[Feature]:
        """What each column of `TypedTable.features` is."""
        plain = _PLAIN.features
        return [f for c in self._columns for f in (plain if c is _PLAIN else c.features)]

    @cached_property
    def _columns(self) -> list[Column]:
        return list(map(self.column, self.names))

    @cached_property
    def expanding(self) -> list[int]:
        """The places of the columns whose features are anything but their values."""
        return [j for j, c in enumerate(self._columns) if c is not _PLAIN and c.expands]

    @cached_property
    def _unseen(self) -> Floats:
        """For each column, the value that stands for a level that training did not see."""
        return np.array([UNSEEN if isinstance(c, Category) else np.nan for c in self._columns])

    @cached_property
    def origins(self) -> Indices:
        """For each feature, the place in `names` of the column that it comes from."""
        counts = [1 if c is _PLAIN else len(c.features) for c in self._columns]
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
        return X.under(self) if isinstance(X, TypedTable) else self.read_table(self.table_of(X))

    def read_table(self, table: Table) -> "TypedTable":
        doubts = Doubts()
        rows = self.parse(table, doubts)
        for name in self.incomplete if doubts.missing else ():
            del doubts.missing[name]
        if doubts.missing or doubts.unseen or table.is_indexed:
            with notes_as_warnings():
                doubts.note("X")
        return rows

    def parse(self, table: Table, doubts: Doubts | None = None) -> "TypedTable":
        """Parse each cell of an aligned table."""
        doubts, found = doubts or Doubts(), table.find_all(self.names)
        if self.form == "text":
            return TypedTable(self, np.array(table[found[0]].texts(), dtype=object))
        rows = self._typed(table, found, doubts)
        is_sparse = sparse.issparse(matrix := rows.matrix)
        values = matrix.data if is_sparse else matrix
        is_missing = np.isnan(values)
        is_unseen = values == (self._unseen[matrix.indices] if is_sparse else self._unseen)
        for mask, counter in ((is_missing, doubts.missing), (is_unseen, doubts.unseen)):
            if np.count_nonzero(mask):
                counts = np.bincount(matrix.indices[mask]) if is_sparse else mask.sum(axis=0)
                counter.update({self.names[j]: int(counts[j]) for j in np.flatnonzero(counts)})
        for name in [name for name, count in doubts.unseen.items() if self._expects(name, count)]:
            del doubts.unseen[name]
        if not self.allows_missing and is_missing.any():
            row, j = np.argwhere(is_missing)[0]
            where = table[found[j]].where(row)
            raise ValueError(f"{where}: the cell is missing, and this model cannot fill it in.")
        return rows

    def _expects(self, name: str, unseen: int) -> bool:
        """Whether so many unseen cells may be ones that training did see, or are of no matter."""
        column = self.column(name)
        return isinstance(column, Category) and (unseen <= column.forgotten or not column.levels)

    def parse_training(self, table: Table, doubts: Doubts) -> "TypedTable":
        """As `parse`, with a Schema that knows which columns are `incomplete`."""
        rows = self.parse(table, doubts)
        return replace(rows, schema=replace(self, incomplete=tuple(doubts.missing)))

    def align(self, table: Table) -> Table:
        """The table under the training table's names. Without two headers, order decides."""
        if self.missing:
            table = replace(table, missing=(*self.missing, *table.missing))
        if table.has_header and (self.has_header or all(map(table.find, self.names))):
            return table
        if table.matrix is not None:  # LIBSVM text or sparse ARFF, whose columns have their names
            return table
        unlabelled = self._unlabelled
        for names in (self.file_columns, unlabelled, self.names):
            if len(names) == len(table.columns):
                return table.renamed(names)
        problem = (
            f"{table.source} has {counted(len(table.columns), 'column')} and no header to match. "
            f"Expected the training file's {len(self.file_columns):,}, or those less the target, "
            f"or the {len(self.names):,} that the model uses: {listed(self.names)}."
        )
        if self.has_header and table.is_file:
            header = Setting("header", True)
            problem = Message(problem, " If the file has a header, give ", header, ".")
        raise ValueError(problem)

    @property
    def _unlabelled(self) -> list[str]:
        targets = self.targets
        return [name for name in self.file_columns if name not in targets]

    def empty_rows(self, table: Table) -> Indices:
        """The rows of a table that hold nothing to predict from."""
        return table.empty_rows({table.find(n) or n: own for n, own in self._like_missing.items()})

    @cached_property
    def _like_missing(self) -> dict[str, frozenset[str]]:
        found = {name: MISSING.intersection(levels) for name, levels in self.categories.items()}
        return {name: words for name, words in found.items() if words}

    def table_of(self, X: Any) -> Table:
        """A Python caller's rows as a Table, under the training table's names."""
        if (table := row_table(X)) is not None:
            return self.align(table)
        rows = as_rows(X, [self.time])
        names = self._unlabelled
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

    def _typed(self, table: Table, found: list[str], doubts: Doubts) -> "TypedTable":
        parsed: Sequence[int] = range(len(found))
        if table.matrix is not None:
            parsed = [
                j for j in parsed if found[j] in table.columns or self._columns[j] is not _PLAIN
            ]
        matrix: Rows = np.empty((len(table), len(parsed)))
        texts, vectors, columns = {}, matrix.T, self._columns
        for k, j in enumerate(parsed):
            vectors[k] = (column := columns[j]).parse(cells := table[found[j]])
            if type(column) is Text:
                texts[self.names[j]] = column.texts(cells)
        if len(parsed) < len(found):
            matrix = _with_sparse_columns(table, found, list(parsed), matrix)
            if table.is_indexed and self.form == "features":
                doubts.indices_known = self._indices
                doubts.indices_used = np.union1d(doubts.indices_used, table.indices_used())
                doubts.check_index_base(table.source)
        return TypedTable(self, sparse.csr_matrix(matrix) if self.sparse else dense(matrix), texts)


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
    #: If it is a fold of a larger table, its share of that table's rows.
    share: float = 1.0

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

    def under(self, schema: Schema) -> "TypedTable":
        """The same cells, for a Schema of the same columns that may know fewer, or fewer levels."""
        if schema is self.schema or not set(schema.names) <= set(self.schema.names):
            return self
        if schema.names != self.schema.names:
            return self.without(set(self.schema.names) - set(schema.names), "").under(schema)
        matrix = self.matrix.tolil() if schema.sparse else self.matrix.copy()
        for j, name in enumerate(schema.names):
            old, new = self.schema.column(name), schema.column(name)
            if isinstance(old, Category) and isinstance(new, Category) and old.levels != new.levels:
                found, codes = new.places_of(old), self.values(name)
                moved = np.where(np.isnan(codes), codes, found[np.nan_to_num(codes).astype(int)])
                matrix[:, [j]] = moved[:, None]
        return replace(self, schema=schema, matrix=matrix.tocsr() if schema.sparse else matrix)

    def without(self, names: set[str], reason: str) -> "TypedTable":
        """The table with some columns left out, for that reason."""
        old = self.schema
        kept = [j for j, name in enumerate(old.names) if name not in names]
        schema = replace(
            old,
            names=[old.names[j] for j in kept],
            columns={name: own for name, own in old.columns.items() if name not in names},
            left_out=old.left_out | {name: reason for name in old.names if name in names},
        )
        texts = {name: own for name, own in self.texts.items() if name not in names}
        return replace(self, schema=schema, matrix=self.matrix[:, kept], texts=texts)

    def as_input(self) -> Any:
        """What an estimator takes. A machine compares pairs and strings with no encoding."""
        return self if self.schema.form == "features" else self.matrix

    def features(self) -> Rows:
        """Rows by the schema's `features`."""
        schema, parts, done = self.schema, [], 0
        if not schema.expanding:
            return self.matrix
        for j in schema.expanding:
            name, values = schema.names[j], dense(self.matrix[:, j : j + 1])[:, 0]
            found = schema.column(name).expand(values, self.texts.get(name))
            parts += [self.matrix[:, done:j], np.column_stack(found)]
            done = j + 1
        parts.append(self.matrix[:, done:])
        if schema.sparse:
            return sparse.hstack(list(map(sparse.csr_matrix, parts)), "csr")
        return np.hstack(parts)

    def values(self, name: str) -> Floats:
        return dense(self.matrix[:, [self.schema.names.index(name)]])[:, 0]

    def cells(self, row: int) -> list[Any]:
        """A row as the user would know it. An unseen category is None, and a missing cell NaN."""
        values = zip(self.schema.names, dense(self.matrix[[row]])[0].tolist(), strict=True)
        return [
            value
            if np.isnan(value)
            else self.schema.column(name).shown(value, self.texts.get(name))
            for name, value in values
        ]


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
