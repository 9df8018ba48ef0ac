"""Binds a kernel to the training rows, in the first form that a Gram takes."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from boxkernel.gram.base import Gram
from boxkernel.gram.stored import STORED_SHARE, StoredGram
from boxkernel.gram.streamed import StreamedGram
from boxkernel.kernels import Kernel
from boxkernel.kernels.measure import Lookup, Points
from boxkernel.kernels.products import is_wide
from boxkernel.kernels.scales import fit_kernel, fit_metric, lacks_width, mean_of_pairs
from boxkernel.kernels.table import Pairs, asymmetry, tabulate
from boxkernel.kernels.tiles import TILE, Tiler
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.cores import in_parallel, own_cores

# A matrix computed in float32 is symmetric to about 1e-7; anything past this was meant.
_ROUGHLY, _EXACTLY = 1e-5, 1e-13
_LEAST_TILE = 2**12
_TILE_BYTES = 16  # for each entry: the tile, and a product or a copy of it


def depth_of(kernel: Kernel, X: Rows) -> int:
    """The numbers that a prepared row takes."""
    if kernel.comparison.precomputed or X.ndim == 1:
        return 1
    return 2 * X.nnz // X.shape[0] if sparse.issparse(X) and is_wide(X) else X.shape[1]


def least_for_tiles() -> int:
    """The bytes that `bind` keeps for tiles of the smallest size."""
    with own_cores() as threads:
        return _TILE_BYTES * _LEAST_TILE * threads


def bind(
    kernel: Kernel,
    X: Rows,
    index: Indices,
    weights: Floats,
    *,
    memory: int,
    reserved: int = 0,
    needs_symmetry: bool = False,
    verbose: bool = False,
    numbers: Indices | None = None,
    known: Pairs | None = None,
) -> tuple[Kernel, Gram]:
    """The kernel, fitted to the rows X[index], and its Gram over them.

    A costly measure is read from the `known` pairs of X, or else stored at once if it fits in
    `memory`. Anything else is left streamed, for the solver to store or cache as it needs. Tiles
    shrink to leave the solver `reserved` bytes. `numbers` are the training row numbers of the
    rows, where `index` is not.
    """
    entries, spare = _size_tiles(memory, reserved)
    if kernel.comparison.euclidean and known is None:
        kernel = fit_kernel(kernel, X, index, weights)
        measure, points = kernel.bind(X, index, numbers)
        return kernel, StreamedGram(Tiler(kernel, measure, entries), points, True, spare)

    if known is None:
        kernel = fit_metric(kernel, X, index, weights)
        measure, points = kernel.bind(X, index, numbers)
    else:
        kernel = replace(kernel, metric_params=known.metric_params)
        measure, points = Lookup(), known.points(index)
    size, shares, table = len(index), weights / weights.sum(), None
    if isinstance(measure, Lookup):
        skew = asymmetry(X) if known is None else known.asymmetry
        spread = mean_of_pairs(measure, points, weights, entries) if lacks_width(kernel) else 0.0
    elif 8 * size**2 <= STORED_SHARE * spare:
        table = tabulate(measure, points, verbose=verbose)
        skew, spread = asymmetry(table), shares @ table @ shares
    else:
        skew, spread = _survey(Tiler(Kernel("precomputed"), measure, entries), points, shares)
    kernel = fit_kernel(kernel, X, index, weights, spread)
    symmetric = _check_symmetry(skew, needs_symmetry)
    if kernel.name == "precomputed" and skew == 0 and _usable(X) and 2 * size > len(X):
        return kernel, StoredGram(X, symmetric=True, spare=spare, index=points.index)
    if table is None:
        return kernel, StreamedGram(Tiler(kernel, measure, entries), points, symmetric, spare)
    in_parallel(lambda part: kernel.finish(table[part]), spans(size, 1 + entries // size))
    if not symmetric:
        _transpose(table)
    return kernel, StoredGram(table, symmetric=symmetric, spare=spare - table.nbytes)


def _size_tiles(memory: int, reserved: int) -> tuple[int, int]:
    """The entries in a tile, and the bytes that are left once each thread has room for its own."""
    with own_cores() as threads:
        room = min(memory // 4, memory - reserved) // (_TILE_BYTES * threads)
    entries = int(np.clip(room, _LEAST_TILE, TILE))
    return entries, memory - _TILE_BYTES * entries * threads


def _check_symmetry(skew: float, needed: bool) -> bool:
    """Whether the matrix is to be read as a symmetric one."""
    if needed and skew > _ROUGHLY:
        raise ValueError(
            f"This fit needs a symmetric kernel, but k(a, b) and k(b, a) differ by up to "
            f"{skew:.2g} of the largest value. Average the two, or use BoxKernelClassifier "
            "without rank, which takes asymmetric similarities."
        )
    return needed or skew <= _EXACTLY


def _usable(matrix: Floats) -> bool:
    """Whether the compiled code can read the caller's matrix as it is, with no copy."""
    return matrix.dtype == float and matrix.flags.c_contiguous and matrix.flags.writeable


def _survey(raw: Tiler, points: Points, shares: Floats) -> tuple[float, float]:
    """The asymmetry and the mean of a table that does not fit, from one pass over all of it."""
    u, v = np.random.default_rng(0).normal(size=(2, len(points)))
    of_u, of_v, means = raw.matmul(points, points, np.column_stack([u, v, shares])).T
    # u M v - v M u is about the norm of M - M.T, and |M u| is about that of M.
    return float(abs(u @ of_v - v @ of_u) / (np.linalg.norm(of_u) or 1.0)), float(shares @ means)


def _transpose(matrix: Floats) -> None:
    """Transpose a square matrix in place, since the budget has room for only one copy."""
    for i in range(len(matrix)):
        matrix[i, i:], matrix[i:, i] = matrix[i:, i].copy(), matrix[i, i:].copy()
