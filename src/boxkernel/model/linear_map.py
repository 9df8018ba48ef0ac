"""A linear map of rows, as a step of an encoder."""

from dataclasses import dataclass

from scipy import sparse

from boxkernel.runtime.arrays import Rows


@dataclass(frozen=True, eq=False)
class LinearMap:
    """``X @ components.T``. A diagonal map keeps sparse rows sparse."""

    components: Rows
    is_diagonal: bool

    def transform(self, X: Rows) -> Rows:
        if sparse.issparse(self.components) or not self.is_diagonal:
            return X @ self.components.T
        scales = self.components.diagonal()
        return X.multiply(scales).tocsr() if sparse.issparse(X) else X * scales
