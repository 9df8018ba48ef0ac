"""Choosing the box machine's form: whole, of low rank, or in blocks. Held-out rows decide."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from boxkernel.auto.box.machine import Choice, Division, Embedded
from boxkernel.auto.box.search import CALIBRATING, SIGMAS, SLIGHT, Search, Trial
from boxkernel.ensemble.blend import Blend
from boxkernel.ensemble.held_out import HeldOut
from boxkernel.ensemble.plan import Plan

#: Lags behind the Blend, as shares of its loss: one that is not worth blocks, and one that no box
#: of low rank will make up.
_NEAR, _HOPELESS = 0.02, 0.1
_WIDE_MARGIN = 16.0
#: How much longer than a trial the last fit takes, for each row.
_CERTIFYING = 3


class Chosen(NamedTuple):
    """The best trial, and the Search that found it."""

    trial: Trial
    search: Search

    def rows_in_time(self, count: int, plan: Plan) -> int:
        """How many of that many rows the last fit has time for."""
        if not plan.clock.is_limited:
            return count
        trials = plan.clock.left / (_CERTIFYING * self.trial.seconds)
        growth = trials if self.trial.choice.rank or self.search.division else math.sqrt(trials)
        return min(count, max(int(self.trial.rows * growth), plan.first))


def choose(search: Search, blend: Blend) -> Chosen:
    """A noisy table needs only a low rank, which is far smaller. Fine detail needs blocks."""
    plan, rows = search.plan, search.data.rows.shape[0]
    if rows <= plan.exact or (search.count <= plan.exact and plan.clock.is_limited):
        search = search.narrowed(Choice(2.0, 1.0))
        return Chosen(search.walk(Choice(2.0, 1.0)), search)
    # Plain least squares shows what the rank is worth, in a small part of the time.
    probe, low = Choice(1.0, 0.0, min(plan.box_rank, plan.exact // 2)), None
    narrow = search.narrowed(probe)
    if narrow.trial(probe).loss < 1 + _HOPELESS or plan.clock.is_up:
        trial = narrow.walk(probe._replace(margin=_WIDE_MARGIN))
        low = Chosen(trial, narrow)
        narrow.is_cut_short |= plan.clock.is_up
        if trial.loss <= 1 + _NEAR or narrow.is_cut_short:
            return low
    division = search.data.divided(rows, min(plan.box_block, plan.exact // 2))
    search = _of_blocks(search, division, blend, is_compared=low is not None)
    sigma = _first_sigma(search.data, division)
    search.least_sigma = sigma / 2
    # The loss may have one dip at the scale of the trend, and another at that of the detail.
    starts = [Choice(sigma, 1.0), *([_as_exact(low.trial.choice)] if low else [])]
    trial = search.walk(min(starts, key=lambda start: search.trial(start).loss))
    if search.is_steep(trial):
        trial = search.walk(trial.choice, math.sqrt(2))
    if low and low.trial.loss <= (1 + 2 * SLIGHT) * trial.loss:
        return low
    return Chosen(trial, search)


def _of_blocks(search: Search, division: Division, blend: Blend, *, is_compared: bool) -> Search:
    """Rows that the Blend has not seen are held out from it too, so they join as judges.

    So do its own rows that were not held out, unless the loss must be compared with low rank's.
    """
    data, held, logits = search.data, search.held, search.logits
    first = np.flatnonzero(np.isin(division.homes, division.order[:CALIBRATING]))
    rows = first[first >= search.count] if is_compared else np.setdiff1d(first, held.rows)
    if len(rows) and not data.distinct.folds:
        cases, used = data.distinct.cases, data.cases_of(rows)
        weights = cases.weights[used] / data.distinct.draws[cases.rows[used]]
        more = cases.rows[used], cases.targets[used], weights, np.zeros(len(used), dtype=bool)
        held = HeldOut._make(map(np.concatenate, zip(held, more, strict=True)))
        logits = np.vstack([logits, blend.scores(data.rows[more[0]])])
    return Search(data, search.count, held, logits, search.plan, division)


def _as_exact(low: Choice) -> Choice:
    """The exact machine that is about as smooth as one of low rank."""
    return Choice(min(2 * low.sigma, SIGMAS[1]), max(low.margin / 4, 1.0))


def _first_sigma(data: Embedded, division: Division) -> float:
    """The power of 2 that is nearest to four times the distance between near neighbours."""
    points = data.points(division.blocks[division.order[0]])
    nearest = np.sort(cdist(points[:100], points), axis=1)[:, min(5, len(points) - 1)]
    return float(2 ** np.rint(np.log2(np.clip(4 * np.median(nearest), 2.0**-12, 2))))
