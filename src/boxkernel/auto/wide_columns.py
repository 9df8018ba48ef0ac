"""The columns that are too wide for a kernel, each as a sparse design for a ridge regression.

A design's part of the ridge's prediction is its effect. A Design turns its fitted coefficients into
the encoding step that gives that effect, with any further numbers about the column.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
from scipy import sparse

from boxkernel.features.effects import (
    Effects,
    LevelEffects,
    PairEffects,
    RareEffects,
    SlopeEffects,
    codes_of,
)
from boxkernel.features.words import Terms, TextMap, count_terms, leading_directions
from boxkernel.gp.features import columns_of
from boxkernel.likelihoods import Observations
from boxkernel.runtime.arrays import Floats, Indices, Mask, Rows, spans
from boxkernel.runtime.clock import Clock
from boxkernel.table.schema import Schema, TypedTable

_MOST_TERMS, _DIRECTIONS = 2**18, 12
_STRIP = 1000  # rows whose texts are read at a time, and the fewest that the ridge is given
_PRIOR_ROWS = 5  # of the mean target, that shrink a rare cue's own
_MOST_PAIRS, _MOST_PARTNERS = 2**20, 8  # in all rows together, and for one code
_MOST_NEW = 0.9  # distinct pairs, as a share of all
_MOST_TRIED, _MOST_SLOPES, _SAMPLE = 100, 4, 20_000  # pairs of a code and a number, and rows
_CLEAR = 5.0  # a z score
_BYTES = 40  # for each entry of a design, with the copies that are made of it


@dataclass(frozen=True)
class Design(ABC):
    """`matrix` holds the training rows. Its columns before `cut` have a prior of their own."""

    matrix: sparse.csr_matrix
    cut: int

    def held_out(self, coef: Floats, data: Observations, trained: Mask) -> Floats:
        """The numbers of the other rows, from coefficients that were fitted on the `trained`."""
        return self.matrix[~trained] @ coef

    @abstractmethod
    def finished(self, coef: Floats, data: Observations) -> tuple[Effects, list[Floats]]:
        """The step for new rows, and the training rows' further numbers that need no target."""


@dataclass(frozen=True)
class Levels(Design):
    """An indicator for each level of a code."""

    feature: int
    codes: Indices
    #: Whether a level also gets the count and the mean target of its rows.
    describes_rows: bool

    @classmethod
    def of(cls, features: Rows, feature: int, *, describes_rows: bool) -> "Levels":
        codes = codes_of(features, feature)
        rows, shape = np.flatnonzero(codes >= 0), (len(codes), max(codes.max() + 1, 1))
        matrix = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, codes[rows])), shape)
        return cls(matrix, 0, feature, codes, describes_rows)

    def held_out(self, coef: Floats, data: Observations, trained: Mask) -> Floats:
        return self._table(coef, data, trained)[self.codes[~trained]]

    def finished(self, coef: Floats, data: Observations) -> tuple[Effects, list[Floats]]:
        table = self._table(coef, data, np.ones(len(self.codes), dtype=bool))
        return Effects(levels=(LevelEffects(self.feature, table),)), []

    def _table(self, coef: Floats, data: Observations, trained: Mask) -> Floats:
        """The count tells the kernels how far an effect can be trusted."""
        columns = [np.vstack([coef, np.zeros(coef.shape[1])])]
        if self.describes_rows and (rows := trained & (self.codes >= 0)).any():
            codes, weights, size = self.codes[rows], data.weights[rows], len(coef) + 1
            counts = np.bincount(codes, weights, size)
            targets = data.targets[rows, -1]
            sums = np.bincount(
                codes, weights * (targets - np.average(targets, weights=weights)), size
            )
            columns += [np.log1p(counts / trained.mean()), sums / (counts + 1)]
        elif self.describes_rows:
            columns.append(np.zeros((len(coef) + 1, 2)))
        return np.column_stack(columns)


