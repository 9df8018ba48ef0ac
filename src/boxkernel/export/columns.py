"""`Schema.parse` as a graph. A missing cell is NaN, and a category is its place among levels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from boxkernel.export.graph import ML, Tensor, beside, picked, where
from boxkernel.readers import counts
from boxkernel.readers.cells import MISSING
from boxkernel.readers.frames import as_table
from boxkernel.readers.numerals import is_number, readings
from boxkernel.readers.spelling import TRUTHS
from boxkernel.readers.zones import Zone
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import listed
from boxkernel.table.columns.base import UNSEEN, Column
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.date import Date
from boxkernel.table.columns.number import Number
from boxkernel.table.columns.text import Text
from boxkernel.table.operations import Operations
from boxkernel.table.schema import Schema

#: The first that can take the spaces off a string.
TEXT_OPSET = 20
_MISSING = -2
_SPACES = ("\t", "\r", "\n", "\r\n", "\xa0", " \xa0", "\xa0\xa0", "\u2009", "\u202f", "\u3000")


def is_matrix(schema: Schema) -> bool:
    """Whether the columns were those of an array of numbers, and so come as one input."""
    texts = (text for known in levels_of(schema).values() for text in known)
    has_dates = any(isinstance(column, Date) for column in schema.columns.values())
    return not (schema.has_header or schema.target or has_dates) and all(map(is_number, texts))


def levels_of(schema: Schema) -> dict[str, list[str]]:
    """The levels of each column whose value is a place among them."""
    return {name: c.levels for name, c in schema.columns.items() if isinstance(c, Category)}


def input_dtype(column: Column) -> type:
    """The type of the graph's input for a column."""
    return object if isinstance(column, Category) else float


def read_columns(
    schema: Schema, columns: Sequence[Tensor], dtypes: Mapping[str, type] | None = None
) -> Tensor:
    """From a column of doubles or of strings for each of the schema's names.

    A category comes as strings, unless `dtypes` says that its doubles were of another type.
    """
    parts = []
    for name, column in zip(schema.names, columns, strict=True):
        if isinstance(kind := schema.column(name), Category):
            dtype = (dtypes or {}).get(name, object)
            column = (
                _places(kind, schema.missing, column)
                if dtype is object
                else _places_of_values(kind, schema.missing, column, dtype)
            )
        else:
            for word in filter(is_number, schema.missing):
                column = where(column.equals(readings(word)[0]), np.nan, column)
        parts.append(_values(kind, column))
    return beside(parts)


def _values(column: Column, given: Tensor) -> Tensor:
    """A date that training had as a number may be given so too."""
    for code in column.numerals.missing if isinstance(column, Number) else ():
        given = where(given.equals(code), np.nan, given)
    if isinstance(column, Date) and (count := column.format.count):
        for code in counts.NO_DATES:
            given = where(given.equals(code), np.nan, given)
        inside = _clipped(given, *counts.bounds(count))
        return where(inside.equals(given), counts.seconds_of(inside, count, taken), given)
    return given


def features_of(schema: Schema, values: Tensor) -> Tensor:
    """`TypedTable.features`."""
    parts, done, ops = [], 0, _operations()
    for j in schema.expanding:
        parts += [values.columns(range(done, j))] if done < j else []
        parts += schema.column(schema.names[j]).expand(values.columns([j]), None, ops)
        done = j + 1
    parts += [values.columns(range(done, len(schema.names)))] if done < len(schema.names) else []
    return beside(parts) if schema.expanding else values


def under(old: Schema, new: Schema, values: Tensor) -> Tensor:
    """`TypedTable.under`, for a Schema of the same columns that may know fewer levels."""
    parts = [values.columns([j]) for j in range(len(old.names))]
    for j, name in enumerate(old.names):
        before, after = old.column(name), new.column(name)
        if isinstance(before, Category) and isinstance(after, Category) and before != after:
            parts[j] = taken(np.roll(after.places_of(before), 1), parts[j] + 1)
    return beside(parts)


def _clipped(values: Tensor, low: float, high: float) -> Tensor:
    return where(values < low, low, where(values > high, high, values))


def taken(table: np.ndarray, places: Tensor) -> Tensor:
    found = picked(table[:, None], _clipped(places.filled(0), 0, len(table) - 1).cast(np.int64))
    return where(places.then("IsNaN"), np.nan, found)


def last_below(keys: np.ndarray, values: Tensor) -> Tensor:
    """The place of the last of the rising keys that is at most each value, or else 0.

    This is a search by halves, since the runtime's own tables take no doubles.
    """
    at = 0 * values
    for power in reversed(range(len(keys).bit_length())):
        further = _clipped(at + 2**power, 0, len(keys) - 1)
        at = where(taken(keys, further) > values, at, further)
    return at


def local_times(column: Column, values: Tensor) -> Tensor:
    """A date's values as its clocks show them. Any other column's stay as they are."""
    return column.local(values, _operations()) if isinstance(column, Date) else values


