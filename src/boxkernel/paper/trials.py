"""Repeated 10-fold cross-validation of the paper's machines, on the same folds for all."""

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.preprocessing import MinMaxScaler

from boxkernel.fitting.folds import Fold, make_folds
from boxkernel.paper.printed import MACHINES, as_printed
from boxkernel.paper.sets import Sets
from boxkernel.runtime.arrays import Floats
from boxkernel.runtime.cores import own_cores
from boxkernel.runtime.progress import progress_bar
from boxkernel.runtime.warning import warn
from boxkernel.selection.notices import Notice, held_back
from boxkernel.selection.search import KernelSearchCV

#: For each machine and set, the accuracy in percent on each fold.
Scores = dict[tuple[str, str], Floats]
FOLDS, INNER_FOLDS = 10, 3


def cross_validate(sets: Sets, repeats: int, *, nested: bool, verbose: bool = False) -> Scores:
    """At the paper's settings or, if `nested`, at those that each training fold chooses."""
    tasks = [
        (name, X, y, fold)
        for name, (X, y) in sets.items()
        for seed in range(repeats)
        for fold in make_folds(y, FOLDS, classify=True, seed=seed)
    ]
    found: dict[str, list[list[float]]] = {name: [] for name in sets}
    notices: list[Notice] = []
    title = "Nested folds" if nested else "Folds"
    # Fits this small are mostly Python, so it takes processes to use more cores.
    with own_cores() as cores, progress_bar(title, len(tasks), show=verbose) as bar:
        results = Parallel(cores, return_as="generator")(
            delayed(_score_fold)(*task, nested) for task in tasks
        )
        for (name, *_), (accuracies, warned) in zip(tasks, results, strict=True):
            found[name].append(accuracies)
            notices += warned
            bar.update()
    for category, text in dict.fromkeys(notices):
        if "on the edge" not in text:  # some searches of hundreds always end there
            warn(text, category)
    return {
        (machine, name): np.array(found[name])[:, k]
        for k, machine in enumerate(MACHINES)
        for name in sets
    }


def _score_fold(
    name: str, X: Floats, y: NDArray, fold: Fold, nested: bool
) -> tuple[list[float], list[Notice]]:
    """Each machine's accuracy, and the warnings, which another process cannot show."""
    train, test = fold
    X = MinMaxScaler((-1, 1)).fit(X[train]).transform(X)
    models = [as_printed(machine, name) for machine in MACHINES]
    if nested:  # the default grid replaces both of the printed settings
        inner = make_folds(y[train], INNER_FOLDS, classify=True)
        models = [KernelSearchCV(model, cv=inner) for model in models]
    with held_back() as notices:
        shares = [model.fit(X[train], y[train]).score(X[test], y[test]) for model in models]
    return [100 * share for share in shares], notices
