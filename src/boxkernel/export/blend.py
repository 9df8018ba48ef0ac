"""The automatic model as a graph: `auto.features` and `auto.blend`, step for step."""

from functools import reduce

import numpy as np

from boxkernel.auto.blend import Blend, Member
from boxkernel.auto.features import Features
from boxkernel.export.graph import Tensor, beside, picked, where
from boxkernel.export.kernels import FORMULAS, expansion, squared_distances, squares
from boxkernel.gp.cells import Cuts
from boxkernel.gp.covariance import Term
from boxkernel.gp.posterior import Posterior
from boxkernel.kernels import Kernel
from boxkernel.runtime.arrays import Floats, Indices


def blend_scores(blend: Blend, matrix: Tensor) -> Tensor:
    """Rows by outputs, for a Schema's matrix."""
    f = _features(blend.features, _extended(blend.features, matrix))
    parts = [_member(blend, member, f) * member.weight for member in blend.members]
    return sum(parts, matrix.zeros() + blend.intercept)


def _extended(features: Features, matrix: Tensor) -> Tensor:
    parts = [matrix]
    for means in features.means:
        codes, last = matrix.columns([means.column]).filled(-1), len(means.table) - 1
        places = where(codes < 0, last, codes.at_most(last)).cast(np.int64)
        parts.append(picked(means.table, places))
    return beside(parts)


def _features(features: Features, rows: Tensor) -> Tensor:
    parts = []
    if len(features.sources):
        x = rows.columns(features.numbers).filled(features.medians) - features.medians
        size = abs(x / features.widths).at_most(1e30)
        u = x.then("Sign") * (size + (size * size + 1).then("Sqrt")).then("Log")  # Asinh is 32-bit
        parts.append(u.columns(features.sources).at_least(features.lows).at_most(features.highs))
    if len(features.levels):
        parts.append(rows.columns(features.categories).equals(features.levels).cast())
    if len(features.gaps):
        parts.append(rows.columns(features.gaps).then("IsNaN").cast())
    return beside(parts) * features.scales + features.shifts


def _embedded(term: Term, f: Tensor) -> Tensor:
    scaled = f.columns(term.inputs) * term.scales
    return scaled if term.mixing is None else scaled @ term.mixing


def _member(blend: Blend, member: Member, f: Tensor) -> Tensor:
    posterior = member.posterior
    if len(posterior.offsets) > 1:
        return _in_cells(blend, member, f)
    centres = blend.features(blend.rows[posterior.centres])
    scores = f @ posterior.linear[0] + posterior.offsets[0]
    for term in member.terms:
        kernel, coef = Kernel(term.kernel, 1.0), term.amplitude * posterior.coef.T
        scores += expansion(_embedded(term, f), kernel, term.embed(centres), coef, 0 * coef[:, 0])
    return scores


def _in_cells(blend: Blend, member: Member, f: Tensor) -> Tensor:
    """A row meets the landmarks, which all cells share, and the other centres of its own cell."""
    posterior, embedded = member.posterior, [_embedded(term, f) for term in member.terms]
    cell = _cell_of(posterior.cuts, embedded[0])
    landmarks, own, coef = _tables(posterior)
    f.graph.require(8 * own.size * sum(len(term.inputs) for term in member.terms))
    shared, local = (blend.features(blend.rows[rows.ravel()]) for rows in (landmarks, own))
    values = []
    for term, z in zip(member.terms, embedded, strict=True):
        kernel = Kernel(term.kernel, 1.0)
        differences = picked(term.embed(local).reshape(*own.shape, -1), cell) - z.layer()
        far = [squared_distances(z, term.embed(shared), kernel)] if len(landmarks) else []
        d2 = beside([*far, squares(differences)])
        values.append(FORMULAS[term.kernel](d2, kernel) * term.amplitude)
    regressors = beside([sum(values[1:], values[0]), f])
    weights = picked(np.concatenate([coef, posterior.linear], axis=1), cell)
    return (regressors.layer() @ weights).columns(0) + picked(posterior.offsets, cell)


def _tables(posterior: Posterior) -> tuple[Indices, Indices, Floats]:
    """The landmarks, each cell's other centres, and its coefficients on both, padded with 0."""
    parts = [posterior.part(cell) for cell in range(len(posterior.offsets))]
    landmarks = reduce(np.intersect1d, (posterior.centres[part] for part in parts))
    others = [np.setdiff1d(posterior.centres[part], landmarks) for part in parts]
    own = np.zeros((len(parts), max(1, *map(len, others))), dtype=np.intp)
    coef = np.zeros((len(parts), len(landmarks) + own.shape[1], posterior.coef.shape[1]))
    for cell, (part, rows) in enumerate(zip(parts, others, strict=True)):
        own[cell, : len(rows)], listed = rows, np.r_[landmarks, rows]
        order = np.argsort(listed)
        places = order[np.searchsorted(listed, posterior.centres[part], sorter=order)]
        np.add.at(coef[cell], places, posterior.coef[part])
    return landmarks, own, coef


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
