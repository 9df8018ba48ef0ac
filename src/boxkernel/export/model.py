"""A whole model as one graph: its inputs, its encoder, its scores and its outputs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from boxkernel import __version__
from boxkernel.export.coding import Answers, answers
from boxkernel.export.columns import (
    TEXT_OPSET,
    check_columns,
    features_of,
    input_dtype,
    is_matrix,
    levels_of,
    read_columns,
    read_numbers,
    under,
)
from boxkernel.export.forecast import horizon_of, snapped
from boxkernel.export.graph import (
    ML_OPSET,
    OPSET,
    Graph,
    Tensor,
    beside,
    in_strips,
    numbered,
    where,
)
from boxkernel.export.scorers import scores_of
from boxkernel.export.steps import transformed
from boxkernel.fitting.fitted import Model, Several, answers_as_its_model
from boxkernel.fitting.wrappers import model_of
from boxkernel.forecast.scorer import Forecasted
from boxkernel.forecast.snapping import Snapping
from boxkernel.model.bounds import unbounded
from boxkernel.model.scorer import Identity
from boxkernel.runtime.warning import warn
from boxkernel.table.schema import Schema

#: By the kind of the labels, what stands for no label. Truth values have nothing to spare.
_NO_LABEL = {"O": "", "i": np.iinfo(np.int64).min, "f": np.nan}
_REACH = "It forecasts up to {:,} steps past the end of each series. A later row gets NaN."


class Port(NamedTuple):
    """An input or an output. `width` is None for a vector."""

    tensor: Tensor
    dtype: Any
    width: int | None


@dataclass(frozen=True)
class Chain:
    """A Model with its encoder as a flat list of steps, which follow the `schema` if it has one."""

    model: Model
    schema: Schema | None
    steps: list[Any]

    @classmethod
    def of(cls, estimator: Any) -> "Chain":
        model = model_of(estimator, "exported", transformers=True)
        if hasattr(model.estimator, "__model__") and not answers_as_its_model(model.estimator):
            raise ValueError(
                f"This model cannot be exported: {type(model.estimator).__name__} does not predict "
                "as one of boxkernel's machines."
            )
        schema, steps = model.encoder.schema, model.encoder.parts()
        if schema:
            check_columns(schema)
        return cls(model, schema, [step for step in steps if step is not schema])

    def outputs(self, X: Tensor, labels: np.ndarray | None = None) -> dict[str, Port]:
        """From the rows that the first step takes. `labels` are written in place of the classes."""
        found: list[Answers] = []

        def answer(rows: Tensor) -> dict[str, Tensor]:
            found.append(answers(self.model.coding, self._scores(rows)))
            return found[0].tensors

        ports, refused = {}, self._refused(X)
        for name, tensor in in_strips(answer, X).items():
            width, classes = found[0].widths[name], found[0].labels
            if name == "prediction" and classes is not None:
                ports[name] = _labelled(
                    tensor, refused, storable(classes if labels is None else labels)
                )
            else:
                tensor = where(refused, np.nan, tensor)
                ports[name] = Port(tensor.columns(0) if width is None else tensor, float, width)
        return ports

    def _scores(self, rows: Tensor) -> Tensor:
        schema, steps, scorer = self.schema, self.steps, self.model.scorer
        if isinstance(scorer, Several):
            return self._of_several(scorer, rows)
        if schema and steps and isinstance(steps[0], Snapping):
            rows, steps = snapped(steps[0], schema, rows), steps[1:]
        return scores_of(scorer, _encoded(schema, steps, rows))

    def _of_several(self, scorer: Several, rows: Tensor) -> Tensor:
        """Each target's chain starts from the values of the last Schema."""
        schema = self.steps[-1] if self.steps else self.schema
        assert schema is not None
        if self.steps:
            rows = read_numbers(schema, _encoded(self.schema, self.steps[:-1], rows))
        chains = [Chain.of(model.estimator) for model in scorer.models.values()]
        return beside([own._scores(under(schema, own.model.schema, rows)) for own in chains])

    def _refused(self, X: Tensor) -> Tensor:
        """Which rows Python refuses: those with an infinity, or a NaN that nothing fills in."""
        schemas = [part for part in (self.schema, *self.steps) if isinstance(part, Schema)]
        is_foreign_transformer = isinstance(self.model.scorer, Identity) and not hasattr(
            self.model.estimator, "__model__"
        )
        if is_foreign_transformer or any(schema.allows_missing for schema in schemas):
            X = X.filled(0)
        return (X - X).then("IsNaN").cast().reduce("Sum") > 0


def _encoded(schema: Schema | None, steps: list[Any], rows: Tensor) -> Tensor:
    rows = features_of(schema, rows) if schema else rows
    for step in steps:
        rows = transformed(step, rows)
    return rows


def _labelled(places: Tensor, refused: Tensor, labels: np.ndarray) -> Port:
    """The label of each place. A refused row gets the place after the last label.

    If no value is left to stand for no label, that place is out of range, and the runtime
    refuses the batch as Python does.
    """
    places = where(refused, len(labels), places).columns(0).cast(np.int64)
    blank = _NO_LABEL.get(labels.dtype.kind)
    if blank is not None and blank not in labels.tolist():
        labels = np.append(labels, np.array([blank], labels.dtype))
    return Port(places.graph.node("Gather", labels, places), labels.dtype, None)


def exported(model: Any) -> onnx.ModelProto:
    """See `to_onnx`."""
    chain = Chain.of(model)
    schema = chain.schema
    graph = Graph(numbered(set(schema.names) if schema else ()))
    if schema is None or is_matrix(schema):
        X, width = Tensor(graph, "X"), chain.model.encoder.width
        inputs, X = [Port(X, float, width)], read_numbers(schema, X) if schema else X
    else:
        graph.opset = TEXT_OPSET if levels_of(schema) else OPSET
        kinds = (input_dtype(schema.column(name)) for name in schema.names)
        inputs = [Port(Tensor(graph, n), k, None) for n, k in zip(schema.names, kinds, strict=True)]
        X = read_columns(schema, [port.tensor.layer() for port in inputs])
    taken = {port.tensor.name for port in inputs}
    outputs = [_named(port, name, taken) for name, port in chain.outputs(X).items()]
    given, returned = (list(map(_described, ports)) for ports in (inputs, outputs))
    title = type(chain.model.estimator).__name__
    whole = helper.make_graph(graph.nodes, title, given, returned, graph.constants)
    if isinstance(scorer := unbounded(chain.model.scorer), Forecasted):
        whole.doc_string = _REACH.format(horizon_of(scorer.forecast))
    opsets = {"": graph.opset} | dict.fromkeys(graph.domains, ML_OPSET)
    imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
    return helper.make_model(
        whole,
        ir_version=helper.find_min_ir_version_for(imports),  # so that older runtimes load it
        opset_imports=imports,
        producer_name="boxkernel",
        producer_version=__version__,
    )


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
