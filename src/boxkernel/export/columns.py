"""`Schema.parse` as a graph. A missing cell is NaN, and a category is its place among levels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from boxkernel.export.graph import ML, Tensor, beside, picked, where
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import listed
from boxkernel.table import calendar
from boxkernel.table.calendar import Operations
from boxkernel.table.columns.base import Column
from boxkernel.table.columns.category import UNSEEN, Category
from boxkernel.table.columns.date import Date
from boxkernel.table.columns.number import Number
from boxkernel.table.columns.text import Text
from boxkernel.table.doubts import Doubts
from boxkernel.table.frames import from_frame
from boxkernel.table.numbers import MISSING, is_number, readings
from boxkernel.table.schema import Schema
from boxkernel.table.spelling import TRUTHS

#: The first that can take the spaces off a string.
TEXT_OPSET = 20
_MISSING = -2
_SPACES = ("\t", "\r", "\n", "\r\n", "\xa0", " \xa0", "\xa0\xa0", "\u2009", "\u202f", "\u3000")


def is_matrix(schema: Schema) -> bool:
    """Whether the columns were those of an array of numbers, and so come as one input."""
    texts = (text for known in schema.categories.values() for text in known)
    has_dates = any(isinstance(column, Date) for column in schema.columns.values())
    return not (schema.has_header or schema.target or has_dates) and all(map(is_number, texts))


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
        parts.append(_without_codes(kind, column))
    return beside(parts)


def _without_codes(column: Column, values: Tensor) -> Tensor:
    for code in column.missing_values if isinstance(column, Number) else ():
        values = where(values.equals(code), np.nan, values)
    return values


def features_of(schema: Schema, values: Tensor) -> Tensor:
    """`TypedTable.features`. Only a date has features other than its value."""
    if not any(isinstance(column, Date) for column in schema.columns.values()):
        return values
    ops = Operations(lambda x: x.then("Sin"), _taken)
    parts = []
    for j, name in enumerate(schema.names):
        column, value = schema.column(name), values.columns([j])
        if isinstance(column, Date):
            parts += calendar.features_of(column.local(value, ops), column.parts, ops)
        else:
            parts.append(value)
    return beside(parts)


def _taken(table: np.ndarray, places: Tensor) -> Tensor:
    found = picked(table[:, None], places.filled(0).cast(np.int64))
    return where(places.then("IsNaN"), np.nan, found)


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
    categories = schema.categories
    position = {name: j for j, name in enumerate(schema.file_columns)}
    if not categories and not any(
        isinstance(c, Number) and c.codes for c in schema.columns.values()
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
        parts.append(_without_codes(schema.column(name), column))
    return beside(parts)


def _places(column: Category, missing: tuple[str, ...], texts: Tensor) -> Tensor:
    """ONNX matches strings exactly, so the column is asked how it reads the likely spellings."""
    seen = [*column.levels, *column.spellings, *TRUTHS]
    spellings = sorted({"", *MISSING, *missing}.union(*map(_spellings, seen)))
    table = replace(from_frame(pd.DataFrame({"cell": spellings})), missing=missing)
    places = column.parse(table, "cell", Doubts()).numbers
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
    table = replace(from_frame(pd.DataFrame({"cell": likely})), missing=missing)
    places = np.nan_to_num(column.parse(table, "cell", Doubts()).numbers, nan=_MISSING)
    codes = values.equals(likely).cast() @ (places[:, None] - UNSEEN) + UNSEEN
    return where(values.then("IsNaN").then("Or", codes.equals(_MISSING)), np.nan, codes)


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
