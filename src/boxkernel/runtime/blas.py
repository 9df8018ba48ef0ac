"""The BLAS and LAPACK routines that work in place on part of a larger matrix.

NumPy cannot add a product to a matrix, and SciPy's wrappers copy a strided block and hold the GIL.
These call SciPy's own libraries through the function table that it publishes. The matrices of a
call are all float64 or all float32, with contiguous rows (factors of a product may be transposed
views). Only lower triangles are read or written where a matrix is symmetric or triangular.
"""

import ctypes
from collections.abc import Callable
from functools import cache, lru_cache

from numba.extending import get_cython_function_address

from boxkernel.runtime.arrays import Floats, spans
from boxkernel.runtime.cores import in_parallel

_STRIP = 192
_WORTH_SHARING = 2**22  # multiplications
_PRECISIONS = {"d": ("d", ctypes.c_double), "f": ("s", ctypes.c_float)}
_Argument = bytes | int | float | Floats


@cache
def _routine(library: str, name: str, count: int) -> Callable[..., None]:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)


@lru_cache(4096)
def _integer(value: int) -> object:
    return ctypes.byref(ctypes.c_int(value))


def _call(library: str, name: str, arguments: tuple[_Argument, ...], *more: object) -> None:
    """Fortran takes each argument by address, and a matrix with its leading dimension."""
    dtype = arguments[-1].dtype.char  # type: ignore[union-attr]
    prefix, real = _PRECISIONS.get(dtype, ("", ctypes.c_double))
    pointers: list[object] = []
    for argument in arguments:
        if isinstance(argument, bytes):
            pointers.append(argument)
        elif isinstance(argument, int):
            pointers.append(_integer(argument))
        elif isinstance(argument, float):
            pointers.append(ctypes.byref(real(argument)))
        else:
            if not prefix or argument.dtype.char != dtype or not _row_major(argument):
                raise TypeError("BLAS needs all float64 or all float32, with contiguous rows")
            leading = max(argument.strides[0] // argument.itemsize, argument.shape[1], 1)
            pointers += [argument.ctypes.data, _integer(leading)]
    _routine(library, prefix + name, len(pointers) + len(more))(*pointers, *more)


def _row_major(a: Floats) -> bool:
    return a.strides[1] == a.itemsize or a.shape[1] == 1 or a.size == 0


def _blas(name: str, *arguments: _Argument) -> None:
    _call("blas", name, arguments)


def _lapack(name: str, *arguments: _Argument) -> int:
    info = ctypes.c_int(0)
    _call("lapack", name, arguments, ctypes.byref(info))
    return info.value


def _stored(a: Floats) -> tuple[bytes, Floats]:
    return (b"N", a) if _row_major(a) else (b"T", a.T)


# Fortran sees the transpose of each matrix, so sides and triangles below are mirrored.


def add_product(out: Floats, a: Floats, b: Floats, scale: float = 1.0) -> None:
    """out += scale * a @ b"""
    (flag_a, stored_a), (flag_b, stored_b) = _stored(a), _stored(b)
    rows, columns = out.shape
    _blas("gemm", flag_b, flag_a, columns, rows, a.shape[1], scale, stored_b, stored_a, 1.0, out)


def add_square(out: Floats, a: Floats, scale: float = 1.0) -> None:
    """out += scale * a @ a.T"""
    flag, stored = _stored(a)
    _blas("syrk", b"U", b"T" if flag == b"N" else b"N", len(a), a.shape[1], scale, stored, 1.0, out)


def add_to_triangle(out: Floats, a: Floats, b: Floats, scale: float = 1.0) -> None:
    """out += scale * a @ b in the lower triangle, on all cores. Entries above it may change too."""

    def strip(part: slice) -> None:
        add_product(out[part, : part.stop], a[part], b[:, : part.stop], scale)

    if out.size * len(b) < _WORTH_SHARING:
        strip(slice(0, len(out)))
    else:
        in_parallel(strip, spans(len(out), _STRIP)[::-1])


def multiply_by_triangle(b: Floats, lower: Floats, *, transpose: bool = False) -> None:
    """b = b @ lower, or b @ lower.T"""
    flag = b"T" if transpose else b"N"
    _blas("trmm", b"L", b"U", flag, b"N", b.shape[1], len(b), 1.0, lower, b)


def premultiply_by_triangle(
    b: Floats, lower: Floats, scale: float = 1.0, *, transpose: bool = False
) -> None:
    """b = scale * lower @ b, or scale * lower.T @ b"""
    flag = b"T" if transpose else b"N"
    _blas("trmm", b"R", b"U", flag, b"N", b.shape[1], len(b), scale, lower, b)


def add_symmetric_product(out: Floats, lower: Floats, b: Floats) -> None:
    """out += a @ b, where `lower` is the lower triangle of a symmetric a"""
    _blas("symm", b"R", b"U", b.shape[1], len(b), 1.0, lower, b, 1.0, out)


def add_product_with_symmetric(out: Floats, b: Floats, lower: Floats, scale: float) -> None:
    """out += scale * b @ a, for the same a"""
    _blas("symm", b"L", b"U", b.shape[1], len(b), scale, lower, b, 1.0, out)


def add_symmetric_vector(out: Floats, lower: Floats, vector: Floats) -> None:
    """out += a @ vector, for the same a"""
    _blas("symv", b"U", len(lower), 1.0, lower, vector[:, None], 1.0, out[:, None])


def divide_by_triangle(b: Floats, lower: Floats, *, transpose: bool = False) -> None:
    """b = b @ inv(lower), or b @ inv(lower).T"""
    flag = b"T" if transpose else b"N"
    _blas("trsm", b"L", b"U", flag, b"N", b.shape[1], len(b), 1.0, lower, b)


def cholesky(a: Floats) -> bool:
    """Replace a by L, where L @ L.T = a. False if a is not positive definite."""
    return _lapack("potrf", b"U", len(a), a) == 0


def invert_triangle(lower: Floats) -> None:
    """lower = inv(lower)"""
    _lapack("trtri", b"U", b"N", len(lower), lower)


def square_triangle(lower: Floats) -> None:
    """lower = lower.T @ lower"""
    _lapack("lauum", b"U", len(lower), lower)
