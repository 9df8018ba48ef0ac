"""The members, and the sizes at which they are fitted. docs/automatic.md gives the reasons."""

from typing import Any, NamedTuple

from boxkernel.runtime.memory import Budget
from boxkernel.solvers.metric.posterior import DIRECTIONS, SHARES, Sizes
from boxkernel.solvers.metric.prior import Recipe, Shape

_ROUGH = Shape("exponential", start=1.5, amplitude=-1.5)
_SOFTMAX: dict[str, Any] = {"softmax": True, "least_noise": 1e-3}

#: The most useful first, as a large table or a short time has room for only some.
FOR_NUMBERS = (
    Recipe("steps, at two scales", (Shape("cauchy", "apart"), _ROUGH)),
    Recipe("warped and mixed, at two scales", (Shape("gaussian", "summed", 0.07, 0.7), _ROUGH)),
    Recipe("mixed", (Shape("cauchy", mixing=0.1),)),
    Recipe("steps, rough", (Shape("exponential", "apart"),)),
)
FOR_LABELS = (
    Recipe("steps", (Shape("cauchy", "apart"),), least_noise=0.13),
    Recipe("mixed", (Shape("cauchy", mixing=0.07),), tails=0, least_noise=1e-3, rate=0.25),
    Recipe("steps, softmax", (Shape("cauchy", "apart"),), softmax=True, least_noise=1e-3),
    Recipe(
        "mixed, rough, softmax",
        (Shape("exponential", mixing=0.07),),
        softmax=True,
        spread=0.7,
        tails=0,
        least_noise=1e-3,
        rate=0.25,
    ),
)
#: With many rows the softmax wins, and there is evidence enough to warp and mix at once.
FOR_MANY_LABELS = (
    Recipe("warped and mixed, softmax", (Shape("cauchy", "summed", 0.07),), **_SOFTMAX),
    Recipe("warped and mixed, smooth", (Shape("gaussian", "summed", 0.07, 0.7),), **_SOFTMAX),
    Recipe("steps, mixed, softmax", (Shape("cauchy", "apart", 0.04),), **_SOFTMAX),
)

_STEPS, _BATCH, _POOL = 50, 352, 40_000
_EXACT, _CELL, _RANK = 4000, 768, 384
_SMALLEST = 48
_HUGE = 200_000
_MOST_KEPT = 2**30  # bytes


class Plan(NamedTuple):
    """The metric is learnt from the first `pool` rows."""

    recipes: tuple[Recipe, ...]
    steps: int
    batch: int
    pool: int
    sizes: Sizes


def choose_recipes(rows: int, classes: int, *, recurring: bool) -> tuple[Recipe, ...]:
    """Expectation propagation takes a row for one label, so it does not suit sites of many."""
    recipes: tuple[Recipe, ...] = FOR_LABELS if classes else FOR_NUMBERS
    if recurring:
        recipes = tuple(recipe for recipe in recipes if not recipe.softmax)
    elif classes and rows > _EXACT:
        recipes = FOR_MANY_LABELS
    return recipes[:2] if rows > _HUGE else recipes


def make_plan(
    recipes: tuple[Recipe, ...], rows: int, features: int, outputs: int, held: int, budget: Budget
) -> Plan:
    """The full sizes, or as large a share of them as the budget allows beside the bytes `held`."""
    # A cell should hold some rows of each class, and all classes share its inverse.
    cell = min(max(_CELL, 64 * outputs), _EXACT // 2)
    steps, largest = _STEPS, _BATCH
    if rows > _EXACT:  # and labels tell less than numbers do
        steps, largest = (3 * _STEPS, 7 * _BATCH // 4) if outputs > 1 else (2 * _STEPS, _BATCH)
    share = 1.0
    while True:
        exact, own, rank, batch, pool = (
            max(int(size * part), _SMALLEST)
            for size, part in [
                (_EXACT, share),
                (cell, share**0.5),
                (_RANK, share**0.5),
                (largest, share**0.5),
                (_POOL, share),
            ]
        )
        plan = Plan(recipes, steps, batch, min(pool, rows), Sizes(exact, own, rank))
        needed = held + _memory(plan, rows, features, outputs)
        if needed <= budget.allowed or batch == _SMALLEST:
            break
        share *= 0.8
    budget.require(needed, "The automatic fit")
    return plan._replace(sizes=plan.sizes._replace(spare=min(budget.allowed - needed, _MOST_KEPT)))


def _memory(plan: Plan, rows: int, features: int, outputs: int) -> int:
    """The bytes with every member at work at once, and in float64."""
    members, (exact, cell, rank, _) = len(plan.recipes), plan.sizes
    batch, width = min(plan.batch * 3 // 2, rows), rank + features
    learning = members * (7 * batch * (batch + features) + 2 * plan.pool * features)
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
