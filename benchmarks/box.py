"""The box machine's fit: against SVC, against a dense QP solver, and with many classes."""

import math
import warnings
from functools import partial

import numpy as np
import pandas as pd
import piqp
from scipy.spatial.distance import cdist
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.harness import DATA, Row, geometric_mean, raw_set, real_set, timed, with_peak_memory
from boxkernel import BoxKernelClassifier, TableEncoder, TableWarning

TWO_CLASSES = ("banana", "phoneme", "spambase", "magic")
MANY_CLASSES = ("satimage", "usps", "letter")
TABLES = ("splice", "page-blocks", "churn", "hpc", "credit")
MOST_ROWS = 10_000
RUNS = 3
RATIO = "times SVC's time"


def encoded_table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """A whole table of the suite, as TableEncoder prepares it."""
    path = DATA / "suite" / f"{name}.csv.gz"
    table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype={"label": str})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TableWarning)
        X = TableEncoder().fit_transform(table.drop(columns="label"))
    return X, table["label"].to_numpy(str)


def measured(model: BoxKernelClassifier | SVC, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The least time of the runs, and their peak memory."""
    peak, (seconds, _) = with_peak_memory(lambda: timed(partial(model.fit, X, y), RUNS, math.inf))
    return seconds, peak


def against_svc(name: str, X: np.ndarray, y: np.ndarray) -> Row:
    seconds, peak = measured(model := BoxKernelClassifier(), X, y)
    peer_seconds, peer_peak = measured(SVC(cache_size=max(peak, SVC().cache_size)), X, y)
    return {
        "table": "box-svc",
        "set": name,
        "rows": len(y),
        "classes": len(model.classes_),
        "box, s": seconds,
        "SVC, s": peer_seconds,
        RATIO: seconds / peer_seconds,
        "gap": float(model.gap_.max()),
        "box, peak MB": peak,
        "times the matrix": peak / (8e-6 * len(y) ** 2),
        "SVC, peak MB": peer_peak,
    }


def solve_with_piqp(X: np.ndarray, t: np.ndarray, sigma: float, margin: float) -> float:
    """The objective that a dense interior-point solver reaches, from the features."""
    A = t / (1 + cdist(X, X, "sqeuclidean") / sigma**2)
    solver, bounds = piqp.DenseSolver(), np.full(len(t), 1 / margin)
    solver.setup(np.asfortranarray(A.T @ A), -A.T @ t, x_l=0 * bounds, x_u=bounds)
    solver.solve()
    return float(0.5 * np.sum((A @ solver.result.x - t) ** 2))


def against_piqp() -> Row:
    X, y = real_set("phoneme")
    seconds, model = timed(partial(BoxKernelClassifier().fit, X, y), repeats=1)
    t = np.where(y == model.classes_[1], 1.0, -1.0)
    objective = 0.5 * np.sum((model.decision_function(X) - t) ** 2)
    peer = partial(solve_with_piqp, X, t, model.sigma_, model.margin)
    peer_seconds, peer_objective = timed(peer, repeats=1)
    return {
        "table": "box-piqp",
        "set": "phoneme",
        "PIQP, s": peer_seconds,
        "times faster": peer_seconds / seconds,
        "box, objective": f"{objective:.6f}",
        "PIQP, objective": f"{peer_objective:.6f}",
    }


def many_classes(name: str, rows: int | None) -> Row:
    X, y = (part[:rows] for part in raw_set(name))
    X = scale(X)
    fit = partial(BoxKernelClassifier().fit, X)
    peak, (seconds, model) = with_peak_memory(lambda: timed(partial(fit, y), 2, math.inf))
    classes, gap = model.classes_, float(model.gap_.max())
    apart, _ = timed(lambda: [fit(y == label) for label in classes], 2, math.inf)
    return {
        "table": "box-classes",
        "set": name,
        "classes": len(classes),
        "together, s": seconds,
        "apart, s": apart,
        "times faster": apart / seconds,
        "gap": gap,
        "peak MB": peak,
    }


def mean_of(name: str, rows: list[Row]) -> Row:
    mean = geometric_mean([row[RATIO] for row in rows])
    return {"table": "box-svc", "set": f"geometric mean of {name}", RATIO: mean}


def run() -> list[Row]:
    for name in ("spambase", "satimage"):  # loads the compiled code
        BoxKernelClassifier().fit(*real_set(name, 2000))
    first = [against_svc(name, *real_set(name, MOST_ROWS)) for name in TWO_CLASSES]
    wider = [against_svc(name, *real_set(name, MOST_ROWS)) for name in MANY_CLASSES]
    wider += [against_svc(name, *encoded_table(name)) for name in TABLES]
    return [
        *first,
        mean_of("these four", first),
        *wider,
        mean_of("these eight", wider),
        mean_of("all twelve", first + wider),
        against_svc("all of magic", *real_set("magic")),
        against_piqp(),
        many_classes("satimage", None),
        many_classes("usps", 7291),
    ]
