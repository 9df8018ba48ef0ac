"""Making our estimators known to skl2onnx, without importing it for those who do not use it.

skl2onnx looks up the estimator inside a CalibratedClassifierCV or a OneVsOneClassifier by its class
alone, in a dict, and calls none of its methods first. The only code of ours that runs is the hash
of the class, so that is where a class registers itself.
"""

import sys
from abc import ABCMeta
from importlib import import_module
from typing import Any

ALIAS = "Boxkernel"


class Convertible(ABCMeta):
    """The metaclass of the estimators that skl2onnx can convert.

    It extends ABCMeta, so that a subclass can still mix in scikit-learn's abstract classes.
    """

    def __hash__(cls) -> int:
        library = sys.modules.get("skl2onnx")
        if hasattr(library, "update_registered_converter") and "_registered" not in vars(cls):
            cls._registered = True  # first, because registering hashes the class again
            _register(library, cls)
        return type.__hash__(cls)


def _register(library: Any, cls: type) -> None:
    # Every Pipeline sets zipmap, and classifiers around ours ask for raw_scores.
    options = {"zipmap": [True, False], "raw_scores": [True, False]}
    library.update_registered_converter(
        cls, ALIAS, _keep_shapes, _convert, options=options, parser=_parse
    )


def _keep_shapes(operator: Any) -> None:
    """The parser has set them."""


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    return import_module("boxkernel.export.foreign").parse(scope, model, inputs)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    import_module("boxkernel.export.foreign").convert(scope, operator, container)
