"""Making our estimators known to skl2onnx, without importing it for those who do not use it.

skl2onnx looks up the estimator inside a CalibratedClassifierCV or a OneVsOneClassifier by its class
alone, and calls none of its methods first. So each class is registered as soon as both it and
skl2onnx have been loaded, whichever comes first.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, TypeVar
from weakref import WeakSet

ALIAS = "Boxkernel"
Class = TypeVar("Class", bound=type)
_classes: WeakSet[type] = WeakSet()


def convertible(cls: Class) -> Class:
    """Let skl2onnx convert the class and its subclasses."""

    def on_subclass(subclass: type, /, **options: Any) -> None:
        super(cls, subclass).__init_subclass__(**options)  # type: ignore[arg-type]
        _add(subclass)

    cls.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment]
    _add(cls)
    return cls


def _add(cls: type) -> None:
    _classes.add(cls)
    if hasattr(library := sys.modules.get("skl2onnx"), "update_registered_converter"):
        _register(library, cls)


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


class _AfterImport:
    """Finds skl2onnx as Python would, and registers the classes once it has loaded."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "skl2onnx" else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_register(module: ModuleType) -> None:
            load(module)
            for cls in list(_classes):
                _register(module, cls)

        spec.loader.exec_module = load_and_register  # type: ignore[method-assign]
        return spec


sys.meta_path.insert(0, _AfterImport())
