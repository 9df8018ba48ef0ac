"""The training rows that a model keeps, as the caller would have given them.

Behind a Pipeline's foreign steps a machine keeps transformed rows, so those steps are undone.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from boxkernel.fitting.fitted import TRAINING_ROWS, Encoder, Model
from boxkernel.kernels.products import dense
from boxkernel.model.expansion import Expansion
from boxkernel.runtime.arrays import Rows
from boxkernel.runtime.warning import redirected
from boxkernel.table.schema import Schema, TypedTable

_CHECKED = 10  # rows, which go forward again to show that the way back was true


def kept_rows(model: Model) -> tuple[Any, str] | None:
    """The rows and what they are, or None if there are none or a step cannot be undone."""
    steps, rows, schema, what = _first_sample(model)
    if rows is None or not rows.shape[0]:
        return None
    if not steps:
        return rows, what
    with suppress(AttributeError, LookupError, TypeError, ValueError), redirected(lambda _: None):
        original = _undone_all(steps, rows if schema is None else _as_cells(schema, rows))
        again = original[:_CHECKED]
        for step in steps:
            again = step.transform(again)
        again = again if schema is None else schema.read(again).matrix
        if np.allclose(dense(again), dense(rows[:_CHECKED]), equal_nan=True):
            return original, what
    return None


def _first_sample(model: Model) -> tuple[list[Any], Rows | None, Schema | None, str]:
    """The steps before the first sample on the way to the scores, it, its Schema, and its name."""
    steps = list[Any]()
    if model.encoder.background is not None:
        return steps, model.encoder.background, None, TRAINING_ROWS
    for step in model.encoder.steps:
        encoder = step if isinstance(step, Encoder) else Encoder.of(step)
        if encoder.background is not None:
            return steps, encoder.background, encoder.schema, TRAINING_ROWS
        if encoder is not step:
            steps.append(step)
    # A fit on Dask keeps no sample, and nor did earlier releases.
    centres = model.scorer.centres if isinstance(model.scorer, Expansion) else None
    return steps, centres, None, "the support vectors"


def _as_cells(schema: Schema, rows: Rows) -> Any:
    """A table's values as the cells that they were parsed from. Unused columns are missing."""
    cells = list(map(TypedTable(schema, rows).cells, range(rows.shape[0])))
    frame = pd.DataFrame(cells, columns=schema.names).reindex(columns=schema.file_columns)
    return frame if schema.has_header else frame.to_numpy()


def _undone_all(steps: list[Any], rows: Any) -> Any:
    for step in steps[::-1]:
        rows = _undone(step, rows)
    return rows


def _undone(step: Any, rows: Any) -> Any:
    if isinstance(step, Pipeline):
        return _undone_all([inner for _, inner in step.steps if hasattr(inner, "transform")], rows)
    if isinstance(step, ColumnTransformer):
        return _undone_by_column(step, rows)
    if hasattr(step, "add_indicator"):  # an imputer, whose filled rows are as good as any
        rows = rows[:, : step.n_features_in_] if step.add_indicator else rows
    else:
        rows = step.inverse_transform(rows)
    names = getattr(step, "feature_names_in_", None)
    if names is None or isinstance(rows, pd.DataFrame):
        return rows
    return pd.DataFrame(rows.toarray() if hasattr(rows, "toarray") else rows, columns=names)


def _undone_by_column(step: ColumnTransformer, rows: Any) -> Any:
    """A column that the step drops is left missing."""
    names = getattr(step, "feature_names_in_", None)
    places = pd.Series(np.arange(step.n_features_in_), names)
    cells = np.full((rows.shape[0], len(places)), np.nan, dtype=object)
    for name, inner, columns in step.transformers_:
        if (part := dense(rows)[:, step.output_indices_[name]]).shape[1]:
            key = np.atleast_1d(columns)
            chosen = places.loc[key] if key.dtype.kind in "UO" else places.iloc[key]
            original = part if isinstance(inner, str) else _undone(inner, part)
            cells[:, chosen.to_numpy()] = np.asarray(original, dtype=object)
    frame = pd.DataFrame(cells, columns=names).infer_objects()
    return frame.to_numpy() if names is None else frame
