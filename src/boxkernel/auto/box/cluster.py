"""The automatic box machine on a table that stays on a cluster.

The client chooses the metric and the settings on a sample. The workers then encode all the rows.
A low rank is solved as the plain machine solves it. For blocks, the first cuts send the rows to
shards, each of which a worker divides and solves by itself.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import dask.array as da
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boxkernel.auto.box.choice import Chosen
from boxkernel.auto.box.machine import TOL, Choice, Compact, Embedded, Machine, Solved
from boxkernel.auto.box.search import Trial
from boxkernel.auto.gathering import weights_of
from boxkernel.auto.training import Trained
from boxkernel.distributed.cluster import ClientLimit, ClusterBlocks
from boxkernel.distributed.tables import Chunk, ClusterTable
from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.ensemble.plan import Plan
from boxkernel.features.effects import Effects
from boxkernel.fitting.inputs import check_targets, check_weights
from boxkernel.fitting.targets import label_codes
from boxkernel.gp.blocks import Cuts, divide, with_borders
from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.warning import redirected
from boxkernel.table.schema import Schema

#: Many rows support a higher rank than few do.
RANK = 300
_BORDER = 0.3  # the rows from across its cuts that a shard also gets, as a share of its own
_DENSER = 4  # times the rows of the sample
_AS_GOOD = 0.03  # a share of the loss
_OF_A_CLASS = 200  # rows, that the sample has if the table does
_COPIES = 6  # of a model in blocks, that the client holds while it puts one together


class Encoding(NamedTuple):
    """From a raw Chunk to one of encoded rows, whose y holds places among the classes."""

    schema: Schema
    effects: Effects
    classes: NDArray
    #: The mean weight, and the share of each class's rows that is used.
    unit: float
    shares: Floats
    seed: int


@dataclass(frozen=True)
class Whole:
    """The table, with its classes' rows and total weights, and the `numbers` of its sample."""

    table: ClusterTable
    classes: NDArray
    counts: NDArray
    totals: Floats
    numbers: Indices

    @classmethod
    def sampled(cls, owner: Any, table: ClusterTable, size: int, seed: int) -> tuple[Self, Chunk]:
        """About that many rows. A rare class gets more than its share, and so less weight."""
        found = table.chunks.reduce(_tally, owner, combine=list.__add__)
        labels, rows, weights = map(np.concatenate, zip(*found, strict=True))
        classes, codes = label_codes(owner, labels, len(labels))
        totals = np.bincount(codes, check_weights(weights, len(labels))).astype(float)
        whole = cls(table, classes, np.bincount(codes, rows), totals, codes[:0])
        drawn = table.gathered(_drawn, classes, whole._shares(size), seed)
        return replace(whole, numbers=drawn.numbers), drawn

    def certified(self, trained: Trained, chosen: Chosen, plan: Plan) -> tuple[Trial, Compact]:
        """The choice, fitted to all the rows. Short of time or memory, it takes fewer."""
        count = self.table.count
        chosen = _for_more_rows(chosen, count / len(self.numbers), plan)
        trial, used = chosen.trial, chosen.rows_in_time(count, plan)
        if not trial.choice.rank:
            used = min(used, _rows_in_memory(chosen, count, plan))
        chunks = self._encoded(trained, used, plan.seed)
        if trial.choice.rank:
            compact = self._of_low_rank(chunks, trial, plan)
        else:
            compact = _in_blocks(chunks, trial, used, plan)
        return trial, compact._replace(machine=replace(compact.machine, count=used))

    def _shares(self, size: int) -> Floats:
        return np.clip(_OF_A_CLASS / self.counts.clip(1), size / self.table.count, 1)

    def _encoded(self, trained: Trained, used: int, seed: int) -> ClusterBlocks:
        """A sampled row keeps its held-out effects, since the others have seen its label."""
        unit, chunks = self.totals.sum() / self.counts.sum(), self.table.chunks
        encoding = Encoding(
            trained.schema, trained.effects, self.classes, unit, self._shares(used), seed
        )
        effects = dense(trained.task.basis.rows[:, len(trained.schema.features) :])
        numbers = self.numbers[trained.task.distinct.index[: len(effects)]]
        homes = np.cumsum(self.table.lengths).searchsorted(numbers, "right")
        own = [homes == k for k in range(len(chunks.items))]
        held_out = (replace(chunks, items=[each[k] for k in own]) for each in (numbers, effects))
        return chunks.map(_encoded, encoding, *held_out)

    def _of_low_rank(self, chunks: ClusterBlocks, trial: Trial, plan: Plan) -> Compact:
        data, lengths = _without_rows(trial.data), self.table.lengths
        width = data.mixing.shape[1]
        X = _as_array(chunks.map(_points, data), lengths, (width,), float)
        y = _as_array(chunks.map(getattr, "y"), lengths, (), np.intp)
        weights = _as_array(chunks.map(getattr, "weights"), lengths, (), float)
        machine = trial.choice.machine(TOL, plan.clock, ClientLimit(plan.budget.allowed), plan.seed)
        with redirected(lambda warning: None):
            machine.fit(X, y, weights)
        solved = Solved.of(machine, trial.choice, machine.support_[:0], len(self.classes))
        kept = replace(self.table, chunks=chunks).gathered(_numbered, solved.support)
        solved = solved._replace(support=kept.numbers.searchsorted(solved.support))
        return Compact(Machine(0, data.whole(0).cuts, [solved]), kept.X, kept.y, kept.numbers)


