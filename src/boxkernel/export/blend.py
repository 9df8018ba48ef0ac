"""The automatic model as a graph: `gp.features` and `ensemble.blend`, step for step."""

from dataclasses import replace
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from boxkernel.ensemble.additive import Additive
from boxkernel.ensemble.blend import Blend, Function
from boxkernel.ensemble.trees import Trees
from boxkernel.export.graph import Graph, Tensor, beside, narrowest, picked, where
from boxkernel.export.kernels import FORMULAS, squared_distances, squares
from boxkernel.gp.blocks import Cuts
from boxkernel.gp.covariance import Term
from boxkernel.gp.expansion import BlockExpansion
from boxkernel.gp.features import Features, columns_of
from boxkernel.gp.link import LOWEST, Link
from boxkernel.gp.warp import Warp
from boxkernel.kernels import Kernel
from boxkernel.runtime.arrays import Floats, Indices


class _Basis(NamedTuple):
    """A Blend with the features of its training rows, and the rows to score with theirs."""

    blend: Blend
    training: Tensor
    rows: Tensor
    features: Tensor


def blend_scores(blend: Blend, matrix: Tensor) -> Tensor:
    """Rows by outputs, for encoded rows."""
    training, f = _training_features(blend, matrix.graph), feature_values(blend.features, matrix)
    basis = _Basis(blend, training, matrix, f)
    results = (
        _unwarped(part.link, _scores(part.function, basis)) * (part.weight * part.factor)
        for part in blend.parts
    )
    return sum(results, matrix.zeros() + blend.intercept)


@singledispatch
def _scores(function: Function, basis: _Basis) -> Tensor:
    """Each kind of Function registers its own graph."""
    raise NotImplementedError(type(function))


def _unwarped(warp: Warp | Link | None, scores: Tensor) -> Tensor:
    if warp is None:
        return scores
    if isinstance(warp, Link):
        inside = ((scores + 1) * (warp.sharpness / 2)).at_least(LOWEST)
        softplus = inside.at_least(0) + ((-abs(inside)).then("Exp") + 1).then("Log")
        return softplus.then("Log") * warp.factor
    inside = scores.at_most(warp.top)
    if warp.is_log:
        values = slopes = inside.then("Exp")
    else:
        root = inside.at_least(0)
        values, slopes = root * root, 2 * root
    return (values + slopes * (scores - inside)) * warp.factor + warp.offset


def feature_values(features: Features, rows: Tensor) -> Tensor:
    parts = []
    if len(features.sources):
        x = rows.columns(features.numbers).filled(features.medians) - features.medians
        size = abs(x / features.widths).at_most(1e30)
        u = x.then("Sign") * (size + (size * size + 1).then("Sqrt")).then("Log")  # Asinh is 32-bit
        parts.append(u.columns(features.sources).at_least(features.lows).at_most(features.highs))
    if len(features.levels):
        parts.append(rows.columns(features.categories).equals(features.levels).cast())
    if len(features.incomplete):
        parts.append(rows.columns(features.incomplete).then("IsNaN").cast())
    return beside(parts) * features.scales + features.shifts


def _embedded(term: Term, f: Tensor) -> Tensor:
    scaled = f.columns(term.inputs) * term.scales
    return scaled if term.mixing is None else scaled @ term.mixing


def _training_features(blend: Blend, graph: Graph) -> Tensor:
    """The file holds only the training rows' own columns, each in its narrowest type."""
    features, used = (
        blend.features,
        np.unique(np.r_[blend.features.origins, blend.features.numbers]),
    )
    columns = columns_of(blend.rows, used)
    types = np.array([narrowest(column).__name__ for column in columns.T])
    rows = beside([graph.top.compact(columns[:, types == kind]) for kind in np.unique(types)])
    places = np.zeros(used[-1] + 1, dtype=np.intp)
    places[used[np.argsort(types, kind="stable")]] = np.arange(len(used))
    moved = {
        name: places[getattr(features, name)] for name in ("numbers", "categories", "incomplete")
    }
    return feature_values(replace(features, **moved), rows)


