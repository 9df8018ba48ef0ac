"""The cells that a model has to guess at. They add up over a file's batches, to be told once."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from boxkernel.runtime.warning import warn
from boxkernel.runtime.wording import counted, listed, quoted
from boxkernel.table.notes import TableWarning, note


@dataclass
class Doubts:
    """`missing` and `unseen` count cells by column. The rest is for columns that go by number."""

    missing: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    indices_known: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    indices_used: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    def note(self, source: str) -> None:
        if self.missing:
            note(
                f"{source} has {counted(self.missing.total(), 'missing cell')}: "
                f"{_by_column(self.missing)}. A missing cell counts as the training rows' median, "
                "or as a category of its own."
            )
        if self.unseen:
            note(
                f"{source} has {counted(self.unseen.total(), 'cell')} with a category that "
                f"training did not see: {_by_column(self.unseen)}. Each counts as none of the rest."
            )
        if len(unknown := np.setdiff1d(self.indices_used, self.indices_known)):
            self._note_indices(source, unknown)

    def _note_indices(self, source: str, unknown: np.ndarray) -> None:
        first, last = self.indices_known.min(), self.indices_known.max()
        from_zero = unknown[0] == 0
        if from_zero or (last + 1 in unknown and first not in self.indices_used):
            warn(
                f"{source} has values at index {0 if from_zero else last + 1}, but the training "
                f"rows' indices ran from {first} to {last}. If the index base differs (0 in one "
                "and 1 in the other), every column is misread.",
                TableWarning,
            )
        else:
            note(
                f"{source} has values in {counted(len(unknown), 'column')} that training did not "
                f"see, which the model ignores: {listed(list(map(str, unknown)), 6)}."
            )


def _by_column(counts: Counter[str], most: int = 6) -> str:
    shown = ", ".join(f"{count:,} in {quoted(name)}" for name, count in counts.most_common(most))
    return shown + " and more elsewhere" * (len(counts) > most)
