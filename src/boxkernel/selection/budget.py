"""One memory limit, shared among the tables of a search and the fits that run side by side."""

from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from boxkernel.fitting.plan import Shape
from boxkernel.runtime.memory import Budget
from boxkernel.selection.pairs import PairCache
from boxkernel.selection.pipelines import settings_in
from boxkernel.selection.tasks import Task


def share_memory(tasks: list[Task], pairs: PairCache, jobs: int) -> tuple[int, list[Task]]:
    """Lower `jobs` until each can store a kernel matrix, and give each task its memory limit."""
    held, rooms, copies, data = pairs.held, [], [], pairs.data
    if tasks[0].known and tasks[0].known.prepared:
        held += tasks[0].known.pairs.values.nbytes
    budget_of = cache(Budget.of)
    classify = is_classifier(tasks[0].walk.first.estimator)
    machines = len(set(data.y.ravel().tolist())) if classify else np.size(data.y) // len(data) or 1
    for task in tasks:
        estimator, (train, test) = task.walk.first.estimator, task.fold
        settings = settings_in(estimator)
        budget = budget_of(settings and settings.memory_limit)
        sliced = get_tags(estimator).input_tags.pairwise
        width = 1 if sliced else getattr(data.X, "size", 0) // len(data)
        rooms.append(budget.allowed - held)
        # A fold's copy of its rows, and the block of pairs from which its test rows are scored.
        copies.append(8 * (len(train) + len(test)) * (len(train) if sliced else width))
        if task.known:
            copies[-1] += 8 * len(train) * len(test)
        if settings is not None:
            budget.require(held + copies[-1], "A fold's copy of the data")
            need = copies[-1] + Shape(len(train), width, machines, machines).at_full_speed(settings)
            jobs = max(1, min(jobs, int(rooms[-1] // need)))
    return jobs, [
        replace(task, memory_limit=max(room // jobs - copy, 1))
        for task, room, copy in zip(tasks, rooms, copies, strict=True)
    ]
