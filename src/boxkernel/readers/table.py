"""A table as it was read: named columns, and the line that each row came from."""

import unicodedata
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from boxkernel.readers.arrays import to_arrow
from boxkernel.readers.cells import Cells, Origin
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.limits import MAX_COLUMNS, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed, quoted

#: A column of one of these names is the target, unless another is named.
USUAL_NAMES = ("label", "target", "class", "y")
#: Stands in `Declarations.notations` for text that is no number, whatever it looks like.
WORDS = "words"


class Declarations(NamedTuple):
    """What a file's format says beyond its columns' types. It wins over what the cells suggest."""

    notations: Mapping[str, Any] = {}
    #: Why a column is not a feature.
    flaws: Mapping[str, str] = {}
    target: str | None = None
    #: The order of all the names, where a file mixes dense and sparse columns.
    order: Sequence[str] = ()
    #: Whether the format marks missing cells, so that NA may be a word.
    has_nulls: bool = False


@dataclass(kw_only=True, eq=False)
class Table(Origin):
    """A sparse file keeps its numeric columns in `matrix`.

    Where `matrix_names` is None, they are named by their index, as in LIBSVM text, and any index
    that is absent is a column of zeros.
    """

    #: Arrow arrays, or a caller's own columns, which become arrays only if they are used.
    columns: dict[str, Any] = field(default_factory=dict)
    matrix: sparse.csr_matrix | None = None
    matrix_names: list[str] | None = None
    weights: Floats | None = None
    declared: Declarations = Declarations()  # noqa: RUF009

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Cells:
        if (given := self.columns.get(name)) is None:
            assert self.matrix is not None
            j = self.matrix_position(name)
            given = self.matrix[:, j : j + 1].toarray().ravel()
        cells = Cells(self, name, given, self.declared.notations.get(name))
        return self._wide.setdefault(name, cells) if self._wide is not None else cells

    def __post_init__(self) -> None:
        # In a wide table the calls cost more than the cells, so each column's work is kept.
        self._wide: dict[str, Cells] | None = {} if len(self.columns) > len(self) > 1 else None

    @property
    def names(self) -> list[str]:
        """The columns' names, in the file's order."""
        return list(self.declared.order) or [*self.columns, *self.matrix_positions]

    @property
    def size(self) -> str:
        """The number of rows in words. scikit-learn's checks look for the word "sample"."""
        return counted(len(self), "row" if self.is_file else "sample")

    @property
    def is_indexed(self) -> bool:
        """Whether the columns go by number, as in LIBSVM text."""
        return self.matrix is not None and self.matrix_names is None

    def indices_used(self) -> Indices:
        """The columns of the sparse matrix that hold anything but zeros."""
        assert self.matrix is not None
        return np.unique(self.matrix.indices[self.matrix.data != 0])

    def take(self, rows: Indices) -> "Table":
        return replace(
            self,
            columns={name: to_arrow(given).take(rows) for name, given in self.columns.items()},
            lines=self.lines[rows],
            matrix=None if self.matrix is None else self.matrix[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def renamed(self, names: Sequence[str]) -> "Table":
        """The same columns under other names, in order."""
        return replace(self, columns=dict(zip(names, self.columns.values(), strict=True)))

    @cached_property
    def matrix_positions(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.matrix_names or [])}

    def matrix_position(self, name: str) -> int:
        return int(name) if self.matrix_names is None else self.matrix_positions[name]

    @cached_property
    def _folded(self) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for name in (*self.columns, *self.matrix_positions):
            found[fold(name)] = None if fold(name) in found else name
        return found

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column name, whatever its letter case and spacing."""
        if name in self.columns or name in self.matrix_positions:
            return name
        if self.is_indexed and _is_index(name):
            return name
        return self._folded.get(fold(name))

    def require(self, name: str, option: str | Setting) -> str:
        """The column that an option names, by its name or else by its position from 1."""
        if (found := self.find(name)) is not None:
            return found
        names, advice = self.names, ""
        if _is_index(name) and 1 <= int(name) <= len(names):
            return names[int(name) - 1]
        if self.has_header and (close := get_close_matches(name[:100], names, 1, 0.7)):
            advice = f" Did you mean {quoted(close[0])}?"
        elif self.is_file and not self.has_header:
            options = (Setting("header", True), " and ", Setting("skip"))
            advice = Message(" No header was found; see ", *options, ".")
        problem = f"{self.source} has no column {quoted(name)} ("
        raise ValueError(Message(problem, option, f"). Its columns are {self.overview()}.", advice))

    def require_all(self, lists: Sequence[str], option: str | Setting) -> list[str]:
        """The columns that an option lists. A comma parts names unless it belongs to one."""
        parts = (p for text in lists for p in ([text] if self.find(text) else text.split(",")))
        return list(dict.fromkeys(self.require(part.strip(), option) for part in parts))

    def find_all(self, names: list[str]) -> list[str]:
        """The table's spelling of each of the names that a model needs."""
        if all(map(self.columns.__contains__, names)):
            return names
        found = [self.find(name) for name in names]
        if absent := [name for name, spelt in zip(names, found, strict=True) if not spelt]:
            advice = " For a missing cell, give None." * (len(self) == 1 and not self.is_file)
            raise ValueError(
                f"{self.source} lacks {counted(len(absent), 'column')} that the model needs: "
                f"{listed(absent, 30)}. It has {self.overview()}.{advice}"
            )
        return list(filter(None, found))

    def overview(self) -> str:
        """The columns, for a message. A target is most often the first or the last of them."""
        names = self.names
        kept = names if len(names) <= 20 else names[:16] + names[-4:]
        shown = [
            quoted(name) if self.has_header else f"{name} (such as {quoted(self[name].texts()[0])})"
            for name in kept
        ]
        if len(kept) < len(names):
            shown.insert(16, f"{len(names) - len(kept):,} more")
        return ", ".join(shown)

    def empty_rows(self, known: Mapping[str, Container[str]] = {}) -> Indices:
        """The rows in which every cell is missing. A column's `known` words are values."""
        rows = np.arange(len(self) if self.matrix is None else 0)
        for name in (name for name in self.columns if name not in self.declared.flaws):
            if not len(rows):
                break
            cells = self[name]
            empty = cells.filled.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
            if empty.any() and name in known:
                empty = cells.levels(known[name])[1] < 0
            rows = rows[empty[rows]]
        return rows


def _is_index(name: str) -> bool:
    return name.isascii() and name.isdigit() and len(name) <= 10


def fold(name: str) -> str:
    name = name.replace("_x000D_", " ")  # a workbook's carriage return, as some programs leave it
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def distinct_names(names: Sequence[str], source: str) -> list[str]:
    """Column names, with blank and repeated ones named as pandas names them."""
    check_limit(len(names), MAX_COLUMNS, owner=source, unit="columns")
    taken: dict[str, int] = {}
    for j, typed in enumerate(names):
        name = stem = typed.strip() or f"Unnamed: {j}"
        while name in taken:
            taken[stem] += 1
            name = f"{stem}.{taken[stem]}"
        taken[name] = 0
    return list(taken)
