"""A whole model as one graph: its inputs, its steps, its machine and its outputs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper
from sklearn.utils.validation import check_is_fitted

import boxkernel
from boxkernel.auto.estimators import AutoKernelMachine
from boxkernel.estimators.encoder import TableEncoder
from boxkernel.export.graph import ML, ML_OPSET, OPSET, Graph, Tensor, in_strips, numbered
from boxkernel.export.machines import Answers, answers
from boxkernel.export.steps import transformed
from boxkernel.export.tables import TEXT_OPSET, is_matrix, read_columns, read_numbers
from boxkernel.runtime.warning import warn
from boxkernel.selection.pipelines import unwrap
from boxkernel.table.schema import Schema
from boxkernel.workflow.table_model import TableModel, check_threshold


class Port(NamedTuple):
    """An input or an output. `width` is None for a vector."""

    tensor: Tensor
    dtype: Any
    width: int | None


@dataclass(frozen=True)
class Chain:
    """A model taken apart. If it has a `schema`, the steps take the matrix that this reads."""

    schema: Schema | None
    steps: list[Any]
    machine: Any
    threshold: float | None = None

    @classmethod
    def of(cls, model: Any) -> "Chain":
        steps, machine = unwrap(model)
        if not hasattr(machine, "fit"):
            raise ValueError(f"Only a fitted model can be exported, not {machine!r:.60}.")
        check_is_fitted(machine)
        if hasattr(machine, "cv_results_"):
            raise ValueError("This search cannot be exported: refit=False left it no model.")
        threshold = None
        if isinstance(machine, TableModel):
            if machine.schema.form == "text":
                raise ValueError("This model cannot be exported: it compares strings by edits.")
            check_threshold(threshold := machine.threshold, machine.target)
            schema, (own, machine) = machine.schema, unwrap(machine.pipeline)
            steps = [*steps, schema, *own]
        *steps, machine = (part for step in (*steps, machine) for part in _parts(step))
        if steps and isinstance(steps[0], Schema):
            return cls(steps[0], steps[1:], machine, threshold)
        return cls(None, steps, machine, threshold)

    def outputs(self, X: Tensor) -> dict[str, Port]:
        """From the rows that the first step takes."""
        found: list[Answers] = []

        def answer(rows: Tensor) -> dict[str, Tensor]:
            for step in self.steps:
                rows = transformed(step, rows)
            found.append(self._answers(rows))
            return found[0].tensors

        ports = {}
        for name, tensor in in_strips(answer, X).items():
            width, labels, dtype = found[0].widths[name], found[0].labels, np.dtype(float)
            tensor = tensor.columns(0) if width is None else tensor
            if name == "prediction" and labels is not None:
                labels = storable(labels)
                tensor, dtype = X.graph.node("Gather", labels, tensor.cast(np.int64)), labels.dtype
            ports[name] = Port(tensor, dtype, width)
        return ports

    def _answers(self, rows: Tensor) -> Answers:
        if not hasattr(self.machine, "predict"):
            result = transformed(self.machine, rows)
            origins = getattr(self.machine, "origins", None)
            width = len(origins()) if origins else self.machine.n_features_in_
            return Answers({"transformed": result}, {"transformed": width})
        found = answers(self.machine, rows)
        if self.threshold is not None:
            chances = found.tensors["probabilities"].columns([1])
            found.tensors["prediction"] = chances >= self.threshold
        return found


def exported(model: Any) -> onnx.ModelProto:
    """See `to_onnx`."""
    chain = Chain.of(model)
    schema = chain.schema
    graph = Graph(numbered(set(schema.names) if schema else ()))
    if schema is None or is_matrix(schema):
        X, first = Tensor(graph, "X"), [*chain.steps, chain.machine][0]
        width = len(schema.file_columns) if schema else getattr(first, "n_features_in_", None)
        inputs, X = [Port(X, float, width)], read_numbers(schema, X) if schema else X
    else:
        graph.opset = TEXT_OPSET if schema.categories else OPSET
        kinds = (object if name in schema.categories else float for name in schema.names)
        inputs = [Port(Tensor(graph, n), k, None) for n, k in zip(schema.names, kinds, strict=True)]
        X = read_columns(schema, [port.tensor.layer() for port in inputs])
    taken = {port.tensor.name for port in inputs}
    outputs = [_named(port, name, taken) for name, port in chain.outputs(X).items()]
    given, returned = (list(map(_described, ports)) for ports in (inputs, outputs))
    title = type(chain.machine).__name__
    whole = helper.make_graph(graph.nodes, title, given, returned, graph.constants)
    opsets = {"": graph.opset} | {
        node.domain: ML_OPSET for node in graph.nodes if node.domain == ML
    }
    imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
    return helper.make_model(
        whole,
        ir_version=helper.find_min_ir_version_for(imports),  # so that older runtimes load it
        opset_imports=imports,
        producer_name="boxkernel",
        producer_version=boxkernel.__version__,
    )


def _parts(step: Any) -> list[Any]:
    """A step that reads raw tables is a Schema, and then what takes that Schema's matrix."""
    if type(step) is TableEncoder:
        return [step.schema_, step.preparation_]
    return [step.schema_, step] if isinstance(step, AutoKernelMachine) else [step]


def storable(labels: np.ndarray) -> np.ndarray:
    """As truth values, whole numbers, doubles or strings."""
    labels = np.array(labels.tolist())
    return labels if labels.dtype.kind in "bif" else labels.astype(str).astype(object)


def _named(port: Port, usual: str, taken: set[str]) -> Port:
    name = usual
    while name in taken:
        name += "_"
    if name != usual:
        warn(f"A column is called {usual!r}, so the output of that name is {name!r} instead.")
    return port._replace(tensor=port.tensor.called(name))


def _described(port: Port) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(port.dtype))
    shape = ("rows",) if port.width is None else ("rows", port.width)
    return helper.make_tensor_value_info(port.tensor.name, kind, shape)
