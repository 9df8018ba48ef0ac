"""Columns that give the answer away, so that every score on such rows would mislead."""

import numpy as np

from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import listed
from boxkernel.table.identifiers import Outcomes
from boxkernel.table.notes import TableWarning
from boxkernel.table.schema import TypedTable

_ROWS_A_CLASS = 10  # with fewer, a column could match the classes by chance


def warn_of_giveaways(X: TypedTable, outcomes: Outcomes | None) -> None:
    """Such a column stays in, because only the user can say when its cells become known."""
    if X.schema.sparse or outcomes is None:
        return
    matching = _one_value_a_class if outcomes.are_classes else _equal
    if names := [X.schema.names[j] for j in matching(X.matrix, outcomes.values)]:
        problem = (
            f"The target can be read straight off {listed(names)}. If that is known only with "
            "the answer, the scores mislead: leave it out with "
        )
        warn(Message(problem, Setting("drop"), "."), TableWarning)


def _equal(matrix: Floats, amounts: Floats) -> list[int]:
    alike = np.flatnonzero(matrix[0] == amounts[0])
    return [int(j) for j in alike if np.array_equal(matrix[:, j], amounts)]


def _one_value_a_class(matrix: Floats, classes: np.ndarray) -> list[int]:
    firsts = matrix[np.unique(classes, return_index=True)[1]]
    if len(firsts) < 2 or len(classes) < _ROWS_A_CLASS * len(firsts):
        return []
    # The first rows rule out nearly every column, which saves a pass over a large table.
    alike = np.flatnonzero((matrix[:100] == firsts[classes[:100]]).all(axis=0))
    return [
        int(j)
        for j in alike
        if len(set(firsts[:, j])) == len(firsts)
        and np.array_equal(matrix[:, j], firsts[classes, j])
    ]
