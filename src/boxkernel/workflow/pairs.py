"""A precomputed matrix in a file: which of its columns belongs to each of its rows."""

import numpy as np

from boxkernel.diagnosis.identifiers import numbering
from boxkernel.diagnosis.kinds import recognise
from boxkernel.readers.notes import note
from boxkernel.readers.numbers import numbers_in
from boxkernel.readers.table import Table
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed
from boxkernel.table.columns.number import Number


def pair_names(table: Table, plain: list[str], unused: set[str]) -> list[str]:
    """Each row's column, among the `plain` ones or else the sparse ones that are not `unused`."""
    n = len(table)
    if table.is_indexed:
        names = [str(j) for j in _indices(table)]
    elif table.matrix is not None:
        names = [name for name in table.matrix_positions if name not in unused]
    elif len(plain) == n + 1 and sorted(table[plain[0]].texts()) == sorted(plain[1:]):
        names = table[plain[0]].texts()  # rows and columns are named alike, in whatever order
    elif len(plain) == n + 1 and _names_rows(table, plain[0]):
        note(f"Left out as the names of the rows: {listed(plain[:1])}.")
        names = plain[1:]
    else:
        names = plain
    if len(names) != n:
        problem = (
            f"A precomputed matrix has a column for each row, beside the target, but "
            f"{table.source} has {counted(n, 'row')} and {counted(len(names), 'such column')}. "
        )
        options = (Setting("drop"), ", and see ", Setting("header", True))
        raise ValueError(Message(problem, "Leave out others with ", *options, "."))
    return names


def _names_rows(table: Table, name: str) -> bool:
    cells, is_first = table[name], name == table.names[0]
    is_number = isinstance(recognise(cells), Number)
    return not is_number or bool(numbering(cells, numbers_in(cells), is_first))


def _indices(table: Table) -> range | list[int]:
    """In LIBSVM's precomputed form, `0:i` says that a row's own column is i.

    So the rows may be shuffled, or be only some of those that the columns stand for.
    """
    assert table.matrix is not None
    last, first = int(table.matrix.indices.max(initial=0)), numbers_in(table["0"])
    if not first.any():
        return range(1, last + 1)
    is_number = (first >= 1) & (first <= last) & (first == np.rint(first))
    if last + 1 == len(table):
        return range(last + 1)  # a square matrix written with indices from 0
    if not is_number.all():
        raise ValueError(
            f"{table['0'].where(int(is_number.argmin()))}: a training row of a precomputed matrix "
            f"begins with 0:i, where i is its number, from 1 to {last:,}."
        )
    is_repeat = np.ones(len(table), bool)
    is_repeat[np.unique(first, return_index=True)[1]] = False
    if is_repeat.any():
        row = int(is_repeat.argmax())
        raise ValueError(
            f"{table['0'].where(row)}: an earlier row has the number {first[row]:.0f} too. Each "
            "training row of a precomputed matrix needs its own."
        )
    return first.astype(int).tolist()
