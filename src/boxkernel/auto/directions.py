"""Telling the user when a monotone column's direction is plainly against the training rows."""

from typing import Any

import numpy as np
import pandas as pd

from boxkernel.auto.training import Sample
from boxkernel.readers.notes import TableWarning
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import quoted

#: A rank correlation is plain from this size, if it is also that many standard errors.
_PLAIN, _ERRORS = 0.1, 4.0


def warn_of_directions(sample: Sample, classes: Any) -> None:
    """Such a column is all but ignored, which a check of its direction would not reveal."""
    answer = "the target" if classes is None else f"the probability of {quoted(str(classes[1]))}"
    for name, sign in sample.table.schema.monotone.items() if sample.targets.ndim == 1 else ():
        pairs = pd.DataFrame({"x": sample.table.values(name), "y": sample.targets})
        pairs = pairs[sample.weights > 0].dropna()
        against = -sign * pairs.corr("spearman").iloc[0, 1]
        if against > max(_PLAIN, _ERRORS / np.sqrt(len(pairs) + 1)):
            found = f"In the training rows, {answer} {'falls' if sign > 0 else 'rises'} as "
            problem = f"{found}{quoted(name)} rises. But "
            advice = " forbids that, so the model may ignore the column. Check the direction."
            warn(Message(problem, Setting("monotonic_cst"), advice), TableWarning)
