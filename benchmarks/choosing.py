"""Every machine on the same folds, as it comes and tuned: its score, its size and its time."""

import time
import warnings
from typing import Any

import numpy as np
from sklearn.metrics import root_mean_squared_error

import boxkernel
from benchmarks.harness import Row, real_set
from boxkernel.cli.options import MACHINES
from boxkernel.fitting.folds import make_folds

ROWS = 1030
TASKS = {"phoneme": "classify", "concrete": "regress"}


def measure(model: Any, name: str, rows: int) -> Row:
    """The means over five folds."""
    (X, y), classify = real_set(name, rows), TASKS[name] == "classify"
    results = []
    for train, test in make_folds(y, 5, classify=classify):
        began = time.perf_counter()
        model.fit(X[train], y[train])
        seconds, guess = time.perf_counter() - began, model.predict(X[test])
        score = (
            100 * np.mean(guess == y[test]) if classify else root_mean_squared_error(y[test], guess)
        )
        machine = getattr(model, "best_estimator_", model)
        results.append((score, len(getattr(machine, "support_", ())), seconds))
    scores, vectors, seconds = np.transpose(results)
    return {
        "accuracy %" if classify else "RMSE": f"{scores.mean():.1f} ± {scores.std(ddof=1):.1f}",
        "vectors": f"{vectors.mean():,.0f}",
        "s": float(seconds.mean()),
    }


def machines(name: str) -> dict[str, Any]:
    """Those that suit a set, with their compiled code loaded."""
    suited = {
        short: kinds[TASKS[name]]
        for short, kinds in MACHINES.items()
        if TASKS[name] in kinds and not short.startswith("auto")
    }
    sample = real_set(name, 600)
    return {short: getattr(boxkernel, kind)().fit(*sample) for short, kind in suited.items()}


def tuned(name: str) -> list[Row]:
    """The search runs inside each training fold, and so never sees the rows that score it."""
    rows = []
    for short, model in machines(name).items():
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The best point lies on the edge")
            best = measure(boxkernel.KernelSearchCV(model, cv=3), name, ROWS)
        plain = measure(model, name, ROWS)
        best = {f"tuned {heading}": value for heading, value in best.items()}
        rows.append({"table": f"choosing-{name}", "machine": short, **plain, **best})
    return rows


def run() -> list[Row]:
    return tuned("phoneme") + tuned("concrete")
