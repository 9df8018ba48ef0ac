"""The Plan of an automatic fit: its seed, its limits, and each size at which its method changes."""

import math
from dataclasses import dataclass, field, replace

from boxkernel.gp.solving import DIRECTIONS, SHARES, Sizes
from boxkernel.runtime.clock import Clock
from boxkernel.runtime.memory import Budget
from boxkernel.runtime.messages import Message, Setting

_MOST_SPARE = 2**30  # bytes


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Sizes count distinct rows."""

    seed: int = 0
    clock: Clock = field(default_factory=Clock)
    budget: Budget = field(default_factory=lambda: Budget(2**62))
    verbose: bool = False
    #: A metric is learnt in `steps` batches, which come from the first `pool` rows.
    steps: int = 50
    batch: int = 352
    pool: int = 40_000
    #: Up to `exact` rows are solved exactly. More get blocks of `block` rows and `rank` landmarks.
    exact: int = 4000
    block: int = 768
    rank: int = 256
    #: The bytes for which a solve may keep its first pass for the second.
    spare: int = 0
    #: A tight memory limit shrinks those sizes, but not below this.
    smallest: int = 48
    #: Under a time limit, a model on this many rows is always finished.
    first: int = 500
    #: The members are fitted to at most this many.
    most: int = 2**62
    #: Up to this many rows, a regression learns its metric again in folds, for honest ranges.
    small: int = 400
    #: Past this many, an embedding is cut to its principal components.
    condensed: int = 2000
    #: Past this many, a metric gets more steps, and members are recruited a few at a time.
    large: int = 3000
    #: There, a member is served only if it lowers the held-out error by this share.
    price: float = 0.001
    with_trees: range = range(400, 200_001)
    #: Past `exact` rows, the automatic box machine has blocks of this many, or a low rank.
    box_block: int = 900
    box_rank: int = 100
    #: From a cluster, the client learns on `sampled` rows. A worker takes `shard` rows at a time.
    sampled: int = 250_000
    shard: int = 250_000

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.exact, self.block, self.rank, self.spare)

    def within(self, share: float) -> "Plan":
        """The same plan with a share of the time that is left."""
        return replace(self, clock=self.clock.share(share))

    def for_fold(self, share: float) -> "Plan":
        """The plan by which a share of a table gets the method that the whole table would get."""
        switches = ("exact", "small", "condensed", "large")
        scaled = {name: round(share * getattr(self, name)) for name in switches}
        trees = range(round(share * self.with_trees.start), round(share * self.with_trees.stop))
        return replace(self, with_trees=trees, **scaled)

    def sized(self, members: int, rows: int, features: int, outputs: int, held: int) -> "Plan":
        """The plan for a table of this shape, shrunk to the budget. `held` bytes are in use."""
        # A block should hold some rows of each class, and all classes share its inverse.
        block = min(max(self.block, 64 * outputs), self.exact // 2)
        if outputs == 2:  # one bit a row supports little local detail
            block = 2 * block // 3
        # So must the landmarks, or a class that lies just across a cut would be forgotten.
        rank = block // 2 if block > self.block else self.rank
        wanted = replace(self, block=block, rank=rank)
        if rows > self.large:  # labels tell less than numbers do, so they get larger batches
            batch = 3 * self.batch // 2 if outputs > 1 else self.batch
            wanted = replace(wanted, steps=2 * self.steps, batch=batch)
        share = 1.0
        while True:
            plan = wanted._shrunk(share, rows)
            needed = held + plan._memory(members, rows, features, outputs)
            if needed <= self.budget.allowed or plan.batch == self.smallest:
                break
            share *= 0.8
        advice = Message("Raise ", Setting("memory_limit"), ", or use fewer rows or columns.")
        self.budget.require(needed, "The automatic fit", advice)
        return replace(plan, spare=min(self.budget.allowed - needed, _MOST_SPARE))

    def _shrunk(self, share: float, rows: int) -> "Plan":
        def part(size: int, share: float) -> int:
            return max(int(size * share), self.smallest)

        root = math.sqrt(share)
        return replace(
            self,
            exact=part(self.exact, share),
            pool=min(part(self.pool, share), rows),
            block=part(self.block, root),
            rank=part(self.rank, root),
            batch=part(self.batch, root),
        )

    def _memory(self, members: int, rows: int, features: int, outputs: int) -> int:
        """The bytes that are needed with every member at work at once, and in float64."""
        batch, width, block = min(self.batch * 3 // 2, rows), self.rank + features, self.block
        learning = members * (7 * batch * (batch + features) + 2 * self.pool * features)
        if rows <= self.exact:
            solving = members * rows * (3 * rows + 6 * features)
            centres = rows
        else:
            one_block = 3 * width**2 + block * (3 * block + 3 * width + 4 * features)
            solving = SHARES * one_block + 2 * rows * DIRECTIONS
            centres = rows + (rows // block + 1) * width
        results = (members * (outputs + 1) + 3 * outputs) * (centres + 4 * rows)
        return 8 * (max(learning, solving) + results)


#: Every fit starts from this plan.
USUAL = Plan()
