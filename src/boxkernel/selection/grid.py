"""The candidates of a search: the user's values, and those that are chosen from the data."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from boxkernel.estimators.access import path_of
from boxkernel.estimators.base import KernelMachine, Machine, unfitted
from boxkernel.fitting.folds import Fold
from boxkernel.fitting.formulation import Examples, Path
from boxkernel.fitting.inputs import check_rows, check_weights
from boxkernel.kernels.measure import Lookup
from boxkernel.kernels.scales import fit_kernel, mean_of_pairs
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.selection.pairs import PairCache, kernel_in
from boxkernel.selection.pipelines import Data, Prepared, last_step, machine_in

AUTO = "auto"
#: Multiples of the "scale" width. Narrow widths blow up a kernel of inner products.
RADIAL_WIDTHS = (8.0, 4.0, 2.0, 1.0, 0.5, 0.25, 0.125)
PRODUCT_WIDTHS = (4.0, 2.0, 1.0, 0.5)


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
        """A key that candidates share if they measure the same pairs in the same way."""
        prefix, machine = machine_in(self.estimator)
        # A nested parameter, such as kernel__length_scale, belongs to the kernel or the metric.
        unrelated = {prefix + name for name in machine.get_params(deep=False) if name != "metric"}
        if function := callable(getattr(machine, "kernel", None)):
            unrelated.remove(prefix + "kernel")
        return function, self.key_without(unrelated)

    def key_without(self, names: set[str]) -> Hashable:
        """A key that candidates share if they differ only in these parameters."""
        return frozenset(
            (name, (type(value), value) if isinstance(value, str | Number) else id(value))
            for name, value in self.params.items()
            if name not in names
        )


def default_grid(estimator: Any) -> dict[str, str]:
    """The grid that `param_grid=None` stands for. Leave a key out to hold that parameter."""
    prefix, machine = last_step(estimator)
    names = [path.name] if (path := path_of(machine)) else []
    if isinstance(machine, Machine):
        names.append("sigma" if isinstance(machine, KernelMachine) else "gamma")
    if not names:
        raise ValueError(f"There is no default grid for {type(machine).__name__}: give param_grid.")
    return {prefix + name: AUTO for name in names}


def candidates(
    estimator: Any, param_grid: Any, pairs: PairCache, folds: list[Fold]
) -> list[Candidate]:
    """In GridSearchCV's order. Values from the data run from the most regularised to the least."""
    grids = default_grid(estimator) if param_grid is None else param_grid
    grids = [grids] if isinstance(grids, Mapping) else grids
    if not isinstance(grids, Sequence) or not all(isinstance(grid, Mapping) for grid in grids):
        raise ValueError(f"param_grid must be a dict, a list of dicts or None, got {param_grid!r}.")
    if not grids:
        raise ValueError("param_grid is an empty list. For the default grid, give None.")
    return [found for grid in grids for found in _expand(estimator, grid, pairs, folds)]


def _expand(
    estimator: Any, grid: Mapping[str, Any], pairs: PairCache, folds: list[Fold]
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


def _axis(name: str, base: Candidate, pairs: PairCache, folds: list[Fold]) -> list[float]:
    prefix, machine = last_step(base.estimator)
    if name not in (known := default_grid(base.estimator)):
        raise ValueError(f"{AUTO!r} gives values for {' and '.join(known)}, but not for {name}.")
    if (path := path_of(machine)) and name == prefix + path.name:
        values = path_values(path, base.estimator, pairs.data, folds)
    elif (formula := kernel_in(machine).formula).has_width:
        factors = RADIAL_WIDTHS if formula.radial else PRODUCT_WIDTHS
        values = _scale_width(base, pairs) * np.array(factors)
        values = values if name == prefix + "sigma" else 0.5 / values**2
    else:
        return []
    return [float(f"{value:.3g}") for value in values]


def _scale_width(base: Candidate, pairs: PairCache) -> float:
    """What sigma="scale" comes to on all the rows."""
    if pairs.wanted(base.estimator):
        prepared, known = pairs.whole(base.pairs_key, base.estimator)
    else:
        prepared, known = Prepared.for_last_step(clone(base.estimator), pairs.data), None
    machine = last_step(base.estimator)[1]
    kernel = replace(kernel_in(machine), sigma=None)
    X = check_rows(unfitted(machine), prepared.X, kernel, fitting=True)
    weights = check_weights(prepared.params.get("sample_weight"), X.shape[0])
    index = np.flatnonzero(weights)
    spread = None if known is None else mean_of_pairs(Lookup(), known.points(), weights)
    return fit_kernel(kernel, X, index, weights[index], spread).sigma or 1.0


def path_values(path: Path, estimator: Any, data: Data, folds: list[Fold]) -> Floats:
    """The path's default values, in the units that suit the data."""
    examples = Examples(
        lambda: Prepared.for_last_step(clone(estimator), data).X,
        data.y,
        check_weights(data.params.get("sample_weight", data.weights), len(data)),
        [train for train, _ in folds],
    )
    return path.unit(examples) * np.array(path.values)


def warn_of_edges(best: Candidate, equals: list[Candidate]) -> None:
    """Say where the best point is at an end of the chosen values, and no other value ties."""
    edges: list[str | Setting] = []
    for name, values in best.axes.items():
        value = best.params[name]
        if value in (values[0], values[-1]) and all(c.params.get(name) == value for c in equals):
            end = f" is the {'least' if value == min(values) else 'largest'}"
            edges += [" and ", Setting(name, value), end]
    if edges:
        start = "The best point lies on the edge of the default grid: "
        warn(Message(start, *edges[1:], " value tried. A value beyond it may score better."))
