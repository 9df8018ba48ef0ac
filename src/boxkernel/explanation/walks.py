"""Walks from one row to another, which take on the goal's cells one at a time.

Each column is credited with the change in the scores at its step (Strumbelj and Kononenko 2014).
So the credits of a walk add up to its whole change. Equal cells need no step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from boxkernel.runtime.arrays import Floats, Indices, Rows, even_spans
from boxkernel.runtime.cores import in_parallel

_CELLS = 2**19  # that a thread scores at a time


class Game(NamedTuple):
    """A function from rows to rows by `outputs`. It may want its rows sparse."""

    score: Callable[[Rows], Floats]
    outputs: int
    is_sparse: bool

    def __call__(self, rows: Floats) -> Floats:
        return self.score(sparse.csr_matrix(rows) if self.is_sparse else rows)

    def steps(self, rows: Floats) -> int:
        """About as many as a walk between two such rows takes."""
        most = 2 * np.count_nonzero(rows) // len(rows) if self.is_sparse else rows.shape[1]
        return int(np.clip(most, 1, rows.shape[1]))


class Walks(NamedTuple):
    """Walk k takes the columns in the order of `turns[k]`, from `origins[k]` to `goals[k]`."""

    origins: Floats
    goals: Floats
    turns: Indices
    #: The scores of the origins.
    starts: Floats

    def credits(self, game: Game, *, apart: bool = False) -> Floats:
        """Walks by columns by outputs. With `apart`, every step sets out from the origin."""
        credits = np.zeros((*self.goals.shape, game.outputs))

        def fill(part: slice) -> None:
            some = Walks._make(each[part] for each in self)
            walk, column, rows = some._steps(game.is_sparse, apart)
            if len(walk):
                after = game.score(rows)
                is_first = (np.diff(walk, prepend=-1) > 0) | apart
                before = np.where(is_first[:, None], some.starts[walk], np.roll(after, 1, axis=0))
                credits[part][walk, column] = after - before

        steps = max(game.steps(self.goals), game.steps(self.origins))
        in_parallel(fill, even_spans(len(credits), 1 + _CELLS // (steps * (steps + game.outputs))))
        return credits

    def _steps(self, is_sparse: bool, apart: bool) -> tuple[Indices, Indices, Rows]:
        """For each step in order: its walk, its column, and the row that it leads to."""
        origins, goals, turns = self[:3]
        if is_sparse:  # only the columns that one of its two rows fills concern a walk
            filled = (origins != 0) | (goals != 0)
            kept = np.argsort(~filled, axis=1, kind="stable")[:, : filled.sum(axis=1).max()]
            cells = np.arange(len(kept))[:, None], kept
            origins, goals, turns = origins[cells], goals[cells], turns[cells]
        differ = (origins != goals) & ~(np.isnan(origins) & np.isnan(goals))
        order = turns.argsort(axis=1)
        walk, place = np.nonzero(np.take_along_axis(differ, order, 1))
        column = order[walk, place]
        taken = (np.equal if apart else np.less_equal)(turns[walk], turns[walk, column, None])
        rows = np.where(taken, goals[walk], origins[walk])
        if not is_sparse:
            return walk, column, rows
        step, place = np.nonzero(rows)
        entries = rows[step, place], (step, kept[walk[step], place])
        return walk, kept[walk, column], sparse.csr_matrix(entries, (len(walk), filled.shape[1]))
