"""The automatic model as a graph: `gp.features` and `gp.blend`, step for step."""

import numpy as np

from boxkernel.export.graph import Tensor, beside, picked
from boxkernel.export.kernels import FORMULAS, expansion, squared_distances, squares
from boxkernel.gp.blend import Blend
from boxkernel.gp.cells import Cuts
from boxkernel.gp.covariance import Term
from boxkernel.gp.expansion import CellExpansion
from boxkernel.gp.features import Features
from boxkernel.gp.link import LOWEST, Link
from boxkernel.gp.warp import Warp
from boxkernel.kernels import Kernel
from boxkernel.runtime.arrays import Floats, Indices


def blend_scores(blend: Blend, matrix: Tensor) -> Tensor:
    """Rows by outputs, for encoded rows."""
    f = _features(blend.features, matrix)
    parts = [
        _unwarped(member.warp, _member(blend, member.expansion, f)) * member.weight
        for member in blend.members
    ]
    return sum(parts, matrix.zeros() + blend.intercept)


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


def _features(features: Features, rows: Tensor) -> Tensor:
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


def _member(blend: Blend, fit: CellExpansion, f: Tensor) -> Tensor:
    if len(fit.offsets) > 1:
        return _in_cells(blend, fit, f)
    centres = blend.features(blend.rows[fit.centres])
    scores = f @ fit.linear[0] + fit.offsets[0]
    for term in fit.terms:
        kernel, coef = Kernel(term.kernel, 1.0), term.amplitude * fit.coef.T
        scores += expansion(_embedded(term, f), kernel, term.embed(centres), coef, 0 * coef[:, 0])
    return scores


def _in_cells(blend: Blend, fit: CellExpansion, f: Tensor) -> Tensor:
    """A row meets the landmarks, which all cells share, and the other centres of its own cell."""
    embedded = [_embedded(term, f) for term in fit.terms]
    cell = _cell_of(fit.cuts, embedded[0])
    landmarks, (centres, coef) = fit.landmarks, _padded(fit)
    f.graph.require(8 * centres.size * sum(len(term.inputs) for term in fit.terms))
    shared, local = (blend.features(blend.rows[rows.ravel()]) for rows in (landmarks, centres))
    values = []
    for term, z in zip(fit.terms, embedded, strict=True):
        kernel = Kernel(term.kernel, 1.0)
        differences = picked(term.embed(local).reshape(*centres.shape, -1), cell) - z.layer()
        far = squared_distances(z, term.embed(shared), kernel)
        d2 = beside([far, squares(differences)])
        values.append(FORMULAS[term.kernel](d2, kernel) * term.amplitude)
    regressors = beside([sum(values[1:], values[0]), f])
    weights = picked(np.concatenate([coef, fit.linear], axis=1), cell)
    return (regressors.layer() @ weights).columns(0) + picked(fit.offsets, cell)


def _padded(fit: CellExpansion) -> tuple[Indices, Floats]:
    """Each cell's centres, and its coefficients on the landmarks and on those, padded with 0."""
    sizes = np.diff(fit.starts)
    filled = np.arange(sizes.max()) < sizes[:, None]
    centres, coef = np.zeros(filled.shape, np.intp), np.zeros((*filled.shape, fit.coef.shape[1]))
    centres[filled], coef[filled] = fit.centres, fit.coef
    return centres, np.concatenate([fit.landmark_coef, coef], axis=1)


def _cell_of(cuts: Cuts, z: Tensor) -> Tensor:
    """The one cell whose way down the tree of cuts agrees with all of a row's sides."""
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
