"""Telling the user when a column that matters has left its range, as after a change of units."""

import numpy as np

from boxkernel.ensemble.novelty import Novelty
from boxkernel.kernels.products import dense
from boxkernel.readers.notes import TableWarning
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import quoted
from boxkernel.table.schema import TypedTable

_FEWEST_ROWS = 10
_MATTERS = 0.05  # the variance that a number can add, as a share of that of the scores
#: Many rows are far out if this share of them is that many ranges beyond. The second pair is for a
#: smaller unit, which crowds all the values just below the range.
_FAR = (0.1, 1.0), (0.9, 0.02)


def warn_of_drift(table: TypedTable, novelty: Novelty | None) -> None:
    """The time of a forecast is expected to move on."""
    if novelty is None or len(table) < _FEWEST_ROWS:
        return
    schema = table.schema
    for k in np.flatnonzero(novelty.reaches**2 * novelty.of_distance >= _MATTERS):
        j = schema.origins[novelty.numbers[k]]
        name, low, high = schema.names[j], novelty.lows[k], novelty.highs[k]
        column = schema.column(name)
        values = column.expand(dense(table.matrix[:, j : j + 1])[:, 0])[0]
        beyond = np.abs(values - values.clip(low, high)) / (high - low)
        counts = [n for share, far in _FAR if (n := np.sum(beyond > far)) >= share * len(table)]
        if counts and name != schema.time:
            ends = (column.shown(end) for end in column.values_of(np.array([low, high])))
            shown = " to ".join(end if isinstance(end, str) else f"{end:.4g}" for end in ends)
            warn(
                f"The column {quoted(name)} lies far outside its training range, {shown}, in "
                f"{max(counts):,} of {len(table):,} rows. The model relies on it, so those answers "
                "are unsure. Check its unit, or fit again on newer rows.",
                TableWarning,
            )
