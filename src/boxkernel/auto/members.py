"""The members, and the sizes at which they are fitted. docs/methods/automatic.md says why."""

from dataclasses import replace
from typing import Any, NamedTuple

from boxkernel.gp.prior import KernelSpec, TermSpec
from boxkernel.gp.solving import DIRECTIONS, SHARES, Sizes
from boxkernel.runtime.memory import Budget
from boxkernel.runtime.messages import Message, Setting

_ROUGH = TermSpec("exponential", start=1.5, amplitude=-1.5)
_SOFTMAX: dict[str, Any] = {"softmax": True, "least_noise": 1e-3}

# The most useful come first, as a short time has room for only some.
FOR_NUMBERS = (
    KernelSpec("steps, at two scales", (TermSpec("cauchy", "apart"), _ROUGH)),
    KernelSpec(
        "warped and mixed, at two scales", (TermSpec("gaussian", "summed", 0.07, 0.7), _ROUGH)
    ),
    KernelSpec("mixed", (TermSpec("cauchy", mixing=0.1),)),
    KernelSpec("steps, rough", (TermSpec("exponential", "apart"),)),
)
#: A skewed amount also gets members on a log or root scale. One of each kind comes first.
FOR_SKEWED_NUMBERS = (
    FOR_NUMBERS[0],
    replace(FOR_NUMBERS[1], name="warped and mixed, rescaled", warped=True),
    *FOR_NUMBERS[1:],
    replace(FOR_NUMBERS[3], name="steps, rough, rescaled", warped=True),
)
FOR_LABELS = (
    KernelSpec("steps", (TermSpec("cauchy", "apart"),), least_noise=0.13),
    KernelSpec("mixed", (TermSpec("cauchy", mixing=0.07),), tails=0, least_noise=1e-3, rate=0.25),
    KernelSpec("steps, softmax", (TermSpec("cauchy", "apart"),), softmax=True, least_noise=1e-3),
    KernelSpec(
        "mixed, rough, softmax",
        (TermSpec("exponential", mixing=0.07),),
        softmax=True,
        spread=0.7,
        tails=0,
        least_noise=1e-3,
        rate=0.25,
    ),
)
#: With many rows the softmax wins, and there is evidence enough to warp and mix at once. Beside the
#: grids, two members then do as well as more.
FOR_MANY_LABELS = (
    KernelSpec("warped and mixed, softmax", (TermSpec("cauchy", "summed", 0.07),), **_SOFTMAX),
    KernelSpec("steps, mixed, softmax", (TermSpec("cauchy", "apart", 0.04),), **_SOFTMAX),
)
FOR_MANY_NUMBERS = (FOR_NUMBERS[1], FOR_NUMBERS[3])
FOR_MANY_SKEWED_NUMBERS = (FOR_SKEWED_NUMBERS[1], FOR_NUMBERS[3])

_STEPS, _BATCH, _POOL = 50, 352, 40_000
_EXACT, _CELL, _RANK = 4000, 768, 256
_LARGE = 0.75  # the share of `_EXACT` rows, past which a table gets the members for many rows
_LONGEST_FORECAST = 200_000  # rows, up to which a forecast of numbers gets all the members
_SMALLEST = 48
_FEWEST_FOR_GRIDS, _MOST_FOR_GRIDS = 400, 200_000  # rows
_MOST_AXES, _MOST_OUTPUTS = 300, 10
_MOST_KEPT = 2**30  # bytes


class Workload(NamedTuple):
    """How much a fit does. The metric is learnt in `steps` batches from the first `pool` rows."""

    specs: tuple[KernelSpec, ...]
    steps: int
    batch: int
    pool: int
    sizes: Sizes


def choose_specs(
    rows: int, classes: int, *, is_skewed: bool, forecasts: bool
) -> tuple[KernelSpec, ...]:
    """The members for that many distinct rows. A regression has no `classes`."""
    is_large = rows > _LARGE * _EXACT
    if classes:
        return FOR_MANY_LABELS if is_large else FOR_LABELS
    # Beyond the training period the members differ most, so a forecast gains from having them all.
    if forecasts and rows <= _LONGEST_FORECAST:
        is_large = False
    if is_skewed:
        return FOR_MANY_SKEWED_NUMBERS if is_large else FOR_SKEWED_NUMBERS
    return FOR_MANY_NUMBERS if is_large else FOR_NUMBERS


def has_grids(rows: int, axes: int, outputs: int, budget: Budget) -> bool:
    """Whether Grids are worth their time on a table of this shape, and fit in memory."""
    is_suited = _FEWEST_FOR_GRIDS <= rows <= _MOST_FOR_GRIDS and 0 < axes <= _MOST_AXES
    needed = rows * (16 * axes + 250 * outputs) + 2**20 * outputs
    return is_suited and outputs <= _MOST_OUTPUTS and needed < budget.allowed // 2


def fit_workload(
    specs: tuple[KernelSpec, ...], rows: int, features: int, outputs: int, held: int, budget: Budget
) -> Workload:
    """The sizes of a fit, shrunk until they suit the budget. `held` bytes are in use already."""
    # A cell should hold some rows of each class, and all classes share its inverse.
    cell = min(max(_CELL, 64 * outputs), _EXACT // 2)
    if outputs == 2:  # one bit a row supports little local detail
        cell = 2 * cell // 3
    steps, largest = _STEPS, _BATCH
    if rows > _LARGE * _EXACT:  # labels tell less than numbers do, so they get more
        steps, largest = (2 * _STEPS, 3 * _BATCH // 2) if outputs > 1 else (2 * _STEPS, _BATCH)
    share = 1.0
    while True:
        exact, in_cell, rank, batch, pool = (
            max(int(size * part), _SMALLEST)
            for size, part in [
                (_EXACT, share),
                (cell, share**0.5),
                (_RANK, share**0.5),
                (largest, share**0.5),
                (_POOL, share),
            ]
        )
        workload = Workload(specs, steps, batch, min(pool, rows), Sizes(exact, in_cell, rank))
        needed = held + _memory(workload, rows, features, outputs)
        if needed <= budget.allowed or batch == _SMALLEST:
            break
        share *= 0.8
    advice = Message("Raise ", Setting("memory_limit"), ", or use fewer rows or columns.")
    budget.require(needed, "The automatic fit", advice)
    return workload._replace(
        sizes=workload.sizes._replace(spare=min(budget.allowed - needed, _MOST_KEPT))
    )


def _memory(workload: Workload, rows: int, features: int, outputs: int) -> int:
    """The bytes that are needed with every member at work at once, and in float64."""
    members, (exact, cell, rank, _) = len(workload.specs), workload.sizes
    batch, width = min(workload.batch * 3 // 2, rows), rank + features
    learning = members * (7 * batch * (batch + features) + 2 * workload.pool * features)
    if rows <= exact:
        solving, centres = members * rows * (3 * rows + 6 * features), rows
    else:
        one_cell = 3 * width**2 + cell * (3 * cell + 3 * width + 4 * features)
        solving, centres = (
            SHARES * one_cell + 2 * rows * DIRECTIONS,
            rows + (rows // cell + 1) * width,
        )
    results = (members * (outputs + 1) + 3 * outputs) * (centres + 4 * rows)
    return 8 * (max(learning, solving) + results)
