"""Fits that take long: a note of the cost beforehand, and a stand-in if the time runs out first."""

import logging
import time
import timeit
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from boxkernel.fitting.formulation import LowRankFormulation
from boxkernel.fitting.settings import Settings
from boxkernel.gram import Gram
from boxkernel.runtime.arrays import Indices
from boxkernel.runtime.messages import Message, Setting
from boxkernel.solvers.solution import LONG_PASS, UNKNOWN_GAP, Solution, Status, Stop

log = logging.getLogger(__name__)

_MANY_ROWS, _LONG = 20_000, 60.0  # the rows and the seconds from which a note is given
_PROBED = 128  # columns that are timed
_SAMPLE, _SAMPLE_TIME = 600, 0.4  # the rows and the seconds for a stand-in


def forecast(settings: Settings, gram: Gram, machines: int, fits: int) -> None:
    """Log the likely time of a long fit, from that of a few columns of its matrix."""
    if gram.size < _MANY_ROWS:
        return
    columns, formulation = np.arange(_PROBED), settings.formulation
    # The first try may have to load compiled code.
    probe = min(timeit.repeat(lambda: gram.matmul(np.ones(_PROBED), columns), number=1, repeat=2))
    passes = formulation.passes(machines) * fits * (4 if settings.probability else 1)
    if (seconds := passes * probe * gram.size / _PROBED) < _LONG:
        return
    minutes = float(f"{seconds / 60:.1g}")
    length = f"{minutes:,.0f} min" if minutes < 100 else f"{minutes / 60:,.0f} h"
    has_rank = isinstance(formulation, LowRankFormulation)
    log.warning(
        Message(
            f"An exact fit of {settings.name} on {gram.size:,} rows may take {length} or more, as "
            "its time grows with the square of the rows. ",
            "" if has_rank else "In the box machine and the ridge machines, ",
            Setting("rank", 500),
            " fits an approximation in linear time. ",
            Setting("max_time"),
            " sets a limit.",
        )
    )


def with_stand_ins(
    solutions: list[Solution],
    rows: int,
    stop: Stop,
    solve: Callable[[Indices, list[int], Stop], list[Solution]],
) -> list[Solution]:
    """Machines that ran out of time with no step taken are fitted on a sample, to be of some use.

    solve(sample, machines, stop) fits them.
    """
    late = (k for k, solution in enumerate(solutions) if solution.status is Status.MAX_TIME)
    if rows < LONG_PASS or not (empty := [k for k in late if not solutions[k].coef.any()]):
        return solutions
    sample = np.linspace(0, rows - 1, _SAMPLE).astype(np.intp)  # rows are in order of their target
    brief = replace(stop, deadline=time.monotonic() + _SAMPLE_TIME, report=None)
    found = dict(zip(empty, solve(sample, empty, brief), strict=True))
    return [
        _spread(found[k], sample, rows) if k in found and found[k].coef.any() else solution
        for k, solution in enumerate(solutions)
    ]


def _spread(solution: Solution, sample: Indices, rows: int) -> Solution:
    """Turn a sample's Solution into one for all the rows. Its certificate no longer holds."""
    if solution.rows is not None:
        return replace(
            solution, rows=sample[solution.rows], gap=UNKNOWN_GAP, status=Status.MAX_TIME
        )
    coef = np.zeros(rows)
    coef[sample] = solution.coef
    return replace(Solution.unfinished(coef, 1), intercept=solution.intercept, bound=solution.bound)
