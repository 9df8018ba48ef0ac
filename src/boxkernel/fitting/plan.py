"""The memory that a fit takes, worked out before any of it is allocated.

Counts are in numbers of 8 bytes unless they say otherwise. A Formulation adds its solver's share,
and what is left of the budget goes to the Gram as its `spare`.
"""

from dataclasses import dataclass

import numpy as np

from boxkernel.fitting.settings import Settings
from boxkernel.gram.binding import least_for_tiles
from boxkernel.gram.landmarks import BATCH
from boxkernel.gram.low_rank import STRIP
from boxkernel.gram.nystrom import count_probes, sample_size
from boxkernel.gram.stored import STORED_SHARE
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.memory import Budget, describe_need
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted

_RANKS = (1000, 700, 500, 300, 200, 150, 100, 70, 50, 30, 20, 10)
_ROW_BYTES = 240  # at the peak of merging rows, and again in the interior-point method
#: Of those, the bytes that neither merged rows nor working sets use.
IDLE_ROW_BYTES = 120
_MACHINE_BYTES = 700  # a Solution and its arrays, before any coefficient


def count_blocks(rows: int, rank: int) -> int:
    """The number of blocks of rows. It does not depend on the computer.

    They are few enough that their r by r sums take little memory beside L.
    """
    return 2 ** int(np.log2(np.clip(rows / max(8 * rank, 2 * STRIP), 1, 32)))


@dataclass(frozen=True)
class Shape:
    """What the memory of a fit depends on. A prepared row has `width` numbers."""

    rows: int
    width: int
    machines: int
    #: The machines that one row takes part in, and the numbers in a row of y.
    per_row: int
    targets: int = 1

    def held(self, settings: Settings, merged: int) -> int:
        """The bytes that an exact fit holds throughout, where the rows merge into `merged`."""
        # Merged rows are prepared once to fit and once to predict; the model keeps the caller's.
        rows = merged * (2 * self.width + 14) + self.rows * (self.width + 10)
        coefficients = 2 * self.per_row * (merged + self.rows)
        fold = merged * (2 * self.width + 4 * self.per_row + 8) if settings.probability else 0
        return 8 * (rows + coefficients + fold) + _MACHINE_BYTES * self.machines

    def solver(self, settings: Settings, merged: int) -> int:
        """The bytes below which the solver cannot work."""
        return settings.formulation.least_memory(settings.kernel, merged, self.machines)

    def spare(self, settings: Settings, merged: int, budget: Budget) -> int:
        """The bytes that an exact fit leaves for its Gram and its solver, or a refusal."""
        held = self.held(settings, merged)
        purpose = f"A fit of {counted(self.machines, 'machine')} on {merged:,} rows"
        budget.require(held + self.solver(settings, merged) + least_for_tiles(), purpose)
        return budget.allowed - held

    def at_full_speed(self, settings: Settings) -> float:
        """The bytes with which a fit stores its matrix, or its low-rank factor."""
        if rank := settings.rank:
            return self.low_rank(rank) + 8 * self.rows * min(rank, self.rows)
        least = self.held(settings, self.rows) + self.solver(settings, self.rows)
        return least + least_for_tiles() + 8 * self.rows**2 / STORED_SHARE

    def low_rank(self, rank: int) -> int:
        """The bytes that a low-rank fit needs if it keeps none of its factor L."""
        rows, width, machines, rank = self.rows, self.width, self.machines, min(rank, self.rows)
        sample, probes = min(sample_size(rank), rows), min(count_probes(rank), rows)
        blocks = count_blocks(rows, rank)
        with own_cores() as cores:
            threads = min(cores, blocks)
        # First the landmarks are chosen from a sample; then that memory goes to the solver.
        choosing = sample * (rank + 4 * width + 3 * min(rank, BATCH)) + 6 * probes**2 + 6 * rank**2
        strips = threads * min(STRIP, rows) * (4 * rank + 3 * width + 3 * machines)
        sums = (blocks + 12) * rank * (rank + machines)
        passing = threads * (16 + 2 * machines) * rows // blocks
        solving = sample * (width + 8 * machines) + sums + strips + passing
        return (_ROW_BYTES + 32 * (self.targets - 1)) * rows + 8 * max(choosing, solving)

    def spare_at_rank(self, rank: int, budget: Budget) -> int:
        """The bytes that a low-rank fit leaves for L, or a refusal."""
        if (least := self.low_rank(rank)) > budget.allowed:
            advice = Message("Raise ", Setting("memory_limit"), ". ", self.rank_advice(budget))
            budget.require(least, f"A fit of rank {rank:,} on {self.rows:,} rows", advice)
        return budget.allowed - least

    def rank_advice(self, budget: Budget) -> str:
        """A sentence that names the highest rank within the budget, among those that are quick."""
        ranks = [rank for rank in _RANKS if rank < self.rows] or [1]
        rank = next((r for r in ranks if self.low_rank(r) <= budget.allowed), ranks[-1])
        least = self.low_rank(rank)
        fits = least <= budget.allowed
        verdict = " would work within this limit." if fits else f" needs {describe_need(least)}."
        return Message("An approximate fit with ", Setting("rank", rank), verdict)
