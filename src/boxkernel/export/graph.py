"""Writes ONNX nodes through arithmetic on symbolic tensors, so that a graph reads as NumPy would.

Tensors have rows as their first axis and at least one more. Constants in arithmetic are matrices
too: ONNX Runtime folds a scalar beside a product into a 32-bit attribute, and loses nine digits.
"""

import hashlib
import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

OPSET, ML_OPSET, ML = 18, 2, "ai.onnx.ml"
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers' limit, less room for the nodes
_STRIP = 2**18  # entries in the largest tensor of a strip


def numbered(taken: Collection[str] = ()) -> Callable[[str], str]:
    """A source of names, none of which is among those taken."""
    count = itertools.count()
    return lambda stem: next(name for k in count if (name := f"{stem}_{k}") not in taken)


@dataclass
class Graph:
    """`widest` is the most entries that any tensor has for one row."""

    fresh: Callable[[str], str]
    opset: int = OPSET
    nodes: list[NodeProto] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)
    size: int = 0
    widest: int = 1
    #: The graph around this one, whose values it can use.
    outer: "Graph | None" = None
    #: The name of each constant, by its type, shape and hash, so that none is held twice.
    names: dict[tuple[Any, ...], str] = field(default_factory=dict)

    #: The domains of operators, other than the usual one, that it or a graph inside it uses.
    domains: set[str] = field(default_factory=set)

    @property
    def top(self) -> "Graph":
        """Where to compute what no row changes, so that it is computed only once."""
        return self.outer or self

    def require(self, size: int) -> None:
        """Refuse that many more bytes of constants, if a file could not hold them."""
        if (size := self.top.size + size) > _MOST_BYTES:
            raise ValueError(
                f"This model cannot be exported: it takes at least {size / 1e9:.1f} "
                "GB as dense arrays, and an ONNX file holds 2 GB. Keep fewer rows or columns."
            )

    def _count(self, size: int) -> None:
        self.require(size)
        self.top.size += size

    def constant(self, value: Any) -> "Tensor":
        array = np.asarray(value)
        self.widest = max(self.widest, *array.shape, 1)
        return self._held(array.astype(np.int64) if array.dtype.kind in "iu" else array)

    def compact(self, array: np.ndarray, dtype: Any = float) -> "Tensor":
        """A large constant, which is held in the narrowest type that changes none of its values."""
        return Tensor(self, self.top._held(array.astype(narrowest(array))).cast(dtype).name)

    def _held(self, array: np.ndarray) -> "Tensor":
        tensor = numpy_helper.from_array(array)
        key = array.dtype, array.shape, hashlib.sha256(tensor.SerializeToString()).digest()
        if not (name := self.names.get(key) or self.top.names.get(key)):
            self._count(tensor.ByteSize())
            self.names[key] = name = tensor.name = self.fresh("constant")
            self.constants.append(tensor)
        return Tensor(self, name)

    def several(self, count: int, op: str, *inputs: Any, **attributes: Any) -> list["Tensor"]:
        """The outputs of a new node. An input that is no Tensor becomes a constant."""
        names = [(x if isinstance(x, Tensor) else self.constant(x)).name for x in inputs]
        outputs = [self.fresh(op) for _ in range(count)]
        self.nodes.append(helper.make_node(op, names, outputs, self.fresh("node"), **attributes))
        # The tables of categories are attributes. A graph's own constants are counted already.
        self._count(sum(a.ByteSize() for a in self.nodes[-1].attribute if not a.HasField("g")))
        self.top.domains |= {self.nodes[-1].domain} - {""}
        return [Tensor(self, name) for name in outputs]

    def node(self, op: str, *inputs: Any, **attributes: Any) -> "Tensor":
        return self.several(1, op, *inputs, **attributes)[0]


@np.errstate(all="ignore")
def narrowest(array: np.ndarray) -> Any:
    """The smallest type that holds these values exactly."""
    types = np.int8, np.uint8, np.int16, np.int32, np.float32
    exact = (kind for kind in types if np.array_equal(array.astype(kind), array, equal_nan=True))
    return next(exact, array.dtype.type)


