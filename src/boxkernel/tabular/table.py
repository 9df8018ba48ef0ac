"""A table as it was read: named columns of cells, and the line that each row came from."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from boxkernel.runtime.limits import MAX_COLUMNS, check_limit
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import listed, quoted
from boxkernel.tabular.numbers import MISSING, is_number, readings, shown_mark

BATCH_CELLS = 200_000
Row = TypeVar("Row")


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
    missing: tuple[str, ...] = ()  # words for a missing cell, beside the usual ones
    nominal: frozenset[str] = field(default_factory=frozenset)  # declared as categories
    amounts: frozenset[str] = field(default_factory=frozenset)  # known not to be classes
    matrix: sparse.csr_matrix | None = None
    matrix_names: list[str] | None = None
    order: list[str] | None = None  # of all the names, where a file mixes the two kinds of column

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        """In the file's order."""
        return self.order or [*self.columns, *self.matrix_positions]

    def where(self, row: int, name: str) -> str:
        return f"{self.source}, {self.line_word} {self.lines[row]}, column {quoted(name)}"

    def take(self, rows: np.ndarray) -> "Table":
        return replace(
            self,
            columns={name: cells.take(rows) for name, cells in self.columns.items()},
            lines=self.lines[rows],
            matrix=None if self.matrix is None else self.matrix[rows],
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
        if self.matrix is not None and self.matrix_names is None and _is_index(name):
            return name
        return self._folded.get(fold(name))

    def require(self, name: str, option: str) -> str:
        """The column that an option names, by its name or else by its position from 1."""
        names = self.names
        if (found := self.find(name)) is not None:
            return found
        if _is_index(name) and 1 <= int(name) <= len(names):
            return names[int(name) - 1]
        advice = "" if self.has_header else " No header was found; see --header and --skip."
        if self.has_header and (close := get_close_matches(name[:100], names, 1, 0.7)):
            advice = f" Did you mean {quoted(close[0])}?"
        raise ValueError(
            f"{self.source} has no column {quoted(name)} ({option}). "
            f"Its columns are {self.overview()}.{advice}"
        )

    def require_all(self, lists: Sequence[str], option: str) -> list[str]:
        """The columns that an option lists. A comma parts names unless it belongs to one."""
        parts = (p for text in lists for p in ([text] if self.find(text) else text.split(",")))
        return list(dict.fromkeys(self.require(part.strip(), option) for part in parts))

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

    def levels(self, name: str) -> tuple[list[str], np.ndarray]:
        """A column's distinct texts, and each row's place among them: -1 for a missing cell."""
        coded = self._filled(name).dictionary_encode()
        if gaps := {readings(word)[0] for word in self.missing if is_number(word)}:
            texts = coded.dictionary.to_pylist()  # -999 may have been saved as -999.0
            alike = [text for text in texts if readings(text)[self.decimal == ","] in gaps]
            coded = self._filled(name, alike).dictionary_encode()
        return coded.dictionary.to_pylist(), coded.indices.fill_null(-1).to_numpy()

    def _filled(self, name: str, also_missing: Sequence[str] = ()) -> pa.Array:
        text = self.cells(name).cast(pa.large_string())
        gaps = pc.is_in(text, pa.array([*MISSING, *self.missing, *also_missing], text.type))
        # Not if_else, which garbles a slice of strings in older releases of Arrow.
        return text.take(pa.array(np.arange(len(text)), mask=gaps.to_numpy(zero_copy_only=False)))

    def parse(self, name: str, unit: str = "") -> tuple[np.ndarray, np.ndarray]:
        """A column's values, NaN where there is none, and which rows hold a word instead."""
        values = self._parse_plain(name)
        words = np.zeros(len(self), bool)
        if values is None:
            values, words = self._parse_typed(name, unit)
        if self.missing:
            values = np.where(
                np.isin(values, [readings(word)[0] for word in self.missing]), np.nan, values
            )
        return values, words | np.isinf(values)

    def numbers(self, name: str, unit: str = "", advice: str = "") -> np.ndarray:
        """A column's values. A word among them is an error that names its line."""
        values, words = self.parse(name, unit)
        if words.any():
            rows, texts = np.flatnonzero(words), self.typed(name)
            strays = list(dict.fromkeys(texts[row] for row in rows))
            others = f" ({len(rows):,} cells hold {listed(strays, 5)})" if len(rows) > 1 else ""
            raise ValueError(
                f"{self.where(rows[0], name)}: {quoted(strays[0])} is not a finite number{others}. "
                f"Correct it, or name it with --missing{advice}."
            )
        return values

    def _parse_plain(self, name: str) -> np.ndarray | None:
        """The quick way, for columns that are typed or hold nothing but plain numbers."""
        cells = self.cells(name)
        if not pa.types.is_large_string(cells.type):
            return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        cells = self._filled(name)
        if self.decimal != "." and pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        if self.decimal == ",":
            cells = pc.replace_substring(cells, ",", ".")
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return None

    def _parse_typed(self, name: str, unit: str) -> tuple[np.ndarray, np.ndarray]:
        texts, codes = self.levels(name)
        pairs = [readings(text, unit) for text in texts]
        mark = shown_mark(pairs) or self.decimal
        point, comma = np.array([*pairs, (np.nan, np.nan)])[codes].T
        values = comma if mark == "," else point
        words = np.isnan(values) & (codes >= 0)
        unsure = np.isfinite(point) & np.isfinite(comma) & (point != comma)
        if mark is None and unsure.any() and not words.any():
            row = int(unsure.argmax())
            raise ValueError(
                f"{self.where(row, name)}: {quoted(texts[codes[row]])} may be {point[row]:.15g} or "
                f"{comma[row]:.15g}. Give the decimal mark: --decimal point or --decimal comma."
            )
        percent = np.array([*(text.endswith("%") for text in texts), False])[codes]
        bare = ~percent & (np.abs(values) > 1)
        if bare.any() and percent.sum() > bare.sum():
            row = int(bare.argmax())
            warn(
                f"{self.where(row, name)}: {quoted(texts[codes[row]])} lacks the % of the other "
                f"cells, so it is read as {values[row]:,.0%}."
            )
        return values, words


def _is_index(name: str) -> bool:
    return name.isascii() and name.isdigit() and len(name) <= 10


def fold(name: str) -> str:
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


def text_cells(texts: Iterable[str | None]) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))


def typed_cells(values: Any) -> pa.Array:
    """A column of Parquet or of a data frame: numbers stay numbers, and all else is text."""
    try:
        cells = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return text_cells([None if value is None else str(value) for value in values])
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells
    if not pa.types.is_boolean(cells.type):
        with suppress(pa.ArrowException):
            return pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    return text_cells([None if value is None else str(value) for value in cells.to_pylist()])


def batch_rows(width: int) -> int:
    """Rows a batch: few enough to bound memory, and enough to pay for a pass over the columns."""
    return min(max(BATCH_CELLS // max(width, 1), 128), 20_000)


def batches(rows: Iterable[Row], width: int) -> Iterator[list[Row]]:
    batch, size = [], batch_rows(width)
    for row in rows:
        batch.append(row)
        if len(batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch


def concatenate(parts: list[Table]) -> Table:
    first = parts[0]
    matrices = [part.matrix for part in parts]
    return replace(
        first,
        columns={
            name: pa.concat_arrays([part.columns[name] for part in parts]) for name in first.columns
        },
        lines=np.concatenate([part.lines for part in parts]),
        decimal=parts[-1].decimal,
        matrix=None if first.matrix is None else sparse.vstack(matrices, format="csr"),
    )
