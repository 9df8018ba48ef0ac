"""The small tables that come with scikit-learn, under names such as sample:iris."""

from dataclasses import replace

import numpy as np

from boxkernel.readers.frames import as_table
from boxkernel.readers.numbers import Numerals
from boxkernel.readers.table import Declarations, Table
from boxkernel.runtime.wording import quoted

SAMPLES = {
    "wdbc": "load_breast_cancer",
    "iris": "load_iris",
    "digits": "load_digits",
    "wine": "load_wine",
    "diabetes": "load_diabetes",
}


def read_sample(name: str) -> Table:
    if name not in SAMPLES:
        known = ", ".join(f"sample:{known}" for known in SAMPLES)
        raise ValueError(f"There is no sample {quoted(name)}. Choose from {known}.")
    from sklearn import datasets  # which is slow to load

    sample = getattr(datasets, SAMPLES[name])(as_frame=True)
    if "target_names" not in sample:
        table = as_table(sample.frame, source=f"sample:{name}")
        return replace(table, declared=Declarations({"target": Numerals()}))
    labels = np.asarray(sample.target_names)[sample.target]
    return as_table(sample.data.assign(target=labels), source=f"sample:{name}")
