"""Effects: further numbers for the columns that have too many levels for a kernel to see."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from boxkernel.kernels.products import dense
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.table.schema import Schema, TypedTable


@dataclass(frozen=True, eq=False)
class LevelEffects:
    """A row of numbers for each level of one feature. The last is for missing and unseen ones."""

    feature: int
    table: Floats

    def places(self, features: Rows) -> Indices:
        """Each row's place in the table."""
        codes = np.nan_to_num(dense(features[:, [self.feature]])[:, 0], nan=-1).astype(np.intp)
        return np.where((codes >= 0) & (codes < len(self.table)), codes, len(self.table) - 1)


@dataclass(frozen=True, eq=False)
class Effects:
    """An encoding step. It gives a table's features, and after them the effects."""

    levels: tuple[LevelEffects, ...]

    def transform(self, table: TypedTable) -> Rows:
        features = table.features()
        return beside(features, [each.table[each.places(features)] for each in self.levels])

    def origins(self, schema: Schema) -> Indices:
        """For each column of the output, the column of the table that it comes from."""
        added = [each.feature for each in self.levels for _ in range(each.table.shape[1])]
        return np.r_[schema.origins, schema.origins[added]]


def beside(matrix: Rows, columns: list[Floats]) -> Rows:
    """A dense or sparse matrix with more columns."""
    if not columns:
        return matrix
    if sparse.issparse(matrix):
        return sparse.hstack([matrix, *map(sparse.csr_matrix, columns)], format="csr")
    return np.hstack([matrix, *columns])