def _tally(chunk: Chunk, owner: Any) -> list[tuple[NDArray, ...]]:
    """The chunk's labels, with the rows and the weight of each."""
    if not len(chunk):
        return []
    given = pd.Series(chunk.y) if chunk.y.ndim == 1 else chunk.y  # it may hold pandas's NA
    with chunk.naming_rows():
        y = check_targets(owner, given, len(chunk), numeric=False, several=False)
        (labels, codes), weights = np.unique(y, return_inverse=True), weights_of(chunk)
    return [(labels, np.bincount(codes, weights > 0), np.bincount(codes, weights))]


def _thinned(chunk: Chunk, classes: NDArray, shares: Floats, seed: int) -> Chunk:
    """Only that share of each class's rows keep a weight. y becomes places among the classes."""
    codes = classes.searchsorted(np.asarray(chunk.y, classes.dtype).ravel())
    draws = np.random.default_rng([seed, *chunk.numbers[:1]]).random(len(chunk))
    factors = (draws < shares[codes]) * shares.min() / shares[codes]
    return replace(chunk, y=codes, weights=factors * weights_of(chunk))


def _drawn(chunk: Chunk, classes: NDArray, shares: Floats, seed: int) -> Chunk:
    """A class of no weight is drawn too, so that the sample has every class."""
    thinned = _thinned(chunk, classes, shares, seed)
    rows = np.union1d(np.flatnonzero(thinned.weights), np.unique(thinned.y, return_index=True)[1])
    return replace(thinned, y=classes[thinned.y]).take(rows)


def _encoded(chunk: Chunk, encoding: Encoding, numbers: Indices, effects: Floats) -> Chunk:
    schema, learnt, classes, unit, shares, seed = encoding
    rows = np.empty((0, len(schema.features) + effects.shape[1]))
    if len(chunk):
        with redirected(lambda warning: None), chunk.naming_rows():
            rows = np.array(dense(learnt.transform(schema.read(chunk.X))))
        rows[numbers - chunk.numbers[0], len(schema.features) :] = effects
    chunk = _thinned(chunk, classes, shares, seed)
    return replace(chunk, X=rows, weights=chunk.weights / unit, groups=None)


def _without_rows(data: Embedded) -> Embedded:
    """All that a worker needs of it."""
    one = np.zeros(1, dtype=np.intp)
    random, likelihood = np.random.default_rng(0), data.distinct.likelihood
    distinct = DistinctRows.of(data.rows[:1], one, likelihood, np.ones(1), random)
    return replace(data, distinct=distinct, rows=data.rows[:1])


def _points(chunk: Chunk, data: Embedded) -> Floats:
    return replace(data, rows=chunk.X).points(np.arange(len(chunk)))


def _as_array(parts: ClusterBlocks, lengths: list[int], shape: tuple[int, ...], dtype: type) -> Any:
    pairs = zip(parts.items, lengths, strict=True)
    return da.concatenate([da.from_delayed(part, (n, *shape), dtype) for part, n in pairs])


def _numbered(chunk: Chunk, numbers: Indices) -> Chunk:
    return chunk.take(np.flatnonzero(np.isin(chunk.numbers, numbers)))


