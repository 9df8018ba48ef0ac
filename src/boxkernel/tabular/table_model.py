"""The model that the command line makes: a machine with its columns and their preparation."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from boxkernel.tabular.frames import from_frame
from boxkernel.tabular.schema import Schema
from boxkernel.tabular.table import Table
from boxkernel.tabular.target import Target


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TableModel:
    """Predicts from a data frame with the training file's columns, as raw as that file was.

    Columns are matched by name. An array or a sparse matrix is read as a file without a header.
    """

    schema: Schema
    target: Target
    pipeline: Pipeline
    n_rows: int
    tuned: dict[str, Any]

    @classmethod
    def around(cls, estimator: Any) -> Self:
        """An estimator that was fitted in Python, whose columns are numbers as they stand."""
        if not hasattr(estimator, "n_features_in_") or not hasattr(estimator, "predict"):
            raise ValueError("This model does not predict from a table. Load it in Python.")
        has_header = hasattr(estimator, "feature_names_in_")
        numbers = range(1, estimator.n_features_in_ + 1)
        names = list(map(str, estimator.feature_names_in_ if has_header else numbers))
        schema = Schema(
            names=names, allows_gaps=False, file_columns=names, has_header=has_header, target=""
        )
        steps = [("machine", estimator)]
        if has_header:
            naming = FunctionTransformer(lambda X: pd.DataFrame(X, columns=names))
            steps.insert(0, ("naming", naming))
        target = Target("", list(map(str, getattr(estimator, "classes_", ()))))
        return cls(schema=schema, target=target, pipeline=Pipeline(steps), n_rows=0, tuned={})

    def __repr__(self) -> str:
        return f"TableModel(target={self.target.name!r}, machine={self.machine!r})"

    @property
    def machine(self) -> Any:
        """The fitted estimator, which takes prepared rows."""
        return self.pipeline[-1]

    @property
    def classes_(self) -> np.ndarray:
        return self.machine.classes_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.schema.names, dtype=object)

    def predict(self, X: Any, **options: Any) -> Any:
        return self.pipeline.predict(self._matrix(X), **options)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.pipeline.predict_proba(self._matrix(X))

    def decision_function(self, X: Any) -> np.ndarray:
        return self.pipeline.decision_function(self._matrix(X))

    def score(self, X: Any, y: Any) -> float:
        return self.pipeline.score(self._matrix(X), y)

    def _matrix(self, X: Any) -> Any:
        table = self._sparse_table(X) if sparse.issparse(X) else from_frame(X)
        return self.schema.matrix(self.schema.align(table))

    def _sparse_table(self, X: Any) -> Table:
        names = [name for name in self.schema.file_columns if name != self.target.name]
        if not names:  # LIBSVM text, which load_svmlight_file shifts unless it has an index 0
            first = int("0" not in self.schema.names[:1])
            X = sparse.hstack([sparse.csr_matrix((X.shape[0], first)), X])
        elif len(names) != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns, but the model expects {len(names)}.")
        table = Table("X", {}, np.arange(X.shape[0]), line_word="row", matrix_names=names or None)
        return replace(table, matrix=sparse.csr_matrix(X, dtype=float))
