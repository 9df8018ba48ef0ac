"""Folds for new individuals, where an identifier such as a patient's repeats.

Random folds put some rows of each patient into training, so they score the model on people whom it
has met. That is the right score for a later visit, and the wrong one for a new patient.
"""

from dataclasses import replace

import numpy as np

from boxkernel.readers.table import Table
from boxkernel.workflow.plan import DEFAULT_FOLDS, ValidationPlan
from boxkernel.workflow.roles import groups_in, repeating_identifier, shared_values
from boxkernel.workflow.training import can_learn_from, folds_of


def for_new_individuals(
    plan: ValidationPlan, table: Table, test: Table | None, seed: int
) -> ValidationPlan | None:
    """Folds of the training `table` that keep each individual's rows together, if it has any.

    Only the folds change. Each model is still trained as it would be without groups. A `test`
    table of other individuals needs no such folds.
    """
    data = plan.train
    if data.groups is not None:
        return None
    table = table.take(data.rows)
    names = [name for name in table.columns if name not in (data.target.name, *data.roles.values())]
    found = {name: why for name, why in data.schema.left_out.items() if why != "asked"}
    if (name := repeating_identifier(table, names, found)) is None:
        return None
    if test is not None and not shared_values(table, test, name) and test.find(name):
        return None
    groups = groups_in(table, name)
    count = min(DEFAULT_FOLDS if plan.has_test_file else plan.n_folds, len(np.unique(groups)))
    folds = folds_of(replace(data, groups=groups), np.arange(len(groups)), count, seed)
    folds = [fold for fold in folds if can_learn_from(data, fold[0])]
    if len(folds) < 2:
        return None
    return ValidationPlan(data, data, folds, event_label=plan.event_label, unseen=name)