def _binary(op: str, *, reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def apply(self: "Tensor", other: Any) -> "Tensor":
        return self.graph.node(op, *(self, _matrix(other))[:: -1 if reflected else 1])

    return apply


def _matrix(value: Any) -> Any:
    return value if isinstance(value, Tensor) else np.atleast_2d(np.asarray(value, dtype=float))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a Graph."""

    graph: Graph
    name: str

    __array_ufunc__ = None  # so that an array on the left defers to the methods here
    __add__, __radd__ = _binary("Add"), _binary("Add", reflected=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", reflected=True)
    __matmul__, __pow__ = _binary("MatMul"), _binary("Pow")
    __lt__, __gt__, __ge__ = _binary("Less"), _binary("Greater"), _binary("GreaterOrEqual")
    equals, at_least, at_most = _binary("Equal"), _binary("Max"), _binary("Min")

    def __mod__(self, divisor: float) -> "Tensor":
        """As in Python, the result has the sign of the divisor, which must be positive."""
        rest = self.then("Mod", _matrix(divisor), fmod=1)
        return where(rest < 0, rest + divisor, rest)

    def __neg__(self) -> "Tensor":
        return self.then("Neg")

    def __abs__(self) -> "Tensor":
        return self.then("Abs")

    def then(self, op: str, *inputs: Any, **attributes: Any) -> "Tensor":
        return self.graph.node(op, self, *inputs, **attributes)

    def cast(self, dtype: Any = float) -> "Tensor":
        return self.then("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def columns(self, index: Any) -> "Tensor":
        """self[:, index]"""
        self.graph.widest = max(self.graph.widest, np.size(index))
        return self.then("Gather", np.asarray(index, dtype=int), axis=1)

    def called(self, name: str) -> "Tensor":
        """The same value under this name, so that it can be an output."""
        self.graph.nodes.append(helper.make_node("Identity", [self.name], [name]))
        return Tensor(self.graph, name)

    def layer(self) -> "Tensor":
        """self[:, None]"""
        return self.then("Unsqueeze", [1])

    def zeros(self) -> "Tensor":
        """One column of them."""
        return (self.columns([0]) < -np.inf).cast()

    def reduce(self, how: str, *, keep: bool = True) -> "Tensor":
        """Over the last axis, by "Sum", "Min" or "Max"."""
        if how == "Sum" or self.graph.opset >= 18:
            return self.then(f"Reduce{how}", [-1], keepdims=int(keep))
        return self.then(f"Reduce{how}", axes=[-1], keepdims=int(keep))

    def argmax(self) -> "Tensor":
        """Each row's first maximum."""
        return self.then("ArgMax", axis=1)

    def filled(self, values: Any) -> "Tensor":
        """With these values in place of NaN."""
        return where(self.then("IsNaN"), values, self)


def where(condition: Tensor, chosen: Any, otherwise: Any) -> Tensor:
    return condition.then("Where", _matrix(chosen), _matrix(otherwise))


def beside(parts: Sequence[Tensor]) -> Tensor:
    """np.hstack"""
    return parts[0].then("Concat", *parts[1:], axis=1)


def picked(table: np.ndarray, places: Tensor) -> Tensor:
    """table[places], for a column of whole numbers."""
    graph = places.graph
    graph.widest = max(graph.widest, table[0].size)
    held = graph.compact(table, np.int64) if table.dtype.kind == "i" else table
    return graph.node("Gather", held, places.columns(0))


def in_strips(function: Callable[[Tensor], dict[str, Tensor]], X: Tensor) -> dict[str, Tensor]:
    """function(X), a strip of rows at a time, so that no batch makes a large kernel matrix.

    The results are matrices, and come back as doubles.
    """
    graph = X.graph
    body = Graph(graph.fresh, graph.opset, outer=graph)
    strip = Tensor(body, graph.fresh("strip"))
    results = {key: result.cast() for key, result in function(strip).items()}

    def parts_of(total: Tensor, size: Any) -> Tensor:
        return total.then("Sub", [1]).then("Div", size).then("Max", [0]).then("Add", [1])

    def matrix(tensor: Tensor) -> Any:
        return helper.make_tensor_value_info(tensor.name, TensorProto.DOUBLE, [None, None])

    # Strips of one height, with less than a row of padding for each.
    rows, width = (X.then("Shape").then("Gather", [axis]) for axis in (0, 1))
    count = parts_of(rows, [max(_STRIP // body.widest, 1)])
    # skl2onnx sorts nodes by their inputs alone, so what the body uses is made an input too, as 0.
    computed = {name for node in graph.nodes for name in node.output}
    for name in sorted({name for node in body.nodes for name in node.input} & computed):
        count = count.then("Add", Tensor(graph, name).then("Size").then("Min", [0]))
    height = parts_of(rows, count)
    padding = graph.node("Concat", [0, 0], count.then("Mul", height).then("Sub", rows), [0], axis=0)
    strips = X.then("Pad", padding).then("Reshape", count.then("Concat", height, width, axis=0))
    loop = helper.make_graph(
        body.nodes,
        graph.fresh("strip"),
        [matrix(strip)],
        list(map(matrix, results.values())),
        body.constants,
    )
    stacks = graph.several(len(results), "Scan", strips, body=loop, num_scan_inputs=1)
    return {
        key: stack.then("Flatten", axis=2).then("Slice", [0], rows)
        for key, stack in zip(results, stacks, strict=True)
    }
