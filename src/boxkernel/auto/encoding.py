"""From a typed table to the features of the automatic model.

Numbers and small categories go to the kernels as they are. Text, codes and very sparse columns are
too wide for that, so the kernels see their effects instead.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import sparse

from boxkernel.auto.effects import learn_effects
from boxkernel.auto.features import learn_features
from boxkernel.auto.privacy import without_levels
from boxkernel.auto.wide_columns import likely_slopes, read_designs
from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.ensemble.plan import Plan
from boxkernel.features.effects import Effects, beside
from boxkernel.gp.features import Features, columns_of
from boxkernel.kernels.products import with_columns
from boxkernel.runtime.arrays import Indices, Rows, spans
from boxkernel.table.columns.base import UNSEEN
from boxkernel.table.schema import Schema, TypedTable

#: The kernels see a category of up to this many levels as indicators, and this many in all.
_MOST_LEVELS, _MOST_INDICATORS = 128, 1000
#: A number is rare if under this share of rows have it, in a table with at least so many such.
_RARE_SHARE, _MANY_RARE = 0.05, 200
_MOST_NUMBERS = 2000  # of a sparse matrix, that the kernels see
_ROWS_A_RAMP, _MOST_RAMPS = 200, 24
#: Quantiles are taken from at most this many cells, and this many rows.
_SAMPLE, _SAMPLE_ROWS = 2**22, 50_000
_STRIP = 2**14  # rows


class Encoded(NamedTuple):
    """`rows` are the encoded training rows. Under a time limit they may be only the first ones."""

    schema: Schema
    effects: Effects
    features: Features
    rows: Rows


def encode(
    table: TypedTable, distinct: DistinctRows, plan: Plan, kept: Collection[str] = ()
) -> Encoded:
    """Learn the encoding of the distinct rows. Effects may take a third of the time left.

    The columns that are `kept` keep their levels even if they show no effect.
    """
    clock, budget = plan.clock.share(1 / 3), plan.budget
    table = table[distinct.index]
    given = table.features()
    categories, codes = _categories(table.schema, given)
    numbers, rare = _numbers(given, np.r_[categories, codes])
    # An effect could not promise to be monotone, so no such number goes into one.
    signed = np.array(list(table.schema.signs), dtype=np.intp)
    numbers, rare = np.union1d(numbers, np.intersect1d(rare, signed)), np.setdiff1d(rare, signed)
    cells = min(_SAMPLE, budget.allowed // 64)
    sample = slice(np.clip(cells // max(len(numbers), 1), 100, _SAMPLE_ROWS))

    # Many amounts can support a finer shape than labels or a few amounts can.
    ramps = min(len(table) // _ROWS_A_RAMP, _MOST_RAMPS) if distinct.likelihood.is_amount else 0

    def features_of(rows: Rows) -> Features:
        seen = np.r_[numbers, given.shape[1] : rows.shape[1]]
        copies = distinct.draws[: rows.shape[0]]  # a time limit may leave only the first rows
        return learn_features(rows[sample], copies[sample], seen, categories, codes, ramps)

    plain = features_of(given)
    if not (len(codes) or len(rare) or table.texts):
        return Encoded(table.schema, Effects(), plain, given)
    designs = read_designs(table, given, codes, rare, budget.allowed // 2, len(plain.scales), clock)
    count = designs[0].matrix.shape[0]
    keys = codes[np.isin(codes, table.schema.categorical)]
    varying, targets = (
        np.setdiff1d(plain.numbers[plain.sources], signed),
        distinct.observations().targets,
    )
    designs += likely_slopes(given[:count], keys, varying, targets[:count, -1])
    ordinary = np.vstack([plain(given[strip], np.float32) for strip in spans(count, _STRIP)])
    random = np.random.default_rng([plan.seed, 2**16])
    effects, found = learn_effects(designs, ordinary, distinct, random, clock)
    # Rows that the ridge had no room for are new to it, so they get their effects as any new row.
    parts = [beside(given[:count], found)]
    for start in range(count, len(table), _STRIP):
        if not effects.texts or not clock.is_up:
            parts.append(effects.transform(table[start : start + _STRIP]))
    rows = sparse.vstack(parts, "csr") if sparse.issparse(given) else np.vstack(parts)
    free = [table.schema.names[k] not in kept for k in table.schema.origins[keys]]
    schema, idle = _without_idle_codes(table.schema, keys[np.array(free, dtype=bool)], effects)
    if idle:
        rows = with_columns(rows, idle, np.minimum(columns_of(rows, np.array(idle)), UNSEEN))
    return Encoded(schema, effects, features_of(rows), rows)


def has_codes(schema: Schema) -> bool:
    """Whether a category has too many levels for the kernels to see them one by one."""
    return any(len(feature.levels or ()) > _MOST_LEVELS for feature in schema.features)


def _without_idle_codes(
    schema: Schema, codes: Indices, effects: Effects
) -> tuple[Schema, list[int]]:
    """The Schema less the levels of columns of codes that got no effect, and those features."""
    idle = set(codes.tolist()) - effects.codes
    used = schema.origins[[j for j in schema.categorical if j not in idle]]
    features = sorted(j for j in idle if schema.origins[j] not in used)
    return without_levels(schema, [schema.names[k] for k in schema.origins[features]]), features


def _categories(schema: Schema, given: Rows) -> tuple[Indices, Indices]:
    """The features that are small categories, and those that are codes of many levels."""
    categorical = np.array(schema.categorical, dtype=np.intp)
    cells = (columns_of(given, np.array([j])) for j in categorical)
    # Where most rows have a level of their own, the few that recur must show that they matter.
    sizes = np.array(
        [len(np.unique(c[c >= 0])) if np.mean(c < 0) < 0.5 else _MOST_LEVELS + 1 for c in cells],
        dtype=np.intp,
    )
    order = np.argsort(sizes, kind="stable")
    small = order[(sizes[order] <= _MOST_LEVELS) & (np.cumsum(sizes[order]) <= _MOST_INDICATORS)]
    recurring_days = [j for j, feature in enumerate(schema.features) if feature.role == "code"]
    codes = np.r_[np.delete(categorical, small), recurring_days].astype(np.intp)
    return categorical[np.sort(small)], codes


def _numbers(given: Rows, others: Indices) -> tuple[Indices, Indices]:
    """The features that are ordinary numbers, and those that are rare."""
    is_sparse, (count, width) = sparse.issparse(given), given.shape
    if is_sparse:
        filled = np.bincount(given.indices[given.data != 0], minlength=width)
    else:
        filled = np.count_nonzero(given, axis=0)
    numbers = np.setdiff1d(np.flatnonzero(filled), others)
    is_rare = filled[numbers] < _RARE_SHARE * count
    if is_sparse:
        is_rare[np.argsort(-filled[numbers], kind="stable")[_MOST_NUMBERS:]] = True
    if is_rare.sum() < _MANY_RARE:
        return numbers, numbers[:0]
    return numbers[~is_rare], numbers[is_rare]