def _for_more_rows(chosen: Chosen, growth: float, plan: Plan) -> Chosen:
    """Denser rows favour a narrower kernel, so blocks take one that the sample finds as good."""
    trial, search = chosen
    if search.division is None or growth < _DENSER or plan.clock.is_limited:
        return chosen
    narrow = search.trial(trial.choice._replace(sigma=trial.choice.sigma / 2))
    return Chosen(narrow, search) if narrow.loss <= (1 + _AS_GOOD) * trial.loss else chosen


def _rows_in_memory(chosen: Chosen, count: int, plan: Plan) -> int:
    """How many rows the client has room for a model of. One block shows what share it keeps."""
    data, division = chosen.trial.data, chosen.search.division
    if division is None:
        return count
    block = division.blocks[len(division.blocks) // 2]
    solved = data.solve(chosen.trial.choice, block, TOL, Clock())
    share = len(solved.support) / data.distinct.draws[block].sum()
    width = data.rows.shape[1] + 3 * data.distinct.likelihood.outputs + 4
    return max(int(plan.budget.allowed / (_COPIES * 8 * width * share)), plan.first)


def _in_blocks(chunks: ClusterBlocks, trial: Trial, used: int, plan: Plan) -> Compact:
    """All shards have as many blocks, and their number is a power of 2. Their cuts then join up."""
    sampled, data = trial.data.rows.shape[0], _without_rows(trial.data)
    size = min(plan.box_block, plan.exact // 2)
    depth = min(math.ceil(math.log2(used / plan.shard)), math.floor(math.log2(sampled / size)))
    points, count = trial.data.points(np.arange(sampled), np.float32), 2 ** max(depth, 0)
    cuts = divide(points, count, np.random.default_rng(plan.seed))[0]
    pieces = chunks.map(_routed, data, cuts).regrouped(count)
    shards, sizes = pieces.map_reduce(_shard, data, combine=list.__add__)
    blocks = 1 if sum(sizes) <= plan.exact else min(math.ceil(np.mean(sizes) / size), min(sizes))
    solved = shards.map(_solved, trial.choice, blocks)
    return _joined(cuts, chunks.client.gather(solved.items))


def _merged(chunk: Chunk, data: Embedded) -> Embedded:
    """The chunk's distinct rows, with its own weights and numbers."""
    random, likelihood = np.random.default_rng(data.seed), data.distinct.likelihood
    distinct = DistinctRows.of(chunk.X, chunk.y, likelihood, chunk.weights, random)
    cases = distinct.cases
    weights = cases.weights * chunk.weights.sum() / cases.weights.sum()
    cases = cases._replace(weights=weights, numbers=chunk.numbers[cases.numbers])
    return replace(data, distinct=replace(distinct, cases=cases), rows=chunk.X[distinct.index])


def _routed(chunk: Chunk, data: Embedded, cuts: Cuts) -> list[Chunk]:
    """Its rows for each shard. Equal ones travel as one."""
    chunk = chunk.take(np.flatnonzero(chunk.weights))
    if len(chunk):
        merged = _merged(chunk, data)
        cases = merged.distinct.cases
        chunk = Chunk(merged.rows[cases.rows], cases.targets, cases.weights, None, cases.numbers)
    return [chunk.take(rows) for rows in with_borders(_points(chunk, data), cuts, _BORDER)]


def _shard(pieces: list[Chunk], data: Embedded) -> tuple[Embedded, list[int]]:
    shard = _merged(Chunk.joined(pieces), data)
    return shard, [shard.rows.shape[0]]


def _solved(shard: Embedded, choice: Choice, blocks: int) -> Compact:
    division = shard.in_blocks(shard.rows.shape[0], blocks)
    return shard.compact(shard.fit(choice, division, TOL, Clock()))


def _joined(between: Cuts, shards: list[Compact]) -> Compact:
    """A row of a border may be kept by two shards."""
    numbers, firsts = np.unique(np.hstack([own.numbers for own in shards]), return_index=True)
    normals, levels, blocks = [], [], []
    for k, (machine, *_, own) in enumerate(shards):
        normals += [machine.cuts.normals, between.normals[k : k + 1]]
        levels += [machine.cuts.levels, between.levels[k : k + 1]]
        blocks += [b._replace(support=numbers.searchsorted(own[b.support])) for b in machine.blocks]
    machine = Machine(0, Cuts(np.vstack(normals), np.concatenate(levels)), blocks)
    rows, targets = np.vstack([own.rows for own in shards]), np.hstack([s.targets for s in shards])
    return Compact(machine, rows[firsts], targets[firsts], numbers)
