"""The cells that a model has to guess at. They add up over a file's batches, to be told once."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from boxkernel.readers.notes import note
from boxkernel.runtime.wording import counted, listed, quoted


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
                f"{_by_column(self.missing)}. The model allows for missing cells."
            )
        if self.unseen:
            note(
                f"{source} has {counted(self.unseen.total(), 'cell')} with a category that "
                f"training did not see: {_by_column(self.unseen)}. "
                "The model treats such a category as unknown."
            )
        if len(unknown := np.setdiff1d(self.indices_used, self.indices_known)):
            note(
                f"{source} has values in {counted(len(unknown), 'column')} that training did not "
                f"see, which the model ignores: {listed(list(map(str, unknown)), 6)}."
            )

    def check_index_base(self, source: str) -> None:
        """Refuse indices that count from 0 where training's counted from 1, or the reverse."""
        first, last = self.indices_known.min(), self.indices_known.max()
        has_zero = 0 in self.indices_used
        if (first > 0 and has_zero) or (
            first == 0 and not has_zero and last + 1 in self.indices_used
        ):
            found, change = (0, "Add 1 to") if has_zero else (last + 1, "Subtract 1 from")
            raise ValueError(
                f"{source} has values at index {found}, but the training rows' indices ran from "
                f"{first} to {last}. The index base differs, so every column would be misread. "
                f"{change} each index."
            )


def _by_column(counts: Counter[str], most: int = 6) -> str:
    shown = ", ".join(f"{count:,} in {quoted(name)}" for name, count in counts.most_common(most))
    return shown + " and more elsewhere" * (len(counts) > most)
