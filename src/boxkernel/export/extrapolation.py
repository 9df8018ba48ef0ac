"""`ensemble.novelty` as a graph: trends that go on, and probabilities that fall back."""

import numpy as np

from boxkernel.ensemble.novelty import FARTHEST, Continued, Hedged, Novelty
from boxkernel.export.blend import blend_scores
from boxkernel.export.graph import Tensor, picked, where


def continued_scores(scorer: Continued, X: Tensor) -> Tensor:
    scores, trends = blend_scores(scorer.blend, X), scorer.novelty.trends
    if trends.any():
        distances = _distances(scorer.novelty, X).at_least(-FARTHEST).at_most(FARTHEST)
        scores += (
            distances.at_most(0) @ trends[0][:, None] + distances.at_least(0) @ trends[1][:, None]
        )
    return scores.at_least(scorer.floor)


def hedged_scores(scorer: Hedged, X: Tensor) -> Tensor:
    logits, variance = blend_scores(scorer.blend, X), _variance(scorer.novelty, X)
    top = logits.reduce("Max")
    odds = (logits - top).then("Exp")
    mixed = (odds + odds.reduce("Sum") * variance * scorer.shares) / (variance + 1)
    return where(variance > 0, mixed.at_least(1e-300).then("Log") + top, logits)


def _distances(novelty: Novelty, X: Tensor) -> Tensor:
    values = X.columns(novelty.numbers).filled(novelty.lows)
    beyond = values - values.at_least(novelty.lows).at_most(novelty.highs)
    return (beyond / (novelty.highs - novelty.lows)).at_least(-1e6).at_most(1e6)


def _variance(novelty: Novelty, X: Tensor) -> Tensor:
    total = X.columns(novelty.watched).then("IsNaN").cast() @ novelty.of_missing[:, None]
    if len(novelty.numbers):
        distances = abs(_distances(novelty, X)).at_most(novelty.reaches)
        total += (distances * distances) @ novelty.of_distance[:, None]
    tables = np.split(novelty.of_levels, novelty.starts[1:-1])
    for column, table in zip(novelty.categories, tables, strict=False):
        codes, last = X.columns([column]), len(table) - 1
        places = where(codes < 0, last, codes.filled(0).at_most(last)).cast(np.int64)
        added = picked(table[:, None], places)
        total += where(codes.then("IsNaN"), 0, added)
    return total
