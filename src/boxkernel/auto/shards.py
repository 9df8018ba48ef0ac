"""The forecaster on a table that stays on a cluster.

A hash of its name sends each series to a shard. The client learns from the first shard. Each other
shard is taken in on a worker, and is forecast there. The client gets only the latest values of
each series, so that the model is whole without the cluster.
"""

import copy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from boxkernel.auto.frames import Labels
from boxkernel.auto.gathering import weights_of
from boxkernel.distributed.cluster import ClusterBlocks
from boxkernel.distributed.tables import Chunk, ClusterTable
from boxkernel.ensemble.plan import Plan
from boxkernel.estimators.tables import positions
from boxkernel.fitting.inputs import with_gaps
from boxkernel.forecast.model import Forecast
from boxkernel.forecast.roles import NAMELESS
from boxkernel.readers.frames import as_table
from boxkernel.readers.spelling import canonical
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.messages import Setting
from boxkernel.runtime.warning import redirected
from boxkernel.table.columns.category import Category
from boxkernel.table.schema import Schema, TypedTable

_BUCKETS = 2**16
State = tuple[Schema, Labels, Forecast]


@dataclass(frozen=True)
class Shards:
    """A forecaster for each shard. Shard k holds the series from `starts[k]` to `starts[k + 1]`.

    In its own forecaster they follow those of the first shard, as many as `starts[0]`.
    """

    models: ClusterBlocks
    starts: Indices

    def __bool__(self) -> bool:
        return self.models.client.status == "running"

    def answers(self, model: Any, table: TypedTable, series: Indices, levels: Floats) -> Floats:
        """As the model's own `_answers`, with each row answered where its series lies."""
        homes = self.starts.searchsorted(series, "right") - 1
        own, *others = (np.flatnonzero(homes == k) for k in range(-1, len(self.starts) - 1))
        places = series - self.starts[homes] + self.starts[0]
        parts = (replace(self.models, items=[x[r] for r in others]) for x in (table.matrix, places))
        asked = self.models.map(_answers, *parts, table.texts, levels)
        found = np.empty((len(series), 1 + len(levels)))
        if len(own):
            found[own] = model._answers(table[own], levels)
        for rows, answers in zip(others, asked.client.gather(asked.items), strict=True):
            found[rows] = answers
        return found


def fit_in_shards(
    model: Any, table: ClusterTable, size: int, plan: Plan, random: np.random.Generator
) -> Shards | None:
    """Fit the forecaster, which learns from series of about `size` rows in all."""
    buckets, (counts,) = table.chunks.map_reduce(_buckets, model.series)
    before = counts.cumsum() - counts
    shards = np.where(before < size, 0, 1 + (before - size) // plan.shard)
    shards = np.unique(shards[counts > 0]).searchsorted(shards)
    count = shards[counts > 0].max() + 1
    pieces = table.chunks.map(_routed, buckets, shards, count).regrouped(count)
    first = Chunk.joined(pieces.items[0].result())
    with first.naming_rows():
        model._fit_here((first.X, first.y, first.weights, None), None, plan, random)
    if count == 1:
        return None
    models = replace(pieces, items=pieces.items[1:]).map(_updated, copy.copy(model))
    states = models.client.gather(models.map(_state).items)
    known = len(model.forecast_.history)
    model.schema_, model.labels_, model.forecast_ = _joined(_state(model), states)
    return Shards(models, np.cumsum([known, *(len(own.history) - known for *_, own in states)]))


def _buckets(chunk: Chunk, series: Any) -> tuple[Indices, tuple[Indices]]:
    """For each row, and the rows in each. All spellings of a name get the same bucket."""
    hashes = np.zeros(len(chunk), np.uint64)
    for j in positions(chunk.X[:1], series, Setting("series")) if len(chunk) else ():
        table = as_table(pd.DataFrame(chunk.X).iloc[:, [j]])
        texts, codes = table[table.names[0]].levels()
        own = pd.util.hash_array(np.array([*map(canonical, texts), ""], dtype=object))
        hashes = pd.util.hash_array(hashes ^ own[codes])
    buckets = (hashes % _BUCKETS).astype(np.intp)
    return buckets, (np.bincount(buckets, minlength=_BUCKETS),)


def _routed(chunk: Chunk, buckets: Indices, shards: Indices, count: int) -> list[Chunk]:
    homes = shards[buckets]
    return [chunk.take(np.flatnonzero(homes == k)) for k in range(count)]


def _updated(pieces: list[Chunk], model: Any) -> Any:
    shard = Chunk.joined(pieces)
    with redirected(lambda warning: None), shard.naming_rows():
        y = np.where(weights_of(shard) > 0, with_gaps(model, shard.y, len(shard)), np.nan)
        return copy.copy(model).update(shard.X, y)


def _state(model: Any) -> State:
    return model.schema_, model.labels_, model.forecast_


def _answers(model: Any, matrix: Floats, series: Indices, texts: Any, levels: Floats) -> Floats:
    if not len(series):
        return np.empty((0, 1 + len(levels)))
    return model._answers(replace(model._future.named(matrix.copy(), series), texts=texts), levels)


def _joined(first: State, others: list[State]) -> State:
    """The series of the first, and then those that each of the others has added to it."""
    (schema, labels, forecast), known = first, len(first[2].history)
    keys, columns = list(labels.series), dict(schema.columns)
    for key in keys:
        found = [_category(own, key) for own, *_ in others]
        levels = list(dict.fromkeys(chain.from_iterable(own.levels for own in found)))
        aliases = dict(chain.from_iterable(own.aliases.items() for own in found))
        aliases = {text: aliases[text] for text in sorted(aliases.keys() - set(levels))}
        columns[key] = replace(_category(schema, key), levels=levels, aliases=aliases)
    schema = replace(schema, columns=columns)
    names = [_recoded(own.roles.names[known:], old, schema, keys) for old, _, own in others]
    forecast = forecast.joined([own for *_, own in others], np.vstack(names))
    return schema, labels.joined([own for _, own, _ in others]), forecast


def _category(schema: Schema, key: str) -> Category:
    column = schema.column(key)
    assert isinstance(column, Category)
    return column


def _recoded(names: Floats, old: Schema, new: Schema, keys: list[str]) -> Floats:
    places = [_category(new, key).places_of(_category(old, key)) for key in keys]
    pairs = zip(places, names.clip(0).astype(np.intp).T, strict=True)
    return np.where(names == NAMELESS, names, np.transpose([own[codes] for own, codes in pairs]))
