"""A fitted model as JSON values and plain arrays, and back, without running anything it names.

An object is written as its class's name and its public state, and only the classes in
`_known_classes` can be named. A new public estimator is covered as it is.
"""

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, get_args, get_origin

import numpy as np
from scipy import sparse
from sklearn import model_selection, preprocessing
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

import boxkernel
from boxkernel.kernels import Kernel
from boxkernel.kernels.callables import BatchMetric
from boxkernel.tabular.preparation import Preparation
from boxkernel.tabular.schema import Schema
from boxkernel.tabular.strings import StringMetric
from boxkernel.tabular.table_model import TableModel
from boxkernel.tabular.target import Target

ARRAY_KINDS = "biufcU"
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer")
_SPLITTERS = (
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TimeSeriesSplit"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"),
    *("LeaveOneOut", "LeaveOneGroupOut"),
)
# Parameters that only a new fit uses, so that a model predicts as well without them.
_ONLY_FOR_FITTING = ("cv", "scoring", "scorer_", "param_grid", "random_state", "cv_results_")


@dataclasses.dataclass(frozen=True)
class Unsaved:
    """Stands for a scorer or the like that a model file could not hold."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(f"{self.name} was not saved with the model. Set it again and refit.")

    split = get_n_splits = __call__


def _known_classes() -> dict[str, type]:
    own = (Kernel, BatchMetric, StringMetric, TableModel, Schema, Target, Preparation, Unsaved)
    return (
        {kind.__name__: kind for kind in (*own, Pipeline)}
        | {name: getattr(preprocessing, name) for name in _SCALERS}
        | {name: getattr(model_selection, name) for name in _SPLITTERS}
    )


_CLASSES = _known_classes()


def class_named(name: str) -> type | None:
    """Estimators are looked up one by one, so that loading a model imports no other machine."""
    found = _CLASSES.get(name)
    if found is None and name in boxkernel.__all__ and name[0].isupper():
        found = getattr(boxkernel, name)
    return found


def _is_state(name: str) -> bool:
    return name == "_kernel" or (name.endswith("_") and not name.startswith("_"))


def _describe(value: Any) -> str:
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}.{named.__qualname__}"


class Encoder:
    """Collects the arrays of what it encodes, and the names of the callables that it leaves out."""

    def __init__(self, on_demand: tuple[str, ...]) -> None:
        self.on_demand = on_demand  # attributes to compute now, from rows that the file will lack
        self.arrays: list[np.ndarray] = []
        self.callables: dict[str, str] = {}

    def encode(self, value: Any, *, optional: bool = False) -> Any:
        """`optional` lets a value that cannot be written be left out, in place of an error."""
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | range):
            return [self.encode(item, optional=optional) for item in value]
        for kind in (tuple, set, frozenset):
            if isinstance(value, kind):
                return {kind.__name__: self.encode(list(value), optional=optional)}
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, Mapping):
            pairs = [list(pair) for pair in value.items()]
            return {"dict": self.encode(pairs, optional=optional)}
        if isinstance(value, np.ndarray) or sparse.issparse(value):
            return self._array(value, optional)
        if class_named(type(value).__name__) is type(value) and not _holds_function(value):
            return self._object(value)
        if optional:
            return self._object(Unsaved(_describe(value)))
        raise ValueError(
            f"A model file cannot hold a {_describe(value)}. It holds boxkernel's estimators, "
            f"alone or in a Pipeline after {', '.join(_SCALERS)}; and as training items text, "
            "numbers and arrays, or lists, tuples, sets and dicts of them."
        )

    def _array(self, value: Any, optional: bool) -> Any:
        if sparse.issparse(value):
            rows = value.tocsr()
            parts = [rows.data, rows.indices, rows.indptr, list(rows.shape)]
            return {"csr_array" if isinstance(rows, sparse.sparray) else "csr": self.encode(parts)}
        if isinstance(value, np.ma.MaskedArray):
            parts = [value.data, np.ma.getmaskarray(value)]
            return {"masked": self.encode(parts, optional=optional)}
        if value.dtype.kind in ARRAY_KINDS:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        return {"objects": self.encode([list(value.ravel()), list(value.shape)], optional=optional)}

    def _object(self, value: Any) -> Any:
        kind = type(value)
        parameters = {name: getattr(value, name) for name in inspect.signature(kind).parameters}
        state = {}
        if isinstance(value, BaseEstimator):
            for name in self.on_demand:
                getattr(value, name, None)
            state = {name: item for name, item in vars(value).items() if _is_state(name)}
        return {
            "object": {
                "class": kind.__name__,
                "parameters": {name: self._field(value, name, v) for name, v in parameters.items()},
                "state": {name: self._field(value, name, v) for name, v in state.items()},
            }
        }

    def _field(self, owner: Any, name: str, value: Any) -> Any:
        role = "kernel" if isinstance(owner, Kernel) and name == "name" else name
        if role in ("kernel", "metric") and _holds_function(value):
            if isinstance(owner, Kernel):
                self.callables[role] = _describe(getattr(value, "function", value))
            return {"callable": role}
        return self.encode(value, optional=name in _ONLY_FOR_FITTING or name == "best_params_")


def _holds_function(value: Any) -> bool:
    if isinstance(value, BatchMetric):
        return not isinstance(value.function, StringMetric)
    return callable(value) and not isinstance(value, Kernel | StringMetric | Unsaved)


class Decoder:
    """The reverse. Whatever is malformed raises an error of some kind, for the caller to word."""

    def __init__(self, arrays: list[np.ndarray], callables: dict[str, Callable[..., Any]]) -> None:
        self.arrays, self.callables = arrays, callables

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "object":
            return self._object(content)
        if tag == "array":
            return self.arrays[content]
        if tag == "callable":
            return self.callables.get(content) or Unsaved(f"The {content}")
        return _BUILDERS[tag](self.decode(content))

    def _object(self, content: dict[str, Any]) -> Any:
        kind = class_named(content["class"])
        if kind is None:
            raise ValueError(f"it names the unknown class {content['class']!r}")
        value = kind(**{name: self.decode(v) for name, v in content["parameters"].items()})
        for name, item in content["state"].items():
            if not _is_state(name) or not isinstance(value, BaseEstimator):
                raise ValueError(f"it sets {name!r}, which is not a fitted attribute")
            vars(value)[name] = self.decode(item)
        if "_kernel" in content["state"]:
            _check_expansion(value)
        if isinstance(value, TableModel | Schema | Target):
            _check_fields(value)
        return value


def _check_fields(record: Any) -> None:
    """The readers of tables trust these to be as annotated."""
    for field in dataclasses.fields(record):
        if not _is_of(getattr(record, field.name), field.type):
            raise ValueError(f"the field {field.name!r} has the wrong type")


def _is_of(value: Any, annotation: Any) -> bool:
    kind, inner = get_origin(annotation) or annotation, get_args(annotation)
    if kind is Any or not isinstance(value, kind):
        return kind is Any
    if kind is dict:
        return all(_is_of(k, inner[0]) and _is_of(item, inner[1]) for k, item in value.items())
    return not inner or all(_is_of(item, inner[0]) for item in value)


def _check_expansion(machine: Any) -> None:
    """Compiled code trusts these arrays to agree."""
    n_machines, n_centres = machine.dual_coef_.shape
    agree = machine.intercept_.shape == (n_machines,) and machine.support_.shape == (n_centres,)
    if not machine._kernel.precomputed:
        centres = machine.support_vectors_
        agree &= centres.shape[0] == n_centres
        agree &= centres.ndim == 1 or centres.shape[1] == machine.n_features_in_
    if not agree:
        raise ValueError("the sizes of its coefficients and support vectors do not agree")


def _csr(parts: list[Any]) -> sparse.csr_matrix:
    rows = sparse.csr_matrix(tuple(parts[:3]), shape=tuple(parts[3]))
    rows.check_format(full_check=True)  # compiled code trusts the indices
    return rows


def _objects(parts: list[Any]) -> np.ndarray:
    items, shape = parts
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "objects": _objects,
    "masked": lambda parts: np.ma.MaskedArray(*parts),
    "csr": _csr,
    "csr_array": lambda parts: sparse.csr_array(_csr(parts)),
}
