"""Random effects, or target encoding: a few learnt numbers for a column too wide for a kernel."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from boxkernel.features.words import TextMap
from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Rows, spans
from boxkernel.runtime.cores import in_parallel
from boxkernel.table.schema import Schema, TypedTable

#: No column has as many levels as this.
LEVELS = 2**24
#: A slope goes on for this many standard deviations.
REACH = 4.0
_STRIP = 2048  # rows


@dataclass(frozen=True, eq=False)
class LevelEffects:
    """A row of numbers for each level of one feature. The last is for missing and unseen ones."""

    feature: int
    table: Floats

    def apply(self, features: Rows) -> Floats:
        codes = codes_of(features, self.feature)
        return self.table[np.where((codes >= 0) & (codes < len(self.table)), codes, -1)]


@dataclass(frozen=True, eq=False)
class RareEffects:
    """A linear map of many features that are mostly 0. Each is first cut off at ± its `limit`."""

    features: Indices
    limits: Floats
    coef: Floats

    def inputs(self, features: Rows) -> sparse.csr_matrix:
        """Those features over their limits, with 0 for a missing one."""
        rare = sparse.csr_matrix(features[:, self.features], dtype=float)
        rare.data = np.nan_to_num(rare.data / self.limits[rare.indices]).clip(-1, 1)
        return rare

    def apply(self, features: Rows) -> Floats:
        return self.inputs(features) @ self.coef


@dataclass(frozen=True, eq=False)
class PairEffects:
    """A row of numbers for each pair of levels that training saw together. A row sums its pairs'.

    The level a of `feature` and the level b of `partners[k]` have the key (a len(partners) + k)
    LEVELS + b. A missing or unseen level is in no pair.
    """

    feature: int
    partners: Indices
    #: In rising order, with a row of `coef` for each.
    keys: Indices
    coef: Floats

    def keys_of(self, features: Rows) -> Indices:
        """Rows by partners, with -1 where there is no pair."""
        own, others = codes_of(features, self.feature)[:, None], codes_of(features, self.partners)
        keys = (own * len(self.partners) + np.arange(len(self.partners))) * LEVELS + others
        return np.where((own >= 0) & (others >= 0), keys, -1)

    def apply(self, features: Rows) -> Floats:
        found = np.empty((features.shape[0], self.coef.shape[1]))

        def fill(strip: slice) -> None:
            keys = self.keys_of(features[strip])
            places = self.keys[:-1].searchsorted(keys)
            is_known = 1.0 * (self.keys[places] == keys)
            found[strip] = np.einsum("ij,ijk->ik", is_known, self.coef[places])

        in_parallel(fill, spans(len(found), _STRIP))
        return found


@dataclass(frozen=True, eq=False)
class SlopeEffects:
    """Each level's own slope, times the feature `number`, which is standardised and cut off."""

    levels: LevelEffects
    number: int
    centre: float
    unit: float

    def inputs(self, features: Rows) -> Floats:
        values = (dense(features[:, [self.number]]) - self.centre) / self.unit
        return np.nan_to_num(values).clip(-REACH, REACH)

    def apply(self, features: Rows) -> Floats:
        return self.levels.apply(features) * self.inputs(features)


@dataclass(frozen=True, eq=False)
class Effects:
    """An encoding step. It gives a table's features, and after them the effects in this order."""

    levels: tuple[LevelEffects, ...] = ()
    rare: tuple[RareEffects, ...] = ()
    texts: tuple[TextMap, ...] = ()
    pairs: tuple[PairEffects, ...] = ()
    slopes: tuple[SlopeEffects, ...] = ()

    def __add__(self, later: "Effects") -> "Effects":
        return Effects(**{kind: own + vars(later)[kind] for kind, own in vars(self).items()})

    def transform(self, table: TypedTable) -> Rows:
        features = table.features()
        found = [each.apply(features) for each in self.levels]
        found += [each.apply(features) for each in self.rare]
        found += [text.apply(table) for text in self.texts]
        found += [each.apply(features) for each in self.pairs]
        return beside(features, found + [each.apply(features) for each in self.slopes])

    @property
    def codes(self) -> set[int]:
        """The features whose levels have effects."""
        found = {each.feature for each in (*self.levels, *(own.levels for own in self.slopes))}
        return found.union(*({each.feature, *each.partners.tolist()} for each in self.pairs))

    def credit(self, schema: Schema) -> sparse.csr_array:
        """Outputs by the table's columns: the share of each output that comes from each column."""
        identity = sparse.eye_array(len(schema.names), format="csr")
        parts = [identity[schema.origins]]
        for levels in self.levels:
            parts.append(identity[schema.origins[[levels.feature] * levels.table.shape[1]]])
        for rare in self.rare:
            shares = rare.coef**2 / (np.sum(rare.coef**2, axis=0) + 1e-300)
            parts.append(sparse.csr_array(shares.T) @ identity[schema.origins[rare.features]])
        for text in self.texts:
            parts.append(identity[np.full(text.coef.shape[1], schema.names.index(text.column))])
        for pairs in self.pairs:
            own, others = (identity[schema.origins[j]] for j in ([pairs.feature], pairs.partners))
            shares = sparse.csr_array((own + others.mean(axis=0)) / 2)
            parts += [shares] * pairs.coef.shape[1]
        for slopes in self.slopes:
            own, other = (
                identity[schema.origins[[j]]] for j in (slopes.levels.feature, slopes.number)
            )
            parts += [(own + other) / 2] * slopes.levels.table.shape[1]
        return sparse.vstack(parts, format="csr")


def codes_of(matrix: Rows, columns: int | Indices) -> Indices:
    """One or several columns of whole numbers, with -1 for a missing one."""
    cells = dense(matrix[:, np.atleast_1d(columns)])
    codes = np.where(np.isnan(cells), -1, cells).astype(np.intp)
    return codes if np.ndim(columns) else codes[:, 0]


def beside(matrix: Rows, columns: list[Floats]) -> Rows:
    """A dense or sparse matrix with more columns."""
    if not columns:
        return matrix
    if sparse.issparse(matrix):
        return sparse.hstack([matrix, *map(sparse.csr_matrix, columns)], format="csr")
    return np.hstack([matrix, *columns])
