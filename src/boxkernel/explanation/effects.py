"""The effects of the columns of a Subject's rows, on the scores that decide their answers."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from boxkernel.explanation.shapley import Shapley
from boxkernel.explanation.subject import Subject
from boxkernel.explanation.walks import Game
from boxkernel.kernels.products import dense
from boxkernel.model.coding import Classes
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.warning import redirected

#: Beyond this, only sparse rows are explained, and each on its own.
MOST_COLUMNS = 2000
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 16, 500, 2**14  # of the background


class Effects(NamedTuple):
    """Rows by columns, and for each row the mean score of the background."""

    values: Floats
    baselines: Floats


def check_columns(names: list[str]) -> None:
    if not names:
        raise ValueError("This model compares whole rows, so it has no columns to credit.")


def effects_by_target(subject: Subject, rows: Rows, seed: int) -> dict[Any, Effects]:
    """By each target's name, or else its position."""
    model = subject.model
    if models := model.targets:
        subjects = {name: replace(subject, model=own) for name, own in models.items()}
        return {name: effects_of(own, rows, 0, seed) for name, own in subjects.items()}
    return {k: effects_of(subject, rows, k, seed) for k in range(len(model.suffixes))}


def effects_of(subject: Subject, rows: Rows, target: int, seed: int) -> Effects:
    """The `rows` are in the form of the Subject's matrix."""
    if subject.background is None:
        problem = (
            "Effects are measured from some training rows, and this model keeps none in "
            "terms of these columns. Give some with "
        )
        raise ValueError(Message(problem, Setting("background"), "."))
    background, coding = _sampled(subject.background, seed), subject.model.coding
    # The caller's rows have had their warnings, and all other rows are made up here.
    with redirected(lambda warning: None), own_cores():
        contests = [coding.contest(scores, target) for scores in subject.scores(rows)]
        directions = np.array([contest.direction for contest in contests])
        is_shared = not isinstance(coding, Classes) or len(coding.labels) == 2
        outputs = directions[:1].T if is_shared else np.eye(directions.shape[1])
        directions = np.ones((len(directions), 1)) if is_shared else directions
        columns = _columns_in_play(rows, background)
        game = _game(subject, columns, outputs)
        background, values = dense(background[:, columns]), np.zeros(rows.shape)
        ordered = np.flatnonzero(~np.isin(columns, subject.references))
        shapley = _prepared(game, background, ordered, seed)
        values[:, columns] = shapley.values(game, background, dense(rows[:, columns]), directions)
    return Effects(values, directions @ shapley.baseline + [c.constant for c in contests])


def _sampled(background: Rows, seed: int) -> Rows:
    count, width = background.shape
    width = background.nnz // count if sparse.issparse(background) else width
    size = np.clip(_MOST_CELLS // max(width, 1), _FEWEST_ROWS, _MOST_ROWS)
    return background[np.sort(np.random.default_rng(seed).permutation(count)[:size])]


def _columns_in_play(rows: Rows, background: Rows) -> Indices:
    if rows.shape[1] <= MOST_COLUMNS:
        return np.arange(rows.shape[1])
    assert rows.shape[0] == 1
    return np.union1d(np.r_[0, rows.indices], background.indices)


def _game(subject: Subject, columns: Indices, outputs: Floats) -> Game:
    is_sparse, width = sparse.issparse(subject.matrix), subject.matrix.shape[1]

    def score(rows: Rows) -> Floats:
        if len(columns) < width:
            cells = rows.data, columns[rows.indices], rows.indptr
            rows = sparse.csr_matrix(cells, (rows.shape[0], width))
        return subject.scores(rows) @ outputs

    return Game(score, outputs.shape[1], is_sparse)


def _prepared(game: Game, background: Floats, ordered: Indices, seed: int) -> Shapley:
    """Preparing takes as long as hundreds of rows do, so it is kept for later calls.

    A model is known by its scores on mixes of the background's cells, since it may be refitted in
    place.
    """
    mixes = np.random.default_rng(0).permuted(background, axis=0)
    digest = hashlib.sha256(f"{seed} {background.shape} {game.is_sparse}".encode())
    for part in (background[:, ordered], ordered, game(np.vstack([background, mixes]))):
        digest.update(part.tobytes())
    kept = _kept_for(digest.digest())
    if not kept:
        kept.append(Shapley.of(game, background, ordered, seed))
    return kept[0]


@lru_cache(maxsize=8)
def _kept_for(fingerprint: bytes) -> list[Shapley]:
    return []


#: Drops all that has been prepared.
forget = _kept_for.cache_clear
