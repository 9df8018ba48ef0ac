"""From the inputs that skl2onnx declares to a model's rows.

It gives a frame as a variable for each column, under that column's name and in its type. It gives
an array as one variable.
"""

from typing import Any

from skl2onnx.common import data_types

from boxkernel.export.columns import input_dtype, read_columns, read_numbers
from boxkernel.export.graph import Graph, Tensor, beside
from boxkernel.export.model import Chain
from boxkernel.readers.table import fold
from boxkernel.runtime.wording import counted, listed, quoted
from boxkernel.table.schema import Schema


def rows_of(chain: Chain, inputs: list[Any], graph: Graph) -> Tensor:
    """The rows that the chain's first step takes. Inputs that it would misread are refused."""
    schema, encoder = chain.schema, chain.model.encoder
    if schema is None:
        if encoder.names is not None and len(inputs) > 1:
            inputs = _by_name(list(encoder.names), inputs)
        return _matrix(inputs, encoder.width, graph)
    if len(inputs) == 1 and _width(inputs[0]) != 1:
        return read_numbers(schema, _matrix(inputs, len(schema.file_columns), graph))
    if schema.has_header and (len(inputs) > 1 or len(schema.file_columns) > 1):
        return _table(schema, _by_name(schema.names, inputs), graph)
    _check_width(inputs, len(schema.file_columns))
    by_place = dict(zip(schema.file_columns, inputs, strict=True))
    return _table(schema, [by_place[name] for name in schema.names], graph)


def _by_name(names: list[str], inputs: list[Any]) -> list[Any]:
    """As in Python, letter case and spacing do not matter, and other columns are ignored."""
    exact = {variable.raw_name: variable for variable in inputs}
    loose = {fold(name): variable for name, variable in exact.items()}
    if absent := [name for name in names if fold(name) not in loose]:
        raise ValueError(
            f"This model cannot be converted: it needs {listed(absent)}, but the inputs are "
            f"{listed(list(exact))}."
        )
    return [exact.get(name, loose[fold(name)]) for name in names]


def _table(schema: Schema, inputs: list[Any], graph: Graph) -> Tensor:
    """From a variable for each of the schema's names."""
    columns, dtypes = [], {}
    for name, variable in zip(schema.names, inputs, strict=True):
        if _is_text(variable) and input_dtype(schema.column(name)) is object:
            columns.append(Tensor(graph, variable.onnx_name))
        else:
            columns.append(_numbers(variable, graph))
            dtypes[name] = data_types.guess_numpy_type(variable.type)
    return read_columns(schema, columns, dtypes)


def _matrix(inputs: list[Any], width: int | None, graph: Graph) -> Tensor:
    _check_width(inputs, width)
    return beside([_numbers(variable, graph) for variable in inputs])


def _numbers(variable: Any, graph: Graph) -> Tensor:
    if _is_text(variable):
        raise ValueError(
            f"This model cannot be converted: the input {quoted(variable.raw_name)} is text, and "
            "ONNX cannot read numbers or dates from text. Give it as numbers, such as 0.12 for "
            '"12%", and a date as seconds since 1970.'
        )
    return Tensor(graph, variable.onnx_name).cast()


def _is_text(variable: Any) -> bool:
    return isinstance(variable.type, data_types.StringTensorType)


def _width(variable: Any) -> int | None:
    """None until skl2onnx has worked out the shape of an earlier step's output."""
    shape = list(getattr(variable.type, "shape", None) or ())
    return shape[1] if len(shape) == 2 and isinstance(shape[1], int) else None


def _check_width(inputs: list[Any], width: int | None) -> None:
    widths = list(map(_width, inputs))
    if width and all(widths) and (given := sum(filter(None, widths))) != width:
        raise ValueError(
            f"This model cannot be converted: it was fitted on {counted(width, 'column')}, but "
            f"the inputs have {given:,}."
        )
