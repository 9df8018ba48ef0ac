"""The transformers that may come before a machine, as graphs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import preprocessing

from boxkernel.export.columns import read_numbers
from boxkernel.export.graph import ML, Tensor, beside, picked, where
from boxkernel.features.effects import LEVELS, REACH, Effects, LevelEffects, PairEffects
from boxkernel.features.preparation import MISSING_CATEGORY, Preparation
from boxkernel.model.linear_map import LinearMap
from boxkernel.table.schema import Schema


def transformed(step: Any, X: Tensor) -> Tensor:
    """step.transform(X). A subclass may transform in another way, so the class has to match."""
    if type(step) not in STEPS:
        names = ", ".join(kind.__name__ for kind in STEPS if kind.__module__.startswith("sklearn"))
        raise ValueError(
            f"This model cannot be exported: its step {type(step).__name__} is none of "
            f"TableEncoder, MetricLearner, {names}. skl2onnx.to_onnx converts many more, and "
            "boxkernel's too."
        )
    return STEPS[type(step)](step, X)


def _prepared(step: Preparation, X: Tensor) -> Tensor:
    origins, count, parts = step.sources(), len(step.fill_), []
    if count:
        parts.append(
            (_within(X.columns(origins[:count]).filled(step.fill_), step.limits_) - step.offset_)
            / step.scale_
        )
    if step.seen_:
        codes = X.filled(MISSING_CATEGORY).columns(origins[count:])
        parts.append(codes.equals(np.concatenate(step.seen_)).cast())
    return beside(parts)


def _within(X: Tensor, limits: np.ndarray | None) -> Tensor:
    return X if limits is None else X.at_least(limits[0]).at_most(limits[1])


def _with_effects(step: Effects, X: Tensor) -> Tensor:
    parts = [X, *(_level_effects(levels, X) for levels in step.levels)]
    for rare in step.rare:
        inputs = (X.columns(rare.features).filled(0) / rare.limits).at_least(-1).at_most(1)
        parts.append(inputs @ rare.coef)
    parts += [_pair_effects(pairs, X) for pairs in step.pairs]
    for slopes in step.slopes:
        inputs = (X.columns([slopes.number]).filled(slopes.centre) - slopes.centre) / slopes.unit
        parts.append(_level_effects(slopes.levels, X) * inputs.at_least(-REACH).at_most(REACH))
    return beside(parts)


def _level_effects(effects: LevelEffects, X: Tensor) -> Tensor:
    codes, last = X.columns([effects.feature]).filled(-1), len(effects.table) - 1
    return picked(effects.table, where(codes < 0, last, codes.at_most(last)).cast(np.int64))


def _pair_effects(pairs: PairEffects, X: Tensor) -> Tensor:
    """The keys are exact in doubles. One that training did not see gets a last row of zeros."""
    own, others = X.columns([pairs.feature]).filled(-1), X.columns(pairs.partners).filled(-1)
    keys = (own * len(pairs.partners) + np.arange(len(pairs.partners))) * LEVELS + others
    known = where(own.at_most(others) < 0, -1, keys).cast(np.int64)
    places = known.then(
        "LabelEncoder",
        domain=ML,
        keys_int64s=pairs.keys.tolist(),
        values_int64s=list(range(len(pairs.keys))),
        default_int64=len(pairs.keys),
    )
    table = X.graph.compact(np.pad(pairs.coef, ((0, 1), (0, 0))))
    return table.then("Gather", places).then("ReduceSum", [1], keepdims=0)


def _learnt(step: LinearMap, X: Tensor) -> Tensor:
    """A MetricLearner's map. Most columns are only scaled, so only the others get a product."""
    X, components = _within(X, step.limits), sparse.coo_array(step.components)
    apart = components.row != components.col
    if not len(mixed := np.union1d(components.row[apart], components.col[apart])):
        return X * components.diagonal()
    plain = np.setdiff1d(np.arange(components.shape[0]), mixed)
    parts = [X.columns(mixed) @ components.tocsr()[mixed][:, mixed].toarray().T]
    parts += [X.columns(plain) * components.diagonal()[plain]] if len(plain) else []
    return beside(parts).columns(np.argsort(np.r_[mixed, plain]))


def _standardised(step: Any, X: Tensor) -> Tensor:
    return (X - (step.mean_ if step.with_mean else 0)) / (step.scale_ if step.with_std else 1)


def _robust(step: Any, X: Tensor) -> Tensor:
    centred = X - step.center_ if step.with_centering else X
    return centred / step.scale_ if step.with_scaling else centred


def _clipped(step: Any, X: Tensor, low: float, high: float) -> Tensor:
    return X.at_least(low).at_most(high) if getattr(step, "clip", False) else X


def _normalised(step: Any, X: Tensor) -> Tensor:
    if step.norm == "l2":
        norms = (X * X).reduce("Sum").then("Sqrt")
    else:
        norms = abs(X).reduce("Max" if step.norm == "max" else "Sum")
    return X / where(norms < 10 * np.finfo(float).eps, 1, norms)


STEPS: dict[type, Callable[[Any, Tensor], Tensor]] = {
    Preparation: _prepared,
    Schema: read_numbers,
    LinearMap: _learnt,
    Effects: _with_effects,
    preprocessing.StandardScaler: _standardised,
    preprocessing.MinMaxScaler: lambda s, X: _clipped(s, X * s.scale_ + s.min_, *s.feature_range),
    preprocessing.MaxAbsScaler: lambda s, X: _clipped(s, X / s.scale_, -1, 1),
    preprocessing.RobustScaler: _robust,
    preprocessing.Normalizer: _normalised,
}
