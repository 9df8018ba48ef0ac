"""The candidates of a search: the user's values, and those that are chosen from the data."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.model_selection import ParameterGrid
from sklearn.utils import check_array

from boxkernel.estimators.adaptive_ridge import AdaptiveRidgeRegressor
from boxkernel.estimators.base import KernelMachine
from boxkernel.estimators.parameters import check_parameters, kernel_of
from boxkernel.fitting.inputs import check_targets, check_weights
from boxkernel.kernels import RADIAL
from boxkernel.kernels.scales import variances, width_from, with_metric_params
from boxkernel.kernels.table import tabulate
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.warning import warn
from boxkernel.selection.folds import Fold
from boxkernel.selection.pairs import Pairs, rows_for
from boxkernel.selection.pipelines import Data, Prepared, machine_in

AUTO = "auto"
#: Multiples of the "scale" width. Narrow widths blow up a kernel of inner products.
RADIAL_WIDTHS = (8.0, 4.0, 2.0, 1.0, 0.5, 0.25, 0.125)
PRODUCT_WIDTHS = (4.0, 2.0, 1.0, 0.5)
#: Adaptive ridge's penalties, as multiples of an input's sum of squares.
RIDGES = (10.0, 1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5)
_SAMPLE = 256  # rows that give the width of a costly metric whose table is not kept


@dataclass(frozen=True)
class Candidate:
    """One point of the grid."""

    params: dict[str, Any]
    #: Unfitted, with `params` set.
    estimator: Any
    #: For each parameter whose values were chosen from the data, those values.
    axes: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def of(cls, estimator: Any, params: dict[str, Any], **axes: list[float]) -> "Candidate":
        return cls(params, clone(estimator).set_params(**clone(params, safe=False)), axes)

    @property
    def pairs_key(self) -> Hashable:
        """Equal for the candidates that measure the same pairs in the same way."""
        prefix, machine = machine_in(self.estimator)
        own = {prefix + name for name in machine.get_params()} - {prefix + "metric"}
        if function := callable(getattr(machine, "kernel", None)):
            own.remove(prefix + "kernel")
        return function, self.key_without(own)

    def key_without(self, names: set[str]) -> Hashable:
        """Equal for the candidates that differ in these parameters alone."""
        return frozenset(
            (name, (type(value), value) if isinstance(value, str | Number) else id(value))
            for name, value in self.params.items()
            if name not in names
        )


def default_grid(estimator: Any) -> dict[str, str]:
    """The grid that `param_grid=None` stands for. Leave a key out to hold that parameter."""
    prefix, machine = machine_in(estimator)
    if isinstance(machine, AdaptiveRidgeRegressor):
        return {prefix + "alpha": AUTO}
    names = [path[0]] if (path := getattr(machine, "_path", None)) else []
    if isinstance(machine, KernelMachine):
        names.append("sigma")
    if not names:
        raise ValueError(f"There is no default grid for {type(machine).__name__}: give param_grid.")
    return {prefix + name: AUTO for name in names}


def candidates(estimator: Any, param_grid: Any, pairs: Pairs, folds: list[Fold]) -> list[Candidate]:
    """In GridSearchCV's order. Values from the data run from the most regularised to the least."""
    grids = default_grid(estimator) if param_grid is None else param_grid
    grids = [grids] if isinstance(grids, Mapping) else grids
    if not isinstance(grids, Sequence) or not all(isinstance(grid, Mapping) for grid in grids):
        raise ValueError(f"param_grid must be a dict, a list of dicts or None, got {param_grid!r}.")
    if not grids:
        raise ValueError("param_grid is an empty list. For the default grid, give None.")
    return [found for grid in grids for found in _expand(estimator, grid, pairs, folds)]


def _expand(
    estimator: Any, grid: Mapping[str, Any], pairs: Pairs, folds: list[Fold]
) -> Iterator[Candidate]:
    chosen = [name for name, values in grid.items() if isinstance(values, str) and values == AUTO]
    for given in ParameterGrid({name: v for name, v in grid.items() if name not in chosen}):
        base = Candidate.of(estimator, given)
        if not chosen:
            yield base
            continue
        axes = {name: values for name in chosen if (values := _axis(name, base, pairs, folds))}
        for point in ParameterGrid(axes):
            yield Candidate.of(estimator, given | point, **axes)