@dataclass(frozen=True)
class Cues(Design):
    """A row has several of these columns. It gets their effect, and their mean targets summed.

    That sum is like the score of naive Bayes, which does better than a ridge on rare cues.
    """

    def held_out(self, coef: Floats, data: Observations, trained: Mask) -> Floats:
        return self.matrix[~trained] @ self._with_means(coef, data, trained)

    def _with_means(self, coef: Floats, data: Observations, trained: Mask | bool = True) -> Floats:
        weights, targets = data.weights * trained, data.targets[:, -1]
        centred = targets - np.average(targets, weights=weights)
        signs = self.matrix.sign().T
        means = signs @ (weights * centred) / (abs(signs) @ weights + _PRIOR_ROWS)
        means[self.cut or len(means) :] = 0.0  # runs of letters would count each word again
        return np.c_[coef, means]


@dataclass(frozen=True)
class Rare(Cues):
    """All of a wide table's numbers that are mostly 0."""

    effects: RareEffects

    @classmethod
    def of(cls, features: Rows, rare: Indices) -> "Rare":
        sizes = abs(sparse.csr_matrix(features[:, rare]))
        limits = np.nan_to_num(sizes.nanmax(axis=0).toarray().ravel())
        effects = RareEffects(rare, np.where(limits > 0, limits, 1.0), np.empty((len(rare), 0)))
        return cls(effects.inputs(features).astype(np.float32), 0, effects)

    def finished(self, coef: Floats, data: Observations) -> tuple[Effects, list[Floats]]:
        return Effects(rare=(replace(self.effects, coef=self._with_means(coef, data)),)), []


@dataclass(frozen=True)
class Pairs(Cues):
    """An indicator for each pair of a code's level and a level of another column, as they occur."""

    effects: PairEffects

    @classmethod
    def of(cls, features: Rows, feature: int, partners: Indices) -> "Pairs":
        effects = PairEffects(feature, partners, partners[:0], np.empty((0, 0)))
        keys = effects.keys_of(features)
        seen, places = np.unique(keys[keys >= 0], return_inverse=True)
        entries = np.ones(len(places), np.float32), (np.nonzero(keys >= 0)[0], places)
        matrix = sparse.csr_matrix(entries, (len(keys), len(seen)))
        return cls(matrix, 0, replace(effects, keys=seen))

    def finished(self, coef: Floats, data: Observations) -> tuple[Effects, list[Floats]]:
        coef = self._with_means(coef, data).astype(np.float32)
        return Effects(pairs=(replace(self.effects, coef=coef),)), []


@dataclass(frozen=True)
class Words(Cues):
    """The TF-IDF of a column of text. Words have one prior, and runs of letters another."""

    column: str
    terms: Terms
    #: The counts of the distinct texts, and each row's place among those. The last is for no text.
    counts: sparse.csr_matrix
    places: Indices

    @classmethod
    def of(cls, column: str, counts: sparse.csr_matrix, places: Indices) -> "Words":
        terms = Terms.commonest(counts, _MOST_TERMS)
        return cls(terms.weigh(counts)[places], terms.words, column, terms, counts, places)

    def finished(self, coef: Floats, data: Observations) -> tuple[Effects, list[Floats]]:
        """The leading directions let the kernels see what a text is about, beside its effect."""
        coef = self._with_means(coef, data)
        directions = leading_directions(self.column, self.counts, _DIRECTIONS)
        values = directions.terms.weigh(self.counts) @ directions.coef
        step = Effects(
            texts=(TextMap(self.column, self.terms, coef.astype(np.float32)), directions)
        )
        return step, [values[self.places]]


@dataclass(frozen=True)
class Slopes(Design):
    """A number, in a column for each level of a code. These are random slopes."""

    effects: SlopeEffects

    @classmethod
    def of(cls, features: Rows, feature: int, number: int) -> "Slopes":
        values = columns_of(features, np.array([number]))
        levels = LevelEffects(feature, np.empty((0, 0)))
        centre, unit = float(np.nanmedian(values)), float(np.nanstd(values))
        effects = SlopeEffects(levels, number, centre, unit or 1.0)
        indicators = Levels.of(features, feature, describes_rows=False).matrix
        return cls(indicators.multiply(effects.inputs(features)).tocsr(), 0, effects)

    def evidence(self, targets: Floats) -> float:
        """A z score for the slopes' differing: how far the rows of a level agree about its own."""
        levels = abs(self.matrix).sign()
        means = levels.T @ targets / np.maximum(levels.getnnz(axis=0), 1)
        inputs, left = np.ravel(self.matrix.sum(axis=1)), targets - levels @ means
        votes = inputs * (left - inputs * (inputs @ left) / (inputs @ inputs or 1.0))
        sums, squares, fourths = (levels.T @ votes**power for power in (1, 2, 4))
        return np.sum(sums**2 - squares) / np.sqrt(2 * abs(np.sum(squares**2 - fourths)) + 1e-300)

    def finished(self, coef: Floats, data: Observations) -> tuple[Effects, list[Floats]]:
        levels = replace(self.effects.levels, table=np.pad(coef.astype(float), ((0, 1), (0, 0))))
        return Effects(slopes=(replace(self.effects, levels=levels),)), []


