"""Several machines on one design: what they share, and how they share the cores."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from boxkernel.gram import Gram
from boxkernel.gram.stored import StoredGram
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.cores import in_parallel, own_cores
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.panel import Panel, bytes_for, capacity_within
from boxkernel.solvers.least_squares.rounds import ENTRY_BYTES, WHOLE
from boxkernel.solvers.least_squares.working_set import Resumable
from boxkernel.solvers.solution import Solution, Stop

_KEPT = 20  # bytes for each entry of K, at most, that one machine keeps between two fits
_SAMPLE = 200


def solve_each(
    design: Design,
    solve: Callable[[Design, int], Solution],
    targets: Floats,
    starts: Sequence[Solution | None],
    stop: Stop,
    *,
    sparse: bool,
) -> list[Solution]:
    """solve(design, k) for each row k of `targets`, sharing what they can.

    A `sparse` machine uses so few columns that it is not worth splitting all of them.
    """
    count, n, spare = len(targets), design.gram.size, design.gram.spare
    design = replace(
        design, roomy=(4 + ENTRY_BYTES + _KEPT * count) * n * n < spare, lone=count == 1
    )
    # All of K.T W K costs n^3, which pays where the machines' working sets would cover it.
    if count > 1 and n <= WHOLE + 150 * count and (24 + ENTRY_BYTES) * n * n < spare:
        normal = design.products(np.arange(n), 0)
        design = replace(design, normal=normal, share=0.85, roomy=False)
    elif not sparse and (count > 1 or _carried(starts) or not isinstance(design.gram, StoredGram)):
        # One fit on a stored matrix is as quick with only the columns that it uses.
        with stop.cutting_short(n):
            design = _with_panel(design, _carried(starts))
    with own_cores() as threads:
        if count < 2 * threads or n < WHOLE // 2 or threads * ENTRY_BYTES * n * n > 4 * spare:
            return [solve(design, k) for k in range(count)]
        design = replace(design, share=design.share / threads)
        order = _hardest_first(design.gram, targets)
        solved = dict(zip(order, in_parallel(lambda k: solve(design, k), order), strict=True))
    return [solved[k] for k in range(count)]


def _carried(starts: Sequence[Solution | None]) -> Panel | None:
    """The panel of the last fit on this design."""
    lasts = (start.products for start in starts if isinstance(start, Resumable))
    return next((panel for products in lasts for _, panel, _ in products if panel), None)


def _with_panel(design: Design, panel: Panel | None) -> Design:
    """Split every column once, if that leaves the machines most of the memory."""
    n, spare = design.gram.size, design.gram.spare
    if 2 * bytes_for(n) > spare or not capacity_within(n, spare / 2, ENTRY_BYTES):
        return design
    if panel is None or panel.capacity < n:
        panel = Panel(design.gram, design.weights, design.centred, n)
    panel.hold(np.arange(n))
    return replace(design, panel=panel, share=1 - bytes_for(n) / spare)


def _hardest_first(gram: Gram, targets: Floats) -> list[int]:
    """The machines, slowest first, so that no core is left alone with a long fit.

    A machine is slow if neighbouring rows often differ in its labels.
    """
    rows = np.arange(0, gram.size, 1 + gram.size // _SAMPLE)
    block = gram.columns(rows)
    block[np.arange(len(rows)), rows] = -np.inf
    disagreement = np.abs(targets[:, rows] - targets[:, block.argmax(axis=1)]).sum(axis=1)
    return np.argsort(-disagreement, kind="stable").tolist()
