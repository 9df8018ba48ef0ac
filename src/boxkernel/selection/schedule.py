"""Runs a search's tasks: in this library's threads where it can, and otherwise through joblib.

Fits release the GIL, so threads need no copies of the data and no time to start. With one task to
each core, no core waits through the serial parts of a fit.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from boxkernel.fitting.folds import Fold
from boxkernel.runtime.cores import in_parallel, own_cores
from boxkernel.runtime.jobs import hand_out, is_local
from boxkernel.runtime.progress import progress_bar
from boxkernel.selection.budget import share_memory
from boxkernel.selection.grid import Candidate
from boxkernel.selection.pairs import PairCache
from boxkernel.selection.pipelines import settings_in, transformers
from boxkernel.selection.tasks import Front, Outcome, Task, Terms, Walk, walks_of

Keep = Callable[[Task, list[Outcome]], None]
# On fewer rows a fit is mostly Python, and threads would only fight over the GIL.
_FEW_ROWS = 400


def run_search(
    terms: Terms, candidates: list[Candidate], folds: list[Fold], pairs: PairCache
) -> list[list[Outcome]]:
    """The outcomes, by candidate and then by fold."""
    found: dict[tuple[int, int], Outcome] = {}
    with progress_bar("Fits", len(candidates) * len(folds), show=pairs.verbose) as bar:

        def keep(task: Task, outcomes: list[Outcome]) -> None:
            for member, outcome in zip(task.walk.members, outcomes, strict=True):
                found[member, task.fold_number] = outcome
            bar.update(len(outcomes))

        for tasks in _batches(terms, walks_of(candidates), folds, pairs):
            _run(tasks, pairs, keep)
            tasks.clear()  # frees its table before the next is made
    return [[found[c, k] for k in range(len(folds))] for c in range(len(candidates))]


def _batches(
    terms: Terms, walks: list[Walk], folds: list[Fold], pairs: PairCache
) -> Iterator[list[Task]]:
    """Tasks that may run side by side: those that need no table, and those that share one."""
    families: dict[Hashable, list[Walk]] = {}
    for walk in walks:
        key = walk.first.pairs_key if pairs.wanted(walk.first.estimator) else None
        families.setdefault(key, []).append(walk)
    numbered = list(enumerate(folds))
    for key, family in families.items():
        estimator = family[0].first.estimator
        apart = key is not None and not pairs.shared(estimator)
        for together in [[one] for one in numbered] if apart else [numbered]:
            yield [
                Task(terms, walk, number, fold, known, front)
                for number, fold in together
                for known in [None if key is None else pairs.fold(key, estimator, *fold)]
                for walk, front in zip(family, _fronts(family), strict=True)
            ]


def _fronts(walks: list[Walk]) -> list[Front]:
    """A Front for each walk on one fold. Our machines change no rows, so they can share one."""

    def key_of(walk: Walk) -> Hashable:
        estimator = walk.first.estimator
        shares = transformers(estimator) and settings_in(estimator)
        return walk.first.pairs_key if shares else id(walk)

    keys = list(map(key_of, walks))
    fronts = {key: Front(users) for key, users in Counter(keys).items()}
    return [fronts[key] for key in keys]


def _run(tasks: list[Task], pairs: PairCache, keep: Keep) -> None:
    prefer = "threads" if all(map(_releases_gil, tasks)) else None
    backend, default_jobs = get_active_backend(prefer=prefer)
    asked = default_jobs if pairs.n_jobs is None else pairs.n_jobs
    if not is_local(backend):
        _hand_out(tasks, keep, asked or -1)
        return
    threads = prefer is not None and getattr(backend, "uses_threads", False)
    with own_cores() as cores:
        pass
    if threads and pairs.n_jobs is None and asked in (None, 1):
        jobs = cores
    else:
        jobs = backend.effective_n_jobs(asked)
    if threads:
        jobs = 1 if len(pairs.data) < _FEW_ROWS else min(jobs, joblib.cpu_count())
    jobs, tasks = share_memory(tasks, pairs, min(jobs, len(tasks)))
    if (threads and jobs <= cores) or (jobs == 1 and asked in (None, 1)):
        in_parallel(lambda task: keep(task, task.run()), tasks, most_threads=jobs)
    else:
        _hand_out(tasks, keep, jobs, prefer)


def _hand_out(tasks: list[Task], keep: Keep, jobs: int, prefer: str | None = None) -> None:
    """Run the tasks through joblib.

    X and the table of pairs are passed as arguments, which Dask sends to each worker only once.
    """
    calls = (
        (task.holding(None, None), task.terms.data.X, task.known and task.known.pairs.values)
        for task in tasks
    )
    for task, outcomes in zip(tasks, hand_out(_run_elsewhere, calls, jobs, prefer), strict=True):
        keep(task, outcomes)


def _run_elsewhere(task: Task, X: Any, table: Any) -> list[Outcome]:
    return task.holding(X, table).run()


def _releases_gil(task: Task) -> bool:
    """False for a user's function or a foreign estimator, which may also be unsafe in threads."""
    settings = settings_in(task.walk.first.estimator)
    return settings is not None and bool(task.known or not settings.kernel.comparison.takes_items)