def _axis(name: str, base: Candidate, pairs: Pairs, folds: list[Fold]) -> list[float]:
    prefix, machine = machine_in(base.estimator)
    if name not in (known := default_grid(base.estimator)):
        raise ValueError(f"{AUTO!r} gives values for {' and '.join(known)}, but not for {name}.")
    check_parameters(machine)
    if isinstance(machine, AdaptiveRidgeRegressor):
        values = _sum_of_squares(base, pairs.data) * np.array(RIDGES)
    elif name != prefix + "sigma":
        values = path_values(machine, pairs.data, folds)
    elif (kernel := kernel_of(machine)).has_width:
        factors = RADIAL_WIDTHS if kernel.name in RADIAL else PRODUCT_WIDTHS
        values = _scale_width(base, pairs) * np.array(factors)
    else:
        return []
    return [float(f"{value:.3g}") for value in values]


def _scale_width(base: Candidate, pairs: Pairs) -> float:
    """What sigma="scale" comes to on all the rows."""
    if pairs.wanted(base.estimator):
        prepared, table = pairs.whole(base.pairs_key, base.estimator)
        return _width_of(table.values, _weights(prepared, len(table.values)))
    prepared = Prepared.of(clone(base.estimator), pairs.data)
    machine = machine_in(base.estimator)[1]
    kernel, X = kernel_of(machine), rows_for(machine, prepared.X)
    weights = _weights(prepared, X.shape[0])
    index = np.flatnonzero(weights)
    if kernel.precomputed:
        return _width_of(X, weights)
    if kernel.built_in:
        return width_from(2 * variances(X, index, weights[index]).sum())
    kernel = with_metric_params(kernel, X, index, weights[index])
    index = index[:: 1 + len(index) // _SAMPLE]
    return _width_of(np.sqrt(tabulate(*kernel.bind(X, index))), weights[index])


def _sum_of_squares(base: Candidate, data: Data) -> float:
    """That of the average input, about its mean."""
    prepared = Prepared.of(clone(base.estimator), data)
    X = check_array(prepared.X, accept_sparse="csr", input_name="X")
    weights = _weights(prepared, X.shape[0])
    return float(weights.sum() * variances(X, np.arange(len(weights)), weights).mean()) or 1.0


def _weights(prepared: Prepared, rows: int) -> Floats:
    return check_weights(prepared.params.get("sample_weight"), rows)


def _width_of(distances: Floats, weights: Floats) -> float:
    shares = weights / weights.sum()
    return width_from(shares @ np.einsum("ij,ij,j->i", distances, distances, shares, dtype=float))


def path_values(machine: Any, data: Data, folds: list[Fold]) -> Floats:
    """The machine's own values, scaled where their meaning depends on the targets."""
    name, values = machine._path[0], np.array(machine._path[1])
    weights = check_weights(data.weights, len(data))
    if name == "nu":
        y = check_targets(machine, data.y, len(data), numeric=False, several=False)
        codes = np.unique(y, return_inverse=True)[1]
        parts = [np.arange(len(y)), *(train for train, _ in folds)]
        limit = min(_largest_nu(codes[rows], weights[rows]) for rows in parts)
        return values * min(1.0, 0.9 * limit / values.max())
    # A penalty on absolute values, unlike a ridge, is in the units of the target.
    if is_regressor(machine) and hasattr(machine, "loss"):
        y = check_targets(machine, data.y, len(data), numeric=True, several=True)
        spread = np.sqrt(variances(y.reshape(len(y), -1), np.arange(len(y)), weights).mean())
        unit = min(spread, machine.delta) if machine.loss == "huber" else spread
        return values * (unit or 1.0)
    return values


def _largest_nu(codes: Indices, weights: Floats) -> float:
    """The least class against the largest sets the limit."""
    counts = np.bincount(codes, weights)
    least = counts[counts > 0].min(initial=np.inf)
    return 2 / (1 + counts.max() / least)


def warn_of_edges(best: Candidate, equals: list[Candidate]) -> None:
    """Say where the best point is at an end of the chosen values, and no other value ties."""
    edges = []
    for name, values in best.axes.items():
        value = best.params[name]
        if value in (values[0], values[-1]) and all(c.params.get(name) == value for c in equals):
            edges.append(
                f"{name}={value:g} is the {'least' if value == min(values) else 'largest'}"
            )
    if edges:
        warn(
            f"The best point lies on the edge of the default grid: {' and '.join(edges)} value "
            "tried. A param_grid that reaches further may score better."
        )
