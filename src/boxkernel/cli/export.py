"""`boxkernel export`: a saved model as an ONNX file."""

from argparse import Namespace
from typing import Any

from boxkernel.cli.console import Console, Section
from boxkernel.cli.files import check_output
from boxkernel.export import to_onnx
from boxkernel.persistence.archive import blaming
from boxkernel.persistence.atomic import replacing
from boxkernel.persistence.model_file import examine

_HEADER = ["name", "type", "shape"]
_SHOWN = 30  # inputs, on the terminal


def run(args: Namespace, console: Console) -> None:
    check_output(args.output, "ONNX", args.model_file)
    model, _ = examine(args.model_file)  # which opens even a model that lacks its callable
    try:
        with blaming(args.model_file, ValueError, MemoryError, ImportError):
            exported = to_onnx(model)
    except ImportError as error:
        raise ValueError(str(error)) from None
    with replacing(args.output) as stream:
        stream.write(exported.SerializeToString())
    inputs = list(map(_port, exported.graph.input))
    outputs = list(map(_port, exported.graph.output))
    more = [f"There are {len(inputs):,} inputs; --json lists all."] if len(inputs) > _SHOWN else []
    console.answer(
        {"output": args.output, "inputs": inputs, "outputs": outputs},
        [
            Section(f"Saved {args.output}. Its inputs", _rows(inputs[:_SHOWN]), _HEADER, more),
            Section("Its outputs", _rows(outputs), _HEADER),
        ],
        as_json=args.json,
    )


def _port(value: Any) -> dict[str, Any]:
    from onnx import TensorProto

    tensor = value.type.tensor_type
    return {
        "name": value.name,
        "type": TensorProto.DataType.Name(tensor.elem_type).lower(),
        "shape": [axis.dim_param or axis.dim_value for axis in tensor.shape.dim],
    }


def _rows(ports: list[dict[str, Any]]) -> list[list[str]]:
    return [[port["name"], port["type"], " × ".join(map(str, port["shape"]))] for port in ports]
