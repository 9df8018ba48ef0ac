"""The one way in which functions are compiled."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any, get_origin

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

# Reordered sums and fused multiply-adds let loops vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
    "no_cfunc_wrapper": True,
}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, release the GIL, and keep the machine code on disk where possible."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    if dispatcher is function:
        return _interpreted(function)
    with suppress(RuntimeError, OSError):  # no cache folder is writable
        dispatcher._cache = _Cache(function)
    returns_tuple = get_origin(function.__annotations__.get("return")) is tuple
    return _keeping_interrupts(dispatcher) if returns_tuple else dispatcher


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a step that only other compiled functions call, which is quicker to build."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return numba.njit(**options)(function)


def _keeping_interrupts(dispatcher: Callable[..., Any]) -> Callable[..., Any]:
    """Numba turns Ctrl-C into a SystemError if it comes in a call that returns arrays in a tuple.

    The result is a Python function, so other compiled code cannot call it.
    """

    @wraps(dispatcher, updated=())
    def call(*arguments: Any) -> Any:
        try:
            return dispatcher(*arguments)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    return call


def _interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Under NUMBA_DISABLE_JIT most functions run as Python, but some exist only as machine code."""

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            with np.errstate(all="ignore"):  # as in compiled code
                return function(*arguments, **options)
        except (NotImplementedError, ArithmeticError) as error:
            raise RuntimeError(
                "This step needs compiled code, which NUMBA_DISABLE_JIT switches off. Unset it."
            ) from error

    return call


class _Cache(FunctionCache):
    """Numba's own cache overlooks a change in another file, and fails with its folder."""

    def _index_key(self, *arguments: Any) -> Any:
        return super()._index_key(*arguments), _fingerprint(self._py_func.__module__)

    def load_overload(self, *arguments: Any) -> Any:
        return self._or_forget(super().load_overload, *arguments)

    def save_overload(self, *arguments: Any) -> None:
        self._or_forget(super().save_overload, *arguments)

    def _or_forget(self, call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except Exception:  # a damaged pickle may raise anything
            with suppress(OSError):
                self.flush()
            return None


@cache
def _fingerprint(name: str) -> str:
    """A hash of the compiler's options, a module's source, and the compiled code it imports."""
    module = sys.modules[name]
    items = list(vars(module).values())
    # Compiled code may also be called through its module, as in `formulas.cauchy`.
    package = name.partition(".")[0]
    modules = [item for item in items if inspect.ismodule(item)]
    for other in (m for m in modules if m.__name__.partition(".")[0] == package):
        items += vars(other).values()
    imported = {item.py_func.__module__ for item in items if is_jitted(item)}
    parts = [inspect.getsource(module), *map(_fingerprint, sorted(imported - {name}))]
    parts += [] if name == __name__ else [_fingerprint(__name__)]
    return hashlib.sha256("".join(parts).encode()).hexdigest()
