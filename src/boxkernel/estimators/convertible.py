"""The three methods by which skl2onnx converts an estimator that nobody has registered with it."""

from functools import partial
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


def _export() -> Any:
    """It needs optional packages, so only a call from skl2onnx loads it."""
    from boxkernel.export import foreign

    return foreign


def convertible(cls: Class) -> Class:
    """Give the class those methods."""
    methods = {
        "onnx_parser": lambda model: partial(_export().declare_outputs, model),
        "onnx_shape_calculator": lambda model: lambda operator: None,  # the parser sets shapes
        "onnx_converter": lambda model: _export().convert,
    }
    for name, method in methods.items():
        setattr(cls, name, method)
    return cls
