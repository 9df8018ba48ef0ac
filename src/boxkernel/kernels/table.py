"""Every pair of rows under a costly measure: once each, in parallel, with progress."""

from dataclasses import dataclass, replace

import numpy as np

from boxkernel.kernels.callables import ItemFunction, NamedMetric
from boxkernel.kernels.measure import Measure, Picked, Points
from boxkernel.runtime.arrays import Floats, Indices, spans
from boxkernel.runtime.cores import in_parallel
from boxkernel.runtime.jobs import hand_out
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.progress import progress_bar
from boxkernel.runtime.warning import warn

_Block = tuple[slice, slice]
_TASKS = 64
_FEW = 16  # rows: too few for a sample of pairs to show asymmetry, and cheap to measure in full
_MISTAKES = {
    ("metric", "similarity"): Message(
        "The metric is largest between a row and itself, like a similarity. A metric must return "
        "distances; pass a similarity as ",
        Setting("kernel"),
        "=.",
    ),
    ("kernel", "distance"): Message(
        "The kernel is zero between a row and itself and positive elsewhere, like a distance. "
        "Pass a distance as ",
        Setting("metric"),
        "=, under a radial kernel.",
    ),
}
TRIANGLE = (
    "The distances are all 0 on one side of the diagonal, as if only a triangle was computed. "
    "If so, add the matrix to its transpose."
)


@dataclass(frozen=True)
class Pairs:
    """Some rows whose pairs are measured already: `places` says where they are in `values`."""

    values: Floats
    places: Indices
    #: What the metric had learnt when it measured them, and the asymmetry of `values`.
    metric_params: dict[str, Floats]
    asymmetry: float

    def of(self, rows: Indices) -> "Pairs":
        """The same for some of these rows."""
        return replace(self, places=self.places[rows])

    def points(self, rows: Indices | slice = slice(None)) -> Picked:
        """Rows as a `Lookup` reads them."""
        return Picked(self.values, self.places[rows])


def tabulate(
    measure: Measure, points: Points, *, n_jobs: int | None = None, verbose: bool = False
) -> Floats:
    """The matrix measure.block(points, points).

    A metric is asked for each pair in one order, and for a sample that takes in every row in the
    other. Only if those disagree is the lower triangle measured too. A symmetric metric on two
    items is thus called n (n + 1) / 2 times at most. A kernel is always asked for both orders.
    """
    n = len(points)
    table = np.zeros((n, n))

    def fill(blocks: list[_Block]) -> None:
        _fill(table, blocks, measure, points, n_jobs, verbose)

    role, one_by_one = getattr(measure, "role", None), isinstance(measure, ItemFunction)
    strips = spans(n, 1 if one_by_one else int(np.clip(n // 32, 16, 2**20 // n + 1)))
    if n < _FEW or role == "kernel":
        fill([(strip, slice(0, n)) for strip in strips])
    else:
        fill([(strip, slice(strip.start + one_by_one, n)) for strip in strips])
        order = np.random.default_rng(0).permutation(n).tolist()
        if one_by_one and any(_one(measure, points, i, i) for i in order[3::4]):
            fill([(strip, strip) for strip in strips])
        if isinstance(measure, NamedMetric) or _mirrors(table, strips, order, measure, points):
            for strip in strips:
                table[strip, : strip.start] = table[: strip.start, strip].T
        else:
            fill([(strip, slice(0, strip.start)) for strip in strips])
    if mistake := _MISTAKES.get((str(role), resemblance(table))):
        warn(mistake)
    return table


def _mirrors(
    table: Floats, strips: list[slice], order: list[int], measure: Measure, points: Points
) -> bool:
    """Whether the blocks on the diagonal, and 3 n / 4 pairs, are the same in both orders."""
    n = len(order)
    pairs = np.sort([(order[k], order[(k + 1) % n]) for k in range(n) if k % 4 != 3])
    reverse = np.array([_one(measure, points, j, i) for i, j in pairs])
    blocks = [table[strip, strip] for strip in strips if strip.stop > strip.start + 1]
    both = [(reverse, table[pairs[:, 0], pairs[:, 1]]), *((block, block.T) for block in blocks)]
    return all(np.allclose(a, b, rtol=1e-10, atol=1e-14 * np.abs(b).max()) for a, b in both)


def _one(measure: Measure, points: Points, i: int, j: int) -> float:
    return measure.block(points[i : i + 1], points[j : j + 1]).item()


def _measure_blocks(measure: Measure, points: Points, blocks: list[_Block]) -> list[Floats]:
    return [measure.block(points[rows], points[columns]) for rows, columns in blocks]


def _fill(
    table: Floats,
    blocks: list[_Block],
    measure: Measure,
    points: Points,
    n_jobs: int | None,
    verbose: bool,
) -> None:
    blocks = [block for block in blocks if table[block].size]
    tasks = [blocks[k::_TASKS] for k in range(min(_TASKS, len(blocks)))]
    with progress_bar("Pairs", sum(table[block].size for block in blocks), show=verbose) as bar:

        def keep(task: list[_Block], values: list[Floats]) -> None:
            for block, value in zip(task, values, strict=True):
                table[block] = value
                bar.update(value.size)

        if measure.thread_safe:
            in_parallel(
                lambda block: keep([block], _measure_blocks(measure, points, [block])), blocks
            )
            return
        # A Python function holds the GIL, so it takes joblib's processes to use more cores.
        results = hand_out(_measure_blocks, ((measure, points, task) for task in tasks), n_jobs)
        for task, values in zip(tasks, results, strict=True):
            keep(task, values)


def asymmetry(matrix: Floats) -> float:
    """The largest difference between a matrix and its transpose, over its largest entry."""
    worst, parts = 0.0, spans(len(matrix), 256)
    for i, rows in enumerate(parts):
        for columns in parts[i:]:
            upper, lower = matrix[rows, columns], matrix[columns, rows].T
            if not np.array_equal(upper, lower):
                worst = max(worst, np.abs(np.subtract(upper, lower, dtype=float)).max())
    return float(worst / max(float(matrix.max()), -float(matrix.min()))) if worst else 0.0


def _even_sample(matrix: Floats, most: int = 256) -> Floats:
    step = -(-len(matrix) // most)
    return np.asarray(matrix[::step, ::step], dtype=float)


def is_triangle(matrix: Floats) -> bool:
    """Whether one side of the diagonal is empty and the other is not, by an even sample."""
    sample = _even_sample(matrix)
    return bool(np.triu(sample, 1).any() != np.tril(sample, -1).any())


def resemblance(matrix: Floats, *, most: int = 256) -> str:
    """What a square matrix looks like, by an even sample: "distance", "similarity" or "neither"."""
    sample = _even_sample(matrix, most)
    diagonal, noise = sample.diagonal(), 1e-6 * sample.max()
    if np.abs(diagonal).max() < noise and sample.min() >= -noise:
        return "distance"
    above = diagonal > sample.mean(axis=1) + 1e-12 * np.abs(diagonal)
    return "similarity" if above.mean() >= 0.9 else "neither"
