"""The box machine at low rank, solved on few rows and certified on all.

Most problems have an optimum with few coefficients that are not 0. Where classes separate, only
rows near the boundary have one. Where they overlap, the box soon stops binding, and any large
enough set of rows reaches the optimum of plain least squares.

So each machine is solved on a working set, by `interior_point`, with all other coefficients at 0.
One pass then prices every row for all machines at once. That gives each its gap, and its next rows:
those with g > 0, drawn with odds by g, since the very highest tend to be near copies of one row.
The draws go by the rows' keys, and so not by their order, weights or blocks.

A machine whose set grows too large has no such optimum. It goes on with `row_groups`, and if those
grow too many as well, it follows the path over all rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boxkernel.gram.blocks import Blocks
from boxkernel.gram.low_rank import STRIP, Factor, LowRankGram, MachineTargets
from boxkernel.gram.sample import Keys, among
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.cores import own_cores
from boxkernel.solvers.barrier.interior_point import Iterate, Reduced, follow_path
from boxkernel.solvers.barrier.row_groups import Groups, most_groups
from boxkernel.solvers.solution import Progress, Solution, Status, Stop, relative_gap

_FEWEST = 128  # rows that join a set in a round, or the rank if that is more
_ROWS_A_PASS = 100  # a round on a hundredth of the rows takes about as long as a pass
_FIRST_RANKS, _MOST_RANKS = 40, 400  # the largest first set and the largest set, in ranks
_LOOSE = 0.04  # of the gap over all rows, which is as far as a round need go
_CROWD = 8  # where one row in this many keeps on violating, groups do better than a set
_PATIENCE = 4


class _Draw(NamedTuple):
    """What a pass is asked for: the hinge sum(w max(g, 0)), and `size` rows besides the `kept`."""

    machine: int
    margin: float
    kept: Keys
    size: int


class _Drawn(NamedTuple):
    """The answer so far: at most `size` rows, with the highest priorities."""

    hinge: float
    #: How many rows have g > 0.
    violators: int
    keys: Keys
    priorities: Floats
    size: int


@dataclass
class _Search:
    """One machine's best point and highest floor so far, and its working set."""

    problem: Reduced
    total: Floats
    objective: float
    floor: float
    y: Floats
    keys: Keys
    progress: Progress
    #: How far the last round lowered the objective, and the gap before it.
    gain: float = np.inf
    last_gap: float = np.inf
    violators: int = 0
    steps: int = 0
    status: Status | None = None

    @classmethod
    def of(cls, problem: Reduced) -> "_Search":
        """A search that starts from no model, since the first points of a path may be far worse."""
        zeros, keys = np.zeros(len(problem.d)), np.empty(0, dtype=np.uint64)
        bounds = problem.unfitted, problem.least
        return cls(problem, zeros, *bounds, zeros, keys, Progress(_PATIENCE))

    @property
    def gap(self) -> float:
        gap = self.problem.at_least_rounding(self.objective - self.floor)
        return relative_gap(gap, self.objective)

    def offer(self, point: Iterate) -> None:
        """Keep the point if it is the best."""
        if point.objective < self.objective:
            self.total, self.objective = point.total, point.objective

    def price(self, hinge: float, stop: Stop) -> None:
        """Raise the floor to the dual objective at y, and see whether that ends the search."""
        dual = self.problem.least + float(self.y @ (self.problem.d - 0.5 * self.y)) - hinge
        self.floor = max(self.floor, dual)
        self.status = stop.check(self.gap, self.steps)

    def gives_up(self, large: int, most: int, crowd: int) -> bool:
        """A set must close most of the gap in each round if it is large, or its violators many."""
        size, slow = len(self.keys), self.gap > self.last_gap / 3
        stalled = self.progress.stalled(self.objective, self.gap)
        return size > most or (slow and (size > large or self.violators > crowd)) or stalled

    def follow(self, path: Iterator[Iterate], stop: Stop) -> Iterate:
        """One round, which goes only as far along the path as the gap over all rows is worth."""
        before, self.last_gap = self.objective, self.gap
        for point in path:
            self.offer(point)
            left = min(self.objective - self.floor, 10 * self.gain)
            enough = max(_LOOSE * left / max(self.objective, 1e-3), 0.3 * stop.tol)
            close = relative_gap(point.objective - point.floor, self.objective) <= enough
            if close or self.gap <= stop.tol or stop.out_of_time():
                break
        self.y, self.gain, self.steps = point.y, before - self.objective, self.steps + 1
        return point

    def solve_set(self, gram: LowRankGram, stop: Stop) -> None:
        """One round, after which only the rows near the support stay in the set."""
        point = self.follow(follow_path(self.problem, *gram.take(self.keys)), stop)
        if self.gain > 0:  # or else the same rows could leave and return for ever
            x = point.x
            g = np.concatenate([part.g for part in point.points.items])
            self.keys = self.keys[(x > 1e-4 * x.max()) | (g >= np.median(g))]

    def solve_groups(self, gram: LowRankGram, most: int, stop: Stop) -> None:
        """Rounds on ever finer groups, until there is a status or the groups are too many."""
        groups, progress = Groups.of(gram, self.problem), Progress(_PATIENCE)
        while len(groups.labels) <= most:
            self.gain = np.inf  # the groups may begin far behind the best point so far
            point = self.follow(groups.path(), stop)
            halves = groups.halves(self.y)
            self.price(halves.hinge, stop)
            if self.status or progress.stalled(point.objective, self.gap):
                return
            groups = groups.split(halves, point)

    def solve_all(self, gram: LowRankGram, stop: Stop) -> None:
        """Follow the path over all rows to its end."""
        for step, point in enumerate(follow_path(self.problem, gram.factors, gram.weights)):
            self.offer(point)
            self.floor, self.steps = max(self.floor, point.floor), self.steps + (step > 0)
            self.status = stop.check(self.gap, self.steps)
            if self.status:
                return

    def solution(self, gram: LowRankGram) -> Solution:
        """The best point found. If the search ended with no status, it has stalled."""
        coef, status = gram.export(gram.basis.signs * self.total), self.status or Status.STALLED
        return Solution(coef, self.objective, self.gap, self.steps, status)


