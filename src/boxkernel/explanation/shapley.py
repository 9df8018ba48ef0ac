"""How much each column moves a row's score: its Shapley value, against a background of rows.

The value is the mean credit over walks from background rows, in random orders. Each order is also
walked backwards, which makes pairwise effects exact. Three things let a few walks do:

- Boosted trees imitate the model, and the walks measure only what those miss.
- The background's own Shapley values have a mean of 0. Whatever mean a walk gives them is its
  error, and is taken from every row's credits. The effects then add up to the score less the mean
  score of the whole background, and are exact for a model that is a sum over its columns.
- A row gets more walks only while its own standard error is large.

All rows take the same walks, so a row's effects do not depend on its batch.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from boxkernel.explanation.surrogate import Surrogate
from boxkernel.explanation.walks import Game, Walks
from boxkernel.runtime.arrays import Floats, Indices, spans

#: The relative error that ends a row's walks grows by this with each walk, up to a limit for each
#: round. So a row that is hard to measure gets more of them, and yet is left a larger error.
_TOLERANCE, _ROUND_TOLERANCE = 0.0055, 0.07
_ROUND_STEPS, _MOST_STEPS = 160, 8000  # in one direction
_FEWEST_WALKS, _MOST_ROUNDS = 6, 8
_JUDGES = 8  # the fewest background rows that measure a walk's error
_REFERENCES = 3  # rows, at which main effects are measured
_CREDITS = 2**20  # held at a time


class Round(NamedTuple):
    """Some walks: the background rows that they start at, their orders, and their errors."""

    origins: Indices
    turns: Indices
    errors: Floats


@dataclass(frozen=True, eq=False)
class Shapley:
    """What all the rows of one model share. It does not hold the model, so it can be kept."""

    seed: int
    #: The mean scores of the background.
    baseline: Floats
    surrogate: Surrogate | None
    #: For each background row: what the surrogate leaves of its scores, and of its main effects.
    starts: Floats
    main_effects: Floats
    _rounds: dict[int, Round] = field(default_factory=dict)

    @classmethod
    def of(cls, game: Game, background: Floats, ordered: Indices, seed: int) -> Self:
        """Only the `ordered` columns hold values that can be compared, as trees need."""
        random, scores = np.random.default_rng(seed), game(background)
        references = random.permutation(len(background))[:_REFERENCES]
        main_effects = _main_effects(game, background, scores, references)
        surrogate, starts = Surrogate.of(game, background, main_effects, ordered, random), scores
        if surrogate is not None:
            imitation = game._replace(score=surrogate.scores)
            imitated = imitation(background)
            starts = scores - imitated
            main_effects -= _main_effects(imitation, background, imitated, references)
        return cls(seed, scores.mean(axis=0), surrogate, starts, main_effects)

    def values(self, game: Game, background: Floats, rows: Floats, directions: Floats) -> Floats:
        """Rows by columns: each row's effects on its scores times its own direction."""
        if (surrogate := self.surrogate) is not None:
            score = game.score
            game = game._replace(score=lambda mixes: score(mixes) - surrogate.scores(mixes))
        steps = game.steps(background)
        size = max(_ROUND_STEPS // steps, _FEWEST_WALKS)
        count = int(np.clip(_MOST_STEPS // (steps * size), 1, _MOST_ROUNDS))
        strip = 1 + _CREDITS // (2 * size * rows.shape[1] * game.outputs)
        effects = np.empty(rows.shape)
        for part in spans(len(rows), strip):
            rounds = (self._round(game, background, k, size) for k in range(count))
            effects[part] = self._walked(game, background, rounds, rows[part], directions[part])
        return effects

    def _walked(
        self,
        game: Game,
        background: Floats,
        rounds: Iterable[Round],
        rows: Floats,
        directions: Floats,
    ) -> Floats:
        effects, known, sums, squares = np.zeros((4, *rows.shape))
        if self.surrogate is not None:
            known = np.einsum("ijc,ic->ij", self.surrogate.effects(rows), directions)
        left, count = np.arange(len(rows)), 0
        for number, (origins, turns, errors) in enumerate(rounds, 1):
            row, walk = np.indices((len(left), len(origins))).reshape(2, -1)
            found = self._credits(game, background, origins[walk], rows[left[row]], turns[walk])
            found = found.reshape(len(left), *errors.shape) - errors
            credits = np.einsum("ikjc,ic->ikj", found, directions[left])
            sums[left] += credits.sum(axis=1)
            squares[left] += (credits**2).sum(axis=1)
            count += len(origins)
            effects[left] = known[left] + (means := sums[left] / count)
            doubts = np.sqrt((squares[left] / count - means**2).clip(0) / (count - 1)).sum(axis=1)
            tolerance = min(count * _TOLERANCE, number * _ROUND_TOLERANCE)
            left = left[doubts > tolerance * np.abs(effects[left]).sum(axis=1)]
            if not len(left):
                break
        return effects

    def _round(self, game: Game, background: Floats, number: int, size: int) -> Round:
        """The background is shared out evenly among the walks, to measure their errors."""
        if number not in self._rounds:
            count, width = background.shape
            order = np.random.default_rng([self.seed, 0]).permutation(count)
            origins = order[(number * size + np.arange(size)) % count]
            random = np.random.default_rng([self.seed, 1 + number])
            turns = random.random((size, width)).argsort(axis=1)
            judges = np.tile(random.permutation(count), math.ceil(_JUDGES * size / count))
            cuts = np.union1d(np.arange(len(judges)) * size, np.arange(size) * len(judges))
            row, walk = judges[cuts // size], cuts // len(judges)
            found = self._credits(game, background, origins[walk], background[row], turns[walk])
            shares = np.diff(cuts, append=len(judges) * size) / len(judges)
            found = shares[:, None, None] * (found - self.main_effects[row])
            errors = np.add.reduceat(found, walk.searchsorted(np.arange(size)))
            self._rounds[number] = Round(origins, turns, errors)
        return self._rounds[number]

    def _credits(
        self, game: Game, background: Floats, origins: Indices, goals: Floats, turns: Indices
    ) -> Floats:
        """The mean of each order and its reverse."""
        walks = Walks(background[origins], goals, turns, self.starts[origins])
        back = walks._replace(turns=-turns)
        both = Walks._make(map(np.concatenate, zip(walks, back, strict=True)))
        return np.mean(np.split(both.credits(game), 2), axis=0)


def _main_effects(game: Game, background: Floats, scores: Floats, references: Indices) -> Floats:
    """Rows by columns by outputs: how each cell alone changes the scores of the reference rows."""
    count, width = background.shape
    origins = references.repeat(count)
    goals = np.tile(background, (len(references), 1))
    turns = np.broadcast_to(np.arange(width), goals.shape)
    found = Walks(background[origins], goals, turns, scores[origins]).credits(game, apart=True)
    found = found.reshape(len(references), count, width, -1).mean(axis=0)
    return found - found.mean(axis=0)
