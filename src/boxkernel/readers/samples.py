"""The small tables that come with scikit-learn, under names such as sample:iris."""

from dataclasses import replace

import numpy as np
from sklearn import datasets

from boxkernel.runtime.wording import quoted
from boxkernel.table.frames import from_frame
from boxkernel.table.table import Table

SAMPLES = {
    "wdbc": datasets.load_breast_cancer,
    "iris": datasets.load_iris,
    "digits": datasets.load_digits,
    "wine": datasets.load_wine,
    "diabetes": datasets.load_diabetes,
}


def read_sample(name: str) -> Table:
    if name not in SAMPLES:
        known = ", ".join(f"sample:{known}" for known in SAMPLES)
        raise ValueError(f"There is no sample {quoted(name)}. Choose from {known}.")
    sample = SAMPLES[name](as_frame=True)
    if "target_names" not in sample:
        return replace(from_frame(sample.frame, f"sample:{name}"), amounts=frozenset({"target"}))
    labels = np.asarray(sample.target_names)[sample.target]
    return from_frame(sample.data.assign(target=labels), f"sample:{name}")
