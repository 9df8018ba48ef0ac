"""Rows of 16-bit integers, whose inner products take half the time of single precision.

Sums are kept in 32 bits, one for each lane of a vector, over a span of the row. Rows are scaled so
that no such sum can overflow, and so the products are exact, and the same on any processor.
"""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.compiler import compiled, inlined

Integers = NDArray[np.int16]

_SPAN = 2048
_LARGEST = 32_700  # the norm of the entries that share a sum, before they are rounded
_LANES = 32  # entries in the widest vector, of which a row's length is a multiple
_HIGH, _WIDE = 3, 4  # a tile of sums: with its operands, it fits 16 vector registers
_FEW = 24  # rows
_BAND = 144  # rows whose spans stay in the cache together


def empty_rows(count: int, length: int) -> Integers:
    """Rows with room for `length` entries, each of which starts a cache line."""
    width = -(-length // _LANES) * _LANES
    memory = np.empty(count * width + _LANES, dtype=np.int16)
    return memory[-memory.ctypes.data // 2 % _LANES :][: count * width].reshape(count, width)


@compiled
def round_rows(values: Floats, rows: Indices, out: Integers, steps: Floats) -> None:
    """Fill out[rows] and `steps` so that values[i] is about steps[i] * out[rows[i]]."""
    squares = np.empty(8 * _LANES, dtype=np.float32)
    for i in range(rows.size):
        row, target, most = values[i][: out.shape[1]], out[rows[i]], 1e-30
        for start in range(0, row.size, _SPAN):
            squares[:] = 0.0
            for head in range(start, min(start + _SPAN, row.size), squares.size):
                part = row[head : head + squares.size]
                for j in range(part.size):
                    squares[j] += part[j] * part[j]
            for lane in range(0, _LANES // 2, 2):  # of the narrower vector, each with two entries
                total = 0.0
                for j in range(lane, squares.size, _LANES // 2):
                    total += squares[j] + squares[j + 1]
                most = max(most, total)
        steps[i] = np.sqrt(most) / _LARGEST
        factor = np.float32(1.0 / steps[i])
        for j in range(row.size):
            target[j] = np.int32(np.rint(row[j] * factor))
        target[row.size :] = 0


@compiled
def add_products(
    first: Integers, rows: Indices, second: Integers, others: Indices, lead: int, out: Floats
) -> None:
    """out += first[rows] @ second[others].T, at least where column <= row + lead."""
    width = first.shape[1]
    # Few rows wait on memory, which is quickest when the others are read from end to end.
    group = _WIDE if rows.size <= _FEW else max(others.size, 1)
    for band in range(0, rows.size, _BAND):
        end = min(band + _BAND, rows.size)
        for head in range(0, others.size, group):
            for start in range(0, width, _SPAN):
                length = min(_SPAN, width - start)
                for j in range(head, min(head + group, others.size), _WIDE):
                    right = _offsets(others, j, width, start)
                    for i in range(max(band, j - lead), end, _HIGH):
                        left = _offsets(rows, i, width, start)
                        sums = _tile(first, left, second, right, length)  # type: ignore
                        for a in range(min(_HIGH, end - i)):
                            for b in range(min(_WIDE, others.size - j)):
                                out[i + a, j + b] += sums[a * _WIDE + b]


@inlined
def _offsets(rows: Indices, i: int, width: int, start: int) -> tuple[int, int, int, int]:
    """Where the spans of four rows start. Past the last row, it is repeated."""
    last = rows.size - 1
    b, c, d = rows[min(i + 1, last)], rows[min(i + 2, last)], rows[min(i + 3, last)]
    return rows[i] * width + start, b * width + start, c * width + start, d * width + start


@intrinsic
def _tile(_: Any, first: Any, left: Any, second: Any, right: Any, length: Any) -> Any:
    """The inner products of the spans at the offsets `left` with those at `right`.

    Processors multiply integers and add neighbouring products in one instruction. The compiler
    does not find it in a plain loop, so the loop is given to it in portable vector operations.
    """
    result = types.UniTuple(types.int64, _HIGH * _WIDE)

    def build(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        lanes = _LANES if "+avx512bw" in context.codegen().magic_tuple()[2] else _LANES // 2
        word, stop = ir.IntType(32), arguments[4]
        narrow, wide = ir.VectorType(ir.IntType(16), lanes), ir.VectorType(word, lanes)
        half = ir.VectorType(word, lanes // 2)
        even, odd = (half(list(range(k, lanes, 2))) for k in range(2))
        sums = [cgutils.alloca_once_value(code, half(None)) for _ in range(result.count)]

        def load(k: int, position: Any) -> list[Any]:
            data = context.make_array(signature.args[k])(context, code, arguments[k]).data
            offsets = cgutils.unpack_tuple(code, arguments[k + 1])
            places = [code.gep(data, [code.add(offset, position)]) for offset in offsets]
            vectors = [code.bitcast(place, narrow.as_pointer()) for place in places]
            return [code.sext(code.load(vector, align=2), wide) for vector in vectors]

        with cgutils.for_range_slice(code, stop.type(0), stop, stop.type(lanes)) as (at, _):
            for total, (a, b) in zip(sums, product(load(0, at)[:_HIGH], load(2, at)), strict=True):
                terms = code.mul(a, b)
                pairs = code.add(*(code.shuffle_vector(terms, terms, k) for k in (even, odd)))
                code.store(code.add(code.load(total), pairs), total)
        long = ir.VectorType(stop.type, half.count)
        name, kind = f"llvm.vector.reduce.add.v{half.count}i64", ir.FunctionType(stop.type, [long])
        add_up = cgutils.get_or_insert_function(code.module, kind, name)
        totals = [code.call(add_up, [code.sext(code.load(total), long)]) for total in sums]
        return context.make_tuple(code, result, totals)

    return result(first, left, second, right, length), build
