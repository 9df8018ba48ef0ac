"""Tables from data that is already in memory: frames, arrays and scikit-learn's samples."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets

from boxkernel.runtime.wording import quoted
from boxkernel.tabular.table import Table, distinct_names, typed_cells

SAMPLES = {
    "wdbc": datasets.load_breast_cancer,
    "iris": datasets.load_iris,
    "digits": datasets.load_digits,
    "wine": datasets.load_wine,
    "diabetes": datasets.load_diabetes,
}


def from_frame(data: Any, source: str = "X") -> Table:
    """A frame keeps its column names. Unnamed columns are named 1, 2, and so on."""
    if not hasattr(data, "columns") and np.ndim(data) != 2:
        raise ValueError("Expected a data frame, or an array of rows and columns.")
    if hasattr(data, "columns") and not isinstance(data, pd.DataFrame):
        data = data.to_pandas() if hasattr(data, "to_pandas") else data
    frame = pd.DataFrame(data)
    has_header = list(frame.columns) != list(range(frame.shape[1]))
    names = [str(name) if has_header else str(name + 1) for name in frame.columns]
    cells = (typed_cells(column) for _, column in frame.items())
    columns = dict(zip(distinct_names(names, source), cells, strict=True))
    return Table(source, columns, np.arange(len(frame)), line_word="row", has_header=has_header)


def read_sample(name: str) -> Table:
    if name not in SAMPLES:
        known = ", ".join(f"sample:{known}" for known in SAMPLES)
        raise ValueError(f"There is no sample {quoted(name)}. Choose from {known}.")
    sample = SAMPLES[name](as_frame=True)
    if "target_names" not in sample:
        return replace(from_frame(sample.frame, f"sample:{name}"), amounts=frozenset({"target"}))
    labels = np.asarray(sample.target_names)[sample.target]
    return from_frame(sample.data.assign(target=labels), f"sample:{name}")
