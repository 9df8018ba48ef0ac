"""Effects: a few learnt numbers for each column that is too wide for a kernel to see as it is."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.table.schema import Schema, TypedTable
from boxkernel.table.words import TextMap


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
class Effects:
    """An encoding step. It gives a table's features, and after them the effects in this order."""

    levels: tuple[LevelEffects, ...] = ()
    rare: tuple[RareEffects, ...] = ()
    texts: tuple[TextMap, ...] = ()

    def __add__(self, later: "Effects") -> "Effects":
        return Effects(self.levels + later.levels, self.rare + later.rare, self.texts + later.texts)

    def transform(self, table: TypedTable) -> Rows:
        features = table.features()
        found = [each.apply(features) for each in self.levels] + [
            each.apply(features) for each in self.rare
        ]
        return beside(features, found + [table.mapped(text) for text in self.texts])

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
        return sparse.vstack(parts, format="csr")


def codes_of(matrix: Rows, column: int) -> Indices:
    """A column of whole numbers, with -1 for a missing one."""
    return np.nan_to_num(dense(matrix[:, [column]])[:, 0], nan=-1).astype(np.intp)


def beside(matrix: Rows, columns: list[Floats]) -> Rows:
    """A dense or sparse matrix with more columns."""
    if not columns:
        return matrix
    if sparse.issparse(matrix):
        return sparse.hstack([matrix, *map(sparse.csr_matrix, columns)], format="csr")
    return np.hstack([matrix, *columns])