@_scores.register
def _expansion(fit: BlockExpansion, basis: _Basis) -> Tensor:
    """A row meets the landmarks, which all blocks share, and the other centres of its own block."""
    blend, training, _, f = basis
    held = [_embedded(term, training) for term in fit.terms]
    embedded, is_whole = [_embedded(term, f) for term in fit.terms], len(fit.offsets) == 1
    shared, coef = fit.block(0) if is_whole else (fit.landmarks, fit.coef)
    features, values = blend.features(blend.rows[shared]), []
    if not is_whole:
        block, (centres, coef) = _block_of(fit.cuts, embedded[0]), _padded(fit)
        own = picked(centres, block)
    for term, points, z in zip(fit.terms, held, embedded, strict=True):
        kernel, theirs = Kernel(term.kernel, 1.0), term.embed(features)
        parts = []
        if len(shared):
            numbers = points.graph.compact(shared, np.int64)
            parts.append(squared_distances(z, theirs, kernel, points.then("Gather", numbers)))
        if not is_whole:
            f.graph.widest = max(f.graph.widest, centres.shape[1] * theirs.shape[1])
            parts.append(squares(f.graph.node("Gather", points, own) - z.layer()))
        values.append(FORMULAS[term.kernel](beside(parts), kernel) * term.amplitude)
    total = sum(values[1:], values[0])
    radial = total @ coef if is_whole else (total.layer() @ picked(coef, block)).columns(0)
    return radial + f @ fit.linear[0] + (fit.offsets[0] if is_whole else picked(fit.offsets, block))


@_scores.register
def _trees(trees: Trees, basis: _Basis) -> Tensor:
    rows = basis.rows
    graph, axes, (count, leaves, outputs) = rows.graph, trees.axes, trees.values.shape
    x = rows.columns(axes.columns)
    graph.widest = max(graph.widest, axes.edges.size, trees.along.size, count * outputs)
    below = (x.then("Unsqueeze", [2]) > axes.edges).cast().reduce("Sum", keep=False)
    places = where(x.then("IsNaN"), 0, below + 1) + axes.ranks.shape[1] * np.arange(len(axes.ranks))
    ranks = graph.compact(axes.ranks.ravel()).then("Gather", places.cast(np.int64))
    along = ranks.then("Gather", graph.compact(trees.along, np.int64), axis=1)
    bits = (along > graph.compact(trees.cuts)).cast() * 2.0 ** np.arange(trees.cuts.shape[1])
    leaf = bits.reduce("Sum", keep=False) + leaves * np.arange(count)
    values = graph.compact(trees.values.reshape(-1, outputs)).then("Gather", leaf.cast(np.int64))
    return values.then("ReduceSum", [1], keepdims=0) @ trees.loadings + trees.offsets


@_scores.register
def _additive(fit: Additive, basis: _Basis) -> Tensor:
    count = len(basis.blend.features.scales)
    scores = basis.features @ fit.coef[:count] + fit.coef[-1]
    if not len(fit.numbers):
        return scores
    plain = (basis.rows.columns(fit.numbers).filled(fit.centres) - fit.centres) / fit.units
    return scores + plain.at_least(fit.lows).at_most(fit.highs) @ fit.coef[count:-1]


def _padded(fit: BlockExpansion) -> tuple[Indices, Floats]:
    """Each block's centres, and its coefficients on the landmarks and on those, padded with 0."""
    sizes = np.diff(fit.starts)
    filled = np.arange(sizes.max()) < sizes[:, None]
    centres, coef = np.zeros(filled.shape, np.intp), np.zeros((*filled.shape, fit.coef.shape[1]))
    centres[filled], coef[filled] = fit.centres, fit.coef
    return centres, np.concatenate([fit.landmark_coef, coef], axis=1)


def _block_of(cuts: Cuts, z: Tensor) -> Tensor:
    """The one block whose way down the tree of cuts agrees with all of a row's sides."""
    ways = np.zeros((len(cuts.levels), len(cuts.levels) + 1))

    def halve(first: int, stop: int) -> None:
        if stop - first > 1:
            middle = (first + stop) // 2
            ways[middle - 1, first:middle], ways[middle - 1, middle:stop] = -1, 1
            halve(first, middle)
            halve(middle, stop)

    halve(0, ways.shape[1])
    upper = (z @ cuts.normals.T > cuts.levels).cast()
    return (upper @ ways - np.sum(ways > 0, axis=0)).argmax()