def likely_slopes(
    features: Rows, codes: Indices, numbers: Indices, targets: Floats
) -> list[Slopes]:
    """The few pairs of a code and a number whose slopes most clearly differ by level."""
    pairs = list(islice(product(codes.tolist(), numbers.tolist()), _MOST_TRIED))
    sample, targets = features[:_SAMPLE], targets[:_SAMPLE] / (targets.std() or 1.0)
    scores = np.array([Slopes.of(sample, *pair).evidence(targets) for pair in pairs])
    best = np.argsort(-scores, kind="stable")[:_MOST_SLOPES]
    return [Slopes.of(features, *pairs[k]) for k in best if scores[k] > _CLEAR]


class _Reader:
    """Counts the terms of a column of text a strip at a time, and each distinct text only once."""

    def __init__(self, table: TypedTable, column: str) -> None:
        self.column, self.strings = column, table.texts[column].strings
        self.codes = codes_of(table.matrix, table.schema.names.index(column))
        self.places = np.full(len(self.strings) + 1, -1)
        self.counts: list[sparse.csr_matrix] = []
        self.done = 0

    def read(self, strip: slice) -> float:
        """The number of terms in a typical text of this strip."""
        new = np.unique(self.codes[strip])
        new = new[(new >= 0) & (self.places[new] < 0)]
        self.places[new] = self.done + np.arange(len(new))
        self.counts.append(count_terms(self.strings[new]))
        self.done += len(new)
        return sum(part.nnz for part in self.counts) / max(self.done, 1)

    def design(self, rows: int) -> Words:
        counts = sparse.vstack([*self.counts, count_terms(np.array([""]))], "csr")
        return Words.of(self.column, counts, self.places[self.codes[:rows]])


def read_designs(
    table: TypedTable,
    features: Rows,
    codes: Indices,
    rare: Indices,
    memory: int,
    ordinary: int,
    clock: Clock,
) -> list[Design]:
    """The designs of as many of the first rows as the memory, and half the time, allow.

    Each row of the ridge also has that many `ordinary` features.
    """
    readers = [_Reader(table, column) for column in table.texts]
    halfway = clock.share(0.5)
    for strip in spans(len(table), _STRIP):
        entries = len(codes) + sum(reader.read(strip) for reader in readers)
        needed = (strip.stop + _STRIP) * (_BYTES * entries + 12 * ordinary)
        if needed > memory or (readers and halfway.is_up):
            break
    features, roles = features[: strip.stop], [each.role for each in table.schema.features]
    designs: list[Design] = [
        Levels.of(features, j, describes_rows=roles[j] != "code") for j in codes
    ]
    if len(rare):
        designs.append(Rare.of(features, rare))
    designs += [reader.design(strip.stop) for reader in readers]
    room = min(_MOST_PAIRS, (memory - needed) // _BYTES) // strip.stop
    return [*designs, *_pairs(features, table.schema, codes, room)]


def _pairs(features: Rows, schema: Schema, codes: Indices, room: float) -> list[Pairs]:
    """Each code meets the categories of fewer levels, as far as there is `room` in a row."""
    sizes = {j: len(schema.features[j].levels or ()) for j in schema.categorical}
    waiting, designs = sorted(sizes, key=lambda j: -sizes[j]), []
    while waiting and waiting[0] in codes:
        feature, *waiting = waiting
        if len(partners := np.array(waiting[: int(np.clip(room, 0, _MOST_PARTNERS))])):
            designs.append(Pairs.of(features, feature, partners))
            room -= len(partners)
    # Pairs that seldom come again could say nothing about new rows.
    return [design for design in designs if design.matrix.shape[1] < _MOST_NEW * design.matrix.nnz]
