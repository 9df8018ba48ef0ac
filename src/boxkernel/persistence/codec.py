"""A fitted model as JSON values and plain arrays, and back, without running anything it names.

An object is written as its Record says, and only the records of records.py can be named.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from boxkernel.persistence.format_1 import from_format_1
from boxkernel.persistence.format_2 import from_format_2
from boxkernel.persistence.objects import put_together, take_apart
from boxkernel.persistence.records import RECORDS, Unsaved, record_name

ARRAY_KINDS = "biufcU"
# Fields that only a new fit uses, so that a model predicts as well without them.
_ONLY_FOR_FITTING = (
    *("cv", "scoring", "param_grid", "random_state"),
    *("scorer_", "cv_results_", "best_params_"),
)


def _describe(value: Any) -> str:
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}.{named.__qualname__}"


class Packer:
    """Collects the arrays of what it encodes, and the names of the callables that it leaves out."""

    def __init__(self) -> None:
        self.completes = True  # as in Record
        self.arrays: list[np.ndarray] = []
        self.callables: dict[str, str] = {}
        # A Schema has several owners, and may hold a million levels, so it is written once.
        self._schemas: list[Any] = []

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
        if (name := record_name(value)) and not _holds_function(value):
            return self._object(name, value)
        if optional:
            return self.encode(Unsaved(_describe(value)))
        raise ValueError(
            f"A model file cannot hold a {_describe(value)}. It holds boxkernel's estimators and "
            "transformers, alone or with scikit-learn's Pipeline, scalers and threshold "
            "classifiers; and as training items text, numbers and arrays, or lists, tuples, sets "
            "and dicts of them."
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

    def _object(self, name: str, value: Any) -> Any:
        if name == "Schema":
            if known := [k for k, schema in enumerate(self._schemas) if schema is value]:
                return {"schema": known[0]}
            self._schemas.append(value)
        record, completes = RECORDS[name], self.completes
        self.completes &= record.completes(value)
        fields, state = (
            {key: self._field(name, key, item) for key, item in part.items()}
            for part in take_apart(record, value, complete=self.completes)
        )
        self.completes = completes
        content = {"class": name, "parameters": fields, "state": state}
        if output := getattr(value, "_sklearn_output_config", {}).get("transform"):
            content["output"] = output  # set_output has no public getter
        return {"object": content}

    def _field(self, owner: str, name: str, value: Any) -> Any:
        role = "kernel" if (owner, name) == ("Kernel", "name") else name
        if role in ("kernel", "metric") and _holds_function(value):
            if owner == "Kernel":
                self.callables[role] = _describe(getattr(value, "function", value))
            return {"callable": role}
        return self.encode(value, optional=name in _ONLY_FOR_FITTING)


def _holds_function(value: Any) -> bool:
    """Whether it is, or wraps, a user's own code."""
    name = record_name(value)
    return (
        _holds_function(value.function) if name == "BatchMetric" else callable(value) and not name
    )


class Unpacker:
    """Decodes a file of that `version`. Whatever is malformed raises an error of some kind."""

    def __init__(
        self,
        version: int,
        arrays: list[np.ndarray],
        callables: Mapping[str, Callable[..., Any]],
        stand_ins: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        self.version, self.arrays, self.callables = version, arrays, callables
        self.stand_ins = stand_ins or {}
        self._schemas: list[Any] = []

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
        if tag == "schema":
            return self._schemas[content]
        if tag == "callable":
            return self.callables.get(content) or Unsaved(f"The {content}")
        return _BUILDERS[tag](self.decode(content))

    def _object(self, content: dict[str, Any]) -> Any:
        name = content["class"]
        fields, state = (
            {key: self.decode(item) for key, item in content[part].items()}
            for part in ("parameters", "state")
        )
        if self.version == 1 and (value := from_format_1(name, fields, state)) is not None:
            return value
        if self.version <= 2:
            name, fields = from_format_2(name, fields, state)
            if not name:
                return fields
        if name in self.stand_ins:
            return self.stand_ins[name](fields, state)
        if name not in RECORDS:
            raise ValueError(f"it names the unknown class {name!r}")
        value = put_together(RECORDS[name], fields, state)
        if name == "Schema":
            self._schemas.append(value)
        return value.set_output(transform=content["output"]) if "output" in content else value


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
