"""Our estimators as steps of a graph that skl2onnx builds. It finds these by `registration`.

Whatever the pipeline's own type of number, each step computes in doubles and casts its results.
"""

from typing import Any

import numpy as np
from skl2onnx.common import data_types

from boxkernel.export.foreign_inputs import rows_of
from boxkernel.export.graph import ML_OPSET, Graph, Tensor, beside, numbered
from boxkernel.export.model import Chain, Port, storable
from boxkernel.export.registration import ALIAS
from boxkernel.model.coding import Classes

_OLDEST_OPSET = 13
_TYPES = {
    "i": data_types.Int64TensorType,
    "O": data_types.StringTensorType,
}


def parse(scope: Any, model: Any, inputs: list[Any]) -> list[Any]:
    """The outputs, named and shaped as skl2onnx has them for scikit-learn's estimators."""
    options = scope.get_options(model, {"zipmap": True, "raw_scores": False})
    ports = _build(model, inputs, Graph(numbered()), raw_scores=options["raw_scores"])
    is_zipped = "probabilities" in ports and options["zipmap"]
    real = data_types.FloatTensorType if is_zipped else _real(inputs)  # ZipMap takes no doubles
    operator = scope.declare_local_operator(ALIAS, model)
    operator.inputs = inputs
    for name, (_, dtype, width) in ports.items():
        kind = _TYPES.get(np.dtype(dtype).kind, real)
        shape = [None] if name == "label" else [None, width or 1]
        operator.outputs.append(scope.declare_local_variable(name, kind(shape)))
    return _zipped(scope, operator.outputs, model.classes_) if is_zipped else operator.outputs


def _zipped(scope: Any, outputs: list[Any], classes: np.ndarray) -> list[Any]:
    """The probabilities by class. As a step of its own, it stays last inside a GridSearchCV too."""
    operator, labels = scope.declare_local_operator("SklearnZipMap"), _labels(classes)
    operator.inputs = outputs
    key = "classlabels_strings" if labels.dtype == object else "classlabels_int64s"
    setattr(operator, key, labels.tolist())
    label = type(outputs[0].type)([None])
    by_class = data_types.DictionaryType(label, data_types.FloatTensorType())
    kinds = {"output_label": label, "output_probability": data_types.SequenceType(by_class)}
    for name, kind in kinds.items():
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return operator.outputs


def convert(scope: Any, operator: Any, container: Any) -> None:
    """Add the nodes of one of our estimators."""
    if (opset := container.target_opset_onnx) < _OLDEST_OPSET:
        raise ValueError(f"boxkernel needs a target_opset of {_OLDEST_OPSET} or more, not {opset}.")
    graph, model = Graph(scope.get_unique_variable_name, opset), operator.raw_operator
    raw_scores = container.get_options(model, {"raw_scores": None})["raw_scores"]
    ports = _build(model, operator.inputs, graph, raw_scores=bool(raw_scores))
    for (name, (tensor, dtype, width)), variable in zip(
        ports.items(), operator.outputs, strict=True
    ):
        if name != "label" and width is None:
            tensor = tensor.layer()
            # A classifier around ours declares its own variable, and gives it no width.
            if name == "scores" and list(variable.type.shape or ())[1:] != [1]:
                tensor = _for_both_classes(tensor, as_shares=raw_scores is False)
        if np.dtype(dtype) == float:
            tensor = tensor.cast(data_types.guess_numpy_type(variable.type))
        tensor.called(variable.onnx_name)
    container.nodes += graph.nodes
    container.initializers += graph.constants
    container.node_domain_version_pair_sets |= {
        ("", opset),
        *((domain, ML_OPSET) for domain in graph.domains),
    }


def _for_both_classes(score: Tensor, *, as_shares: bool) -> Tensor:
    """Classifiers around ours read the second of two columns.

    OneVsRestClassifier takes them for probabilities, and so needs numbers from 0 to 1.
    """
    both = beside([-score, score])
    return both.then("Softmax", axis=1) if as_shares else both


def _real(inputs: list[Any]) -> Any:
    single, double = data_types.FloatTensorType, data_types.DoubleTensorType
    kinds = {type(variable.type) for variable in inputs}
    return single if single in kinds and double not in kinds else double


def _labels(classes: np.ndarray) -> np.ndarray:
    """skl2onnx knows labels only as strings or whole numbers."""
    labels = storable(classes)
    return labels if labels.dtype == object else labels.astype(np.int64)


def _build(model: Any, inputs: list[Any], graph: Graph, *, raw_scores: bool) -> dict[str, Port]:
    chain = Chain.of(model)
    coding = chain.model.coding
    labels = _labels(coding.labels) if isinstance(coding, Classes) else None
    ports = chain.outputs(rows_of(chain, inputs, graph), labels)
    if "scores" not in ports:
        return {"variable": next(iter(ports.values()))}
    # As for scikit-learn's SVC, the scores stand in where there are no probabilities.
    second = "probabilities" if "probabilities" in ports and not raw_scores else "scores"
    return {"label": ports["prediction"], second: ports[second]}
