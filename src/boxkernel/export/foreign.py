"""Our estimators as steps of a graph that skl2onnx builds. It finds these through `convertible`.

Whatever the pipeline's own type of number, each step computes in doubles and casts its results.
"""

from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types

from boxkernel.export.columns import input_dtype, read_columns, read_numbers
from boxkernel.export.graph import ML, ML_OPSET, Graph, Tensor, beside, numbered
from boxkernel.export.model import Chain, Port, storable

_OLDEST_OPSET = 13
_ALIAS, _ZIPPED = "Boxkernel", "output_probability"
_TYPES = {
    "i": data_types.Int64TensorType,
    "O": data_types.StringTensorType,
}


def declare_outputs(model: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    """The variables, named and shaped as skl2onnx has them for scikit-learn's estimators."""
    # Only a registered class may have options, and every Pipeline sets this one.
    options, shapes = {"zipmap": [True, False]}, model.onnx_shape_calculator()
    update_registered_converter(
        type(model), _ALIAS, shapes, convert, options=options, parser=_parse
    )
    ports, kinds = _build(model, inputs, Graph(numbered())), {}
    for name, (_, dtype, width) in ports.items():
        kind = _TYPES.get(np.dtype(dtype).kind, _real(inputs))
        kinds[name] = kind([None] if name == "label" else [None, width or 1])
    if "probabilities" in ports and scope.get_options(model, {"zipmap": True})["zipmap"]:
        by_class = data_types.DictionaryType(kinds["label"], data_types.FloatTensorType())
        kinds = {"output_label": kinds["label"], _ZIPPED: data_types.SequenceType(by_class)}
    return [scope.declare_local_variable(name, kind) for name, kind in kinds.items()]


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(_ALIAS, model)
    operator.inputs = inputs
    for variable in declare_outputs(model, scope, inputs):
        operator.outputs.append(variable)
    return operator.outputs


def convert(scope: Any, operator: Any, container: Any) -> None:
    """Add the nodes of one of our estimators."""
    if (opset := container.target_opset_onnx) < _OLDEST_OPSET:
        raise ValueError(f"boxkernel needs a target_opset of {_OLDEST_OPSET} or more, not {opset}.")
    graph = Graph(scope.get_unique_variable_name, opset)
    ports = _build(operator.raw_operator, operator.inputs, graph)
    for (name, (tensor, dtype, width)), variable in zip(
        ports.items(), operator.outputs, strict=True
    ):
        if name != "label" and width is None:
            tensor = tensor.layer()
        if variable.raw_name == _ZIPPED:
            _zip(tensor, operator.raw_operator.classes_, variable.onnx_name)
        elif np.dtype(dtype) == float:
            tensor.cast(data_types.guess_numpy_type(variable.type)).called(variable.onnx_name)
        else:
            tensor.called(variable.onnx_name)
    container.nodes += graph.nodes
    container.initializers += graph.constants
    container.node_domain_version_pair_sets |= {
        (node.domain, ML_OPSET if node.domain == ML else opset) for node in graph.nodes
    }


def _zip(probabilities: Tensor, classes: np.ndarray, output: str) -> None:
    labels = storable(classes)
    key, kind = ("strings", str) if labels.dtype == object else ("int64s", int)
    keys: dict[str, Any] = {f"classlabels_{key}": list(map(kind, labels))}
    singles = probabilities.cast(np.float32)
    singles.graph.nodes.append(
        helper.make_node("ZipMap", [singles.name], [output], domain=ML, **keys)
    )


def _real(inputs: list[Any]) -> Any:
    single, double = data_types.FloatTensorType, data_types.DoubleTensorType
    kinds = {type(variable.type) for variable in inputs}
    return single if single in kinds and double not in kinds else double


def _build(model: Any, inputs: list[Any], graph: Graph) -> dict[str, Port]:
    chain = Chain.of(model)
    ports = chain.outputs(_rows(chain, inputs, graph))
    if "scores" not in ports:
        return {"variable": next(iter(ports.values()))}
    # As for scikit-learn's SVC, the scores stand in where there are no probabilities.
    second = "probabilities" if "probabilities" in ports else "scores"
    label = ports["prediction"]
    if label.dtype.kind != "O":  # skl2onnx knows labels only as strings or whole numbers
        label = Port(label.tensor.cast(np.int64), np.dtype(np.int64), None)
    return {"label": label, second: ports[second]}


def _rows(chain: Chain, inputs: list[Any], graph: Graph) -> Tensor:
    """skl2onnx gives a frame as a variable for each column, in order, and an array as one."""
    schema, tensors = chain.schema, [Tensor(graph, variable.onnx_name) for variable in inputs]
    if schema is None or len(inputs) != len(schema.file_columns):
        X = beside([tensor.cast() for tensor in tensors])
        return read_numbers(schema, X) if schema else X
    given = dict(zip(schema.file_columns, tensors, strict=True))
    columns = [given[name].cast(input_dtype(schema.column(name))) for name in schema.names]
    return read_columns(schema, columns)