def _operations() -> Operations:
    return Operations(lambda x: x.then("Sin"), _clipped, taken, _found, _offset)


def _found(places: dict[float, int], values: Tensor, default: float) -> Tensor:
    keys = np.array(sorted(places))
    at = last_below(keys, values)
    found = taken(np.array([places[key] for key in keys], float), at)
    return where(taken(keys, at).equals(values), found, default + 0 * values)


def _offset(zone: Zone, moments: Tensor) -> Tensor | float:
    if not zone.changes:
        return zone.offsets[0]
    return (moments >= zone.changes).cast() @ np.diff(zone.offsets)[:, None] + zone.offsets[0]


def check_columns(schema: Schema) -> None:
    """Refuse, with the reason, columns that no graph can read."""
    if schema.form == "text":
        raise ValueError("This model cannot be exported: it compares strings by edits.")
    if texts := [name for name, column in schema.columns.items() if isinstance(column, Text)]:
        problem = (
            f"This model cannot be exported: ONNX cannot read the free text in {listed(texts)}."
        )
        advice = (
            " Fit it again, and name the text in ",
            Setting("drop"),
            " or ",
            Setting("categorical"),
            ".",
        )
        raise ValueError(Message(problem, *advice))


def read_numbers(schema: Schema, X: Tensor) -> Tensor:
    """From a matrix of all the columns that training was given."""
    categories = levels_of(schema)
    position = {name: j for j, name in enumerate(schema.file_columns)}
    if not categories and not any(
        isinstance(c, Number) and c.numerals.missing for c in schema.columns.values()
    ):
        return X.columns([position[name] for name in schema.names])
    parts = []
    for name in schema.names:
        column = X.columns([position[name]])
        if known := categories.get(name):
            if not all(map(is_number, known)):
                raise ValueError(
                    f"The column {name!r} holds text, so each column needs an input of its own."
                )
            matches = column.equals([readings(text)[0] for text in known]).cast()
            places = matches @ (np.arange(len(known))[:, None] - UNSEEN) + UNSEEN
            column = where(column.then("IsNaN"), np.nan, places)
        parts.append(_values(schema.column(name), column))
    return beside(parts)


def _places(column: Category, missing: tuple[str, ...], texts: Tensor) -> Tensor:
    """ONNX matches strings exactly, so the column is asked how it reads the likely spellings."""
    seen = [*column.levels, *column.aliases, *TRUTHS]
    spellings = sorted({"", *MISSING, *missing}.union(*map(_spellings, seen)))
    places = _asked(column, spellings, missing)
    codes = (
        _trimmed(texts)
        .then(
            "LabelEncoder",
            domain=ML,
            keys_strings=spellings,
            values_int64s=np.nan_to_num(places, nan=_MISSING).astype(int).tolist(),
            default_int64=int(UNSEEN),
        )
        .cast()
    )
    return where(codes.equals(_MISSING), np.nan, codes)


def _places_of_values(
    column: Category, missing: tuple[str, ...], values: Tensor, dtype: type
) -> Tensor:
    """The same for numbers or truth values, which the column is asked about in their own type."""
    numbers = [
        0.0,
        1.0,
        *(readings(text)[0] for text in (*column.levels, *missing) if is_number(text)),
    ]
    likely: np.ndarray = np.unique(np.array(numbers).astype(dtype))
    places = np.nan_to_num(_asked(column, likely, missing), nan=_MISSING)
    codes = values.equals(likely).cast() @ (places[:, None] - UNSEEN) + UNSEEN
    return where(values.then("IsNaN").then("Or", codes.equals(_MISSING)), np.nan, codes)


def _asked(
    column: Category, cells: Sequence[str] | np.ndarray, missing: tuple[str, ...]
) -> np.ndarray:
    table = replace(as_table(pd.DataFrame({"cell": cells})), missing=missing)
    return np.asarray(column.parse(table["cell"]))


def _trimmed(texts: Tensor) -> Tensor:
    """The texts without the spaces around them.

    ONNX has no such operator, so each text is split into at most one piece. A blank column stands
    in where no row has a piece.
    """
    graph = texts.graph
    if graph.opset < TEXT_OPSET:
        return texts
    pieces, _ = graph.several(2, "StringSplit", texts.columns(0), maxsplit=0)
    blanks = graph.node("Expand", np.array([[""]], dtype=object), texts.then("Shape"))
    return beside([pieces, blanks]).columns([0])


def _spellings(text: str) -> set[str]:
    found = {text, text.lower(), text.upper(), text.capitalize(), text.title(), f"{text}."}
    with suppress(ValueError):  # 3 is also 3.0, in a column that has had a missing cell
        found |= {repr(float(text)), repr(float(text)).removesuffix(".0")}
    # Python takes any kind of space off a cell before training sees it, and ONNX only plain ones.
    return (
        found
        | {text + space for space in _SPACES}
        | {f"\t{text}", f"\xa0{text}", f"\xa0{text}\xa0"}
    )
