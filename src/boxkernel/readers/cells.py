"""One column of a table, and what its cells can be asked."""

import math
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boxkernel.readers.arrays import TEXT, as_text, cast_to_floats, plain, to_arrow
from boxkernel.readers.numerals import is_number, readings
from boxkernel.runtime.arrays import Floats, Indices, Mask
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import listed, quoted

#: Words for a missing cell. In a column of categories, one of them may be a level.
MISSING = frozenset(("?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"))
_SAMPLE = 1000  # rows
_WHOLE = {int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])}
_REAL = {float, np.float64, np.float32, *_WHOLE}


class DecimalMark(NamedTuple):
    """What a file shows of its decimal mark."""

    #: The `point_lead` of its cells. It is infinite if the mark is declared.
    lead: float = 0
    #: The mark that goes with its separator, if any does.
    usual: str = ""


@dataclass(kw_only=True, eq=False)
class Origin:
    """Where rows came from, and what is known there of how their text is written."""

    source: str
    lines: Indices
    line_word: str = "row"
    has_header: bool = True
    decimal: DecimalMark = DecimalMark()  # noqa: RUF009
    #: The user's own words for a missing cell.
    missing: tuple[str, ...] = ()

    @property
    def is_file(self) -> bool:
        """Whether the options for reading a file apply, which a caller's own rows do not have."""
        return self.source != "X"


