"""The automatic fit: encode the table, then fit the members and stack them."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from boxkernel.auto.encoding import encode, has_codes
from boxkernel.auto.privacy import without_lone_levels
from boxkernel.ensemble.distinct import DistinctRows
from boxkernel.ensemble.held_out import held_out_cases
from boxkernel.ensemble.member import Task
from boxkernel.ensemble.plan import Plan
from boxkernel.ensemble.process import Process
from boxkernel.ensemble.recruiting import Ensemble, fit_ensemble
from boxkernel.ensemble.roster import roster
from boxkernel.features.effects import Effects
from boxkernel.fitting.folds import Folds
from boxkernel.gp.serving import Basis
from boxkernel.likelihoods import Likelihood
from boxkernel.runtime.arrays import Floats, bytes_of
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.progress import progress_bar
from boxkernel.runtime.warning import warn
from boxkernel.table.schema import Schema, TypedTable


class Sample(NamedTuple):
    """What a fit is given."""

    table: TypedTable
    targets: NDArray
    likelihood: Likelihood
    weights: Floats
    groups: Any
    folds: Folds | None
    #: The columns that name series, all of whose levels are kept.
    keys: Collection[str] = ()
    #: The caller's own X.
    source: Any = None
    #: The table on a cluster, of which this is a sample.
    whole: Any = None


class Trained(NamedTuple):
    """What a fit has learnt. The `task` has all the encoded rows, and the plan as sized."""

    #: It knows only the levels that the model uses.
    schema: Schema
    effects: Effects
    task: Task
    ensemble: Ensemble


def train(sample: Sample, plan: Plan) -> Trained:
    """Fit to the distinct rows of a table."""
    table = without_lone_levels(sample.table, sample.weights, sample.keys)
    times = table.values(table.schema.time) if table.schema.time else None
    distinct = DistinctRows.of(
        table.matrix,
        *sample[1:4],
        np.random.default_rng(plan.seed),
        sample.groups,
        sample.folds,
        times,
        has_codes=has_codes(table.schema),
    )
    schema, effects, features, rows = encode(table, distinct, plan, sample.keys)
    rounds = roster(distinct, plan)
    shape = rows.shape[0], len(features.scales), distinct.likelihood.outputs
    plan = plan.sized(
        max(sum(isinstance(m, Process) for m in each) for each in rounds), *shape, bytes_of(rows)
    )
    held = held_out_cases(distinct, min(rows.shape[0], plan.most))
    with progress_bar("fitting the members", 0, show=plan.verbose) as bar:
        task = Task(Basis(features, rows), distinct, held, plan, bar, schema.signs)
        ensemble = fit_ensemble(task, rounds)
    used, count = len(ensemble.blend.numbers), len(distinct.index)
    if used < min(count, plan.most) or ensemble.whole < ensemble.wanted:
        reached = f"{ensemble.whole} of {ensemble.wanted} members on {used:,} of {count:,} rows"
        warn_of_time(f"It keeps the best model so far, with {reached}.")
    return Trained(schema, effects, task, ensemble)


def warn_of_time(kept: str) -> None:
    """Say that the time ran out, and then what the fit has to show for it."""
    reason = Message("The fit stopped because it reached ", Setting("max_time"), ". ")
    warn(Message(reason, kept), ConvergenceWarning)