def solve_low_rank_box(
    gram: LowRankGram, machines: Sequence[int], margin: float, stop: Stop
) -> list[Solution]:
    """Those of the Gram's machines, with coefficients on its landmarks."""
    lift = gram.basis.signs[:, None] * gram.moments.root
    searches = [_Search.of(Reduced.of(gram, lift, k, margin)) for k in machines]
    groups = most_groups(gram)
    _work_on_sets(gram, searches, gram.size // _CROWD if groups else gram.size, stop)
    for search in searches:
        if groups and search.status is None:
            search.solve_groups(gram, groups, stop)
    if left := [search for search in searches if search.status is None]:
        stored = gram.storing()
        for search in left:
            search.solve_all(stored, stop)
    return [search.solution(gram) for search in searches]


def _work_on_sets(gram: LowRankGram, searches: list[_Search], crowd: int, stop: Stop) -> None:
    """Rounds, until each machine has a status or gives up."""
    fewest, most = _set_sizes(gram, len(searches))
    first = min(max(gram.size // _ROWS_A_PASS, 2 * fewest), _FIRST_RANKS * fewest, most)
    large = max(gram.size // 16, 8 * fewest)
    going, prices = searches if first >= 2 * fewest else [], None
    while going:
        counts = [first if prices is None else max(len(s.keys), fewest) for s in going]
        for search, drawn in zip(going, _draw(gram, going, counts, prices), strict=True):
            search.keys, search.violators = np.union1d(search.keys, drawn.keys), drawn.violators
            if prices is not None:
                search.price(drawn.hinge, stop)
        going = [s for s in going if not (s.status or s.gives_up(large, most, crowd))]
        Blocks(going, gram.factors.threads).map(_Search.solve_set, gram, stop)
        for search in going:
            if search.gap <= stop.tol or stop.out_of_time():  # no pass is needed, or allowed
                search.status = stop.check(search.gap, search.steps)
        going = [search for search in going if not search.status]
        prices = np.array([search.problem.lift @ search.y for search in going])


def _set_sizes(gram: LowRankGram, machines: int) -> tuple[int, int]:
    """The fewest rows that a round adds, and the most that a set may hold."""
    rank = len(gram.basis.signs)
    with own_cores() as cores:
        threads = min(cores, machines)
    # A row of L as it is sent and as it is kept, its state, and its priorities in each block.
    row = threads * (2 * rank + 32) + machines * (2 * len(gram.factors.items) + 4)
    room = gram.room // 8 - threads * rank * (6 * rank + STRIP)  # less the Newton systems
    fewest = max(rank, _FEWEST)
    return fewest, min(gram.size // 4, _MOST_RANKS * fewest, room // row)


def _draw(
    gram: LowRankGram, searches: list[_Search], counts: list[int], prices: Floats | None
) -> list[_Drawn]:
    """One pass over the rows, which draws candidates for each machine's working set.

    The first pass has no prices, and draws equally from both sides of a machine.
    """
    draws = [
        _Draw(s.problem.machine, s.problem.margin, s.keys, count)
        for s, count in zip(searches, counts, strict=True)
    ]
    means = gram.moments.target_sums / gram.moments.weight
    return gram.factors.reduce(
        _draw_from_block, gram.weights, gram.encode, draws, prices, means, combine=_join_draws
    )


def _draw_from_block(
    factor: Factor,
    weights: Floats,
    encode: MachineTargets,
    draws: list[_Draw],
    prices: Floats | None,
    means: Floats,
) -> list[_Drawn]:
    targets, keys, drawn = encode(factor.block.targets), factor.block.keys, []
    scores = None if prices is None else factor.scores(prices)
    for place, (machine, margin, kept, count) in enumerate(draws):
        t = targets[machine]
        g = 1 - t * means[machine] if scores is None else t * scores[place] / margin
        rows = np.flatnonzero((g > 0) & (weights > 0))
        totals, rows = (weights[rows] @ g[rows], len(rows)), rows[~among(keys[rows], kept)]
        # Odds over a uniform number make a draw by those odds (Duffield, Lund and Thorup 2007).
        drawn.append(_highest(*totals, keys[rows], g[rows] / (keys[rows] + 1.0), count))
    return drawn


def _highest(hinge: float, violators: int, keys: Keys, priorities: Floats, count: int) -> _Drawn:
    best = np.argpartition(-priorities, count)[:count] if len(keys) > count else slice(None)
    return _Drawn(hinge, violators, keys[best], priorities[best], count)


def _join_draws(first: list[_Drawn], second: list[_Drawn]) -> list[_Drawn]:
    joined = []
    for a, b in zip(first, second, strict=True):
        new = ~among(b.keys, np.sort(a.keys))
        keys = np.concatenate([a.keys, b.keys[new]])
        priorities = np.concatenate([a.priorities, b.priorities[new]])
        totals = a.hinge + b.hinge, a.violators + b.violators
        joined.append(_highest(*totals, keys, priorities, a.size))
    return joined
