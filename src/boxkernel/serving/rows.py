"""New rows for an estimator that was fitted on a raw table."""

from typing import Any

from boxkernel.readers.frames import as_rows, has_names, row_table
from boxkernel.table.schema import TypedTable


def read_rows(estimator: Any, X: Any) -> TypedTable:
    """The rows, parsed by the Schema that `read_training` gave the estimator."""
    if isinstance(X, TypedTable):
        return X.under(estimator.schema_)
    schema, width = estimator.schema_, estimator.n_features_in_
    if schema.has_header and (row := row_table(X)) is not None:
        return schema.read_table(schema.align(row))
    rows = as_rows(X, [schema.time])
    if not (has_names(rows) and schema.has_header) and rows.shape[1] != width:
        raise ValueError(
            f"X has {rows.shape[1]} features, but {type(estimator).__name__} is expecting {width} "
            "features as input."
        )
    return schema.read(rows)
