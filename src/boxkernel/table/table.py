"""A table as it was read: named columns of cells, and the line that each row came from."""

import unicodedata
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from boxkernel.runtime.limits import MAX_COLUMNS, check_limit
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed, quoted
from boxkernel.table.cells import is_text
from boxkernel.table.numbers import (
    MISSING,
    is_number,
    readings,
)

#: A column of one of these names is the target, unless another is named.
USUAL_NAMES = ("label", "target", "class", "y")


@dataclass(frozen=True)
class Table:
    """Cells stay text until their column's role is known, so labels keep their spelling.

    A sparse file keeps its numeric columns in `matrix`. Where `matrix_names` is None, they are
    named by their index, as in LIBSVM text, and any index that is absent is a column of zeros.
    """

    source: str
    columns: dict[str, pa.Array]
    lines: np.ndarray
    line_word: str = "line"
    has_header: bool = True
    decimal: str | None = "."  # for cells such as 1,234; None where the file does not show it
    point_lead: float = 0  # of the file's cells; infinite if the decimal mark is declared
    separator: str | None = None
    has_nulls: bool = False  # whether the format marks missing cells, so that NA may be a word
    missing: tuple[str, ...] = ()  # words for a missing cell, beside the usual ones
    matrix: sparse.csr_matrix | None = None
    matrix_names: list[str] | None = None
    order: list[str] | None = None  # of all the names, where a file mixes the two kinds of column
    # What the file declares, which wins over what its cells suggest.
    nominal: frozenset[str] = frozenset()  # categories, each just as it is spelt
    amounts: frozenset[str] = frozenset()  # numbers that are not classes
    texts: frozenset[str] = frozenset()  # text, even where it looks like numbers
    flaws: Mapping[str, str] = field(default_factory=dict)  # why a column is not a feature
    date_formats: Mapping[str, str] = field(default_factory=dict)  # as strptime takes them
    target: str | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        """The columns' names, in the file's order."""
        return self.order or [*self.columns, *self.matrix_positions]

    @property
    def is_file(self) -> bool:
        """Whether the options for reading a file apply, which a caller's own rows do not have."""
        return self.source != "X"

    @property
    def size(self) -> str:
        """The number of rows in words. scikit-learn's checks look for the word "sample"."""
        return counted(len(self), "row" if self.is_file else "sample")

    @property
    def is_indexed(self) -> bool:
        """Whether the columns go by number, as in LIBSVM text."""
        return self.matrix is not None and self.matrix_names is None

    def indices_used(self) -> np.ndarray:
        """The columns of the sparse matrix that hold anything but zeros."""
        assert self.matrix is not None
        return np.unique(self.matrix.indices[self.matrix.data != 0])

    def where(self, row: int, name: str) -> str:
        return f"{self.source}, {self.line_word} {self.lines[row]}, column {quoted(name)}"

    def take(self, rows: np.ndarray) -> "Table":
        return replace(
            self,
            columns={name: cells.take(rows) for name, cells in self.columns.items()},
            lines=self.lines[rows],
            matrix=None if self.matrix is None else self.matrix[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    @cached_property
    def matrix_positions(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.matrix_names or [])}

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

    def require_filled(self, name: str, missing: np.ndarray, option: Setting) -> None:
        """Refuse the first of the `missing` rows, in a column that the option needs whole."""
        if missing.any():
            problem = f"{self.where(int(missing.argmax()), name)}: the cell is missing, but "
            raise ValueError(Message(problem, option, " needs one in every row."))

    def overview(self) -> str:
        """The columns, for a message. A target is most often the first or the last of them."""
        names = self.names
        kept = names if len(names) <= 20 else names[:16] + names[-4:]
        shown = [
            quoted(name) if self.has_header else f"{name} (such as {quoted(self.typed(name)[0])})"
            for name in kept
        ]
        if len(kept) < len(names):
            shown.insert(16, f"{len(names) - len(kept):,} more")
        return ", ".join(shown)

    def matrix_position(self, name: str) -> int:
        return int(name) if self.matrix_names is None else self.matrix_positions[name]

    def cells(self, name: str) -> pa.Array:
        if name in self.columns:
            return self.columns[name]
        assert self.matrix is not None
        j = self.matrix_position(name)
        return pa.array(self.matrix[:, j : j + 1].toarray().ravel(), from_pandas=True)

    def typed(self, name: str) -> list[str]:
        """A column's cells as they were typed."""
        return self.cells(name).cast(pa.large_string()).fill_null("").to_pylist()

    def levels(
        self, name: str, known: Container[str] | None = None
    ) -> tuple[list[str], np.ndarray]:
        """A column's distinct texts, and each row's place among them: -1 for a missing cell.

        A word such as NA is not missing if it is one of the `known` levels, or a declared one.
        """
        if known is not None:
            return self._levels(name, known)
        # Each kind of column asks in turn, so the last column's answer is kept.
        if name not in self._last_levels:
            self._last_levels.clear()
            declared = set(MISSING) - {"", "?"} if name in self.nominal else ()
            self._last_levels[name] = self._levels(name, declared)
        return self._last_levels[name]

    @cached_property
    def _last_levels(self) -> dict[str, tuple[list[str], np.ndarray]]:
        return {}

    def _levels(self, name: str, known: Container[str]) -> tuple[list[str], np.ndarray]:
        coded = self.cells(name).cast(pa.large_string()).dictionary_encode()
        texts = coded.dictionary.to_pylist()
        missing = {word for word in MISSING if word not in known}.union(self.missing)
        if numbers := {readings(word)[0] for word in self.missing if is_number(word)}:
            # -999 may have been saved as -999.0.
            missing |= {text for text in texts if readings(text)[self.decimal == ","] in numbers}
        kept = np.array([*(text not in missing for text in texts), False])
        places = np.where(kept, kept.cumsum() - 1, -1)
        return list(compress(texts, kept)), places[coded.indices.fill_null(-1).to_numpy()]

    def empty_rows(self, known: Container[str] = ()) -> np.ndarray:
        """The rows in which every cell is missing. The `known` words, such as NA, are values."""
        rows = np.arange(len(self) if self.matrix is None else 0)
        words = pa.array(
            [w for w in (*MISSING, *self.missing) if w not in known], pa.large_string()
        )
        for name in self.columns.keys() - self.flaws.keys():
            if not len(rows):
                break
            cells = self.columns[name].take(rows)
            is_missing = cells.is_null(nan_is_null=True)
            if is_text(cells):
                is_missing = pc.or_(is_missing, pc.is_in(cells, words))
            rows = rows[is_missing.to_numpy(zero_copy_only=False)]
        return rows

    def has_text(self, name: str) -> bool:
        """Whether a column holds text, which may spell numbers, and not stored numbers."""
        return name in self.columns and is_text(self.columns[name])

    def matching(self, name: str, test: Any, text: str) -> np.ndarray:
        """Which rows pass a test of Arrow's, such as `ends_with`. A stored number passes none."""
        if not self.has_text(name):
            return np.zeros(len(self), bool)
        return test(self.columns[name], text).fill_null(False).to_numpy(zero_copy_only=False)

    @cached_property
    def parsed(self) -> dict[str, dict[Any, Any]]:
        """Where `parsing` keeps its answers for this table."""
        return {}

    def refuse_words(self, name: str, words: np.ndarray, wanted: str, advice: str = "") -> None:
        """Raise an error that names the first of these rows, whose cell is not what is `wanted`."""
        if not words.any():
            return
        rows, texts = np.flatnonzero(words), self.typed(name)
        strays = list(dict.fromkeys(texts[row] for row in rows))
        others = f" ({len(rows):,} cells hold {listed(strays, 5)})" if len(rows) > 1 else ""
        problem = f"{self.where(rows[0], name)}: {quoted(strays[0])} is not {wanted}"
        naming = Message(", or name it with ", Setting("missing")) if self.is_file else ""
        raise ValueError(Message(f"{problem}{others}. Correct it", naming, advice, "."))

    @cached_property
    def missing_words(self) -> pa.Array:
        return pa.array([*MISSING, *self.missing], pa.large_string())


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
