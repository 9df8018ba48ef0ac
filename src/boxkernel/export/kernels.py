"""An Expansion as a graph: the formulas of `kernels.formulas`, on the same distances."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from boxkernel.export.graph import Tensor
from boxkernel.kernels import Kernel
from boxkernel.kernels.duplicates import distinct_rows
from boxkernel.kernels.formulas import VANISHING
from boxkernel.kernels.products import ROUNDING, Products, dense
from boxkernel.runtime.arrays import Floats, Rows

_NEAREST = 8


def _decay(u: Tensor) -> Tensor:
    """exp(-u), which is cut off to 0 just where Python's is.

    Far from every centre, the label depends on whether these values are tiny or 0.
    """
    return (-u).then("Exp") * (u < VANISHING).cast()


def _gaussian_exponential(d2: Tensor, kernel: Kernel) -> Tensor:
    u = d2 * kernel.gamma
    return _decay(u.at_most(u.then("Sqrt")))


FORMULAS: dict[Any, Callable[[Tensor, Kernel], Tensor]] = {
    "gaussian": lambda d2, k: _decay(d2 * k.gamma),
    "cauchy": lambda d2, k: 1 / (d2 * (2 * k.gamma) + 1),
    "gaussian_exponential": _gaussian_exponential,
    "exponential": lambda d2, k: _decay((d2 * (2 * k.gamma)).then("Sqrt")),
    "polynomial": lambda p, k: (p * k.gamma + k.coef0) ** k.degree,
    "sigmoid": lambda p, k: (p * k.gamma + k.coef0).then("Tanh"),
}


def check_kernel(kernel: Kernel) -> None:
    """Refuse, with the reason, a kernel that no graph can compute."""
    if kernel.comparison.euclidean:
        return
    if kernel.comparison.precomputed:
        reason = "it takes a precomputed matrix, and does not know how that is computed"
    elif callable(kernel.name):
        reason = "its kernel is a Python function, which ONNX cannot hold"
    elif callable(kernel.metric):
        reason = "its metric is a Python function, which ONNX cannot hold"
    else:
        reason = f"its metric is {kernel.metric!r}"
    raise ValueError(
        f"This model cannot be exported: {reason}. Export needs a built-in kernel and the "
        "Euclidean metric."
    )


def expansion(X: Tensor, kernel: Kernel, centres: Rows, coef: Rows, intercept: Floats) -> Tensor:
    """Rows by machines. `coef` is machines by centres."""
    count, width = centres.shape
    if kernel.name == "linear":
        return X @ dense(coef @ centres).T + intercept
    if not count:
        return X.zeros() + intercept
    index, groups = distinct_rows(centres, np.arange(count))
    X.graph.require(8 * len(index) * (width + len(intercept)))
    merging = sparse.csr_array((np.ones(count), groups, np.arange(count + 1)))
    centres, coef = dense(centres[index]), dense(coef @ merging)
    measured = squared_distances(X, centres, kernel) if kernel.formula.radial else X @ centres.T
    return FORMULAS[kernel.name](measured, kernel) @ coef.T + intercept


def squared_distances(
    X: Tensor, centres: Floats, kernel: Kernel, held: Tensor | None = None
) -> Tensor:
    """By a product of centred rows, unless they lie so many widths apart that it would cancel.

    `held` stands for the centres, if the graph has them already.
    """
    held = held or X.graph.top.constant(centres)
    X.graph.widest = max(X.graph.widest, *centres.shape)
    measure, _ = replace(kernel, name="gaussian").bind(centres, np.arange(len(centres)))
    if not isinstance(measure, Products) or measure.careful:
        X.graph.widest = max(X.graph.widest, centres.size)
        return squares(X.layer() - held)
    X, held = X - measure.centre, held - measure.centre
    total = (X * X).reduce("Sum") + squares(held)
    d2 = total - X.then("Gemm", held, transB=1, alpha=2.0)
    d2 *= (d2 >= total * ROUNDING).cast()
    if not kernel.formula.rooted:
        return d2
    # A root magnifies the rounding of small distances, so the nearest are measured again.
    _, nearest = X.graph.several(2, "TopK", d2, [min(_NEAREST, len(centres))], largest=0)
    X.graph.widest = max(X.graph.widest, _NEAREST * centres.shape[1])
    return d2.then(
        "ScatterElements",
        nearest,
        squares(X.layer() - X.graph.node("Gather", held, nearest)),
        axis=1,
    )


def squares(differences: Tensor) -> Tensor:
    """The squared lengths along the last axis."""
    return (differences * differences).reduce("Sum", keep=False)