class Cells:
    """A column keeps its type. Text stays text until its role is known, so labels keep their form.

    `given` is an Arrow array, or anything that makes one. The cell of a single row stays a Python
    value in a list for as long as it can, since an array costs more than the rest of its reading.
    """

    def __init__(self, origin: Origin, name: str, given: Any, declared: Any = None) -> None:
        self.origin = origin
        self.name = name
        self.given = given
        #: The notation that the file's format declares for the column, if any.
        self.declared = declared

    def __len__(self) -> int:
        return len(self.origin.lines)

    @cached_property
    def stored(self) -> pa.Array:
        return to_arrow(self.given)

    @cached_property
    def array(self) -> pa.Array:
        """Numbers, times, durations or text."""
        return plain(self.stored)

    @property
    def is_text(self) -> bool:
        return self.array.type == TEXT

    @property
    def is_category(self) -> bool:
        """Whether the frame or the file declares categories."""
        return pa.types.is_dictionary(self.stored.type)

    def stored_numbers(self) -> Floats | list[float] | None:
        """The values, if they are stored as numbers and none is infinite."""
        if type(self.given) is list and len(self.given) == 1:
            cell = math.nan if self.given[0] is None else self.given[0]
            return [cell] if type(cell) in _REAL and not abs(cell) > 1e38 else None
        if not (pa.types.is_integer(self.array.type) or pa.types.is_floating(self.array.type)):
            return None
        values = self.array.to_numpy(zero_copy_only=False).astype(float, copy=False)
        return None if np.isinf(values).any() else values

    def mapped(self, function: Callable[[str], float]) -> Floats | list[float]:
        """A function of each cell's text, which is "" for an empty cell."""
        if type(self.given) is list and len(self.given) == 1 and not self.origin.missing:
            cell = self.given[0]
            if type(cell) is str or type(cell) is bool or type(cell) in _WHOLE:
                return [function(str(cell).strip())]
            if cell is None or (isinstance(cell, float) and (math.isnan(cell) or cell % 1 == 0)):
                return [function("" if cell is None or math.isnan(cell) else f"{cell:.0f}")]
        texts, codes = self.spellings
        values = np.full(len(texts) + 1, function(""), float)
        is_used = np.zeros(len(values), bool)
        is_used[codes] = True
        values[:-1][is_used[:-1]] = list(map(function, compress(texts, is_used)))
        return values[codes]

    @cached_property
    def spellings(self) -> tuple[list[str], Indices]:
        """The distinct texts, and each row's place among them: -1 for an empty cell.

        A declared category may be among them although no row has it.
        """
        coded = self.stored if self.is_category else self.array.dictionary_encode()
        texts = [(text or "").strip() for text in as_text(plain(coded.dictionary)).to_pylist()]
        empty = {"", *self.origin.missing}
        if numbers := {readings(word)[0] for word in self.origin.missing if is_number(word)}:
            # -999 may have been saved as -999.0, or as -999,0.
            empty |= {text for text in texts if numbers.intersection(readings(text))}
        if pa.types.is_floating(coded.dictionary.type):
            empty.add("nan")
        places: dict[str, int] = {}
        found = [-1 if text in empty else places.setdefault(text, len(places)) for text in texts]
        codes = coded.indices.fill_null(len(texts)) if coded.null_count else coded.indices
        return list(places), np.array([*found, -1])[codes.to_numpy()]

    def levels(self, known: Container[str] = ()) -> tuple[list[str], Indices]:
        """The texts that rows have, and each row's place among them: -1 for a missing cell.

        A word such as NA is not missing if it is one of the `known` levels, or a declared one.
        """
        texts, codes = self.spellings
        known = MISSING - {"?"} if self.is_category else known
        kept = np.array([*(text not in MISSING or text in known for text in texts), False])
        kept[:-1] &= np.bincount(codes + 1, minlength=len(kept))[1:] > 0
        return list(compress(texts, kept)), np.where(kept, kept.cumsum() - 1, -1)[codes]

    @cached_property
    def sample(self) -> list[str]:
        """The distinct texts of some rows that are not missing."""
        array = self.filled.drop_null()
        rows = np.arange(len(array))[:: 1 + len(array) // _SAMPLE]
        return list(dict.fromkeys(as_text(array.take(rows)).to_pylist()))

    @cached_property
    def filled(self) -> pa.Array:
        """The `array`, with text trimmed, and with a null for each word for a missing cell."""
        if not self.is_text:
            return self.array
        array = pc.utf8_trim_whitespace(self.array)
        words = pa.array(["", *MISSING, *self.origin.missing], TEXT)
        missing = pc.is_in(array, words).to_numpy(zero_copy_only=False)
        # Not if_else, which garbles a slice of strings in older releases of Arrow.
        return array.take(pa.array(np.arange(len(array)), mask=missing)) if missing.any() else array

    @cached_property
    def plain_numbers(self) -> Floats | None:
        """The values, if the cells are text that holds nothing but numbers such as -1.5."""
        return cast_to_floats(self.filled) if self.is_text else None

    def matching(self, test: Any, text: str) -> Mask:
        """Which rows pass a test of Arrow's, such as `ends_with`. A stored number passes none."""
        if not self.is_text:
            return np.zeros(len(self), bool)
        return test(self.filled, text).fill_null(False).to_numpy(zero_copy_only=False)

    def texts(self) -> list[str]:
        """Each cell as it was typed."""
        return [(text or "").strip() for text in as_text(self.array).to_pylist()]

    def where(self, row: int) -> str:
        place = f"{self.origin.line_word} {self.origin.lines[row]}"
        return f"{self.origin.source}, {place}, column {quoted(self.name)}"

    def refuse(self, rows: Mask, *problem: str | Setting) -> None:
        """Raise an error that names the first of these rows, its cell, and then the problem."""
        if rows.any():
            row = int(rows.argmax())
            raise ValueError(Message(f"{self.where(row)}: {quoted(self.texts()[row])} ", *problem))

    def refuse_words(self, words: Mask, wanted: str, advice: str = "") -> None:
        """As `refuse`, for cells that are not what is `wanted`."""
        if words.any():
            strays = listed(list(dict.fromkeys(compress(self.texts(), words))), 5)
            others = f" ({words.sum():,} cells hold {strays})" if words.sum() > 1 else ""
            naming = (", or name it with ", Setting("missing")) if self.origin.is_file else ()
            self.refuse(words, f"is not {wanted}{others}. Correct it", *naming, advice, ".")

    def require_filled(self, missing: Mask, option: Setting) -> None:
        """Refuse the first of the `missing` rows, in a column that the option needs whole."""
        if missing.any():
            problem = f"{self.where(int(missing.argmax()))}: the cell is missing, but "
            raise ValueError(Message(problem, option, " needs one in every row."))
